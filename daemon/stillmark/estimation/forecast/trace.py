"""A record of any length in fixed space: means of readings, over spans of time that grow with their age.

The recent past is kept finely and the distant past coarsely, which is how an approach to failure needs it.
Spans go by time and not by count, so a burst of quick readings does not blur what came before it.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import kernel, piece

TIME, VALUE, COUNT, SPREAD, WIDTH = range(5)
"""Of a block: its mean time and value, its number of readings, and the standard deviation of their times."""
CAPACITY, _THINNED = 88, 72
SIZE = CAPACITY * WIDTH + 1
"""The blocks, oldest first, and then how many there are."""
_SPAN = 0.2
"""Neighbours merge while they span less than this share of their age."""


class Blocks(NamedTuple):
    """Each has shape (n,), newest first."""

    times: Floats
    values: Floats
    counts: Floats
    spreads: Floats

    def since(self, time: float) -> "Blocks":
        return Blocks(*(column[self.times >= time] for column in self))


@piece
def record(trace: Floats, time: float, value: float) -> None:
    span = _SPAN
    if trace[-1] == CAPACITY:
        while trace[-1] > _THINNED:
            _thin(trace, span)
            span *= 1.25
    at = int(trace[-1]) * WIDTH
    trace[at + TIME], trace[at + VALUE], trace[at + COUNT], trace[at + SPREAD] = time, value, 1.0, 0.0
    trace[-1] += 1


@kernel
def _thin(trace: Floats, span: float) -> None:
    end, old = int(trace[-1]) * WIDTH, 0
    now = trace[end - WIDTH + TIME]
    for new in range(WIDTH, end, WIDTH):
        apart = trace[new + TIME] - trace[old + TIME]
        before, after = trace[old + SPREAD], trace[new + SPREAD]
        # Evenly spaced readings reach √3 standard deviations to either side of their mean time.
        if apart + np.sqrt(3) * (before + after) < span * (now - trace[new + TIME]):
            trace[old + COUNT] += trace[new + COUNT]
            share = trace[new + COUNT] / trace[old + COUNT]
            trace[old + TIME] += share * apart
            trace[old + VALUE] += share * (trace[new + VALUE] - trace[old + VALUE])
            trace[old + SPREAD] = np.sqrt((1 - share) * (before**2 + share * apart**2) + share * after**2)
        else:
            old += WIDTH
            for column in range(WIDTH):
                trace[old + column] = trace[new + column]
    trace[-1] = old // WIDTH + 1


def blocks(trace: Floats) -> Blocks:
    thinned = trace.copy()
    _thin(thinned, _SPAN)
    return Blocks(*thinned[: int(thinned[-1]) * WIDTH].reshape(-1, WIDTH)[::-1].T)
