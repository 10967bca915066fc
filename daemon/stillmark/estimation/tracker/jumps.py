"""Which steps are reported. The bank steps freely; a report begins as a suspicion, and waits for proof.

Proof comes from either of two witnesses. The medians in `levels` find what stands out from the channel's own
scatter. The bank finds steps too small for that, on a channel whose noise its models explain.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.levels import WHITE_SCATTER, WINDOW, edge, level, measure
from stillmark.estimation.tracker.models import FIRST_CURVE, FIRST_ROUGH
from stillmark.estimation.tracker.results import JUMP, JUMP_SUSPECTED, JUMPED, SUSPECTED, WITHDRAWN
from stillmark.estimation.tracker.state import FALLBACK, KEPT, RESIDENTS, Record

NEAR = 5
"""Steps within this many readings are one."""
FIRST_ONSET = 4
"""Before this reading, a step cannot be told from blunders at the start."""
LONGEST_SUSPICION = 100
"""Readings."""
SUSPECT_SIGMAS = 4.0
LEVELS_FACTOR = 1.2
"""The medians must pass a higher threshold, since real shifts have heavier tails than a normal's."""
YOUTH = 20.0
"""Readings. Until well after that the noise is ill known, and the threshold is higher."""


@piece
def judge_jump(channel: Record, options: Record, work: Record) -> None:
    bank, jump, end = channel.bank, channel.jump, int(work.number) + 1
    work.threshold = options.threshold * (1 + YOUTH / ((jump.number or work.number) + YOUTH / 2))
    jump.settled = max(jump.settled, FIRST_ONSET - 1)
    work.step_chance = 0.0
    if jump.number or bank.step_number[int(channel.habits.leader)] > jump.settled:
        for i in range(FALLBACK):
            work.step_chance += work.vote[i] if bank.step_number[i] > jump.settled else 0.0

    onset, time, size = _ask_bank(channel, work)
    by_bank = onset > 0
    if not by_bank:
        onset, size = _ask_readings(channel, work, end)
        time = channel.kept.times[onset % KEPT]
    if onset and jump.number:  # the open suspicion is decided first, on the readings that it had
        if onset - jump.number < WINDOW and _is_back(channel, work, max(onset, end - 3), end):
            _close(jump, work, 0.0, 0.0, 0.0)
            jump.settled = jump.last = end - 1
            return
        earlier, sigma = _proof(channel, work, onset)
        _close(jump, work, earlier, sigma, work.estimate - size)
    if onset:
        jump.number = jump.suspected_number = onset
        jump.onset = jump.suspected_onset = time
        jump.suspected_size, jump.by_bank = size, by_bank
        report(work, SUSPECTED, time, size, 0.0, 0.0, 0.0)
    if jump.number:
        _decide(channel, work, end)
    else:
        jump.rate_before += (work.rate - jump.rate_before) / 5


@piece
def _sure(work: Record) -> float:
    """How much of the vote a step needs: half at the most eager setting, and 0.85 at the default."""
    return min(max(0.25 * work.threshold - 0.5, 0.5), 0.9)


@piece
def _caution(work: Record) -> float:
    """At the start, the noise is known only from the few readings before the step."""
    return 1 + 40 / max(work.number - 3, 1.0) ** 3


@piece
def _is_new(jump: Record, onset: int) -> bool:
    return onset > jump.settled and (
        not jump.number or onset > max(jump.number + NEAR, jump.suspected_number)
    )


@piece
def _ask_bank(channel: Record, work: Record) -> tuple[int, float, float]:
    """The number, time and size of a clear new step; or zeros. One already suspected may get a better date."""
    bank, jump, leader = channel.bank, channel.jump, int(channel.habits.leader)
    step, size = int(bank.step_number[leader]), bank.size[leader]
    if work.step_chance <= _sure(work):
        return 0, 0.0, 0.0
    sigmas = min(SUSPECT_SIGMAS, 0.8 * work.threshold) * _caution(work)
    clear = size * size > sigmas**2 * bank.size_variance[leader]
    if clear and step > max(jump.settled, work.number - LONGEST_SUSPICION):
        instead = bank.earlier_step[leader] < jump.number - NEAR and 0.4 < size / jump.suspected_size < 2
        if jump.number and jump.by_bank and instead:
            jump.number, jump.onset = step, bank.step_time[leader]
        elif _is_new(jump, step):
            return step, bank.step_time[leader], size
        elif size / jump.suspected_size < -1.5:  # blunders came just before it
            jump.number, jump.onset, jump.suspected_size = step, bank.step_time[leader], size
    return 0, 0.0, 0.0


