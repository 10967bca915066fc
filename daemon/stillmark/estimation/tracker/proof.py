"""The fastest rate and acceleration that the readings show beyond doubt, or 0. Alarms test these."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import Record
from stillmark.estimation.tracker.trends import longer, traced_rate


@piece
def prove_rate(channel: Record, work: Record, current: int) -> float:
    """A trend shows a speed if it clears a longer one by its bar, or has moved far.

    The published rate counts if it has lasted, or a trend that clears zero vouches for it.
    """
    proven, vouched = 0.0, False
    for k in range(current):
        slope, change = work.slope[k], work.slope[k] - work.slope[longer(k)]
        vouched |= slope * math.copysign(1.0, work.rate) > work.bar[k]
        is_new = slope * change > 0 and min(abs(slope), abs(change)) > work.bar[k]
        if is_new or abs(slope) > work.far[k]:
            speed = _present_speed(channel, work, k)
            proven = math.copysign(speed, slope) if speed > abs(proven) else proven
    least, sigmas = abs(work.rate) - work.rate_sigma, abs(work.rate) / work.rate_sigma
    counts = _has_lasted(channel.motion, work, sigmas) or (vouched and sigmas > p.SUSPECT_SIGMAS)
    return math.copysign(least, work.rate) if counts and least > abs(proven) else proven


@piece
def _present_speed(channel: Record, work: Record, k: int) -> float:
    """The fastest of many slopes owes some of that to chance. And a long window is late to see the ground slow down."""
    speed, sign = abs(work.slope[k]), math.copysign(1.0, work.slope[k])
    slowed = sign * (traced_rate(channel.trends, k) - work.rate) - p.CLIP * work.rate_sigma
    speed -= max(p.SELECTION * min(work.error[k], work.far[k] / p.DAY_SIGMAS), slowed)
    for shorter in range(max(k - 2 * p.WINDOW_STRIDE, 0), k):
        speed = min(speed, sign * work.slope[shorter])
    return float(speed)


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
