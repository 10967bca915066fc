"""The part of a residual that is real effect, which the covariates' latest readings fell short of.

A covariate that is noisy, or was read a little earlier, misstates the effect, and its next reading makes that
good. The sensor's own noise foretells nothing. So the covariance of a residual with the effect's next change is
the variance of the effect's error.
"""

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece

RESIDUAL, SQUARES, PRODUCTS, SQUARED_PRODUCTS, SIZE = range(5)
"""The last residual, and fading sums."""
_FADING = 0.9995
_CLEAR = 3.0
"""Sigmas by which the covariance must stand out."""
_MOST = 0.9


@piece
def share_of_effect(sums: Floats, residual: float, change: float) -> float:
    """The share of this residual's variance that is effect. `change` is the effect's since the last residual."""
    product = sums[RESIDUAL] * change
    sums[SQUARES] = _FADING * sums[SQUARES] + sums[RESIDUAL] ** 2
    sums[PRODUCTS] = _FADING * sums[PRODUCTS] + product
    sums[SQUARED_PRODUCTS] = _FADING**2 * sums[SQUARED_PRODUCTS] + product**2
    sums[RESIDUAL] = residual
    if not sums[PRODUCTS] > _CLEAR * np.sqrt(sums[SQUARED_PRODUCTS]):
        return 0.0
    return min(sums[PRODUCTS] / sums[SQUARES], _MOST)
