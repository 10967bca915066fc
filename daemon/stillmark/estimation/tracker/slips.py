"""Jumps that recur in one direction. They are the ground's way of moving, so their mean speed is in the rate."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import Record
from stillmark.times import DAY


@piece
def note_slip(slips: Record, onset: float, size: float) -> None:
    """Keep the mean size and interval of the run of slips. A clear change of pace starts the means again."""
    interval = max(onset - slips.time, 1.0) / DAY
    # One step of another sign or size is no slip, and does not end a run that is under way.
    smallest = 0.0 if slips.count > 1 else 1 / p.SLIP_SPREAD
    slips.odd = 0 if smallest < size / slips.size < p.SLIP_SPREAD else slips.odd + 1
    if slips.odd == 1 and slips.count > 1:
        return
    if slips.odd:
        slips.count, slips.size, slips.interval = 0, size, 0.0
    else:
        slips.lately += (interval - slips.lately) / min(slips.count + 1, 2)
        if not slips.interval / p.SLIP_SPREAD < slips.lately < slips.interval * p.SLIP_SPREAD:
            slips.count, slips.scatter, slips.lately = 0, 0.0, interval
        else:
            residual = size - slips.size / slips.interval * interval
            slips.scatter += (residual**2 - slips.scatter) / slips.count
        slips.count = min(slips.count + 1, p.SLIP_MEMORY)
        new = 1 / slips.count
        slips.size = (1 - new) * slips.size + new * size
        slips.interval = (1 - new) * slips.interval + new * interval
    slips.time = onset


@piece
def slip_speed(channel: Record, work: Record) -> tuple[float, float]:
    """And its variance. It fades once the next slip is overdue."""
    slips = channel.slips
    # Two jumps very close together are one movement, and two far apart are unrelated.
    if slips.count < (1 if p.SHIFT_WINDOW < slips.interval / channel.sensor.tick < p.SHORT_MEMORY else 2):
        return 0.0, 0.0
    waited = (work.time - slips.time) / DAY - p.SHIFT_WINDOW * channel.sensor.tick
    due = slips.interval * (1.5 + p.FAR_OUT * math.sqrt(slips.scatter) / abs(slips.size))
    speed, fading = slips.size / slips.interval, 1 / max(waited / due, 1.0) ** 2
    if work.rate * speed < -0.5 * speed * speed:
        return 0.0, 0.0  # jumps against a steady movement are a sensor that is set back
    variance = (slips.scatter + slips.size**2 / slips.count) / (slips.count * slips.interval**2)
    return fading * speed, fading * variance
