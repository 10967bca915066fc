"""Any table that people save, as typed columns."""

from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.checks import EARLIEST, LATEST, quoted
from stillmark.formats.clocks import LocalClock
from stillmark.formats.tabular.dates import holds_dates, is_after_midnight, parse_stamps
from stillmark.formats.tabular.numbers import MISSING, find_styles, is_numeric, parse_numbers, sample
from stillmark.formats.tabular.recognise import open_sheets, read_head
from stillmark.formats.tabular.sheet import LINE, Sheet, unnamed
from stillmark.formats.tabular.time_of_day import find_time_of_day
from stillmark.formats.tabular.timeline import date_order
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
    sheet, chunks = max(
        ((sheet, list(sheet.chunks())) for sheet in sheets),
        key=lambda pair: sum(chunk.frame.height * chunk.frame.width for chunk in pair[1]),
    )
    frame = pl.concat([chunk.frame for chunk in chunks], how="diagonal_relaxed") if chunks else pl.DataFrame()
    if frame.width > 1:
        frame = _without_blanks(frame)
    if frame.width < 2 or not frame.height:
        raise InputError(f"{sheet} has no rows of data")
    lines, frame = frame[LINE], frame.drop(LINE)
    as_text = {name.strip().casefold() for name in text}
    samples = {column.name: sample(column) for column in frame if column.name.casefold() not in as_text}
    dated = [name for name, cells in samples.items() if holds_dates(cells)]
    if dated and not any(map(is_after_midnight, samples[dated[0]])):
        others = {name: cells for name, cells in samples.items() if name not in dated}
        if clock := find_time_of_day(others, False, str(sheet)):
            frame = frame.with_columns(clock.joined(frame[dated[0]], frame).alias(dated[0]))
    numeric = {
        name: cells
        for name, cells in samples.items()
        if name not in dated and (not cells or is_numeric(cells))
    }
    styles = find_styles(numeric, sheet.separator, settings.decimal, str(sheet))
    rejects = [reject for chunk in chunks for reject in chunk.rejects]
    columns = []
    for cells in frame:
        if cells.name in dated:
            column = _moments(sheet, cells, samples[cells.name], settings)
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
    return pl.DataFrame([*columns, lines.alias(line_column)] if line_column else columns)


def _without_blanks(frame: pl.DataFrame) -> pl.DataFrame:
    """Strips the cells, and drops comments, rules, empty rows, and empty columns without a name."""
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    blank = pl.all_horizontal(pl.exclude(LINE).cast(pl.String).str.contains(r"^[-=_*\x1a]*$").fill_null(True))
    comment = pl.first().cast(pl.String).str.contains(r"^#( |$)").fill_null(False)
    frame = frame.filter(~blank & ~comment)
    return frame[[c.name for i, c in enumerate(frame) if c.name != unnamed(i) or c.null_count() < len(c)]]


def _moments(sheet: Sheet, cells: pl.Series, some: list[str], settings: FileSettings) -> pl.Series:
    times, zoned = parse_stamps(cells, date_order(sheet, cells.name, some, settings))
    local = ~zoned & (times >= EARLIEST) & (times < LATEST)
    if local.any():
        times[local], _ = LocalClock(settings.timezone or "UTC").to_utc(times[local], 0 * times[local])
    column = pl.Series(times)
    return column.set(~column.is_between(EARLIEST, LATEST, "left"), None).cast(pl.Datetime("us"))


def _bad_cells(sheet: Sheet, cells: pl.Series, column: pl.Series, lines: pl.Series) -> list[Reject]:
    if column.null_count() == cells.null_count():
        return []
    cells = cells.cast(pl.String)
    bad = (column.is_null() & ~cells.str.to_lowercase().is_in(MISSING)).fill_null(False)
    reason, kind = (
        (Reason.NOT_A_NUMBER, "a finite number")
        if column.dtype == pl.Float64
        else (Reason.BAD_TIME, "a date")
    )
    return [
        Reject(reason, f"{quoted(cell)} in column {quoted(cells.name)} is not {kind}", sheet.at(line))
        for cell, line in zip(cells.filter(bad), lines.filter(bad), strict=True)
    ]
