"""The order of work for one reading."""

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel
from stillmark.estimation.tracker.challengers import challenge
from stillmark.estimation.tracker.changes import watch_noise, watch_rate
from stillmark.estimation.tracker.cycles import REVIEW_EVERY, evaluate_cycles, learn_cycles, review_cycles
from stillmark.estimation.tracker.jumps import judge_jump
from stillmark.estimation.tracker.kalman import predict, reweigh_by_name, update, weigh
from stillmark.estimation.tracker.mixture import summarise
from stillmark.estimation.tracker.population import elect, learn_habits, renew
from stillmark.estimation.tracker.results import BLUNDER, WARMING_UP
from stillmark.estimation.tracker.sensor import note_interval, note_value, relative_variance
from stillmark.estimation.tracker.start import start
from stillmark.estimation.tracker.state import LANES, MAX_EVENTS, WARM_UP
from stillmark.times import DAY


@kernel
def track(
    settings: Rows, scratch: Rows, channels: Rows, slots: Ints, times: Ints, readings: Floats,
    numbers: Floats, flags: Ints, events: Floats, first: int,
) -> tuple[int, int]:  # fmt: skip
    options, work = settings[0], scratch[0]
    found = 0
    for i in range(first, len(times)):
        if found + MAX_EVENTS > len(events):
            return i, found
        channel = channels[slots[i]]
        bank, habits, sensor = channel.bank, channel.habits, channel.sensor
        sensor.count += 1
        count = int(sensor.count)
        work.flags = work.event_count = 0
        work.cycle = work.cycle_variance = 0.0
        work.time = float(times[i])
        work.days = note_interval(sensor, work.time)
        work.variance = relative_variance(sensor, readings[1, i])
        work.usual_variance = sensor.usual_variance
        note_value(channel, work, readings[0, i])
        tick = sensor.tick if count > 1 else 1.0

        warming_up = count <= WARM_UP
        if warming_up:
            channel.first_times[count - 1], channel.first_values[count - 1] = work.time, readings[0, i]
            channel.first_variances[count - 1] = work.variance
            start(channel, work)
            work.flags |= WARMING_UP
        else:
            evaluate_cycles(channel, options, work)
            work.value = readings[0, i] - work.cycle

        for j in range(0 if warming_up else count - 1, count):
            if warming_up:
                work.time, work.value = channel.first_times[j], channel.first_values[j]
                work.variance = channel.first_variances[j]
                work.days = max(work.time - channel.first_times[j - 1], 1.0) / DAY if j else tick
            work.number, work.ticks = j + 1, work.days / tick
            for lane in range(LANES):
                work.vote[lane] = 1.0
            predict(bank, work)
            if j:
                challenge(bank, habits, work)
            weigh(bank, habits, work)
            if options.weight_code >= 0:
                reweigh_by_name(bank, options, work)
            update(bank, work)
            elect(bank, habits, work)
            learn_habits(bank, habits, work)

        if not warming_up:
            learn_cycles(channel, options, work)
        summarise(bank, habits, work)
        if work.weight < 0.5:
            work.flags |= BLUNDER
        judge_jump(channel, options, work)
        watch_rate(channel, work)
        watch_noise(channel, work)
        renew(bank, habits, work)
        if count % REVIEW_EVERY == 0 and not warming_up:
            review_cycles(channel, options, work)

        numbers[0, i], numbers[1, i], numbers[2, i], numbers[3, i] = (
            work.estimate,
            work.sigma,
            work.rate,
            work.rate_sigma,
        )
        numbers[4, i], numbers[5, i], numbers[6, i], numbers[7, i] = (
            work.weight,
            work.acceleration,
            work.acceleration_sigma,
            work.noise,
        )
        flags[i] = work.flags
        for event in range(work.event_count):
            events[found, 0] = i
            for column in range(6):
                events[found, 1 + column] = work.events[event, column]
            found += 1
    return len(times), found
