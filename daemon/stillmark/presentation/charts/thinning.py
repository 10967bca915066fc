"""A record of any length as a few thousand points, in which every spike and every step still shows.

Time is cut into buckets about a pixel wide, and each curve keeps its lowest and its highest point in each.
No point is averaged or moved, so what is drawn was measured or estimated at the time shown.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stillmark.arrays import Bools, Floats, Ints, Rows
from stillmark.engine.blunders import is_blunder
from stillmark.engine.cadence import PATIENCE
from stillmark.engine.events import Jump
from stillmark.estimation.statistics import usual_interval
from stillmark.flags import Flag

BAND = 2.0
"""Sigmas on either side."""
_NEIGHBOURS = 16
"""Readings on each side of a long step, whose pace says whether it is a hole."""
_BOTH, _LOW, _HIGH = (np.fmin, np.fmax), (np.fmin,), (np.fmax,)
_Sides = tuple[np.ufunc, ...]


def extremes(times: Ints, values: Floats, width: int, sides: _Sides = _BOTH) -> Ints:
    """The indices of each bucket's lowest and highest value, and of both ends. The values are finite.

    >>> extremes(np.arange(8), np.array([1.0, 1, 9, 1, 2, 0, 1, 1]), 4).tolist()
    [0, 2, 4, 5, 7]
    """
    if not len(times):
        return np.empty(0, np.int64)
    buckets = times // width
    starts = np.append(0, np.flatnonzero(buckets[1:] != buckets[:-1]) + 1)
    lengths, kept = np.diff(starts, append=len(times)), [np.array([0, len(times) - 1])]
    for side in sides:
        hits = np.flatnonzero(values == side.reduceat(values, starts).repeat(lengths))
        kept.append(hits[np.searchsorted(hits, starts)])
    return np.unique(np.concatenate(kept))


class Thinner:
    """Takes a channel's estimates from `start` to `end` block by block, in time order.

    Up to `whole` readings are kept as they are. `further` names the fields to draw beside the usual ones.
    """

    def __init__(
        self,
        start: int,
        end: int,
        buckets: int,
        whole: int,
        further: tuple[str, ...] = (),
        jumps: Sequence[Jump] = (),
    ) -> None:
        self._start, self._end, self._whole, self._further = start, end, whole, further
        self._width = (end - start) // buckets + 1
        self._parts: dict[tuple[str, _Sides], list[tuple[Ints, Floats]]] = defaultdict(list)
        self._holes: list[list[float]] = []
        self._jumps = jumps
        self._recent: Ints = np.empty(0, np.int64)
        self.count = self.blunders = 0

    def add(self, rows: Rows) -> None:
        times = np.ascontiguousarray(rows["time"])
        self.count += len(rows)
        blunders = is_blunder(rows, self._jumps)
        self.blunders += int(blunders.sum())
        self._note_holes(times)
        for name, sides, values in self._curves(rows, blunders):
            finite = np.isfinite(values)
            curve = (times, values) if finite.all() else (times[finite], values[finite])
            self._parts[name, sides].append(self._thinned(*curve, sides))

    def result(self) -> dict[str, Any]:
        """Ready for JSON. Times are in milliseconds, as JavaScript has them."""
        curves = {}
        for (name, sides), parts in self._parts.items():
            times, values = map(np.concatenate, zip(*parts, strict=True))
            times, values = self._thinned(times, values, sides)
            if len(times):
                curves[name] = {"t": (times / 1000).tolist(), "y": values.tolist()}
        return {
            "start": self._start / 1000,
            "end": self._end / 1000,
            "count": self.count,
            "blunders": self.blunders,
            "thinned": self.count > self._whole,
            "holes": self._holes,
            "curves": curves,
        }

    def _thinned(self, times: Ints, values: Floats, sides: _Sides) -> tuple[Ints, Floats]:
        kept = extremes(times, values, self._width, sides) if self.count > self._whole else slice(None)
        return times[kept], values[kept]

    def _curves(self, rows: Rows, blunders: Bools) -> Iterator[tuple[str, _Sides, Floats]]:
        # Apart, so that a blunder cannot take the place of a sound reading in its bucket.
        readings = rows["value"].copy()
        yield "reading", _BOTH, np.where(blunders, np.nan, readings)
        yield "blunder", _BOTH, np.where(blunders, readings, np.nan)
        for name, sigma in (("estimate", "sigma"), ("rate", "rate_sigma")):
            centre, reach = rows[name].copy(), BAND * rows[sigma]
            yield name, _BOTH, centre
            yield f"{name}_low", _LOW, centre - reach
            yield f"{name}_high", _HIGH, centre + reach
        # Only a settled rate whose band excludes zero sets the rate's scale, or has an inverse.
        is_young = rows["flags"] & Flag.WARMING_UP != 0
        yield "clear_rate", _BOTH, np.where((np.abs(centre) > reach) & ~is_young, centre, np.nan)
        for name in self._further:
            yield name, _BOTH, np.where(is_young & (name in ("effect", "drift")), np.nan, rows[name])

    def _note_holes(self, times: Ints) -> None:
        """Those wide enough to see: no line is drawn across them, however often they recur."""
        seen, times = max(len(self._recent) - 1, 0), np.append(self._recent, times)
        for i in (np.flatnonzero(np.diff(times[seen:]) > 3 * self._width) + seen + 1).tolist():
            pace = np.fmax(usual_interval(times[:i][-_NEIGHBOURS:]), usual_interval(times[i:][:_NEIGHBOURS]))
            if times[i] - times[i - 1] > PATIENCE * pace:
                self._holes.append((times[i - 1 : i + 1] / 1000).tolist())
        self._recent = times[-_NEIGHBOURS:]
