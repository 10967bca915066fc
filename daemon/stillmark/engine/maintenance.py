"""Takes marked work on a sensor out of its record. The readings stay; `offset` says what the work added."""

import numpy as np

from stillmark.arrays import Floats, Ints, Record, Rows
from stillmark.compiled import kernel, piece
from stillmark.engine.edits import Span
from stillmark.engine.first_readings import NONE_YET, first_sound, keep
from stillmark.engine.stage import Run, Stage, named
from stillmark.flags import Flag

SAME_LEVEL = 3.0
"""In sigmas of one reading."""
_MAINTENANCE = Flag.MAINTENANCE.value


class Maintenance(Stage):
    """Within a span, only the loads move the structure. A marked jump adds its own size to the offset, so that
    movement meanwhile is kept. Any other span adds all the change between its two ends."""

    initial = named(
        offset=0.0,  # what finished work has added to the readings
        removed=0.0,  # the part of that which is in the residual
        before=np.nan,  # the estimate, the reading and the noise as last seen outside maintenance, less the loads
        reading=np.nan,
        noise=np.nan,
        last_time=-np.inf,
        bridging=0.0,
        sizes=0.0,  # the sum of the marked jumps of the work in hand; NaN if any of it is no jump
        after=NONE_YET,  # the first readings after it
    )

    def __init__(self, spans: tuple[Span, ...]) -> None:
        self._spans = spans
        self._limits = np.array([(span.start, span.end) for span in spans], float).reshape(-1, 2)

    def resumed(self, time: int, reference: float, offset: float) -> Rows:
        state = self.initial.copy()
        state["offset"], state["last_time"] = offset, time
        return state

    def run(self, states: Rows, run: Run) -> None:
        sizes = np.full(len(run.rows) if self._spans else 0, np.nan)
        for i, jump in run.jumps() if self._spans else ():
            if Span(jump.onset, jump.time) in self._spans:
                sizes[i] = jump.size
        _bridge(states, run.slots, run.rows, self._limits, sizes)


@piece
def _level_before(state: Record, level_after: float) -> float:
    """A last reading that the tracker doubted was movement, if the sensor is still there after the work."""
    near = SAME_LEVEL * state.noise
    borne_out = abs(state.reading - level_after) <= np.sqrt(2) * near < abs(state.reading - state.before)
    return state.reading if borne_out else state.before


@piece
def _level_after(state: Record, time: float, reading: float, own: float) -> tuple[float, bool]:
    """The sensor's level when the work ended, and whether the estimate `own` has yet to follow it there."""
    before, near = state.before, SAME_LEVEL * state.noise
    keep(state.after, time, reading)
    level = first_sound(state.after, state.noise)
    if min(abs(own - reading), abs(own - level)) > near and abs(own - before) < abs(own - reading):
        return level, True
    # The estimate is the better figure, unless the ground has moved since.
    return own if min(abs(own - level), abs(own - before)) <= near else level, False


@kernel
def _bridge(states: Rows, slots: Ints, rows: Rows, spans: Floats, sizes: Floats) -> None:
    for i in range(len(rows)):
        state, row = states[slots[i]], rows[i]
        time, held = row["time"], False
        effect = 0.0 if np.isnan(row["effect"]) else row["effect"]
        own = row["estimate"] - effect
        if np.isnan(state.before):
            state.before = own
        for k in range(len(spans)):
            if spans[k, 0] <= time and state.last_time < spans[k, 1]:
                state.bridging, state.after.count = 1, 0
                if time < spans[k, 1]:
                    held = True
                else:
                    state.sizes += sizes[i] if time == spans[k, 1] else np.nan
        state.last_time = max(state.last_time, time)

        step = 0.0
        if held:
            row["flags"] |= _MAINTENANCE
            row["offset"] = state.offset + row["value"] - effect - state.before
            row["residual"] -= state.removed + own - state.before
            continue
        if state.bridging and not np.isnan(state.sizes):
            step, state.bridging = state.sizes, 0
        elif state.bridging:
            level, lagging = _level_after(state, time, row["value"] - effect, own)
            step, state.bridging = level - _level_before(state, level), lagging
            if lagging:
                # The tracker does not know of the work, and still holds to the level before it.
                lag = row["value"] - row["estimate"]
                row["estimate"], row["sigma"] = row["value"], state.noise
                row["drift"] += lag
                row["residual"] += lag
        row["offset"] = state.offset + step
        row["residual"] -= state.removed + step
        if not state.bridging:
            state.offset += step
            state.removed += 0.0 if np.isnan(row["residual"]) else step
            state.before, state.reading = own, row["value"] - effect
            state.noise, state.sizes = row["noise"], 0.0
