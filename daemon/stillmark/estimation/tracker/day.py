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
    if work.number * channel.sensor.tick <= 2:
        most = oscillation
    elif oscillation > day.usual_oscillation and not _swings_again(day, hour, oscillation / 2):
        most = 0.0
    if day.usual_oscillation > max(oscillation, work.noise):
        fading = min(days / min(p.WEATHER, now / 2), 1.0)
        day.usual_oscillation *= (max(oscillation, work.noise) / day.usual_oscillation) ** fading
    day.usual_oscillation = max(day.usual_oscillation, min(oscillation, most))
    day.oscillation = max(oscillation, day.usual_oscillation)


@piece
def _swings_again(day: Record, hour: int, least: float) -> bool:
    """Whether the two days hold three moves of this size, to and fro. The turn of a slow swing has only two."""
    low, high, way, moves = math.inf, -math.inf, 0, 0
    for h in range(hour + 1, hour + HOURS + 1):
        past = day.positions[h % HOURS]
        low, high = min(low, past), max(high, past)
        turn = 1 if way <= 0 and past - low > least else -1 if way >= 0 and high - past > least else 0
        if turn:
            low, high, way, moves = past, past, turn, moves + 1
    return moves >= 3


@piece
def clear_change(channel: Record, work: Record, change: float) -> float:
    """A day's change if it stands out from the channel's others; or 0.

    Between slow readings, the lesser of two moves one way counts however usual they are, as for a plain threshold.
    """
    day, share = channel.day, 1 / max(work.days, 1.0)  # a day's share of a longer move, and of its error
    noise = share * math.sqrt(channel.bank.noise[int(channel.leader)] * work.usual_variance)
    oscillation, sigma = share * p.OSCILLATION_MARGIN * day.oscillation, share * work.sigma
    bar = min(_unusual(channel, work, change, noise), p.WIDEST_WANDER * noise + oscillation)
    if channel.leader == LURCH:  # a run of moves one way is no scatter, however large that has been
        bar = p.FAR_OUT * noise
    size, before, day.change = abs(change), day.change, change
    if size <= bar and change * before > 0 and channel.sensor.tick >= p.SLOW_READINGS:
        size, bar = min(size, abs(before)), p.FAR_OUT * noise
    return math.copysign(size - sigma, change) if size > max(bar, oscillation, sigma) else 0.0


@piece
def _unusual(channel: Record, work: Record, change: float, noise: float) -> float:
    """The size from which a change is unusual. Then this one is learned."""
    day = channel.day
    # Noise goes both ways, and past surges only one: so it is held against the changes the other way.
    scatter = max(math.sqrt(2 * (day.falls if change > 0 else day.rises)), noise * math.sqrt(2 / p.SETTLED))
    count = min(work.number + 1, max(p.LONG_MEMORY, p.WEATHER / channel.sensor.tick))
    square = min(change * change, (p.CLIP * max(scatter, noise)) ** 2)
    day.rises += (square * (change > 0) - day.rises) / count
    day.falls += (square * (change < 0) - day.falls) / count
    few = 1 + p.FEW_WINDOWS / min(work.number, max(work.age, 1.0))
    return float(p.DAY_SIGMAS * few * scatter)
