"""One answer from many lanes."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.kalman import slope_variance
from stillmark.estimation.tracker.models import ALPHA, FIRST_CURVE, LINE, SIGNAL_DRIVE, STILL
from stillmark.estimation.tracker.state import LANES, Record

NEGLIGIBLE = 4e-4
"""A lane with less of the vote has no say."""
SOFTNESS = 4.0
"""Within about this many variances of the leader, the median is a mean."""
FARTHEST = 10.0
"""No lane adds more than this many times the variance of a prediction to that of the estimate."""
CREEP_MARGIN = 1.6
"""A creep law is linearised and never holds exactly, so its lanes understate their variance."""
NEAR_RATES = 9.0
"""Within about this many variances of the leader's rate, a lane has its full say."""
UNSEEN_RATE = 16.0
"""A rate whose square is more than this many variances would have unseated the still model."""
WILDEST = 60.0
"""No lane adds more than this many times the leader's variance to that of the rate or the acceleration."""


@piece
def summarise(bank: Record, habits: Record, work: Record) -> None:
    """The estimate is near the mixture's median, so that a far and unlikely lane moves nothing.

    One step of Weiszfeld's iteration leads there from the leader: a mean with each lane's vote divided by
    its distance. The sigma is the mixture's spread about the estimate.
    """
    leader = int(habits.leader)
    centre, own = bank.signal[leader], bank.p00[leader] + 1e-6 * work.spread[leader]
    total = says = shift = trust = noise = 0.0
    for i in range(LANES):
        vote = work.vote[i]
        if vote > NEGLIGIBLE:
            distance = bank.signal[i] - centre
            say = vote / math.sqrt(distance * distance + SOFTNESS * (own + bank.p00[i]))
            total, says, shift = total + vote, says + say, shift + say * distance
            trust += vote * work.trust[i]
            noise += vote * min(bank.noise[i], 4 * bank.noise[leader])
    signal, variance, farthest = centre + shift / says, 0.0, FARTHEST * work.spread[leader]
    for i in range(LANES):
        if work.vote[i] > NEGLIGIBLE:
            # An unlikely lane is no part of a 95% interval, and must not swamp a long record's tiny variance.
            limit = farthest if work.vote[i] > 0.025 else min(farthest, 1000 * bank.p00[leader])
            variance += work.vote[i] * min(bank.p00[i] + (bank.signal[i] - signal) ** 2, limit)
    if ALPHA[int(bank.model[leader])]:
        variance *= CREEP_MARGIN
    work.estimate, work.sigma = signal + work.cycle, math.sqrt(variance / total)
    work.weight, work.noise = min(trust / total, 1.0), math.sqrt(noise / total * work.stated_variance)


@piece
def summarise_motion(bank: Record, habits: Record, work: Record) -> None:
    """The rate and the acceleration. A supple lane's are wilder than a stiff one's by orders of magnitude.

    So their means count each vote squared, and divided by the lane's distance from the leader as for a median.
    Their spreads limit what any one lane can add.
    """
    leader = int(habits.leader)
    work.rate, work.acceleration = bank.rate[leader], 0.0
    own, hidden = _unsure(bank, work, leader)[0], _hidden_rate(bank, work, leader)
    if bank.model[leader] == STILL:  # its twin may have lost the past to a bend that came to nothing
        own = min(own, UNSEEN_RATE * slope_variance(work, bank.p00[leader], bank.noise[leader]))
    own = max(own, hidden, 1e-300)

    total = rate = acceleration = 0.0
    for i in range(LANES):
        if work.vote[i] > 0.03 * work.vote[leader]:
            say, distance = work.vote[i] ** 2, bank.rate[i] - bank.rate[leader]
            if distance * distance > NEAR_RATES * own:
                say *= math.sqrt(NEAR_RATES * own) / abs(distance)
            total, rate = total + say, rate + say * bank.rate[i]
            acceleration += say * bank.third[i] if bank.model[i] >= FIRST_CURVE else 0.0
    work.rate, work.acceleration = rate / total, acceleration / total

    rate_limit = own + (bank.rate[leader] - work.rate) ** 2
    acceleration_limit = _unsure(bank, work, leader)[1]
    rate_variance = acceleration_variance = 0.0
    for i in range(LANES):
        if work.vote[i] > NEGLIGIBLE:
            of_rate, of_acceleration = _unsure(bank, work, i)
            limit = rate_limit if i == leader else WILDEST * rate_limit
            rate_variance += work.vote[i] * min(of_rate, limit)
            acceleration_variance += work.vote[i] * min(of_acceleration, WILDEST * acceleration_limit)
    work.rate_sigma = math.sqrt(max(rate_variance, hidden))
    work.acceleration_sigma = math.sqrt(acceleration_variance)


@piece
def _hidden_rate(bank: Record, work: Record, lane: int) -> float:
    """A variance. However sure a lane began, its random walk hides any rate that has moved the signal less."""
    drive = SIGNAL_DRIVE[int(bank.model[lane])] * bank.tuning[lane]
    if not drive or not work.age:
        return 0.0
    return drive * bank.noise[lane] * work.usual_variance * work.number / work.age**2


@piece
def _unsure(bank: Record, work: Record, lane: int) -> tuple[float, float]:
    """Mean squares about the estimates. A model that takes a state for zero asks one that estimates it."""
    moving = int(bank.model[lane]) + LINE if bank.model[lane] < LINE else lane
    curving = FIRST_CURVE if bank.model[lane] < FIRST_CURVE else lane
    return (
        bank.p11[moving] + (bank.rate[moving] - work.rate) ** 2,
        bank.p22[curving] + (bank.third[curving] - work.acceleration) ** 2,
    )
