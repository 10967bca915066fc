"""What is still to be delivered. It is written with the readings, and deleted once it has arrived."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from msgspec import Raw, json

from stillmark.engine.events import Event
from stillmark.times import iso

EVENTS, ESTIMATES = "events", "estimates"
"""The broker's two queues. Each sink has one of its own, and no queue waits for another."""
SET_ASIDE, SET_ASIDE_KEPT = "set aside", 10_000
"""No queue, but the latest events that a sink will never get."""
_INSERT = "INSERT INTO outbox (lane, subject, body) VALUES (?, ?, ?)"
_DELETE = "DELETE FROM outbox WHERE lane = ? AND id = ?"


class OutboxEntry(NamedTuple):
    id: int
    subject: str
    body: bytes


class Outbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.waiting = Counter[str](dict(db.execute("SELECT lane, count(*) FROM outbox GROUP BY lane")))
        del self.waiting[SET_ASIDE]
        self.refusals = Counter[str]()
        """By sink: how many events were set aside since the start."""
        latest = "SELECT subject, body, max(id) FROM outbox WHERE lane = ? GROUP BY subject"
        self.last_refusals = {sink: _refusal(body)[:2] for sink, body, _ in db.execute(latest, (SET_ASIDE,))}
        """By sink: when an event was last set aside, and why."""
        self.on_event: Callable[[bytes], None] = lambda body: None
        self.on_alarm_state: Callable[[bytes], None] = lambda body: None
        """Both are called within the transaction, so that what the sinks queue is committed with it."""

    def add_event(self, event: Event, body: bytes) -> None:
        self.add(EVENTS, f"event/{event.channel}", body)
        self.on_event(body)

    def add_alarm_state(self, channel: str, name: str, body: bytes) -> None:
        """The broker retains it. An empty body makes the broker forget the alarm."""
        self.add(EVENTS, f"alarm/{channel}/{name}", body)
        self.on_alarm_state(body or json.encode({"channel": channel, "name": name, "level": "normal"}))

    def add(self, queue: str, subject: str, body: bytes) -> None:
        self._db.execute(_INSERT, (queue, subject, body))
        self.waiting[queue] += 1

    def after(self, queue: str, entry: int) -> Iterator[OutboxEntry]:
        if self.waiting[queue]:
            query = "SELECT id, subject, body FROM outbox WHERE lane = ? AND id > ? ORDER BY id LIMIT 4000"
            with closing(self._db.execute(query, (queue, entry))) as found:
                yield from map(OutboxEntry._make, found)

    def remove(self, entries: Sequence[tuple[str, int]]) -> None:
        for queue, entry in entries:
            self.waiting[queue] -= self._db.execute(_DELETE, (queue, entry)).rowcount

    def sinks(self) -> set[str]:
        """Those for which events wait."""
        return set(+self.waiting) - {EVENTS, ESTIMATES}

    def set_aside(self, sink: str, entries: Sequence[int], cause: str, now: int) -> None:
        for entry in entries:
            for (event,) in self._db.execute(f"{_DELETE} RETURNING body", (sink, entry)).fetchall():
                self._db.execute(_INSERT, (SET_ASIDE, sink, json.encode((now, cause, Raw(event)))))
                self.waiting[sink] -= 1
                self.refusals[sink] += 1
                self.last_refusals[sink] = now, cause
        newest_too_old = "SELECT id FROM outbox WHERE lane = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2"
        self._db.execute(
            f"DELETE FROM outbox WHERE lane = ?1 AND id <= ({newest_too_old})", (SET_ASIDE, SET_ASIDE_KEPT)
        )

    def abandon(self, sink: str, cause: str, now: int) -> None:
        """Set aside all that waits for the sink."""
        while entries := [entry.id for entry in self.after(sink, 0)]:
            self.set_aside(sink, entries, cause, now)

    def undelivered(self, limit: int) -> list[dict[str, Any]]:
        """What was set aside, the latest first."""
        query = "SELECT subject, body FROM outbox WHERE lane = ? ORDER BY id DESC LIMIT ?"
        found = ((sink, *_refusal(body)) for sink, body in self._db.execute(query, (SET_ASIDE, limit)))
        return [
            {"at": iso(at), "to": sink, "cause": cause, "event": event} for sink, at, cause, event in found
        ]


def _refusal(body: bytes) -> tuple[int, str, dict[str, Any]]:
    return json.decode(body, type=tuple[int, str, dict[str, Any]])
