"""New explanations: that the signal stepped, bent or came back, or that the noise or the stiffness changed.

Each is a copy of the leading lane with one thing made uncertain, and a weight equal to the chance of that
change. A reading far out gets a step, a bend and a new noise, each with a tail as heavy as the blunder's. So
their odds against a blunder are the same at ten sigma and at a million, and the next reading decides.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.models import LINE, PRECISION, STILL
from stillmark.estimation.tracker.state import (
    BENDS,
    FALLBACK,
    KEPT,
    LANE_FIELDS,
    NOISES,
    STEPS,
    TUNINGS,
    Record,
)

FAR_OUT = 3.5
"""Sizes are in sigmas."""
STEP_SIGMAS = 5.0
"""The size of an ordinary step."""
BEND_SIGMAS = (0.03, 0.12)
"""Ordinary changes of rate, in a tick. They are tried in turn."""

# Chances in a tick, and how many readings pass between challengers that no reading has provoked.
BEND_HAZARD = 1.3e-4
BEND_EVERY = 12
NOISE_HAZARD = 2e-4
FAR_NOISE_HAZARD = 1e-3
NOISE_EVERY = 8
TUNING_HAZARD = 1e-3
TUNING_EVERY = 24
TUNING_FACTOR = 3.0

# While the readings are away from where they were.
UPSET_HAZARD = 0.02
RETURN_HAZARD = 0.05
LONGEST_UPSET = 14


@piece
def copy_lane(bank: Record, source: int, target: int) -> None:
    for field in range(LANE_FIELDS):
        bank.table[field, target] = bank.table[field, source]


@piece
def challenge(channel: Record, work: Record) -> None:
    """Start this reading's challengers. They have no vote until the next, so one blunder moves nothing."""
    bank, habits = channel.bank, channel.habits
    leader, number = int(habits.leader), int(work.number)
    spread = bank.p00[leader] + bank.noise[leader] * work.variance
    miss = work.value - bank.signal[leader]
    far_out = miss * miss > FAR_OUT**2 * spread
    exposure = min(max(work.ticks, 0.2), 20.0)

    if habits.fallback_age and bank.noise[leader] > 9 * bank.noise[FALLBACK]:
        # A step with a ragged edge looks at first like wild noise. Try it again, with the noise now seen.
        lane = _recruit(bank, work, FALLBACK, leader, STEPS, BENDS)
        change = work.value - channel.kept.values[(number - 1) % KEPT]
        if change * change > 2 * bank.noise[lane] * work.variance:
            bank.noise[lane], bank.noise_count[lane] = change * change / (2 * work.variance), 2.0
        _step(bank, work, lane, UPSET_HAZARD)
    else:
        lane = _recruit(bank, work, leader, leader, STEPS, BENDS)
        _step(
            bank,
            work,
            lane,
            UPSET_HAZARD if far_out and habits.fallback_age else habits.step_hazard * exposure,
        )

    if far_out:
        lane = _recruit(bank, work, leader, leader, BENDS, NOISES)
        _bend(bank, work, lane, miss, spread, BEND_HAZARD * exposure)
    elif work.ticks > BEND_EVERY or number % BEND_EVERY == 0:
        sigmas = BEND_SIGMAS[number // BEND_EVERY % 2] * work.ticks
        lane = _recruit(bank, work, leader, leader, BENDS, NOISES)
        _bend(
            bank,
            work,
            lane,
            0.0,
            sigmas**2 * bank.noise[lane] * work.usual_variance,
            BEND_HAZARD * BEND_EVERY,
        )

    _challenge_noise(bank, habits, work, miss * miss / spread)
    if number % TUNING_EVERY == 0 and bank.model[leader] != STILL and bank.model[leader] != LINE:
        lane = _recruit(bank, work, leader, leader, TUNINGS, FALLBACK)
        factor = TUNING_FACTOR if number // TUNING_EVERY % 2 else 1 / TUNING_FACTOR
        bank.tuning[lane] = min(max(bank.tuning[lane] * factor, 1e-3), 1e3)
        bank.weight[lane] = TUNING_HAZARD * TUNING_EVERY
    _keep_fallback(bank, habits, work, far_out)


@piece
def _recruit(bank: Record, work: Record, parent: int, leader: int, first: int, end: int) -> int:
    """Copy the parent over the weakest lane of a range."""
    lane, least = first, math.inf
    for i in range(first, end):
        if bank.weight[i] < least and work.vote[i] and i != leader:
            lane, least = i, bank.weight[i]
    copy_lane(bank, parent, lane)
    work.vote[lane] = 0.0
    return lane


@piece
def _step(bank: Record, work: Record, lane: int, hazard: float) -> None:
    """The size's prior is Normal(0, V), moved out to meet a larger miss at a price of V / miss²."""
    miss = work.value - bank.signal[lane]
    bank.noise[lane] = max(bank.noise[lane], (PRECISION * work.value) ** 2)
    variance = STEP_SIGMAS**2 * (bank.p00[lane] + bank.noise[lane] * work.variance)
    left = min(max(miss, -math.sqrt(variance)), math.sqrt(variance))
    bank.weight[lane] = hazard * variance / max(variance, miss * miss)
    bank.signal[lane] = work.value - left
    bank.p00[lane] += variance
    bank.size[lane], bank.size_variance[lane] = miss - left, variance
    bank.c0[lane], bank.c1[lane], bank.c2[lane] = variance, 0.0, 0.0
    bank.earlier_step[lane] = bank.step_number[lane]
    bank.step_number[lane], bank.step_time[lane] = work.number, work.time


@piece
def _bend(bank: Record, work: Record, lane: int, miss: float, variance: float, hazard: float) -> None:
    """The rate changed at the last reading, by enough to have moved the signal by `miss`, or by √variance."""
    bank.weight[lane] = hazard
    if miss:
        widened = min(miss * miss, 1e8 * variance)
        bank.weight[lane] *= FAR_OUT * math.sqrt(variance) * math.sqrt(widened) / (miss * miss)
        variance = widened
    bank.signal[lane] += miss
    bank.rate[lane] += miss / work.days
    bank.p00[lane] += variance
    bank.p01[lane] += variance / work.days
    bank.p11[lane] += variance / work.days**2
    bank.model[lane] += LINE if bank.model[lane] < LINE else 0
    bank.bend_time[lane] = work.time


@piece
def _challenge_noise(bank: Record, habits: Record, work: Record, z2: float) -> None:
    """Propose the noise that one far reading suggests, or that the last few do."""
    leader = int(habits.leader)
    habits.recent_misses += min(z2, FAR_OUT**2) if work.credence else 1.0
    ratio, count, chance = 1.0, 1.0, 0.0
    if work.number % NOISE_EVERY == 0:
        ratio, count, chance = (
            max(habits.recent_misses / NOISE_EVERY, 1e-4),
            NOISE_EVERY,
            NOISE_HAZARD * NOISE_EVERY,
        )
        habits.recent_misses = 0.0
    if z2 > FAR_OUT**2:
        # The chance is kept low at sizes where the noise would hide a step for a few readings.
        ratio, count, chance = z2, 1.0, FAR_NOISE_HAZARD * FAR_OUT / math.sqrt(z2) * min(0.1 + z2 / 900, 1.0)
    if not 0.5 < ratio < 2:
        lane = _recruit(bank, work, leader, leader, NOISES, TUNINGS)
        bank.noise[lane] *= ratio
        bank.noise_count[lane], bank.weight[lane] = count, chance


@piece
def _keep_fallback(bank: Record, habits: Record, work: Record, far_out: bool) -> None:
    """The fallback is the leader as it was before the readings left it. If they return, little is lost."""
    leader = int(habits.leader)
    if habits.fallback_age:
        spread = bank.p00[FALLBACK] + bank.noise[FALLBACK] * work.variance
        returned = (work.value - bank.signal[FALLBACK]) ** 2 < 9 * spread
        if returned and habits.fallback_age > 1:
            bank.weight[_recruit(bank, work, FALLBACK, leader, STEPS, BENDS)] = RETURN_HAZARD
        habits.fallback_age = 0 if returned else (habits.fallback_age + 1) % LONGEST_UPSET
    elif far_out:
        copy_lane(bank, leader, FALLBACK)
        bank.weight[FALLBACK], habits.fallback_age = 0.0, 1
