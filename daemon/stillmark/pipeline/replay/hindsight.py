"""The alarms that the readings would have raised, had they come live and in order: what `replay` reports."""

from collections.abc import Iterator

import numpy as np

from stillmark.alarms.alarms import Alarms, Subject
from stillmark.alarms.silence import holes_as_alarms
from stillmark.alarms.state import AlarmStates
from stillmark.arrays import Rows, joined
from stillmark.engine.events import Event, Gap
from stillmark.engine.records import ESTIMATE
from stillmark.engine.stage import Run
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.offline import Offline, Progress
from stillmark.pipeline.tracking.provisional.history import BEFORE
from stillmark.store.store import Store
from stillmark.times import BEGINNING


class Hindsight(Offline):
    """All readings are loaded before any is run, so nothing is rewound."""

    def __init__(self, store: Store, plan: Plan, actions: Actions, max_channels: int) -> None:
        super().__init__(store, plan, actions, max_channels)
        self._plan = plan
        states = AlarmStates(store, actions, self._record, 0)
        self._alarms = Alarms(store, states, self._record, self._describe, self._recent)

    def caught_up_on(self, run: Run) -> None:
        super().caught_up_on(run)
        self._alarms.check(run.rows)
        for gap in (event for event in run.events if isinstance(event, Gap)):
            channel = self._store.channels.ids[gap.channel]
            self._note_silence(
                channel, self._store.estimates.read_back(channel, gap.start, 1)[0], gap.end, True
            )

    def run(self, end: int, progress: Progress | None) -> Iterator[Rows]:
        """As `estimates`. Once they are all taken, the alarms are complete too."""
        yield from self.estimates(progress)
        self._conclude(end)

    def _conclude(self, end: int) -> None:
        """`end` is the site's latest reading: a channel that stopped long before it is stale."""
        with self._store.transaction():
            self._alarms.count_quorums()
            for channel in np.flatnonzero(self._store.estimates.latest["time"] > BEGINNING).tolist():
                self._note_silence(channel, self._store.estimates.latest[channel], end, False)

    def _note_silence(self, channel: int, last: np.void, until: int, heard: bool) -> None:
        name = self._store.channels.names[channel]
        for event in holes_as_alarms(name, last, self._plan.profile(name).recipe, until, heard=heard):
            self._record(event)

    def _record(self, event: Event) -> bool:
        return self._store.events.mark_sent(event, b"")

    def _describe(self, channel: int) -> Subject | None:
        name = self._store.channels.names[channel]
        if self._store.is_derivation(channel):
            return None
        return Subject(self._plan.terms(name), self._plan.profile(name).recipe)

    def _recent(self, channel: int, start: int, end: int) -> Rows:
        estimates = self._store.estimates
        return joined(
            [estimates.read_back(channel, start - 1, BEFORE), estimates.read(channel, start, end)], ESTIMATE
        )
