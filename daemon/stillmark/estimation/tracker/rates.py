"""The rate that is published, and the rate and acceleration that are proven.

The bank's rate is the sharpest where one of its models fits. A trend replaces it where it only follows a daily
oscillation, or misses movement that comes in small steps. Slips that recur are added.

The proven rate is the fastest that any time scale shows beyond doubt, or 0. It may be one day's change, and so a
lone step. A rate alarm tests it.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.day import clear_change, extend_day
from stillmark.estimation.tracker.departures import is_settled
from stillmark.estimation.tracker.models import LURCH
from stillmark.estimation.tracker.proof import prove_acceleration, prove_rate
from stillmark.estimation.tracker.short_history import allow_for_sunshine
from stillmark.estimation.tracker.slips import slip_speed
from stillmark.estimation.tracker.state import KEPT, Record
from stillmark.estimation.tracker.suspicions import probability_of_step
from stillmark.estimation.tracker.trends import (
    count_current,
    extend_trends,
    measure_trends,
    save_trends,
    take_out_jump,
    traced_rate,
)
from stillmark.times import DAY


@piece
def settle_rate(channel: Record, work: Record) -> None:
    """While readings that have left the track may yet come back, the last answer stands."""
    day, motion = channel.day, channel.motion
    # The estimate follows what maintenance did a few readings after its end.
    day.serviced = p.LONGEST_BURST if work.serviced else max(day.serviced - 1, 0)
    day.serviced_until = work.time if work.serviced else day.serviced_until
    if is_settled(channel, work):
        _update_motion(channel, work)
    work.rate, work.rate_sigma = motion.rate, motion.rate_sigma
    work.proven_rate = _faster(work.run_speed, motion.proven_rate)
    work.acceleration, work.acceleration_sigma = motion.acceleration, motion.acceleration_sigma
    work.proven_acceleration = motion.proven_acceleration


@piece
def _faster(one: float, other: float) -> float:
    return one if abs(one) > abs(other) else other


@piece
def _update_motion(channel: Record, work: Record) -> None:
    motion = channel.motion
    change = clear_change(channel, work, _take_readings(channel, work))
    _keep_jumps_out(channel, work)
    stepped = _is_stepping(channel, work)
    usable = measure_trends(channel, work, not (channel.jump.number or stepped))
    work.proven_rate = work.proven_acceleration = 0.0
    if usable and not stepped:
        _consult_trends(channel, work, usable)
    if not stepped or not (channel.trends.overruled or 0 < channel.departure.age < p.SETTLED):
        speed, variance = slip_speed(channel, work)
        motion.rate, motion.rate_sigma = work.rate + speed, math.sqrt(work.rate_sigma**2 + variance)
        work.proven_rate += speed
    motion.proven_rate = _faster(change, work.proven_rate)
    motion.acceleration, motion.acceleration_sigma = work.acceleration, work.acceleration_sigma
    motion.proven_acceleration = work.proven_acceleration


@piece
def _keep_jumps_out(channel: Record, work: Record) -> None:
    """The trends are saved while all is calm, and gone back to once a jump is decided."""
    trends, first = channel.trends, work.number <= p.FIRST_ONSET
    if (trends.jumped or channel.day.serviced) and not first:
        take_out_jump(trends, channel.cleaned.position)
    # A small step is suspected some readings late, and those must not be in the trends that are gone back to.
    lately = max(work.number - p.LONGEST_DEPARTURE, 0.0)
    away = channel.jump.number or channel.departure.age
    if first or not (away or probability_of_step(channel.bank, work, lately) > p.RULED_OUT):
        save_trends(trends, channel.cleaned.position)


@piece
def _is_stepping(channel: Record, work: Record) -> bool:
    """Until a likely jump has been decided and taken out, the trends take it for movement."""
    undecided = channel.jump.number > 0 and work.number - channel.jump.number < p.LONGEST_DEPARTURE
    return channel.day.serviced > 0 or (undecided and work.step_probability > 0.5 and channel.leader != LURCH)


@piece
def _consult_trends(channel: Record, work: Record, usable: int) -> None:
    current = count_current(work, usable)
    # The longest current trend is at the edge of lagging, unless there is no longer one.
    _overrule_bank(channel, work, max(current - (3 if current < usable else 1), 0))
    work.proven_rate = allow_for_sunshine(channel, work, prove_rate(channel, work, current))
    work.proven_acceleration = prove_acceleration(channel, work, current)


@piece
def _take_readings(channel: Record, work: Record) -> float:
    """Pass on this reading, and those that waited for it as far as they lay on its way.

    Returns the largest change in a day among them.
    """
    cleaned, kept, last, largest = channel.cleaned, channel.kept, int(work.number), 0.0
    position, waited = work.estimate - work.cycle, max(min(channel.departure.age, p.LONGEST_BURST + 1) - 1, 0)
    low, high = min(cleaned.position, position), max(cleaned.position, position)
    for number in range(int(max(cleaned.number + 1, last - waited)), last + 1):
        now = (kept.times[number % KEPT] - channel.sensor.first_time) / DAY
        smooth = reading = min(max(kept.values[number % KEPT], low), high)
        if number == last:
            smooth, reading = position, position + work.weight * (work.value - position)
        extend_trends(channel.trends, work, now, reading)
        largest = _faster(extend_day(channel, work, now, smooth), largest)
    cleaned.number, cleaned.position = last, position
    return largest


@piece
def _overrule_bank(channel: Record, work: Record, k: int) -> None:
    trends, tick, slope, error = channel.trends, channel.sensor.tick, work.slope[k], work.error[k]
    traced = traced_rate(trends, k)
    share = 1 / min(work.number, max(p.MEMORY, p.WEATHER / 3 / tick))
    trends.above += share * (max(work.rate - traced, 0.0) - trends.above)
    trends.below += share * (max(traced - work.rate, 0.0) - trends.below)
    oscillates = tick < p.SLOW_READINGS and channel.day.usual_oscillation > p.CLIP * work.noise
    wobbles = oscillates and min(trends.above, trends.below) > p.WOBBLE * error
    # A step too small to have been taken out as a jump adds to the slope, and is no movement that the bank missed.
    bank, leader = channel.bank, int(channel.leader)
    step = abs(bank.size[leader]) * (bank.step_number[leader] != channel.jump.last)
    leak = step / (math.e * trends.sums.lag[k]) if step > p.ONE_DIGIT * channel.quantisation.digit else 0.0
    lags = abs(slope - traced) > p.CLIP * error + leak and leader != LURCH
    trends.overruled = wobbles or lags
    if trends.overruled:
        # What moved in an outage may have been one step, until the readings have gone on for as long again.
        doubt = abs(slope - work.rate) / 2 if work.age < trends.outage_until else 0.0
        work.rate, work.rate_sigma = slope, max(p.TREND_MARGIN * error, doubt)
    else:  # no model fits real wander, so on a rough channel the trend is the better judge
        work.rate_sigma = max(work.rate_sigma, channel.learned.roughness * error)
