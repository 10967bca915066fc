"""Finds the blunders and the moved reference points in a solution: Baarda's data snooping, made iterative.

Each step takes the one fault that explains most of the residuals, and updates the tests of all others as if
it had been taken out. That costs one sparse solve, not a new adjustment. The search looks a few steps past
a fault that is not significant, since several faults can mask each other.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.survey.shifts import ShiftTests, tail
from stillmark.survey.solver.solution import UNCHECKED, Solution

_MOST_FAULTS = 200
"""In one search. The adjustment searches again after taking them out."""
_LOOK_AHEAD = 6
_STATED_FREEDOM = 4
"""The stated sigmas count for this many degrees of freedom beside the scatter of the other residuals."""
_POINT_PENALTY = 2.0
"""Where a blunder and a moved point explain the residuals alike, the blunder is the more common."""
_TIE, _ALTERNATIVE = 1.0, 4.0
"""Differences in χ² within which another fault is as likely, and is worth naming."""


def level(tests: int) -> float:
    """Baarda's 0.1% for each test, lowered so that a sound network raises any fault once in a hundred."""
    return min(1e-3, 1e-2 / max(tests, 1))


class Fault(NamedTuple):
    is_point: bool
    culprit: int
    """The number of the point, or of the observation in the network."""
    statistic: float
    """The part of the weighted square sum that it explains."""
    chance: float
    """Of so large a statistic in a sound network."""
    ties: tuple[int, ...]
    """Others of its sort that the network cannot tell from it."""
    alternatives: tuple[int, ...]
    """Those, and others that are a little less likely."""


class Scale(NamedTuple):
    """The variance of unit weight, as a multiple of the stated one."""

    variance: float
    freedom: float


def find_faults(solution: Solution, shifts: ShiftTests, known: Scale | None = None) -> list[Fault]:
    """With a `known` scale the observations are taken to be sound, and only the points are tested."""
    search = _Search(solution, shifts, known)
    significant = 0
    while len(search.faults) < min(_MOST_FAULTS, significant + _LOOK_AHEAD) and search.step():
        fault = search.faults[-1]
        if fault.chance < search.level:
            significant = len(search.faults)
        elif search.redundancy < 3 * len(search.faults) + 3:
            break
        if fault.is_point and fault.ties:
            break
    return search.still_needed(significant)


