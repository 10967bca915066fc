"""Matching a text table's header to its rows. Where their widths differ, a reading may get its neighbour's name."""

import re
from collections.abc import Sequence
from itertools import pairwise

from stillmark.errors import InputError
from stillmark.formats.tabular.dates import looks_like_clock, looks_like_date
from stillmark.formats.tabular.header import Header, has_data, kind_of, names_time
from stillmark.formats.tabular.keys import is_remark
from stillmark.formats.tabular.sheet import unnamed
from stillmark.formats.tabular.time_columns import names_clock

Rows = Sequence[Sequence[str]]
_OVER_CLOCK = re.compile("(?i:time|zeit|clock|hh|hr|hms|utc|gmt|gps)|^[A-Z]{0,3}T$|:|^column ")
"""Any sign that the word over a time of day is meant for it."""


def fit_separated(header: Header, rows: Rows, where: str) -> Header:
    """Rows that are wider than their header are most often split at an unquoted decimal comma."""
    width = max(map(len, rows[: header.start]))
    data = [row for row in rows[header.start :] if any(row)]
    if 2 * sum(any(row[width:]) for row in data) > len(data):
        raise InputError(
            f"{where}: the rows have more cells than the header's {width}: "
            "name every column, and quote numbers that hold the separator; or set `header_line` under [files]"
        )
    return header._replace(names=_with_clock_fitted(header.names[:width], _usual(data)))


def fit_spaced(header: Header, rows: Rows, where: str, *, is_lined_up: bool) -> Header:
    """Nothing but their number shows which words are a name, unless the header `is_lined_up` with the rows."""
    data = [row for row in rows[header.start :] if any(row)]
    if not (row := _usual(data)):
        return header
    names = _with_clock_fitted(header.names, row)
    # The words of a remark do not bear a header out, but a late sensor's readings do.
    width = max([len(row), *(len(cells) for cells in data if kind_of(cells[-1]) != "text")])
    is_spare = not all(map(is_remark, names[width:]))
    is_shifted = looks_like_date(row[0]) and any(
        looks_like_clock(cell) and not (names_clock(name) or _OVER_CLOCK.search(name))
        for name, cell in zip(names[1:2], row[1:2], strict=False)
    )
    is_unnamed = any(
        re.fullmatch(r"column \d+", name) and kind_of(cell) == "number"
        for name, cell in zip(names, row, strict=False)
    )
    if is_unnamed or ((is_spare or is_shifted) and not is_lined_up):
        raise InputError(
            f"{where}: the header's words do not match the {len(row)} cells of a row: give each column one name, "
            'and quote a name of several words, as in "Crack A"; or set `header_line` under [files], to 0 for none'
        )
    return header._replace(names=names)


def _usual(data: Rows) -> Sequence[str]:
    """A row of the median width."""
    rows = sorted(filter(has_data, data[:30]), key=len)
    return rows[len(rows) // 2] if rows else []


def _with_clock_fitted(names: list[str], row: Sequence[str]) -> list[str]:
    """A date and its time of day may be two cells under one heading, or one cell under two."""
    for index, (cell, after) in enumerate(pairwise(row[: len(names)]), 1):
        if len(row) == len(names) and names[-1] == unnamed(len(names) - 1) and looks_like_clock(after):
            return [*names[:index], "time of day", *names[index:-1]]
        has_two = len(row) < len(names) and names_time(names[index - 1]) and names_clock(names[index])
        if has_two and ":" in cell and looks_like_date(cell) and kind_of(after) == "number":
            return [*names[: index - 1], f"{names[index - 1]} {names[index]}", *names[index + 1 :]]
    return names
