"""Change hypotheses: that the signal stepped or bent at this reading, or that the noise changed.

Each is a copy of the leader, the most probable hypothesis, with one thing made uncertain, and a weight equal to
the hazard of that change (Harrison and Stevens 1976). It takes the place of the least probable of its kind
(Fearnhead and Liu 2007). For a reading far out, each has a tail as heavy as a blunder's. So its odds against a
blunder are the same at ten sigma and at a million, and the next reading decides.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.filters import innovation_variance
from stillmark.estimation.tracker.models import LINE, LURCH
from stillmark.estimation.tracker.state import BANK_ROWS, BENDS, FALLBACK, NOISES, STEPS, Record


@piece
def copy_hypothesis(bank: Record, source: int, target: int) -> None:
    for row in range(BANK_ROWS):
        bank.table[row, target] = bank.table[row, source]


@piece
def propose_changes(channel: Record, work: Record) -> None:
    """They have no say until the next reading, so one blunder moves nothing."""
    bank, leader, number = channel.bank, int(channel.leader), int(work.number)
    variance, innovation = innovation_variance(bank, work, leader), work.value - bank.signal[leader]
    z2 = innovation * innovation / variance
    far_out, away, lurching = z2 > p.FAR_OUT**2, channel.departure.age > 0, leader == LURCH
    exposure = min(max(work.ticks, 1 / p.LONGEST_GAP), p.LONGEST_GAP)

    if away and (lurching or bank.noise[leader] > p.FAR_OUT**2 * bank.noise[FALLBACK]):
        # A step with a ragged edge looks at first like a lurch, or like wild noise.
        _step(bank, work, spawn(channel, work, FALLBACK, STEPS, BENDS), p.AFTERSHOCK_HAZARD)
    elif not lurching:
        hazard = p.AFTERSHOCK_HAZARD if far_out and away else channel.learned.step_hazard * exposure
        _step(bank, work, spawn(channel, work, leader, STEPS, BENDS), hazard)
    if lurching:
        return

    if far_out:
        i = spawn(channel, work, leader, BENDS, NOISES)
        widened = min(z2, 1e8) * variance
        _bend(bank, work, i, innovation, widened)
        bank.weight[i] = p.BEND_HAZARD * exposure * p.FAR_OUT * math.sqrt(widened / variance) / z2
    elif work.ticks > p.BEND_EVERY or number % p.BEND_EVERY == 0:
        i = spawn(channel, work, leader, BENDS, NOISES)
        sigmas = (p.SHARP_BEND if number // p.BEND_EVERY % 2 else p.GENTLE_BEND) * work.ticks
        _bend(bank, work, i, 0.0, sigmas**2 * bank.noise[i] * work.usual_variance)
        bank.weight[i] = p.BEND_HAZARD * p.BEND_EVERY
    _propose_noise(channel, work, z2)


@piece
def spawn(channel: Record, work: Record, parent: int, first: int, end: int) -> int:
    """Copy the parent over the least probable hypothesis of a range."""
    bank, weakest, least = channel.bank, first, math.inf
    for i in range(first, end):
        if bank.weight[i] < least and work.posterior[i] and i != channel.leader:
            weakest, least = i, bank.weight[i]
    copy_hypothesis(bank, parent, weakest)
    work.posterior[weakest] = 0.0
    return weakest


@piece
def _step(bank: Record, work: Record, i: int, hazard: float) -> None:
    """The size's prior is Normal(0, V), moved out to meet a larger innovation e at a price of V / e²."""
    e = work.value - bank.signal[i]
    bank.noise[i] = max(bank.noise[i], (p.PRECISION * work.value) ** 2)
    variance = p.USUAL_STEP**2 * innovation_variance(bank, work, i)
    left = min(max(e, -math.sqrt(variance)), math.sqrt(variance))
    bank.weight[i] = hazard * variance / max(variance, e * e)
    bank.signal[i] = work.value - left
    bank.p00[i] += variance
    goes_on = work.number - bank.step_number[i] <= p.ONE_JUMP and abs(e) < p.GROWTH * abs(bank.size[i])
    if not goes_on:
        bank.step_number[i], bank.step_time[i] = work.number, work.time
        bank.size[i] = bank.size_variance[i] = bank.c0[i] = bank.c1[i] = bank.c2[i] = 0.0
    bank.size[i] += e - left
    bank.size_variance[i] += variance
    bank.c0[i] += variance


@piece
def _bend(bank: Record, work: Record, i: int, move: float, variance: float) -> None:
    """The rate changed at the last reading, by enough to have moved the signal by `move`, give or take √variance."""
    bank.signal[i] += move
    bank.rate[i] += move / work.days
    bank.p00[i] += variance
    bank.p01[i] += variance / work.days
    bank.p11[i] += variance / work.days**2
    bank.model[i] += LINE if bank.model[i] < LINE else 0
    bank.bend_time[i] = work.time


@piece
def _propose_noise(channel: Record, work: Record, z2: float) -> None:
    """The noise that one far reading suggests, or that the last few do."""
    bank, learned = channel.bank, channel.learned
    learned.innovations += min(z2, p.FAR_OUT**2) if work.informative else 1.0
    ratio, count, hazard = 1.0, 1.0, 0.0
    if work.number % p.NOISE_EVERY == 0:
        ratio, count = max(learned.innovations / p.NOISE_EVERY, 1e-4), p.NOISE_EVERY
        hazard, learned.innovations = p.NOISE_HAZARD * p.NOISE_EVERY, 0.0
    if z2 > p.FAR_OUT**2:
        ratio, count, hazard = z2, 1.0, p.NOISE_HAZARD * p.FAR_OUT / math.sqrt(z2)
    if not 0.5 < ratio < 2:
        i = spawn(channel, work, int(channel.leader), NOISES, FALLBACK)
        bank.noise[i] *= ratio
        bank.noise_count[i], bank.weight[i] = count, hazard
