"""Tests of whether points moved: from estimated displacements, or from the residuals of holding them still."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, special

from stillmark.arrays import Bools, Floats, Ints
from stillmark.survey.solver.solution import UNCHECKED, Solution

_POINTS_AT_ONCE = 64


def tail(statistic: Floats | float, rank: Ints | int, freedom: float = np.inf) -> Floats:
    """The chance of a larger square sum of `rank` terms, whose scale rests on `freedom` degrees of freedom."""
    if np.isinf(freedom):
        return special.chdtrc(rank, statistic)
    return special.fdtrc(rank, freedom, statistic / np.maximum(rank, 1))


class Shifts(NamedTuple):
    """A displacement for each of some points. Along an axis that nothing measures it is NaN."""

    sizes: Floats
    covariances: Floats
    statistics: Floats
    """d'·Q⁻¹·d, which follows χ² with `ranks` degrees of freedom if the point held still."""
    ranks: Ints

    @classmethod
    def from_estimates(cls, sizes: Floats, covariances: Floats) -> Self:
        floor = 1e-9 * np.trace(covariances, axis1=1, axis2=2) + 1e-20
        inverse, ranks = _inverses(covariances, floor)
        known = np.nan_to_num(sizes)
        return cls(sizes, covariances, np.einsum("ki,kij,kj->k", known, inverse, known), ranks)

    @property
    def sigmas(self) -> Floats:
        variances = np.diagonal(self.covariances, axis1=1, axis2=2)
        return np.where(np.isnan(self.sizes), np.nan, np.sqrt(np.maximum(variances, 0)))


class ShiftTests:
    """For each point that a solution holds still, what its residuals say of that point alone having moved.

    Args:
        held: (points, 3), the coordinates to test.
        since: The first observation that would see the movement.
    """

    def __init__(self, solution: Solution, held: Bools, since: int = 0) -> None:
        self.points = np.flatnonzero(held.any(axis=1))
        columns = (3 * self.points[:, None] + np.arange(3)).ravel()
        later = sparse.diags_array(1.0 * (solution.layout.chosen >= since))
        tested = sparse.diags_array(1.0 * held[self.points].ravel())
        self.patterns = sparse.csc_array(later @ solution.jacobian[:, columns] @ tested)
        """How a shift of each coordinate would change the observations."""
        own = self.patterns.multiply(solution.weight @ self.patterns).sum(axis=0)
        self._floor = UNCHECKED * own.reshape(-1, 3).sum(axis=1)
        self._weights = np.zeros((len(self.points), 3, 3))
        for first in range(0, len(self.points), _POINTS_AT_ONCE):
            errors = self.patterns[:, 3 * first : 3 * (first + _POINTS_AT_ONCE)].toarray()
            pair = (part.reshape(len(errors), -1, 3) for part in (errors, solution.residual_response(errors)))
            self._weights[first : first + _POINTS_AT_ONCE] = np.einsum("mki,mkj->kij", *pair, optimize=True)

    def given(self, weighted_residuals: Floats) -> Shifts:
        covariances, ranks = _inverses(self._weights, self._floor)
        pull = -(self.patterns.T @ weighted_residuals).reshape(-1, 3)
        sizes = np.einsum("kij,kj->ki", covariances, pull)
        measured = np.einsum("kij,kji->ki", covariances, self._weights) > 0.999
        return Shifts(np.where(measured, sizes, np.nan), covariances, (sizes * pull).sum(axis=1), ranks)

    def discount(self, spent: Floats) -> None:
        """Take out the checks that another fault has used up: P·Qv·P loses spent·spent'."""
        shares = (self.patterns.T @ spent).reshape(len(self.points), 3, spent.shape[1])
        self._weights -= shares @ shares.mT


def _inverses(blocks: Floats, floor: Floats) -> tuple[Floats, Ints]:
    """Pseudo-inverses and ranks of symmetric blocks, each with its own least eigenvalue."""
    strengths, axes = np.linalg.eigh(blocks)
    kept = strengths > floor[:, None]
    return axes / np.where(kept, strengths, np.inf)[:, None, :] @ axes.mT, kept.sum(axis=1)
