"""Decides what is news, and puts it in the outbox."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np
from msgspec import json

from stillmark.alarms.alarms import Alarms
from stillmark.arrays import Rows, joined, runs
from stillmark.engine.blunders import BlunderCounts
from stillmark.engine.events import Alarm, Event, Fault, Jump
from stillmark.engine.records import ESTIMATE
from stillmark.engine.stage import Run
from stillmark.flags import Flag
from stillmark.pipeline.announcing.follow_ups import FollowUps
from stillmark.pipeline.announcing.records import pack
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.listener import Cause, EngineError, Listener
from stillmark.readings import Reject
from stillmark.store.channels import DERIVATION, Pending
from stillmark.store.outbox import ESTIMATES
from stillmark.store.store import Store
from stillmark.times import END

ENTRY_ROWS = 1000
FRESH, LATE = "fresh", "late"


class Announcer(Listener):
    """The daemon's listener. Its counts run from the start of the process."""

    def __init__(self, store: Store, actions: Actions) -> None:
        self._store, self._actions, self._follow_ups = store, actions, FollowUps(store, self.send)
        self.alarms: Alarms
        """Set by the monitor, since it sends through this."""
        self.overruled_from: Callable[[int], int]
        """Likewise: the time from which a channel's estimates are not held against the limits."""
        self.blunders = BlunderCounts(lambda: store.estimates.latest)
        self.jumps: Counter[str] = Counter()
        self.sent: Counter[str] = Counter()
        self.news: list[Event] = []
        """Sent since the caller last emptied this list."""
        self.rejects: list[Reject] = []
        """Likewise: live readings that a stage turned away."""
        self._estimates: dict[str, list[Rows]] = {FRESH: [], LATE: []}
        self._unsure: set[int] = set()
        """Channels whose warnings may differ from what was announced."""

    def ran(self, run: Run) -> None:
        self._estimates[FRESH].append(run.rows)
        self.rejects += run.rejects
        self.alarms.check(run.rows)
        for event in _in_order(run.events):
            self._follow_ups.offer(event)

    def caught_up_on(self, run: Run) -> None:
        unpublished, ids = self._store.channels.pending, self._store.channels.ids
        late: set[tuple[int, int | None]] = set()
        for channel in {ids[reject.channel] for reject in run.rejects} & unpublished.keys():
            late.update((channel, time) for time in unpublished[channel].late)
        fresh, checked = [], []
        for channel, start, stop in runs(run.rows["channel"]):
            rows, own = run.rows[start:stop], unpublished.get(channel, Pending())
            old = int(np.searchsorted(rows["time"], own.fresh))
            fresh.append(rows[old:])
            checked.append(rows[old : np.searchsorted(rows["time"], self.overruled_from(channel))])
            self._estimates[LATE] += [rows[np.isin(rows["time"], own.late)]] if own.late else []
            if old:
                self._revised(channel, rows[:old], own)
        self._estimates[FRESH].append(joined(fresh, ESTIMATE))
        self.alarms.check(joined(checked, ESTIMATE))
        for reject in run.rejects:
            pending = unpublished.get(channel := ids[reject.channel])
            if pending and ((reject.time or 0) >= pending.fresh or (channel, reject.time) in late):
                self.rejects.append(reject)
        for event in _in_order(run.events):
            pending = unpublished.get(ids[event.channel])
            if pending and event.time >= (
                min(pending.fresh, pending.revised) if isinstance(event, Jump) else pending.fresh
            ):
                self._follow_ups.offer(event)
            else:
                self._unsure.add(ids[event.channel])

    def derived(self, node: int, events: Sequence[Event]) -> None:
        if pending := self._store.channels.pending.get(node):
            for event in events:
                if event.time >= pending.fresh:
                    self.send(event)

    def rewound(self, channel: int, time: int, cause: Cause) -> None:
        self._unsure.add(channel)
        self.alarms.unsettle(channel, None if cause == "back_fill" else cause)
        if cause == "back_fill":
            pending = self._store.channels.change_pending(channel)
            pending.revised = min(pending.revised, time)

    def up_to_date(self, channel: int, cursor: int) -> None:
        if channel in self._unsure:
            self._unsure.remove(channel)
            name = self._store.channels.names[channel]
            flags = self._store.estimates.latest["flags"][channel]
            self._follow_ups.reconcile(name, cursor, still_suspected=bool(flags & Flag.JUMP_SUSPECTED))

    def reached(self, node: int, cursor: int, *, finished: bool) -> None:
        channels = self._store.channels
        pending = channels.pending.get(node)
        if finished:
            channels.published(node)
        elif pending:
            channels.change_pending(node).late = [time for time in pending.late if time > cursor]
            pending.fresh = max(pending.fresh, cursor + 1)

    def failed(self, node: int, error: EngineError) -> None:
        name = self._store.channels.names[node].removeprefix(DERIVATION)
        self.send(Fault(name, self.alarms.now, cause=str(error)[:500]))

    def doubt(self, channels: Collection[int]) -> None:
        """Check these channels' warnings against their records once they have caught up."""
        self._unsure.update(channels)

    def send(self, event: Event) -> bool:
        """At most once, however often it is decided. Of a retired channel, only the clears."""
        if not isinstance(event, Alarm) and self._actions.in_force(event.channel, "retire"):
            return False
        body = json.encode(event.record(), enc_hook=lambda number: number.item())
        if not self._store.events.mark_sent(event, body):
            return False
        self._store.outbox.add_event(event, body)
        self.news.append(event)
        self.sent[event.kind] += 1
        if isinstance(event, Jump):
            self.jumps[event.channel] += 1
            self.blunders.redeem(self._store.channels.ids[event.channel], event)
        return True

    def flush(self, recent: int) -> Rows:
        """Put the estimates gathered so far in the outbox. Returns those that are fresh, or later than `recent`."""
        flushed = {}
        for subject, parts in self._estimates.items():
            rows = flushed[subject] = parts[0] if len(parts) == 1 else joined(parts, ESTIMATE)
            parts.clear()
            if len(rows):
                self.blunders.add(rows)
            for start in range(0, len(rows), ENTRY_ROWS):
                self._store.outbox.add(ESTIMATES, subject, pack(rows[start : start + ENTRY_ROWS]))
        late = flushed[LATE]
        return (
            joined([flushed[FRESH], late[late["time"] > recent]], ESTIMATE) if len(late) else flushed[FRESH]
        )

    def _revised(self, channel: int, rows: Rows, pending: Pending) -> None:
        """The rows are history, and no news in themselves."""
        self.alarms.unsettle(channel, None if pending.revised < END else "recomputed")
        if pending.filled:
            first, last = rows["time"][[0, -1]].tolist()
            if (start := max(first, pending.filled[0])) <= (end := min(last, pending.filled[1])):
                self.alarms.review(channel, start, end, pending.fresh)


def _in_order(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: event.time)
