"""What is remembered of each covariate: its latest value and its moving means.

A reading that its own tracker doubts may be a blunder or the start of a quick change. So the memory is kept
twice, as read and cleaned, until the structure's next reading shows which is true.
"""

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece

SAMPLE_COLUMNS = ("time", "value", "estimate", "sigma", "noise", "weight", "interval")
_TIME, _VALUE, _ESTIMATE, _SIGMA, _NOISE, _WEIGHT, _INTERVAL = range(len(SAMPLE_COLUMNS))

MEANS = 8
WIDTH = 1 + MEANS
# A load is a table. The first rows hold the latest value and then each mean, all less the ORIGIN.
CLEANED, AS_READ, UNSURE, TIME_CONSTANTS, FACTS, LEARNED, ROWS = range(7)
COUNT, ORIGIN, TIME, INTERVAL, STRIDE, LAST_READ, DISPUTED, DOUBT, MAX_AGE = range(9)
"""Columns of the FACTS row. STRIDE is the usual change between readings; DOUBT is a cleaned value's sigma."""
LOW, HIGH, SCALE, CREDIT, USUAL_AGE, USED, READ_AT = range(7)
"""Columns of the LEARNED row, which is what the structure's readings have shown of the load.

LOW to HIGH is the range learned from, and SCALE its width when the priors were last set. CREDIT is the log of
the odds that a doubted reading is true: high for rain, and low for a faulty thermometer. A value is USUAL_AGE
old when it is first used, and USED is the time of the last one that was. READ_AT is the time of the memory as
read, which runs ahead of the cleaned one while readings are wild.
"""
DOUBTFUL, PERSISTENT = 1, 2
"""Values of DISPUTED. Wild readings that go on, and are not one fault code repeated, are PERSISTENT."""

_FIRST_READINGS = 3
_WILD = 10.0
"""A leap of this many strides, well out of the range, is set aside whatever the covariate's tracker says."""
_PATIENCE = 3.5
_LONGEST_MEAN = 180 * 86_400e6


def new_load(means: list[float] | None, age: float) -> Floats:
    """Times are microseconds. With no `means` or `age` (NaN), they follow from the covariate's interval."""
    load = np.zeros((ROWS, WIDTH))
    constants = [np.nan] * MEANS if means is None else means
    load[TIME_CONSTANTS, 1 : 1 + len(constants)] = constants
    load[FACTS, [TIME, INTERVAL, MAX_AGE]] = -np.inf, np.nan, age
    load[LEARNED, [LOW, HIGH, CREDIT]] = np.inf, -np.inf, -1.0
    return load


@piece
def is_ready(load: Floats) -> bool:
    return load[FACTS, COUNT] > _FIRST_READINGS


@piece
def is_stale(load: Floats, time: float) -> bool:
    facts = load[FACTS]
    limit = _PATIENCE * facts[INTERVAL] if np.isnan(facts[MAX_AGE]) else facts[MAX_AGE]
    return facts[COUNT] == 0 or time - facts[TIME] > limit


@piece
def unsure(load: Floats, k: int, time: float) -> float:
    """How far off the value (k = 0) or a mean may be, for want of readings."""
    if not is_stale(load, time):
        return load[UNSURE, k]
    age, facts = time - load[FACTS, TIME], load[FACTS]
    reach = min(facts[STRIDE] * age / facts[INTERVAL], max(load[LEARNED, HIGH] - load[LEARNED, LOW], 0) / 2)
    kept = np.exp(-age / load[TIME_CONSTANTS, k]) if k else 0.0
    return kept * load[UNSURE, k] + (1 - kept) * reach / (2 if k else 1)


@piece
def newest_share(load: Floats, k: int) -> float:
    """Roughly the weight of the newest reading in the value (k = 0) or a mean."""
    return min(load[FACTS, INTERVAL] / load[TIME_CONSTANTS, k], 0.5) if k else 1.0


@piece
def note_use(load: Floats, time: float, memory: float) -> None:
    if load[FACTS, TIME] != load[LEARNED, USED]:
        age = min(time - load[FACTS, TIME], load[FACTS, INTERVAL])
        load[LEARNED, USUAL_AGE] += (age - load[LEARNED, USUAL_AGE]) / memory
        load[LEARNED, USED] = load[FACTS, TIME]


