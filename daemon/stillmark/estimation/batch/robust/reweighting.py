"""Iteratively reweighted least squares."""

import math
from functools import cache

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import kernel, piece
from stillmark.estimation.batch.robust.solver import Solution, solve
from stillmark.estimation.statistics import mad_sigma
from stillmark.estimation.weight_names import L1, WeightFunction
from stillmark.estimation.weights import robust_weights, weight

FIXED, MAD, POSTERIOR = range(3)
_TOLERANCE = 1e-5
"""Rounds stop when no fitted value moves by more than this many standard deviations."""


def reweight(
    data: Floats, start: Solution, function: WeightFunction, rule: int, scale: float, rounds: int = 200
) -> tuple[Floats, bool]:
    """Improve `start` in place. Returns the last weights, at most 1, and whether the fit settled.

    `scale` is the standard deviation under the rule FIXED, and the least one allowed under the others.
    """
    weights = np.ones(data.shape[1])
    settled = _reweight(data, function.code, function.constants, rule, scale, rounds, weights, *start)
    return np.minimum(weights, 1), settled


@kernel
def _reweight(
    data: Floats,
    code: int,
    constants: tuple[float, float, float],
    rule: int,
    least_scale: float,
    rounds: int,
    weights: Floats,
    x: Floats,
    residuals: Floats,
    triangle: Floats,
    scratch: Floats,
) -> bool:
    n, before = residuals.size, np.empty(residuals.size)
    for _ in range(rounds):
        scale = max(least_scale, _scale(rule, residuals, weights, n - x.size, before))
        for i in range(n):
            before[i] = residuals[i]
            weights[i] = weight(code, residuals[i] / scale, constants)
            if weights[i] == 0 and abs(residuals[i]) < 1e3 * scale:
                weights[i] = 1e-14  # keeps a coefficient whose rows are all in doubt from being left open
        solve(data, weights, x, residuals, triangle, scratch)
        moved = 0.0
        for i in range(n):
            moved = max(moved, abs(residuals[i] - before[i]) - 1e-9 * abs(before[i]))
        if moved <= max(_TOLERANCE * scale, 0.0 if rule == FIXED else least_scale):
            return True
    return False


@piece
def _scale(rule: int, residuals: Floats, weights: Floats, redundancy: int, sizes: Floats) -> float:
    n, total = residuals.size, 0.0
    if rule == POSTERIOR:
        for i in range(n):
            total += weights[i] * residuals[i] * residuals[i]
        return math.sqrt(total / redundancy)
    return mad_sigma(residuals, n, 0.0, sizes) if rule == MAD else 0.0


@cache
def efficiency(function: WeightFunction) -> float:
    """The variance of least squares over that of this estimator, for normal errors: (E[uψ])²/E[ψ²]."""
    if function.code == L1:
        return 2 / math.pi
    u = np.linspace(0.0025, 7.9975, 1600)
    density, psi = np.exp(-u * u / 2), u * robust_weights(function, u)
    return float((density @ (u * psi)) ** 2 / (density @ psi**2) / density.sum())