@piece
def _ask_readings(channel: Record, work: Record, end: int) -> tuple[int, float]:
    """The number and size of a step that the bank has followed in some other way; or zeros."""
    bank, away = channel.bank, int(channel.habits.fallback_age)
    if 2 <= away <= 3 and _is_new(channel.jump, end - away):
        size = work.estimate - work.cycle - bank.signal[FALLBACK]
        sigmas = SUSPECT_SIGMAS * _caution(work)
        if size * size > sigmas**2 * (work.spread[FALLBACK] + (work.sigma**2 if away == 2 else 0.0)):
            return end - away, size
    # Until the scatter has been learned, the flank of a strong cycle stands out as a step does.
    abrupt = 0.2 if work.number > 6 * WINDOW else 0.5
    for age in (4, WINDOW):
        least = 0.4 * work.threshold * channel.shifts.scatter
        move = edge(channel, end - age, least) if _is_new(channel.jump, end - age) else 0.0
        if move:  # else it is not worth measuring
            shift, sigma = measure(channel, work, end - age, end)
            if abs(shift) > LEVELS_FACTOR * work.threshold * sigma and move / shift > abrupt:
                return end - age, shift
    return 0, 0.0


@piece
def _decide(channel: Record, work: Record, end: int) -> None:
    jump = channel.jump
    age = end - jump.number
    if age > 3 and _is_back(channel, work, end - 3, end):
        _close(jump, work, 0.0, 0.0, 0.0)
        jump.settled = jump.last = end - 1
        return
    size, sigma = _proof(channel, work, end) if age >= WINDOW else (0.0, 0.0)
    if size or age > LONGEST_SUSPICION or (age > WINDOW + NEAR and work.step_chance < 0.01):
        _close(jump, work, size, sigma, work.estimate)
    else:
        work.flags |= JUMP_SUSPECTED


@piece
def _is_back(channel: Record, work: Record, first: int, end: int) -> bool:
    """Whether these readings have returned to the level before the suspected jump, by more than their noise."""
    onset, size = int(channel.jump.number), abs(channel.jump.suspected_size)
    if end - onset > KEPT - 5:
        return False
    shift = abs(level(channel, work, first, end) - level(channel, work, max(onset - 5, 1), onset))
    scatter = max(channel.shifts.scatter, 1e-6 * size)
    return shift < min(0.3 * size, 7 * scatter) and (size - shift > 5 * scatter or work.step_chance < 0.05)


@piece
def _proof(channel: Record, work: Record, end: int) -> tuple[float, float]:
    """The size and sigma of the suspected jump, or zeros if neither witness vouches for it."""
    bank, jump, leader = channel.bank, channel.jump, int(channel.habits.leader)
    size, variance = bank.size[leader], bank.size_variance[leader]
    if abs(bank.step_number[leader] - jump.number) > NEAR or size * jump.suspected_size < 0:
        size = 0.0
    if work.number - jump.number < WINDOW + NEAR:
        shift, scatter = measure(channel, work, int(jump.number), end)
        if abs(shift) > LEVELS_FACTOR * work.threshold * scatter:
            return (
                (size, math.sqrt(variance)) if size and abs(size - shift) < 3 * scatter else (shift, scatter)
            )

    noise, digit = bank.noise[leader] * work.usual_variance, channel.rounding.digit
    last_digit = abs(size) < 1.2 * digit and noise < 0.3 * digit * digit  # a slow drift would do that too
    clear = size * size > work.threshold**2 * (variance + _doubt(channel, work, variance, noise))
    return (
        (size, math.sqrt(variance))
        if clear and work.step_chance > _sure(work) and not last_digit
        else (0.0, 0.0)
    )


@piece
def _doubt(channel: Record, work: Record, variance: float, noise: float) -> float:
    """The variance to add to the bank's own for a step, on account of what its models leave out."""
    merit, rough, total = channel.habits.merit, 0.0, 1e-9
    for i in range(RESIDENTS):
        total += merit[i]
        rough += merit[i] if FIRST_ROUGH <= i < FIRST_CURVE else 0.0
    # Scatter beyond that of white noise does not average out. On a channel known to be rough, none does.
    white, scatter = WHITE_SCATTER**2 * noise, channel.shifts.scatter**2
    coloured = max(2 * (scatter - 1.5 * white), min(3 * rough / total, 1.0) * scatter - variance, 0.0)
    # Scatter far beyond what the leader is unsure of is a movement that it follows.
    coloured /= 1 + (coloured / (3.5 * (variance + white))) ** 2
    # A bend that is dated a reading late leaves a step.
    return coloured + ((work.rate - channel.jump.rate_before) * channel.sensor.tick) ** 2


@piece
def _close(jump: Record, work: Record, size: float, sigma: float, after: float) -> None:
    """As a jump of this size; with none, as withdrawn. No later event has this onset, so ids are unique."""
    jump.settled = max(jump.settled, jump.number, jump.suspected_number)
    if size:
        report(work, JUMPED, jump.onset, size, sigma, after - size, after)
        work.flags |= JUMP
        jump.last, jump.settled = jump.number, max(jump.settled, jump.number + NEAR)
    else:
        report(work, WITHDRAWN, jump.suspected_onset, jump.suspected_size, 0.0, 0.0, 0.0)
    jump.number = 0
