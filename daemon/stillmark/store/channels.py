"""Channels' names and numbers, and the little that is stored about each."""

import sqlite3
from collections.abc import Sequence

from msgspec import Struct, json

from stillmark.times import END

DERIVATION = "#"
"""Begins the name under which a derivation keeps its checkpoints. No channel's name can hold it."""


class Pending(Struct):
    """Readings that arrived live, and whose estimates are yet to be published."""

    fresh: int = END
    """All from this time on."""
    late: list[int] = []
    """And these, which arrived after later ones had been published."""
    revised: int = END
    """The earliest time that a late reading, of this channel or of an input, has changed."""
    filled: tuple[int, int] | None = None
    """The span of those late readings."""

    def add(self, times: list[int], late: int) -> None:
        """The times are in order, and the first `late` of them are older than a reading stored before."""
        self.late += [time for time in times[:late] if time < self.fresh]
        self.fresh = min([self.fresh, *times[late : late + 1]])


class Channels:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        found = db.execute("SELECT name, unit, recipe, owed FROM channels ORDER BY id").fetchall()
        self.names: list[str] = [row[0] for row in found]
        self.units: list[str] = [row[1] for row in found]
        self.recipes: list[str] = [row[2] for row in found]
        self.ids = {name: channel for channel, name in enumerate(self.names)}
        self.pending = {
            channel: json.decode(row[3], type=Pending) for channel, row in enumerate(found) if row[3]
        }
        self._pending_as_saved = {channel: row[3] for channel, row in enumerate(found) if row[3]}
        self._touched: set[int] = set()

    def __len__(self) -> int:
        return len(self.names)

    def add(self, names: Sequence[str]) -> None:
        numbered = list(enumerate(names, len(self.names)))
        self._db.executemany("INSERT INTO channels (id, name) VALUES (?, ?)", numbered)
        self.ids.update((name, channel) for channel, name in numbered)
        self.names += names
        self.units += [""] * len(names)
        self.recipes += [""] * len(names)

    def set_unit(self, channel: int, unit: str) -> None:
        if unit != self.units[channel]:
            self.units[channel] = unit
            self._db.execute("UPDATE channels SET unit = ? WHERE id = ?", (unit, channel))

    def set_recipe(self, channel: int, recipe: str) -> None:
        self.recipes[channel] = recipe
        self._db.execute("UPDATE channels SET recipe = ? WHERE id = ?", (recipe, channel))

    def change_pending(self, channel: int) -> Pending:
        """What is pending for the channel, to be changed in place."""
        self._touched.add(channel)
        return self.pending.setdefault(channel, Pending())

    def published(self, channel: int) -> None:
        self._touched.add(channel)
        self.pending.pop(channel, None)

    def save_pending(self) -> None:
        """Most estimates are published within the commit that brought their readings, so little is written."""
        for channel in self._touched:
            text = json.encode(self.pending[channel]).decode() if channel in self.pending else None
            if text != self._pending_as_saved.get(channel):
                self._db.execute("UPDATE channels SET owed = ? WHERE id = ?", (text, channel))
                self._pending_as_saved[channel] = text
        self._touched.clear()
