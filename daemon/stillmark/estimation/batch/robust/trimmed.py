"""Least trimmed squares: the fit that suits its best half of the rows best."""

import math
from functools import lru_cache

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import kernel, piece
from stillmark.estimation.batch.robust.solver import Solution, solve
from stillmark.estimation.statistics import select

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN = 1000, 20
_FEWEST_TRIALS, _MOST_TRIALS = 60, 1000


def half(rows: int, columns: int) -> int:
    """The number of rows to keep that gives the highest breakdown point."""
    return (rows + columns + 1) // 2


def sample_of(data: Floats) -> Floats:
    """The rows of a small problem, or a fixed sample of those of a large one."""
    n, size = data.shape[1], max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * len(data))
    return data if n <= size else data.take(np.random.default_rng(0).choice(n, size, replace=False), axis=1)


def trimmed_coefficients(data: Floats) -> Floats:
    """Search from many exact fits to p rows each."""
    data = sample_of(data)
    p, n = len(data) - 1, data.shape[1]
    best, central = np.zeros(p), _central_half(data)
    _search(data, _trials(n, p), central, half(n, p), best, *Solution.empty(data))
    return best


@lru_cache(maxsize=64)
def _trials(n: int, p: int) -> Ints:
    """Enough sets of p rows that, with 45% blunders, all but one search in 1000 has a clean set."""
    count = int(min(max(7 / 0.55 ** min(p, 20), _FEWEST_TRIALS), _MOST_TRIALS))
    order = np.random.default_rng(1).random((count, n)).argpartition(p - 1, axis=1)
    return np.ascontiguousarray(order[:, :p], dtype=np.int64)


def _central_half(data: Floats) -> Floats:
    """Weight 1 on the rows nearest the medians: a start for when p is too large to draw a clean set."""
    n = data.shape[1]
    offsets = np.abs(data - np.sort(data, axis=1)[:, n // 2, None])
    spreads = np.sort(offsets, axis=1)[:, n // 2]
    distances = np.sum((offsets[spreads > 0] / spreads[spreads > 0, None]) ** 2, axis=0)
    weights = np.zeros(n)
    weights[np.argsort(distances)[: half(n, len(data) - 1)]] = 1
    return weights


@kernel
def _search(
    data: Floats,
    trials: Ints,
    weights: Floats,
    keep: int,
    best: Floats,
    x: Floats,
    residuals: Floats,
    triangle: Floats,
    scratch: Floats,
) -> None:
    """Start from `weights`, from all rows, and from each trial; refit to the best rows while that pays."""
    n, sizes = weights.size, np.empty(weights.size)
    least = best_start = math.inf
    for trial in range(-2, len(trials)):
        if trial >= -1:
            for i in range(n):
                weights[i] = 1.0 if trial < 0 else 0.0
        if trial >= 0:
            for j in range(x.size):
                weights[trials[trial, j]] = 1.0
        cost = math.inf
        for step in range(30):
            solve(data, weights, x, residuals, triangle, scratch)
            if step == 0 and _count_within(residuals, 1.3 * best_start) < keep:
                break
            for i in range(sizes.size):
                sizes[i] = abs(residuals[i])
            limit, before, cost = select(sizes, sizes.size, keep - 1), cost, 0.0
            for i in range(keep):
                cost += sizes[i] * sizes[i]
            if step == 0 and trial >= 0:
                best_start = min(best_start, limit)
            if cost < least:
                least = cost
                for j in range(x.size):
                    best[j] = x[j]
            if not cost < 0.99 * before or (step >= 2 and cost > 1.5 * least):
                break
            for i in range(n):
                weights[i] = 1.0 if abs(residuals[i]) <= limit else 0.0


@piece
def _count_within(residuals: Floats, limit: float) -> int:
    count = 0
    for i in range(residuals.size):
        count += abs(residuals[i]) <= limit
    return count
