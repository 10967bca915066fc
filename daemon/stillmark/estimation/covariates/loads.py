"""What is remembered of each covariate: its latest value and its exponential moving means.

A reading that its own tracker doubts may be a blunder or the start of a quick change. So the memory is kept
twice, as read and cleaned, until the structure's next reading shows which is true.
"""

from typing import Any

import numpy as np

from stillmark.arrays import Ints, Rows
from stillmark.compiled import piece
from stillmark.estimation.covariates.parameters import (
    LONGEST_MEAN,
    MEANS,
    SHORTEST_MEAN,
    STRIDE_MEMORY,
    WILD_STRIDES,
)
from stillmark.estimation.epochs import joins

Record = Any
SAMPLE = np.dtype(
    [(name, "f8") for name in ("time", "value", "estimate", "sigma", "noise", "weight", "interval")]
)
"""A covariate's reading as its tracker saw it. Times are microseconds."""

CLEANED, AS_READ = range(2)
DOUBTFUL, PERSISTENT = 1, 2
LOAD = np.dtype([
    ("memory", "f8", (2, 1 + MEANS)),  # cleaned and as read: the latest value and each mean, less the origin
    ("times", "f8", (2,)),  # of the two memories. As read runs ahead while readings are wild
    ("errors", "f8", (1 + MEANS,)),  # how far off the cleaned means may be after a lapse
    ("time_constants", "f8", (1 + MEANS,)),
    *((name, "f8") for name in (
        "count", "origin", "interval", "last_read",
        "heard",  # the time of the last reading taken in

        "max_age",  # as set, or else minus that many intervals
        "noise",  # the sigma of a reading
        "stride",  # the usual change between readings
        "dispute",  # DOUBTFUL; or PERSISTENT, for wild readings that go on and are not one fault code repeated
        "doubt",  # the sigma of a value that replaces a blunder
        "prior_odds",  # log odds that a doubted reading is true: high for rain, low for a faulty thermometer
        "low", "high",  # the range that was learned from
        "scale",  # its width at the last refit
        "used", "usual_age",  # the time of the last value that was used, and how old one is at its first use
    )),
])  # fmt: skip
_SKIPPED = 3
"""The tracker cannot yet tell a blunder among a covariate's first readings."""


def new_load(means: list[float] | None, max_age: float) -> Record:
    """With no `means`, they follow from the covariate's interval."""
    load, constants = np.zeros((), LOAD), [np.nan] * MEANS if means is None else means
    load["time_constants"][1 : 1 + len(constants)] = constants
    load["heard"] = -np.inf
    load["times"], load["max_age"], load["prior_odds"] = -np.inf, max_age, -1.0
    load["low"], load["high"], load["interval"] = np.inf, -np.inf, np.nan
    return load


@piece
def catch_up(loads: Rows, before: float, time: float, samples: Rows, places: Ints, ends: Ints) -> bool:
    """Take in the loads' readings up to the epoch of `time`. True if every load has had enough to start on."""
    ready = True
    for j in range(len(loads)):
        load = loads[j]
        while places[j] < ends[j]:
            sample = samples[places[j]]
            if sample.time > load.heard:
                if sample.time > time and not joins(before, time, load.heard, sample.time):
                    break
                _remember(load, sample)
            places[j] += 1
        ready &= load.count > _SKIPPED
    return ready


@piece
def is_stale(load: Record, time: float) -> bool:
    limit = load.max_age if load.max_age > 0 else -load.max_age * load.interval
    return bool(load.count == 0 or time - load.times[CLEANED] > limit)


@piece
def lapse_error(load: Record, k: int, time: float) -> float:
    """How far off the value (k = 0) or a mean may be, for want of readings."""
    if not is_stale(load, time):
        return float(load.errors[k])
    age = time - load.times[CLEANED]
    reach = min(load.stride * age / load.interval, max(load.high - load.low, 0) / 2)
    kept = np.exp(-age / load.time_constants[k]) if k else 0.0
    return float(kept * load.errors[k] + (1 - kept) * reach / (2 if k else 1))


