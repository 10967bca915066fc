"""How well paths explain a window of the history, by generalised least squares on its increments.

The noise is white, plus a random walk. The walk is even, as a wandering gauge's is, or its steps grow with the speed,
as a lurching slope's do. Each model gets the kind of noise and the scale that suit it best. The increments'
covariance is tridiagonal, so one recursion whitens them, for all the kinds side by side.
"""

import numpy as np

from stillmark.arrays import Floats, Record
from stillmark.compiled import piece
from stillmark.estimation.forecast.constants import WALKS
from stillmark.estimation.forecast.history import CAPACITY, speeds

KINDS = 2 * len(WALKS)
_EXACT = 1e-9
"""A fit that leaves less than this share of the squared increments is as good as exact."""

WINDOW = np.dtype(
    [
        ("size", "i8"),  # the number of increments
        ("length", "f8"),
        ("widest", "f8"),  # the longest increment
        ("prior_squares", "f8"),
        *((name, "f8", CAPACITY) for name in ("age", "spread", "path")),  # newest first; times are in lengths
        *((name, "f8", (CAPACITY, KINDS)) for name in ("carry", "scale", "moves", "white")),
        *((name, "f8", KINDS) for name in ("volume", "total", "left_over", "xx", "xy")),
    ]
)


@piece
def open_window(window: Record, history: Record, size: int, noise: float) -> None:
    """The newest `size` increments."""
    last, fullest = history.used - 1, 1.0
    window.size, window.length = size, history.time[last] - history.time[last - size]
    for i in range(size + 1):
        window.age[i] = (history.time[last] - history.time[last - i]) / window.length
        window.spread[i], window.path[i] = history.spread[last - i] / window.length, history.value[last - i]
        fullest = max(fullest, history.count[last - i])
    # The tracker's noise counts as two increments, so that a few readings cannot fit well by chance.
    window.prior_squares = 2 * noise * noise / fullest
    # Lurches are sized by a rough inverse-velocity line, through two speeds that are half the window apart.
    newest, _, oldest, _ = speeds(history, window.length / 7)
    left = 0.5 / (1 - min(max(0.05, oldest / newest), 0.9)) - 0.5
    window.volume[:], window.widest = 1.0, 0.0
    for i in range(size):
        newer, older = fullest / history.count[last - i], fullest / history.count[last - i - 1]
        step = window.age[i + 1] - window.age[i]
        window.widest = max(window.widest, step)
        lurch = 3 * step * left * (1 + left) / ((left + window.age[i]) * (left + window.age[i + 1]))
        for k in range(KINDS):
            window.carry[i, k] = newer * window.scale[i - 1, k] if i else 0.0
            variance = newer + older + WALKS[k // 2] * (lurch if k % 2 else step) - window.carry[i, k] ** 2
            window.scale[i, k] = 1 / np.sqrt(variance)
            window.volume[k] *= np.sqrt(np.sqrt(np.sqrt(variance)))  # the root keeps the product in range
    for k in range(KINDS):
        window.volume[k] **= 8 / size
    _whiten(window, window.path, window.moves)
    _products(window, window.moves, window.moves)
    for k in range(KINDS):
        window.total[k] = window.xx[k]


@piece
def path_score(window: Record) -> float:
    """The log-likelihood of the best multiple of `window.path`."""
    _whiten(window, window.path, window.white)
    _products(window, window.white, window.moves)
    for k in range(KINDS):
        window.left_over[k] = window.total[k] - window.xy[k] ** 2 / window.xx[k]
    return _score(window)


@piece
def selection_score(window: Record, paths: Floats, given: np.int64, picks: np.int64, price: float) -> float:
    """The same for a sum of the first `given` paths and up to `picks` others, by forward selection.

    Each pick after the first costs `price`. Numba would compile it anew for each plain int that it is given.
    """
    white, chosen = np.empty((len(paths), window.size, KINDS)), np.empty((window.size, KINDS))
    gains, best = np.empty(KINDS), -np.inf
    for j in range(len(paths)):
        _whiten(window, paths[j], white[j])
    for k in range(KINDS):
        window.left_over[k] = window.total[k]
    for turn in range(given + picks):
        gains[:] = -1.0
        for j in range(turn, turn + 1) if turn < given else range(given, len(paths)):
            _products(window, white[j], window.moves)
            for k in range(KINDS):
                gain = window.xy[k] ** 2 / window.xx[k] if window.xx[k] > 1e-20 else 0.0
                if gain > gains[k]:
                    gains[k], unit = gain, 1 / np.sqrt(window.xx[k]) if gain else 0.0
                    for i in range(window.size):
                        chosen[i, k] = unit * white[j, i, k]
        for k in range(KINDS):
            window.left_over[k] -= gains[k]
        best = max(best, _score(window) - price * max(turn - int(given), 0))
        for j in range(min(turn + 1, int(given)), len(paths) if turn + 1 < given + picks else 0):
            _products(window, chosen, white[j])
            for i in range(window.size):
                for k in range(KINDS):
                    white[j, i, k] -= window.xy[k] * chosen[i, k]
    return best


@piece
def _whiten(window: Record, path: Floats, white: Floats) -> None:
    for k in range(KINDS):
        white[0, k] = (path[0] - path[1]) * window.scale[0, k]
    for i in range(1, window.size):
        move = path[i] - path[i + 1]
        for k in range(KINDS):
            white[i, k] = (move + window.carry[i, k] * white[i - 1, k]) * window.scale[i, k]


@piece
def _products(window: Record, x: Floats, y: Floats) -> None:
    for k in range(KINDS):
        window.xx[k] = window.xy[k] = 0.0
    for i in range(window.size):
        for k in range(KINDS):
            window.xx[k] += x[i, k] * x[i, k]
            window.xy[k] += x[i, k] * y[i, k]


@piece
def _score(window: Record) -> float:
    """The profile log-likelihood. Two increments go to fitting."""
    least = np.inf
    for k in range(KINDS):
        squares = max(window.left_over[k], _EXACT * window.total[k]) + window.prior_squares
        least = min(least, squares * window.volume[k])
    return -(window.size - 2) / 2 * np.log(least + 1e-300)
