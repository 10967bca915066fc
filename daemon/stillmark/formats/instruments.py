"""Reads the instrument table that the settings name."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from stillmark.config.instruments import COLUMNS, LIMITS, WORDS, Row, column_named, sections_of
from stillmark.config.settings import Settings
from stillmark.config.sources import zone
from stillmark.errors import InputError
from stillmark.formats.tables import read_headed_tables
from stillmark.formats.tabular.sheet import LINE, Sheet
from stillmark.formats.units import conversion
from stillmark.formats.vocabulary import tidy, unit_in

MAX_BYTES = 50_000_000
_REMARKS = re.compile(
    r"^(no|nr|number|id|#|item)\.?$|note|remark|comment|serial|install|model|chainage|depth|cable"
)
_NOTES = re.compile("note|remark|comment")
_TRIGGERS = re.compile(r"limit|trigger|threshold|(^|_)(green|yellow|amber|orange|red|alert)(_|$)")
_A_DAY = re.compile(r"(d|day)(²|\^?2)?")
_TOTALS = re.compile("(?i)(grand )?totals?:?|sum(me)?:?")
_BLANK = ("-", "–", "n/a")


def with_instruments(settings: Settings) -> Settings:
    """The settings with their table read in. Its entries come last, so they win over the TOML's."""
    if settings.instruments is None:
        return settings
    rows = list(_rows(settings.instruments, settings))
    settings = settings.extended(sections_of(rows))
    for row in rows:
        _check_units(row, settings)
    return settings


def _check_units(row: Row, settings: Settings) -> None:
    """A limit of 15 mm, taken as a bare number on a channel in metres, would never raise."""
    for column in filter(row.units.__contains__, row.cells):
        stated, own = row.units[column], settings.stated_unit(row.cells["channel"])
        amount, slash, period = stated.replace(" per ", "/").rpartition("/")
        if not slash or row.cells.get("quantity") not in ("rate", "acceleration") or stated == own:
            amount = stated
        elif not _A_DAY.fullmatch(period.strip().casefold()):
            raise row.fault(column, f"it is in {stated}: give a rate's limits a day, whatever its window")
        if conversion(amount, own) not in (None, (1, 0)):
            raise row.fault(column, f"it is in {stated}, and the channel in {own}: give limits in that unit")


def _rows(path: Path, settings: Settings) -> Iterator[Row]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB: is it the instrument table?")
    files = settings.files.model_copy(update={"timezone": settings.timezone})
    tables = read_headed_tables(
        path,
        files,
        heading=lambda cell: column_named(cell) == "channel",
        is_text=lambda header: column_named(header) in WORDS or _is_remark(column_named(header)),
    )
    if not tables:
        raise InputError(f"{path} has no column called channel")
    for sheet, table in tables:
        table = table.with_columns(pl.col(pl.Datetime).dt.replace_time_zone("UTC"))
        columns = _columns(sheet, table.drop(LINE))
        units = {
            name: unit
            for header, name in columns.items()
            if name in LIMITS and (unit := sheet.units.get(header) or unit_in(header))
        }
        for line, *cells in table.select(LINE, *columns).iter_rows():
            pairs = zip(columns.values(), cells, strict=True)
            filled = {
                name: tidy(cell) if isinstance(cell, str) else cell
                for name, cell in pairs
                if cell is not None and str(cell).lower() not in _BLANK
            }
            if (
                line == table[LINE][-1]
                and _TOTALS.fullmatch(str(filled.get("channel")))
                and "unit" not in filled
            ):
                raise InputError(
                    f"{sheet.at(line)} seems to be a row of totals: delete it, or give the channel a unit"
                )
            if filled:
                yield Row(sheet.at(line), filled, zone(settings.timezone), units)


def _is_remark(name: str) -> bool:
    return bool((_NOTES if _TRIGGERS.search(name) else _REMARKS).search(name))


def _columns(sheet: Sheet, table: pl.DataFrame) -> dict[str, str]:
    """By header. Remarks are harmless; a column of numbers, dates or triggers, or a misspelt one, is not."""
    columns: dict[str, str] = {}
    for cells in table:
        name = column_named(cells.name)
        if name in columns.values():
            raise InputError(f"{sheet}: two columns give {name}: keep one")
        if name in COLUMNS:
            columns[cells.name] = name
        elif cells.count() and not _is_remark(name):
            near = get_close_matches(name, COLUMNS, n=1, cutoff=0.75)
            if near or cells.dtype != pl.String or _TRIGGERS.search(name):
                raise InputError(
                    f"{sheet}, column {cells.name[:60]!r}: this header is not known: {_advice(name, near)}"
                    ' To keep it as a remark, put "note" in its header'
                )
    return columns


def _advice(name: str, near: list[str]) -> str:
    if near:
        return f"did you mean {near[0]}?"
    if _TRIGGERS.search(name):
        return "head the levels of a trigger plan watch, warning and critical, from the lowest."
    return f"the columns are {', '.join(COLUMNS)}."
