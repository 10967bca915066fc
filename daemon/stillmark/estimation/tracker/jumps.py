"""Which of the bank's steps are reported. The bank steps freely; a report has to wait for proof."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.results import JUMP, JUMP_SUSPECTED, JUMPED, SUSPECTED, WITHDRAWN
from stillmark.estimation.tracker.state import FALLBACK, Record

PROOF_READINGS = 9
LONGEST_SUSPICION = 100
SUSPECT_SIGMAS = 4.0
SUSPECT_CHANCE = 0.8
BLOCK = 8
SCATTERS = 0.0


@piece
def judge_jump(channel: Record, options: Record, work: Record) -> None:
    bank, jump = channel.bank, channel.jump
    leader = int(channel.habits.leader)
    number = bank.step_number[leader]
    if not jump.suspected and number <= max(jump.settled, 3):
        return
    chance = 0.0
    for i in range(FALLBACK):
        chance += work.vote[i] if bank.step_number[i] > jump.settled else 0.0
    size, variance = bank.size[leader], bank.size_variance[leader]

    if jump.suspected and number > jump.number and bank.earlier_step[leader] > jump.earlier:
        _second_step(channel, options, work)
    if not jump.suspected:
        if number > jump.settled and chance > SUSPECT_CHANCE and size * size > SUSPECT_SIGMAS**2 * variance:
            jump.suspected = jump.onset = bank.step_time[leader]
            jump.carried_size = jump.carried_variance = 0.0
            report(work, SUSPECTED, jump.onset, size, 0.0, 0.0, 0.0)
        else:
            return

    if number > jump.settled:
        jump.number, jump.earlier = number, bank.earlier_step[leader]
        jump.size, jump.variance = jump.carried_size + size, jump.carried_variance + variance
        if not jump.carried_size:
            jump.onset = bank.step_time[leader]
    age = work.number - jump.number + 1
    if (
        age >= PROOF_READINGS
        and chance > 0.95
        and abs(jump.size) > options.threshold * math.sqrt(jump.variance)
    ):
        _close(jump, work, True, work.estimate)
        jump.settled = work.number - 1
    elif chance < 0.05 or age > LONGEST_SUSPICION:
        _close(jump, work, False, 0.0)
    else:
        work.flags |= JUMP_SUSPECTED


@piece
def _second_step(channel: Record, options: Record, work: Record) -> None:
    bank, jump = channel.bank, channel.jump
    leader = int(channel.habits.leader)
    size, number = bank.size[leader], bank.step_number[leader]
    if abs(jump.size + size) < 0.5 * abs(jump.size):
        _close(jump, work, False, 0.0)
        jump.settled = number
    elif number - jump.number < 3:
        jump.carried_size, jump.carried_variance = jump.size, jump.variance
    else:
        _close(
            jump, work, abs(jump.size) > options.threshold * math.sqrt(jump.variance), work.estimate - size
        )


@piece
def _close(jump: Record, work: Record, confirmed: bool, after: float) -> None:
    if confirmed:
        report(work, JUMPED, jump.onset, jump.size, math.sqrt(jump.variance), after - jump.size, after)
        work.flags |= JUMP
    else:
        report(work, WITHDRAWN, jump.suspected, jump.size, 0.0, 0.0, 0.0)
    jump.suspected, jump.settled = 0.0, jump.number
