"""Finds the rows that agree with each other, however wild or far out the rest are."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Bools, Floats
from stillmark.estimation.batch.noise import GATE, admit, student_limit
from stillmark.estimation.batch.robust.reweighting import MAD, reweight
from stillmark.estimation.batch.robust.solver import Solution, weighted_fit
from stillmark.estimation.batch.robust.trimmed import half, sample_of, trimmed_coefficients
from stillmark.estimation.statistics import MAD_TO_SIGMA
from stillmark.estimation.weight_names import weight_function

_L1 = weight_function("l1")
_MOST_ROUNDS = 30
_FAR = 3.5
"""In standard deviations of a regressor."""


class Core(NamedTuple):
    rows: Bools
    solution: Solution
    """Least squares on those rows."""
    scatter: float
    misses: Floats
    """The size of each residual, discounted for a row outside by how poorly these rows can predict it."""
    far: Bools
    """The leverage points, which had no say until the other rows had vouched for them."""
    outvoted: bool
    """Whether, about some coefficient, the rejected rows that are not far have more to say than these."""


def find_core(data: Floats, floor: float) -> Core:
    """Grow the best half of the rows. `floor` is a standard deviation below which nothing is a blunder."""
    # A cluster of leverage points can win even a trimmed fit, by tilting it a little. So start without them.
    far, needed = _far_rows(data), half(data.shape[1], len(data) - 1)
    if np.count_nonzero(~far) <= needed:
        far[:] = False
    core = _core_without(data, far, floor)
    if far.mean() > 0.05:
        whole = _core_without(data, np.zeros_like(far), floor)
        # Blunders may be the majority of the near rows. Then the fit to all rows suits the rest far better.
        ours, theirs = (
            np.sort(one.misses[~far])[(np.count_nonzero(~far) + 3 * len(data)) // 4] for one in (core, whole)
        )
        if theirs < ours / 3:
            return whole
    # Among many rows, one that is only just far has no leverage to speak of, and needs no second look.
    if np.all(np.abs(core.solution.residuals[far]) <= 1.001 * core.misses[far]):
        return core
    return _with_far_rows(data, core, floor)


def _far_rows(data: Floats) -> Bools:
    """The rows in which some regressor lies far from its densest half."""
    values = np.sort(sample_of(data)[:-1], axis=1)
    n, columns = values.shape[1], np.arange(len(values))
    widths = values[:, n // 2 :] - values[:, : n - n // 2]
    first = widths.argmin(axis=1)
    radii = widths[columns, first] / 2
    limits = np.where(radii > 0, student_limit(_FAR, n / 3) * MAD_TO_SIGMA * radii, np.inf)
    return np.any(np.abs(data[:-1] - (values[columns, first] + radii)[:, None]) > limits[:, None], axis=0)


def _core_without(data: Floats, far: Bools, floor: float) -> Core:
    near = data.compress(~far, axis=1) if far.any() else data
    core = _grow(data, _best_half(data, trimmed_coefficients(near), far), far, floor)
    if not core.outvoted:
        return core
    # Either leverage points were rightly left out, or a small group of rows (one month, one instrument)
    # was fitted through its blunder. L1 errs only in the first case, so it is the rival.
    start = weighted_fit(near, np.ones(near.shape[1]))
    reweight(near, start, _L1, MAD, floor, rounds=10)
    rival = _grow(data, _best_half(data, start.coefficients, far), far, floor)
    limit = GATE * min(core.scatter, rival.scatter)
    return min(core, rival, key=lambda one: np.sum(np.minimum(one.misses[~far], limit) ** 2))


def _best_half(data: Floats, start: Floats, far: Bools) -> Bools:
    misses = np.where(far, np.inf, np.abs(data[-1] - start @ data[:-1]))
    keep = half(int(np.count_nonzero(~far)), len(start))
    return misses <= np.partition(misses, keep - 1)[keep - 1]


def _grow(data: Floats, rows: Bools, far: Bools, floor: float) -> Core:
    """Take in the rows, if not far, that the fit so far predicts well enough. Refit, and repeat."""
    p = len(data) - 1
    for rounds_left in range(_MOST_ROUNDS, -1, -1):
        solution = _determined_fit(data, rows)
        others, misses = np.flatnonzero(~rows), np.abs(solution.residuals)
        squares, redundancy = float(np.sum(misses[rows] ** 2)), len(rows) - len(others) - p
        reach = (np.linalg.inv(solution.triangle[:p, :p]).T @ data[:p].take(others, axis=1)) ** 2
        leverages, eligible = reach.sum(axis=0), ~far[others]
        misses[others] /= np.sqrt(1 + leverages)
        rising = np.sort(misses[others[eligible]])
        admitted = admit(rising, squares, redundancy, floor)
        new = eligible & (misses[others] <= (rising[admitted - 1] if admitted else -1))
        if rounds_left == 0 or (admitted <= len(rows) // 2000 and leverages[new].sum() < 0.01):
            break
        rows[others[new]] = True
    scatter = max(floor, (squares / max(redundancy, 1)) ** 0.5)
    return Core(rows, solution, scatter, misses, far, outvoted=bool((reach @ eligible).max() > 0.9))


def _with_far_rows(data: Floats, near: Core, floor: float) -> Core:
    """Add the far rows that fit, unless together they bend the fit more than the near rows allow."""
    p = len(data) - 1
    wider = _grow(data, near.rows.copy(), np.zeros_like(near.far), floor)
    bend = np.linalg.norm(
        near.solution.triangle[:p, :p] @ (wider.solution.coefficients - near.solution.coefficients)
    )
    allowed = student_limit(2 + p**0.5 / 1.2, int(near.rows.sum()) - p) * near.scatter
    return wider._replace(far=near.far) if bend <= allowed else near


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
