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
from stillmark.formats.tabular.time_columns import unpacked
from stillmark.readings import Batch, Reason, Reject
from stillmark.times import SECOND

_NEVADA_ROW = re.compile(r"\s*(\w{4})\s+\d\d[A-Z]{3}\d\d\s+\d{4}\.\d+\s+\d{5}\s")
_PBO_STATION = re.compile(r"\d-character ID: *(\S+)")


class _Columns(NamedTuple):
    mjd: int
    sigmas: tuple[int, ...]
    terms: tuple[int, ...]
    """East, north and up; and again, if each is split into whole metres and the rest."""
    last: int
    """A later column, whose presence shows that the line is whole."""
    day_fraction: float = 0.0
    clock: int | None = None
    """The time of day as hhmmss, where the modified Julian day has too few decimals to give it."""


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


def open_pbo(path: Path, head: Sequence[str], settings: FileSettings) -> Part | None:
    """The .pos of the Plate Boundary Observatory, which EarthScope (UNAVCO) and GLOBK write."""
    start = next((n for n, line in enumerate(head[:100], 1) if line.startswith("*YYYYMMDD HHMMSS JJJJJ")), 0)
    names = head[start - 1].split() if start else []
    if not {"dE", "dN", "dU", "Se", "Sn", "Su"} <= set(names):
        return None
    sigmas, terms = (tuple(map(names.index, axes)) for axes in (("Se", "Sn", "Su"), ("dE", "dN", "dU")))
    columns = _Columns(2, sigmas, terms, max(*sigmas, *terms) + ("Rne" in names), clock=1)
    site = next((found[1] for line in head[:start] if (found := _PBO_STATION.match(line))), "")
    return Part(path, lambda: _batches(path, settings, columns, site, start), site)


def _batches(
    path: Path, settings: FileSettings, columns: _Columns, site: str = "", start: int = 0
) -> Iterator[tuple[Batch, float]]:
    for first, lines, done in line_blocks(path, settings):
        kept = [n for n, line in enumerate(lines) if line.strip() and not line.startswith(("#", "site "))]
        kept = [n for n in kept if first + n > start]
        texts, numbers = [lines[n] for n in kept], first + np.array(kept, np.int64)
        for number, text in zip(numbers, texts, strict=True) if site else ():
            row = None if text.startswith(site) else _NEVADA_ROW.match(text) or _PBO_STATION.match(text)
            if row and row[1] != site:
                raise InputError(
                    f"{path}, line {number}: {row[1]} follows {site}: give each station its own file"
                )
        table = numeric_columns(texts, (columns.mjd, columns.last, *columns.sigmas, *columns.terms))
        if columns.clock is not None:
            fraction = unpacked(numeric_columns(texts, (columns.clock,))[:, 0], "hhmmss") / 86_400
            table[:, 0] = np.round(table[:, 0] - fraction) + fraction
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
