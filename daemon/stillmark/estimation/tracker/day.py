"""The last two days: how far the ground has moved in one, and how far it goes to and fro.

Sunshine bends a structure by a different amount each day, so the harmonics leave some of it. That oscillation is the
largest movement that is undone within two days. Faster changes count only once they are clearly larger.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.models import LURCH
from stillmark.estimation.tracker.state import HOURS, Record
from stillmark.times import DAY


@piece
def extend_day(channel: Record, work: Record, now: float, position: float) -> float:
    """Fill in the whole hours up to now. Returns the change since this time yesterday, steps included."""
    day, hour = channel.day, math.floor(24 * now)
    if work.number <= p.FIRST_ONSET:  # the estimate may yet rest on a blunder
        day.time, day.position, day.hour, day.positions[:] = now, position, hour, position
    if day.serviced:
        day.offset = position - day.position
    position -= day.offset
    slope = (position - day.position) / max(now - day.time, 1 / DAY)
    for h in range(int(max(day.hour + 1, hour - HOURS + 1)), hour + 1):
        day.positions[h % HOURS] = position + slope * (h / 24 - now)
    if hour > day.hour or 0 < now < 2:
        _measure_oscillation(channel, work, now, hour, position)
    day.time, day.position, day.hour = now, position, hour
    before, after = day.positions[(hour - 24) % HOURS], day.positions[(hour - 23) % HOURS]
    return position - before - (24 * now - hour) * (after - before)


@piece
def _measure_oscillation(channel: Record, work: Record, now: float, hour: int, position: float) -> None:
    day, low, high, rise, fall = channel.day, math.inf, -math.inf, 0.0, 0.0
    for h in range(hour + 1, hour + HOURS + 2):
        past = day.positions[h % HOURS] if h <= hour + HOURS else position
        low, high = min(low, past), max(high, past)
        rise, fall = max(rise, past - low), max(fall, high - past)
    day.distance, oscillation, days = high - low, min(rise, fall), (hour - day.hour) / 24
    # One excursion must not blind the channel for weeks, so the usual oscillation grows slowly, and fades.
    most = max(day.usual_oscillation, work.noise) * (1 + min(days, 2.0) * p.OSCILLATION_GROWTH)
    most = most if work.number * channel.sensor.tick > 2 else oscillation
    if day.usual_oscillation > max(oscillation, work.noise):
        fading = min(days / min(p.WEATHER, now / 2), 1.0)
        day.usual_oscillation *= (max(oscillation, work.noise) / day.usual_oscillation) ** fading
    day.usual_oscillation = max(day.usual_oscillation, min(oscillation, most))
    day.oscillation = max(oscillation, day.usual_oscillation)


@piece
def clear_change(channel: Record, work: Record, change: float) -> float:
    """A day's change if it stands out from the channel's others; or 0."""
    day, noise = channel.day, math.sqrt(channel.bank.noise[int(channel.leader)] * work.usual_variance)
    # Noise goes both ways, and past surges only one: so it is held against the changes the other way.
    scatter = max(math.sqrt(2 * (day.falls if change > 0 else day.rises)), noise * math.sqrt(2 / p.SETTLED))
    count = min(work.number + 1, max(p.LONG_MEMORY, p.WEATHER / channel.sensor.tick))
    square = min(change * change, (p.CLIP * max(scatter, noise)) ** 2)
    day.rises += (square * (change > 0) - day.rises) / count
    day.falls += (square * (change < 0) - day.falls) / count
    few = 1 + p.FEW_WINDOWS / min(work.number, max(work.age, 1.0))
    oscillation = p.OSCILLATION_MARGIN * day.oscillation
    bar = min(p.DAY_SIGMAS * few * scatter, p.WIDEST_WANDER * noise + oscillation)
    if channel.leader == LURCH:  # a run of moves one way is no scatter, however large that has been
        bar = p.FAR_OUT * noise
    is_clear = abs(change) > max(bar, oscillation, work.sigma)
    return change - math.copysign(work.sigma, change) if is_clear else 0.0
