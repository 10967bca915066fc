"""One answer from many hypotheses."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import models as m
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.departures import is_likely_burst
from stillmark.estimation.tracker.filters import slope_variance
from stillmark.estimation.tracker.state import FALLBACK, HYPOTHESES, Record


@piece
def summarise(channel: Record, work: Record) -> None:
    bank, leader = channel.bank, int(channel.leader)
    work.held = is_likely_burst(channel)
    if work.held:
        work.estimate, work.sigma = bank.signal[FALLBACK] + work.cycle, math.sqrt(bank.p00[FALLBACK])
        work.weight, work.noise = 0.0, math.sqrt(bank.noise[FALLBACK] * work.stated_variance)
    else:
        _summarise_signal(bank, work, leader)
    _summarise_motion(bank, work, leader)


@piece
def _signal(bank: Record, i: int) -> tuple[float, float]:
    """Its mean and variance. Wander that lasts only a few readings is more likely the sensor's than the ground's."""
    if m.DECAY[int(bank.model[i])] < 1 / p.BRIEFEST_WANDER:
        return bank.signal[i], bank.p00[i]
    variance = max(bank.p00[i] - 2 * bank.p02[i] + bank.p22[i], 0.0)
    return bank.signal[i] - bank.x2[i], variance + p.WANDER_DOUBT * bank.x2[i] ** 2


@piece
def _summarise_signal(bank: Record, work: Record, leader: int) -> None:
    """The mean and the spread of the mixture, in which a far and unlikely hypothesis has little say."""
    centre, near = _signal(bank, leader)[0], bank.p00[leader] + p.TRACE * work.innovation_variance[leader]
    total = says = shift = inlier = noise = 0.0
    for i in range(HYPOTHESES):
        posterior = work.posterior[i]
        if posterior > p.NEGLIGIBLE:
            distance = _signal(bank, i)[0] - centre
            say = posterior / math.sqrt(distance * distance + p.NEAR * (near + bank.p00[i]))
            total, says, shift = total + posterior, says + say, shift + say * distance
            inlier += posterior * work.inlier[i]
            noise += posterior * min(bank.noise[i], p.NEAR * bank.noise[leader])
    signal, variance, farthest = centre + shift / says, 0.0, p.FAR_OUT**2 * work.innovation_variance[leader]
    for i in range(HYPOTHESES):
        if work.posterior[i] > p.NEGLIGIBLE:
            # An unlikely one is no part of a 95% interval, and must not swamp a long record's tiny variance.
            is_likely = work.posterior[i] > p.UNLIKELY / 2
            limit = farthest if is_likely else min(farthest, p.WIDEST * bank.p00[leader])
            mean, own = _signal(bank, i)
            variance += work.posterior[i] * min(own + (mean - signal) ** 2, limit)
    if m.ALPHA[int(bank.model[leader])]:
        variance *= p.CREEP_MARGIN
    work.estimate, work.sigma = signal + work.cycle, math.sqrt(variance / total)
    work.weight, work.noise = min(inlier / total, 1.0), math.sqrt(noise / total * work.stated_variance)


@piece
def _summarise_motion(bank: Record, work: Record, leader: int) -> None:
    """A supple model's rate and acceleration are wilder than a stiff one's by orders of magnitude.

    So their means count each posterior squared, and divided by its distance from the leader as for a median.
    Their spreads limit what any one hypothesis can add.
    """
    work.rate, work.acceleration = bank.rate[leader], 0.0
    own, hidden = _mean_squares(bank, work, leader)[0], _hidden_rate(bank, work, leader)
    if bank.model[leader] == m.STILL:  # its twin may have lost the past to a bend that came to nothing
        own = min(own, p.FAR_OUT**2 * slope_variance(work, bank.p00[leader], bank.noise[leader]))
    own = max(own, hidden, p.TINY)

    total = rate = acceleration = 0.0
    for i in range(HYPOTHESES):
        if work.posterior[i] > p.RIVAL * work.posterior[leader]:
            say, distance = work.posterior[i] ** 2, bank.rate[i] - bank.rate[leader]
            if distance * distance > p.FAR_OUT**2 * own:
                say *= p.FAR_OUT * math.sqrt(own) / abs(distance)
            total, rate = total + say, rate + say * bank.rate[i]
            acceleration += say * bank.x2[i] if m.ACCELERATES[int(bank.model[i])] else 0.0
    work.rate, work.acceleration = rate / total, acceleration / total

    rate_limit = own + (bank.rate[leader] - work.rate) ** 2
    acceleration_limit = _mean_squares(bank, work, leader)[1]
    rate_variance = acceleration_variance = 0.0
    for i in range(HYPOTHESES):
        if work.posterior[i] > p.NEGLIGIBLE:
            of_rate, of_acceleration = _mean_squares(bank, work, i)
            rate_variance += work.posterior[i] * min(of_rate, rate_limit * (1 if i == leader else p.WILDEST))
            acceleration_variance += work.posterior[i] * min(of_acceleration, p.WILDEST * acceleration_limit)
    work.rate_sigma = math.sqrt(max(rate_variance, hidden))
    work.acceleration_sigma = math.sqrt(acceleration_variance)


@piece
def _hidden_rate(bank: Record, work: Record, i: int) -> float:
    """A variance. However sure a model began, its random walk hides any rate that has moved the signal less."""
    walk = m.SIGNAL_NOISE[int(bank.model[i])] * bank.noise[i] * work.usual_variance
    return walk * work.number / work.age**2 if work.age else 0.0


@piece
def _mean_squares(bank: Record, work: Record, i: int) -> tuple[float, float]:
    """About the estimates. A model that takes a state for zero asks one that estimates it."""
    model = int(bank.model[i])
    moving, curving = model + m.LINE if model < m.LINE else i, i if m.ACCELERATES[model] else m.FIRST_CURVE
    return (
        bank.p11[moving] + (bank.rate[moving] - work.rate) ** 2,
        bank.p22[curving] + (bank.x2[curving] - work.acceleration) ** 2,
    )
