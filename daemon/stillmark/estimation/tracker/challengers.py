"""New explanations: that the signal stepped, bent or came back, or that the noise changed.

Each is a copy of the leading lane with one thing made uncertain, and a weight equal to the chance of that
change. A reading far out gets all of them, each with a tail as heavy as the blunder's. So their odds
against a blunder are the same at ten sigma and at a million, and the next reading decides.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.models import LINE
from stillmark.estimation.tracker.state import BENDS, FALLBACK, LANE_FIELDS, NOISES, STEPS, Record

STEP_SIGMAS = 5.0
"""The size of an ordinary step."""
BEND_HAZARD = 2e-4
NOISE_HAZARD = 1e-4
"""Chances in a tick."""
RETURN_CHANCE = 0.05
BEND_EVERY = 8
NOISE_EVERY = 8
BEND_SIGMAS = 0.03
"""The size of an ordinary change of rate, in a tick."""
FAR_OUT = 3.5
"""Sigmas."""
LONGEST_EXCURSION = 64


@piece
def copy_lane(bank: Record, source: int, target: int) -> None:
    for field in range(LANE_FIELDS):
        bank.table[field, target] = bank.table[field, source]


@piece
def challenge(bank: Record, habits: Record, work: Record) -> None:
    """Start this reading's challengers. They have no vote until the next, so one blunder moves nothing."""
    leader = int(habits.leader)
    noise = bank.noise[leader] * work.variance
    spread = bank.p00[leader] + noise
    miss = work.value - bank.signal[leader]
    far_out = miss * miss > FAR_OUT**2 * spread
    exposure = min(max(work.ticks, 0.2), 20.0)
    number = int(work.number)

    lane = _recruit(bank, work, leader, leader, STEPS, BENDS)
    _step(bank, work, lane, miss, STEP_SIGMAS**2 * spread, habits.step_hazard * exposure)

    if far_out or work.ticks > BEND_EVERY or number % int(BEND_EVERY) == 0:
        lane = _recruit(bank, work, leader, leader, BENDS, NOISES)
        if far_out:
            _bend(bank, work, lane, miss, spread, BEND_HAZARD * exposure)
        else:
            variance = bank.noise[leader] * work.usual_variance * (BEND_SIGMAS * work.ticks) ** 2
            _bend(bank, work, lane, 0.0, variance, BEND_HAZARD * BEND_EVERY)

    # What the last few misses say of the noise, for a change too small to look like a blunder.
    habits.recent_misses += min(miss * miss / spread, FAR_OUT**2) if work.credence else 1.0
    ratio = 1.0
    if number % NOISE_EVERY == 0:
        ratio, habits.recent_misses = max(habits.recent_misses / NOISE_EVERY, 1e-4), 0.0
    if far_out or not 0.5 < ratio < 2:
        lane = _recruit(bank, work, leader, leader, NOISES, FALLBACK)
        if far_out:
            bank.noise[lane], bank.noise_count[lane] = miss * miss / work.variance, 1.0
            bank.weight[lane] = NOISE_HAZARD * FAR_OUT * math.sqrt(spread) / abs(miss)
        else:
            bank.noise[lane], bank.noise_count[lane] = ratio * bank.noise[lane], NOISE_EVERY
            bank.weight[lane] = NOISE_HAZARD * NOISE_EVERY

    # The fallback is the leader as it was before the readings left it. If they return, little is lost.
    if habits.fallback_age:
        spread = bank.p00[FALLBACK] + bank.noise[FALLBACK] * work.variance
        returned = (work.value - bank.signal[FALLBACK]) ** 2 < 9 * spread
        if returned and habits.fallback_age > 1:
            lane = _recruit(bank, work, FALLBACK, leader, STEPS, BENDS)
            bank.weight[lane] = RETURN_CHANCE
        habits.fallback_age = 0 if returned else (habits.fallback_age + 1) % LONGEST_EXCURSION
    elif far_out:
        copy_lane(bank, leader, FALLBACK)
        bank.weight[FALLBACK], habits.fallback_age = 0.0, 1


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
def _step(bank: Record, work: Record, lane: int, miss: float, variance: float, hazard: float) -> None:
    """The size's prior is Normal(0, V), moved out to meet a larger miss at a price of V / miss²."""
    size = math.copysign(max(abs(miss) - math.sqrt(variance), 0.0), miss)
    bank.weight[lane] = hazard * variance / max(variance, miss * miss)
    bank.signal[lane] += size
    bank.p00[lane] += variance
    bank.size[lane], bank.size_variance[lane] = size, variance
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
    bank.model[lane], bank.bend_time[lane] = max(bank.model[lane], LINE), work.time
