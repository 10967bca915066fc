"""A bank of models of the drift, each of which filters the reading and every regressor alike.

What a filter cannot predict of the reading is regressed on what it cannot predict of the regressors. That is
the semiparametric estimator β = (B'WB)⁻¹B'WL, with W applied by a Kalman filter and the normal equations
summed as readings come. Variances are in units of the white noise's, and time in usual intervals.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece

LEVEL, SLOPE, SWAY = range(3)
"""The drift's states. The sway is a first-order Markov process: movement that comes back."""
KINDS = np.array([
    # level's variance a step, slope's variance a step, sway's variance, sway's time constant
    (0.0,  0.0,   0.0,  1.0),
    (1e-4, 0.0,   0.0,  1.0),
    (1e-2, 0.0,   0.0,  1.0),
    (0.5,  0.0,   0.0,  1.0),
    (30.0, 0.0,   0.0,  1.0),
    (0.0,  1e-7,  0.0,  1.0),
    (0.0,  1e-4,  0.0,  1.0),
    (0.1,  0.1,   0.0,  1.0),
    (5e-3, 0.0,   2.0,  5.0),
    (5e-3, 0.0,   15.0, 25.0),
    (2e-2, 0.0,   100.0, 8.0),
    (5e-2, 0.0,   1e3,  25.0),
    (1e-2, 0.0,   300.0, 100.0),
])  # fmt: skip
_UNKNOWN_LEVEL, _UNKNOWN_SLOPE = 1e10, 1e-2


class Bank(NamedTuple):
    """The last of the columns is the reading; the others are the regressors."""

    covariances: Floats
    """(kinds, 3, 3)"""
    states: Floats
    """(kinds, 3, columns)"""
    products: Floats
    """(kinds, columns·(columns + 1)/2): the lower triangle of the normal equations."""
    log_variances: Floats
    """(kinds,): the sum over the readings of the log of the innovation's variance."""


def new_bank(columns: int) -> Bank:
    covariances = np.array([np.diag([_UNKNOWN_LEVEL, _UNKNOWN_SLOPE, sway]) for sway in KINDS[:, 2]])
    triangle = columns * (columns + 1) // 2
    return Bank(
        covariances,
        np.zeros((len(KINDS), 3, columns)),
        np.zeros((len(KINDS), triangle)),
        np.zeros(len(KINDS)),
    )


@piece
def predict(bank: Bank, h: float) -> None:
    for kind in range(len(KINDS)):
        p, x = bank.covariances[kind], bank.states[kind]
        walk, bend, sway, kept = KINDS[kind, 0], KINDS[kind, 1], KINDS[kind, 2], np.exp(-h / KINDS[kind, 3])
        for i in range(x.shape[1]):
            x[LEVEL, i] += h * x[SLOPE, i]
            x[SWAY, i] *= kept
        p[0, 0] += h * (2 * p[0, 1] + h * p[1, 1] + walk + bend * h * h / 3)
        p[0, 1] = p[1, 0] = p[0, 1] + h * (p[1, 1] + bend * h / 2)
        p[0, 2] = p[2, 0] = kept * (p[0, 2] + h * p[1, 2])
        p[1, 2] = p[2, 1] = kept * p[1, 2]
        p[1, 1] += bend * h
        p[2, 2] = sway + kept * kept * (p[2, 2] - sway)


@piece
def innovate(bank: Bank, kind: int, row: Floats, innovations: Floats) -> float:
    """Fill in what one kind of drift does not predict of each column. Returns its variance."""
    p, x = bank.covariances[kind], bank.states[kind]
    for i in range(len(row)):
        innovations[i] = row[i] - x[LEVEL, i] - x[SWAY, i]
    return 1 + p[0, 0] + 2 * p[0, 2] + p[2, 2]


@piece
def update(bank: Bank, row: Floats, innovations: Floats, learning: bool) -> None:
    for kind in range(len(KINDS)):
        variance, p, x = innovate(bank, kind, row, innovations), bank.covariances[kind], bank.states[kind]
        spread = (p[0, 0] + p[0, 2], p[1, 0] + p[1, 2], p[2, 0] + p[2, 2])
        for a in range(3):
            gain = spread[a] / variance
            for i in range(len(row)):
                x[a, i] += gain * innovations[i]
            for b in range(3):
                p[a, b] -= gain * spread[b]
        if learning:
            bank.log_variances[kind] += np.log(variance)
            for i in range(len(row)):
                line, weighted = bank.products[kind, i * (i + 1) // 2 :], innovations[i] / variance
                for j in range(i + 1):
                    line[j] += weighted * innovations[j]


@piece
def loosen(bank: Bank, size: float) -> None:
    """The level has stepped by about `size`, and may have changed its slope. β learns nothing from that."""
    for kind in range(len(KINDS)):
        bank.covariances[kind, LEVEL, LEVEL] += min(100 * size * size, _UNKNOWN_LEVEL**2)
        bank.covariances[kind, SLOPE, SLOPE] += 1e-3
