"""The QR triangle of a design matrix, and the rank check that goes with it."""

from collections.abc import Sequence

import numpy as np

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.problem import require_rows

EPSILON = float(np.finfo(np.float64).eps)
_BLOCK_ROWS = 1024


class RankError(InputError):
    """Some columns of a design say the same thing."""

    def __init__(self, columns: Sequence[int]) -> None:
        super().__init__(columns)
        self.columns = tuple(columns)

    def __str__(self) -> str:
        return "the design matrix is rank deficient: " + self.explain([str(j) for j in self.columns])

    @staticmethod
    def explain(names: Sequence[str]) -> str:
        if len(names) == 1:
            return f"column {names[0]} is zero in every row used; leave it out"
        return f"columns {', '.join(names)} are linearly dependent; leave one of them out"


def triangle_of(matrix: Floats) -> Floats:
    """R of the QR decomposition. Tall matrices go block by block, which keeps the work in the cache."""
    rows, columns = matrix.shape
    if rows > 4 * _BLOCK_ROWS and 8 * columns < _BLOCK_ROWS:
        whole = rows - rows % _BLOCK_ROWS
        blocks = np.asarray(np.linalg.qr(matrix[:whole].reshape(-1, _BLOCK_ROWS, columns), mode="r"))
        matrix = np.vstack([blocks.reshape(-1, columns), matrix[whole:]])
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def check_size(rows: int, columns: int) -> None:
    if columns == 0:
        raise InputError("the design matrix has no columns")
    require_rows(rows, columns, f"a fit of {columns} coefficients")


def check_rank(triangle: Floats, rows: int) -> float:
    """Refuse dependent columns, whatever their units. Returns the condition number at equal column scales."""
    scales = np.abs(triangle).max(axis=0)
    if not scales.all():
        raise RankError([int(np.argmin(scales))])
    singular = np.linalg.svd(triangle / scales, compute_uv=False)
    if singular[-1] <= singular[0] * EPSILON * max(50.0, rows**0.5):
        null = np.abs(np.linalg.svd(triangle / scales)[2][-1])
        raise RankError(np.flatnonzero(null > 1e-6 * null.max()).tolist())
    return float(singular[0] / singular[-1])


def full_rank_triangle(design: Floats) -> Floats:
    """The triangle of a design that determines all its coefficients."""
    check_size(*design.shape)
    triangle = triangle_of(design)
    check_rank(triangle, len(design))
    return triangle
