"""Penalised least squares: minimise V'PV + α·S'RS."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.estimation.batch.semiparametric.signal import Signal
from stillmark.estimation.batch.semiparametric.split import Split
from stillmark.estimation.batch.triangle import EPSILON, triangle_of
from stillmark.estimation.problem import require_rows


class Solved(NamedTuple):
    """Cofactors are variances for a `sigma0` of 1. They include the doubt about the smooth term."""

    coefficients: Floats
    cofactors: Floats
    smooth: Floats
    smooth_cofactors: Floats
    residuals: Floats
    leverages: Floats
    alpha: float
    sigma0: float


class PenalisedProblem:
    """The rows in the signal's order. `unit` turns an α here into the caller's.

    `count` is the number of rows that the noise is spread over, if robust weights make it fewer than all.
    """

    def __init__(
        self, design: Floats, observed: Floats, weights: Floats, signal: Signal, count: float | None = None
    ) -> None:
        self.observed, self.weights, self.signal = observed, weights, signal
        self.split = Split(design, signal.free)
        fixed = np.column_stack([signal.free, design[:, self.split.kept]])
        self.size = size = fixed.shape[1]
        require_rows(len(observed), size + 2, f"a smooth term beside {design.shape[1]} coefficients")
        self.spare = max((count or len(observed)) - size, 2)
        self.typical_weight = float(np.median(weights))
        self.variances, self.unit = self.typical_weight / weights, self.typical_weight * signal.unit

        # The filter works on an orthonormal basis and on what least squares leaves, so offsets cost no digits.
        roots = self.variances**-0.5
        triangle = triangle_of(np.column_stack([fixed, observed]) * roots[:, None])
        self.to_fixed, self.plain = np.linalg.inv(triangle[:size, :size]), triangle[:size, size]
        basis = self.to_fixed.T @ fixed.T
        self.columns = np.vstack([basis, observed - self.plain @ basis])
        self.rounding = max(float(np.sum((EPSILON * observed * roots) ** 2)), 1e-280)

    def at(self, alpha: float) -> "Trial":
        return Trial(self, alpha)


class Trial:
    """The fit at one α. Only what is asked for is computed."""

    def __init__(self, problem: PenalisedProblem, alpha: float) -> None:
        self.problem, self.alpha = problem, alpha
        self._whitened = problem.signal.whiten(problem.columns, problem.variances, alpha)
        self._triangle = triangle_of(self._whitened.columns.T)
        self.penalised_squares = float(self._triangle[-1, -1] ** 2) + problem.rounding
        """V'PV + α·S'RS."""

    @property
    def deviance(self) -> float:
        """−2·log of the restricted likelihood, with the noise level profiled out."""
        fixed = 2 * np.log(np.abs(self._triangle.diagonal()[:-1])).sum()
        return float(
            self.problem.spare * np.log(self.penalised_squares) + self._whitened.log_determinant + fixed
        )

    @property
    def squares(self) -> float:
        """V'PV."""
        return float(self._residuals @ (self._residuals / self.problem.variances)) + self.problem.rounding

    @property
    def redundancy(self) -> float:
        """n − tr H."""
        return float(self._redundancies.sum())

    def solved(self) -> Solved:
        problem, (rough, diagonal), variances = self.problem, self._finished, self.problem.variances
        free = problem.signal.free.shape[1]
        estimates = problem.to_fixed @ (problem.plain + self._root @ self._triangle[:-1, -1])
        settled = problem.split.settle(estimates[free:], problem.observed, 1 / variances)
        root = settled.transfer @ (problem.to_fixed @ self._root)[free:]
        design = problem.split.design
        through_coefficients = self._root.T @ rough[:-1] - root.T @ design.T
        smooth_cofactors = (
            variances * (1 - variances * diagonal)
            + np.einsum("ij,ij->j", through_coefficients, through_coefficients)
            - settled.shared_leverages
        )
        return Solved(
            coefficients=settled.coefficients,
            cofactors=(root @ root.T + settled.own_cofactors) / problem.typical_weight,
            smooth=problem.observed - self._residuals - design @ settled.coefficients,
            smooth_cofactors=np.maximum(smooth_cofactors, 0) / problem.typical_weight,
            residuals=self._residuals,
            leverages=1 - self._redundancies,
            alpha=self.alpha * problem.unit,
            sigma0=float(np.sqrt(problem.typical_weight * self.squares / self.redundancy)),
        )

    @cached_property
    def _root(self) -> Floats:
        return np.linalg.inv(self._triangle[:-1, :-1]).astype(np.float64, copy=False)

    @cached_property
    def _finished(self) -> tuple[Floats, Floats]:
        """What smoothing leaves of each column, D·V⁻¹ times it, and the diagonal of V⁻¹."""
        solved, diagonal = self._whitened.finish()
        solved *= self.problem.variances
        return solved, diagonal

    @cached_property
    def _residuals(self) -> Floats:
        rough = self._finished[0]
        return rough[-1] - (self._root @ self._triangle[:-1, -1]) @ rough[:-1]

    @cached_property
    def _redundancies(self) -> Floats:
        (rough, diagonal), variances = self._finished, self.problem.variances
        spent = self._root.T @ rough[:-1]
        return np.maximum(variances * diagonal - np.einsum("ij,ij->j", spent, spent) / variances, 1e-12)
