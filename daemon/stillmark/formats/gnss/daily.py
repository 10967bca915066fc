"""Series of daily positions from analysis centres, which are east, north and up already."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.clocks import MJD_EPOCH
from stillmark.formats.gnss.columns import numeric_columns
from stillmark.formats.gnss.logs import as_batch
from stillmark.formats.gnss.positions import EPOCH
from stillmark.formats.part import Part, line_blocks
from stillmark.readings import Batch, Reason, Reject
from stillmark.times import SECOND

_NEVADA_ROW = re.compile(r"\s*(\w{4})\s+\d\d[A-Z]{3}\d\d\s+\d{4}\.\d+\s+\d{5}\s")


class _Columns(NamedTuple):
    mjd: int
    sigmas: tuple[int, ...]
    terms: tuple[int, ...]
    """East, north and up; and again, if each is split into whole metres and the rest."""
    last: int
    """A later column, whose presence shows that the line is whole."""
    day_fraction: float = 0.0


_TENV = _Columns(3, (10, 11, 12), (6, 7, 8), 13, day_fraction=0.5)
_TENV3 = _Columns(3, (14, 15, 16), (7, 9, 11, 8, 10, 12), 17, day_fraction=0.5)
_SPOTGINS = _Columns(0, (4, 5, 6), (1, 2, 3), 7)


def open_nevada(path: Path, head: Sequence[str], settings: FileSettings) -> Part | None:
    """The Nevada Geodetic Laboratory's .tenv and .tenv3. A day's position is dated at its noon."""
    rows = [found for line in head[:20] if (found := _NEVADA_ROW.match(line))]
    if not rows:
        return None
    columns = _TENV3 if max(len(row.string.split()) for row in rows) >= 20 else _TENV
    return Part(path, lambda: _batches(path, settings, columns, rows[0][1]), rows[0][1])


def open_spotgins(path: Path, head: Sequence[str], settings: FileSettings) -> Part | None:
    if not head[0].startswith("# SPOTGINS SOLUTION [POSITION]"):
        return None
    station = re.search(r"^# STATION\s*:\s*(\S+)", "\n".join(head), re.MULTILINE)
    return Part(path, lambda: _batches(path, settings, _SPOTGINS), station[1] if station else "")


def _batches(
    path: Path, settings: FileSettings, columns: _Columns, site: str = ""
) -> Iterator[tuple[Batch, float]]:
    for first, lines, done in line_blocks(path, settings):
        kept = [n for n, line in enumerate(lines) if line.strip() and not line.startswith(("#", "site "))]
        texts, numbers = [lines[n] for n in kept], first + np.array(kept, np.int64)
        for number, text in zip(numbers, texts, strict=True) if site else ():
            if not text.startswith(site) and (row := _NEVADA_ROW.match(text)) and row[1] != site:
                raise InputError(
                    f"{path}, line {number}: {row[1]} follows {site}: give each station its own file"
                )
        table = numeric_columns(texts, (columns.mjd, columns.last, *columns.sigmas, *columns.terms))
        good = ~np.isnan(table).any(axis=1) & (np.abs(table[:, 0]) < 1e6)
        table, epochs = table[good], np.zeros(good.sum(), EPOCH)
        seconds = np.round((table[:, 0] + columns.day_fraction) * 86_400).astype(np.int64)
        epochs["line"], epochs["time"], epochs["sigma"] = (
            numbers[good],
            MJD_EPOCH + seconds * SECOND,
            table[:, 2:5],
        )
        position = table[:, 5:].reshape(len(table), len(columns.terms) // 3, 3).sum(axis=1)
        rejects = [
            Reject(Reason.MALFORMED, "not a whole daily position", f"{path}, line {n}")
            for n in numbers[~good]
        ]
        yield as_batch(path, epochs, position, rejects), done
