"""Times from a 12-hour clock that have lost their AM and PM. As they stand, every afternoon would pass for a night."""

import numpy as np

from stillmark.arrays import Bools, Ints
from stillmark.formats.checks import LATEST
from stillmark.times import DAY, HOUR

_SAMPLE = 2000
_FEWEST_HOURS, _FEWEST_DAYS = 5, 3


def some_hours(times: Ints) -> Ints:
    """Of rows from all over the chunk, which settle most files at no cost."""
    some = times[:: len(times) // _SAMPLE + 1]
    return some[some < LATEST] % DAY // HOUR


def seem_twelve_hour(times: Ints, series: Ints, *, zoned: bool) -> bool:
    """`times` are in the order of their rows.

    The signs are hours from all round the dial, or rows that pass noon. Readings that are only taken in the morning
    show neither. A `zoned` time was written by a program, and its
    working hours may lie anywhere in the day.
    """
    hours = some_hours(times)
    if hours.min(initial=12) > 6 or hours.max(initial=0) <= 6:
        return False
    times, series = times[times < LATEST], series[times < LATEST]
    hours = times % DAY // HOUR
    if hours.min() < 1 or hours.max() > 12:
        return False
    shown = np.unique(hours)
    # On the dial, a working day runs on from 12 to 1 and pauses elsewhere. A morning's longest pause is there.
    goes_round = np.diff(shown).max() >= shown[0] + 12 - shown[-1]
    is_varied = len(shown) >= (12 if zoned else _FEWEST_HOURS)
    if goes_round and is_varied and len(np.unique(times // DAY)) >= _FEWEST_DAYS:
        return True
    order = np.argsort(series, kind="stable")
    times, same_series = times[order], np.diff(series[order]) == 0
    steps = np.diff(times)[same_series]
    if (steps >= 0).all() or (steps <= 0).all():
        return False
    return _passes_noon(times, same_series) or _passes_noon(times[::-1], same_series[::-1])


def _passes_noon(times: Ints, same_series: Bools) -> bool:
    """Whether the rows are out of order as they stand, but in order on a dial that goes round twice a day."""
    days, hours = np.diff(times // DAY), times % DAY // HOUR
    same_day = same_series & (days == 0)
    turns = same_day & (np.diff(times % (12 * HOUR)) < 0)
    turns_by_day = np.bincount(np.cumsum(~same_day), turns)
    falls = same_day & (hours[:-1] > 6) & (hours[1:] <= 6)
    return bool(falls.any() and turns_by_day.max() <= 1 and not (same_series & (days < 0)).any())
