"""What the engine gives out: one estimate for each reading."""

import numpy as np

from stillmark.arrays import Rows

NUMBERS = (
    "value",  # the reading, calibrated
    "estimate",  # the noise-free signal, cycles and covariate effects included
    "sigma",
    "rate",  # units a day
    "rate_sigma",
    "weight",
    "acceleration",  # units a day²
    "acceleration_sigma",
    "noise",  # the sigma of one reading
    "displacement",  # from the baseline, less the steps marked as maintenance
    "offset",  # what maintenance has added to the reading: `value - offset` runs on unbroken
    "effect",  # the covariates' share of the estimate
    "drift",  # the estimate less that share: the structure's own movement
    "residual",  # the estimate less what the frozen model expects
    "lower",  # the interval that a stated error bound guarantees
    "upper",
    "interval",  # the usual wait for the channel's next reading, in seconds
    "cycle",  # the cycles' share of the estimate
    "proven_rate",  # the fastest speed that the ground has clearly shown on any time scale; signed, 0 if none
    "proven_acceleration",  # likewise
    "baseline_error",  # the baseline's own sigma, as a multiple of the noise
)
ESTIMATE = np.dtype([("channel", "<i4"), ("flags", "<u4"), ("time", "<i8"), *((n, "<f8") for n in NUMBERS)])
"""A number that does not apply to the channel is NaN."""


def blank_estimates(count: int) -> Rows:
    rows = np.full((count, ESTIMATE.itemsize // 8), np.nan).view(ESTIMATE).reshape(count)
    rows["channel"] = rows["flags"] = rows["time"] = 0
    return rows
