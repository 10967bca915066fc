"""The order of work for one reading."""

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.estimation.tracker.challengers import challenge
from stillmark.estimation.tracker.changes import watch_noise, watch_rate
from stillmark.estimation.tracker.cycles import REVIEW_EVERY, learn_cycles, review_cycles, sum_cycles
from stillmark.estimation.tracker.habits import learn_habits
from stillmark.estimation.tracker.jumps import judge_jump
from stillmark.estimation.tracker.kalman import (
    REVISED_UNTIL,
    named_weight,
    predict,
    prepare,
    revise,
    reweigh_by_name,
    update,
    weigh,
)
from stillmark.estimation.tracker.levels import learn_scatter
from stillmark.estimation.tracker.mixture import summarise, summarise_motion
from stillmark.estimation.tracker.population import elect, renew
from stillmark.estimation.tracker.results import BLUNDER, EVENT_COLUMNS, WARMING_UP
from stillmark.estimation.tracker.rounding import undo_rounding
from stillmark.estimation.tracker.sensor import note_reading
from stillmark.estimation.tracker.start import FEW_CHANGES, start, start_again
from stillmark.estimation.tracker.state import (
    CHANNEL,
    CHANNEL_SIZE,
    HARMONIC,
    KEPT,
    MAX_EVENTS,
    WARM_UP,
    Record,
)
from stillmark.estimation.tracker.youth import admit_ignorance
from stillmark.times import DAY


@kernel
def track(
    settings: Rows, scratch: Rows, states: Floats, slots: Ints, times: Ints, readings: Floats,
    numbers: Floats, flags: Ints, events: Floats, first: int,
) -> tuple[int, int]:  # fmt: skip
    """Take the readings from `first` on, until they end or `events` is full. Returns both counts.

    `readings` has a row of values and a row of stated sigmas, and `numbers` a row for each of COLUMNS.
    """
    options, work, found = settings[0], scratch[0], 0
    for i in range(first, len(times)):
        if found + MAX_EVENTS > len(events):
            return i, found
        state = states[slots[i]]
        channel, harmonics = state[:CHANNEL_SIZE].view(CHANNEL)[0], state[CHANNEL_SIZE:].view(HARMONIC)
        bank, habits, kept = channel.bank, channel.habits, channel.kept

        note_reading(channel, work, float(times[i]), readings[0, i], readings[1, i])
        count = int(channel.sensor.count)
        work.cycle = sum_cycles(harmonics, options, work.age)
        work.value -= work.cycle
        kept.times[count % KEPT], kept.values[count % KEPT] = work.time, work.value
        warming_up = count <= WARM_UP
        if warming_up:
            kept.variances[count] = work.variance
            start(channel, work)
        elif work.found_digit and channel.sensor.changes <= FEW_CHANGES:
            start_again(channel, work)

        for number in range(1 if warming_up else count, count + 1):
            if warming_up:
                _recall(channel, work, number)
            prepare(bank, work)
            predict(bank, work)
            if number > 1:
                challenge(channel, work)
            weigh(bank, habits, work)
            if options.weight_code >= 0:
                reweigh_by_name(bank, options, work)
            update(bank, work)
            if number <= REVISED_UNTIL:
                revise(bank, work)
            elect(bank, habits, work)
            learn_habits(bank, habits, work)

        summarise(bank, habits, work)
        summarise_motion(bank, habits, work)
        learn_cycles(channel, harmonics, options, work)
        if channel.rounding.digit:
            undo_rounding(channel, work)
        judge_jump(channel, options, work)
        learn_scatter(channel, work)
        watch_rate(channel, work)
        watch_noise(channel, work)
        renew(bank, habits, work)
        admit_ignorance(channel, work)
        if count % REVIEW_EVERY == 0 and not warming_up:
            review_cycles(channel, harmonics, options, work)

        numbers[0, i], numbers[1, i] = work.estimate, work.sigma
        numbers[2, i], numbers[3, i] = work.rate, work.rate_sigma
        numbers[4, i], numbers[7, i] = work.weight, work.noise
        numbers[5, i], numbers[6, i] = work.acceleration, work.acceleration_sigma
        flags[i] = work.flags | WARMING_UP * warming_up | BLUNDER * (work.weight < 0.5)
        if options.weight_code >= 0:
            numbers[4, i] = named_weight(options, work, int(habits.leader))
        for event in range(work.event_count):
            work.events[event, 0] = i
            for column in range(EVENT_COLUMNS):
                events[found, column] = work.events[event, column]
            found += 1
    return len(times), found


@piece
def _recall(channel: Record, work: Record, number: int) -> None:
    """Make one of the first readings the reading in hand again."""
    kept, tick = channel.kept, channel.sensor.tick
    work.number, work.time, work.value = number, kept.times[number], kept.values[number]
    work.days = max(work.time - kept.times[number - 1], 1.0) / DAY if number > 1 else tick
    work.ticks, work.variance = work.days / tick, kept.variances[number]
