"""Which readings belong together: an *epoch* holds one cycle of an instrument or a logger.

It has at most one reading of each member, in any order, and no pause longer than half the usual interval. Only
the readings' own times decide that, never a clock, so the epochs are the same live and in a replay.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stillmark.arrays import Bools, Floats, Ints, Rows
from stillmark.compiled import formula, kernel, piece
from stillmark.estimation.statistics import PACE_SIZE, RECENT_INTERVALS, USUAL, note_interval
from stillmark.times import SECOND

REACH = 900 * SECOND
"""The longest pause in an epoch while no interval is known, and the longest that a reading waits for its input."""
_SAME_RATE = 1.5
"""Members whose intervals differ by less than this factor read at the same rate."""
_MEMBER = np.dtype([
    ("pace", "f8", (PACE_SIZE,)),
    ("last", "f8"),  # its latest reading
    ("turn", "f8"),  # when it last read, or should have
    ("turn_epoch", "f8"),  # the start of that epoch
])  # fmt: skip
_EPOCH = np.dtype([("start", "f8"), ("end", "f8"), ("pause", "f8")])
"""The last one, and the longest pause within recent ones."""
Times: TypeAlias = Any
"""One time or an array of them, as floats."""


class Cut(NamedTuple):
    """The tables have a row for each epoch and a column for each member."""

    stops: Ints
    """For each epoch, the index of the first reading after it."""
    latest: Ints
    """The index of each member's latest reading, or −1."""
    intervals: Floats
    missed: Floats
    """When the member should have read, if it did not; or else NaN."""
    until: float
    """No reading up to this time can belong to a later epoch."""
    pause: float
    """How long the open epoch may pause for a member that is likely to come."""


@formula
def joins(before: Times, time: Times, other_before: Times, other: Times) -> Any:
    """Whether another channel's next reading is in the epoch of the reading at `time`. Each has one before it."""
    lag = other - time
    return np.logical_and(lag < np.minimum((time - before) / 2, time - other_before), lag <= REACH)


def new_roster(members: int) -> Floats:
    """What is known of the members' timing. The last three numbers are of the epochs themselves."""
    roster = np.zeros(members, _MEMBER)
    roster["last"] = roster["turn"] = roster["turn_epoch"] = np.nan
    return np.append(roster.view(np.float64), [np.nan, -np.inf, 0.0])


def cut_epochs(roster: Floats, members: Ints, times: Floats, complete: float) -> Cut:
    """The readings are in time order. Those after the last stop are in an open epoch: offer them again.

    An epoch that lacks a member closes only if no reading can be missing from it: none is up to `complete`.
    """
    each, last = roster[:-3].view(_MEMBER), roster[-3:].view(_EPOCH)
    # Room for an epoch at each reading would grow as the square of the members, so it is filled in turns.
    room, parts, start, until = min(len(times) + 1, 256), [], 0, np.array([-np.inf, 0.0])
    latest = np.full(len(each), -1)
    while True:
        stops, indices = np.empty(room, np.int64), np.empty((room, len(each)), np.int64)
        intervals, missed = np.empty((2, room, len(each)))
        count = _cut(
            each, last, members, times, complete, start, latest, until, stops, indices, intervals, missed
        )
        parts.append((stops[:count], indices[:count], intervals[:count], missed[:count]))
        if count < room:
            tables = map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
            return Cut._make((*tables, *until.tolist()))
        start = int(stops[-1])


@kernel
def _cut(
    roster: Rows, previous: Rows, members: Ints, times: Floats, complete: float, start: int, latest: Ints,
    until: Floats, stops: Ints, all_latest: Ints, intervals: Floats, missed: Floats,
) -> int:  # fmt: skip
    last, awaited = previous[0], np.empty(len(roster), np.bool_)
    for epoch in range(len(stops)):
        if start == len(times):
            return epoch
        began = times[start]
        patience = _expect(roster, members[start], began, last.start, awaited)
        stop, pause = _stop(roster, members, times, start, patience, began - last.end, awaited)
        end = times[stop - 1]
        if awaited.any():
            end = min(end + patience, times[stop] - 1 if stop < len(times) else np.inf)
            if end > complete:
                for member in range(len(roster)):
                    if awaited[member] and roster[member].last == roster[member].turn:
                        until[1] = min(last.pause, patience)
                return epoch

        for i in range(start, stop):
            row, latest[members[i]] = roster[members[i]], i
            if times[i] > row.last:
                note_interval(row.pace, times[i] - row.last)
            row.last, row.turn, row.turn_epoch = times[i], times[i], began
        for member in range(len(roster)):
            row = roster[member]
            if awaited[member]:
                row.turn, row.turn_epoch = row.turn + began - row.turn_epoch, began
            all_latest[epoch, member] = latest[member]
            intervals[epoch, member] = row.pace[USUAL] if row.pace[USUAL] else np.nan
            missed[epoch, member] = (began if np.isnan(row.turn) else row.turn) if awaited[member] else np.nan
        last.start, last.end, last.pause = began, times[stop - 1], max(pause, 0.8 * last.pause)
        until[0], stops[epoch], start = end, stop, stop
    return len(stops)


@piece
def _expect(roster: Rows, opener: int, time: float, previous_start: float, awaited: Bools) -> float:
    """Mark who is due in the epoch that a member opens. Returns the longest pause that it may hold."""
    # The opener's own last gap counts too, so that a logger which is sped up is followed at once.
    own = roster[opener].pace[USUAL]
    shortest = np.fmin(time - roster[opener].last, own if own else np.nan)
    for row in roster:
        if row.last >= previous_start and row.pace[USUAL]:
            shortest = np.fmin(shortest, row.pace[USUAL])
    patience = REACH if np.isnan(shortest) else shortest / 2
    for member in range(len(roster)):
        interval, since = roster[member].pace[USUAL], time - roster[member].turn_epoch
        awaited[member] = not since < interval - patience
        # One that has lately read at the opener's rate is due with it, however many turns it has missed.
        for recent in roster[member].pace[-RECENT_INTERVALS:]:
            awaited[member] |= own / _SAME_RATE < recent < own * _SAME_RATE
    return float(patience)


@piece
def _stop(
    roster: Rows, members: Ints, times: Floats, start: int, patience: float, rest: float, awaited: Bools
) -> tuple[int, float]:
    """Where the epoch ends, and its longest pause. `rest` came before it. Those who read are no longer awaited."""
    present, left, longest, stop = np.zeros(len(awaited), np.bool_), awaited.sum(), 0.0, start
    while stop < len(times) and (left or stop == start):
        # Readings with one time always share an epoch.
        end, repeats = stop, False
        while end < len(times) and times[end] == times[stop]:
            repeats, end = repeats or present[members[end]], end + 1
        pause = times[stop] - times[stop - 1] if stop > start else 0.0
        # A round that takes most of its interval is followed by a short rest. That shows as a pause which stands
        # out, or after which a member comes most of an interval past its turn.
        row = roster[members[stop]]
        late = times[stop] - times[start] - (row.turn - row.turn_epoch) > 1.5 * patience
        stands_out = stop - start > 1 and pause > max(4 * longest, 0.9 * rest)
        if repeats or pause > patience or (pause > max(patience / 4, longest) and (late or stands_out)):
            break
        for i in range(stop, end):
            left -= awaited[members[i]]
            present[members[i]], awaited[members[i]] = True, False
        stop, longest = end, max(longest, pause)
    return stop, longest
