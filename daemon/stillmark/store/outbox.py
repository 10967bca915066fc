"""What is still to be delivered. It is written with the readings, and deleted once it has arrived."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from stillmark.engine.events import Event

EVENTS, ESTIMATES = "events", "estimates"
"""The broker's two queues. Each sink has one of its own, and no queue waits for another."""


class OutboxEntry(NamedTuple):
    id: int
    subject: str
    body: bytes


class Outbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.waiting = Counter[str](dict(db.execute("SELECT lane, count(*) FROM outbox GROUP BY lane")))
        self.on_event: Callable[[Event, bytes], None] = lambda event, body: None
        """Called within the transaction that announces an event, so that the sinks can queue it too."""

    def add_event(self, event: Event, body: bytes) -> None:
        self.add(EVENTS, f"event/{event.channel}", body)
        self.on_event(event, body)

    def add_alarm_state(self, channel: str, name: str, body: bytes) -> None:
        """The broker retains it. An empty body makes the broker forget the alarm."""
        self.add(EVENTS, f"alarm/{channel}/{name}", body)

    def add(self, queue: str, subject: str, body: bytes) -> None:
        self._db.execute("INSERT INTO outbox (lane, subject, body) VALUES (?, ?, ?)", (queue, subject, body))
        self.waiting[queue] += 1

    def after(self, queue: str, entry: int) -> Iterator[OutboxEntry]:
        if self.waiting[queue]:
            query = "SELECT id, subject, body FROM outbox WHERE lane = ? AND id > ? ORDER BY id LIMIT 4000"
            with closing(self._db.execute(query, (queue, entry))) as found:
                yield from map(OutboxEntry._make, found)

    def remove(self, entries: Sequence[tuple[str, int]]) -> None:
        for queue, entry in entries:
            self.waiting[queue] -= self._db.execute("DELETE FROM outbox WHERE id = ?", (entry,)).rowcount
