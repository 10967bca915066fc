"""Displacement: the estimate less a baseline, carried unbroken across maintenance."""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel
from stillmark.engine.records import Edits
from stillmark.engine.stage import Run, Stage

COUNT, FIRST, SECOND, REFERENCE, BEFORE, BRIDGING, LAST_TIME = range(7)


class Displacement(Stage):
    """With no baseline set, it counts from the median of the first three readings, which one blunder spares."""

    initial = np.array([0.0] * LAST_TIME + [-np.inf])

    def __init__(self, edits: Edits) -> None:
        baselines = sorted(edits.baselines, key=lambda baseline: baseline[0])
        self._baseline_times = np.array([time for time, _ in baselines], np.int64)
        self._baseline_values = np.array(
            [np.nan if value is None else value for _, value in baselines], float
        )
        self._maintenance = np.array(
            [(span.start, span.end) for span in edits.maintenance], np.int64
        ).reshape(-1, 2)

    def run(self, states: Floats, run: Run) -> None:
        sizes = run.jump_sizes() if len(self._maintenance) else np.empty(0)
        _displace(
            states, run.slots, run.rows, self._baseline_times, self._baseline_values, self._maintenance, sizes
        )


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

        if state[COUNT] < 2:
            state[FIRST + int(state[COUNT])] = value
            state[REFERENCE] = estimate
        elif state[COUNT] == 2:
            low, high = min(state[FIRST], state[SECOND]), max(state[FIRST], state[SECOND])
            state[REFERENCE] = min(max(value, low), high)
        state[COUNT] += 1

        # While the tracker makes up its mind about a marked jump, the displacement stands still.
        held = False
        for k in range(len(maintenance)):
            held |= maintenance[k, 0] <= time < maintenance[k, 1]
            state[BRIDGING] = max(state[BRIDGING], maintenance[k, 0] <= time <= maintenance[k, 1])
        if state[BRIDGING] and not held:
            # If changed settings have moved the jump, the ends of the span are joined instead.
            size = jump_sizes[i]
            state[REFERENCE] += estimate - state[BEFORE] if np.isnan(size) else size
            state[BRIDGING] = 0
        if not held:
            state[BEFORE] = estimate

        for k in range(len(baseline_times)):
            if state[LAST_TIME] < baseline_times[k] <= time:
                state[REFERENCE] = state[BEFORE] if np.isnan(baseline_values[k]) else baseline_values[k]
                state[COUNT] = max(state[COUNT], 3)
        state[LAST_TIME] = time
        row["displacement"] = state[BEFORE] - state[REFERENCE]
