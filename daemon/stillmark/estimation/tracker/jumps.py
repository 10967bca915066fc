"""Which steps are jumps. The bank steps freely; a jump begins as a suspicion, and waits for proof.

Proof comes from either of two tests. The median shift test finds what stands out from the channel's own scatter.
The bank finds steps too small for that, on a channel whose noise its models explain.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.median_shift import level, measure
from stillmark.estimation.tracker.results import JUMP, JUMP_SUSPECTED, JUMPED, SUSPECTED, WITHDRAWN
from stillmark.estimation.tracker.slips import note_slip
from stillmark.estimation.tracker.state import KEPT, Record
from stillmark.estimation.tracker.suspicions import (
    is_probable,
    probability_of_step,
    step_in_bank,
    step_in_departure,
    step_in_medians,
)


@piece
def judge_jump(channel: Record, options: Record, work: Record) -> None:
    bank, jump = channel.bank, channel.jump
    work.threshold = options.threshold * (1 + p.SETTLING / (work.number + p.SETTLING / 2))
    jump.settled = max(jump.settled, p.FIRST_ONSET - 2)
    work.step_probability = 0.0
    if jump.number or bank.step_number[int(channel.leader)] > jump.settled:
        work.step_probability = probability_of_step(bank, work, jump.settled)
    if work.number > p.FIRST_ONSET and not work.held:
        _suspect(channel, options, work)
        if jump.number:
            _decide(channel, options, work)
        else:
            jump.rate_before += (work.rate - jump.rate_before) * (2 / p.SHIFT_WINDOW)
    work.flags |= JUMP_SUSPECTED if jump.announced else 0


@piece
def _suspect(channel: Record, options: Record, work: Record) -> None:
    jump, end = channel.jump, int(work.number) + 1
    onset, size = step_in_bank(channel, work)
    time = channel.bank.step_time[int(channel.leader)]
    if not onset:
        onset, size = step_in_departure(channel, work)
        if not onset:
            onset, size = step_in_medians(channel, work)
        time = channel.kept.times[onset % KEPT]
    if not onset:
        return
    if jump.number:  # the open suspicion is decided first, on the readings that it had
        undoes = onset - jump.number < p.SHIFT_WINDOW and abs(size) < p.TURN * abs(jump.suspected_size)
        if undoes and _is_back(channel, work, max(onset, end - p.LATEST), end):
            _come_back(channel, options, work)
            return
        earlier, sigma = _proof(channel, work, onset)
        _close(channel, options, work, earlier, sigma, work.estimate - size)
    jump.number = jump.suspected_number = onset
    jump.onset = jump.suspected_onset = time
    jump.suspected_size = size


@piece
def _decide(channel: Record, options: Record, work: Record) -> None:
    jump, end = channel.jump, int(work.number) + 1
    # An early warning is no use if it is of a size that this channel often shows, and takes back.
    if abs(jump.suspected_size) > max(p.TURN * channel.day.usual_oscillation, options.smallest_jump):
        _announce(jump, work)
    age = end - jump.number
    if age > p.LATEST and _is_back(channel, work, end - p.LATEST, end):
        _come_back(channel, options, work)
    elif age >= p.SHIFT_WINDOW:
        size, sigma = _proof(channel, work, end)
        dropped = age > p.SHIFT_WINDOW + p.ONE_JUMP and work.step_probability < p.RULED_OUT
        if size or dropped or age > p.SHORT_MEMORY:
            _close(channel, options, work, size, sigma, work.estimate)


@piece
def _is_back(channel: Record, work: Record, first: int, end: int) -> bool:
    """Whether these readings have returned to the level before the suspected jump, by more than their noise."""
    onset, size = int(channel.jump.number), abs(channel.jump.suspected_size)
    if end - onset > KEPT - p.SHIFT_WINDOW // 2:
        return False
    before = level(channel, work, max(onset - p.SHIFT_WINDOW // 2, 1), onset)
    shift = abs(level(channel, work, first, end) - before)
    scatter = max(channel.shifts.scatter, p.TRACE * size)
    undone = size - shift > p.UNDONE * scatter or work.step_probability < p.UNLIKELY
    return undone and shift < min(p.LEFT_OVER * size, 2 * p.FAR_OUT * scatter)


@piece
def _proof(channel: Record, work: Record, end: int) -> tuple[float, float]:
    """The size and sigma of the suspected jump, or zeros if neither test vouches for it."""
    bank, jump, leader = channel.bank, channel.jump, int(channel.leader)
    size, variance = bank.size[leader], bank.size_variance[leader]
    if abs(bank.step_number[leader] - jump.number) > p.ONE_JUMP or size * jump.suspected_size < 0:
        size = 0.0
    # In sunshine, shifts as abrupt as a jump come and go each day.
    precedent = p.PRECEDENT_MARGIN * min(channel.shifts.peak, channel.day.usual_oscillation)
    if work.number - jump.number < p.SHIFT_WINDOW + p.ONE_JUMP:
        shift, scatter = measure(channel, work, int(jump.number), end)
        if abs(shift) > max(p.SHIFT_FACTOR * work.threshold * scatter, precedent):
            agree = size and abs(size - shift) < p.CLIP * scatter
            return (size, math.sqrt(variance)) if agree else (shift, scatter)

    noise, digit = bank.noise[leader] * work.usual_variance, channel.quantisation.digit
    white = p.WHITE_SCATTER**2 * noise
    last_digit = abs(size) < p.ONE_DIGIT * digit and noise < p.COARSE * digit**2  # as a slow drift would do
    clear = size * size > work.threshold**2 * (variance + _unmodelled(channel, work, variance, white))
    # The part of the precedent that white noise would set averages out, as the step stands.
    unprecedented = size * size > precedent**2 - (p.PRECEDENT_MARGIN * p.FAR_OUT) ** 2 * white
    if clear and unprecedented and is_probable(work) and not last_digit:
        return size, math.sqrt(variance)
    return 0.0, 0.0


@piece
def _unmodelled(channel: Record, work: Record, variance: float, white: float) -> float:
    """The variance to add to the bank's own for a step, on account of what its models leave out."""
    # Scatter beyond that of white noise does not average out. On a channel that is often rough, none does.
    scatter, rough = channel.shifts.scatter**2, min(p.ALWAYS_ROUGH * channel.learned.roughness, 1.0)
    coloured = max(p.COLOURED * (scatter - p.SHIFT_FACTOR * white), rough * scatter - variance, 0.0)
    coloured /= 1 + (coloured / (p.FOLLOWED * (variance + white))) ** 2
    # A bend that is dated a reading late leaves a step.
    return coloured + ((work.rate - channel.jump.rate_before) * channel.sensor.tick) ** 2


