"""How much of a period a channel's readings cover."""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.times import SECOND

NEIGHBOURS = 128
"""The usual interval is the median of this many, so it follows a logger that is set to another pace."""
LATE = 1.5
"""A longer step than this many usual intervals lacks a reading."""
PAUSE = 5
"""A step this many times the usual one, if it recurs, is a planned pause: a night, or the wait for a burst."""
CELLS = 100


class Completeness:
    """Takes the channel's estimates from `start` to `end` block by block, in time order."""

    def __init__(self, start: int, end: int, before: Rows) -> None:
        """`before` holds the rows that lead up to the period. With none, it begins at the first reading."""
        self._start, self._end, self._before = start, end, before[-NEIGHBOURS:]
        self._edges = np.linspace(0, end - start, CELLS + 1)
        self._missing: Floats = np.zeros(CELLS)
        self._began = start if len(before) else None
        self.gaps = self.longest = 0

    def add(self, rows: Rows) -> None:
        self._began = int(rows["time"][0]) if self._began is None else self._began
        known = len(self._before)
        rows = np.concatenate([self._before[["time", "interval"]], rows[["time", "interval"]]])
        steps, new = np.diff(rows["time"]), slice(max(known - 1, 0), None)
        self._note(rows["time"][:-1][new], steps[new], _usual(steps)[new], rows["interval"][1:][new] * SECOND)
        self._before = rows[-NEIGHBOURS:]

    def finish(self) -> None:
        """Counts the silence after the last reading."""
        if len(times := self._before["time"]) > 1:
            usual, recurring = _usual(np.diff(times))[-1:], self._before["interval"][-1:] * SECOND
            self._note(times[-1:], self._end - times[-1:], usual, recurring)

    @property
    def share(self) -> float:
        if self._began is None:
            return 0.0
        return max(0.0, 1 - float(self._missing.sum()) / max(self._end - self._began, 1))

    @property
    def cells(self) -> Floats:
        """The covered share of each hundredth of the period."""
        began = (self._end if self._began is None else self._began) - self._start
        lived = np.diff(np.maximum(self._edges, began))
        return np.clip((lived - self._missing) / max(self._edges[1], 1), 0, 1)

    def _note(self, times: Ints, steps: Ints, usual: Floats, recurring: Floats) -> None:
        planned = (recurring > PAUSE * usual) & (steps <= LATE * recurring)
        holes = (steps > LATE * usual) & ~planned
        if holes.any():
            # The reading before a hole covers one usual interval of it.
            bounds = np.column_stack([times + usual, times + steps])[holes] - self._start
            total = np.cumsum(np.diff(bounds) * [0, 1])
            self._missing += np.diff(np.interp(self._edges, bounds.ravel(), total))
            self.gaps += int(holes.sum())
            self.longest = max(self.longest, int(steps[holes].max()))


def _usual(steps: Ints) -> Floats:
    """For each step, the median of its group of neighbours."""
    groups = len(steps) // NEIGHBOURS
    medians = np.median(steps[: groups * NEIGHBOURS].reshape(groups, NEIGHBOURS), axis=1)
    latest = np.median(steps[-NEIGHBOURS:]) if len(steps) else np.nan
    return np.append(medians.repeat(NEIGHBOURS), np.full(len(steps) % NEIGHBOURS, latest))
