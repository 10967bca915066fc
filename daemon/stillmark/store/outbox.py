"""What is still to be delivered. It is written with the readings, and deleted once it has arrived."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from enum import StrEnum
from typing import NamedTuple


class Lane(StrEnum):
    """Each is delivered in order, and none waits for another."""

    EVENTS = "events"
    ESTIMATES = "estimates"
    WEBHOOK = "webhook"


class Parcel(NamedTuple):
    id: int
    subject: str
    body: bytes


class Outbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.waiting = dict.fromkeys(Lane, 0) | dict(
            db.execute("SELECT lane, count(*) FROM outbox GROUP BY lane")
        )

    def add(self, lane: Lane, subject: str, body: bytes) -> None:
        self._db.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", (lane, subject, body))
        self.waiting[lane] += 1

    def after(self, lane: Lane, parcel: int) -> Iterator[Parcel]:
        if self.waiting[lane]:
            query = "SELECT id, subject, body FROM outbox WHERE lane = ? AND id > ? ORDER BY id LIMIT 4000"
            with closing(self._db.execute(query, (lane, parcel))) as found:
                yield from map(Parcel._make, found)

    def remove(self, parcels: Sequence[tuple[Lane, int]]) -> None:
        for lane, parcel in parcels:
            self.waiting[lane] -= self._db.execute("DELETE FROM outbox WHERE id = ?", (parcel,)).rowcount
