"""Weighted least squares, compiled for loops that call them hundreds of times.

`data` holds the design's columns as its rows, and the observations as its last row.
"""

import math
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import kernel, piece

DEPENDENT = 1e-12
"""A column with less than this share of its length outside the span of the earlier ones adds nothing."""


class Solution(NamedTuple):
    """The arrays that `solve` fills."""

    coefficients: Floats
    residuals: Floats
    triangle: Floats
    """R of the weighted design. A zero on its diagonal marks a coefficient that the rows leave open."""
    scratch: Floats

    @classmethod
    def empty(cls, data: Floats) -> "Solution":
        size = len(data)
        return cls(np.zeros(size - 1), np.empty(data.shape[1]), np.zeros((size, size)), np.empty(data.shape))


def weighted_fit(data: Floats, weights: Floats) -> Solution:
    solution = Solution.empty(data)
    solve(data, weights, *solution)
    return solution


@kernel
def solve(data: Floats, weights: Floats, x: Floats, residuals: Floats, r: Floats, scratch: Floats) -> None:
    """Fit by modified Gram-Schmidt, which does not square the condition number. Open coefficients are zero."""
    p, m = x.size, 0
    for i in range(weights.size):
        if weights[i] > 0:
            root = math.sqrt(weights[i])
            for j in range(p + 1):
                scratch[j, m] = root * data[j, i]
            m += 1
    for j in range(p):
        column = scratch[j]
        left = whole = _dot(column, column, m)
        for k in range(j):
            whole += r[k, j] * r[k, j]
        counts = left > DEPENDENT * DEPENDENT * whole
        r[j, j] = math.sqrt(left) if counts else 0.0
        for k in range(j + 1, p + 1):
            share = _dot(column, scratch[k], m) / left if counts else 0.0
            r[j, k] = share * r[j, j]
            _subtract(scratch[k], share, column, m)
    for j in range(p - 1, -1, -1):
        total = r[j, p]
        for k in range(j + 1, p):
            total -= r[j, k] * x[k]
        x[j] = total / r[j, j] if r[j, j] > 0 else 0.0
    for i in range(residuals.size):
        residuals[i] = data[p, i]
    for j in range(p):
        _subtract(residuals, x[j], data[j], residuals.size)


@piece
def _dot(a: Floats, b: Floats, count: int) -> float:
    """Four running sums, so that the additions need not wait for each other."""
    first = second = third = fourth = 0.0
    for block in range(count // 4):
        i = 4 * block
        first += a[i] * b[i]
        second += a[i + 1] * b[i + 1]
        third += a[i + 2] * b[i + 2]
        fourth += a[i + 3] * b[i + 3]
    for i in range(count - count % 4, count):
        first += a[i] * b[i]
    return first + second + third + fourth


@piece
def _subtract(target: Floats, factor: float, values: Floats, count: int) -> None:
    for i in range(count):
        target[i] -= factor * values[i]
