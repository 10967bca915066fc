"""Displacement: the estimate less a baseline, and less what maintenance has added."""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.engine import first_readings
from stillmark.engine.edits import Baseline, Edits
from stillmark.engine.first_readings import COUNT, KEPT, VALUES, first_sound, keep
from stillmark.engine.records import Flag
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.statistics import mad_sigma, small_median
from stillmark.times import BEGINNING, DAY, END

BASE, LAST_TIME, POSITION, RATE, OFFSET, MEAN_UNTIL, MEAN_COUNT, FIRST = range(8)
"""BASE and POSITION have the offset taken out. LAST_TIME to OFFSET are of the reading before."""
_START, _PERIOD, _VALUE, _READING, _AFRESH, _NEXT_WORK = range(6)
"""The columns of the table of baselines."""
WILD = 5.0
"""A reading this many sigmas from the others at the start of a mean counts as if it were no further."""
_BLUNDER, _MAINTENANCE = Flag.BLUNDER.value, Flag.MAINTENANCE.value


class Displacement(Stage):
    """Until the first baseline, it counts from the first sound reading."""

    initial = np.array([0.0, -np.inf, np.nan, np.nan, 0.0, -np.inf, 0.0] + [0.0] * first_readings.SIZE)

    def __init__(self, edits: Edits) -> None:
        self._edits = edits
        rows = [
            (b.start, b.period, b.value, b.reading, b.afresh, _next_work(edits, b.start))
            for b in _in_order(edits)
        ]
        self._baselines = np.array(rows, float).reshape(-1, 6)  # None becomes NaN

    def resumed(self, time: int, reference: float, offset: float) -> Floats:
        state, earlier = self.initial.copy(), [b for b in _in_order(self._edits) if b.start <= time]
        # A value from the settings still applies, and may since have been edited.
        if not (earlier and earlier[-1].is_stated) or _next_work(self._edits, BEGINNING) <= time:
            state[[BASE, LAST_TIME, OFFSET, FIRST + COUNT]] = reference - offset, time, offset, KEPT
        return state

    def run(self, states: Floats, run: Run) -> None:
        _displace(states, run.slots, run.rows, self._baselines)


def reference_at(last: np.void, edits: Edits, time: int) -> float:
    """What a reading at `time` counts from, as far as the channel's `last` row and its edits can tell.

    NaN if there has been work on the sensor since that row: only the readings after it show what it added.
    """
    reference, since = float(last["estimate"] - last["displacement"]), int(last["time"])
    for baseline in _in_order(edits):
        if last["time"] < baseline.start <= time:
            reference = float(last["estimate"]) if baseline.value is None else baseline.value
            since = since if baseline.value is None else baseline.start
    return np.nan if any(work.start <= time and since < work.end for work in edits.maintenance) else reference


def _in_order(edits: Edits) -> list[Baseline]:
    return sorted(edits.baselines, key=lambda baseline: baseline.start)


def _next_work(edits: Edits, time: int) -> int:
    return min((work.start for work in edits.maintenance if work.start >= time), default=END)


@piece
def _position_at(state: Floats, time: float, next_time: float, next_position: float) -> float:
    """Between two readings, the first is carried on at its rate. A step in the second thus counts as movement."""
    last = state[POSITION]
    if time == next_time or np.isnan(last):
        return next_position
    ahead = 0.0 if np.isnan(state[RATE]) else state[RATE] * (time - state[LAST_TIME]) / DAY
    return min(max(last + ahead, min(last, next_position)), max(last, next_position))


@piece
def _clipped_mean(values: Floats, count: int) -> float:
    centre = small_median(values, count)
    reach, total = WILD * mad_sigma(values, count, centre, np.empty(count)), 0.0
    for k in range(count):
        total += min(max(values[k], centre - reach), centre + reach)
    return total / count


@kernel
def _displace(states: Floats, slots: Ints, rows: Rows, baselines: Floats) -> None:
    for i in range(len(rows)):
        state, row = states[slots[i]], rows[i]
        time, offset, held = row["time"], row["offset"], row["flags"] & _MAINTENANCE != 0
        reading = row["value"] - offset
        position = reading if held else row["estimate"] - offset

        for k in range(len(baselines)):
            start, value = baselines[k, _START], baselines[k, _VALUE]
            if state[LAST_TIME] < start <= time:
                is_fact = time == start and row["value"] == baselines[k, _READING] and not held
                afresh = baselines[k, _AFRESH] != 0
                if is_fact or (np.isnan(baselines[k, _READING]) and not np.isnan(value)):
                    state[BASE] = value - (state[OFFSET] if baselines[k, _NEXT_WORK] <= time else offset)
                else:
                    state[BASE] = _position_at(state, start, time, position)
                    afresh = afresh or np.isnan(state[POSITION])
                state[MEAN_UNTIL] = (time if start == BEGINNING else start) + baselines[k, _PERIOD]
                state[MEAN_COUNT], state[FIRST + COUNT] = 0, 0 if afresh or time < state[MEAN_UNTIL] else KEPT

        # The tracker cannot yet tell a blunder among a record's first readings.
        early = state[FIRST + COUNT] < KEPT
        if early:
            keep(state[FIRST:], time, reading)
        if time < state[MEAN_UNTIL]:
            state[MEAN_COUNT] += 1
            if early:
                state[BASE] = _clipped_mean(state[FIRST + VALUES :], int(state[MEAN_COUNT]))
            else:
                sound = position if row["flags"] & _BLUNDER else reading
                state[BASE] += (sound - state[BASE]) / state[MEAN_COUNT]
        elif early and not state[MEAN_COUNT]:
            state[BASE] = first_sound(state[FIRST:])

        row["displacement"] = position - state[BASE]
        state[LAST_TIME] = max(state[LAST_TIME], time)
        state[POSITION], state[RATE], state[OFFSET] = position, row["rate"], offset
