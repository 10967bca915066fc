"""A multiscale trigger: is the speed rising, in a way that is not usual for the channel?

Each time scale has twice the span of the one before, and is looked at once in its span, so the cost for each
reading is bounded. It learns its usual change of speed, as an Allan deviation does, and so cycles and wandering
seldom fire it.
"""

import numpy as np

from stillmark.arrays import Record
from stillmark.compiled import piece
from stillmark.estimation.forecast.constants import LEARNT, MEMORY, RISE, SIGMAS, STEEP, UNUSUAL
from stillmark.estimation.forecast.history import speeds

FINEST, SCALES = 14, 34
"""Scale k has a span of 2^(FINEST + k) microseconds: from 16 ms to 4 years."""

FAMILIAR, NOVEL = 1, 2
"""A rise that the channel has shown before fires too, if it has the law's shape: no past may hide a failure."""

TRIGGER = np.dtype([(name, "f4", SCALES) for name in ("seen", "log_change", "fastest", "fired")])
"""For each scale: the spans seen, the mean log of the change of speed, the fading memory of the fastest speed,
and how it fired when last looked at. Speeds are per span."""


@piece
def look(trigger: Record, history: Record, before: int, now: int, noise: float) -> bool:
    """Look at the scales whose span has ended since the reading `before`. True if one fires."""
    fired = False
    for k in range(SCALES):
        if now >> (FINEST + k) == before >> (FINEST + k):
            break
        span = float(1 << (FINEST + k))
        trigger.fired[k] = 0
        if 2 * span <= now - before:
            continue
        newest, middle, oldest, sigma = speeds(history, span)
        if np.isnan(middle):
            continue
        ahead = span if newest > 0 else -span
        newest, middle, oldest, sigma = ahead * newest, ahead * middle, ahead * oldest, span * sigma * noise
        is_fastest = newest > RISE * trigger.fastest[k]
        # A speed counts once it has passed its peak.
        trigger.fastest[k] = max(trigger.fastest[k] * (1 - 1 / MEMORY), middle if middle > newest else 0.0)
        if np.isnan(oldest):
            continue
        change = newest - oldest
        if newest > middle > oldest and newest > RISE * abs(oldest) and change > SIGMAS * sigma:
            usual = np.exp(trigger.log_change[k]) if trigger.seen[k] >= LEARNT else np.inf
            if is_fastest or change > UNUSUAL * usual:
                trigger.fired[k], fired = NOVEL, True
            elif newest > STEEP * oldest > SIGMAS * sigma and 1 / oldest - 4 / middle + 3 / newest < 0:
                trigger.fired[k], fired = FAMILIAR, True
        if change or sigma:
            trigger.seen[k] = min(trigger.seen[k] + 1, MEMORY)
            trigger.log_change[k] += (np.log(abs(change) + sigma / 4) - trigger.log_change[k]) / trigger.seen[
                k
            ]
    return fired
