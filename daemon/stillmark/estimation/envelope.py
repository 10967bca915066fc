"""Set-membership estimation of one signal: the interval that holds it if the stated bounds are true.

With |reading − truth| ≤ b and |rate| ≤ r, the last interval widened by r·Δt must meet reading ± b, and the
truth lies in their intersection. No smaller interval is guaranteed.
"""

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece

LOWER, UPPER, TIME, LAST, BEFORE_LAST = range(5)
INITIAL = np.array([-np.inf, np.inf, -np.inf, np.nan, np.nan])
_ROUNDING = 4 * np.finfo(np.float64).eps


@piece
def _around(centre: float, reach: float) -> tuple[float, float]:
    """Rounded outward, so that a reading exactly at the bound is within it."""
    reach += _ROUNDING * (abs(centre) + reach)
    return centre - reach, centre + reach


@piece
def narrow(state: Floats, time: float, value: float, error_bound: float, rate_bound: float) -> float:
    """Take in a reading. Returns how far apart it and the earlier readings are: above 0, a contradiction.

    The interval then spans both, so that it holds the truth whichever of the two was wrong.
    """
    reach = rate_bound * (time - state[TIME]) if np.isfinite(state[TIME]) else np.inf
    lower, upper = _around(state[LOWER], reach)[0], _around(state[UPPER], reach)[1]
    least, most = _around(value, error_bound)
    excess = max(lower - most, least - upper)
    if excess > 0:
        state[LOWER], state[UPPER] = min(lower, least), max(upper, most)
    else:
        state[LOWER], state[UPPER] = max(lower, least), min(upper, most)
    state[TIME] = time
    return excess


@piece
def spike(state: Floats, value: float, error_bound: float) -> float:
    """How far the last reading lay beyond both its neighbours, more than their errors can explain."""
    before, (least, most) = state[BEFORE_LAST], _around(state[LAST], 2 * error_bound)
    state[BEFORE_LAST], state[LAST] = state[LAST], value
    return 0.0 if np.isnan(before) else max(least - max(before, value), min(before, value) - most)
