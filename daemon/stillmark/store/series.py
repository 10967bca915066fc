"""Rows by channel and time, written at the speed of a log and read at the speed of an array.

A commit appends one blob to a journal, however many channels it touches. Each channel's journalled rows are
also held in memory, as its *tail*, until there are enough to *settle* into a chunk of their own. A chunk is
*packed*, unless it is so small that the next will be added to it.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from stillmark.arrays import Rows, grown, joined, runs
from stillmark.store.database import sealed, unsealed
from stillmark.store.layouts import Layouts
from stillmark.store.packing import pack
from stillmark.times import BEGINNING, END

SMALL_CHUNK, FULL_TAIL, LARGEST_CHUNK = 64, 256, 2048
FREED_AT_ONCE = 16
JOURNAL_ROWS, JOURNAL_SHARE = 128_000, 12
"""The journal holds so many rows, or so many for each channel if that is more. This bounds the tails' memory."""
_BLOB = "rows, layout, packed"


class Series:
    def __init__(
        self, db: sqlite3.Connection, name: str, dtype: np.dtype[np.void], channels: int, *, packs: bool
    ) -> None:
        self._db, self._name, self.dtype, self._packs = db, name, dtype, packs
        self._layouts = Layouts(db, name, dtype)
        self._none = np.zeros((), dtype)
        self._none["time"] = BEGINNING
        self.latest: Rows = np.full(channels, self._none)
        """Each channel's latest row; its time is BEGINNING if there is none."""
        self._tails: dict[int, bytearray] = {}
        self._began: dict[int, tuple[int, int]] = {}
        """For each tail, oldest first: its first journal entry, and the rows journalled before that."""
        self._heads: dict[int, int] = {}
        """For each channel with chunks, a time that none of them passes."""
        self._full: set[int] = set()
        self._settled: set[int] = set()
        self._entry = self._journalled = self._tidied = 0
        self._has_discarded = True
        self._recover()

    def make_room(self, channels: int) -> None:
        self.latest = grown(self.latest, channels, self._none)

    def append(self, rows: Rows) -> None:
        """The rows are grouped by channel, and in time order within each."""
        spans = runs(rows["channel"])
        self._note_latest(rows, spans)
        if len(rows) >= FULL_TAIL and any(stop - start >= FULL_TAIL for _, start, stop in spans):
            for channel, start, stop in spans:
                if stop - start >= FULL_TAIL:
                    self._settle(channel, rows[start:stop])
            rows = joined(
                [rows[start:stop] for _, start, stop in spans if stop - start < FULL_TAIL], self.dtype
            )
            spans = runs(rows["channel"])
        if spans:
            data = rows.tobytes()
            entry = (self._name, sealed(data), self._layouts.current())
            written = self._db.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?)", entry)
            self._extend_tails(written.lastrowid or 0, data, spans)

    def read(self, channel: int, start: int = BEGINNING, end: int = END, limit: int | None = None) -> Rows:
        """The first rows from `start` to `end`, both included, in time order."""
        if start > self.latest["time"][channel]:
            return np.empty(0, self.dtype)
        if limit is not None:
            end = min(end, self.end_of(channel, start, limit))
        found = self._chunks(channel, _BLOB, start, end)
        chunks = [self._unpack(*chunk).view(np.uint8).data for chunk in found]
        data = bytearray().join([*chunks, self._tails.get(channel, b"")])
        rows = _in_time_order(np.frombuffer(data, self.dtype))
        first, stop = rows["time"].searchsorted((start, end + 1))
        return rows[first:stop][:limit]

    def read_back(self, channel: int, end: int, limit: int) -> Rows:
        """The last rows up to `end`."""
        recent = np.frombuffer(bytes(self._tails.get(channel, b"")), self.dtype)["time"]
        if len(recent := np.sort(recent[recent <= end])) >= limit > 0:
            return self.read(channel, int(recent[-limit]), end)[-limit:]  # No chunk need be unpacked.
        query = "SELECT first, count FROM kept_chunks WHERE series = ? AND channel = ? AND last <= ? ORDER BY last DESC"
        start, missing = END, limit
        for first, count in self._db.execute(query, (self._name, channel, end)):
            start, missing = min(start, first), missing - count
            if missing <= 0:
                break
        return self.read(channel, start if missing <= 0 else BEGINNING, end)[-limit:]

    def blocks(
        self, channel: int, start: int = BEGINNING, end: int = END, size: int = 65_536
    ) -> Iterator[Rows]:
        """As `read`, in pieces, so that memory stays flat."""
        while len(rows := self.read(channel, start, end, size)):
            yield rows
            start = int(rows["time"][-1]) + 1

    def counts(self) -> Counter[int]:
        query = "SELECT channel, sum(count) FROM kept_chunks WHERE series = ? GROUP BY channel"
        counts = Counter(dict(self._db.execute(query, (self._name,))))
        counts.update({channel: len(tail) // self.dtype.itemsize for channel, tail in self._tails.items()})
        return counts

    def first_time(self, channel: int) -> int | None:
        rows = self.read(channel, limit=1)
        return int(rows["time"][0]) if len(rows) else None

    def delete(self, channel: int, start: int = BEGINNING, end: int = END) -> None:
        if self.latest["time"][channel] < max(start, BEGINNING + 1):
            return
        self._settle(channel)
        where = "FROM kept_chunks WHERE series = ? AND channel = ? AND last >= ? AND first <= ?"
        span = (self._name, channel, start, end)
        edges = self._db.execute(
            f"SELECT {_BLOB} {where} AND (first < ? OR last > ?)", (*span, start, end)
        ).fetchall()
        self._db.execute(f"INSERT INTO discarded SELECT id {where}", span)
        self._has_discarded = True
        for edge in edges:
            rows = self._unpack(*edge)
            self._write_chunks(channel, rows[(rows["time"] < start) | (rows["time"] > end)])
        last = self._last_chunk(channel, _BLOB)
        self.latest[channel] = self._unpack(*last)[-1] if last else self._none
        self._write_head(channel)

    def tidy(self, *, wholly: bool = False) -> set[int]:
        """Settle the tails that are full or old, a few at a time. Returns all settled since the last call."""
        # Tails are settled somewhat faster than they fill, so no one commit pays for them all.
        allowance = 16 + 2 * (self._journalled - self._tidied) // JOURNAL_SHARE
        oldest_kept = self._journalled - max(JOURNAL_ROWS, JOURNAL_SHARE * len(self._tails))
        due = [channel for channel, began in islice(self._began.items(), allowance) if began[1] < oldest_kept]
        for channel in list(self._tails) if wholly else (*islice(self._full, allowance), *due):
            self._settle(channel)
        if self._has_discarded:
            self._free_some()
        settled, self._settled, self._tidied = self._settled, set(), self._journalled
        if settled:
            needed = next(iter(self._began.values()), (self._entry + 1,))[0]
            self._db.execute("DELETE FROM journal WHERE id < ? AND series = ?", (needed, self._name))
        return settled

    def _free_some(self) -> None:
        """To delete a blob, SQLite reads all its pages: years of many channels at once would hold up a commit."""
        some = self._db.execute("SELECT id FROM discarded LIMIT ?", (FREED_AT_ONCE,)).fetchall()
        for table in ("chunks", "discarded"):
            self._db.executemany(f"DELETE FROM {table} WHERE id = ?", some)
        self._has_discarded = len(some) == FREED_AT_ONCE

    def _recover(self) -> None:
        settled = np.zeros(len(self.latest), np.int64)
        heads = self._db.execute(
            "SELECT channel, journal, latest, layout FROM heads WHERE series = ?", (self._name,)
        )
        if found := heads.fetchall():
            channels, entries, blobs, layouts = map(list, zip(*found, strict=True))
            rows = map(self._layouts.rows, blobs, layouts)
            settled[channels], self.latest[channels] = entries, joined(list(rows), self.dtype)
            self._heads.update(zip(channels, self.latest["time"][channels].tolist(), strict=True))
        journal = self._db.execute("SELECT id, rows, layout FROM journal WHERE series = ?", (self._name,))
        for entry, blob, layout in journal:
            unsettled = self._unpack(blob, layout)
            unsettled = unsettled[settled[unsettled["channel"]] < entry]
            spans = runs(unsettled["channel"])
            self._note_latest(unsettled, spans)
            self._extend_tails(entry, unsettled.tobytes(), spans)
        self._entry, self._tidied = max(self._entry, int(settled.max(initial=0))), self._journalled

    def _note_latest(self, rows: Rows, spans: list[tuple[int, int, int]]) -> None:
        last = rows if len(spans) == len(rows) else rows.take([stop - 1 for _, _, stop in spans])
        last = last.compress(last["time"] > self.latest["time"][last["channel"]])
        self.latest.put(last["channel"], last)

    def _extend_tails(self, entry: int, data: bytes, spans: list[tuple[int, int, int]]) -> None:
        size, tails = self.dtype.itemsize, self._tails
        for channel, start, stop in spans:
            if (tail := tails.get(channel)) is None:
                tail = tails[channel] = bytearray()
                self._began[channel] = entry, self._journalled
            tail += data[start * size : stop * size]
            if len(tail) >= FULL_TAIL * size:
                self._full.add(channel)
        self._entry = entry
        self._journalled += len(data) // size

    def _settle(self, channel: int, more: Rows | None = None) -> None:
        parts = [] if more is None else [more]
        if tail := self._tails.pop(channel, None):
            del self._began[channel]
            self._full.discard(channel)
            parts.insert(0, np.frombuffer(tail, self.dtype))
        if not parts:
            return
        if (last := self._last_chunk(channel, "id, count")) and last[1] < SMALL_CHUNK:
            (small,) = self._db.execute(f"DELETE FROM chunks WHERE id = ? RETURNING {_BLOB}", last[:1])
            parts.insert(0, self._unpack(*small))
        self._write_chunks(channel, _in_time_order(joined(parts, self.dtype) if parts[1:] else parts[0]))
        self._write_head(channel)
        self._settled.add(channel)

    def _write_chunks(self, channel: int, rows: Rows) -> None:
        for start in range(0, len(rows), LARGEST_CHUNK):
            chunk = rows[start : start + LARGEST_CHUNK]
            first, last = int(chunk["time"][0]), int(chunk["time"][-1])
            packed = self._packs and len(chunk) >= SMALL_CHUNK
            blob = sealed(pack(chunk) if packed else chunk.tobytes())
            row = (self._name, channel, first, last, len(chunk), blob, self._layouts.current(), packed)
            self._db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def _write_head(self, channel: int) -> None:
        head = (self._name, channel, self._entry, self.latest[channel : channel + 1].tobytes())
        self._db.execute("REPLACE INTO heads VALUES (?, ?, ?, ?, ?)", (*head, self._layouts.current()))
        self._heads[channel] = int(self.latest["time"][channel])

    def _chunks(self, channel: int, columns: str, start: int, end: int) -> Iterable[Any]:
        """Those that reach into the span. Live work reads the tail alone, and is spared the query."""
        if start > self._heads.get(channel, BEGINNING):
            return ()
        where = "series = ? AND channel = ? AND last >= ? AND first <= ?"
        query = f"SELECT {columns} FROM kept_chunks WHERE {where} ORDER BY last"
        return self._db.execute(query, (self._name, channel, start, end))

    def _last_chunk(self, channel: int, columns: str) -> sqlite3.Row | None:
        query = (
            f"SELECT {columns} FROM kept_chunks WHERE series = ? AND channel = ? ORDER BY last DESC LIMIT 1"
        )
        return self._db.execute(query, (self._name, channel)).fetchone()

    def end_of(self, channel: int, start: int, limit: int) -> int:
        """A time by which there are at least `limit` rows from `start` on."""
        for first, last, count in self._chunks(channel, "first, last, count", start, END):
            limit -= count if first >= start else 1
            if limit <= 0:
                return last
        return END

    def _unpack(self, blob: bytes, layout: int, packed: bool = False) -> Rows:
        return self._layouts.rows(unsealed(blob), layout, packed)


def _in_time_order(rows: Rows) -> Rows:
    times = rows["time"]
    return rows if (times[1:] >= times[:-1]).all() else rows.take(np.argsort(times, kind="stable"))
