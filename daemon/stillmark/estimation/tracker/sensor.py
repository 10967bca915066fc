"""What the raw readings tell of the sensor: its usual interval, its stated sigmas, and whether it is stuck."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.models import PRECISION
from stillmark.estimation.tracker.results import GOT_STUCK, STUCK
from stillmark.estimation.tracker.rounding import FLICKER_VARIANCE, note_change
from stillmark.estimation.tracker.state import KEPT, Record
from stillmark.times import DAY

LEAST_VARIANCE = 1e-120
SLOWER_RUN = 6
STUCK_RUN = 12
"""Equal readings in a row, on a channel that never repeats itself. One that does needs many more."""


@piece
def note_reading(channel: Record, work: Record, time: float, value: float, sigma: float) -> None:
    """Make this the reading in hand."""
    sensor = channel.sensor
    work.flags = work.event_count = work.found_digit = 0
    sensor.count += 1
    if sensor.count == 1:
        sensor.first_time = sensor.run_start = time
        sensor.value, sensor.tick, sensor.usual_variance, sensor.usual_run = value, 1.0, 1.0, 1.0
    work.number, work.time, work.value = sensor.count, time, value
    work.days = _note_interval(sensor, time)
    if work.days > 4 * sensor.tick and sensor.count > SLOWER_RUN:
        _note_slowing(channel, work)
    work.ticks, work.age = work.days / sensor.tick, (time - sensor.first_time) / DAY
    work.variance = work.stated_variance = _relative_variance(sensor, sigma)
    work.usual_variance = sensor.usual_variance
    _note_repeats(channel, work, value)
    # Readings of exactly zero must not count as more precise than the others. A wild one sets no such floor.
    arithmetic = max((PRECISION * min(channel.rounding.smallest_change, 1e6)) ** 2, LEAST_VARIANCE)
    work.floor = max(FLICKER_VARIANCE * channel.rounding.digit**2 / work.usual_variance, arithmetic)


@piece
def _note_interval(sensor: Record, time: float) -> float:
    """The days since the last reading. The tick is their running mean, which one outage barely moves."""
    days = max(time - sensor.time, 1.0) / DAY
    if sensor.count == 2:
        sensor.tick = sensor.longest_lately = days
    elif sensor.count > 2:
        sensor.tick += (min(days, 20 * sensor.tick) - sensor.tick) / min(sensor.count - 1, 128)
        sensor.longest_lately = max(days, 0.95 * sensor.longest_lately)
        sensor.tick = min(sensor.tick, 2 * sensor.longest_lately)  # when readings speed up, follow soon
    sensor.time = time
    return days


@piece
def _note_slowing(channel: Record, work: Record) -> None:
    """Several long intervals in a row are a new cadence, and no outage."""
    times, count, shortest = channel.kept.times, int(work.number), work.days
    for number in range(count - SLOWER_RUN + 1, count):
        shortest = min(shortest, (times[number % KEPT] - times[(number - 1) % KEPT]) / DAY)
    if shortest > 4 * channel.sensor.tick:
        channel.sensor.tick = shortest
        # A drift that was learned over short intervals says nothing about long ones.
        channel.shifts.drift, channel.shifts.count = 0.0, min(channel.shifts.count, SLOWER_RUN)


@piece
def _relative_variance(sensor: Record, sigma: float) -> float:
    """Stated sigmas weigh readings against each other. Their common factor is learned, as it is often wrong."""
    if not 0 < sigma < math.inf:
        return sensor.usual_variance
    if not sensor.first_sigma:
        sensor.first_sigma = min(max(sigma, 1e-30), 1e30)
    variance = min(max(sigma / sensor.first_sigma, 1e-6), 1e6) ** 2
    sensor.usual_variance *= (variance / sensor.usual_variance) ** (1 / min(sensor.count, 100))
    return variance


@piece
def _note_repeats(channel: Record, work: Record, value: float) -> None:
    sensor = channel.sensor
    if value != sensor.value:
        note_change(channel, work, value - sensor.value)
        if not sensor.stuck or sensor.usual_run > 1.5:
            # The length of the run in which a reading usually finds itself.
            share = sensor.run / min(sensor.count - 1, sensor.run + 300)
            sensor.usual_run += share * (sensor.run - sensor.usual_run)
        sensor.changes += 1
        sensor.value, sensor.run, sensor.run_start, sensor.stuck = value, 0, work.time, 0
    sensor.run += 1

    # Where readings seldom repeat, a repeat says that the sensor froze, not that it grew precise or that the
    # signal is at just this value.
    lively = sensor.changes >= STUCK_RUN
    work.credence = 0.0 if lively and sensor.run > 2 and sensor.usual_run < 1.5 else 1.0
    if not work.credence:
        work.variance *= sensor.run
    if lively and not sensor.stuck and sensor.run >= STUCK_RUN + 40 * (sensor.usual_run - 1):
        sensor.stuck = 1
        report(work, GOT_STUCK, sensor.run_start, value, 0.0, 0.0, 0.0)
    if sensor.stuck:
        work.flags |= STUCK
