"""A table of named columns, whatever kind of file it is in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stillmark.errors import InputError
from stillmark.readings import Reject

LINE = "\0line"
"""The extra column that holds each row's line number."""
HEAD = 500
"""How many rows are searched for the header."""
MAX_COLUMNS = 20_000
NOT_UTF8 = 'is not UTF-8: save the file so, or set `encoding` under [files], such as "cp1252"'


class NoSeries(InputError):
    """The file is empty, or the table is something else, such as a workbook's page of notes."""


class Chunk(NamedTuple):
    frame: pl.DataFrame
    """Text columns, unless the file itself has types; and LINE."""
    done: float
    rejects: Sequence[Reject] = ()
    """Rows that could not be split into cells."""


@dataclass
class Sheet:
    path: Path
    chunks: Callable[[], Iterator[Chunk]]
    """Reads the rows from the start."""
    units: dict[str, str] = field(default_factory=dict)
    separator: str = ""
    name: str = ""
    station: str = ""

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.name}" if self.name else str(self.path)

    def at(self, line: int) -> str:
        return f"{self}, {'line' if self.separator else 'row'} {line}"


def check_names(names: Iterable[str], where: object) -> None:
    """Polars would take these for patterns."""
    for name in names:
        if name in ("*", LINE) or (name.startswith("^") and name.endswith("$")):
            raise InputError(f"{where}: a column cannot be called {name[:60]!r}: rename it")


def unnamed(index: int) -> str:
    return f"column {index + 1}"


def stripped(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars()
