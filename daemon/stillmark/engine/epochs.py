"""Reads other channels by epoch: for derivations, a row for each cycle; for stages, the reading of the same cycle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Bools, Floats, Ints, Record, Rows, joined
from stillmark.engine.events import Event
from stillmark.engine.records import ESTIMATE, blank_estimates
from stillmark.engine.stage import Derivation, Derived, History, as_floats, named
from stillmark.estimation.epochs import cut_epochs, joins, new_roster
from stillmark.readings import Reading
from stillmark.times import SECOND

_MARGIN = 1.5
"""On a pause that is waited out."""


@dataclass(frozen=True)
class Epochs:
    """The tables have a row for each epoch and a column for each member."""

    rows: Rows
    """The members' estimates, in time order."""
    members: Ints
    """The member of each."""
    stops: Ints
    """For each epoch, the index of the first row after it."""
    intervals: Floats
    missed: Floats
    """When the member should have read, if it did not; or else NaN."""
    _known: Rows
    _latest: Ints

    @property
    def times(self) -> Ints:
        """Each epoch is dated by its last reading, so nothing made of it rests on a later one."""
        return self.rows["time"][self.stops - 1]

    @property
    def present(self) -> Bools:
        """Whether the member read in the epoch."""
        return self._latest - self._latest.shape[1] >= np.append(0, self.stops[:-1])[:, None]

    def latest(self, column: str, epoch: int | slice = slice(None)) -> Floats:
        """From each member's latest row, however old. NaN if it has had none."""
        index = self._latest[epoch]
        return np.where(np.isnan(self._known["value"][index]), np.nan, self._known[column][index])

    def values(self) -> Floats:
        """The latest readings, without what maintenance has added."""
        return self.latest("value") - self.latest("offset")


class ByEpoch(Derivation):
    """A derivation that takes its inputs a cycle at a time."""

    def __init__(self, inputs: Sequence[str], **own_state: ArrayLike) -> None:
        self.inputs = tuple(inputs)
        state = named(roster=new_roster(len(inputs)), held=blank_estimates(len(inputs)), **own_state)
        self.initial, self._layout = as_floats(state), state.dtype

    def use(self, state: Record, epochs: Epochs, history: History) -> tuple[list[Reading], list[Event]]:
        """There is one epoch at least."""
        raise NotImplementedError

    def derive(
        self, state: Floats, series: Mapping[str, Rows], history: History, after: int, complete: int
    ) -> Derived:
        (own_state,) = state.view(self._layout)
        roster, held = own_state["roster"], own_state["held"]
        parts = [series[name] for name in self.inputs]
        rows, members = (
            joined(parts, ESTIMATE),
            np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
        )
        order = np.argsort(rows["time"], kind="stable")
        rows, members = rows.take(order), members[order]
        cut = cut_epochs(roster, members, rows["time"].astype(np.float64), float(complete))
        wait = _MARGIN * cut.pause / SECOND
        if not len(cut.stops):
            return Derived([], [], after, wait)

        rows, members = rows[: cut.stops[-1]], members[: cut.stops[-1]]
        known = joined([held, rows], ESTIMATE)
        latest = np.where(cut.latest < 0, np.arange(len(parts)), cut.latest + len(parts))
        held[:] = known.take(latest[-1])
        epochs = Epochs(rows, members, cut.stops, cut.intervals, cut.missed, known, latest)
        return Derived(
            *self.use(own_state, epochs, history), max(int(cut.until), int(rows["time"][-1])), wait
        )


def in_epoch(others: Ints, times: Ints, before: Floats) -> Ints:
    """For each time, the index among another channel's times of its reading in the same epoch, or of the last before.

    −1 if there is none. `before` is the time of the reading before each, or −∞.
    """
    index = np.searchsorted(others, times, side="right")
    padded = np.concatenate([[-np.inf], others, [np.inf]])
    return index - 1 + joins(before, times.astype(np.float64), padded[index], padded[index + 1])


def times_before(last: Floats, slots: Ints, times: Ints) -> Floats:
    """The time of each reading's predecessor. `last` holds each slot's latest, and is brought up to date."""
    order, before = np.argsort(slots, kind="stable"), np.empty(len(times))
    slots, times = slots[order], times[order]
    first = np.diff(slots, prepend=-1) > 0
    before[order] = np.where(first, last[slots], np.roll(times, 1))
    last[slots[np.roll(first, -1)]] = times[np.roll(first, -1)]
    return before
