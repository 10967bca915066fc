"""Ellipsoids as sets of possible values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.problem import as_numbers, as_vector, cholesky_factor, one_each


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The points centre + axes·u with |u| ≤ 1, that is (x − centre)'·shape⁻¹·(x − centre) ≤ 1.

    >>> box = Ellipsoid.around_intervals([-1, 0], [1, 4])
    >>> box.centre.tolist(), box.shape.round(9).tolist(), box.contains([1, 4]), box.contains([1.1, 4])
    ([0.0, 2.0], [[2.0, 0.0], [0.0, 8.0]], True, False)
    """

    centre: Floats
    axes: Floats

    @classmethod
    def from_shape(cls, centre: ArrayLike, shape: ArrayLike) -> "Ellipsoid":
        middle, name = as_vector(centre, "the ellipsoid's centre"), "the ellipsoid's shape"
        return cls(middle, cholesky_factor(as_numbers(shape, name), len(middle), name))

    @classmethod
    def around_intervals(cls, lower: ArrayLike, upper: ArrayLike) -> "Ellipsoid":
        """The ellipsoid of least volume around a box: in d dimensions, shape = d·diag(half-width²)."""
        low, high = intervals(lower, upper, max(np.size(lower), np.size(upper)))
        return cls((low + high) / 2, np.diag(np.sqrt(len(low)) * (high - low) / 2))

    @property
    def shape(self) -> Floats:
        return self.axes @ self.axes.T

    @property
    def half_widths(self) -> Floats:
        """How far each coordinate can lie from the centre."""
        return np.linalg.norm(self.axes, axis=1)

    def contains(self, point: ArrayLike) -> bool:
        offset = one_each(point, len(self.centre), "the point") - self.centre
        widths = self.half_widths
        if offset[widths == 0].any():
            return False
        free = widths > 0
        u = np.linalg.lstsq(self.axes[free] / widths[free, None], offset[free] / widths[free])[0]
        return bool(u @ u <= 1 + 1e-9)


def intervals(lower: ArrayLike, upper: ArrayLike, count: int) -> tuple[Floats, Floats]:
    """Checked limits for `count` parameters."""
    low, high = one_each(lower, count, "the lower bounds"), one_each(upper, count, "the upper bounds")
    if np.isnan(low + high).any():
        raise InputError("every parameter needs a lower and an upper bound; use wide ones if little is known")
    if (low > high).any():
        j = np.argmax(low > high)
        raise InputError(
            f"the bounds are inconsistent: lower {low[j]:g} is above upper {high[j]:g} at index {j}"
        )
    return low, high
