"""Batch least squares: ordinary, weighted, and with correlated observations."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats, Ints
from stillmark.errors import InputError
from stillmark.estimation.batch.noise import noise_floor, suspect_rows
from stillmark.estimation.batch.results import Fit
from stillmark.estimation.batch.triangle import check_rank, check_size, triangle_of
from stillmark.estimation.problem import (
    Problem,
    as_numbers,
    cholesky_factor,
    linear_problem,
    one_each,
    positive,
    row_weights,
)

# Extended precision is slow, so a large problem is refined only if plain QR would lose digits.
_ALWAYS_REFINED_CELLS = 5000
_HARMLESS_CONDITION = 100.0


class _Solved(NamedTuple):
    problem: Problem
    rows: Floats
    """The used rows of [A | y], decorrelated."""
    root: Floats
    """R⁻¹."""
    misfit: Floats
    known_sigma: float | None


@dataclass(frozen=True, eq=False)
class LeastSquaresFit(Fit):
    condition: float
    """The condition number of the weighted design, with its columns scaled alike."""
    _solved: _Solved = field(repr=False)

    @cached_property
    def leverages(self) -> Floats:
        """Each row's share in its own fitted value, from 0 to 1 (after decorrelation, if there is any)."""
        basis = self._solved.rows[:, :-1] @ self._solved.root
        return self._solved.problem.spread(np.einsum("ij,ij->i", basis, basis))

    @cached_property
    def suspects(self) -> Ints:
        """The indices of the rows that the fit without them contradicts. Blunders can mask each other."""
        problem, rows, _, misfit, sigma = self._solved
        used, spare = np.flatnonzero(problem.used), self.redundancy - 1
        standard = misfit / np.sqrt(np.maximum(1 - self.leverages[used], 1e-9))
        if sigma:
            return used[suspect_rows(standard, sigma, np.inf, 0.0)]
        if spare < 1:
            return used[:0]
        without = np.sqrt(np.maximum(misfit @ misfit - standard**2, 0) / spare)
        return used[suspect_rows(standard, without, spare, noise_floor(rows[:, -1]))]


def least_squares(
    design: ArrayLike,
    observed: ArrayLike,
    /,
    weights: ArrayLike | None = None,
    *,
    covariance: ArrayLike | None = None,
    sigma: float | None = None,
) -> LeastSquaresFit:
    """Minimise (y − A·x)'·W·(y − A·x), by Householder QR and refinement in extended precision.

    Args:
        design: A, n by p. No intercept is added.
        observed: y, n values. A row with a NaN counts as absent.
        weights: W, as n inverse variances or an n by n matrix. A common factor does not matter.
        covariance: Instead of weights, their inverse: n variances or an n by n matrix.
        sigma: The known standard deviation at weight 1. Without it the residuals give the scale.

    >>> fit = least_squares([[1, 0], [1, 1], [1, 2], [1, 3]], [1.1, 2.9, 5.1, 6.9])
    >>> fit.coefficients.round(2).tolist(), fit.sigmas.round(2).tolist()
    ([1.06, 1.96], [0.11, 0.06])
    """
    problem, a, y = _decorrelate(linear_problem(design, observed), weights, covariance)
    rows, columns = a.shape
    check_size(rows, columns)
    both = np.empty((rows, columns + 1), order="F")
    both[:, :-1], both[:, -1] = a, y
    triangle = triangle_of(both)
    condition = check_rank(triangle[:columns, :columns], rows)
    root = np.asarray(np.linalg.inv(triangle[:columns, :columns]), np.float64)
    coefficients = root @ triangle[:columns, columns]
    if a.size <= _ALWAYS_REFINED_CELLS or condition > _HARMLESS_CONDITION:
        coefficients, misfit = _refine(a, y, root, coefficients)
    else:
        misfit = y - a @ coefficients

    redundancy = rows - columns
    estimated = float(np.sqrt(misfit @ misfit / redundancy)) if redundancy else np.nan
    sigma0 = estimated if sigma is None else positive(sigma, "sigma")
    fitted, spread = problem.design @ coefficients, sigma0 * root
    return LeastSquaresFit(
        coefficients=coefficients,
        covariance=spread @ spread.T,
        fitted=fitted,
        residuals=problem.observed - fitted,
        sigma0=sigma0,
        redundancy=redundancy,
        condition=condition,
        _solved=_Solved(problem, both, root, misfit, sigma),
    )


def _refine(a: Floats, y: Floats, root: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """Two steps of x += (R'R)⁻¹·A'(y − A·x), which win back the digits that rounding cost the QR."""
    wide, x = a.astype(np.longdouble), coefficients.astype(np.longdouble)
    for _ in range(2):
        x += root @ ((y - wide @ x) @ wide @ root)
    return x.astype(np.float64), (y - wide @ x).astype(np.float64)


def _decorrelate(
    problem: Problem, weights: ArrayLike | None, covariance: ArrayLike | None
) -> tuple[Problem, Floats, Floats]:
    """The used rows, transformed so that their errors are independent and equal."""
    if weights is None and covariance is None:
        return problem, *problem.complete()
    if weights is not None and covariance is not None:
        raise InputError("give weights or a covariance, not both")
    name = "the weights" if covariance is None else "the covariance"
    given, count = as_numbers(weights if covariance is None else covariance, name), len(problem.used)

    if given.ndim < 2 or given.shape[1] == 1:
        if covariance is not None and (given <= 0).any():
            raise InputError("the variances must be positive")
        problem, each = row_weights(
            problem, given if covariance is None else 1 / one_each(given, count, name)
        )
        (a, y), roots = problem.complete(), np.sqrt(each)
        return problem, a * roots[:, None], y * roots

    factor, both = cholesky_factor(given, count, name), np.column_stack(problem.complete())
    if covariance is None and problem.used.all():
        both = factor.T @ both
    else:
        # An absent row is struck from the covariance. Striking it from the weights would be wrong.
        kept = (np.linalg.inv(given) if covariance is None else given)[np.ix_(problem.used, problem.used)]
        both[:] = np.linalg.solve(factor if problem.used.all() else np.linalg.cholesky(kept), both)
    return problem, both[:, :-1], both[:, -1]
