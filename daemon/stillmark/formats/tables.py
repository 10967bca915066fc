"""Any table that people save, as typed columns."""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.checks import EARLIEST, LATEST, quoted
from stillmark.formats.tabular.dates import holds_dates
from stillmark.formats.tabular.header import Heading
from stillmark.formats.tabular.numbers import (
    MISSING,
    find_styles,
    is_numeric,
    parse_numbers,
    sample,
    why_no_number,
)
from stillmark.formats.tabular.recognise import open_headed_sheets, open_sheets, read_head
from stillmark.formats.tabular.sheet import LINE, Chunk, Sheet, unnamed
from stillmark.formats.tabular.timeline import Timeline
from stillmark.readings import Reason, Reject

_DEFAULTS = FileSettings()


def read_table(
    path: Path,
    settings: FileSettings = _DEFAULTS,
    *,
    text: Collection[str] = (),
    line_column: str | None = None,
    on_reject: Callable[[Reject], None] | None = None,
) -> pl.DataFrame:
    """Columns of Float64, String, or Datetime in UTC (microseconds, no zone attached). Missing cells are null.

    Columns named in `text`, in any letter case, stay text. `line_column` adds each row's line number under
    that name. A bad cell or row is an InputError that names its line; with `on_reject` it is reported there
    and becomes null. Of a workbook, the sheet with the most cells is read. A time of day that has a column
    of its own is added to the first column of dates.
    """
    sheets = open_sheets(path, read_head(path, settings), settings)
    for sheet in sheets:
        sheet.may_be_cut = on_reject is not None
    sheet, chunks = max(
        ((sheet, list(sheet.chunks())) for sheet in sheets),
        key=lambda pair: sum(chunk.frame.height * chunk.frame.width for chunk in pair[1]),
    )
    as_text = {name.strip().casefold() for name in text}
    table = _typed(sheet, chunks, settings, lambda name: name.casefold() in as_text, on_reject)
    return table.rename({LINE: line_column}) if line_column else table.drop(LINE)


def read_headed_tables(
    path: Path, settings: FileSettings, *, heading: Heading, is_text: Heading
) -> list[tuple[Sheet, pl.DataFrame]]:
    """As `read_table`, for each sheet that has a column under this heading. Line numbers are in the column LINE."""
    sheets = open_headed_sheets(path, settings, heading)
    return [
        (sheet, _typed(sheet, list(sheet.chunks()), settings, is_text, None, strict=True)) for sheet in sheets
    ]


def _typed(
    sheet: Sheet,
    chunks: list[Chunk],
    settings: FileSettings,
    is_text: Heading,
    on_reject: Callable[[Reject], None] | None,
    *,
    strict: bool = False,
) -> pl.DataFrame:
    frame = pl.concat([chunk.frame for chunk in chunks], how="diagonal_relaxed") if chunks else pl.DataFrame()
    if frame.width > 1:
        frame = _without_blanks(frame)
    if frame.width < 2 or not frame.height:
        raise InputError(f"{sheet} has no rows of data")
    lines, frame = frame[LINE], frame.drop(LINE)
    samples = {column.name: sample(column) for column in frame if not is_text(column.name)}
    dated = [name for name, cells in samples.items() if holds_dates(cells)]
    numeric = {
        name: cells
        for name, cells in samples.items()
        if name not in dated and (not cells or is_numeric(cells))
    }
    styles = find_styles(numeric, sheet.separator, settings.decimal, str(sheet), strict=strict)
    sheet.units |= {name: style.unit for name, style in styles.items() if style.unit}
    rejects = [reject for chunk in chunks for reject in chunk.rejects]
    columns = []
    for cells in frame:
        if cells.name in dated:
            own = {
                n: samples[n]
                for n in samples
                if n == cells.name or (n not in dated and cells.name == dated[0])
            }
            column = _moments(Timeline(sheet, frame, own, settings, cells.name), frame)
        elif cells.name in styles:
            column = parse_numbers(cells, styles[cells.name])
            column = column.set(~column.is_finite().fill_null(True), None)
        else:
            column = cells.cast(pl.String)
        columns.append(column.alias(cells.name))
        rejects += _bad_cells(sheet, cells, column, lines)
    for reject in rejects:
        if on_reject is None:
            raise InputError(f"{reject.source}: {reject.detail}")
        on_reject(reject)
    return pl.DataFrame([*columns, lines])


def _without_blanks(frame: pl.DataFrame) -> pl.DataFrame:
    """Strips the cells, and drops comments, rules, empty rows, and empty columns without a name."""
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    blank = pl.all_horizontal(
        pl.exclude(LINE).cast(pl.String).str.contains(r"^[-=_*`\x1a]*$").fill_null(True)
    )
    comment = pl.first().cast(pl.String).str.contains(r"^#( |$)").fill_null(False)
    frame = frame.filter(~blank & ~comment)
    return frame[[c.name for i, c in enumerate(frame) if c.name != unnamed(i) or c.null_count() < len(c)]]


def _moments(timeline: Timeline, frame: pl.DataFrame) -> pl.Series:
    column = pl.Series(timeline.times(frame, np.zeros(frame.height, np.int64))[0])
    return column.set(~column.is_between(EARLIEST, LATEST, "left"), None).cast(pl.Datetime("us"))


def _bad_cells(sheet: Sheet, cells: pl.Series, column: pl.Series, lines: pl.Series) -> list[Reject]:
    if column.null_count() == cells.null_count():
        return []
    cells = cells.cast(pl.String)
    bad = (column.is_null() & ~cells.str.to_lowercase().is_in(MISSING)).fill_null(False)
    is_number = column.dtype == pl.Float64
    reason = Reason.NOT_A_NUMBER if is_number else Reason.BAD_TIME

    def why(cell: str) -> str:
        return why_no_number(cell) if is_number else "is not a date"

    return [
        Reject(reason, f"{quoted(cell)} in column {quoted(cells.name)} {why(cell)}", sheet.at(line))
        for cell, line in zip(cells.filter(bad), lines.filter(bad), strict=True)
    ]
