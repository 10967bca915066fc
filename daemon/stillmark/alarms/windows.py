"""Numbers that an engineer can work out by hand from the readings: a change or a total over a window, and jumps.

Each function returns the rows with that number as their `value`, for `checks` to test.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from stillmark.arrays import Floats, Ints, Rows, joined, or_zero
from stillmark.engine.edits import Span
from stillmark.engine.events import Jump
from stillmark.engine.records import ESTIMATE, blank_estimates
from stillmark.flags import Flag
from stillmark.times import DAY, END, SECOND

Recent = Callable[[int, int], Rows]
"""A channel's rows from one time to another, with a few before them."""
JITTER, JITTER_OF_INTERVAL = 0.01, 0.1
"""A reading counts as being at the window's start if it is late by less than these shares of both the window
and the wait for the next reading."""
_DOUBTED = Flag.BLUNDER | Flag.JUMP_SUSPECTED
_SPARE = 3
"""Readings kept before the window, for the median at its start."""


class Window:
    """A channel's recent readings, with what maintenance has added taken out.

    A point's are the vectors of its `components`: its length alone would miss movement across the line to its start.
    """

    def __init__(self, length: int, recent: Recent, components: Sequence[Recent] = ()) -> None:
        self._length, self._recent, self._components = length, recent, components
        layout = [("time", "i8"), ("value", "f8", (len(components) or 1,)), ("doubted", "?")]
        self._start, self._kept = END, np.empty(0, layout)

    def take(self, rows: Rows) -> Rows:
        """Take in the rows, in place of any of their times. Returns all readings up to the last of them."""
        first, last = int(rows["time"][0]), int(rows["time"][-1])
        if first - self._length < self._start:
            self._kept = self._readings(self._recent(first - self._length, first - 1))
        self._start = first - self._length
        start, stop, later = np.searchsorted(self._kept["time"], (self._start, first, last + 1))
        before = self._kept[max(0, start - _SPARE) : stop]
        self._kept = joined([before, self._readings(rows), self._kept[later:]], before.dtype)
        return self._kept[: len(before) + len(rows)]

    def _readings(self, rows: Rows) -> Rows:
        kept = np.zeros(len(rows), self._kept.dtype)
        kept["time"] = times = rows["time"]
        parts = [as_of(times, recent) for recent in self._components if len(rows)] or [rows]
        for k, part in enumerate(parts):
            kept["value"][:, k] = part["value"] - or_zero(part["offset"])
            kept["doubted"] |= (part["flags"] & _DOUBTED != 0) | np.isnan(part["noise"])
        return kept


def as_of(times: Ints, recent: Recent) -> Rows:
    """A channel's latest row at each time; a blank one if it has none yet."""
    rows = joined([blank_estimates(1), recent(int(times[0]), int(times[-1]))], ESTIMATE)
    return rows.take(rows["time"][1:].searchsorted(times, side="right"))


def _size(vectors: Floats) -> Floats:
    """A single number keeps its sign."""
    return vectors[:, 0] if vectors.shape[1] == 1 else np.hypot.reduce(or_zero(vectors), axis=1)


def _first_within(times: Ints, ends: Ints, over: int) -> Ints:
    """For each window, the index of the first reading after its start."""
    first = np.searchsorted(times, ends - over, side="right")
    wait = times[np.minimum(first + 1, len(times) - 1)] - times[first]
    return first + (times[first] - (ends - over) <= np.minimum(JITTER * over, JITTER_OF_INTERVAL * wait))


def totals(rows: Rows, readings: Rows, over: int) -> Rows:
    """The sum of the readings later than `over` ago."""
    sums = np.append(0.0, np.cumsum(_size(readings["value"])))
    starts = _first_within(readings["time"], rows["time"], over)
    result = rows.copy()
    # Rounded, since the sums' own rounding errors depend on how the readings were batched.
    result["value"], result["noise"] = np.round(sums[-len(rows) :] - sums[starts], 9), 0.0
    return result


def changes(rows: Rows, readings: Rows, over: int) -> Rows:
    """The change since the reading `over` ago, in units a day. Across a longer gap, it is spread over the gap.

    `estimate` is that change where no single blunder can explain it. A step may be in the window for one reading
    only, and is known to be a step at the next: so it is the greater of this reading's change, if the tracker
    believes the reading, and the previous reading's, taken between medians of three.
    """
    times, values, doubted = readings["time"], readings["value"], readings["doubted"]
    now = np.arange(len(values) - len(rows) - 1, len(values)).clip(0)
    then = (_first_within(times, times[now], over) - 1).clip(0)
    days = np.maximum(times[now] - times[then], over) / DAY
    suspect = np.where(then == 0, now > 1, doubted[then])
    median_now, median_then = _medians(values, now), _medians(values, then)
    plain = _size(values[now] - np.where(suspect[:, np.newaxis], median_then, values[then])) / days
    confirmed = np.where(then > 0, _size(median_now - median_then) / days, 0.0)[:-1]
    believed = np.where(doubted[now] | (then == 0), 0.0, plain)[1:]
    result = rows.copy()
    result["value"], result["noise"] = plain[1:], np.sqrt(2) * rows["noise"] / days[1:]
    result["estimate"] = np.where(np.abs(confirmed) > np.abs(believed), confirmed, believed)
    return result


def _medians(values: Floats, at: Ints) -> Floats:
    """Of three readings around each index. The last reading is its own, and the first has the second's."""
    if len(values) < 3:
        return values[at]
    at = np.maximum(at, 1)
    before, own, after = values[at - 1], values[at], values[np.minimum(at + 1, len(values) - 1)]
    return np.maximum(np.minimum(before, own), np.minimum(np.maximum(before, own), after))


def jump_sizes(rows: Rows, jumps: Iterable[Jump], maintenance: Iterable[Span]) -> Rows:
    """The size of each jump at the reading that confirmed it, unless it was work on the sensor; elsewhere NaN."""
    result = rows.copy()
    result["value"] = np.nan
    for jump in jumps:
        i = min(int(np.searchsorted(rows["time"], jump.time)), len(rows) - 1)
        # The step lies between the onset and the reading before it, and is confirmed some readings later.
        earliest = jump.onset - or_zero(rows["interval"][i]) * SECOND
        if not any(span.start <= jump.time and earliest < span.end for span in maintenance):
            result["value"][i] = jump.size
    return result
