"""Takes marked work on a sensor out of its record. The readings stay; `offset` says what the work added."""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.engine import first_readings
from stillmark.engine.edits import Span
from stillmark.engine.first_readings import COUNT, KEPT, first_sound, keep
from stillmark.engine.records import Flag
from stillmark.engine.stage import Run, Stage

OFFSET, REMOVED, BEFORE, READING, NOISE, LAST_TIME, BRIDGING, SIZES, AFTER = range(9)
"""OFFSET is what finished work has added to the readings, and REMOVED the part of it that is in the residual.
BEFORE (an estimate), READING and NOISE are as last seen outside maintenance, less the loads' effect. SIZES adds up
the marked jumps of the work in hand, and is NaN if any of it is no jump. AFTER starts the first readings after it."""
SAME_LEVEL = 3.0
"""In sigmas of one reading."""
_MAINTENANCE = Flag.MAINTENANCE.value


class Maintenance(Stage):
    """Within a span, only the loads move the structure. A marked jump adds its own size to the offset, so that
    movement meanwhile is kept. Any other span adds all the change between its two ends."""

    initial = np.array([0.0, 0.0, np.nan, np.nan, np.nan, -np.inf, 0.0, 0.0] + [0.0] * first_readings.SIZE)

    def __init__(self, spans: tuple[Span, ...]) -> None:
        self._spans = spans
        self._limits = np.array([(span.start, span.end) for span in spans], float).reshape(-1, 2)

    def resumed(self, time: int, reference: float, offset: float) -> Floats:
        state = self.initial.copy()
        state[[OFFSET, LAST_TIME]] = offset, time
        return state

    def run(self, states: Floats, run: Run) -> None:
        sizes = np.full(len(run.rows) if self._spans else 0, np.nan)
        for i, jump in run.jumps() if self._spans else ():
            if Span(jump.onset, jump.time) in self._spans:
                sizes[i] = jump.size
        _bridge(states, run.slots, run.rows, self._limits, sizes)


@piece
def _level_before(state: Floats, level_after: float) -> float:
    """A last reading that the tracker doubted was movement, if the sensor is still there after the work."""
    near = SAME_LEVEL * state[NOISE]
    borne_out = abs(state[READING] - level_after) <= np.sqrt(2) * near < abs(state[READING] - state[BEFORE])
    return state[READING] if borne_out else state[BEFORE]


@piece
def _level_after(state: Floats, time: float, reading: float, own: float) -> tuple[float, bool]:
    """The sensor's level when the work ended, and whether the estimate `own` has yet to follow it there."""
    after, before, near = state[AFTER:], state[BEFORE], SAME_LEVEL * state[NOISE]
    if after[COUNT] < KEPT:
        keep(after, time, reading)
    level = first_sound(after)
    if min(abs(own - reading), abs(own - level)) > near and abs(own - before) < abs(own - reading):
        return level, True
    # The estimate is the better figure, unless the ground has moved since.
    return own if min(abs(own - level), abs(own - before)) <= near else level, False


@kernel
def _bridge(states: Floats, slots: Ints, rows: Rows, spans: Floats, sizes: Floats) -> None:
    for i in range(len(rows)):
        state, row = states[slots[i]], rows[i]
        time, held = row["time"], False
        effect = 0.0 if np.isnan(row["effect"]) else row["effect"]
        own = row["estimate"] - effect
        if np.isnan(state[BEFORE]):
            state[BEFORE] = own
        for k in range(len(spans)):
            if spans[k, 0] <= time and state[LAST_TIME] < spans[k, 1]:
                state[BRIDGING], state[AFTER + COUNT] = 1, 0
                if time < spans[k, 1]:
                    held = True
                else:
                    state[SIZES] += sizes[i] if time == spans[k, 1] else np.nan
        state[LAST_TIME] = max(state[LAST_TIME], time)

        step = 0.0
        if held:
            row["flags"] |= _MAINTENANCE
            row["offset"] = state[OFFSET] + row["value"] - effect - state[BEFORE]
            row["residual"] -= state[REMOVED] + own - state[BEFORE]
            continue
        if state[BRIDGING] and not np.isnan(state[SIZES]):
            step, state[BRIDGING] = state[SIZES], 0
        elif state[BRIDGING]:
            level, lagging = _level_after(state, time, row["value"] - effect, own)
            step, state[BRIDGING] = level - _level_before(state, level), lagging
            if lagging:
                # The tracker does not know of the work, and still holds to the level before it.
                lag = row["value"] - row["estimate"]
                row["estimate"], row["sigma"] = row["value"], state[NOISE]
                row["drift"] += lag
                row["residual"] += lag
        row["offset"] = state[OFFSET] + step
        row["residual"] -= state[REMOVED] + step
        if not state[BRIDGING]:
            state[OFFSET] += step
            state[REMOVED] += 0.0 if np.isnan(row["residual"]) else step
            state[BEFORE], state[READING] = own, row["value"] - effect
            state[NOISE], state[SIZES] = row["noise"], 0.0
