"""What the raw readings tell of the sensor: its mean interval, its stated sigmas, and whether it is stuck."""

import math

from stillmark.compiled import piece
from stillmark.estimation.statistics import MEAN, note_interval
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.quantisation import least_noise, note_change
from stillmark.estimation.tracker.results import GOT_STUCK, STUCK
from stillmark.estimation.tracker.state import Record
from stillmark.times import DAY


@piece
def note_reading(
    channel: Record, options: Record, work: Record, time: float, value: float, sigma: float
) -> None:
    """Make this the reading in hand."""
    sensor = channel.sensor
    work.flags = work.event_count = work.found_digit = 0
    sensor.count += 1
    if sensor.count == 1:
        sensor.first_time = sensor.run_start = time
        sensor.value = value
        sensor.tick = sensor.usual_variance = sensor.usual_run = work.days = 1.0
    else:
        work.days = max(time - sensor.time, 1.0) / DAY
        note_interval(sensor.pace, work.days)
        if sensor.pace[MEAN] > 2 * sensor.tick:  # a drift from short intervals says nothing of long ones
            channel.shifts.drift, channel.shifts.count = 0.0, min(channel.shifts.count, p.SHIFT_WINDOW / 2)
        sensor.tick = sensor.pace[MEAN]
    work.number, work.time, work.value, sensor.time = sensor.count, time, value, time
    work.ticks, work.age = work.days / sensor.tick, (time - sensor.first_time) / DAY
    work.variance = work.stated_variance = _relative_variance(sensor, sigma)
    work.usual_variance = sensor.usual_variance
    _note_repeats(channel, options, work, value)
    work.floor = least_noise(channel.quantisation) / work.usual_variance


@piece
def _relative_variance(sensor: Record, sigma: float) -> float:
    """Stated sigmas weigh readings against each other. Their common factor is learned, as it is often wrong."""
    if not 0 < sigma < math.inf:
        return sensor.usual_variance
    if not sensor.first_sigma:
        sensor.first_sigma = min(max(sigma, 1e-30), 1e30)
    variance = min(max(sigma / sensor.first_sigma, 1e-6), 1e6) ** 2
    sensor.usual_variance *= (variance / sensor.usual_variance) ** (1 / min(sensor.count, p.SHORT_MEMORY))
    return variance


@piece
def _note_repeats(channel: Record, options: Record, work: Record, value: float) -> None:
    sensor = channel.sensor
    if value != sensor.value:
        note_change(channel, work, value - sensor.value)
        if not sensor.stuck or sensor.usual_run > p.OFTEN_REPEATS:
            # The length of the run in which a reading usually finds itself.
            share = sensor.run / min(sensor.count - 1, sensor.run + p.MEMORY)
            sensor.usual_run += share * (sensor.run - sensor.usual_run)
        sensor.changes += 1
        sensor.value, sensor.run, sensor.run_start, sensor.stuck = value, 0, work.time, 0
    sensor.run += 1

    # Where readings seldom repeat, a repeat says that the sensor froze, not that it grew precise or that the
    # signal is at just this value.
    lively = sensor.changes >= p.STUCK_RUN
    work.informative = 0.0 if lively and sensor.run > 2 and sensor.usual_run < p.OFTEN_REPEATS else 1.0
    if not work.informative:
        work.variance *= sensor.run
    if lively:
        frozen = sensor.run >= p.STUCK_RUN + p.STUCK_FACTOR * (sensor.usual_run - 1)
    else:  # too few changes to know what is usual: it must have stood for far longer than it varied
        varied, stood = sensor.run_start - sensor.first_time, work.time - sensor.run_start
        longest = max(options.stuck_after * DAY, p.STUCK_FACTOR * varied)
        frozen = sensor.run >= p.STUCK_RUN and stood >= longest
    if frozen and not sensor.stuck:
        sensor.stuck = 1
        report(work, GOT_STUCK, sensor.run_start, value, 0.0, 0.0, 0.0)
    if sensor.stuck:
        work.flags |= STUCK
