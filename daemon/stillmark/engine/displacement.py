"""Displacement: the estimate less a baseline, and less what maintenance has added."""

import numpy as np

from stillmark.arrays import Floats, Ints, Record, Rows
from stillmark.compiled import kernel, piece
from stillmark.engine.edits import Baseline, Edits
from stillmark.engine.events import BaselineInDoubt
from stillmark.engine.first_readings import JUDGED, NONE_YET, SETTLING, first_sound, is_passed_over, keep
from stillmark.engine.stage import Run, Stage, named
from stillmark.estimation.statistics import mad_sigma, small_median
from stillmark.flags import Flag
from stillmark.times import BEGINNING, DAY, END

_BASELINE = np.dtype(
    [(name, "f8") for name in ("start", "period", "value", "reading", "afresh", "next_work")]
)
_DOUBT = np.dtype([(name, "f8") for name in ("onset", "value", "size")])
WILD = 5.0
"""A reading this many sigmas from the others at the start of a mean counts as if it were no further."""
_BLUNDER, _MAINTENANCE = Flag.BLUNDER.value, Flag.MAINTENANCE.value


class Displacement(Stage):
    """Until the first baseline, it counts from the first sound reading."""

    initial = named(
        base=0.0,  # with the offset taken out
        base_error=0.0,  # its sigma, as a multiple of the noise
        last_time=-np.inf,  # these five are of the reading before
        position=np.nan,  # with the offset taken out
        error=1.0,
        rate=np.nan,
        offset=0.0,
        mean_until=-np.inf,
        mean_count=0.0,
        first=NONE_YET,
        in_doubt=0.0,  # 1 once the first reading has been passed over
    )

    def __init__(self, edits: Edits) -> None:
        self._edits = edits
        rows = [
            (b.start, b.period, b.value, b.reading, b.afresh, _next_work(edits, b.start))
            for b in _in_order(edits)
        ]
        self._baselines = np.array(rows, _BASELINE)  # None becomes NaN

    def resumed(self, time: int, reference: float, offset: float) -> Rows:
        state, earlier = self.initial.copy(), [b for b in _in_order(self._edits) if b.start <= time]
        # A value from the settings still applies, and may since have been edited.
        if not (earlier and earlier[-1].is_stated) or _next_work(self._edits, BEGINNING) <= time:
            state["base"], state["last_time"], state["offset"] = reference - offset, time, offset
            state["first"]["count"] = SETTLING
            # The readings that it came from are gone, and one is the least that it can rest on.
            state["base_error"] = not (earlier and earlier[-1].is_stated)
        return state

    def run(self, states: Rows, run: Run) -> None:
        doubts = np.zeros(len(run.rows), _DOUBT)
        _displace(states, run.slots, run.rows, self._baselines, doubts)
        for i in np.flatnonzero(doubts["size"]).tolist():
            onset, value, size = doubts[i].item()
            run.events.append(BaselineInDoubt(*run.at(i), onset=int(onset), value=value, size=size))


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
def _position_at(state: Record, time: float, next_time: float, next_position: float) -> float:
    """Between two readings, the first is carried on at its rate. A step in the second thus counts as movement."""
    last = state.position
    if time == next_time or np.isnan(last):
        return next_position
    ahead = 0.0 if np.isnan(state.rate) else state.rate * (time - state.last_time) / DAY
    return min(max(last + ahead, min(last, next_position)), max(last, next_position))


@piece
def _clipped_mean(values: Floats, count: int) -> float:
    centre = small_median(values, count)
    reach, total = WILD * mad_sigma(values, count, centre, np.empty(count)), 0.0
    for k in range(count):
        total += min(max(values[k], centre - reach), centre + reach)
    return total / count


@piece
def _begin(state: Record, baseline: Record, row: Record, position: float, error: float) -> None:
    """The baseline starts after the reading before, and no later than this one."""
    time, start, afresh = row.time, baseline.start, baseline.afresh != 0
    is_fact = time == start and row.value == baseline.reading and not row.flags & _MAINTENANCE
    is_stated = np.isnan(baseline.reading) and not np.isnan(baseline.value)
    if is_fact or is_stated:
        state.base = baseline.value - (state.offset if baseline.next_work <= time else row.offset)
    else:
        state.base = _position_at(state, start, time, position)
        afresh = afresh or np.isnan(state.position)
    state.base_error = 0.0 if is_stated else error if time == start else state.error
    state.mean_until, state.mean_count = (time if start == BEGINNING else start) + baseline.period, 0
    state.first.count, state.in_doubt = 0 if afresh or time < state.mean_until else SETTLING, 0


@kernel
def _displace(states: Rows, slots: Ints, rows: Rows, baselines: Rows, doubts: Rows) -> None:
    for i in range(len(rows)):
        state, row = states[slots[i]], rows[i]
        time, reading = row.time, row.value - row.offset
        position = reading if row.flags & _MAINTENANCE else row.estimate - row.offset
        error = np.fmin(row.sigma / row.noise, 1.0)
        for k in range(len(baselines)):
            if state.last_time < baselines[k].start <= time:
                _begin(state, baselines[k], row, position, error)

        is_settling = state.first.count < SETTLING
        if is_settling:
            keep(state.first, time, reading)
        if time < state.mean_until:
            state.mean_count += 1
            state.base_error = 1 / np.sqrt(state.mean_count)
            # The tracker cannot yet tell a blunder among a record's first readings.
            if state.mean_count <= JUDGED:
                state.base = _clipped_mean(state.first.values, int(state.mean_count))
            else:
                sound = position if row.flags & _BLUNDER else reading
                state.base += (sound - state.base) / state.mean_count
        elif is_settling and not state.mean_count:
            state.base, state.base_error = first_sound(state.first, row.noise), 1.0
            if not state.in_doubt and is_passed_over(state.first, state.base, row.noise):
                doubt, state.in_doubt = doubts[i], 1
                doubt["onset"], doubt["value"] = state.first.times[1], state.first.values[0] + row.offset
                doubt["size"] = state.base - state.first.values[0]

        row.displacement, row.baseline_error = position - state.base, state.base_error
        state.last_time = max(state.last_time, time)
        state.position, state.error, state.rate, state.offset = position, error, row.rate, row.offset
