"""The estimators for bounded errors and bounded parameters."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.batch.bounded.ellipsoid import Ellipsoid, intervals
from stillmark.estimation.batch.bounded.intersection import Intersection, least_multiplier
from stillmark.estimation.batch.results import Fit
from stillmark.estimation.problem import (
    Problem,
    as_numbers,
    choice,
    cholesky_factor,
    linear_problem,
    one_each,
    positive,
    require_rows,
)

METHODS = ("auto", "centre", "constrained", "shrunk", "shrunk-constrained")
_INCONSISTENT = (
    "the bounds are inconsistent with the data: no coefficients within their bounds fit the observations "
    "within the error bound; widen a bound, or look for a blunder"
)


@dataclass(frozen=True, eq=False)
class BoundedFit(Fit):
    """`covariance` is the mean squared error if errors and parameters spread evenly within their bounds.

    `sigma0` is the residuals' root mean square. `lower`, `upper` and `ellipsoid` assume only the bounds.
    """

    lower: Floats
    """With `upper`, limits that hold the true coefficients whenever the stated bounds are true."""
    upper: Floats
    ellipsoid: Ellipsoid = field(repr=False)
    """The outer ellipsoid of least trace."""
    prior: Ellipsoid = field(repr=False)
    method: str
    multiplier: float
    """λ₂/(1 + λ₁) of the paper's equation 8 or, for the shrunk methods, k of its equation 14."""
    admissible: bool
    """Whether the paper's admissibility theorem covers this estimate."""


def is_admissible(multiplier: float, dimension: int) -> bool:
    """Whether no linear estimator beats equation 14 throughout the ellipsoid, for a k fixed beforehand."""
    return multiplier >= dimension


def bounded_fit(
    design: ArrayLike,
    observed: ArrayLike,
    /,
    error_bound: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    method: str = "auto",
    multiplier: float | None = None,
) -> BoundedFit:
    """Fit y = A·x + e given |e| ≤ error_bound and lower ≤ x ≤ upper, after Wang and Zou.

    Args:
        design: A, n by p. It may be ill-conditioned or rank deficient: the bounds settle the rest.
        observed: y, n values. A row with a NaN counts as absent.
        error_bound: One bound, or one for each row, in the units of y.
        lower: One bound, or one for each coefficient; likewise `upper`.
        method: `auto` is the best linear estimate for values spread evenly within their bounds, held
            within `lower` and `upper`. The paper's estimators keep to ellipsoids only: `centre` of the outer
            ellipsoid (its equation 5), `constrained` to the prior (8), `shrunk` towards the outer ellipsoid
            (14, fixed k) and `shrunk-constrained` (14, with the least k that reaches it).
        multiplier: k for `shrunk`. The default, p, is the least that is admissible.

    >>> fit = bounded_fit([[1, 1], [1, 1.001]], [2.01, 1.99], error_bound=0.02, lower=0, upper=2)
    >>> fit.coefficients.round(1).tolist()  # least squares gives 22 and -20
    [1.0, 1.0]
    """
    problem = _checked(design, observed)
    low, high = intervals(lower, upper, problem.design.shape[1])
    bounds = one_each(error_bound, len(problem.used), "the error bound")[problem.used]
    if not (bounds > 0).all():
        raise InputError("the error bound must be positive in every row")
    (a, y), radii = problem.complete(), np.sqrt(len(bounds)) * bounds
    a, y = a / radii[:, None], y / radii
    # A value spread evenly over ±h has the variance h²/3, and the ellipsoid's shape is d·h².
    variances = 1 / (3 * len(y)), 1 / (3 * len(low))
    fit = _estimate(problem, a, y, Ellipsoid.around_intervals(low, high), variances, method, multiplier)

    # The prior ellipsoid reaches beyond the box, so the box can contradict data that the ellipsoid allows.
    inside = np.clip(fit.coefficients, low, high)
    if (
        np.linalg.norm(y - a @ inside) > 1
        and np.linalg.norm(y - a @ _within_box(a, y, low, high, 0)) > 1 + 1e-6
    ):
        raise InputError(_INCONSISTENT)
    fit = replace(fit, lower=np.clip(fit.lower, low, high), upper=np.clip(fit.upper, low, high))
    if fit.method == "auto" and (inside != fit.coefficients).any():
        inside = _within_box(a, y, low, high, 1 / len(y))
        fitted = problem.design @ inside
        residuals = problem.observed - fitted
        fit = replace(fit, coefficients=inside, fitted=fitted, residuals=residuals, sigma0=_rms(residuals))
    return fit


