"""The fastest rate and acceleration that the readings show beyond doubt, or 0. Alarms test these."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import Record
from stillmark.estimation.tracker.trends import longer, traced_rate


@piece
def prove_rate(channel: Record, work: Record, current: int) -> float:
    """A trend that clears a longer one by its bar shows a new speed. One that clears zero vouches for the rate."""
    proven, vouched = 0.0, False
    for k in range(current):
        slope, change = work.slope[k], work.slope[k] - work.slope[longer(k)]
        vouched |= slope * math.copysign(1.0, work.rate) > work.bar[k]
        if slope * change > 0 and min(abs(slope), abs(change)) > work.bar[k]:
            # The fastest of many slopes owes some of that to chance, and a long window is late to see it slow down.
            slowed = (traced_rate(channel.trends, k) - work.rate) * math.copysign(1.0, slope)
            least = abs(slope) - max(p.SELECTION * work.error[k], slowed - p.CLIP * work.rate_sigma)
            proven = math.copysign(least, slope) if least > abs(proven) else proven
    least, sigmas = abs(work.rate) - work.rate_sigma, abs(work.rate) / work.rate_sigma
    if (_has_lasted(channel.motion, work, sigmas) or (vouched and sigmas > p.SUSPECT_SIGMAS)) and least > abs(
        proven
    ):
        return math.copysign(least, work.rate)
    return proven


@piece
def _has_lasted(motion: Record, work: Record, sigmas: float) -> bool:
    """Ground that swings to and fro raises the trends' bars. But sunshine keeps no rate clear of zero for a day."""
    if sigmas > p.LASTING_SIGMAS and 0 < work.rate * motion.rate < p.LASTING_GROWTH * motion.rate**2:
        motion.lasted += min(sigmas, p.SUSPECT_SIGMAS) - p.LASTING_SIGMAS
    else:
        motion.lasted, motion.lasted_from = 0.0, work.age
    return bool(motion.lasted >= p.LASTING_EVIDENCE and work.age - motion.lasted_from >= p.LONGEST_PERIOD / 2)


@piece
def prove_acceleration(channel: Record, work: Record, current: int) -> float:
    """Once proven, it holds down to half its bar and is slow to fall, so that it does not flicker."""
    motion, lag, proven, window = channel.motion, channel.trends.sums.lag, 0.0, 0
    for k in range(current):
        change = work.slope[k] - work.slope[longer(k)]
        # Under a steady acceleration, a window's slope is the rate of twice its mean lag ago.
        acceleration = change / (2 * max(lag[longer(k)] - lag[k], channel.sensor.tick))
        holds = change * motion.proven_acceleration > 0 and k >= motion.window
        if abs(change) > work.curve_bar[k] * (0.5 if holds else 1.0) and abs(acceleration) > abs(proven):
            proven, window = acceleration, k
    if not proven:
        return 0.0
    # The trends lag, so it is kept near the bank's, which may be more by now, or over.
    motion.window, sign = window, math.copysign(1.0, proven)
    now, sigma = sign * work.acceleration, work.acceleration_sigma
    size = max(abs(proven), now - sigma, sign * motion.proven_acceleration * (1 - 1 / p.SETTLING))
    return sign * max(min(size, now + 2 * sigma), 0.0)
