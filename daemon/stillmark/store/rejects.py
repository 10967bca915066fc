"""What gave no reading, with the reason."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from stillmark.readings import Reject
from stillmark.times import iso

KEPT_REJECTS, KEPT_BYTES = 10_000, 1_000
KEPT_GROUPS, WHOLE_PAYLOAD = 2000, 65_536


class RejectGroup(NamedTuple):
    """The rejects of one source for one reason. The detail and the payload are the latest one's."""

    source: str
    reason: str
    rejects: int
    first: int
    last: int
    detail: str
    size: int
    """Of the payload as it came, which may be more than is kept."""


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
        self._add_to_groups(rejects, at)

    def groups(self) -> list[RejectGroup]:
        """The latest first."""
        query = (
            "SELECT source, reason, count, first, last, detail, size FROM reject_groups ORDER BY last DESC"
        )
        return [RejectGroup(*row) for row in self._db.execute(query)]

    def payload(self, source: str, reason: str) -> bytes:
        query = "SELECT payload FROM reject_groups WHERE source = ? AND reason = ?"
        return (self._db.execute(query, (source, reason)).fetchone() or [b""])[0]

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

    def _add_to_groups(self, rejects: Sequence[Reject], at: int) -> None:
        keys = [(reject.source or reject.channel, reject.reason) for reject in rejects]
        counts, latest = Counter(keys), dict(zip(keys, rejects, strict=True))
        self._db.executemany(
            "INSERT INTO reject_groups VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET count = count + excluded.count, last = excluded.last, detail = excluded.detail,"
            " size = excluded.size, payload = excluded.payload",
            [
                (
                    _clipped(source),
                    reason,
                    counts[source, reason],
                    at,
                    at,
                    _clipped(detail),
                    len(data),
                    data[:WHOLE_PAYLOAD],
                )
                for (source, reason), (_, detail, *_, data) in latest.items()
            ],
        )
        oldest = "SELECT rowid FROM reject_groups ORDER BY last DESC LIMIT -1 OFFSET ?"
        self._db.execute(f"DELETE FROM reject_groups WHERE rowid IN ({oldest})", (KEPT_GROUPS,))

    def _trim(self, table: str, kept: int) -> None:
        self._db.execute(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?", (kept,))


def _clipped(text: str) -> str:
    return text[:KEPT_BYTES].encode(errors="backslashreplace").decode()
