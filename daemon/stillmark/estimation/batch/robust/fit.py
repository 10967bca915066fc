"""The robust fit that users call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Bools, Floats, Ints
from stillmark.errors import InputError
from stillmark.estimation.batch.noise import (
    clean_scatter,
    noise_floor,
    rounding_floor,
    student_limit,
    suspect_rows,
)
from stillmark.estimation.batch.results import Fit
from stillmark.estimation.batch.robust import reweighting, subsets
from stillmark.estimation.batch.robust.core import Core, find_core
from stillmark.estimation.batch.robust.reweighting import efficiency, reweight
from stillmark.estimation.batch.robust.solver import Solution, weighted_fit
from stillmark.estimation.batch.triangle import RankError, check_rank, check_size
from stillmark.estimation.problem import choice, linear_problem, positive, require_rows, row_weights
from stillmark.estimation.weight_names import WeightFunction, weight_function

_TUKEY = weight_function("tukey")
_FEW_ROWS, _FEW_ROWS_PER_COLUMN = 40, 6
"""Up to here it is too uncertain which rows are blunders to settle on one answer."""
_PLAIN, _GROSS = 15.0, 300.0
"""In standard deviations: a blunder that is beyond doubt among many rows, and one that is so among any."""
_SUSPECT_WEIGHT = 0.25
_LONGEST_ROW = 1e7


@dataclass(frozen=True, eq=False)
class RobustFit(Fit):
    """`sigma0`, `redundancy` and `covariance` come from the rows that are not blunders."""

    weights: Floats = field(repr=False)
    """From 1 for a trusted row down to 0 for a blunder or an absent row."""
    suspects: Ints
    """The indices of the rows that are probably blunders."""
    method: str
    converged: bool


class _Estimate(NamedTuple):
    coefficients: Floats
    covariance: Floats
    sigma0: float
    weights: Floats
    suspect: Bools
    converged: bool = True


def robust_fit(
    design: ArrayLike,
    observed: ArrayLike,
    /,
    method: str = "auto",
    sigma: float | None = None,
    *,
    weights: ArrayLike | None = None,
    constants: float | Sequence[float] | None = None,
    scale: str = "mad",
    start: str = "robust",
) -> RobustFit:
    """Fit y = A·x + e where some rows are blunders. The same input always gives the same result.

    Args:
        design: A, n by p. No intercept is added.
        observed: y, n values. A row with a NaN counts as absent.
        method: `auto`, which withstands leverage points and nearly half the rows being wrong, or one of
            the weight functions of Jiang, Zhang and Ge: `huber`, `l1`, `tukey`, `igg3` and so on.
        sigma: The noise's standard deviation at weight 1, if it is known.
        weights: n inverse variances.
        constants: Replace the weight function's usual constants.
        scale: How a weight function gets its scale each round when `sigma` is unknown: `mad`, from the
            median residual, or `posterior`, from the weighted squares as in the paper.
        start: Where a redescending weight function starts: `robust`, or `least-squares` as in the paper.

    >>> t = np.arange(8.0)
    >>> y = [5.02, 5.95, 7.08, 7.97, 40.0, 9.91, 11.06, 12.01]
    >>> fit = robust_fit(np.column_stack([np.ones(8), t]), y)
    >>> fit.coefficients.round(1).tolist(), fit.suspects.tolist()
    ([5.0, 1.0], [4])
    """
    function = None if str(method).strip().lower() == "auto" else weight_function(str(method), constants)
    if function is None and constants is not None:
        raise InputError("the method 'auto' takes no constants; name a weight function to go with them")
    by_mad = choice(scale, ("mad", "posterior"), "scale") == "mad"
    robust_start = choice(start, ("robust", "least-squares"), "start") == "robust"
    sigma = None if sigma is None else positive(sigma, "sigma")
    problem, each = row_weights(linear_problem(design, observed), weights)
    a, y = problem.complete()
    n, p = a.shape
    require_rows(n, p + 1, f"a robust fit of {p} coefficients")
    check_size(n, p)
    data = np.empty((p + 1, n))
    data[:p], data[p] = a.T, y
    if weights is not None:
        data *= np.sqrt(each)
    plain, floor = _plain_fit(data), noise_floor(y, each)

    if function is None:
        found = _automatic(data, sigma, floor)
    else:
        solution = find_core(data, sigma or floor).solution if function.redescends and robust_start else plain
        rule = reweighting.FIXED if sigma else reweighting.MAD if by_mad else reweighting.POSTERIOR
        found = _reweighted(data, solution, function, rule, sigma or rounding_floor(data[p]), sigma, floor)
    fitted = problem.design @ found.coefficients
    return RobustFit(
        coefficients=found.coefficients,
        covariance=found.covariance,
        fitted=fitted,
        residuals=problem.observed - fitted,
        sigma0=found.sigma0,
        redundancy=n - p - int(found.suspect.sum()),
        weights=problem.spread(found.weights, absent=0.0),
        suspects=np.flatnonzero(problem.used)[found.suspect],
        method="auto" if function is None else function.name,
        converged=found.converged,
    )


def _plain_fit(data: Floats) -> Solution:
    """Least squares, refusing a design of deficient rank. Absurd rows are scaled down in place."""
    plain, p = weighted_fit(data, np.ones(data.shape[1])), len(data) - 1
    try:
        check_rank(plain.triangle[:p, :p], data.shape[1])
    except RankError:
        # One absurd row, such as a logger's 1e30 in two columns, makes those columns look parallel.
        typical = np.median(np.abs(data[:p]), axis=1, keepdims=True)
        lengths = np.max(np.abs(data[:p]) / np.where(typical > 0, typical, np.inf), axis=0)
        data /= np.maximum(lengths / _LONGEST_ROW, 1)
        plain = weighted_fit(data, np.ones(data.shape[1]))
        check_rank(plain.triangle[:p, :p], data.shape[1])
    return plain


def _automatic(data: Floats, sigma: float | None, floor: float) -> _Estimate:
    core, (p, n) = find_core(data, sigma or floor), data[:-1].shape
    if n <= max(_FEW_ROWS, _FEW_ROWS_PER_COLUMN * p) and (sigma or core.scatter > floor):
        return _averaged(data, core, sigma, floor)
    return _reweighted(data, core.solution, _TUKEY, reweighting.FIXED, sigma or core.scatter, sigma, floor)


def _averaged(data: Floats, core: Core, sigma: float | None, floor: float) -> _Estimate:
    """Drop the blunders that are beyond doubt, and average over the guesses about the doubtful rows."""
    (p, n), scatter = data[:-1].shape, sigma or core.scatter
    certain = _PLAIN if sigma else max(_PLAIN, float(student_limit(4.5, np.count_nonzero(core.rows) - p)))
    wild = (core.misses > certain * scatter) | (np.abs(core.solution.residuals) > _GROSS * scatter)
    order = np.lexsort((-core.misses, core.rows))
    order = order[(core.rows | ~(wild | core.far))[order]]
    if n > subsets.MOST_DOUBTS:
        order = order[max(0, np.count_nonzero(~core.rows[order]) - subsets.MOST_DOUBTS + 4) :]
    if len(order) <= p:
        order = np.arange(n)
    average = subsets.average_subsets(data[:-1, order].T, data[-1, order], sigma, floor)
    weights, sigma0 = np.zeros(n), sigma or average.scatter
    weights[order] = np.clip(1 - average.probabilities, 1e-12, 1)
    covariance = sigma0**2 * _cofactors(data, weights) + average.disagreement
    return _Estimate(average.coefficients, covariance, sigma0, weights, suspect=weights < _SUSPECT_WEIGHT)


def _reweighted(
    data: Floats,
    solution: Solution,
    function: WeightFunction,
    rule: int,
    scale: float,
    sigma: float | None,
    floor: float,
) -> _Estimate:
    weights, settled = reweight(data, solution, function, rule, scale)
    p = len(data) - 1
    sigma0, clean = clean_scatter(solution.residuals, p, sigma or floor)
    sigma0, spare = (sigma, np.inf) if sigma else (sigma0, int(clean.sum()) - p)
    suspect = suspect_rows(solution.residuals, sigma0, spare, floor)
    counted = np.where(suspect, 1e-12 * weights, 1.0)
    covariance = sigma0**2 / efficiency(function) * _cofactors(data, counted)
    return _Estimate(solution.coefficients, covariance, sigma0, weights, suspect, settled)


def _cofactors(data: Floats, weights: Floats) -> Floats:
    """(A'WA)⁻¹."""
    triangle = weighted_fit(data, weights).triangle[:-1, :-1]
    if not triangle.diagonal().all():
        raise InputError(
            f"the rows that agree do not determine coefficient {np.argmin(triangle.diagonal())}: "
            "all rows that bear on it were rejected; check sigma, or use the method 'auto'"
        )
    root = np.linalg.inv(triangle)
    return root @ root.T
