"""The thin-plate penalty, for a smooth surface over points in a plane."""

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.errors import InputError
from stillmark.estimation.batch.semiparametric.signal import Whitened

MOST_POINTS = 4000


class ThinPlateSignal:
    """K = E, with E = r²·log r, after the planes are projected out of it."""

    def __init__(self, points: Floats) -> None:
        if len(points) > MOST_POINTS:
            raise InputError(
                f"a thin plate takes at most {MOST_POINTS} points, not {len(points)}; thin them out or fit in tiles"
            )
        span = float(np.ptp(points, axis=0).max())
        x, y = ((points - points.mean(axis=0)) / span).T
        self.free = np.column_stack([np.ones(len(x)), x, y])
        planes, triangle = np.linalg.qr(self.free)
        if len(x) < 3 or np.abs(triangle.diagonal()).min() < 1e-8:
            raise InputError("the points lie on one line; give t as the distance along it")
        squared = _squared_distances(self.free[:, 1:])
        self._covariance = squared * np.log(np.where(squared > 0, squared, 1)) / 2
        self._covariance -= planes @ (planes.T @ self._covariance)
        self._covariance -= (self._covariance @ planes) @ planes.T
        self.unit, self.limits = span**2, (1e-5 / len(x), 10.0 * len(x))
        self._variances = self._values = self._basis = np.empty(0)

    def whiten(self, columns: Floats, variances: Floats, alpha: float) -> Whitened:
        if not np.array_equal(variances, self._variances):  # one decomposition then serves every α
            roots = variances**-0.5
            values, vectors = np.linalg.eigh(self._covariance * roots * roots[:, None])
            self._variances, self._values, self._basis = (
                variances,
                np.maximum(values, 0),
                vectors * roots[:, None],
            )
        basis, shrink = self._basis, (1 + self._values / alpha) ** -0.5
        white = columns @ basis * shrink
        log_determinant = float(np.log(variances).sum() - 2 * np.log(shrink).sum())
        return Whitened(white, log_determinant, lambda: ((white * shrink) @ basis.T, basis**2 @ shrink**2))


def nearest_points(points: Floats, count: int) -> Ints:
    """For each point, the indices of the nearest others."""
    apart = _squared_distances(points)
    np.fill_diagonal(apart, np.inf)
    count = min(count, len(points) - 1)
    return apart.argpartition(count - 1, axis=1)[:, :count]


def _squared_distances(points: Floats) -> Floats:
    x, y = points.T
    return (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
