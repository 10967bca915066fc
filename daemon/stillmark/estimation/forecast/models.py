"""Voight's law of failure, and the null models: movements that speed up without failing."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Record
from stillmark.compiled import piece
from stillmark.estimation.forecast.constants import CHANGE_PRICE
from stillmark.estimation.forecast.likelihood import path_score, selection_score

_GRID = 7


class Law(NamedTuple):
    score: float
    log_left: float
    """The posterior mean of the log of the time left, in lengths of the window."""
    variance: float


@piece
def fit_law(window: Record, exponent: float) -> Law:
    """Speed ∝ (time left)^−p, fitted to the movement itself, on a grid that closes in on the best time left."""
    scores, centre, step = np.empty(_GRID), np.log(exponent) - 1.2, 1.2
    for _ in range(6):
        best = 0
        for j in range(_GRID):
            _trace_law(window, np.exp(centre + (j - _GRID // 2) * step), exponent)
            scores[j] = path_score(window)
            best = j if scores[j] > scores[best] else best
        mass = mean = square = 0.0
        for j in range(_GRID):
            weight = np.exp(scores[j] - scores[best])
            mass, mean, square = mass + weight, mean + weight * (j - best), square + weight * (j - best) ** 2
        mean, variance = mean / mass, square / mass - (mean / mass) ** 2
        centre += (best - _GRID // 2) * step
        law = Law(scores[best], centre + mean * step, (variance + 1 / 12) * step**2)
        if variance > 0.4:
            break
        step /= 3
    return law


@piece
def _trace_law(window: Record, left: float, p: float) -> None:
    """∫(1 + age/left)^−p d(age), with the second-order term that makes it a block's mean."""
    for i in range(window.size + 1):
        log, blur = np.log(1 + window.age[i] / left), p / 2 * (window.spread[i] / (left + window.age[i])) ** 2
        window.path[i] = log - blur if p == 1 else np.exp((1 - p) * log) * (1 / (1 - p) - blur)


@piece
def steady(window: Record) -> float:
    for i in range(window.size + 1):
        window.path[i] = window.age[i]
    return path_score(window)


@piece
def changes(window: Record, most: np.int64) -> float:
    """Steady movement with steps, and changes of rate."""
    age, size = window.age, window.size
    paths = np.empty((3 * size, size + 1))
    for j in range(size):
        for i in range(size + 1):
            # A corner in the middle of a block raises the block's mean.
            paths[3 * j, i] = max(age[i] - age[j], 0.0) if i != j else np.sqrt(3) / 4 * window.spread[j]
            paths[3 * j + 1, i], paths[3 * j + 2, i] = max(age[i] - (age[j] + age[j + 1]) / 2, 0.0), i > j
    return selection_score(window, paths, np.int64(1), most, CHANGE_PRICE)


@piece
def parabola(window: Record) -> float:
    """Steady movement, and from some moment on a constant acceleration."""
    paths = np.empty((11, window.size + 1))
    for i in range(window.size + 1):
        paths[0, i] = age = window.age[i]
        for j in range(1, len(paths)):
            paths[j, i] = (j / 10 - age) ** 2 + window.spread[i] ** 2 if age <= j / 10 else 0.0
    return selection_score(window, paths, np.int64(1), np.int64(1), 0.0)


@piece
def cycle(window: Record) -> float:
    """Steady movement with a sine, whose period is at least about the window's length."""
    paths, best = np.empty((3, window.size + 1)), -np.inf
    for j in range(14):
        turn = 0.25 + j / 2
        for i in range(window.size + 1):
            age, kept = window.age[i], 1 - (turn * window.spread[i]) ** 2 / 2
            paths[0, i], paths[1, i], paths[2, i] = age, kept * np.sin(turn * age), kept * np.cos(turn * age)
        best = max(best, selection_score(window, paths, np.int64(3), np.int64(0), 0.0))
    return best
