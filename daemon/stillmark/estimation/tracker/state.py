"""All that the tracker knows of a channel: one row of floats, seen through named fields.

Times are microseconds, durations days. Readings are numbered from 1, and 0 means never.
"""

from typing import Any

import numpy as np

from stillmark.estimation.tracker.models import MODELS
from stillmark.estimation.tracker.results import COLUMNS

Record = Any
"""One element of a structured array. Inside a kernel its fields are attributes."""

# A lane is one explanation of the record, with its own Kalman filter. Each model has a resident lane.
# The other lanes hold challengers, which say that something changed at a certain reading.
RESIDENTS = len(MODELS)
STEPS = RESIDENTS
BENDS = STEPS + 6
NOISES = BENDS + 5
FALLBACK = NOISES + 2
LANES = FALLBACK + 1

WARM_UP = 12
HARMONICS = 12
MAX_EVENTS = 6
"""That one reading can decide."""


def _floats(names: str, *shape: int) -> list[tuple[str, str, tuple[int, ...]]]:
    return [(name, "f8", shape) for name in names.split()]


# Each field is an array over the lanes, so that the filters run side by side in vector registers.
_BY_LANE = np.dtype(
    _floats("weight", LANES)
    + _floats("model signal_drive rate_drive third_drive fade", LANES)
    + _floats("signal rate third p00 p01 p02 p11 p12 p22", LANES)  # the states and their covariance
    + _floats("noise noise_count", LANES)  # a reading's variance, and how many readings that rests on
    + _floats("step_number step_time earlier_step bend_time", LANES)
    + _floats("size size_variance c0 c1 c2", LANES)  # the last step, and its covariance with the states
)
LANE_FIELDS = len(_BY_LANE.names or ())
_BANK = np.dtype(
    {
        "names": [*(_BY_LANE.names or ()), "table"],
        "formats": [("f8", LANES)] * LANE_FIELDS + [("f8", (LANE_FIELDS, LANES))],
        "offsets": [*range(0, _BY_LANE.itemsize, 8 * LANES), 0],
    }
)
"""`table` is the same memory again, a row to a field."""

_HABITS = np.dtype(
    _floats("leader blunder_share blunder_width step_hazard fallback_age recent_misses")
    + _floats("merit", RESIDENTS)
)
_SENSOR = np.dtype(
    _floats("count first_time time value tick longest_lately first_sigma usual_variance")
    + _floats("last_change smallest_change flickers changes run run_start usual_run stuck")
)
_JUMP = np.dtype(
    _floats("suspected onset number earlier size variance carried_size carried_variance settled")
    + _floats("block_sum block_time block_count scatter scatter_count")
    + _floats("block_means block_times", 2)
)
_WATCH = np.dtype(_floats("reference sigma onset streak reported"))
_HARMONIC = np.dtype(
    [(name, "c16") for name in ("amplitude", "applied", "response", "recent")]
    + _floats("information recent_information")
)
CHANNEL = np.dtype(
    [
        ("bank", _BANK),
        ("habits", _HABITS),
        ("sensor", _SENSOR),
        ("jump", _JUMP),
        ("rate_watch", _WATCH),
        ("noise_watch", _WATCH),
        ("harmonics", _HARMONIC, (HARMONICS,)),
        *_floats("first_times first_values first_variances", WARM_UP),
    ]
)

WORK = np.dtype(
    _floats("number time value days ticks variance usual_variance floor cycle cycle_variance")
    + _floats("innovation spread trust pull vote", LANES)
    + _floats(" ".join(COLUMNS) + " credence")
    + _floats("sorted", WARM_UP)
    + _floats("events", MAX_EVENTS, 6)
    + [("phasors", "c16", (HARMONICS,)), ("flags", "i8"), ("event_count", "i8")]
)
"""The reading in hand, and what is worked out from it. Nothing here outlasts the reading."""

OPTIONS = np.dtype(
    _floats("threshold")
    + _floats("weight_constants", 3)
    + _floats("periods orders", HARMONICS)
    + [("weight_code", "i8"), ("harmonic_count", "i8")]
)
