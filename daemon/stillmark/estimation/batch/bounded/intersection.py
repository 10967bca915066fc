"""Where the ellipsoid that the data allow meets the prior one.

Both are first made unit balls: |l − A·u| ≤ 1 and |u| ≤ 1. Along A's singular vectors each of the paper's
estimators is then a gain on each component, and its weight ρ becomes the ridge λ = (1 − ρ)/ρ.
"""

from collections.abc import Callable

import numpy as np

from stillmark.arrays import Floats
from stillmark.estimation.batch.bounded.ellipsoid import Ellipsoid

_LOG_RIDGE_LIMIT = 30.0
_ZOOMS = (
    np.linspace(-_LOG_RIDGE_LIMIT, _LOG_RIDGE_LIMIT, 121),
    *np.outer([0.5, 0.01], np.linspace(-1, 1, 101)),
)


class Intersection:
    def __init__(self, design: Floats, observed: Floats, prior: Ellipsoid) -> None:
        """`design` and `observed` are scaled so that the errors lie in the unit ball."""
        a, misfit = design @ prior.axes, observed - design @ prior.centre
        if (lacking := a.shape[1] - len(a)) > 0:
            a, misfit = np.vstack([a, np.zeros((lacking, a.shape[1]))]), np.append(misfit, np.zeros(lacking))
        left, self.singular, right = np.linalg.svd(a, full_matrices=False)
        self.data = misfit @ left
        self.unexplained = float(np.sum((misfit - left @ self.data) ** 2))
        self.centre, self.directions = prior.centre, prior.axes @ right.T

    def gains(self, ridge: float | Floats) -> Floats:
        return self.singular / (self.singular**2 + ridge)

    def point(self, gains: Floats) -> Floats:
        return self.centre + self.directions @ (gains * self.data)

    def is_empty(self) -> bool:
        """Whether δ > 1 at some ρ."""
        return bool(self._room(_least(self._room)) < -1e-9)

    def tightest_ridge(self) -> float:
        """The ridge whose outer ellipsoid has the least trace."""
        lengths = np.sum(self.directions**2, axis=0)
        return float(_least(lambda ridges: self.squared_radii(ridges) @ lengths))

    def squared_radii(self, ridge: float | Floats) -> Floats:
        """P_U = (1 − δ)·Y⁻¹, which is diagonal here."""
        ridges = np.asarray(ridge)[..., None]
        return np.maximum(self._room(ridge), 1e-15)[..., None] * (1 + ridges) / (self.singular**2 + ridges)

    def outer(self, ridge: float) -> Ellipsoid:
        """An ellipsoid that holds the whole intersection."""
        return Ellipsoid(self.point(self.gains(ridge)), self.directions * np.sqrt(self.squared_radii(ridge)))

    def _room(self, ridge: float | Floats) -> Floats:
        """1 − δ."""
        ridges = np.asarray(ridge)[..., None]
        conflict = np.sum(ridges * self.data**2 / (self.singular**2 + ridges), axis=-1)
        return 1 - (self.unexplained + conflict) / (1 + ridge)


def _least(cost: Callable[[Floats], Floats]) -> float:
    """The ridge of least cost, from ever finer grids of its logarithm."""
    best = 0.0
    for offsets in _ZOOMS:
        best += offsets[np.argmin(cost(10 ** (best + offsets)))]
    return 10**best


def least_multiplier(distance: Callable[[float], float]) -> float:
    """The least multiplier that brings a falling squared distance down to 1: the limit of λ ← λ·q(X)."""
    low, high = -_LOG_RIDGE_LIMIT, _LOG_RIDGE_LIMIT
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if distance(10**middle) > 1 else (low, middle)
    return 10**high
