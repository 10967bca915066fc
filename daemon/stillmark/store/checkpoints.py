"""Saved states, from which a channel is run again after a crash or a late reading."""

import sqlite3

import numpy as np

from stillmark.arrays import Floats
from stillmark.store.database import sealed, unsealed
from stillmark.store.packing import compress, decompress
from stillmark.times import BEGINNING, END


class Checkpoints:
    """Old ones thin out like the marks on a ruler: n saves leave about log₂ n, and a rewind by k costs O(k)."""

    def __init__(self, db: sqlite3.Connection, *, packs: bool) -> None:
        self._db, self._packs = db, packs

    def save(self, channel: int, time: int, state: Floats) -> None:
        query = "SELECT ordinal, time FROM checkpoints WHERE channel = ? ORDER BY ordinal DESC LIMIT 1"
        ordinal, saved = self._db.execute(query, (channel,)).fetchone() or (0, BEGINNING)
        if time > saved:
            ordinal += 1
            outlived = ordinal - 2 * (ordinal & -ordinal)
            self._db.execute("DELETE FROM checkpoints WHERE channel = ? AND ordinal = ?", (channel, outlived))
            data = compress(state.tobytes()) if self._packs else state.tobytes()
            row = (channel, ordinal, time, sealed(data), self._packs)
            self._db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?)", row)

    def latest(self, channel: int, before: int = END) -> tuple[int, Floats | None]:
        where = "channel = ? AND time < ? ORDER BY ordinal DESC LIMIT 1"
        query = f"SELECT time, state, packed FROM checkpoints WHERE {where}"
        if not (found := self._db.execute(query, (channel, before)).fetchone()):
            return BEGINNING, None
        time, blob, packed = found
        return time, np.frombuffer(decompress(unsealed(blob)) if packed else unsealed(blob)).copy()

    def latest_time(self, channel: int) -> int:
        query = "SELECT time FROM checkpoints WHERE channel = ? ORDER BY ordinal DESC LIMIT 1"
        return (self._db.execute(query, (channel,)).fetchone() or (BEGINNING,))[0]

    def delete(self, channel: int, start: int, end: int) -> None:
        query = "DELETE FROM checkpoints WHERE channel = ? AND time BETWEEN ? AND ?"
        self._db.execute(query, (channel, start, end))
