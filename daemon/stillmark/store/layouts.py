"""The columns of stored rows, by name, so that rows written with other columns can still be read."""

import sqlite3
from typing import Any

import numpy as np
from msgspec import json

from stillmark.arrays import Rows
from stillmark.store.packing import unpack


class Layouts:
    def __init__(self, db: sqlite3.Connection, series: str, dtype: np.dtype[np.void]) -> None:
        self._db, self._series, self._dtype = db, series, dtype
        found = db.execute("SELECT id, columns FROM layouts WHERE series = ?", (series,))
        self._known: dict[int, np.dtype[Any]] = {
            number: np.dtype(json.decode(columns, type=list[tuple[str, str]])) for number, columns in found
        }
        self._current = next((number for number, known in self._known.items() if known == dtype), None)

    def current(self) -> int:
        """The number to write rows with."""
        if self._current is None:
            self._current = max(self._known, default=-1) + 1
            row = (self._series, self._current, json.encode(self._dtype.descr).decode())
            self._db.execute("INSERT INTO layouts VALUES (?, ?, ?)", row)
            self._known[self._current] = self._dtype
        return self._current

    def rows(self, data: bytes | memoryview, layout: int, packed: bool = False) -> Rows:
        """In the current layout. A column that they lack is NaN, or 0 if it holds whole numbers."""
        dtype = self._known[layout]
        old: Rows = unpack(memoryview(data), dtype) if packed else np.frombuffer(data, dtype)
        if layout == self._current:
            return old
        rows: Rows = np.zeros(len(old), self._dtype)
        for name in self._dtype.names or ():
            if name in (old.dtype.names or ()):
                rows[name] = old[name]
            elif rows[name].dtype.kind == "f":
                rows[name] = np.nan
        return rows
