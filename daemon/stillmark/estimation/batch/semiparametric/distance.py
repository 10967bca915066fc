"""A signal whose correlation falls to zero within a set distance. Its covariance is banded."""

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs

from stillmark.arrays import Floats
from stillmark.compiled import kernel
from stillmark.errors import InputError
from stillmark.estimation.batch.semiparametric.signal import Whitened

_MOST_WORK = 1e9
"""Rows times the square of the rows within reach."""


class DistanceSignal:
    """K = [b(rᵢⱼ)], with the cubic B-spline b. It is positive definite along a line, not in a plane."""

    def __init__(self, t: Floats, reach: float) -> None:
        n = len(t)
        width = int((np.searchsorted(t, t + reach) - np.arange(n)).max())
        if n * width**2 > _MOST_WORK:
            raise InputError(
                f"a reach of {reach:g} spans {width} rows, too many for a record of {n}; "
                "shorten it, or use the penalty 'spline' or 'ar1'"
            )
        self.bands = np.zeros((width, n), order="F")
        for lag in range(width):
            x = np.minimum(2 * (t[lag:] - t[: n - lag]) / reach, 2)
            self.bands[lag, : n - lag] = np.where(x < 1, 1 - 1.5 * x**2 + 0.75 * x**3, (2 - x) ** 3 / 4)
        self.free, self.unit, self.limits = np.empty((n, 0)), 1.0, (1e-8, 1e3 * n)

    def whiten(self, columns: Floats, variances: Floats, alpha: float) -> Whitened:
        bands = self.bands / alpha
        bands[0] += variances
        factor = cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False)
        white = dtbtrs(factor, columns.T, uplo="L")[0]

        def finish() -> tuple[Floats, Floats]:
            inverse = np.zeros(factor.T.shape)
            _invert_within_band(np.ascontiguousarray(factor.T), inverse)
            return dtbtrs(factor, white, uplo="L", trans="T")[0].T, inverse[:, 0]

        return Whitened(white.T, 2 * float(np.log(factor[0]).sum()), finish)


@kernel
def _invert_within_band(factor: Floats, inverse: Floats) -> None:
    """The entries of Z = (L·L')⁻¹ within L's band, from L'·Z = L⁻¹. Entry (i + lag, i) is kept at [i, lag]."""
    n, width = factor.shape
    for i in range(n - 1, -1, -1):
        reach = min(width, n - i)
        for lag in range(reach - 1, -1, -1):
            total = 0.0 if lag else 1 / factor[i, 0]
            for k in range(1, reach):
                total -= factor[i, k] * inverse[i + min(k, lag), abs(k - lag)]
            inverse[i, lag] = total / factor[i, 0]
