"""Makes an angle run on through the full circle, so that 399.99 and 0.01 gon are neighbours."""

import numpy as np

from stillmark.arrays import Ints, Rows
from stillmark.compiled import kernel
from stillmark.engine.stage import Run, Stage, named

PULL = 0.125
"""Each reading draws the centre this share of the way. Were it all the way, one blunder could slip a whole turn."""


class Unwrapping(Stage):
    """Adds the whole turns that bring each reading nearest to a running centre of those before it."""

    initial = named(centre=np.nan)

    def __init__(self, full_circle: float) -> None:
        self._full_circle = full_circle

    def run(self, states: Rows, run: Run) -> None:
        _unwrap(states, run.slots, run.rows, self._full_circle)


@kernel
def _unwrap(states: Rows, slots: Ints, rows: Rows, full_circle: float) -> None:
    for i in range(len(rows)):
        state, value = states[slots[i]], rows[i]["value"]
        centre = value if np.isnan(state.centre) else state.centre
        value -= full_circle * np.rint((value - centre) / full_circle)
        rows[i]["value"], state.centre = value, centre + PULL * (value - centre)
