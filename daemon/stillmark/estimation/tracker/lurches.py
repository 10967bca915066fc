"""Uneven movement in one direction, as a real slope's.

Blunders scatter to both sides and in any order, but the ground goes on the way that it began. In this model it
pauses, or moves ahead by u. With m the size of its last moves, log u has a Laplace density, wider below m:

    f(u) = 1 / (3 √(u m))  for u < m,        f(u) = m / (3 u²)  beyond

So a reading far ahead is followed, where every other model takes it for a blunder. It is an innovation outlier,
not an additive one (Fox 1972).
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.filters import innovation_variance
from stillmark.estimation.tracker.hypotheses import copy_hypothesis
from stillmark.estimation.tracker.models import LURCH
from stillmark.estimation.tracker.state import Record


@piece
def propose_lurch(channel: Record, work: Record) -> None:
    """Carry on the lurch in hand, or begin one at a reading far out if that is the more probable."""
    bank, leader = channel.bank, int(channel.leader)
    work.lurched = 0
    carried = _carry_on(bank, work, channel.departure) if bank.weight[LURCH] else 0.0
    sigma, move = math.sqrt(innovation_variance(bank, work, leader)), work.value - bank.signal[leader]
    if leader == LURCH or abs(move) < p.FAR_OUT * sigma:
        return
    # Ground that has just lurched is apt to lurch again, the same way. Else it has no say until the next reading.
    again = channel.learned.lurch_hazard * math.copysign(1.0, move)
    density = max(again, p.LURCH_HAZARD) * _density(abs(move), p.USUAL_STEP * sigma)
    if density > carried:
        copy_hypothesis(bank, leader, LURCH)
        bank.model[LURCH], bank.bend_time[LURCH], bank.x2[LURCH] = LURCH, work.time, 0.0
        bank.noise[LURCH] = max(bank.noise[LURCH], (p.PRECISION * work.value) ** 2)
        _follow(bank, work, bank.rate[leader] + move / work.days, density)
        is_alike = abs(move) < p.WIDEST_BLUNDERS * channel.learned.lurch_size
        work.posterior[LURCH] = again > p.LURCH_HAZARD and is_alike


@piece
def _density(move: float, usual: float) -> float:
    return 1 / (3 * math.sqrt(move * usual)) if move < usual else usual / (3 * move * move)


@piece
def _carry_on(bank: Record, work: Record, departure: Record) -> float:
    """Returns the weight times the density of the reading as a move; 0 if it is none."""
    rate = bank.rate[LURCH]
    usual, sigma = abs(rate) * work.days, math.sqrt(2 * bank.noise[LURCH] * work.variance)
    bank.signal[LURCH] -= rate * work.days
    move = (work.value - bank.signal[LURCH]) * math.copysign(1.0, rate)
    rate += (math.copysign(max(move, 0.0), rate) / work.days - rate) / p.LURCH_RATE_MEMORY
    if move < sigma:  # a pause, or a blunder behind
        bank.rate[LURCH], bank.p00[LURCH], bank.p01[LURCH] = rate, sigma * sigma / 2, 0.0
        bank.weight[LURCH] *= p.LURCH_PAUSES
        return 0.0
    # One wild reading must move nothing, even here. The third of a growing run may go much further.
    before = abs(departure.size) if 0 < departure.age < 3 else max(usual, sigma)
    wild = p.DWARFS * before * (p.GROWTH if departure.age == 2 and departure.grew else 1)
    if move > wild and work.number > departure.wild + 1:
        bank.p00[LURCH], departure.wild = before * before, work.number
        return 0.0
    work.lurched = move > p.FAR_OUT * sigma
    if departure.age == 1 and move > p.PRECEDENT_MARGIN * departure.largest:
        usual = max(usual, move)  # a blunder so large is as unheard of as the move
    density = bank.weight[LURCH] * (1 - p.LURCH_PAUSES) * _density(move, max(usual, sigma))
    _follow(bank, work, rate, density)
    return density


@piece
def _follow(bank: Record, work: Record, rate: float, density: float) -> None:
    """Put the prediction on the reading, with the weight that `weigh` will turn into this density."""
    bank.signal[LURCH], bank.rate[LURCH] = work.value, rate
    bank.p00[LURCH], bank.p11[LURCH] = (rate * work.days) ** 2, rate * rate / p.LURCH_RATE_MEMORY**2
    bank.p01[LURCH] = bank.p02[LURCH] = bank.p12[LURCH] = bank.p22[LURCH] = 0.0
    bank.c0[LURCH] = bank.c1[LURCH] = bank.c2[LURCH] = 0.0
    bank.weight[LURCH] = density * math.sqrt(2 * math.pi * innovation_variance(bank, work, LURCH))
    bank.noise_count[LURCH] = p.MEMORY  # a move tells nothing of the noise
