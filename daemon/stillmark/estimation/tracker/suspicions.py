"""Finds steps worth a closer look. Each `step_in` function gives the step's reading and size, or zeros."""

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.median_shift import edge, measure
from stillmark.estimation.tracker.state import FALLBACK, KEPT, Record


@piece
def probability_of_step(bank: Record, work: Record, after: float) -> float:
    """The posterior of the hypotheses that stepped at a reading after this one."""
    probability = 0.0
    for i in range(FALLBACK):
        probability += work.posterior[i] if bank.step_number[i] > after else 0.0
    return probability


@piece
def is_probable(work: Record) -> bool:
    """A step needs half of the posterior at the most eager setting, and 0.85 at the default."""
    return work.step_probability > min(max(0.25 * work.threshold - 0.5, 0.5), 0.9)


@piece
def _sigmas(work: Record) -> float:
    """At the start, the noise is known only from the few readings before the step."""
    return min(p.SUSPECT_SIGMAS, 0.8 * work.threshold) * (1 + p.SETTLING / max(work.number - 3, 1.0) ** 3)


@piece
def _is_new(jump: Record, onset: int) -> bool:
    return onset > jump.settled and (
        not jump.number or onset > max(jump.number + p.ONE_JUMP, jump.suspected_number)
    )


@piece
def _outgrows(jump: Record, size: float) -> bool:
    return not -p.TURN < size / jump.suspected_size < p.GROWTH


@piece
def step_in_bank(channel: Record, work: Record) -> tuple[int, float]:
    """A clear new step in the leader."""
    bank, jump, leader = channel.bank, channel.jump, int(channel.leader)
    step, size = int(bank.step_number[leader]), bank.size[leader]
    recent = step > max(jump.settled, work.number - p.SHORT_MEMORY)
    is_clear = is_probable(work) and size * size > _sigmas(work) ** 2 * bank.size_variance[leader]
    is_later = step > max(jump.number, jump.suspected_number)
    if recent and is_clear and (_is_new(jump, step) or (is_later and _outgrows(jump, size))):
        return step, size
    return 0, 0.0


@piece
def step_in_departure(channel: Record, work: Record) -> tuple[int, float]:
    """The estimate has just left the track in some other way, or has gone far beyond what was suspected."""
    jump, age, end = channel.jump, int(channel.departure.age), int(work.number) + 1
    if age < 2:
        return 0, 0.0
    size = work.estimate - work.cycle - channel.bank.signal[FALLBACK]
    first = int(max(jump.number, jump.suspected_number)) + 1
    if jump.number and first < end and work.weight > 0.5 and _outgrows(jump, size):
        return max(end - age, first), size
    just_left = age <= 3 or (age <= p.LONGEST_BURST + 1 and channel.departure.returns[age - 1] > 0)
    variance = work.innovation_variance[FALLBACK] + (work.sigma**2 if age == 2 else 0.0)
    if just_left and _is_new(jump, end - age) and size * size > _sigmas(work) ** 2 * variance:
        return end - age, size
    return 0, 0.0


@piece
def step_in_medians(channel: Record, work: Record) -> tuple[int, float]:
    # Until the scatter has been learned, the flank of a strong cycle stands out as a step does.
    abrupt, end = 0.2 if work.number > 6 * p.SHIFT_WINDOW else 0.5, int(work.number) + 1
    for age in (4, p.SHIFT_WINDOW):
        least = 0.4 * work.threshold * channel.shifts.scatter
        move = edge(channel, work, end - age, least) if _is_new(channel.jump, end - age) else 0.0
        if move:  # else it is not worth measuring
            shift, sigma = measure(channel, work, end - age, end)
            undone = (channel.kept.values[(end - age) % KEPT] - work.value) / shift
            back = age < p.SHIFT_WINDOW and undone > 0.5
            if abs(shift) > p.SHIFT_FACTOR * work.threshold * sigma and move / shift > abrupt and not back:
                return end - age, shift
    return 0, 0.0
