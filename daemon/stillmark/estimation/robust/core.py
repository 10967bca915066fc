"""Finds the rows that agree with each other, however wild or far out the rest are."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Bools, Floats
from stillmark.estimation.robust.noise import GATE, admit
from stillmark.estimation.robust.reweighting import MAD, reweight
from stillmark.estimation.robust.solver import Solution, weighted_fit
from stillmark.estimation.robust.trimmed import half, trimmed_coefficients
from stillmark.estimation.weight_names import weight_function

_L1 = weight_function("l1")
_MOST_ROUNDS = 30


class Core(NamedTuple):
    rows: Bools
    solution: Solution
    """Least squares on those rows."""
    scatter: float
    outvoted: bool
    """Whether, about some coefficient, the other rows have more to say than these."""


def find_core(data: Floats, floor: float) -> Core:
    """Grow the best half of the rows. `floor` is a standard deviation below which nothing is a blunder."""
    core = _grow(data, data[-1] - trimmed_coefficients(data) @ data[:-1], floor)
    if not core.outvoted:
        return core
    # Either bad leverage points were rightly left out, or a small group of rows (one month, one
    # instrument) was fitted through its blunder. L1 errs only in the first case, so it is the rival.
    start = weighted_fit(data, np.ones(data.shape[1]))
    reweight(data, start, _L1, MAD, floor, rounds=10)
    rival = _grow(data, start.residuals, floor)
    limit = GATE * min(core.scatter, rival.scatter)
    return min(core, rival, key=lambda one: np.sum(np.minimum(np.abs(one.solution.residuals), limit) ** 2))


def _grow(data: Floats, residuals: Floats, floor: float) -> Core:
    """Take in the rows that the fit so far predicts well enough, refit, and repeat."""
    p, sizes = len(data) - 1, np.abs(residuals)
    keep = half(len(sizes), p)
    rows = sizes <= np.partition(sizes, keep - 1)[keep - 1]
    for rounds_left in range(_MOST_ROUNDS, -1, -1):
        solution = _determined_fit(data, rows)
        others, inside = np.flatnonzero(~rows), solution.residuals[rows]
        squares, redundancy = float(inside @ inside), len(inside) - p
        reach = (np.linalg.inv(solution.triangle[:p, :p]).T @ data[:p].take(others, axis=1)) ** 2
        sizes = np.abs(solution.residuals[others]) / np.sqrt(1 + reach.sum(axis=0))
        rising = np.sort(sizes)
        admitted = admit(rising, squares, redundancy, floor)
        if admitted <= len(rows) // 2000 or rounds_left == 0:
            break
        rows[others[sizes <= rising[admitted - 1]]] = True
    scatter = max(floor, (squares / max(redundancy, 1)) ** 0.5)
    return Core(rows, solution, scatter, outvoted=bool(reach.sum(axis=1).max() > 0.9))


def _determined_fit(data: Floats, rows: Bools) -> Solution:
    """Fit to the rows. For each coefficient they leave open, add the row that gives it its median value."""
    p = len(data) - 1
    for _ in range(p):
        solution = weighted_fit(data, rows.astype(np.float64))
        if (diagonal := solution.triangle.diagonal()[:p]).all():
            return solution
        j = int(np.argmin(diagonal))
        mix = np.linalg.solve(solution.triangle[:j, :j], solution.triangle[:j, j])
        news = np.where(rows, 0, data[j] - mix @ data[:j])
        telling = np.flatnonzero(np.abs(news) > 1e-6 * np.abs(news).max())
        rows[telling[np.argsort(solution.residuals[telling] / news[telling])][len(telling) // 2 :][:1]] = True
    if not (solution := weighted_fit(data, rows.astype(np.float64))).triangle.diagonal()[:p].all():
        rows[:] = True
        return weighted_fit(data, np.ones(len(rows)))
    return solution
