"""The new lines of a file that a logger keeps writing to.

They are read by the ordinary readers, from an excerpt of bounded size: the file's head, the lines before the new ones,
and the new ones. What the excerpt gives without the new lines is then taken away. The old lines supply the header, the
last date of an NMEA log, and the order that tells the passes of autumn's repeated hour apart.
"""

import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.part import BLOCK
from stillmark.formats.tabular.recognise import open_sheets, read_head
from stillmark.readings import Batch

STEP = 2**20
"""About how many new bytes are read at a time."""
CONTEXT = 2**17
"""How many bytes of the head, and of the lines before the new ones, are read with them."""
_CHECKED = 4096
Reader = Callable[[Path], Iterable[Batch]]


class Position(NamedTuple):
    """How far a file has been read. It is stored with the readings."""

    offset: int = 0
    lines: int = 0
    checksum: int = 0
    """Of the first and the last bytes read, which tell a file that has grown from one that was replaced."""
    heading: bytes = b""
    """The lines above the rows. They outlive a rotation that empties the file under a logger that writes on."""
    is_headless: bool = False

    def holds_in(self, file: BinaryIO) -> bool:
        return _checksum(file, self.offset) == self.checksum


def read_on(
    file: BinaryIO, position: Position, settings: FileSettings, read: Reader
) -> tuple[list[Batch], Position]:
    """The readings of the next whole lines, and the position after them. It stays where it is if there are none."""
    if not position.holds_in(file):
        position = Position(heading=position.heading)
    new = _whole_lines(file, position.offset, STEP)
    if not new:
        return [], position
    head = _whole_lines(file, 0, CONTEXT)[: position.offset]
    start = max(position.offset - CONTEXT, len(head))
    before = _read(file, start, position.offset - start)
    if start > len(head):
        before = re.sub(rb"^[^\r\n]*\r?\n?", b"", before)
    with TemporaryDirectory(prefix="stillmark-") as scratch:
        excerpt = _Excerpt(Path(scratch, "excerpt"), file.name, settings, read)
        if not position.offset:
            heading = excerpt.heading(new)
            position = Position(heading=heading or position.heading, is_headless=not heading)
        known = position.heading * position.is_headless + head + before
        excerpt.shift = _count_lines(head), position.lines - _count_lines(known)
        batches, old = excerpt.read(known + new), []
        if position.offset:
            with suppress(InputError):
                old = excerpt.read(known)
    offset, lines = position.offset + len(new), position.lines + _count_lines(new)
    after = position._replace(offset=offset, lines=lines, checksum=_checksum(file, offset))
    return [_without(batch, old) for batch in batches], after


class _Excerpt:
    """A scratch file that stands in for the real one, also in messages."""

    def __init__(self, path: Path, real: str, settings: FileSettings, read: Reader) -> None:
        self._path, self._real, self._settings, self._read = path, real, settings, read
        self.shift = 0, 0
        """After which of its lines how many of the real file's are left out."""

    def heading(self, text: bytes) -> bytes:
        self._path.write_bytes(text)
        with suppress(InputError):
            (sheet,) = open_sheets(self._path, read_head(self._path, self._settings), self._settings)
            return b"".join(text.splitlines(keepends=True)[: sheet.start])
        return b""

    def read(self, text: bytes) -> list[Batch]:
        self._path.write_bytes(text)
        try:
            batches = list(self._read(self._path))
        except InputError as error:
            raise type(error)(self._as_real(str(error))) from None
        return [
            replace(batch, rejects=[r._replace(source=self._as_real(r.source)) for r in batch.rejects])
            for batch in batches
        ]

    def _as_real(self, message: str) -> str:
        after, skipped = self.shift

        def real(found: re.Match[str]) -> str:
            line = int(found[1] or 0)
            return self._real + (f", line {line + skipped * (line > after or skipped < 0)}" if line else "")

        return re.sub(rf"{re.escape(str(self._path))}(?:, line (\d+))?", real, message)


def _without(batch: Batch, old: list[Batch]) -> Batch:
    if not old:
        return batch
    fresh = _frame([batch]).with_row_index().join(_frame(old), ["name", "time", "value"], "anti")
    rows = batch.rows[np.sort(fresh["index"].to_numpy())]
    used = np.bincount(rows["channel"], minlength=len(batch.names)) > 0
    rows["channel"] = (np.cumsum(used) - 1)[rows["channel"]]
    reported = {reject for other in old for reject in other.rejects}
    rejects = [reject for reject in batch.rejects if reject not in reported]
    return replace(batch, names=list(compress(batch.names, used)), rows=rows, rejects=rejects)


def _frame(batches: Iterable[Batch]) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame({"time": b.rows["time"], "value": b.rows["value"]}).with_columns(
            name=pl.Series(b.names, dtype=pl.String).gather(b.rows["channel"])
        )
        for b in batches
    )


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def _whole_lines(file: BinaryIO, start: int, size: int) -> bytes:
    """About `size` bytes, up to a line end. A carriage return counts as one only in a file that knows no other."""
    text = _read(file, start, size)
    text += file.readline(BLOCK) if len(text) == size else b""
    if (
        text
        and b"\n" not in text
        and b"\n" not in (head := _read(file, 0, CONTEXT))
        and head.count(b"\r") > 1
    ):
        return text[: text.rfind(b"\r") + 1]
    if len(text) > BLOCK and b"\n" not in text:
        raise InputError(f"{file.name} has a line of over {BLOCK >> 20} million characters")
    return text[: text.rfind(b"\n") + 1]


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def _checksum(file: BinaryIO, offset: int) -> int:
    size = min(offset, _CHECKED)
    return zlib.crc32(_read(file, 0, size) + _read(file, offset - size, size))
