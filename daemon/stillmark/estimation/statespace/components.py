"""The parts that models are made of, discretised exactly for a step of any length. For kernels and for NumPy."""

from typing import TypeVar

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import formula

Step = TypeVar("Step", float, Floats)


@formula
def trend_noise(step: Step, level: float, slope: float) -> tuple[Step, Step, Step]:
    """Q₀₀, Q₀₁ and Q₁₁ of a local linear trend, whose T is [[1, step], [0, 1]].

    The level and the slope are random walks, which gain these variances in a unit of time.
    """
    return level * step + slope * step * step * step / 3, slope * step * step / 2, slope * step


@formula
def gauss_markov(step: Step, time_constant: float, variance: float) -> tuple[Step, Step]:
    """T and Q of a stationary first-order process: an AR(1) in continuous time."""
    kept = np.exp(-step / time_constant)
    return kept, variance * (1 - kept * kept)
