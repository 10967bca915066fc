"""Penalised least squares for a model that is linear in its coefficients."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.estimation.batch.semiparametric.penalties import candidate_signals
from stillmark.estimation.batch.semiparametric.refitting import Smoother, refit
from stillmark.estimation.batch.semiparametric.result import SemiparametricFit
from stillmark.estimation.batch.semiparametric.rows import ordered_rows


def semiparametric_fit(
    design: ArrayLike | None,
    observed: ArrayLike,
    t: Any,
    /,
    *,
    penalty: str | None = None,
    smoothing: str | float = "helmert",
    weights: ArrayLike | None = None,
    robust: bool | str = False,
    variance: Callable[[Floats], ArrayLike] | None = None,
    correlation: float | None = None,
    reach: float | None = None,
) -> SemiparametricFit:
    """Fit y = A·x + S(t) + e by minimising V'PV + α·S'RS. A series costs O(n).

    Args:
        design: A, n by p, or None to smooth only. If its columns can build a constant or a trend that the
            penalty leaves free, the coefficients get that term and S is orthogonal to it.
        observed: y, n values. A row with a NaN counts as absent.
        t: n numbers or dates (counted in days), in any order, repeats allowed; or n by 2 plane coordinates.
        penalty: R: `spline` (the default), `difference`, `second-difference`, `ar1` or `distance` for a
            series; `thin-plate` for a plane.
        smoothing: α itself, or the way to choose it: `helmert`, `gcv` or `l-curve`.
        weights: P, as n inverse variances.
        robust: True or the name of a weight function, to withstand blunders.
        variance: For quasi-likelihood: the variance of an observation, up to a factor, given its mean.
        correlation: φ of `ar1` across the median step. By default the likeliest of several.
        reach: Where the correlation of `distance` ends, in the units of t. By default likewise.

    >>> import numpy as np
    >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 400)
    >>> load = rng.normal(size=400)
    >>> fit = semiparametric_fit(load, 2 * load + np.sin(7 * t) + rng.normal(0, 0.1, 400), t)
    >>> fit.coefficients.round(1).tolist(), bool(np.abs(fit.smooth - np.sin(7 * t)).max() < 0.1)
    ([2.0], True)
    """
    rows = ordered_rows(design, observed, t, weights)
    smoother = Smoother(candidate_signals(rows.places, penalty, correlation, reach), smoothing)
    return refit(rows, smoother, robust, variance)
