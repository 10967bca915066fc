"""Tables with a column for each date and a row for each point, as levelling sheets and InSAR products have."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.tabular.dates import holds_dates, looks_like_date
from stillmark.formats.tabular.numbers import is_numeric, sample
from stillmark.formats.tabular.sheet import LINE, Chunk, Sheet, unnamed
from stillmark.formats.vocabulary import (
    CHANNEL,
    POSITION,
    SERIAL,
    STATION,
    TIME_NAME,
    plain,
    unit_in,
    without_unit,
)

_COMPACT = re.compile(r"(?:[A-Za-z]{1,5}[_ ]?)?((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(T\d{4,6})?")
_NAME = re.compile(f"{STATION.pattern}|{CHANNEL.pattern}|{SERIAL.pattern}|p?id|code|nr?|no")


def date_in(header: str) -> str:
    """
    >>> date_in("D_20240115"), date_in("15.01.2024 (mm)"), date_in("Level")
    ('2024-01-15', '15.01.2024', '')
    """
    text = without_unit(header)
    if compact := _COMPACT.fullmatch(text):
        return "".join(compact.groups()) if compact[4] else "-".join(compact.groups()[:3])
    if re.fullmatch(r"[^\W\d]{3,9}[ .-]+(19|20)\d\d", text):
        text = f"1 {text}"
    return text if len(text) <= 60 and looks_like_date(text) else ""


def is_row_of_dates(row: Sequence[str]) -> bool:
    dates = [date for cell in row[:100] if (date := date_in(cell))]
    return len(dates) >= 2 and len(set(dates)) > 1


def turned(sheet: Sheet, settings: FileSettings) -> Sheet:
    """The same readings with a row for each, if the sheet has a column for each date."""
    if not is_row_of_dates(sheet.names):
        return sheet
    dates = {name: date for name in sheet.names if (date := date_in(name))}
    others = [name for name in sheet.names if name not in dates]
    frame = next((chunk.frame for chunk in sheet.chunks()), pl.DataFrame(schema=sheet.names))
    if any(TIME_NAME.fullmatch(plain(c.name)) and holds_dates(sample(c)) for c in frame[:, :1]):
        return sheet  # "Sett 2001" may be a settlement point as well as a September.
    if settings.channel_columns:
        labels = [sheet.column(key, sheet.names, "channel_columns") for key in settings.channel_columns]
    else:
        labels = _find_labels(sheet, frame, others)
    renamed = {label: f"{label} " if plain(label) in ("date", "value") else label for label in labels}

    def chunks() -> Iterator[Chunk]:
        for chunk in sheet.chunks():
            frame = chunk.frame.select(*labels, LINE, pl.col(list(dates)).cast(pl.String)).rename(renamed)
            long = frame.unpivot(index=[*renamed.values(), LINE], variable_name="date", value_name="value")
            yield chunk._replace(frame=long.drop_nulls("value").with_columns(pl.col("date").replace(dates)))

    first = next(iter(dates))
    return replace(
        sheet,
        chunks=chunks,
        names=[*renamed.values(), "date", "value"],
        units={"value": sheet.units.get(first) or unit_in(first)},
        labels=list(renamed.values()),
        dropped=[*sheet.dropped, *(name for name in others if name not in labels)],
    )


def _find_labels(sheet: Sheet, frame: pl.DataFrame, others: list[str]) -> list[str]:
    """From the left, as many names and depths as it takes to tell the rows apart."""
    frame = frame.filter(pl.any_horizontal(pl.exclude(LINE, *others).is_not_null()))
    named = [name for name in others if _NAME.fullmatch(plain(name)) or POSITION.fullmatch(plain(name))]
    texts = [name for name in others if (cells := sample(frame[name])) and not is_numeric(cells)]
    labels = []
    for name in sorted(
        {*named, *texts, *{unnamed(0)} & {*others}}, key=lambda n: (n not in named, others.index(n))
    ):
        if frame[name].count():
            labels.append(name)
            if frame[labels].n_unique() == frame.height:
                return labels
    raise InputError(
        f"{sheet} has a column for each date, and no names that tell its rows apart: "
        "list the columns that name them in `channel_columns` under [files]"
    )
