"""Tables that give a date, or a point's name, only in the first of its rows, as merged cells do."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from stillmark.formats.checks import LATEST
from stillmark.formats.tabular.dates import holds_clocks, holds_dates, parse_clocks
from stillmark.formats.tabular.numbers import sample
from stillmark.formats.tabular.sheet import Chunk, Sheet, stripped
from stillmark.formats.vocabulary import CHANNEL, STATION, plain

_LEADING = 4
"""How many columns from the left may say when and of what a row is."""


def filled_down(sheet: Sheet) -> Sheet:
    """The same table, with such dates and names in every row.

    All of its rows must bear that out, so only a table of one chunk is filled. Elsewhere an empty cell is a reject.
    """

    def chunks() -> Iterator[Chunk]:
        for index, chunk in enumerate(sheet.chunks()):
            yield chunk._replace(frame=_filled(chunk.frame)) if index == 0 and chunk.done >= 1 else chunk

    return replace(sheet, chunks=chunks)


def _filled(frame: pl.DataFrame) -> pl.DataFrame:
    leading = frame.columns[:-1][:_LEADING]
    if not any(3 * frame[name].null_count() >= frame.height > 0 for name in leading):
        return frame
    samples = {name: sample(frame[name]) for name in leading}
    dates = [name for name in leading if holds_dates(samples[name])]
    clocks = [name for name in leading if holds_clocks(samples[name])]
    labels = [
        n for n in leading if samples[n] and (CHANNEL.fullmatch(plain(n)) or STATION.fullmatch(plain(n)))
    ]
    for name in dates + labels:
        others = [other for other in (*dates, *clocks, *labels) if other != name]
        if others and _heads_blocks(frame, name, others, clocks[:1] if name in dates else []):
            is_row = pl.all_horizontal(pl.col(others).is_not_null())
            frame = frame.with_columns(pl.when(is_row).then(pl.col(name).forward_fill()).otherwise(name))
    return frame


def _heads_blocks(frame: pl.DataFrame, name: str, others: list[str], clocks: list[str]) -> bool:
    """Whether each entry stands once, over rows that the other columns tell apart and that do not pass midnight."""
    rows = frame.filter(pl.all_horizontal(pl.col(others).is_not_null()))
    heads = stripped(rows[name]).drop_nulls()
    if not 0 < 3 * len(heads) <= 2 * rows.height or rows[name][0] is None or not heads.is_unique().all():
        return False
    rows = rows.with_columns(pl.col(name).forward_fill())
    for clock in clocks:
        times = pl.Series(parse_clocks(rows[clock]).times)
        if (times >= LATEST).any() or ((times.diff() < 0) & (rows[name] == rows[name].shift())).any():
            return False
    return rows[[name, *others]].n_unique() == rows.height
