"""Decides what is news, and puts it in the outbox."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from msgspec import json

from stillmark.arrays import Rows, joined, runs
from stillmark.engine.blunders import BlunderCounts
from stillmark.engine.cadence import is_silence
from stillmark.engine.events import Alarm, Event, Fault, Jump
from stillmark.engine.records import ESTIMATE, Flag
from stillmark.engine.stage import Run
from stillmark.pipeline.actions import Actions
from stillmark.pipeline.board import Board
from stillmark.pipeline.listener import EngineError, Listener
from stillmark.pipeline.records import pack
from stillmark.pipeline.sequels import Sequels
from stillmark.readings import Reject
from stillmark.store.channels import DERIVATION
from stillmark.store.outbox import ESTIMATES
from stillmark.store.store import Store
from stillmark.times import END

ENTRY_ROWS = 1000
FRESH, LATE = "fresh", "late"


class Announcer(Listener):
    """The daemon's listener. Its counts run from the start of the process."""

    def __init__(self, store: Store, actions: Actions, on_estimates: Callable[[Rows], None]) -> None:
        self._store, self._on_estimates = store, on_estimates
        self.board, self._sequels = Board(store, actions, self.send), Sequels(store, self.send)
        self.blunders = BlunderCounts(lambda: store.estimates.latest)
        self.jumps: Counter[str] = Counter()
        self.sent: Counter[str] = Counter()
        self.news: list[Event] = []
        """Sent since the caller last emptied this list."""
        self.rejects: list[Reject] = []
        """Likewise: live readings that a stage turned away."""
        self._estimates: dict[str, list[Rows]] = {FRESH: [], LATE: []}
        self._unsure: set[int] = set()
        """Channels whose alarms and warnings may differ from what was announced."""

    def ran(self, run: Run) -> None:
        self._estimates[FRESH].append(run.rows)
        self.rejects += run.rejects
        for event in _in_order(run.events):
            self._offer(event)

    def caught_up_on(self, run: Run) -> None:
        debts, ids = self._store.channels.owed, self._store.channels.ids
        late: set[tuple[int, int | None]] = set()
        for channel in {ids[reject.channel] for reject in run.rejects} & debts.keys():
            late.update((channel, time) for time in debts[channel].late)
        for channel, start, stop in runs(run.rows["channel"]):
            rows, owed = run.rows[start:stop], debts.get(channel)
            if owed:
                self._estimates[FRESH].append(rows[np.searchsorted(rows["time"], owed.fresh) :])
                self._estimates[LATE] += [rows[np.isin(rows["time"], owed.late)]] if owed.late else []
        for reject in run.rejects:
            owed = debts.get(channel := ids[reject.channel])
            if owed and ((reject.time or 0) >= owed.fresh or (channel, reject.time) in late):
                self.rejects.append(reject)
        for event in _in_order(run.events):
            owed = debts.get(ids[event.channel])
            if owed and event.time >= (
                min(owed.fresh, owed.revised) if isinstance(event, Jump) else owed.fresh
            ):
                self._offer(event)
            else:
                self._unsure.add(ids[event.channel])

    def derived(self, node: int, events: Sequence[Event]) -> None:
        if owed := self._store.channels.owed.get(node):
            for event in events:
                if event.time >= owed.fresh:
                    self.send(event)

    def rewound(self, channel: int, time: int, live: bool) -> None:
        self._unsure.add(channel)
        if live:
            owed = self._store.channels.owe(channel)
            owed.revised = min(owed.revised, time)

    def up_to_date(self, channel: int, cursor: int, levels: Mapping[str, str]) -> None:
        if channel in self._unsure:
            self._unsure.remove(channel)
            name, owed = self._store.channels.names[channel], self._store.channels.owed.get(channel)
            flags = self._store.estimates.latest["flags"][channel]
            self._sequels.reconcile(name, cursor, still_suspected=bool(flags & Flag.JUMP_SUSPECTED))
            self.board.reconcile(name, cursor, owed.revised if owed else END, levels)

    def reached(self, node: int, cursor: int, *, finished: bool) -> None:
        channels = self._store.channels
        owed = channels.owed.get(node)
        if finished:
            channels.paid(node)
        elif owed:
            channels.owe(node).late = [time for time in owed.late if time > cursor]
            owed.fresh = max(owed.fresh, cursor + 1)

    def failed(self, node: int, error: EngineError) -> None:
        name = self._store.channels.names[node].removeprefix(DERIVATION)
        self.send(Fault(name, self.board.now, cause=str(error)[:500]))

    def doubt(self, channels: Collection[int]) -> None:
        """Check these channels' alarms against their records once they have caught up."""
        self._unsure.update(channels)

    def send(self, event: Event) -> bool:
        """At most once, however often it is decided."""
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

    def flush(self) -> None:
        """Put the estimates gathered so far in the outbox."""
        for subject, parts in self._estimates.items():
            rows = parts[0] if len(parts) == 1 else joined(parts, ESTIMATE)
            parts.clear()
            if len(rows):
                self.blunders.add(rows)
                self._on_estimates(rows)
            for start in range(0, len(rows), ENTRY_ROWS):
                self._store.outbox.add(ESTIMATES, subject, pack(rows[start : start + ENTRY_ROWS]))

    def _offer(self, event: Event) -> None:
        if is_silence(event):
            return  # a hole in the record is history; live silence is judged by the clock
        if not isinstance(event, Alarm):
            self._sequels.offer(event)
        elif not self.board.offer(event):
            self._unsure.add(self._store.channels.ids[event.channel])


def _in_order(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: event.time)
