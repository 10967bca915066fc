"""The fastest rate and acceleration that the readings show beyond doubt, or 0. Alarms test these."""

import math

from stillmark.compiled import piece
from stillmark.estimation.statistics import small_median
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import KEPT, Record
from stillmark.estimation.tracker.trends import longer
from stillmark.times import DAY


@piece
def prove_rate(work: Record, current: int) -> float:
    """A trend that clears a longer one by its bar shows a new speed. One that clears zero vouches for the rate."""
    proven = vouched = 0.0
    for k in range(current):
        slope, change = work.slope[k], work.slope[k] - work.slope[longer(k)]
        if slope * math.copysign(1.0, work.rate) > work.bar[k]:
            vouched = max(vouched, abs(slope))
        # The fastest of many slopes owes some of that to chance.
        least = abs(slope) - p.SELECTION * work.error[k]
        if slope * change > 0 and min(abs(slope), abs(change)) > work.bar[k] and least > abs(proven):
            proven = math.copysign(least, slope)
    vouched = min(vouched, abs(work.rate) - work.rate_sigma)
    if abs(work.rate) > p.SUSPECT_SIGMAS * work.rate_sigma and vouched > abs(proven):
        return math.copysign(vouched, work.rate)
    return proven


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


@piece
def prove_first_run(channel: Record, work: Record) -> float:
    """The median speed of a run of moves one way that dwarfs all before it, in a young and slow record.

    A sensor is often put on ground because it moves, and the bank would learn such moves as its noise.
    """
    values, times, last = channel.kept.values, channel.kept.times, int(work.number)
    if last >= KEPT or channel.sensor.tick < p.SLOW_READINGS:
        return 0.0
    first, low, high = last, math.inf, -math.inf
    while first > 1 and (values[first] - values[first - 1]) * (values[last] - values[last - 1]) > 0:
        first -= 1
    for number in range(1, first + 1):
        low, high = min(low, values[number]), max(high, values[number])
    dwarfs = abs(values[last] - values[first]) > p.WIDEST_WANDER * (high - low)
    if last - first < (3 if first > 2 else 4) or not dwarfs:
        return 0.0
    for k in range(3):
        i = last - k
        work.sample[k] = (values[i] - values[i - 1]) * DAY / (times[i] - times[i - 1])
    return small_median(work.sample, 3)
