"""A record of any length in fixed space: means of readings, over spans of time that grow with their age.

The recent past is kept finely and the distant past coarsely, which is how an approach to failure needs it.
Spans go by time and not by count, so a burst of quick readings does not blur what came before it.
"""

import numpy as np

from stillmark.arrays import Record
from stillmark.compiled import piece

CAPACITY, _THINNED = 88, 72
SPAN = 0.2
"""Neighbours merge while they span less than this share of their age."""
_REACH = np.sqrt(3)
"""Evenly spaced readings reach this many standard deviations to either side of their mean time."""

HISTORY = np.dtype(
    [("used", "i8"), *((name, "f8", CAPACITY) for name in ("time", "value", "count", "spread"))]
)
"""Blocks, oldest first: the mean time and value, the number of readings, and the standard deviation of their times."""


@piece
def append(history: Record, time: float, value: float) -> None:
    span = SPAN
    if history.used == CAPACITY:
        while history.used > _THINNED:
            thin(history, span)
            span *= 1.25
    new = history.used
    history.time[new], history.value[new], history.count[new], history.spread[new] = time, value, 1.0, 0.0
    history.used += 1


@piece
def thin(history: Record, span: float) -> None:
    time, value, count, spread = history.time, history.value, history.count, history.spread
    old, now = 0, time[history.used - 1]
    for new in range(1, history.used):
        apart, before, after = time[new] - time[old], spread[old], spread[new]
        if apart + _REACH * (before + after) < span * (now - time[new]):
            count[old] += count[new]
            share = count[new] / count[old]
            time[old] += share * apart
            value[old] += share * (value[new] - value[old])
            spread[old] = np.sqrt((1 - share) * (before**2 + share * apart**2) + share * after**2)
        else:
            old += 1
            time[old], value[old], count[old], spread[old] = time[new], value[new], count[new], after
    history.used = old + 1


@piece
def remove_step(history: Record, onset: float, size: float) -> None:
    """Move the readings before the onset to the new level."""
    for i in range(history.used):
        reach = _REACH * history.spread[i]
        if history.time[i] - reach < onset:
            history.value[i] += size * min((onset - history.time[i] + reach) / (2 * reach), 1.0)


@piece
def speeds(history: Record, span: float) -> tuple[float, float, float, float]:
    """The speeds between the means over ages of 0 to 1, 1 to 2, 2 to 4 and 4 to 8 spans, newest first.

    Last comes the sigma of the newest speed, for readings with a sigma of 1. What the record lacks is NaN.
    """
    i = history.used - 1
    now, edge = history.time[i], span
    later_time = later_value = later_count = sigma = newest = middle = oldest = np.nan
    for group in range(4):
        time = value = count = 0.0
        while i >= 0 and (count == 0 or now - history.time[i] < edge):
            count += history.count[i]
            time += history.count[i] * (history.time[i] - now)
            value += history.count[i] * history.value[i]
            i -= 1
        time, value, edge = time / count, value / count, 2 * edge
        newest, middle, oldest = middle, oldest, (later_value - value) / (later_time - time)
        if group == 1:
            sigma = np.sqrt(1 / count + 1 / later_count) / (later_time - time)
        later_time, later_value, later_count = time, value, count
    return newest, middle, oldest, sigma