def ellipsoid_fit(
    design: ArrayLike,
    observed: ArrayLike,
    /,
    error_shape: ArrayLike,
    prior: Ellipsoid,
    *,
    method: str = "auto",
    multiplier: float | None = None,
) -> BoundedFit:
    """As `bounded_fit`, given e'·error_shape⁻¹·e ≤ 1 and x within `prior`.

    `error_shape` is an n by n matrix, its diagonal, or one number for the whole diagonal.

    >>> fit = ellipsoid_fit([[1.0], [1.0]], [0.9, 1.1], 0.04, Ellipsoid.from_shape([0], [[100]]))
    >>> fit.lower.round(2).tolist(), fit.upper.round(2).tolist()
    ([0.9], [1.1])
    """
    problem, name = _checked(design, observed), "the errors' shape"
    if len(prior.centre) != problem.design.shape[1]:
        raise InputError(
            f"the prior has {len(prior.centre)} parameters, the design {problem.design.shape[1]}"
        )
    shape, both = as_numbers(error_shape, name), np.column_stack(problem.complete())
    if shape.shape == (len(problem.used),) * 2:
        kept = shape[np.ix_(problem.used, problem.used)]
        both[:] = np.linalg.solve(cholesky_factor(kept, len(both), name), both)
    elif ((diagonal := one_each(shape, len(problem.used), name)[problem.used]) > 0).all():
        both /= np.sqrt(diagonal)[:, None]
    else:
        raise InputError(f"{name} must be positive")
    # Each coordinate of a point spread evenly over a unit ball of d dimensions has the variance 1/(d + 2).
    variances = 1 / (len(both) + 2), 1 / (len(prior.centre) + 2)
    return _estimate(problem, both[:, :-1], both[:, -1], prior, variances, method, multiplier)


def _checked(design: ArrayLike, observed: ArrayLike) -> Problem:
    problem = linear_problem(design, observed)
    require_rows(int(problem.used.sum()), 1, "a bounded fit")
    if problem.design.shape[1] == 0:
        raise InputError("the design matrix has no columns")
    return problem


def _estimate(
    problem: Problem,
    a: Floats,
    y: Floats,
    prior: Ellipsoid,
    variances: tuple[float, float],
    method: str,
    multiplier: float | None,
) -> BoundedFit:
    method = choice(method, METHODS, "bounded method")
    if multiplier is not None and method != "shrunk":
        raise InputError("only the method 'shrunk' takes a multiplier")
    meeting = Intersection(a, y, prior)
    if meeting.is_empty():
        raise InputError(_INCONSISTENT)
    tightest, (error_variance, prior_variance) = meeting.tightest_ridge(), variances
    if method == "auto":
        chosen = error_variance / prior_variance
    elif method == "shrunk":
        chosen = len(prior.centre) if multiplier is None else positive(multiplier, "the multiplier")
    else:
        chosen = _multiplier_from_data(meeting, method, tightest)
    gains = _shrunk_gains(meeting, tightest, chosen) if "shrunk" in method else meeting.gains(chosen)

    resolved = gains * meeting.singular
    spread = meeting.directions * np.sqrt(error_variance * gains**2 + prior_variance * (1 - resolved) ** 2)
    coefficients, outer = meeting.point(gains), meeting.outer(tightest)
    fitted = problem.design @ coefficients
    return BoundedFit(
        coefficients=coefficients,
        covariance=spread @ spread.T,
        fitted=fitted,
        residuals=problem.observed - fitted,
        sigma0=_rms(problem.observed - fitted),
        redundancy=len(y) - float(resolved.sum()),
        lower=outer.centre - outer.half_widths,
        upper=outer.centre + outer.half_widths,
        ellipsoid=outer,
        prior=prior,
        method=method,
        multiplier=chosen,
        admissible=method == "shrunk" and is_admissible(chosen, len(coefficients)),
    )


def _multiplier_from_data(meeting: Intersection, method: str, tightest: float) -> float:
    if method == "centre":
        return tightest
    if method == "constrained":
        return least_multiplier(lambda ridge: float(np.sum((meeting.gains(ridge) * meeting.data) ** 2)))
    centre, squared_radii = meeting.gains(tightest), meeting.squared_radii(tightest)

    def distance(k: float) -> float:
        return float(
            np.sum(((_shrunk_gains(meeting, tightest, k) - centre) * meeting.data) ** 2 / squared_radii)
        )

    return least_multiplier(distance)


def _shrunk_gains(meeting: Intersection, tightest: float, k: float) -> Floats:
    """Equation 14: X = (N + k·P_U⁻¹)⁻¹(b + k·P_U⁻¹·c_U)."""
    pull = k / meeting.squared_radii(tightest)
    return (meeting.singular + pull * meeting.gains(tightest)) / (meeting.singular**2 + pull)


def _within_box(a: Floats, y: Floats, low: Floats, high: Floats, ridge: float) -> Floats:
    """Minimise |y − A·x|² + ridge·|u|² over the box x = middle + half·u, |u| ≤ 1 in each coordinate."""
    from scipy.optimize import lsq_linear  # slow to import, and seldom needed

    middle, half = (low + high) / 2, (high - low) / 2
    stacked = np.vstack([a * half, np.sqrt(ridge) * np.eye(len(half))])
    target = np.append(y - a @ middle, np.zeros(len(half)))
    u = lsq_linear(stacked, target, bounds=(-1, 1), method="bvls", max_iter=20 * len(half)).x
    return np.clip(middle + half * u, low, high)


def _rms(residuals: Floats) -> float:
    return float(np.sqrt(np.nanmean(residuals**2)))
