"""How long a channel usually keeps us waiting, and the holes in its record.

The *usual wait* is the usual interval, or else the longest pause of a schedule: a night, a weekend, the time between
bursts. An outage keeps no schedule, so it never becomes usual, however often it recurs.
"""

import numpy as np

from stillmark.arrays import Floats, Ints, Record, Rows
from stillmark.compiled import kernel, piece
from stillmark.config.channels import ChannelSettings
from stillmark.engine.events import Gap
from stillmark.engine.stage import Run, Stage, named
from stillmark.estimation.statistics import COUNT, PACE_SIZE, USUAL, note_interval
from stillmark.times import DAY, SECOND

PATIENCE = 3.5
"""Silence for this many usual waits is stale: two readings may go missing, but not a third."""
LEAST_LIMIT = 60.0
"""Seconds. Links hiccup for this long, however often a station reads."""
GAPS_TO_LEARN = 3
ONE_VISIT = 6 * 3600.0
"""Seconds. Readings by hand that are closer than this say nothing of when someone will come again."""
_DAY = DAY / SECOND
_ALIKE, _ON_TIME = 0.6, 0.1
"""Gaps are alike down to this ratio. A schedule's period varies by up to this share of itself, or of a day."""
_SHORT_SPELL = 0.25
"""A spell of readings is a burst if it lasts less than this share of the pause after it."""
_PERIODS_KEPT, _LENGTHS_KEPT = 4.0, 8.0
"""A pause is forgotten after so many of its periods. Lost readings are, after so many times their gap."""
_SIZES = 5

CADENCE = np.dtype(
    [
        ("pace", "f8", PACE_SIZE),
        ("elapsed", "f8"),  # the sum of all gaps, which is the clock of the fields below
        # For each size of gap:
        ("length", "f8", _SIZES),  # of the latest one
        ("ended", "f8", _SIZES),
        ("period", "f8", _SIZES),  # from the end of the one before
        ("in_a_row", "f8", _SIZES),  # with only bursts between them
        ("usual", "f8", _SIZES),  # the length that has proved usual,
        ("usual_until", "f8", _SIZES),  # and when that lapses
    ]
)
"""In seconds, and all zero at first."""


class Cadence(Stage):
    initial = named(cadence=np.zeros((), CADENCE), last_time=np.nan, wait=np.nan)

    def __init__(self, settings: ChannelSettings, *, silence_matters: bool) -> None:
        self._set_limit = set_limit(settings, silence_matters=silence_matters)
        self._shortest, self._summed = ONE_VISIT * settings.by_hand, settings.summed

    def run(self, states: Rows, run: Run) -> None:
        holes = np.full(len(run.rows), np.nan)
        _follow(states, run.slots, run.rows, self._set_limit, self._shortest, self._summed, holes)
        for i in np.flatnonzero(~np.isnan(holes)).tolist():
            channel, end = run.at(i)
            run.events.append(Gap(channel, end, start=int(holes[i]), end=end))


def set_limit(settings: ChannelSettings, *, silence_matters: bool) -> float:
    """In seconds; NaN if it is to be learned."""
    if not silence_matters:
        return np.inf
    return settings.stale_after.total_seconds() if settings.stale_after else np.nan


@piece
def _size_of(cadence: Record, gap: float) -> int:
    """The place of the gaps like this one. If there is none, that of those least likely to recur is emptied."""
    place, most_overdue = 0, -1.0
    for k in range(_SIZES):
        length = cadence.length[k]
        if _ALIKE * length <= gap and _ALIKE * gap <= length:
            return k
        overdue = (cadence.elapsed + gap - cadence.ended[k]) / length if length else np.inf
        if cadence.usual_until[k] > cadence.elapsed and cadence.usual[k] > max(gap, cadence.pace[USUAL]):
            overdue = 0.0
        if overdue > most_overdue:
            place, most_overdue = k, overdue
    cadence.length[place], cadence.ended[place], cadence.usual_until[place] = 0.0, -np.inf, 0.0
    return place