@piece
def value_error(load: Record, time: float) -> float:
    """The sigma of a value that replaces a blunder, or that is used again while the load moves on."""
    late = max(time - load.times[CLEANED] - load.usual_age, 0.0) / load.interval
    reused = load.times[CLEANED] == load.used and not is_stale(load, time)
    return float(load.doubt + (2 * load.stride * late if reused else 0.0))


@piece
def note_use(load: Record, time: float, count: float) -> None:
    if load.times[CLEANED] != load.used:
        age = min(abs(time - load.times[CLEANED]), load.interval)
        load.usual_age += (age - load.usual_age) / min(count + 1, STRIDE_MEMORY)
        load.used = load.times[CLEANED]


@piece
def _remember(load: Record, sample: Record) -> None:
    load.count, load.heard = load.count + 1, sample.time
    if load.count <= _SKIPPED:
        load.times[CLEANED] = load.times[AS_READ] = sample.time
        load.origin, load.stride = sample.estimate, np.fmax(sample.noise, 0.0)
        return
    if np.isnan(load.time_constants[1]):
        shortest = SHORTEST_MEAN * sample.interval
        ratio = min(max(LONGEST_MEAN / shortest, 8.0), 4096.0) ** (1 / (MEANS - 1))
        for k in range(MEANS):
            load.time_constants[1 + k] = shortest * ratio ** float(k)
    cleaned, gap = _cleaned(load, sample), is_stale(load, sample.time)
    _blend(load, AS_READ, sample.value - load.origin, sample.time, gap)
    load.interval, load.noise = sample.interval, np.fmax(sample.noise, 0.0)
    if not np.isnan(cleaned):
        for k in range(1, 1 + MEANS):
            fade = np.exp((load.times[CLEANED] - sample.time) / load.time_constants[k])
            load.errors[k] = lapse_error(load, k, sample.time) if gap else load.errors[k] * fade
        change = abs(cleaned - load.memory[CLEANED, 0])
        load.stride += (change - load.stride) / min(load.count - 2, STRIDE_MEMORY)
        _blend(load, CLEANED, cleaned, sample.time, gap)


@piece
def settle(load: Record, believed: int) -> None:
    """End a dispute in favour of the CLEANED or the AS_READ memory."""
    if believed == AS_READ:
        load.stride += abs(load.memory[AS_READ, 0] - load.memory[CLEANED, 0]) / min(load.count, STRIDE_MEMORY)
        load.doubt = 0.0
    load.times[1 - believed], load.dispute = load.times[believed], 0
    for k in range(1 + MEANS):
        load.memory[1 - believed, k] = load.memory[believed, k]


@piece
def _cleaned(load: Record, sample: Record) -> float:
    """The value less the origin, or what replaces it; NaN if it is wild."""
    value, expected = sample.value - load.origin, sample.estimate - load.origin
    leap, change = abs(value - load.memory[CLEANED, 0]), abs(value - load.last_read)
    load.last_read, load.doubt, width = value, 0.0, load.high - load.low
    if leap > WILD_STRIDES * load.stride and max(load.low - value, value - load.high) > width / 2:
        persistent = change < 0.6 * leap and (change > 0 or width <= 0)
        if not persistent or width >= 0:
            load.dispute = PERSISTENT if persistent else DOUBTFUL
            return np.nan
    if not sample.weight < 0.5 or change < 0.6 * abs(value - expected):
        return float(value)
    load.dispute, load.doubt = DOUBTFUL, np.hypot(sample.sigma, sample.noise)
    return float(expected)


@piece
def _blend(load: Record, memory: int, value: float, time: float, gap: bool) -> None:
    # Across a gap the covariate is taken to have lain half way between its ends.
    target = (value + load.memory[memory, 0]) / 2 if gap else value
    for k in range(1, 1 + MEANS):
        kept = np.exp((load.times[memory] - time) / load.time_constants[k])
        load.memory[memory, k] = target + kept * (load.memory[memory, k] - target)
    load.memory[memory, 0], load.times[memory] = value, time
