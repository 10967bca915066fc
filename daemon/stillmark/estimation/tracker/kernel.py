"""The order of work for one reading."""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import in_place, piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.changes import watch_noise, watch_rate
from stillmark.estimation.tracker.cycles import add_season, learn_cycles, review_cycles, sum_cycles
from stillmark.estimation.tracker.departures import note_departure
from stillmark.estimation.tracker.filters import named_weight, predict, reweigh_by_name, update, weigh
from stillmark.estimation.tracker.hyperparameters import learn_hyperparameters
from stillmark.estimation.tracker.hypotheses import propose_changes
from stillmark.estimation.tracker.jumps import judge_jump
from stillmark.estimation.tracker.lurches import propose_lurch
from stillmark.estimation.tracker.median_shift import learn_scatter
from stillmark.estimation.tracker.mixture import summarise
from stillmark.estimation.tracker.quantisation import undo_rounding
from stillmark.estimation.tracker.rates import settle_rate
from stillmark.estimation.tracker.results import BLUNDER, EVENT_COLUMNS, WARMING_UP
from stillmark.estimation.tracker.sensor import note_reading
from stillmark.estimation.tracker.short_history import follow_first_run
from stillmark.estimation.tracker.small_sample import widen_sigmas
from stillmark.estimation.tracker.start import start, start_again
from stillmark.estimation.tracker.state import CHANNEL, CHANNEL_SIZE, HARMONIC, KEPT, MAX_EVENTS, Record
from stillmark.estimation.tracker.switching import normalise, switch_models
from stillmark.times import DAY

_ELEVEN_DIGITS = -1 << 16
"""Masks the last 16 bits of a float. In a sigma or a rate they say nothing, and would take a fifth of the store."""


@in_place
def track(
    settings: Rows, scratch: Rows, states: Floats, slots: Ints, times: Ints, readings: Floats,
    numbers: Floats, flags: Ints, events: Floats, first: int,
) -> tuple[int, int]:  # fmt: skip
    """Take the readings from `first` on, until they end or `events` is full. Returns both counts.

    `readings` has three rows: values, stated sigmas, and the end of the last maintenance to have begun, or NaN.
    `numbers` has a row for each of ALL_COLUMNS.
    """
    options, work, found, bits = settings[0], scratch[0], 0, numbers.view(np.int64)
    for i in range(first, len(times)):
        if found + MAX_EVENTS > len(events):
            return i, found
        state = states[slots[i]]
        channel, harmonics = state[:CHANNEL_SIZE].view(CHANNEL)[0], state[CHANNEL_SIZE:].view(HARMONIC)
        bank, kept = channel.bank, channel.kept

        work.serviced = readings[2, i] > channel.sensor.time
        note_reading(channel, options, work, float(times[i]), readings[0, i], readings[1, i])
        count = int(channel.sensor.count)
        work.cycle = sum_cycles(channel, harmonics, options, work)
        work.value -= work.cycle
        kept.times[count % KEPT], kept.values[count % KEPT] = work.time, work.value
        warming_up = count <= p.WARM_UP
        if warming_up:
            kept.variances[count] = work.variance
            start(channel, work)
        elif work.found_digit:
            start_again(channel, work)

        for number in range(1 if warming_up else count, count + 1):
            if warming_up:
                _recall(channel, work, number)
            predict(bank, work)
            if number > 1:
                propose_changes(channel, work)
                propose_lurch(channel, work)
                note_departure(channel, work)
            weigh(bank, channel.learned, work)
            if options.weight_code >= 0:
                reweigh_by_name(bank, options, work)
            update(bank, work)
            normalise(channel, work)
            learn_hyperparameters(channel, work)

        summarise(channel, work)
        learn_cycles(channel, harmonics, options, work)
        undo_rounding(channel, work)
        follow_first_run(channel, work)
        judge_jump(channel, options, work)
        learn_scatter(channel, work)
        settle_rate(channel, work)
        watch_rate(channel, work)
        add_season(harmonics, options, work)
        watch_noise(channel, work)
        flags[i] = work.flags | WARMING_UP * warming_up
        widen_sigmas(channel, work)
        flags[i] |= BLUNDER * (work.weight < 0.5)
        if options.weight_code >= 0:
            work.weight = named_weight(options, work, int(channel.leader))
        switch_models(channel, work)
        if count % p.REVIEW_EVERY == 0 and not warming_up:
            review_cycles(channel, harmonics, options, work)

        numbers[0, i], numbers[1, i] = work.estimate, work.sigma
        numbers[2, i], numbers[3, i] = work.rate, work.rate_sigma
        numbers[4, i], numbers[7, i], numbers[8, i] = work.weight, work.noise, work.cycle
        numbers[5, i], numbers[6, i] = work.acceleration, work.acceleration_sigma
        numbers[9, i], numbers[10, i] = work.proven_rate, work.proven_acceleration
        for column in range(1, len(numbers)):  # the estimate keeps every bit
            bits[column, i] &= _ELEVEN_DIGITS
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
