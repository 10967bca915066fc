"""The median, the median absolute deviation (MAD) and the usual sampling interval.

The pieces are for kernels, and allocate nothing. NumPy code uses `numpy.median` and the last two functions.
"""

import math

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import piece

MAD_TO_SIGMA = 1.482602218505602
"""1/Φ⁻¹(¾): the standard deviation of normal errors, over their MAD."""
_SMALL_SAMPLE = 32

RECENT_INTERVALS = 7
COUNT, USUAL, MEAN, _LONGEST, _RECENT = range(5)
PACE_SIZE = _RECENT + RECENT_INTERVALS
"""A pace is this many floats, all zero at first, which `note_interval` keeps.

USUAL is the median of the recent intervals: a regular logger's exact interval, whatever readings it misses.
MEAN is the time per reading, outages aside. They differ where readings come in bursts, or by day only.
"""
_OUTAGE, _SLOWER, _MEMORY, _FADE = 20.0, 4.0, 128.0, 0.95


@piece
def small_median(numbers: Floats, count: int) -> float:
    """Of the first `count` numbers, which stay as they are. Counting ranks has no branches, and beats sorting."""
    low, high = math.inf, math.inf
    for i in range(count):
        rank = 0
        for j in range(count):
            rank += numbers[j] <= numbers[i]
        low = min(low, numbers[i] if 2 * rank >= count else math.inf)
        high = min(high, numbers[i] if 2 * rank > count else math.inf)
    return (low + high) / 2


@piece
def select(numbers: Floats, count: int, rank: int) -> float:
    """The rank-th smallest of the first `count`, from 0, by Hoare's method. Smaller ones are moved before it."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = numbers[rank], low, high
        while i <= j:
            while numbers[i] < pivot:
                i += 1
            while numbers[j] > pivot:
                j -= 1
            if i <= j:
                numbers[i], numbers[j] = numbers[j], numbers[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return numbers[rank]


@piece
def median(numbers: Floats, count: int) -> float:
    """Of the first `count` numbers, however many. They may be reordered."""
    if count <= _SMALL_SAMPLE:
        return small_median(numbers, count)
    upper = select(numbers, count, count // 2)
    lower = upper if count % 2 else -math.inf
    for i in range(count // 2):
        lower = max(lower, numbers[i])
    return (lower + upper) / 2


@piece
def mad_sigma(numbers: Floats, count: int, centre: float, deviations: Floats) -> float:
    """The MAD about `centre`, as a standard deviation. `deviations` is scratch space, and may be `numbers`."""
    for i in range(count):
        deviations[i] = abs(numbers[i] - centre)
    return MAD_TO_SIGMA * median(deviations, count)


@piece
def note_interval(pace: Floats, interval: float) -> None:
    """Take in the time from one reading to the next, which is above zero and in any unit."""
    at = _RECENT + int(pace[COUNT]) % RECENT_INTERVALS
    pace[COUNT] += 1
    if pace[at] != interval:
        pace[at] = interval
        known = min(int(pace[COUNT]), RECENT_INTERVALS)
        # Of an even number, the latest is left out: the mean of an interval and an outage is neither.
        pace[USUAL] = small_median(pace[_RECENT:], known - 1 + known % 2)
    clipped = min(interval, _OUTAGE * pace[MEAN]) if pace[MEAN] else interval
    pace[MEAN] += (clipped - pace[MEAN]) / min(pace[COUNT], _MEMORY)
    # A logger that is set to another pace is followed within a few readings.
    pace[_LONGEST] = max(interval, _FADE * pace[_LONGEST])
    pace[MEAN] = pace[USUAL] if pace[USUAL] > _SLOWER * pace[MEAN] else min(pace[MEAN], 2 * pace[_LONGEST])


def robust_sigma(values: Floats) -> float:
    """The MAD about the median, as a standard deviation.

    >>> round(robust_sigma(np.array([1.0, 2.0, 3.0, 4.0, 1000.0])), 4)
    1.4826
    """
    return MAD_TO_SIGMA * float(np.median(np.abs(values - np.median(values))))


def usual_interval(times: Floats | Ints) -> float:
    """The median interval between sorted times, repeats aside. NaN if there is none.

    >>> usual_interval(np.array([0, 10, 10, 20, 500]))
    10.0
    """
    intervals = np.diff(times)
    return float(np.median(intervals[intervals > 0])) if intervals.any() else math.nan
