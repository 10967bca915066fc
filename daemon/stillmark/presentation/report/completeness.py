"""How much of a period a channel's readings cover."""

import numpy as np

from stillmark.arrays import Bools, Floats, Ints
from stillmark.estimation.statistics import usual_interval
from stillmark.times import DAY

CONTEXT = 2000
"""Readings before the period that are looked at, to know the channel's pace and its schedule."""
NEIGHBOURS = 128
"""The usual interval is that of this many steps, so it follows a logger that is set to another pace."""
LATE = 1.5
"""A longer step than this many usual intervals lacks a reading."""
PAUSE = 5
"""Only a step of more usual intervals than this can be a planned pause."""
LEAST_SPELLS, REGULAR_SHARE, ALIKE = 6, 0.7, 0.1
"""A schedule needs so many spells of readings, and this share of all, whose lengths are this much alike."""
CELLS = 100


class Completeness:
    """Takes the times of the channel's readings block by block, in order; then `finish` gives the figures."""

    def __init__(self, start: int, end: int, before: Ints) -> None:
        """`before` holds the times that lead up to the period. With none, it begins at the first reading."""
        self._start, self._end = start, end
        self._recent: Ints = before[:0]
        self._holes = [np.empty((0, 3))]
        """Each is the reading before it, the reading after it, and the usual interval there."""
        self._began = end
        self.share, self.gaps, self.longest = 0.0, 0, 0
        self.cells: Floats = np.zeros(CELLS)
        """The covered share of each hundredth of the period."""
        self.add(before)

    def add(self, times: Ints) -> None:
        self._began = max(self._start, int(times.min(initial=self._began)))
        new, times = slice(max(len(self._recent) - 1, 0), None), np.append(self._recent, times)
        self._note(times[:-1][new], times[1:][new], _usual(times)[new])
        self._recent = times[-NEIGHBOURS:]

    def finish(self) -> None:
        if not len(self._recent):
            return
        if len(self._recent) > 1:
            self._note(self._recent[-1:], np.array([self._end]), _usual(self._recent)[-1:])
        holes = np.concatenate(self._holes)
        last, following, usual = holes[~_planned(*holes.T) & (holes[:, 1] > self._start)].T
        # The reading before a gap covers one usual interval of it.
        bounds = np.column_stack([last + usual, following])
        edges = np.linspace(self._start, self._end, CELLS + 1)
        lost = np.cumsum(np.diff(bounds) * [0, 1])
        missing = np.diff(np.interp(edges, bounds.ravel(), lost)) if len(bounds) else np.zeros(CELLS)
        lived = np.diff(np.maximum(edges, self._began))
        self.cells = np.clip((lived - missing) / max(edges[1] - edges[0], 1), 0, 1)
        self.share = max(0.0, 1 - float(missing.sum()) / max(self._end - self._began, 1))
        self.gaps, self.longest = len(bounds), int((following - last).max(initial=0))

    def _note(self, last: Ints, following: Ints, usual: Floats) -> None:
        is_hole = following - last > LATE * usual
        self._holes.append(np.column_stack([last[is_hole], following[is_hole], usual[is_hole]]))


def _usual(times: Ints) -> Floats:
    """For each step, the usual interval of its group of neighbours."""
    steps = len(times[1:])
    ends = np.minimum(np.arange(0, steps, NEIGHBOURS) + NEIGHBOURS, steps)
    usual = [usual_interval(times[max(0, end - NEIGHBOURS) : end + 1]) for end in ends]
    return np.repeat(np.array(usual, float), NEIGHBOURS)[:steps]


def _planned(last: Floats, following: Floats, usual: Floats) -> Bools:
    """The holes that a schedule explains: nights, weekends, the waits between bursts.

    A schedule reads in spells of one length. Outages may be alike in length, but come when they like.
    """
    planned = np.zeros(len(last), bool)
    pauses = np.flatnonzero(following - last > PAUSE * usual)
    if len(pauses) <= LEAST_SPELLS:
        return planned
    begins, ends = last[pauses], following[pauses]
    spells, lengths = begins[1:] - ends[:-1], ends - begins
    slack = max(ALIKE * np.median(spells), LATE * np.median(usual[pauses]))
    regular = np.abs(spells - np.median(spells)) <= slack
    if regular.sum() >= max(LEAST_SPELLS, REGULAR_SHARE * len(spells)):
        is_usual = lengths <= LATE * np.median(lengths)
        is_weekly = ~is_usual & (lengths < 7 * DAY)
        is_weekly[is_weekly] = _recurs_weekly(begins[is_weekly], lengths[is_weekly], slack)
        planned[pauses] = (np.append(regular, False) | np.append(False, regular)) & (is_usual | is_weekly)
    return planned


def _recurs_weekly(begins: Floats, lengths: Floats, slack: float) -> Bools:
    """Whether a pause at least as long began a week before or after."""
    found = np.zeros(len(begins), bool)
    for week in (-7 * DAY, 7 * DAY):
        twin = np.searchsorted(begins, begins + week - slack).clip(max=len(begins) - 1)
        found |= (np.abs(begins[twin] - begins - week) <= slack) & (lengths <= lengths[twin] + slack)
    return found
