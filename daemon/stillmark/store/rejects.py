"""What gave no reading, with the reason; and readings set aside because their time has not come."""

import sqlite3
from collections.abc import Sequence
from math import nan
from typing import Any

from stillmark.readings import Reading, Reject
from stillmark.times import iso

KEPT_REJECTS, KEPT_BYTES = 10_000, 1_000
KEPT_EARLY = 1_000_000


class Rejects:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, rejects: Sequence[Reject], at: int) -> None:
        rows = [
            (at, reason, *map(_clipped, (detail, source, channel)), time, payload[:KEPT_BYTES])
            for reason, detail, source, channel, time, payload in rejects[-KEPT_REJECTS:]
        ]
        self._db.executemany("INSERT INTO rejects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._trim("rejects", KEPT_REJECTS)

    def listing(self, limit: int) -> list[dict[str, Any]]:
        columns = "at, reason, detail, source, channel, time, payload"
        query = f"SELECT {columns} FROM rejects ORDER BY id DESC LIMIT ?"
        return [
            {
                "at": iso(at),
                "reason": reason,
                "detail": detail,
                "source": source,
                "channel": channel,
                "time": None if time is None else iso(time),
                "payload": payload.decode(errors="backslashreplace"),
            }
            for at, reason, detail, source, channel, time, payload in self._db.execute(query, (limit,))
        ]

    def set_aside(self, readings: Sequence[Reading], arrival: int) -> None:
        rows = [(*reading, arrival) for reading in readings]
        self._db.executemany("INSERT INTO early VALUES (?, ?, ?, ?, ?)", rows)
        self._trim("early", KEPT_EARLY)

    def take_early(self, lead: int, until: int) -> list[Reading]:
        """Those that were at most `lead` ahead of their arrival, and are no later than `until`."""
        query = (
            "DELETE FROM early WHERE time - arrival <= ? AND time <= ? RETURNING channel, time, value, sigma"
        )
        found = self._db.execute(query, (lead, until))
        return [(channel, time, value, sigma or nan) for channel, time, value, sigma in found]

    def _trim(self, table: str, kept: int) -> None:
        self._db.execute(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?", (kept,))


def _clipped(text: str) -> str:
    return text[:KEPT_BYTES].encode(errors="backslashreplace").decode()