@piece
def _bursts_before(cadence: Record, gap: float) -> tuple[float, float]:
    """How many comparable pauses in a row have led up to this gap, and the length of the last."""
    count, length, latest = 0.0, 0.0, cadence.elapsed - _SHORT_SPELL * gap
    for k in range(_SIZES):
        if PATIENCE * cadence.length[k] >= gap and cadence.ended[k] >= latest:
            count, length, latest = cadence.in_a_row[k], cadence.length[k], cadence.ended[k]
    return count, length


@piece
def _keeps_a_timetable(period: float, before: float) -> bool:
    """Loggers and people work by the day, a part of it, or the week."""
    slack = _ON_TIME * min(period, _DAY)
    return abs(period - before) <= slack and (period <= _DAY + slack or abs(period - 7 * _DAY) <= slack)


@piece
def _learn(cadence: Record, gap: float) -> float:
    """Take in the time from one reading to the next. Returns the usual wait, or NaN until it is known."""
    note_interval(cadence.pace, gap)
    bursts, last_pause = _bursts_before(cadence, gap)
    k, now = _size_of(cadence, gap), cadence.elapsed + gap
    period, before = now - cadence.ended[k], cadence.period[k]
    # Readings are often lost; or the pause comes by the clock; or there is little but pauses.
    if gap <= PATIENCE * cadence.pace[USUAL] and max(period, before) <= _LENGTHS_KEPT * gap:
        cadence.usual[k], cadence.usual_until[k] = min(gap, cadence.length[k]), now + _LENGTHS_KEPT * gap
    elif _keeps_a_timetable(period, before):
        cadence.usual[k], cadence.usual_until[k] = min(gap, cadence.length[k]), now + _PERIODS_KEPT * period
    elif bursts + 1 >= GAPS_TO_LEARN:
        cadence.usual[k], cadence.usual_until[k] = min(gap, last_pause), now + _PERIODS_KEPT * gap
    elif cadence.usual_until[k] > now:
        period = before  # an outage came between
    cadence.length[k], cadence.period[k], cadence.in_a_row[k] = gap, period, bursts + 1
    cadence.ended[k] = cadence.elapsed = now

    wait = cadence.pace[USUAL]
    for k in range(_SIZES):
        if cadence.usual_until[k] > now - gap:
            wait = max(wait, cadence.usual[k])
            # An outage says nothing against a schedule.
            cadence.usual_until[k] += gap if gap > PATIENCE * cadence.usual[k] else 0.0
    return wait if cadence.pace[COUNT] >= GAPS_TO_LEARN else np.nan


@piece
def _limit(wait: float, chosen: float) -> float:
    if not np.isnan(chosen):
        return chosen
    return np.inf if np.isnan(wait) else max(PATIENCE * wait, LEAST_LIMIT)


@kernel
def stale_limits(waits: Floats, chosen: Floats) -> Floats:
    """Seconds of silence that make each channel stale. `chosen` is NaN where the limit is to be learned."""
    limits = np.empty(len(waits))
    for i in range(len(waits)):
        limits[i] = _limit(waits[i], chosen[i])
    return limits


@kernel
def learn_waits(cadences: Rows, channels: Ints, gaps: Floats) -> Floats:
    waits = np.empty(len(channels))
    for i in range(len(channels)):
        waits[i] = _learn(cadences[channels[i]], gaps[i])
    return waits


@kernel
def _follow(
    states: Rows, slots: Ints, rows: Rows, chosen: float, shortest: float, summed: bool, holes: Floats
) -> None:
    for i in range(len(rows)):
        state, row = states[slots[i]], rows[i]
        gap = (row["time"] - state.last_time) / SECOND
        if gap > _limit(state.wait, chosen):
            holes[i] = state.last_time
        # A rain gauge may report only while it rains. Its zeros alone show that it reports by the clock.
        if gap > shortest and not (summed and row["value"] != 0):
            state.wait = _learn(state.cadence, gap)
        state.last_time, row["interval"] = row["time"], state.wait
