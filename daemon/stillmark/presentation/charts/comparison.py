"""One channel against another, such as a pendulum against the reservoir."""

from typing import Any

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.engine.cadence import PATIENCE
from stillmark.estimation.statistics import usual_interval
from stillmark.presentation.charts.thinning import extremes

MOST_PAIRS = 4000


class Pairs:
    """Takes a channel's estimates block by block, each with those of the other channel around it."""

    def __init__(self, field: str, start: int, end: int) -> None:
        self._field, self._width = field, 4 * (end - start) // MOST_PAIRS + 1
        self._parts: list[tuple[Ints, Floats, Floats]] = [(np.empty(0, np.int64), np.empty(0), np.empty(0))]
        self.count = 0

    def add(self, rows: Rows, other: Rows) -> None:
        x, y = _at(other, rows["time"]), rows[self._field]
        known = np.isfinite(x + y)
        self.count += int(known.sum())
        self._parts.append(self._thinned(rows["time"][known], x[known], y[known]))

    def result(self) -> dict[str, Any]:
        times, x, y = self._thinned(*map(np.concatenate, zip(*self._parts, strict=True)))
        return {
            "curve": {"t": x.tolist(), "y": y.tolist()},
            "times": (times / 1000).tolist(),
            "count": self.count,
        }

    def _thinned(self, times: Ints, x: Floats, y: Floats) -> tuple[Ints, Floats, Floats]:
        if self.count <= MOST_PAIRS:
            return times, x, y
        kept = np.union1d(extremes(times, x, self._width), extremes(times, y, self._width))
        return times[kept], x[kept], y[kept]


def _at(other: Rows, times: Ints) -> Floats:
    """The other channel's estimate, on the straight line between its readings; NaN in its gaps and beyond it."""
    known = other["time"]
    if len(known) < 2:
        return np.full(len(times), np.nan)
    after = np.searchsorted(known, times).clip(1, len(known) - 1)
    is_bridged = known[after] - known[after - 1] <= PATIENCE * usual_interval(known)
    between = np.interp(times, known, other["estimate"], np.nan, np.nan)
    return np.where(is_bridged | np.isin(times, known), between, np.nan)