@piece
def _announce(jump: Record, work: Record) -> None:
    if not jump.announced:
        report(work, SUSPECTED, jump.suspected_onset, jump.suspected_size, 0.0, 0.0, 0.0)
        jump.announced = 1


@piece
def _come_back(channel: Record, options: Record, work: Record) -> None:
    _close(channel, options, work, 0.0, 0.0, 0.0)
    channel.jump.settled = channel.jump.last = work.number
    channel.trends.jumped = 1


@piece
def _close(channel: Record, options: Record, work: Record, size: float, sigma: float, after: float) -> None:
    """As a jump of this size; with none, as withdrawn. No later event has this onset, so ids are unique."""
    jump = channel.jump
    jump.settled = max(jump.settled, jump.number, jump.suspected_number)
    if size:
        jump.last, jump.settled = jump.number, max(jump.settled, jump.number + p.ONE_JUMP)
        channel.trends.jumped = 1
        if jump.onset > channel.day.serviced_until:
            note_slip(channel.slips, jump.onset, size)
    if size and abs(size) >= options.smallest_jump:
        _announce(jump, work)
        report(work, JUMPED, jump.onset, size, sigma, after - size, after)
        work.flags |= JUMP
    elif jump.announced:
        report(work, WITHDRAWN, jump.suspected_onset, jump.suspected_size, 0.0, 0.0, 0.0)
    jump.number = jump.announced = 0
