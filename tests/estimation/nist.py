"""NIST's certified regressions."""

import re

import numpy as np

NAMES = ("Norris", "Pontius", "NoInt1", "Longley", "Filip", "Wampler1", "Wampler4")


def read_certified(path):
    """The design, the observations, and the certified coefficients and sigmas."""
    certified = np.array(re.findall(r"^\s*B(\d+)\s+(\S+)\s+(\S+)\s*$", path.read_text(), re.MULTILINE), float)
    data = np.loadtxt(path, skiprows=60)
    y, x = data[:, 0], data[:, 1:]
    design = x ** certified[:, 0] if x.shape[1] == 1 else np.column_stack([np.ones(len(y)), x])
    return design, y, certified[:, 1], certified[:, 2]


def digits(found, certified):
    """The correct digits of the worst value. NIST gives 15."""
    return -np.log10(max(np.max(np.abs(found / certified - 1)), 1e-15))


def best_of_scipy(design, y, certified):
    from scipy.linalg import lstsq

    drivers = ("gelsd", "gelss", "gelsy")
    return max(digits(lstsq(design, y, cond=1e-18, lapack_driver=each)[0], certified) for each in drivers)
