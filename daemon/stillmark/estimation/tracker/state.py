"""All that the tracker knows of a channel: one row of floats, seen as a CHANNEL and then its HARMONICs.

Times are microseconds, and durations days. Readings are numbered from 1, and 0 means never.
"""

from typing import Any

import numpy as np

from stillmark.estimation.tracker.models import MODELS
from stillmark.estimation.tracker.results import COLUMNS, EVENT_COLUMNS

Record = Any
"""One element of a structured array. Inside a kernel its fields are attributes."""

# A lane is one explanation of the record, with its own Kalman filter. Each model has a resident lane. The
# others hold challengers, which say that something changed at a certain reading. Where each range begins:
RESIDENTS = STEPS = len(MODELS)
BENDS = STEPS + 5
NOISES = BENDS + 4
TUNINGS = NOISES + 2
FALLBACK = TUNINGS + 2
LANES = FALLBACK + 1

WARM_UP = 12
KEPT = 24
"""The latest readings are kept, reading n at index n % KEPT."""
MAX_EVENTS = 6
"""That one reading can decide."""


def _floats(names: str, *shape: int) -> list[Any]:
    return [(name, "f8", shape) for name in names.split()]


def _complexes(names: str) -> list[Any]:
    return [(name, "c16") for name in names.split()]


# Each field is an array over the lanes, so that the filters run side by side in vector registers.
_BY_LANE = (
    *("weight", "model", "tuning"),  # the tuning scales the model's drives
    *("signal", "rate", "third", "p00", "p01", "p02", "p11", "p12", "p22"),  # states and covariance
    *("noise", "noise_count"),  # a reading's variance, and how many readings that rests on
    *("step_number", "step_time", "earlier_step", "bend_time"),
    *("size", "size_variance", "c0", "c1", "c2"),  # of the last step; c is its covariance with the states
)
LANE_FIELDS = len(_BY_LANE)
COVARIANCES = tuple(
    map(_BY_LANE.index, ("p00", "p01", "p02", "p11", "p12", "p22", "size_variance", "c0", "c1", "c2"))
)
_BANK = np.dtype(
    {
        "names": [*_BY_LANE, "table"],  # the table is the same memory again, a row to a field
        "formats": [np.dtype(("f8", LANES))] * LANE_FIELDS + [np.dtype(("f8", (LANE_FIELDS, LANES)))],
        "offsets": [8 * LANES * field for field in range(LANE_FIELDS)] + [0],
    }
)
_HABITS = _floats("leader blunder_share blunder_width step_hazard fallback_age recent_misses amnesty")
_SENSOR = _floats("count first_time time value tick longest_lately first_sigma usual_variance")
_WATCH = _floats("reference sigma onset streak reported")
CHANNEL = np.dtype(
    [
        ("bank", _BANK),
        ("habits", _HABITS + _floats("merit standing", RESIDENTS)),
        ("sensor", _SENSOR + _floats("changes run run_start usual_run stuck")),
        ("rounding", _floats("last_change smallest_change flickers digit dither count")),
        ("kept", _floats("times values", KEPT) + _floats("variances", WARM_UP + 1)),
        ("shifts", _floats("drift scatter count")),
        (
            "jump",
            _floats(
                "number onset suspected_number suspected_onset suspected_size by_bank rate_before settled last"
            ),
        ),
        ("rate_watch", _WATCH),
        ("noise_watch", _WATCH),
    ]
)
CHANNEL_SIZE = CHANNEL.itemsize // 8

_SWING = [
    *_floats("began trust turns value last_began last_turns last_value"),  # the open sector, and the last
    *_complexes("phasor last_phasor"),
    *_floats("count mean_slope ss norm"),  # the regression's sums
    *_complexes("mean_u su uu"),
]
HARMONIC = np.dtype(
    [
        *_complexes("phasor amplitude applied response recent"),
        *_floats("information recent_information"),
        ("swing", _SWING),
    ]
)

WORK = np.dtype(
    [
        *_floats(
            "number time value cycle days ticks"
        ),  # the value is less the cycle; days and ticks have passed
        *_floats("age"),  # days since the first reading
        *_floats("variance stated_variance usual_variance"),  # as multiples of a lane's noise
        *_floats("floor credence"),  # the least noise, and whether the reading may teach the noise
        *_floats("threshold step_chance"),
        *_floats("signal_drive rate_drive third_drive fade innovation spread trust pull vote", LANES),
        *_floats("sample", KEPT),
        *_floats(" ".join(COLUMNS)),
        *_floats("events", MAX_EVENTS, EVENT_COLUMNS),
        ("found_digit", "i8"),
        ("flags", "i8"),
        ("event_count", "i8"),
    ]
)
"""The reading in hand, and what is worked out from it. Nothing here outlasts the reading."""

MAX_HARMONICS = 24
OPTIONS = np.dtype(
    [
        *_floats("threshold"),
        *_floats("weight_constants", 3),
        *_floats("periods orders", MAX_HARMONICS),
        ("weight_code", "i8"),
    ]
)
