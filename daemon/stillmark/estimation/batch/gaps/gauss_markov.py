"""EM for a linear model that has lost some of its observations."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.batch.least_squares import least_squares
from stillmark.estimation.batch.results import Fit
from stillmark.estimation.problem import linear_problem, one_each


@dataclass(frozen=True, eq=False)
class CompletedFit(Fit):
    """Covariance and redundancy come from the observed rows only: a filled row adds no knowledge."""

    values: Floats = field(repr=False)
    """The observations, with the missing ones filled."""
    value_sigmas: Floats = field(repr=False)
    """How far a lost observation may lie from its filled value. Zero for the others."""
    rounds: int
    converged: bool


def em_least_squares(
    design: ArrayLike,
    observed: ArrayLike,
    /,
    weights: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    rounds: int = 1000,
) -> CompletedFit:
    """Alternate between filling the missing observations from the model and refitting the model.

    The limit is least squares on the observed rows, which is therefore the default start.

    Args:
        design: n by p, complete.
        observed: n values, NaN where one is missing.
        weights: n inverse variances, for the missing observations too.
        start: p coefficients to iterate from.
        rounds: The most rounds to run.

    >>> fit = em_least_squares([[1, 0], [0, 1], [1, 1], [1, -1]], [1, 2, 3, np.nan], start=[0, 0])
    >>> fit.values.round(6).tolist()
    [1.0, 2.0, 3.0, -1.0]
    """
    a, y, seen = linear_problem(design, observed)
    each = one_each(1.0 if weights is None else weights, len(y), "the weights")
    if np.isnan(a).any() or not (each > 0).all():
        raise InputError("only observations may be missing: every row needs its design and a positive weight")
    limit = least_squares(a, y, each)
    x = limit.coefficients if start is None else one_each(start, a.shape[1], "the start")
    basis, triangle = np.linalg.qr(a * np.sqrt(each)[:, None])
    enough, done, converged = 1e-12 * np.abs(y[seen]).max(), 0, False
    while done < rounds and not converged:
        # E-step: a filled row has no residual. M-step: least squares on all rows, as a change of x.
        change = np.linalg.solve(triangle, np.where(seen, y - a @ x, 0) * np.sqrt(each) @ basis)
        x, done, converged = x + change, done + 1, bool(np.abs(a @ change).max() <= enough)
    fitted = a @ x
    variances = np.einsum("ij,ij->i", a @ limit.covariance, a) + limit.sigma0**2 / each
    return CompletedFit(
        coefficients=x,
        covariance=limit.covariance,
        fitted=fitted,
        residuals=y - fitted,
        sigma0=limit.sigma0,
        redundancy=limit.redundancy,
        values=np.where(seen, y, fitted),
        value_sigmas=np.where(seen, 0.0, np.sqrt(variances)),
        rounds=done,
        converged=converged,
    )
