"""Readings that leave the track: whether they come back, and how long to wait for that.

The fallback is the leader as it was before they left. If they return, it takes over again and little is lost.
A prism that is now and then mistaken for another leaves for two or three readings at a time. Once that has
proved commoner than staying away, the estimate waits so long before it follows.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.filters import innovation_variance
from stillmark.estimation.tracker.hypotheses import copy_hypothesis, spawn
from stillmark.estimation.tracker.state import BENDS, FALLBACK, STEPS, Record


@piece
def note_departure(channel: Record, work: Record) -> None:
    bank, departure, leader = channel.bank, channel.departure, int(channel.leader)
    age, away = int(departure.age), work.value - bank.signal[FALLBACK]
    departure.largest *= 1 - 1 / p.LONG_MEMORY
    if age and away * away < p.CLIP**2 * innovation_variance(bank, work, FALLBACK):
        if age > 1:
            i = spawn(channel, work, FALLBACK, STEPS, BENDS)
            bank.weight[i], work.posterior[i] = p.RETURN_HAZARD, age <= p.LONGEST_BURST
        if age <= p.LONGEST_BURST:
            departure.largest = max(departure.largest, abs(departure.size))
            followed = abs(bank.signal[leader] - bank.signal[FALLBACK]) > abs(departure.size) / 2
            for length in range(2, max(age + 1, p.SETTLED) if followed and age > 1 else 0):
                departure.returns[length] = min(departure.returns[length] + 1, p.LONGEST_BURST)
        departure.age = 0
        return
    if age == p.LONGEST_BURST:
        for length in range(2, age + 1):
            departure.returns[length] = max(departure.returns[length] - 1, 0.0)
    innovation = work.value - bank.signal[leader]
    far_out = innovation * innovation > p.FAR_OUT**2 * innovation_variance(bank, work, leader)
    if far_out and (not age or (age > p.LONGEST_BURST and work.number - departure.followed <= 1)):
        copy_hypothesis(bank, leader, FALLBACK)
        bank.weight[FALLBACK], departure.age, departure.size, departure.grew = 0.0, 1, innovation, 0
    elif age:
        further = (away - departure.size) * math.copysign(1.0, departure.size)
        departure.grew += further > p.FAR_OUT * math.sqrt(2 * bank.noise[FALLBACK] * work.variance)
        departure.age = (age + 1) % p.LONGEST_DEPARTURE
        departure.size = away if abs(away) > abs(departure.size) else departure.size
    if not far_out:
        departure.followed = work.number


@piece
def is_likely_burst(channel: Record) -> bool:
    """If so, the estimate stays on the track. Readings that have gone on further are followed by the third."""
    departure, age = channel.departure, int(channel.departure.age)
    longest = p.LONGEST_BURST if channel.sensor.tick < p.SLOW_READINGS else p.SETTLED - 1
    if not 1 < age <= longest or (age > 2 and departure.grew):
        return False
    # The more bursts have come back, the larger the next may be.
    return abs(departure.size) < p.PRECEDENT_MARGIN * departure.returns[age] * departure.largest


@piece
def is_settled(channel: Record, work: Record) -> bool:
    """Whether this reading is on the track, or has been away from it for long enough to count in the rate."""
    departure, needed = channel.departure, p.SETTLED
    unprecedented = abs(departure.size) > p.PRECEDENT_MARGIN * departure.largest
    if channel.sensor.tick >= p.SLOW_READINGS:
        needed = p.SETTLED_IF_SLOW if unprecedented else p.SETTLED - (departure.grew > 0)
    elif departure.returns[2] and not unprecedented and departure.grew < 2:
        # Readings that grew only once may be a blunder before a burst.
        needed = p.LONGEST_BURST + 1
    return work.number <= p.FIRST_ONSET or not (work.weight < 0.5 or 0 < departure.age < needed)
