"""Tables out: CSV, Parquet and xlsx. Each is written a frame at a time, so memory stays flat."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from stillmark.arrays import Ints
from stillmark.errors import InputError
from stillmark.formats.tabular.serials import DAY_ZERO
from stillmark.times import DAY, SECOND

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384
_FORMULA = r"^(\s*[=+\-@])"


def as_text(cells: pl.Series) -> pl.Series:
    """A spreadsheet would run a cell of a CSV file that begins like a formula."""
    return cells.str.replace(_FORMULA, "'${1}")


def moments(times: Ints) -> pl.Series:
    return pl.Series("time", times).cast(pl.Datetime("us", "UTC"))


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO, *, header: bool = True) -> None:
    for frame in frames:
        frame = frame.with_columns(_spelt(column) for column in frame if not column.dtype.is_numeric())
        if header:
            pl.DataFrame([as_text(pl.Series(frame.columns))]).transpose().write_csv(
                file, include_header=False
            )
        frame.write_csv(file, include_header=False)
        header = False


def _spelt(column: pl.Series) -> pl.Series:
    """Names, days and times of day recur, and each is spelt out once."""
    if isinstance(column.dtype, pl.Enum):
        return as_text(column.dtype.categories).gather(column.to_physical()).alias(column.name)
    if column.dtype == pl.String:
        return as_text(column)
    times = column.to_physical().to_numpy()
    seconds, fractions = np.divmod(times, SECOND)
    days, clocks = np.divmod(seconds, DAY // SECOND)
    texts = _each_once(days, DAY, "%Y-%m-%dT") + _each_once(
        clocks, SECOND, "%H:%M:%S" + "Z" * (not fractions.any())
    )
    if fractions.any():
        texts += _each_once(fractions, 1, "%.6fZ").replace(".000000Z", "Z")
    return texts.alias(column.name)


def _each_once(counts: Ints, length: int, spelling: str) -> pl.Series:
    least = counts.min(initial=2**62)
    used = np.bincount(counts - least) > 0
    distinct = pl.Series((np.flatnonzero(used) + least) * length).cast(pl.Datetime("us"))
    return distinct.dt.to_string(spelling).gather((np.cumsum(used) - 1)[counts - least])


def spool(frames: Iterable[pl.DataFrame], folder: Path) -> list[Path]:
    """Sets the frames down quickly, so that their source need not wait for a slow format."""
    folder.mkdir()
    parts = []
    for number, frame in enumerate(frames):
        parts.append(folder / f"{number}.parquet")
        frame.with_columns(pl.col(pl.Enum).cast(pl.String)).write_parquet(parts[-1], compression="lz4")
    return parts


def write_table(parts: Sequence[Path], path: Path) -> None:
    """In the format that the path's suffix names."""
    frames = (pl.read_parquet(part, glob=False) for part in parts)
    if path.suffix == ".parquet":
        pl.scan_parquet(list(parts), glob=False, hive_partitioning=False).sink_parquet(path)
        return
    with path.open("wb") as file:
        if path.suffix == ".xlsx":
            _write_workbook(frames, file, path.stem)
        else:
            write_csv(frames, file)


def _write_workbook(frames: Iterable[pl.DataFrame], file: BinaryIO, title: str) -> None:
    """What one sheet cannot hold runs on in the next. Text is written as text, whatever it looks like."""
    import xlsxwriter

    first = next(frames := iter(frames))
    if first.width > SHEET_COLUMNS:
        raise InputError(f"a sheet holds {SHEET_COLUMNS:,} columns: choose fewer channels, or another format")
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        bold, stamp = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

        def add_sheet() -> Any:
            sheet = book.add_worksheet(f"{title} {len(book.worksheets()) + 1}".removesuffix(" 1"))
            sheet.set_column(0, 0, 19, stamp)
            sheet.freeze_panes(1, 1)
            for column, name in enumerate(["time (UTC)", *first.columns[1:]]):
                if column:
                    sheet.set_column(column, column, max(len(name), 24 if name == "channel" else 10) + 2)
                sheet.write_string(0, column, name, bold)
            return sheet

        sheet, row = add_sheet(), 0
        for frame in chain([first], frames):
            days = (pl.col("time").to_physical() - DAY_ZERO["excel"]) / DAY
            finite = pl.col(pl.Float64).replace([np.inf, -np.inf], None)
            for cells in frame.with_columns(days, finite).iter_rows():
                if (row := row + 1) == SHEET_ROWS:
                    sheet, row = add_sheet(), 1
                for column, cell in enumerate(cells):
                    if cell is not None:
                        (sheet.write_string if isinstance(cell, str) else sheet.write_number)(
                            row, column, cell
                        )
