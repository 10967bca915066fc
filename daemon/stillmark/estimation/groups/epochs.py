"""Cuts the readings of a group into epochs, although its members read at different moments and rates.

An epoch closes when all who were due have reported, when a member reports again, or at a long pause. Only
readings decide that, never a clock, so the epochs are the same live and in a replay.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Bools, Floats, Ints
from stillmark.compiled import kernel, piece

_KEPT_GAPS = 7
LAST, TURN, INTERVAL, PHASE, SILENT, VALUE, WEIGHT, COUNT, GAPS = range(9)
"""Columns of a roster, which has a row for each member and a last row for the epochs themselves.

TURN is when the member last read or should have, and it is SILENT if it did not. PHASE is how long after an
epoch's nominal time it reads.
"""


class Epochs(NamedTuple):
    """The tables have a row for each epoch and a column for each member."""

    stops: Ints
    """For each epoch, the index of the first reading after it."""
    times: Floats
    """Of each member's latest reading."""
    values: Floats
    weights: Floats
    intervals: Floats
    missed: Floats
    """When the member should have read, if it did not; or else NaN."""


def new_roster(members: int) -> Floats:
    roster = np.zeros((members + 1, GAPS + _KEPT_GAPS))
    roster[:, [LAST, INTERVAL, VALUE]] = np.nan
    return roster


def cut_epochs(roster: Floats, members: Ints, times: Floats, values: Floats, weights: Floats) -> Epochs:
    """The readings are in time order. Those after the last stop are in an open epoch: offer them again."""
    # Room for an epoch at each distinct time would grow as the square of the members, so it is filled in turns.
    room, parts, start = min(len(times), 256), [], 0
    while True:
        stops, tables = np.empty(room, np.int64), np.empty((5, room, len(roster) - 1))
        count = _cut(roster, members, times, values, weights, start, stops, tables)
        parts.append((stops[:count], tables[:, :count]))
        if count < max(room, 1):
            all_stops, all_tables = zip(*parts, strict=True)
            return Epochs(np.concatenate(all_stops), *np.concatenate(all_tables, axis=1))
        start = int(stops[-1])


@piece
def _note(row: Floats, time: float) -> None:
    """The interval is the median of the last few gaps, so that missed turns do not lengthen it."""
    if row[COUNT]:
        row[GAPS + int(row[COUNT] - 1) % _KEPT_GAPS] = time - row[LAST]
        known, row[INTERVAL] = min(int(row[COUNT]), _KEPT_GAPS), np.inf
        for a in range(known):
            shorter = 0
            for b in range(known):
                shorter += row[GAPS + b] <= row[GAPS + a]
            if 2 * shorter >= known:
                row[INTERVAL] = min(row[INTERVAL], row[GAPS + a])
    row[LAST], row[TURN], row[SILENT] = time, time, 0
    row[COUNT] += 1


@piece
def _is_due(roster: Floats, member: int, nominal: float) -> bool:
    row = roster[member]
    return not nominal + row[PHASE] < row[TURN] + row[INTERVAL] - roster[-1, INTERVAL] / 2


@piece
def _is_straggler(roster: Floats, member: int, time: float) -> bool:
    """Back from silence, and later than the others in an epoch that closed without waiting for it."""
    row, group = roster[member], roster[-1]
    return row[SILENT] > 0 and abs(time - group[LAST] - row[PHASE]) < group[INTERVAL] / 2


@piece
def _epoch_stop(roster: Floats, members: Ints, times: Floats, start: int, present: Bools) -> tuple[int, bool]:
    """Where the epoch that opens at `start` ends, or −1 if it is still open; and whether it is a straggler."""
    awaited, nominal = 0, times[start] - roster[members[start], PHASE]
    for member in range(len(present)):
        present[member] = False
        awaited += not roster[member, SILENT] and _is_due(roster, member, nominal)
    straggling, moment = True, start
    for i in range(start, len(times)):
        member = members[i]
        if times[i] > times[moment]:
            moment = i
            if times[i] - times[i - 1] > roster[-1, INTERVAL] / 2:
                return i, False
        if present[member]:
            return moment, False
        present[member] = True
        awaited -= not roster[member, SILENT] and _is_due(roster, member, nominal)
        straggling = straggling and _is_straggler(roster, member, times[i])
        if (awaited == 0 or straggling) and (i + 1 == len(times) or times[i + 1] > times[i]):
            return i + 1, straggling
    return -1, False


@kernel
def _cut(
    roster: Floats,
    members: Ints,
    times: Floats,
    values: Floats,
    weights: Floats,
    start: int,
    stops: Ints,
    tables: Floats,
) -> int:
    present = np.empty(len(roster) - 1, np.bool_)
    for epoch in range(len(stops)):
        stop, straggling = (
            _epoch_stop(roster, members, times, start, present) if start < len(times) else (-1, False)
        )
        if stop < 0:
            return epoch
        offset = 0.0
        for i in range(start, stop):
            offset += times[i] - times[start] - roster[members[i], PHASE]
        nominal = roster[-1, LAST] if straggling else times[start] + offset / (stop - start)
        for i in range(start, stop):
            row = roster[members[i]]
            _note(row, times[i])
            row[PHASE], row[VALUE], row[WEIGHT] = times[i] - nominal, values[i], weights[i]
        for member in range(len(present)):
            row = roster[member]
            missed = not (straggling or row[LAST] >= times[start]) and _is_due(roster, member, nominal)
            if missed:
                row[TURN], row[SILENT] = nominal + row[PHASE], 1
            for table, column in enumerate((LAST, VALUE, WEIGHT, INTERVAL)):
                tables[table, epoch, member] = row[column]
            tables[4, epoch, member] = row[TURN] if missed else np.nan
        if not straggling:
            _note(roster[-1], nominal)
        stops[epoch] = start = stop
    return len(stops)
