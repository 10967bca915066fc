"""The filters that people use today, each over a grid of settings. Rows are time, columns channels.

The benchmark keeps the best of them for each scenario, chosen in hindsight and told the true sigma.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.benchmarks.accuracy.scenarios import Floats


def rolling_median(y: Floats, width: int) -> Floats:
    padded = np.concatenate([np.repeat(y[:1], width - 1, axis=0), y])
    return np.median(sliding_window_view(padded, width, axis=0), axis=-1)


def hampel(y: Floats, width: int) -> Floats:
    median = rolling_median(y, width)
    return np.where(np.abs(y - median) > 4, median, y)


def forgetting_rls(y: Floats, factor: float) -> Floats:
    out, total, weight = np.empty_like(y), np.zeros(y.shape[1]), 0.0
    for i, row in enumerate(y):
        total, weight = factor * total + row, factor * weight + 1
        out[i] = total / weight
    return out


def kalman(y: Floats, dt: Floats, grid: list[tuple[float, float | None]]) -> Floats:
    """One filter per (level noise, rate noise) pair; None for the rate noise means no trend."""
    q_level = np.array([[q] for q, _ in grid])
    q_rate = np.array([[q or 0.0] for _, q in grid])
    out, level, rate = np.empty((len(grid), *y.shape)), y[0], 0.0
    p00, p01, p11 = 1e4, 0.0, np.array([[float(q is not None)] for _, q in grid])
    for i, (row, h) in enumerate(zip(y, dt, strict=True)):
        level = level + h * rate
        p00 = p00 + 2 * h * p01 + h * h * p11 + q_level * h
        p01, p11 = p01 + h * p11, p11 + q_rate * h
        k0, k1, miss = p00 / (p00 + 1), p01 / (p00 + 1), row - level
        level, rate = level + k0 * miss, rate + k1 * miss
        p00, p01, p11 = p00 * (1 - k0), p01 * (1 - k0), p11 - k1 * p01
        out[:, i] = level
    return out


def prefiltered(y: Floats, width: int) -> Floats:
    return hampel(y, width) if width else y


def classic_filters(y: Floats, dt: Floats) -> Iterator[tuple[tuple, Floats]]:
    """Each setting is the family, the width of a Hampel filter before it (or 0), and the family's own numbers."""
    grid = list(product((1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3), (None, 0.0, 1e-6, 1e-4, 1e-3, 1e-2)))
    for width in (5, 11, 21, 41, 81):
        yield ("median", 0, width), rolling_median(y, width)
    for width in (0, 5, 9):
        x = prefiltered(y, width)
        for factor in (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 1.0):
            yield ("RLS", width, factor), forgetting_rls(x, factor)
        for noises, estimate in zip(grid, kalman(x, dt, grid), strict=True):
            yield ("Kalman", width, *noises), estimate
