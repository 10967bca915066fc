"""How often a channel reports, and the holes in its record."""

from datetime import timedelta

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.engine.events import Gap
from stillmark.engine.stage import Run, Stage
from stillmark.times import SECOND

KEPT_GAPS = 3
MEMORY = 8.0
"""A gap is forgotten after this many times its own length, unless one like it recurs."""
ALIKE = 0.7
PACE_SIZE = 2 * KEPT_GAPS
PATIENCE = 3.5
"""Silence for this many usual intervals is stale: two readings may go missing, but not a third."""
LEAST_LIMIT = 60.0
"""Seconds. Links hiccup for this long, however often a station reads."""


class Cadence(Stage):
    initial = np.array([0.0] * PACE_SIZE + [np.nan])

    def __init__(self, stale_after: timedelta | None, *, silence_matters: bool) -> None:
        self._set_limit = set_limit(stale_after) if silence_matters else np.inf

    def run(self, states: Floats, run: Run) -> None:
        holes = np.full(len(run.rows), np.nan)
        _follow(states, run.slots, run.rows, self._set_limit, holes)
        for i in np.flatnonzero(~np.isnan(holes)).tolist():
            channel, end = run.at(i)
            run.events.append(Gap(channel, end, start=int(holes[i]), end=end))


def set_limit(stale_after: timedelta | None) -> float:
    return stale_after.total_seconds() if stale_after else np.nan


@piece
def _usual(pace: Floats) -> float:
    """The longest wait that recurs, such as a night: the shortest of the long gaps. NaN until there are enough."""
    shortest = min(pace[0], pace[1], pace[2])
    return shortest if shortest > 0 else np.nan


@piece
def _learn(pace: Floats, gap: float) -> None:
    """Keep the three longest recent gaps, with their ages.

    Pauses that recur, such as nights or the time between bursts, fill all three places and become usual.
    An outage or two do not.
    """
    shortest, recalled, forgotten = 0, -1, -1
    for k in range(KEPT_GAPS):
        age = pace[KEPT_GAPS + k] = pace[KEPT_GAPS + k] + gap
        if pace[k] < pace[shortest]:
            shortest = k
        if gap >= ALIKE * pace[k]:
            recalled = k if recalled < 0 or age > pace[KEPT_GAPS + recalled] else recalled
        elif age > MEMORY * pace[k]:
            forgotten = k
    if forgotten >= 0 or gap > pace[shortest]:
        recalled = forgotten if forgotten >= 0 else shortest
        pace[recalled] = gap
    if recalled >= 0:
        pace[KEPT_GAPS + recalled] = 0.0


@piece
def _limit(interval: float, chosen: float) -> float:
    if not np.isnan(chosen):
        return chosen
    return np.inf if np.isnan(interval) else max(PATIENCE * interval, LEAST_LIMIT)


@kernel
def stale_limits(intervals: Floats, chosen: Floats) -> Floats:
    """Seconds of silence that make each channel stale. `chosen` is NaN where the limit is to be learned."""
    limits = np.empty(len(intervals))
    for i in range(len(intervals)):
        limits[i] = _limit(intervals[i], chosen[i])
    return limits


@kernel
def learn_paces(paces: Floats, channels: Ints, gaps: Floats, usual: Floats) -> None:
    for i in range(len(channels)):
        _learn(paces[channels[i]], gaps[i])
        usual[i] = _usual(paces[channels[i]])


@kernel
def _follow(states: Floats, slots: Ints, rows: Rows, chosen: float, holes: Floats) -> None:
    for i in range(len(rows)):
        state, time = states[slots[i]], rows[i]["time"]
        if not np.isnan(state[PACE_SIZE]):
            gap, limit = (time - state[PACE_SIZE]) / SECOND, _limit(_usual(state), chosen)
            if gap > limit:
                holes[i] = state[PACE_SIZE]
            _learn(state, gap)
        state[PACE_SIZE] = time
        rows[i]["interval"] = _usual(state)
