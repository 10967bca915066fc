"""What the reader of a kind of file hands back."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from stillmark.config.sources import FileSettings
from stillmark.readings import Batch

BLOCK = 4 * 2**20
"""How many characters of a text file are in memory at a time. Also the longest line."""


@dataclass(eq=False)
class Part:
    """A file, or one sheet of a workbook."""

    path: Path
    batches: Callable[[], Iterator[tuple[Batch, float]]]
    """Reads it from the start. Each batch comes with the share of the part that has been read."""
    station: str = ""
    """The station that the file itself names."""
    sheet: str = ""
    names_channels: bool = False
    """True if each row names its channel, as opposed to each column."""
    left_out: Collection[str] = ()
    """Once it has been read: the columns that hold something, and served for nothing."""
    serial: str = ""
    """The serial number of the instrument, if the file gives one."""
    assumed_utc: Callable[[], bool] = lambda: False
    """Once it has been read: whether neither it nor the settings gave its times a zone."""


def open_text(path: Path, settings: FileSettings) -> TextIO:
    """A byte that is not in the encoding spoils only its own cell."""
    return path.open(encoding=settings.encoding, errors="replace")


def line_blocks(path: Path, settings: FileSettings) -> Iterator[tuple[int, list[str], float]]:
    """The first line's number, the lines, and the share of the file that has been read."""
    number, size = 1, max(path.stat().st_size, 1)
    with open_text(path, settings) as file:
        while block := file.read(BLOCK) + file.readline(BLOCK):
            lines = block.removesuffix("\n").split("\n")
            yield number, lines, file.buffer.tell() / size
            number += len(lines)
