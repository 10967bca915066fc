"""The 13 robust weight functions that Jiang, Zhang and Ge compare, for kernels and for Python."""

import math

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.compiled import kernel, piece
from stillmark.estimation.weight_names import (
    ANDREWS,
    DANISH,
    FAIR,
    GEMAN_MCCLURE,
    HAMPEL,
    HUBER,
    IGG,
    IGG3,
    L1,
    L1_L2,
    NAMES,
    TUKEY,
    WELSCH,
    WeightFunction,
    weight_function,
)

__all__ = ["NAMES", "WeightFunction", "robust_weights", "weight", "weight_function"]

SMALLEST_RESIDUAL = 1e-6
"""In standard deviations. It keeps L1's weight finite."""


@piece
def weight(code: int, residual: float, constants: tuple[float, float, float]) -> float:
    """The weight of a residual given in standard deviations. For kernels only.

    It lies in [0, 1], except for L1, whose 1/|residual| reaches 1e6: cap that where a share is wanted.
    """
    a = max(abs(residual), SMALLEST_RESIDUAL)
    c, second, third = constants
    if code == HUBER:
        return min(1.0, c / a)
    if code == TUKEY:
        return _square(max(0.0, 1.0 - _square(a / c)))
    if code == L1:
        return 1.0 / a
    if code == L1_L2:
        return 1.0 / math.sqrt(1.0 + a * a / 2.0)
    if code == ANDREWS:
        return math.sin(a / c) / (a / c) if a < c * math.pi else 0.0
    if code == HAMPEL:
        return min(1.0, c / a) * _ramp_down(a, second, third)
    if code == WELSCH:
        return math.exp(-_square(a / c))
    if code == DANISH:
        return min(1.0, math.exp(1.0 - _square(a / c)))
    if code == FAIR:
        return 1.0 / (1.0 + a / c)
    if code == GEMAN_MCCLURE:
        return 1.0 / _square(1.0 + a * a)
    if code == IGG:
        return min(1.0, c / a) if a <= second else 0.0
    if code == IGG3:
        return min(1.0, c / a) * _square(_ramp_down(a, c, second))
    return 1.0 / (1.0 + _square(a / c))  # Cauchy


@piece
def _square(x: float) -> float:
    return x * x


@piece
def _ramp_down(a: float, start: float, end: float) -> float:
    return min(1.0, max(0.0, (end - a) / (end - start)))


@kernel
def _fill_weights(code: int, residuals: Floats, constants: tuple[float, float, float], out: Floats) -> None:
    for i in range(residuals.size):
        out[i] = weight(code, residuals[i], constants)


def robust_weights(function: WeightFunction | str, residuals: ArrayLike) -> Floats:
    """The weights of residuals given in standard deviations, in the residuals' shape.

    >>> robust_weights("huber", [0.5, -2.69]).tolist()
    [1.0, 0.5]
    """
    chosen = weight_function(function) if isinstance(function, str) else function
    values = np.array(residuals, dtype=np.float64, order="C")
    _fill_weights(chosen.code, values.reshape(-1), chosen.constants, values.reshape(-1))
    return values
