"""One answer from many lanes."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.models import FIRST_CURVE, LINE
from stillmark.estimation.tracker.state import LANES, Record

NEGLIGIBLE = 4e-4
"""A lane with less of the vote has no say."""
SOFTNESS = 4.0
"""Within about this many variances of the leader, the median is a mean."""
FARTHEST = 10.0
"""No lane adds more than this many times the variance of a prediction to that of the estimate."""


@piece
def summarise(bank: Record, habits: Record, work: Record) -> None:
    """The estimates are near the mixture's medians, so that a far and unlikely lane moves nothing.

    One step of Weiszfeld's iteration leads there from the leader: a mean with each lane's vote divided by
    its distance. The sigmas are the mixture's spread about the estimates.
    """
    leader = int(habits.leader)
    centre, own = bank.signal[leader], bank.p00[leader] + 1e-6 * work.spread[leader]
    total = shift = rate = acceleration = 0.0
    for i in range(LANES):
        if work.vote[i] > NEGLIGIBLE:
            distance = bank.signal[i] - centre
            say = work.vote[i] / math.sqrt(distance * distance + SOFTNESS * (own + bank.p00[i]))
            total += say
            shift += say * distance
            rate += say * bank.rate[i]
            acceleration += say * bank.third[i] if bank.model[i] >= FIRST_CURVE else 0.0
    signal, rate, acceleration = centre + shift / total, rate / total, acceleration / total

    # A model that takes the rate or the acceleration for zero is no surer of that than the stiffest that asks.
    steady = bank.p22[FIRST_CURVE] + bank.third[FIRST_CURVE] ** 2
    total = variance = rate_variance = acceleration_variance = trust = noise = 0.0
    for i in range(LANES):
        vote = work.vote[i]
        if vote > NEGLIGIBLE:
            total += vote
            variance += vote * min(
                bank.p00[i] + (bank.signal[i] - signal) ** 2, FARTHEST * work.spread[leader]
            )
            asker = int(bank.model[i]) + LINE if bank.model[i] < LINE else i
            rate_variance += vote * ((bank.rate[asker] - rate) ** 2 + bank.p11[asker])
            if bank.model[i] >= FIRST_CURVE:
                acceleration_variance += vote * ((bank.third[i] - acceleration) ** 2 + bank.p22[i])
            else:
                acceleration_variance += vote * (acceleration**2 + steady)
            trust += vote * work.trust[i]
            noise += vote * min(bank.noise[i], 4 * bank.noise[leader])

    work.estimate, work.sigma = signal + work.cycle, math.sqrt(variance / total)
    work.rate, work.rate_sigma = rate, math.sqrt(rate_variance / total)
    work.acceleration, work.acceleration_sigma = acceleration, math.sqrt(acceleration_variance / total)
    work.weight, work.noise = min(trust / total, 1.0), math.sqrt(noise / total * work.stated_variance)
