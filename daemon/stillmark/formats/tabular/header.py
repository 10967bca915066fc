"""Finding a table's header among titles, notes and rows of units."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from stillmark.errors import InputError
from stillmark.formats.tabular.by_date import date_in, is_row_of_dates
from stillmark.formats.tabular.dates import looks_like_date
from stillmark.formats.tabular.numbers import is_missing, looks_like_number
from stillmark.formats.tabular.sheet import MAX_COLUMNS, NOT_UTF8, NoSeries, check_names, unnamed
from stillmark.formats.vocabulary import TIME_NAME, plain, tidy

Kind = Literal["empty", "date", "number", "text"]
_UNIT = re.compile(
    r"[(\[].*[)\]]|-|%|°.?|(deg ?)?[CFK]|[mcdkµμu]?(m|Pa|N|V|A|g|rad|bar|strain|ε)|[hM]Pa|MN|Hz|deg(rees?)?|gon"
    r"|ft|in|psi|digits|volts|masl|s|h|d|days?|units?|\w{1,4}/\w{1,4}|m[23²³]|(UTC|GMT).*|[YMDhms]{2,4}[-/.:].*"
    r"|\w+ since .*",
    re.IGNORECASE,
)
_WIDTH = re.compile(r"\d+[sdn]")
"""The RDB format gives each column's width and type under its name."""
Heading = Callable[[str], bool]
"""Whether a cell is the header of a certain column."""


class Header(NamedTuple):
    names: list[str]
    units: dict[str, str]
    start: int
    """The index of the row after the header and its units."""
    station: str = ""
    preamble: Sequence[str] = ()
    """The other rows above the data, with tabs between their cells."""


def kind_of(cell: str) -> Kind:
    if not cell or len(cell) > 80:
        return "text" if cell else "empty"
    if _WIDTH.fullmatch(cell):
        return "text"
    if looks_like_date(cell):
        return "date"
    return "number" if looks_like_number(cell) else "empty" if is_missing(cell) else "text"


def find_header(rows: Sequence[Sequence[str]], where: str, line: int | None = None) -> Header:
    """`rows` are the first of a table, with their cells stripped. Without a header, columns are numbered.

    `line` is the header's, from 1, if the user has said; or 0 if there is none.
    """
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise InputError(f"{where} has more than {MAX_COLUMNS} columns")
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise NoSeries(f"{where} is empty")
    if line == 0:
        return Header(_names([], max(map(len, rows)), where), {}, 0)
    if line is not None and line - 1 not in filled:
        raise InputError(f"{where} has nothing in line {line}, which `header_line` names")
    if line is None and (header := _toa5(rows, filled, where)):
        return header
    best = _row_of_dates(rows, filled) if line is None else line - 1
    if best is None:
        first, width = _first_data_row(rows, filled)
        if not (above := [index for index in filled if index < first]):
            return Header(_names([], width, where), {}, 0)
        best = _best_header(rows, above, rows[first] if first < len(rows) else [], width)
    else:
        width = len(rows[best])
        above = [i for i in filled if i <= best or (i == best + 1 and not has_data(rows[i]))]
    return _header_at(rows, best, above, width, where)


def _header_at(rows: Sequence[Sequence[str]], best: int, above: list[int], width: int, where: str) -> Header:
    """With the rows that belong to it. `above` are all those that come before the data."""
    cells = [cell.lstrip("#% ") or cell if index == 0 else cell for index, cell in enumerate(rows[best])]
    used = [best]
    if best - 1 in above and _repeated(cells):
        cells, used = _under_groups(rows[best - 1], cells), [best - 1, best]
    elif best + 1 in above and not _describes(rows[best + 1]) and _divides_groups(cells, rows[best + 1]):
        cells, used = _under_groups(cells, rows[best + 1]), [best, best + 1]
    if len(cells) == 2 and cells[1].startswith("'") and looks_like_date(cells[1].strip("'")):
        cells = ["time", cells[0]]  # OpenBDLM writes the series' name and its start.
    names, units = _names(cells, width, where), {}
    below = [index for index in above if index > used[-1]]
    first = next((row for row in rows[above[-1] + 1 :] if any(row)), [])
    # Above a series, any rows of text describe its columns. In another table they may be its first rows.
    is_series = any(map(names_time, cells)) and "date" in map(kind_of, first[:50])
    below = list(takewhile(lambda i: _describes(rows[i]) or (is_series and not has_data(rows[i])), below))
    start = max(used + below) + 1
    if (stated := next((index for index in below if are_units(rows[index])), None)) is not None:
        units = dict(zip(names, (unit.strip("()[]") for unit in rows[stated]), strict=False))
        used.append(stated)
    preamble = [as_line(rows[index]) for index in above if index < start and index not in used]
    return Header(names, units, start, preamble=preamble)


