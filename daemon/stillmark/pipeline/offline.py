"""The pipeline with nobody listening: history goes in, and is tracked without a word being published."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from sys import maxsize

import numpy as np

from stillmark.arrays import gathered
from stillmark.engine.events import EpochFailed, Event
from stillmark.engine.stage import Run
from stillmark.pipeline.actions import Actions
from stillmark.pipeline.intake import Intake
from stillmark.pipeline.listener import Listener
from stillmark.pipeline.plan import Plan
from stillmark.readings import READING, Batch, Reason, Reject
from stillmark.store.store import Store

SLICE = 32_768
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
        with store.transaction():
            self._intake = Intake(store, plan, actions, self, max_channels)

    def load(self, batches: Iterable[Batch], now: int = 0) -> None:
        for batch in batches:
            with self._store.transaction():
                admitted = self._intake.receive(batch, now, live=False)
                self._store.readings.tidy()
            self.tally.readings += len(admitted.rows)
            self.tally.repeats += admitted.repeats
            self.tally.add_rejects(admitted.rejects)

    def copy(self, source: Store, names: Sequence[str]) -> None:
        self.load(_batches(source, names))

    def catch_up(self, progress: Progress | None = None) -> None:
        runner, self._progress = self._intake.runner, progress or self._progress
        while self._intake.nodes.scheduler.behind:
            with self._store.transaction():
                runner.work(inf, SLICE)

    def caught_up_on(self, run: Run) -> None:
        self.tally.add_rejects(run.rejects)
        self._progress(len(run.rows))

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
