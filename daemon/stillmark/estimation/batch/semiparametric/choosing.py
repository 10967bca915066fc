"""Chooses how much to smooth."""

import math
from collections.abc import Callable

import numpy as np

from stillmark.estimation.batch.semiparametric.solver import PenalisedProblem

CRITERIA = ("helmert", "gcv", "l-curve")


def choose_alpha(problem: PenalisedProblem, criterion: str) -> float:
    low, high = problem.signal.limits
    if criterion == "helmert":
        # Helmert's variance-component iteration settles where the restricted likelihood is greatest.
        # Looking for that point directly cannot stall, and needs no backward pass.
        return minimise(lambda alpha: problem.at(alpha).deviance, low, high, spacing=100)
    if criterion == "gcv":
        return minimise(lambda alpha: _cross_validation(problem, alpha), low, high, spacing=10)
    return _corner(problem, low, high)


def _cross_validation(problem: PenalisedProblem, alpha: float) -> float:
    trial = problem.at(alpha)
    # GCV often has a false minimum where the fit passes through nearly every row.
    if trial.redundancy < 0.1 * (len(problem.observed) - problem.size):
        return math.inf
    return math.log(trial.squares / trial.redundancy**2)


def _corner(problem: PenalisedProblem, low: float, high: float) -> float:
    """The α of greatest curvature on the curve (log V'PV, log S'RS)."""
    alphas = np.geomspace(low, high, int(4 * math.log10(high / low)))
    squares, totals = np.array([(t.squares, t.penalised_squares) for t in map(problem.at, alphas)]).T
    penalties = np.maximum(totals - squares, 1e-14 * totals)
    # The curve's slope is −V'PV/(α·S'RS) exactly, so one numerical derivative is enough.
    turn = np.gradient(np.arctan2(penalties, squares))
    length = np.hypot(np.gradient(np.log(squares)), np.gradient(np.log(penalties / alphas)))
    return float(alphas[np.argmax(turn / np.maximum(length, 1e-3))])


def minimise(cost: Callable[[float], float], low: float, high: float, spacing: float) -> float:
    """The positive argument of least cost, to about 1%: a grid of the given ratio, then parabolas on it."""
    grid = np.linspace(math.log(low), math.log(high), max(5, 2 + int(math.log(high / low, spacing))))
    costs = {float(x): cost(math.exp(x)) for x in grid}
    for _ in range(20):
        points = sorted(costs)
        best = min(range(len(points) - 1, -1, -1), key=lambda i: costs[points[i]])
        left, x, right = points[max(best - 1, 0)], points[best], points[min(best + 1, len(points) - 1)]
        if right - left < 0.05 or (right == x and right - left < 1):
            break
        before, after = (x - left) * (costs[right] - costs[x]), (right - x) * (costs[left] - costs[x])
        step = (
            ((right - x) * after - (x - left) * before) / (2 * (before + after))
            if before + after
            else math.nan
        )
        if abs(step) < 0.01 and right - left < 1:
            break
        wider = right - x if right - x > x - left else left - x
        if not abs(step) > 0.05 * abs(wider):  # too timid, or no parabola: step into the wider side
            step = wider * (0.1 if abs(step) >= 0 else 0.4)
        costs[x + step] = cost(math.exp(x + step))
    return math.exp(min(sorted(costs, reverse=True), key=costs.__getitem__))