def header_with(heading: Heading, rows: Sequence[Sequence[str]], where: str) -> Header | None:
    """For a table that is mostly words, and so shows its header only by a column that it must have."""
    for index, row in enumerate(rows):
        if (
            column := next((k for k, cell in enumerate(row[:MAX_COLUMNS]) if heading(cell)), None)
        ) is not None:
            below = rows[index + 1] if index + 1 < len(rows) else []
            has_units = any(below) and not any(below[column : column + 1]) and are_units(below)
            return Header(_names(row, len(row), where), {}, index + 1 + has_units)
    return None


def as_line(cells: Sequence[str]) -> str:
    return "\t".join(cells).strip()[:1000]


def _best_header(rows: Sequence[Sequence[str]], above: list[int], first: Sequence[str], width: int) -> int:
    """The row that calls the dates a time, or else the fullest; of equals, the nearest that is no row of units."""
    columns = [column for column, cell in enumerate(first[:50]) if kind_of(cell) in ("date", "number")]
    dated = [column for column in columns if kind_of(first[column]) == "date"][:1]

    def heads_all(index: int) -> bool:
        return all(column < len(rows[index]) and kind_of(rows[index][column]) == "text" for column in columns)

    # What lies above another table's rows is that table's header.
    last = max(
        (
            index
            for index in above
            if heads_all(index) and not _is_comment(rows[index]) and not _describes(rows[index])
        ),
        default=-1,
    )
    ends = [index for index in above if index < last and has_data(rows[index]) and not any(rows[index + 1])]
    candidates = [index for index in above if index > max(ends, default=-1)]

    def merit(index: int) -> tuple[bool, bool, int, bool, int]:
        row = rows[index]
        is_named = heads_all(index) and any(names_time(row[column]) for column in dated)
        is_named = is_named and not are_units(row) and not _is_comment(row)
        filled = sum(map(bool, row[:width])) - (_is_comment(row) and index < last)
        return not _is_widths(row), is_named, filled, not _is_comment(row), index

    best = max(candidates, key=merit)
    before = max((index for index in candidates if index < best), default=None)
    if (
        before is not None
        and are_units(rows[best])
        and sum(map(bool, rows[before])) >= sum(map(bool, rows[best])) - 1 > 0
    ):
        return before
    return best


def names_time(cell: str) -> bool:
    return TIME_NAME.fullmatch(plain(cell)) is not None and plain(cell) not in ("t", "ts")


def _row_of_dates(rows: Sequence[Sequence[str]], filled: list[int]) -> int | None:
    """The header of a table that has a column for each date: numbers stand under its dates."""
    for position, index in enumerate(filled[:30]):
        if is_row_of_dates(rows[index]):
            columns = [column for column, cell in enumerate(rows[index][:100]) if date_in(cell)]
            later = [rows[i] for i in filled[position + 1 :][:10]]
            under = [row[column] for row in later for column in columns if column < len(row) and row[column]]
            numbers = sum(kind_of(cell) == "number" for cell in under)
            if 2 * numbers > len(under) and not any(date_in(cell) for row in later[:3] for cell in row[:100]):
                return index
            if any(map(is_row_of_dates, later[:2])):
                return None
    return None


def has_data(row: Sequence[str]) -> bool:
    return not _is_comment(row) and any(kind_of(cell) in ("date", "number") for cell in row[:50])


def _is_widths(row: Sequence[str]) -> bool:
    """Or a line drawn under the header, as in Markdown."""
    return all(map(_WIDTH.fullmatch, row)) or all(re.fullmatch(r"(:?[-=]{3,}:?)?", cell) for cell in row)


def _describes(row: Sequence[str]) -> bool:
    return are_units(row) or _is_widths(row)


