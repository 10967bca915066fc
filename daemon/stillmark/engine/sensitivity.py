"""The smallest step, and the slowest creep, that the tracker would notice within a day on a channel.

It is measured: movement is added to each of the channel's last few days, in several sizes.
"""

from collections.abc import Callable
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Bools, Floats, Rows
from stillmark.config.channels import ChannelSettings
from stillmark.engine.events import Jump, JumpSuspected, RateChange
from stillmark.engine.records import blank_estimates
from stillmark.engine.stage import NoHistory, Run
from stillmark.engine.tracking import Tracking
from stillmark.estimation.statistics import usual_interval
from stillmark.times import DAY

ROWS_NEEDED = 8192
TRIALS, LEAST_LEARNING, MOST_LEARNING = 3, 30, 1500
"""The median of so many days is taken, after the tracker has learned on so many readings before them."""
SIZES = 0.4 * 1.25 ** np.arange(28)
"""The sizes tried, in sigmas of the noise."""
FIRST_TRIED = 7
"""The place among them of about 2 sigmas, which is the usual answer."""
CLEAR = 3.0
"""A creep is noticed once it is this many sigmas of the rate."""
FEWEST = 3
"""Fewer readings cannot tell movement from a blunder."""


class Sensitivity(NamedTuple):
    within: int
    """A day, or three readings if that is longer. Less if the record holds too few days."""
    step: float
    creep: float
    """In units a day. Either is NaN if the record is too short, or if no size was noticed."""


def sensitivity(settings: ChannelSettings, rows: Rows) -> Sensitivity:
    """`rows` are the channel's latest estimates."""
    if len(rows) < LEAST_LEARNING + (TRIALS + 1) * FEWEST:
        return Sensitivity(DAY, nan, nan)
    interval = usual_interval(rows["time"])
    count = int(np.clip(round(DAY / interval), FEWEST, (len(rows) - LEAST_LEARNING) // (TRIALS + 1)))
    readings = blank_estimates(len(rows))
    readings["time"], readings["value"] = rows["time"], rows["value"] - np.nan_to_num(rows["effect"])
    tracking, start = Tracking(settings), len(rows) - TRIALS * count
    state = tracking.initial[np.newaxis].copy()
    _run(tracking, state, readings[max(0, start - MOST_LEARNING) : start])
    sizes, places = [], [FIRST_TRIED] * 2
    for first in range(start, len(rows), count):
        day = readings[first : first + count]
        days = (day["time"] - rows["time"][first - 1]) / DAY
        before, still = state.copy(), _run(tracking, state, day)
        shapes = np.ones(count), days / days[-1]
        places = [
            _least(partial(_is_noticed, tracking, before, day, still, shape), place)
            for shape, place in zip(shapes, places, strict=True)
        ]
        step, creep = still.rows["noise"][-1] * np.append(SIZES, np.inf)[places]
        sizes.append((step, creep / days[-1]))
    step, creep = np.median(sizes, axis=0).tolist()
    return Sensitivity(round(count * interval), *(size if size < np.inf else nan for size in (step, creep)))


def _least(is_noticed: Callable[[float], bool], guess: int) -> int:
    """Its place in SIZES, or their count if none is noticed. The search walks from the day before's answer."""
    place = min(guess, len(SIZES) - 1)
    if is_noticed(SIZES[place]):
        while place and is_noticed(SIZES[place - 1]):
            place -= 1
        return place
    return next((larger for larger in range(place + 1, len(SIZES)) if is_noticed(SIZES[larger])), len(SIZES))


def _is_noticed(tracking: Tracking, state: Floats, day: Rows, still: Run, shape: Floats, size: float) -> bool:
    readings = day.copy()
    readings["value"] += size * still.rows["noise"][-1] * shape
    moved = _run(tracking, state.copy(), readings)
    kinds = JumpSuspected, Jump, RateChange
    events = [sum(isinstance(event, kinds) for event in run.events) for run in (moved, still)]
    faster: Bools = moved.rows["rate"] - still.rows["rate"] > CLEAR * moved.rows["rate_sigma"]
    faster |= (moved.rows["proven_rate"] > 0) & ~(still.rows["proven_rate"] > 0)
    return events[0] > events[1] or bool(faster.any())


def _run(tracking: Tracking, state: Floats, readings: Rows) -> Run:
    count = len(readings)
    run = Run(readings.copy(), np.full(count, nan), np.zeros(count, np.int64), [""], NoHistory())
    tracking.run(state, run)
    return run
