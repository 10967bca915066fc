"""Readings whose times cannot be right. They are kept apart from the record, and may yet join it."""

import sqlite3
from collections.abc import Iterator, Sequence
from math import nan

from stillmark.readings import Reading

KEPT = 1_000_000
_READING = "channel, time, value, sigma"


class MisdatedReadings:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, readings: Sequence[Reading], arrival: int) -> list[bool]:
        """For each, whether it is new."""
        insert = "INSERT OR IGNORE INTO misdated VALUES (?, ?, ?, ?, ?)"
        new = [self._db.execute(insert, (*reading, arrival)).rowcount > 0 for reading in readings]
        self._db.execute("DELETE FROM misdated WHERE rowid <= (SELECT max(rowid) FROM misdated) - ?", (KEPT,))
        return new

    def take_ahead(self, least: int, most: int, until: int) -> list[Reading]:
        """Those that were ahead of their arrival by so much, and are no later than `until`."""
        return self._take("time - arrival BETWEEN ? AND ? AND time <= ?", least, most, until)

    def take(self, channel: str, start: int, end: int, lag: int) -> list[Reading]:
        """Those in the span that were at least `lag` behind their arrival."""
        return self._take(
            "channel = ? AND time BETWEEN ? AND ? AND arrival - time >= ?", channel, start, end, lag
        )

    def arrived_after(
        self, channel: str, time: int, first: int, last: int
    ) -> list[tuple[int, float, float, int]]:
        """The first and the last so many of them, in the order in which they came: time, value, sigma and arrival."""
        some = "SELECT rowid FROM misdated WHERE channel = ?1 AND arrival > ?2 ORDER BY rowid"
        where = f"rowid IN ({some} LIMIT ?3) OR rowid IN ({some} DESC LIMIT ?4)"
        query = f"SELECT time, value, sigma, arrival FROM misdated WHERE {where} ORDER BY rowid"
        found = self._db.execute(query, (channel, time, first, last))
        return [(time, value, sigma or nan, arrival) for time, value, sigma, arrival in found]

    def channels_before(self, lag: int) -> set[str]:
        query = "SELECT DISTINCT channel FROM misdated WHERE arrival - time >= ?"
        return {channel for (channel,) in self._db.execute(query, (lag,))}

    def __iter__(self) -> Iterator[tuple[str, int, float, float | None, int]]:
        """Each with its arrival."""
        return self._db.execute(f"SELECT {_READING}, arrival FROM misdated ORDER BY channel, arrival, time")

    def _take(self, where: str, *values: object) -> list[Reading]:
        found = self._db.execute(f"DELETE FROM misdated WHERE {where} RETURNING {_READING}", values)
        return [(channel, time, value, sigma or nan) for channel, time, value, sigma in found]