def _divides_groups(groups: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether a header needs the row under it to tell its columns apart."""
    return bool(_repeated(groups) or (_repeated(cells) and not all(groups[: len(cells)])))


def _toa5(rows: Sequence[Sequence[str]], filled: list[int], where: str) -> Header | None:
    """Campbell's four lines: the logger, names, units and processing."""
    top = next((k for k, index in enumerate(filled[:-1]) if rows[index][0].upper() == "TOA5"), None)
    if top is None:
        return None
    logger, cells, *below = (rows[index] for index in filled[top : top + 4])
    names = _names(cells, len(cells), where)
    described = [row for row in below if kind_of(row[0]) != "date"]
    units = dict(zip(names, described[0], strict=False)) if described else {}
    station = "/".join(cell for cell in (*logger[1:2], *logger[7:8]) if cell)
    return Header(names, units, filled[top + 1 + len(described)] + 1, station)


def _first_data_row(rows: Sequence[Sequence[str]], filled: list[int]) -> tuple[int, int]:
    """Its index, and the table's width. The later rows show what a row of data looks like."""
    if _is_settled([rows[index] for index in filled[15:30]], rows[filled[-1]]):
        filled = filled[:30]
    kinds = {i: [kind_of(cell) for cell in rows[i][:50]] for i in filled if not _is_comment(rows[i])}
    with_data = [index for index, cells in kinds.items() if "date" in cells or "number" in cells]
    if not with_data:
        return filled[0] + 1, len(rows[filled[0]])
    later = with_data[len(with_data) // 2 :][-30:]
    width = Counter(len(rows[index]) for index in later).most_common(1)[0][0]
    votes = Counter(
        cell for index in later for cell in enumerate(kinds[index]) if cell[1] in ("date", "number")
    )
    usual = [cell for cell, count in votes.items() if 2 * count >= len(later)] or list(votes)
    telling = min(usual, key=lambda cell: (cell[1] != "date", cell[0]))
    data = [index for index in with_data if telling in enumerate(kinds[index])]
    headers = [i for i in kinds if i < later[-1] and all(kinds[i][c : c + 1] == ["text"] for c, _ in usual)]
    # A line such as "Exported,2024-05-01" looks like data, but has the header below it.
    top = headers[0] if headers and sum(index < headers[0] for index in data) <= 5 else -1
    first = next((index for index in data if index > top), data[0])
    # A first row with a bad cell in the telling column is still data.
    while first - 1 > top >= 0 and first - 1 in with_data:
        first -= 1
    return first, width


def _is_settled(rows: Sequence[Sequence[str]], last: Sequence[str]) -> bool:
    """Whether these rows are data already, so that the rest need no look."""
    return (
        len({(len(row), kind_of(row[0]), bool(row[-1])) for row in [*rows, last]}) == 1
        and kind_of(last[0]) != "text"
    )


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith(("#", "%")) and len(row[0]) + (not any(row[1:])) > 1


def are_units(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell and cell.lower() != "n/a"]
    if (
        row[0]
        and not _UNIT.fullmatch(row[0][:40])
        and all(len(cell) == 1 and cell.isupper() for cell in cells[1:])
    ):
        return False  # after a word, A and C are rather points than amperes and degrees
    units = sum(bool(_UNIT.fullmatch(cell[:40])) for cell in cells)
    return units > 0 and (not row[0] or 2 * units > len(cells) or units == len(cells))


def _repeated(cells: Sequence[str]) -> str | None:
    return next((cell for cell, count in Counter(cells).items() if cell and count > 1), None)


def _under_groups(groups: Sequence[str], cells: Sequence[str]) -> list[str]:
    """Join a header of two rows, in which a group's name stands over its first column."""
    names, group = [], ""
    for index, cell in enumerate(cells):
        group = groups[index] if index < len(groups) and groups[index] else group
        names.append("/".join(part for part in (group, cell) if part))
    return names


def _names(cells: Sequence[str], width: int, where: str) -> list[str]:
    if any("\ufffd" in cell or "\0" in cell for cell in cells):
        raise InputError(f"{where} {NOT_UTF8}")
    names = [
        tidy(cell) or unnamed(index) for index, cell in enumerate([*cells, *[""] * (width - len(cells))])
    ]
    if (name := _repeated(names)) and names_time(name):
        raise InputError(
            f"{where} has two columns called {name[:60]!r}, as if each sensor had its own times: "
            "split it into a table for each"
        )
    if name:
        raise InputError(
            f"{where} has two columns called {name[:60]!r}: rename one, or set `header_line` under [files]"
        )
    check_names(names, where)
    return names