class _Search:
    def __init__(self, solution: Solution, shifts: ShiftTests, known: Scale | None) -> None:
        self._solution, self._shifts, self._known = solution, shifts, known
        self._residuals = solution.weighted_residuals.copy()
        untested = np.full(len(self._residuals), np.nan)
        self._variances = untested if known else solution.test_variances.copy()
        self._floor = UNCHECKED * solution.weight.diagonal()
        self._square_sum, self.redundancy = solution.square_sum, solution.redundancy
        self._spent = np.empty((len(self._residuals), 0))
        self._patterns: list[Floats] = []
        self.level = level(int(np.isfinite(self._variances).sum()) + len(shifts.points))
        self.faults: list[Fault] = []

    def step(self) -> bool:
        """Take out the likeliest fault, if the stated sigmas leave room for one."""
        statistics, ranks = self._tests()
        if not (tail(statistics / (self._known or Scale(1, 0)).variance, ranks) < self.level).any():
            return False
        count, strongest = len(self._residuals), statistics.argmax()
        rough = self._scale(self._square_sum - statistics[strongest], self.redundancy - ranks[strongest])
        scaled = statistics / rough.variance
        # Near enough to −2·log of each test's chance, which itself would underflow.
        scores = np.where(ranks > 0, scaled - (ranks - 1) * np.log(np.maximum(scaled, 1)), -np.inf)
        scores[count:] -= _POINT_PENALTY
        best = int(scores.argmax())
        if self.redundancy <= ranks[best] and not self._known:
            return False
        self._take_out(best)

        # Another fault is an alternative to this one only if little is left of it now.
        alike = (self._tests()[0] < 0.25 * statistics) & ((np.arange(len(scores)) < count) == (best < count))
        alike[best] = False
        numbers = np.concatenate([self._solution.layout.chosen, self._shifts.points])
        ties, alternatives = (
            tuple(numbers[alike & (scores > scores[best] - gap)].tolist()) for gap in (_TIE, _ALTERNATIVE)
        )
        chance = self._chance(statistics[best], ranks[best])
        self.faults.append(
            Fault(best >= count, int(numbers[best]), statistics[best], chance, ties, alternatives)
        )
        return True

    def _tests(self) -> tuple[Floats, Ints]:
        """The statistic and the rank of each observation's test, and then of each point's."""
        checked = self._variances > self._floor
        single = np.divide(self._residuals**2, self._variances, out=np.zeros(len(checked)), where=checked)
        points = self._shifts.given(self._residuals)
        return np.concatenate([single, points.statistics]), np.concatenate([checked, points.ranks])

    def _take_out(self, test: int) -> None:
        if (point := test - len(self._residuals)) >= 0:
            pattern = self._shifts.patterns[:, 3 * point : 3 * point + 3].toarray()
        else:
            pattern = np.eye(len(self._residuals), 1, -test)
        response = self._solution.residual_response(pattern) - self._spent @ (self._spent.T @ pattern)
        strengths, axes = np.linalg.eigh(pattern.T @ response)
        kept = strengths > min(
            UNCHECKED * np.sum(pattern * (self._solution.weight @ pattern)), strengths[-1] / 2
        )
        whiten = axes[:, kept] / np.sqrt(strengths[kept])
        spent, explained = response @ whiten, self._residuals @ pattern @ whiten
        self._residuals -= spent @ explained
        self._variances -= (spent**2).sum(axis=1)
        self._shifts.discount(spent)
        self._square_sum -= explained @ explained
        self.redundancy -= int(kept.sum())
        self._spent = np.column_stack([self._spent, spent])
        self._patterns.append(pattern @ whiten)

    def _scale(self, square_sum: float, redundancy: float) -> Scale:
        """Sigmas are often stated too small. That must not turn the widest residuals into blunders."""
        freedom = _STATED_FREEDOM + redundancy
        return self._known or Scale(max(1.0, (_STATED_FREEDOM + square_sum) / freedom), freedom)

    def _chance(self, statistic: float, rank: int) -> float:
        variance, freedom = self._scale(self._square_sum, self.redundancy)
        if self.redundancy >= 30 and not self._known:
            # Many blunders would swell the square sum, and hardly the median.
            statistics, ranks = (part[: len(self._residuals)] for part in self._tests())
            variance = min(variance, max(1.0, 1.5 * np.median(statistics[ranks > 0]) / 0.455))
        return float(tail(statistic / variance, rank, freedom))

    def still_needed(self, count: int) -> list[Fault]:
        """The first faults, less any that only stood in for those found after it."""
        if count < 2:
            return self.faults[:count]
        patterns = np.column_stack(self._patterns[:count])
        owners = np.repeat(np.arange(count), [pattern.shape[1] for pattern in self._patterns[:count]])
        covariance = np.linalg.inv(patterns.T @ self._solution.residual_response(patterns))
        sizes = covariance @ (self._solution.weighted_residuals @ patterns)
        needed = []
        for number in sorted(range(count), key=lambda number: self.faults[number].is_point):
            own = owners == number
            gain = np.linalg.solve(covariance[np.ix_(own, own)], covariance[own])
            statistic = sizes[own] @ np.linalg.solve(covariance[np.ix_(own, own)], sizes[own])
            if tail(statistic / (self._known or Scale(1, 0)).variance, int(own.sum())) < self.level:
                chance = min(self._chance(statistic, int(own.sum())), self.faults[number].chance)
                needed.append(self.faults[number]._replace(statistic=statistic, chance=chance))
            else:
                sizes, covariance = sizes - sizes[own] @ gain, covariance - covariance[:, own] @ gain
        return needed
