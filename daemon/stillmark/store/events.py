"""Events: those that the readings bear out, and those that were sent."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from msgspec import json

from stillmark.engine.events import (
    Accelerating,
    AccelerationEnded,
    Alarm,
    E,
    Event,
    Exceedance,
    Forecast,
    ForecastWithdrawn,
    Jump,
    Stale,
    restored,
)
from stillmark.times import BEGINNING, DAY, END

_EVENT = "kind, channel, time, fields, key"
_JULIAN_1970 = 2_440_587.5


class Events:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, events: Iterable[tuple[int, Event]]) -> None:
        """Each comes with the channel or derivation whose readings gave it."""
        self._db.executemany(
            f"INSERT INTO events (id, {_EVENT}, origin, standing) VALUES (?, ?, ?, ?, ?, ?, ?, 1)"
            " ON CONFLICT DO UPDATE SET time = excluded.time, fields = excluded.fields,"
            " origin = excluded.origin, standing = 1",
            [(*_columns(event), origin) for origin, event in events],
        )

    def void(self, origin: int, start: int) -> None:
        """What was sent stays on record, though it no longer stands."""
        self._db.execute(
            "DELETE FROM events WHERE origin = ? AND time >= ? AND sent IS NULL", (origin, start)
        )
        self._db.execute("UPDATE events SET standing = 0 WHERE origin = ? AND time >= ?", (origin, start))

    def mark_sent(self, event: Event, body: bytes) -> bool:
        """False if it was sent before."""
        written = self._db.execute(
            f"INSERT INTO events (id, {_EVENT}, standing, sent) VALUES (?, ?, ?, ?, ?, ?, 0, ?)"
            " ON CONFLICT DO UPDATE SET sent = excluded.sent WHERE sent IS NULL",
            (*_columns(event), body.decode()),
        )
        return written.rowcount > 0

    def was_sent(self, event: Event) -> bool:
        return bool(self._select("id = ? AND sent IS NOT NULL", event.id))

    def get(self, identity: str) -> Event | None:
        return next(iter(self._select("id = ?", identity)), None)

    def standing(self, channel: str, kind: type[E], start: int = BEGINNING, end: int = END) -> list[E]:
        return self._select(
            "channel = ? AND kind = ? AND time BETWEEN ? AND ? AND standing", channel, kind.kind, start, end
        )

    def sent(self, channel: str, kind: type[E], start: int, *, superseded: bool = False) -> list[E]:
        where = "channel = ? AND kind = ? AND time >= ? AND sent IS NOT NULL"
        return self._select(where + " AND NOT standing" * superseded, channel, kind.kind, start)

    def outlook(self, channel: str) -> Forecast | Accelerating | None:
        """The forecast that stands; or else the acceleration that goes on."""
        kinds = [kind.kind for kind in (Accelerating, Forecast, ForecastWithdrawn, AccelerationEnded)]
        said = f"SELECT {_EVENT} FROM events WHERE channel = ? AND kind IN (?, ?, ?, ?) AND standing"
        row = self._db.execute(f"{said} ORDER BY time DESC LIMIT 1", (channel, *kinds)).fetchone()
        last = row and _event(row)
        return last if isinstance(last, Forecast | Accelerating) else None

    def announced(self, channel: str | None = None, end: int = END) -> list[Event]:
        """The alarms, exceedances and silences up to a time, in the order in which they were sent."""
        where, values = ("", ()) if channel is None else ("channel = ? AND ", (channel,))
        query = f"SELECT {_EVENT} FROM events WHERE {where}kind IN (?, ?, ?) AND time <= ? ORDER BY rowid"
        found = self._db.execute(query, (*values, Alarm.kind, Exceedance.kind, Stale.kind, end))
        return [_event(row) for row in found]

    def latest_times(self, kind: type[Event], start: int) -> dict[str, int]:
        """By channel: the time of the latest that was sent, if that is from `start` on."""
        found = (
            "SELECT channel, time FROM events WHERE time >= ? AND kind = ? AND sent IS NOT NULL ORDER BY time"
        )
        return dict(self._db.execute(found, (start, kind.kind)))

    def from_origin(self, origin: int) -> list[Event]:
        return self._select("origin = ? AND standing", origin)

    def listing(
        self, channel: str | None, kind: str | None, start: int, end: int, limit: int
    ) -> list[dict[str, Any]]:
        """The latest first. One that was sent, and that a rebuild then took away, is marked `superseded`."""
        given = {
            column: value for column, value in (("channel", channel), ("kind", kind)) if value is not None
        }
        where = "".join(f" AND {column} = ?" for column in given)
        found = self._db.execute(
            f"SELECT {_EVENT}, origin IS NOT NULL AND NOT standing FROM events"
            f" WHERE time BETWEEN ? AND ?{where} ORDER BY time DESC, rowid DESC LIMIT ?",
            (start, end, *given.values(), limit),
        )
        return list(map(_listed, found))

    def happenings(
        self, channel: str | None, start: int, end: int, offset: int, limit: int
    ) -> list[dict[str, Any]]:
        """As `listing`, but by what happened within the span, though it was decided later.

        Each `stale` event comes with an alarm that says the same, and is left out.
        """
        onset = "json_extract(fields, '$.onset')"
        found = self._db.execute(
            f"SELECT {_EVENT}, origin IS NOT NULL AND NOT standing FROM events WHERE time >= :start AND kind != :stale"
            f" AND (time <= :end OR (kind = :jump AND julianday({onset}) <= :last_day))"
            f"{' AND channel = :channel' * bool(channel)} ORDER BY time DESC, rowid DESC LIMIT :limit OFFSET :offset",
            {"channel": channel, "start": start, "end": end, "last_day": end / DAY + _JULIAN_1970}
            | {"stale": Stale.kind, "jump": Jump.kind, "limit": limit, "offset": offset},
        )
        return list(map(_listed, found))

    def _select(self, where: str, *values: object) -> list[Any]:
        query = f"SELECT {_EVENT} FROM events WHERE {where} ORDER BY time, kind, key"
        return [_event(row) for row in self._db.execute(query, values)]


def _columns(event: Event) -> tuple[object, ...]:
    fields = json.encode(event.fields, enc_hook=lambda number: number.item()).decode()
    return event.id, event.kind, event.channel, event.time, fields, event.key


def _listed(row: sqlite3.Row) -> dict[str, Any]:
    return _event(row).record() | ({"superseded": True} if row[-1] else {})


def _event(row: sqlite3.Row) -> Event:
    return restored(row[0], row[1], row[2], json.decode(row[3]), row[4])
