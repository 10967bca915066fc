"""A table of named columns, whatever kind of file it is in."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stillmark.errors import InputError
from stillmark.formats.vocabulary import SERIAL, plain, tidy
from stillmark.readings import Reject

LINE = "\0line"
"""The extra column that holds each row's line number."""
HEAD = 500
"""How many rows are searched for the header."""
MAX_COLUMNS = 20_000
NOT_UTF8 = 'is not UTF-8: save the file so, or set `encoding` under [files], such as "cp1252"'

Samples = dict[str, list[str]]
"""For each column, some of the cells that hold something."""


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
    names: list[str] = field(default_factory=list)
    """The columns, if a header gives them all."""
    preamble: Sequence[str] = ()
    """The lines above the rows, other than the header and its units."""
    start: int = 0
    """How many lines come before the rows."""
    labels: list[str] = field(default_factory=list)
    """The columns that name the channel, if the sheet's shape has settled them."""
    dropped: Sequence[str] = ()
    """Columns that the chunks leave out."""
    may_be_cut: bool = False
    """Set by whoever reads it as a logger's record. In a table typed by hand, a short row is just short."""

    @property
    def serial(self) -> str:
        """The serial numbers that the preamble gives."""
        return " ".join(value for label, value in labelled(self.preamble) if SERIAL.fullmatch(label))

    def find(self, wanted: str | int, present: Collection[str]) -> str | None:
        """The column that a setting means, by its header in any letter case or by its number."""
        if isinstance(wanted, int):
            return next(
                (name for name in (self.names or list(present))[wanted - 1 : wanted] if name in present), None
            )
        exact = [name for name in present if name.casefold() == tidy(wanted).casefold()]
        return next(iter(exact or [name for name in present if plain(name) == wanted.casefold()]), None)

    def column(self, wanted: str | int, present: Collection[str], setting: str) -> str:
        if (name := self.find(wanted, present)) is None:
            raise InputError(f"{self} has no column {wanted!r}, which `{setting}` names")
        return name

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.name}" if self.name else str(self.path)

    def at(self, line: int) -> str:
        return f"{self}, {'line' if self.separator else 'row'} {line}"


def labelled(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The labels, made plain, and the values of lines such as "Serial number: 7". A value may be on the next line."""
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        if found := re.match(r"[#%\s]*([^:=\t]{1,40}?)\s*[:=\t][:=\s]*(.*)", line):
            yield plain(found[1]), found[2] or below


def check_names(names: Iterable[str], where: object) -> None:
    """Polars would take these for patterns."""
    for name in names:
        if name in ("*", LINE) or (name.startswith("^") and name.endswith("$")):
            raise InputError(f"{where}: a column cannot be called {name[:60]!r}: rename it")


def unnamed(index: int) -> str:
    return f"column {index + 1}"


def stripped(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars()
