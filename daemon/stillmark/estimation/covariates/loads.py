"""What is remembered of each covariate: its latest value and its moving means.

A reading that its own tracker doubts may be a blunder or the start of a quick change. So the memory is kept
twice, as read and cleaned, until the structure's next reading shows which is true.
"""

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece

SAMPLE_COLUMNS = ("time", "value", "estimate", "sigma", "noise", "weight", "interval")
_TIME, _VALUE, _ESTIMATE, _SIGMA, _NOISE, _WEIGHT, _INTERVAL = range(len(SAMPLE_COLUMNS))

MOST_MEANS, AUTOMATIC_MEANS = 8, 6
WIDTH = 1 + MOST_MEANS
# A load is a table. The first rows hold the latest value and then each mean, all less the ORIGIN.
CLEANED, AS_READ, UNSURE, TIME_CONSTANTS, FACTS, RANGES, ROWS = range(7)
COUNT, ORIGIN, TIME, INTERVAL, STRIDE, DISPUTED, DOUBT, CURSOR, AGE = range(9)
"""Columns of the FACTS row. STRIDE is the usual change between readings; DOUBT is a cleaned value's sigma."""
LOW, HIGH, SCALE, LAST_READ = range(4)
"""Columns of the RANGES row. LOW to HIGH has been learned from; the priors were last set for SCALE."""

_FIRST_READINGS = 3
_WILD = 10.0
"""A change of this many strides is doubted, whatever the covariate's tracker says."""
_PATIENCE = 3.5
_LONGEST_MEAN = 180 * 86_400e6


def new_load(means: list[float] | None, age: float) -> Floats:
    """Times are microseconds. With no `means` or `age` (NaN), they follow from the covariate's interval."""
    load = np.zeros((ROWS, WIDTH))
    constants = [np.nan] * AUTOMATIC_MEANS if means is None else means
    load[TIME_CONSTANTS, 1 : 1 + len(constants)] = constants
    load[FACTS, [TIME, INTERVAL, CURSOR, AGE]] = -np.inf, np.nan, np.nan, age
    load[RANGES, [LOW, HIGH]] = np.inf, -np.inf
    return load


@piece
def is_ready(load: Floats) -> bool:
    return load[FACTS, COUNT] > _FIRST_READINGS


@piece
def is_stale(load: Floats, time: float) -> bool:
    facts = load[FACTS]
    limit = _PATIENCE * facts[INTERVAL] if np.isnan(facts[AGE]) else facts[AGE]
    return facts[COUNT] == 0 or time - facts[TIME] > limit


@piece
def unsure(load: Floats, k: int, time: float) -> float:
    """How far off the value (k = 0) or a mean may be, for want of readings."""
    if not is_stale(load, time):
        return load[UNSURE, k]
    age, facts = time - load[FACTS, TIME], load[FACTS]
    reach = min(facts[STRIDE] * age / facts[INTERVAL], max(load[RANGES, HIGH] - load[RANGES, LOW], 0) / 2)
    kept = np.exp(-age / load[TIME_CONSTANTS, k]) if k else 0.0
    return kept * load[UNSURE, k] + (1 - kept) * reach / (2 if k else 1)


@piece
def _begin(load: Floats, sample: Floats) -> None:
    """Centre on the median of the first three readings, and space the means from one interval upward."""
    facts, first = load[FACTS], load[UNSURE]
    low, high = min(first[0], first[1]), max(first[0], first[1])
    facts[ORIGIN] = min(max(first[2], low), high)
    facts[STRIDE] = min(high - low, abs(first[2] - first[1]), abs(first[2] - first[0]))
    first[0] = first[1] = first[2] = 0.0
    shortest = 1.5 * sample[_INTERVAL] * 1e6
    ratio = min(max(_LONGEST_MEAN / shortest, 8.0), 4096.0) ** (1 / (AUTOMATIC_MEANS - 1))
    for k in range(1, WIDTH):
        if np.isnan(load[TIME_CONSTANTS, k]):
            load[TIME_CONSTANTS, k] = shortest * ratio ** (k - 1.0)


@piece
def _cleaned(load: Floats, sample: Floats) -> float:
    facts, last = load[FACTS], load[CLEANED, 0]
    value, last_read = sample[_VALUE] - facts[ORIGIN], load[RANGES, LAST_READ]
    load[RANGES, LAST_READ], facts[DOUBT] = value, 0.0
    doubted = sample[_WEIGHT] < 0.5
    confirmed = abs(value - last_read) < abs(value - last) * 0.6
    if confirmed or not (doubted or abs(value - last) > _WILD * facts[STRIDE]):
        return value
    facts[DISPUTED] = 1
    facts[DOUBT] = np.hypot(sample[_SIGMA], sample[_NOISE]) if doubted else facts[STRIDE]
    return sample[_ESTIMATE] - facts[ORIGIN] if doubted else last


@piece
def remember(load: Floats, sample: Floats) -> None:
    """Take in one of the covariate's readings, a row of `SAMPLE_COLUMNS`."""
    facts, time = load[FACTS], sample[_TIME]
    if facts[COUNT] < _FIRST_READINGS:
        load[UNSURE, int(facts[COUNT])] = sample[_VALUE]
        facts[COUNT], facts[TIME] = facts[COUNT] + 1, time
        return
    if not is_ready(load):
        _begin(load, sample)
    value, cleaned = sample[_VALUE] - facts[ORIGIN], _cleaned(load, sample)
    gap = is_stale(load, time) and is_ready(load)
    for k in range(1, WIDTH):
        if load[TIME_CONSTANTS, k] > 0:
            gain = 1 - np.exp((facts[TIME] - time) / load[TIME_CONSTANTS, k])
            load[UNSURE, k] = unsure(load, k, time) if gap else (1 - gain) * load[UNSURE, k]
            # Across a gap the covariate is taken to have lain half way between its ends.
            back = (load[CLEANED, 0] - cleaned) / 2 if gap else 0.0
            load[CLEANED, k] += gain * (cleaned + back - load[CLEANED, k])
            load[AS_READ, k] += gain * (value + back - load[AS_READ, k])
    facts[STRIDE] += (abs(cleaned - load[CLEANED, 0]) - facts[STRIDE]) / min(facts[COUNT] - 1, 50)
    load[CLEANED, 0], load[AS_READ, 0] = cleaned, value
    facts[COUNT], facts[TIME], facts[INTERVAL] = facts[COUNT] + 1, time, sample[_INTERVAL] * 1e6


@piece
def settle(load: Floats, believed: int) -> None:
    """End a dispute in favour of the CLEANED or the AS_READ memory."""
    for k in range(WIDTH):
        load[CLEANED, k] = load[AS_READ, k] = load[believed, k]
    load[FACTS, DISPUTED] = 0
    if believed == AS_READ:
        load[FACTS, DOUBT] = 0.0
