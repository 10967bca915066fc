"""All that the tracker knows of a channel: one row of floats, seen as a CHANNEL and then its HARMONICs.

Times are microseconds, and durations days. Readings are numbered from 1, and 0 means never.
"""

from typing import Any

import numpy as np

from stillmark.estimation.statistics import PACE_SIZE
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.models import MODELS
from stillmark.estimation.tracker.results import ALL_COLUMNS, EVENT_COLUMNS

Record = Any
"""One element of a structured array. Inside a kernel its fields are attributes."""

# A hypothesis is one explanation of the record, with its own Kalman filter. Each base model has one. The
# others say that something changed at a certain reading. Where each range begins:
BASE = STEPS = len(MODELS)
BENDS = STEPS + 5
NOISES = BENDS + 4
FALLBACK = NOISES + 2
HYPOTHESES = FALLBACK + 1

KEPT = 24
"""The latest readings are kept, reading n at index n % KEPT."""
HOURS = 49
"""Two days of hourly positions are kept, hour h at index h % HOURS."""
WINDOWS = len(p.WINDOW_MEMORIES)
MAX_EVENTS = 8
"""That one reading can decide."""
MAX_HARMONICS = 25


def _floats(names: str, *shape: int) -> list[Any]:
    return [(name, "f8", shape) for name in names.split()]


def _complexes(names: str) -> list[Any]:
    return [(name, "c16") for name in names.split()]


def _columns(names: str, width: int) -> np.dtype[Any]:
    """An array for each name, so that loops run in vector registers. `table` is the same memory, row by row."""
    count = len(names.split())
    return np.dtype({
        "names": [*names.split(), "table"],
        "formats": [np.dtype(("f8", width))] * count + [np.dtype(("f8", (count, width)))],
        "offsets": [8 * width * row for row in range(count)] + [0],
    })  # fmt: skip


BANK = _columns(
    "weight model"
    " signal rate x2 p00 p01 p02 p11 p12 p22"  # the states and their covariance
    " noise noise_count"  # a reading's variance, and how many readings that rests on
    " step_number step_time bend_time"
    " size size_variance c0 c1 c2",  # of the last step; c is its covariance with the states
    HYPOTHESES,
)
BANK_ROWS = BANK["table"].shape[0]
# Weighted sums about their means: of time, of the position, and of the path that the bank's rate traces.
_SUMS = _columns("count lag tt position tp path t_path", WINDOWS)
SUMS_ROWS = _SUMS["table"].shape[0]
_WATCH = _floats("reference sigma onset streak reported")
CHANNEL = np.dtype([
    ("bank", BANK),
    ("learned", _floats("blunder_share blunder_width step_hazard lurch_hazard lurch_size roughness innovations")),
    ("leader", "f8"),
    ("cycle_found", "f8"),
    ("departure", _floats("age size grew wild largest followed") + _floats("returns", p.LONGEST_BURST + 1)),
    ("sensor", _floats("count first_time time value tick first_sigma usual_variance")
               + _floats("changes run run_start usual_run stuck") + _floats("pace", PACE_SIZE)),
    ("quantisation", _floats("smallest sightings digit dither count")),
    ("kept", _floats("times values", KEPT) + _floats("variances", p.WARM_UP + 1)),
    ("shifts", _floats("drift scatter count peak")),
    ("jump", _floats("number onset suspected_number suspected_onset suspected_size announced")
             + _floats("rate_before settled last")),
    ("slips", _floats("count time size interval lately scatter odd")),
    ("trends", [("sums", _SUMS), ("saved", _SUMS), *_floats("scatter rising", WINDOWS),
                *_floats("time path saved_position saved_path jumped outage_until above below overruled")]),
    ("day", _floats("time position hour") + _floats("positions", HOURS) + _floats("offset serviced serviced_until")
            + _floats("oscillation usual_oscillation rises falls distance change")),
    ("search", _floats("extreme extreme_at falling last_peak peak period origin count credit")),
    ("cleaned", _floats("number position")),
    ("motion", _floats("rate rate_sigma acceleration acceleration_sigma proven_rate proven_acceleration window")
               + _floats("lasted lasted_from")),
    ("rate_watch", _WATCH),
    ("noise_watch", _WATCH),
])  # fmt: skip
CHANNEL_SIZE = CHANNEL.itemsize // 8

_REGRESSION = [
    *_floats("began inliers turns value last_began last_turns last_value"),  # the open sector, and the last
    *_complexes("phasor last_phasor"),
    *_floats("count mean_slope ss norm"),
    *_complexes("mean_u su uu"),
]
HARMONIC = np.dtype([
    *_complexes("amplitude applied response recent"),
    *_floats("information recent_information"),
    ("regression", _REGRESSION),
])  # fmt: skip

WORK = np.dtype([
    *_floats("number time value"),  # the value is less the cycles
    *_floats("days ticks age"),  # since the last reading, and days since the first
    *_floats("variance stated_variance usual_variance"),  # as multiples of a hypothesis's noise
    *_floats("floor informative"),  # the least noise, and whether the reading may teach the noise
    *_floats("threshold step_probability serviced held lurched run_speed"),
    *_floats("signal_noise rate_noise x2_noise decay", HYPOTHESES),
    *_floats("innovation innovation_variance inlier pull posterior", HYPOTHESES),
    *_floats("slope change error far reach bar curve_bar", WINDOWS),
    *_floats("sample", KEPT),
    *_floats("frequency turns", MAX_HARMONICS),
    ("phasor", "c16", MAX_HARMONICS),
    *_floats(" ".join(ALL_COLUMNS)),
    *_floats("events", MAX_EVENTS, EVENT_COLUMNS),
    *((name, "i8") for name in ("found_digit", "flags", "event_count")),
])  # fmt: skip
"""The reading in hand, and what is worked out from it. Nothing here outlasts the reading."""

OPTIONS = np.dtype([
    *_floats("threshold smallest_jump stuck_after"),
    *_floats("weight_constants", 3),
    *_floats("periods orders", MAX_HARMONICS),
    ("weight_code", "i8"),
    ("first_seasonal", "i8"),
])  # fmt: skip