@piece
def doubt(load: Floats, time: float) -> float:
    """The sigma of a value that replaces a blunder, or that is used again while the load moves on."""
    late = max(time - load[FACTS, TIME] - load[LEARNED, USUAL_AGE], 0.0) / load[FACTS, INTERVAL]
    reused = load[FACTS, TIME] == load[LEARNED, USED] and not is_stale(load, time)
    return load[FACTS, DOUBT] + (2 * load[FACTS, STRIDE] * late if reused else 0.0)


@piece
def _begin(load: Floats, sample: Floats) -> None:
    """Centre on the median of the first three readings, and space the means from one interval upward."""
    facts, first = load[FACTS], load[UNSURE]
    low, high = min(first[0], first[1]), max(first[0], first[1])
    facts[ORIGIN] = min(max(first[2], low), high)
    facts[STRIDE] = min(high - low, abs(first[2] - first[1]), abs(first[2] - first[0]))
    first[0] = first[1] = first[2] = 0.0
    load[LEARNED, READ_AT], facts[INTERVAL] = facts[TIME], sample[_INTERVAL] * 1e6
    shortest = 1.5 * sample[_INTERVAL] * 1e6
    ratio = min(max(_LONGEST_MEAN / shortest, 8.0), 4096.0) ** (1 / (MEANS - 1))
    for k in range(1, WIDTH):
        if np.isnan(load[TIME_CONSTANTS, k]):
            load[TIME_CONSTANTS, k] = shortest * ratio ** (k - 1.0)


@piece
def _cleaned(load: Floats, sample: Floats) -> float:
    """The value less the origin, or what replaces it; NaN if it is wild."""
    facts, low, high = load[FACTS], load[LEARNED, LOW], load[LEARNED, HIGH]
    value, expected = sample[_VALUE] - facts[ORIGIN], sample[_ESTIMATE] - facts[ORIGIN]
    leap, change = abs(value - load[CLEANED, 0]), abs(value - facts[LAST_READ])
    facts[LAST_READ], facts[DOUBT] = value, 0.0
    if leap > _WILD * facts[STRIDE] and max(low - value, value - high) > (high - low) / 2:
        persistent = change < 0.6 * leap and (change > 0 or high <= low)
        if not persistent or low <= high:
            facts[DISPUTED] = PERSISTENT if persistent else DOUBTFUL
            return np.nan
    if not sample[_WEIGHT] < 0.5 or change < 0.6 * abs(value - expected):
        return value
    facts[DISPUTED], facts[DOUBT] = DOUBTFUL, np.hypot(sample[_SIGMA], sample[_NOISE])
    return expected


@piece
def _blend(load: Floats, memory: int, value: float, elapsed: float, gap: bool) -> None:
    # Across a gap the covariate is taken to have lain half way between its ends.
    target = (value + load[memory, 0]) / 2 if gap else value
    for k in range(1, WIDTH):
        if load[TIME_CONSTANTS, k] > 0:
            kept = np.exp(-elapsed / load[TIME_CONSTANTS, k])
            load[memory, k] = target + kept * (load[memory, k] - target)
            load[UNSURE, k] *= kept if memory == CLEANED and not gap else 1.0
    load[memory, 0] = value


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
    cleaned, gap = _cleaned(load, sample), is_stale(load, time)
    _blend(load, AS_READ, facts[LAST_READ], time - load[LEARNED, READ_AT], gap)
    load[LEARNED, READ_AT], facts[INTERVAL] = time, sample[_INTERVAL] * 1e6
    facts[COUNT] += 1
    if not np.isnan(cleaned):
        for k in range(1, WIDTH if gap else 0):
            load[UNSURE, k] = unsure(load, k, time)
        facts[STRIDE] += (abs(cleaned - load[CLEANED, 0]) - facts[STRIDE]) / min(facts[COUNT] - 2, 50)
        _blend(load, CLEANED, cleaned, time - facts[TIME], gap)
        facts[TIME] = time


@piece
def settle(load: Floats, believed: int) -> None:
    """End a dispute in favour of the CLEANED or the AS_READ memory."""
    facts = load[FACTS]
    if believed == AS_READ:
        facts[STRIDE] += abs(load[AS_READ, 0] - load[CLEANED, 0]) / min(facts[COUNT], 50)
        facts[TIME], facts[DOUBT] = load[LEARNED, READ_AT], 0.0
    load[LEARNED, READ_AT], facts[DISPUTED] = facts[TIME], 0
    for k in range(WIDTH):
        load[CLEANED, k] = load[AS_READ, k] = load[believed, k]
