"""Movement in a record too short to have shown its noise, or its daily oscillation.

A sensor is often put on ground because it moves, and the bank would learn those moves as noise. So until there is
a scatter to hold movement against, it is held against the record's own past: what outruns that counts in full.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.statistics import small_median
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import KEPT, Record
from stillmark.times import DAY


@piece
def follow_first_run(channel: Record, work: Record) -> None:
    """While a run of moves one way dwarfs all before it, the estimate is the reading, and the run has a speed."""
    values, times, last = channel.kept.values, channel.kept.times, int(work.number)
    work.run_speed = 0.0
    if last >= KEPT:
        return
    first, low, high = last, math.inf, -math.inf
    while first > 1 and (values[first] - values[first - 1]) * (values[last] - values[last - 1]) > 0:
        first -= 1
    for number in range(1, first + 1):
        low, high = min(low, values[number]), max(high, values[number])
    if abs(values[last] - values[first]) <= p.WIDEST_WANDER * (high - low):
        return
    is_long = last - first >= p.LATEST + (first <= 2)
    # Where the noise is as large as the moves so far, the bank has learned them as noise, and cannot tell a blunder.
    is_uneven = abs(values[last - 1] - values[first]) < 2 * work.noise * (last - first)
    is_near = abs(channel.sensor.value - work.estimate) < p.WIDEST_BLUNDERS * work.noise
    if (is_long or first == 1) and (work.weight > 0.5 or (is_uneven and is_near)) and last <= p.WARM_UP:
        work.estimate, work.sigma, work.weight = channel.sensor.value, max(work.sigma, work.noise), 1.0
    if is_long and channel.sensor.tick >= p.SLOW_READINGS and not channel.day.serviced:
        for k in range(p.LATEST):
            i = last - k
            work.sample[k] = (values[i] - values[i - 1]) * DAY / (times[i] - times[i - 1])
        work.run_speed = small_median(work.sample, p.LATEST)


@piece
def allow_for_sunshine(channel: Record, work: Record, rate: float) -> float:
    """On the first day, a rate that the record has had from its start may be the flank of a daily oscillation."""
    outruns = abs(rate) * work.age > p.OUTRUN * channel.day.distance
    return rate if outruns or work.age >= 1 else rate / p.FIRST_FLANK
