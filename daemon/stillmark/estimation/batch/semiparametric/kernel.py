"""The kernel and two-stage estimators, on Epanechnikov weights max(0, 1 − (Δt/h)²), in O(n)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.compiled import kernel
from stillmark.errors import InputError
from stillmark.estimation.batch.noise import noise_floor, suspect_rows
from stillmark.estimation.batch.semiparametric.choosing import minimise
from stillmark.estimation.batch.semiparametric.penalties import require_spread
from stillmark.estimation.batch.semiparametric.result import SemiparametricFit
from stillmark.estimation.batch.semiparametric.rows import OrderedRows, ordered_rows
from stillmark.estimation.batch.semiparametric.split import Split
from stillmark.estimation.problem import positive, require_rows
from stillmark.estimation.statistics import usual_interval


class _Average:
    """The row-normalised kernel matrix K. Columns are passed as rows."""

    def __init__(self, t: Floats, bandwidth: float) -> None:
        self.t, self.bandwidth = t, bandwidth
        self.totals = self._sums(np.ones((1, len(t))))[0]

    def __call__(self, columns: Floats) -> Floats:
        return self._sums(columns) / self.totals

    def transposed(self, columns: Floats) -> Floats:
        return self._sums(columns / self.totals)

    def _sums(self, columns: Floats) -> Floats:
        sums = np.empty(columns.shape)
        _kernel_sums(self.t, self.bandwidth, np.ascontiguousarray(columns), sums)
        return sums


class _Linear(NamedTuple):
    """An estimator, as the matrix that turns observations into coefficients."""

    solver: Floats
    smooth: Floats


def kernel_fit(
    design: ArrayLike, observed: ArrayLike, t: Any, /, *, bandwidth: float | None = None
) -> SemiparametricFit:
    """Speckman's estimator: regress (I − K)·y on (I − K)·A, then S = K·(y − A·x).

    Smoothing for given x and then solving for x by least squares gives this same estimator. Arguments are
    as for `semiparametric_fit`. `bandwidth` is in the units of t; by default GCV chooses it.

    >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 400)
    >>> load = rng.normal(size=400)
    >>> kernel_fit(load, 2 * load + np.sin(7 * t) + rng.normal(0, 0.1, 400), t).coefficients.round(1).tolist()
    [2.0]
    """
    return _fit(ordered_rows(design, observed, t, None), bandwidth, _speckman)


def two_stage_fit(
    design: ArrayLike, observed: ArrayLike, t: Any, /, *, bandwidth: float | None = None
) -> SemiparametricFit:
    """One pass: least squares, S from smoothing its residuals, and least squares again on y − S.

    Some of least squares' bias stays if a column of A resembles S. `kernel_fit` has none of it.

    >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 400)
    >>> load = rng.normal(size=400)
    >>> two_stage_fit(load, 2 * load + np.sin(7 * t), t).coefficients.round(1).tolist()
    [2.0]
    """
    return _fit(ordered_rows(design, observed, t, None), bandwidth, _two_stage)


def _left_inverse(columns: Floats) -> Floats:
    basis, triangle = np.linalg.qr(columns.T)
    return np.linalg.inv(triangle) @ basis.T


def _speckman(columns: Floats, y: Floats, average: _Average) -> _Linear:
    inverse = _left_inverse(columns - average(columns))
    solver = inverse - average.transposed(inverse)
    return _Linear(solver, average((y - solver @ y @ columns)[None])[0])


def _two_stage(columns: Floats, y: Floats, average: _Average) -> _Linear:
    inverse = _left_inverse(columns)
    taken = average.transposed(inverse)
    solver = inverse - taken + taken @ columns.T @ inverse
    return _Linear(solver, average((y - inverse @ y @ columns)[None])[0])


def _fit(
    rows: OrderedRows, bandwidth: float | None, estimator: Callable[[Floats, Floats, _Average], _Linear]
) -> SemiparametricFit:
    if rows.places.shape[1] != 1:
        raise InputError("the kernel estimators need t to have one column")
    require_spread(rows.places)
    n, t, design = len(rows.order), rows.places[:, 0].copy(), rows.design
    require_rows(n, design.shape[1] + 3, f"a smooth term beside {design.shape[1]} coefficients")
    # A kernel passes a constant unchanged, and a trend nearly so. Both stay out of the smoothing.
    split = Split(design, np.column_stack([np.ones(n), (t - t[0]) / (t[-1] - t[0])]))
    passed, both = (
        np.column_stack([np.ones(n), design @ split.recipes]),
        np.column_stack([design, rows.observed]),
    )
    both = (both - passed @ np.linalg.lstsq(passed, both, rcond=1e-6)[0]).T
    columns, y, floor = both[split.kept], both[-1], noise_floor(rows.observed)

    def attempt(width: float) -> tuple[_Linear, _Average, Floats, float]:
        average = _Average(t, width)
        linear = estimator(columns, y, average)
        spare = n - len(columns) - float(np.sum(1 / average.totals))
        return linear, average, y - linear.solver @ y @ columns - linear.smooth, spare

    def cross_validation(width: float) -> float:
        *_, residuals, spare = attempt(width)
        return float(np.log((residuals @ residuals + 1e-280) / spare**2)) if spare > 0.1 * n else np.inf

    narrowest = 1.2 * usual_interval(t)
    if bandwidth is None:
        bandwidth = minimise(cross_validation, narrowest, 4 * (t[-1] - t[0]), spacing=2)
    elif np.sum(1 / _Average(t, positive(bandwidth, "the bandwidth")).totals) >= n - len(columns) - 0.5:
        raise InputError(f"a bandwidth of {bandwidth:g} leaves nothing to average; try {narrowest:g} or more")
    linear, average, residuals, spare = attempt(bandwidth)

    settled = split.settle(linear.solver @ y, rows.observed, np.ones(n))
    solver, sigma0 = settled.transfer @ linear.solver, float(np.sqrt(residuals @ residuals / spare))
    smooth = rows.spread_smooth(rows.observed - residuals - design @ settled.coefficients)
    fitted, cofactors = rows.all_design @ settled.coefficients + smooth, solver @ solver.T
    drift = average(design.T)
    # ΣK² is 4/5 of K's diagonal for this kernel. The smoother's bias is not counted.
    smooth_cofactors = 0.8 / average.totals + np.einsum("ij,ij->j", cofactors @ drift, drift)
    standard = residuals / np.sqrt(np.maximum(1 - 1 / average.totals, 1e-6))
    return SemiparametricFit(
        coefficients=settled.coefficients,
        covariance=sigma0**2 * (cofactors + settled.own_cofactors),
        fitted=fitted,
        residuals=rows.all_observed - fitted,
        sigma0=sigma0,
        redundancy=spare,
        smooth=smooth,
        smooth_sigmas=rows.spread(sigma0 * np.sqrt(smooth_cofactors)),
        smoothing=bandwidth,
        degrees_of_freedom=n - spare,
        weights=rows.spread(np.ones(n), absent=0.0),
        suspects=np.sort(rows.order[suspect_rows(standard, sigma0, spare, floor)]),
    )


@kernel
def _kernel_sums(t: Floats, bandwidth: float, columns: Floats, sums: Floats) -> None:
    """Slide a window's moments along. They restart each bandwidth, so that rounding cannot build up."""
    for j in range(len(columns)):
        origin, first, end, m0, m1, m2 = -np.inf, 0, 0, 0.0, 0.0, 0.0
        for i in range(t.size):
            while first < i and t[first] <= t[i] - bandwidth:
                if first < end:
                    u, value = (t[first] - origin) / bandwidth, columns[j, first]
                    m0, m1, m2 = m0 - value, m1 - value * u, m2 - value * u * u
                first += 1
            if t[i] - origin >= bandwidth:
                origin, end, m0, m1, m2 = t[i], first, 0.0, 0.0, 0.0
            while end < t.size and (end <= i or t[end] < t[i] + bandwidth):
                u, value = (t[end] - origin) / bandwidth, columns[j, end]
                m0, m1, m2 = m0 + value, m1 + value * u, m2 + value * u * u
                end += 1
            u = (t[i] - origin) / bandwidth
            sums[j, i] = m0 - (m2 - 2 * u * m1 + u * u * m0)
