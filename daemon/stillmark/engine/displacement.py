"""Displacement: the estimate less a baseline. It and the residual run on unbroken across maintenance."""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel
from stillmark.engine.records import Edits, Flag
from stillmark.engine.stage import Run, Stage

COUNT, FIRST, SECOND, REFERENCE, BRIDGING, REMOVED, BEFORE, LAST_TIME = range(8)
"""BRIDGING is 1 within maintenance, and counts on while the readings after it are doubted. REMOVED is what
maintenance has added to the residual. BEFORE is the structure's own position, as last seen outside maintenance."""
MOST_DOUBTED = 2
_BLUNDER = Flag.BLUNDER.value


class Displacement(Stage):
    """With no baseline set, it counts from the median of the first three readings, which one blunder spares."""

    initial = np.array([0.0] * BEFORE + [np.nan, -np.inf])

    def __init__(self, edits: Edits) -> None:
        baselines = sorted(edits.baselines, key=lambda baseline: baseline[0])
        self._baseline_times = np.array([time for time, _ in baselines], np.int64)
        self._baseline_values = np.array([value for _, value in baselines], float)  # None becomes NaN
        spans = [(span.start, span.end) for span in edits.maintenance]
        self._maintenance = np.array(spans, np.int64).reshape(-1, 2)

    def resumed(self, time: int, reference: float) -> Floats:
        """The state to start from once the readings before `time` are deleted. They had led to `reference`."""
        state, last = self.initial.copy(), np.searchsorted(self._baseline_times, time, side="right") - 1
        is_stated = last >= 0 and not np.isnan(self._baseline_values[last])
        if not is_stated or (self._maintenance[:, 0] <= time).any():
            state[[COUNT, REFERENCE, LAST_TIME]] = 3, reference, time
        return state

    def run(self, states: Floats, run: Run) -> None:
        sizes = np.full(len(run.rows) if len(self._maintenance) else 0, np.nan)
        for i, jump in run.jumps() if len(sizes) else ():
            sizes[i] = jump.size
        baselines = self._baseline_times, self._baseline_values
        _displace(states, run.slots, run.rows, *baselines, self._maintenance, sizes)


@kernel
def _displace(
    states: Floats,
    slots: Ints,
    rows: Rows,
    baseline_times: Ints,
    baseline_values: Floats,
    maintenance: Ints,
    jump_sizes: Floats,
) -> None:
    for i in range(len(rows)):
        state, row = states[slots[i]], rows[i]
        time, value, estimate = row["time"], row["value"], row["estimate"]
        effect = 0.0 if np.isnan(row["effect"]) else row["effect"]
        own = estimate - effect

        # During maintenance, and until the tracker has followed its step, only the loads move the displacement.
        held = False
        for k in range(len(maintenance)):
            if maintenance[k, 0] <= time and state[LAST_TIME] < maintenance[k, 1]:
                state[BRIDGING], held = 1, held or time < maintenance[k, 1]
        if np.isnan(state[BEFORE]):
            state[BEFORE] = own
        elif state[BRIDGING]:
            state[COUNT] = max(state[COUNT], 3)

        if state[COUNT] < 2:
            state[FIRST + int(state[COUNT])] = value
            state[REFERENCE] = estimate
        elif state[COUNT] == 2:
            low, high = min(state[FIRST], state[SECOND]), max(state[FIRST], state[SECOND])
            state[REFERENCE] = min(max(value, low), high)
        state[COUNT] += 1

        if state[BRIDGING] and not held:
            size = jump_sizes[i]
            if np.isnan(size) and row["flags"] & _BLUNDER and state[BRIDGING] <= MOST_DOUBTED:
                state[BRIDGING], held = state[BRIDGING] + 1, True
            else:
                # Unless a marked jump is confirmed here, the two ends of the span are joined.
                step = own - state[BEFORE] if np.isnan(size) else size
                state[REFERENCE] += step
                state[REMOVED] += 0.0 if np.isnan(row["residual"]) else step
                state[BRIDGING] = 0
        if not held:
            state[BEFORE] = own
        position = state[BEFORE] + effect if held else estimate

        for k in range(len(baseline_times)):
            if state[LAST_TIME] < baseline_times[k] <= time:
                state[REFERENCE] = position if np.isnan(baseline_values[k]) else baseline_values[k]
                state[COUNT] = max(state[COUNT], 3)
        state[LAST_TIME] = max(state[LAST_TIME], time)
        row["displacement"] = position - state[REFERENCE]
        row["offset"] = 0.0
        row["residual"] -= estimate - position + state[REMOVED]
