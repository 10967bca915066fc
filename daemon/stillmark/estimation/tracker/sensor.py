"""What the raw readings tell of the sensor: its usual interval, its resolution, and whether it is stuck."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.results import GOT_STUCK, STUCK
from stillmark.estimation.tracker.state import LANES, Record
from stillmark.times import DAY

LEAST_VARIANCE = 1e-120
FLICKERS_NEEDED = 3
STUCK_RUN = 12


@piece
def note_interval(sensor: Record, time: float) -> float:
    """The days since the last reading. The tick is their running mean, which one outage barely moves."""
    days = max(time - sensor.time, 1.0) / DAY
    if sensor.count == 1:
        sensor.first_time = time
    elif sensor.count == 2:
        sensor.tick = sensor.longest_lately = days
    else:
        sensor.tick += (min(days, 20 * sensor.tick) - sensor.tick) / min(sensor.count - 1, 128)
        sensor.longest_lately = max(days, 0.95 * sensor.longest_lately)
        sensor.tick = min(sensor.tick, 2 * sensor.longest_lately)  # when readings speed up, follow soon
    sensor.time = time
    return days


@piece
def relative_variance(sensor: Record, sigma: float) -> float:
    """Stated sigmas weigh readings against each other. Their common factor is learned, as it is often wrong."""
    if sensor.count == 1:
        sensor.usual_variance = 1.0
    if not 0 < sigma < math.inf:
        return sensor.usual_variance
    if not sensor.first_sigma:
        sensor.first_sigma = sigma
    variance = min(max(sigma / sensor.first_sigma, 1e-9), 1e9) ** 2
    sensor.usual_variance *= (variance / sensor.usual_variance) ** (1 / min(sensor.count, 100))
    return variance


@piece
def resolution(sensor: Record) -> float:
    """The logger's last digit, or 0. It is known once readings have flickered: up by one digit, and back."""
    return sensor.smallest_change if sensor.flickers >= FLICKERS_NEEDED else 0.0


@piece
def note_value(channel: Record, work: Record, value: float) -> None:
    sensor, bank = channel.sensor, channel.bank
    change = value - sensor.value
    known = resolution(sensor)
    if sensor.count == 1:
        sensor.run, sensor.run_start, sensor.usual_run = 1, sensor.time, 1
    elif change == 0:
        sensor.run += 1
    else:
        if abs(change) < 0.75 * sensor.smallest_change or not sensor.changes:
            sensor.smallest_change, sensor.flickers = abs(change), 0
        digit = sensor.smallest_change
        if sensor.run <= 4 and abs(change) < 1.25 * digit and abs(change + sensor.last_change) < 1e-3 * digit:
            sensor.flickers += 1
        if not sensor.stuck or known:
            # The length of the run in which a reading usually finds itself.
            sensor.usual_run += (
                (sensor.run - sensor.usual_run) * sensor.run / (sensor.run + min(sensor.count, 300))
            )
        sensor.changes += 1
        sensor.last_change, sensor.run, sensor.run_start, sensor.stuck = change, 1, sensor.time, 0
    sensor.value = value

    rounding = resolution(sensor) ** 2 / 12
    if rounding and not known:  # the lanes took the equal readings so far for exact
        for i in range(LANES):
            bank.p00[i] += rounding / sensor.count
    work.floor = max(rounding / work.usual_variance, LEAST_VARIANCE)
    # Where readings seldom repeat, a repeat says that the sensor froze, not that it grew precise.
    lively = sensor.changes >= STUCK_RUN
    work.credence = 0.0 if lively and sensor.run > 2 and sensor.usual_run < 1.5 else 1.0

    if lively and not sensor.stuck and sensor.run >= STUCK_RUN + 40 * (sensor.usual_run - 1):
        sensor.stuck = 1
        report(work, GOT_STUCK, sensor.run_start, value, 0.0, 0.0, 0.0)
    if sensor.stuck:
        work.flags |= STUCK
