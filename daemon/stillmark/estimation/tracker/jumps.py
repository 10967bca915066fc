"""Which steps are reported. The bank steps freely; a report begins as a suspicion, and waits for proof.

Proof comes from either of two witnesses. The medians in `levels` find what stands out from the channel's own
scatter. The bank finds steps too small for that, on a channel whose noise its models explain.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.levels import WHITE_SCATTER, WINDOW, is_edge, level, measure
from stillmark.estimation.tracker.models import FIRST_CURVE
from stillmark.estimation.tracker.results import JUMP, JUMP_SUSPECTED, JUMPED, SUSPECTED, WITHDRAWN
from stillmark.estimation.tracker.state import FALLBACK, KEPT, Record

NEAR = 5
"""Steps within this many readings are one."""
FIRST_ONSET = 4
"""Before this reading, a step cannot be told from blunders at the start."""
LONGEST_SUSPICION = 100
SUSPECT_SIGMAS = 4.0
SUSPECT_CHANCE = 0.8
PROOF_CHANCE = 0.9
LEVELS_FACTOR = 1.12
"""Real shifts have heavier tails than a normal's."""
YOUTH = 20.0
"""Readings. Until well after that the noise is ill known, and the threshold is higher."""
COLOUR = 2.0
WHITE_ALLOWANCE = 1.5
MOST_DOUBT = 3.0
WHITE_DOUBT = 4.0


@piece
def judge_jump(channel: Record, options: Record, work: Record) -> None:
    bank, jump, leader = channel.bank, channel.jump, int(channel.habits.leader)
    end = int(work.number) + 1
    work.threshold = options.threshold * (1 + YOUTH / (work.number + YOUTH))
    jump.settled = max(jump.settled, FIRST_ONSET - 1)

    step, size = int(bank.step_number[leader]), bank.size[leader]
    work.step_chance = 0.0
    if step > jump.settled or jump.number:
        for i in range(FALLBACK):
            work.step_chance += work.vote[i] if bank.step_number[i] > jump.settled else 0.0
    clear = size * size > SUSPECT_SIGMAS**2 * bank.size_variance[leader]
    if step > jump.settled and clear and work.step_chance > SUSPECT_CHANCE:
        redated = bank.earlier_step[leader] < jump.number - NEAR and 0.4 < size / jump.suspected_size < 2
        if jump.number and jump.by_bank and redated:
            jump.number, jump.onset = step, bank.step_time[leader]
        elif not jump.number or step > jump.number + NEAR:
            _suspect(channel, work, step, bank.step_time[leader], size)
            jump.by_bank = 1

    for age in (4, WINDOW):
        onset = end - age
        unclaimed = onset > jump.settled and (not jump.number or onset > jump.number + NEAR)
        if unclaimed and is_edge(channel, onset, 0.4 * work.threshold * channel.shifts.scatter):
            shift, sigma = measure(channel, work, onset, end)
            if abs(shift) > LEVELS_FACTOR * work.threshold * sigma:
                _suspect(channel, work, onset, channel.kept.times[onset % KEPT], shift)
                jump.by_bank = 0

    if jump.number:
        _decide(channel, work, end)


@piece
def _suspect(channel: Record, work: Record, number: int, time: float, size: float) -> None:
    """Open a suspicion. One that is open already is decided first, on the readings that it had."""
    jump = channel.jump
    if jump.number:
        if number - jump.number < WINDOW and abs(jump.suspected_size + size) < 0.5 * abs(jump.suspected_size):
            _close(jump, work, 0.0, 0.0, 0.0)  # an excursion, and this is its end
            jump.settled = number + 1
            return
        earlier, sigma = _proof(channel, work, number)
        _close(jump, work, earlier, sigma, work.estimate - size)
    jump.number, jump.onset, jump.suspected_onset, jump.suspected_size = number, time, time, size
    jump.suspected_number = number
    report(work, SUSPECTED, time, size, 0.0, 0.0, 0.0)


@piece
def _decide(channel: Record, work: Record, end: int) -> None:
    jump = channel.jump
    onset = int(jump.number)
    age = end - onset
    if 3 < age <= WINDOW + NEAR:
        # The readings are back if the last three are nearer the old level, by more than their noise.
        shift = level(channel, work, end - 3, end) - level(channel, work, max(onset - 5, 1), onset)
        lost = abs(jump.suspected_size) * (1 - shift / jump.suspected_size)
        if abs(shift) < 0.3 * abs(jump.suspected_size) and (
            lost > 5 * channel.shifts.scatter or work.step_chance < 0.05
        ):
            _close(jump, work, 0.0, 0.0, 0.0)
            jump.settled = end - 3
            return
    size, sigma = _proof(channel, work, end) if age >= WINDOW else (0.0, 0.0)
    if size or age > LONGEST_SUSPICION or (age > WINDOW + NEAR and work.step_chance < 0.01):
        _close(jump, work, size, sigma, work.estimate)
    else:
        work.flags |= JUMP_SUSPECTED


@piece
def _proof(channel: Record, work: Record, end: int) -> tuple[float, float]:
    """The size and sigma of the suspected jump, or zeros if neither witness vouches for it."""
    bank, leader, onset = channel.bank, int(channel.habits.leader), int(channel.jump.number)
    shift, scatter = (
        measure(channel, work, onset, end) if work.number - onset < WINDOW + NEAR else (0.0, math.inf)
    )
    size = bank.size[leader] if abs(bank.step_number[leader] - onset) <= NEAR else 0.0
    variance = bank.size_variance[leader]
    if abs(shift) > LEVELS_FACTOR * work.threshold * scatter:
        agreed = size and abs(size - shift) < 3 * scatter
        return (size, math.sqrt(variance)) if agreed else (shift, scatter)

    # Scatter beyond that of white noise does not average out. On a curve much of it is the curve itself.
    noise, digit = bank.noise[leader] * work.usual_variance, channel.rounding.digit
    white = WHITE_SCATTER**2 * noise
    coloured = COLOUR * max(channel.shifts.scatter**2 - WHITE_ALLOWANCE * white, 0.0)
    doubt = min(
        coloured,
        variance if bank.model[leader] >= FIRST_CURVE else MOST_DOUBT * variance + WHITE_DOUBT * white,
    )
    last_digit = abs(size) < 1.2 * digit and noise < 0.3 * digit * digit  # a slow drift would do that too
    if (
        work.step_chance > PROOF_CHANCE
        and size * size > work.threshold**2 * (variance + doubt)
        and not last_digit
    ):
        return size, math.sqrt(variance)
    return 0.0, 0.0


@piece
def _close(jump: Record, work: Record, size: float, sigma: float, after: float) -> None:
    """As a jump of this size; with none, as withdrawn."""
    jump.settled = max(jump.settled, jump.number, jump.suspected_number)
    if size:
        report(work, JUMPED, jump.onset, size, sigma, after - size, after)
        work.flags |= JUMP
        jump.last, jump.settled = jump.number, max(jump.settled, jump.number + NEAR)
    else:
        report(work, WITHDRAWN, jump.suspected_onset, jump.suspected_size, 0.0, 0.0, 0.0)
    jump.number = 0
