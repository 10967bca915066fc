"""The pipeline with nobody listening: history goes in, and is tracked without a word being published."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from sys import maxsize

import numpy as np

from stillmark.arrays import Rows, gathered, runs
from stillmark.engine.events import EpochFailed, Event
from stillmark.engine.stage import Run
from stillmark.pipeline.admission.intake import Intake
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.listener import Listener
from stillmark.pipeline.graph.plan import Plan
from stillmark.readings import READING, Batch, Reason, Reject
from stillmark.store.store import Store

SLICE = 32_768
_HELD = 1 << 20
"""Readings that are loaded before they are sorted into chunks, so that many channels still get long ones."""
KEPT_REJECTS = 100_000
Progress = Callable[[int], None]


@dataclass
class Tally:
    readings: int = 0
    repeats: int = 0
    rejected: Counter[Reason] = field(default_factory=Counter)
    rejects: list[Reject] = field(default_factory=list)

    def add_rejects(self, rejects: Sequence[Reject]) -> None:
        self.rejected.update(reject.reason for reject in rejects)
        self.rejects += rejects[: KEPT_REJECTS - len(self.rejects)]


class Offline(Listener):
    def __init__(self, store: Store, plan: Plan, actions: Actions, max_channels: int = maxsize) -> None:
        self._store, self.tally = store, Tally()
        self._progress: Progress = lambda readings: None
        self._fresh: dict[int, Rows] = {}
        """The estimates of the last turn, which need not be read back from the store."""
        with store.transaction():
            self._intake = Intake(store, plan, actions, self, max_channels)

    def load(self, batches: Iterable[Batch], now: int = 0) -> None:
        for batch in batches:
            with self._store.transaction():
                admitted = self._intake.receive(batch, now, live=False)
                if (self.tally.readings + len(admitted.rows)) // _HELD > self.tally.readings // _HELD:
                    self._store.readings.tidy()
            self.tally.readings += len(admitted.rows)
            self.tally.repeats += admitted.repeats
            self.tally.add_rejects(admitted.rejects)

    def copy(self, source: Store, names: Sequence[str]) -> None:
        self.load(_batches(source, names))

    def catch_up(self, progress: Progress | None = None) -> None:
        self._progress = progress or self._progress
        while self._intake.nodes.scheduler.behind:
            self._take_turn()

    def estimates(self, progress: Progress | None = None) -> Iterator[Rows]:
        """Catch up, and meanwhile give out each channel's estimates, in the order of the results."""
        store, nodes = self._store, self._intake.nodes
        self._progress = progress or self._progress
        if nodes.plan.depth:  # Derivations add channels, and an input may take back what was made of it.
            self.catch_up()
            self._fresh.clear()
        ids = store.channels.ids
        for channel in [ids[name] for family in nodes.plan.families(ids) for name in family if name in ids]:
            if channel in self._fresh:
                rows = self._fresh.pop(channel)
                yield from store.estimates.blocks(channel, end=int(rows["time"][0]) - 1)
                yield rows
            else:
                yield from store.estimates.blocks(channel)
            while channel in nodes.scheduler.behind:
                self._take_turn()
                if channel in self._fresh:
                    yield self._fresh.pop(channel)

    def _take_turn(self) -> None:
        self._fresh.clear()
        with self._store.transaction():
            self._intake.runner.work(inf, SLICE)

    def caught_up_on(self, run: Run) -> None:
        self.tally.add_rejects(run.rejects)
        self._progress(len(run.rows))
        self._fresh |= {channel: run.rows[start:stop] for channel, start, stop in runs(run.rows["channel"])}

    def derived(self, node: int, events: Sequence[Event]) -> None:
        failed = (event for event in events if isinstance(event, EpochFailed))
        self.tally.add_rejects(
            [Reject(Reason.MISSING_INPUT, e.reason, "", e.channel, e.time) for e in failed]
        )


def _batches(source: Store, names: Sequence[str]) -> Iterable[Batch]:
    ids = [source.channels.ids[name] for name in names]
    blocks = (rows for channel in ids for rows in source.readings.blocks(channel))
    for rows in gathered(blocks, READING, 8 * SLICE):
        present, rows["channel"] = np.unique(rows["channel"], return_inverse=True)
        units = {source.channels.names[channel]: source.channels.units[channel] for channel in present}
        yield Batch(list(units), rows, [], units)
