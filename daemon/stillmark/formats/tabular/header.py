"""Finding a table's header among titles, notes and rows of units."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from stillmark.errors import InputError
from stillmark.formats.tabular.dates import looks_like_date
from stillmark.formats.tabular.numbers import is_missing, looks_like_number
from stillmark.formats.tabular.sheet import MAX_COLUMNS, NOT_UTF8, NoSeries, check_names, unnamed

Kind = Literal["empty", "date", "number", "text"]
_UNIT = re.compile(
    r"[(\[].*[)\]]|-|%|°.?|(deg ?)?[CFK]|[mcdkµμu]?(m|Pa|N|V|A|g|rad|bar|strain|ε)|[hM]Pa|MN|Hz|deg(rees?)?|gon"
    r"|ft|in|psi|digits|volts|masl|s|h|d|days?|units?|\w{1,4}/\w{1,4}|m[23²³]|(UTC|GMT).*|[YMDhms]{2,4}[-/.:].*",
    re.IGNORECASE,
)


class Header(NamedTuple):
    names: list[str]
    units: dict[str, str]
    start: int
    """The index of the row after the header and its units."""
    station: str = ""


def kind_of(cell: str) -> Kind:
    if not cell or len(cell) > 60:
        return "text" if cell else "empty"
    if looks_like_date(cell):
        return "date"
    return "number" if looks_like_number(cell) else "empty" if is_missing(cell) else "text"


def find_header(rows: Sequence[Sequence[str]], where: str) -> Header:
    """`rows` are the first of a table, with their cells stripped. Without a header, columns are numbered."""
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise InputError(f"{where} has more than {MAX_COLUMNS} columns")
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise NoSeries(f"{where} is empty")
    if header := _toa5(rows, filled, where):
        return header
    first, width = _first_data_row(rows, filled)
    above = [index for index in filled if index < first]
    if not above:
        return Header(_names([], width, where), {}, 0)
    # The header is the fullest row above the data; of equals, the nearest that is no row of units.
    best = max(above, key=lambda i: (sum(map(bool, rows[i][:width])), not _is_comment(rows[i]), i))
    earlier = [index for index in above if index < best]
    if (
        earlier
        and _are_units(rows[best])
        and sum(map(bool, rows[earlier[-1]])) >= sum(map(bool, rows[best])) - 1 > 0
    ):
        best = earlier.pop()
    cells = [cell.lstrip("#% ") or cell if index == 0 else cell for index, cell in enumerate(rows[best])]
    if earlier and earlier[-1] == best - 1 and _repeated(cells):
        cells = _under_groups(rows[best - 1], cells)
    elif best + 1 in above and not _are_units(rows[best + 1]) and _repeated(rows[best + 1]):
        best, cells = best + 1, _under_groups(cells, rows[best + 1])
    if len(cells) == 2 and cells[1].startswith("'") and looks_like_date(cells[1].strip("'")):
        cells = ["time", cells[0]]  # OpenBDLM writes the series' name and its start.
    names = _names(cells, width, where)
    if best + 1 in above and _are_units(rows[best + 1]):
        return Header(
            names, dict(zip(names, (u.strip("()[]") for u in rows[best + 1]), strict=False)), best + 2
        )
    return Header(names, {}, best + 1)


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


def _are_units(row: Sequence[str]) -> bool:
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
    names = [cell or unnamed(index) for index, cell in enumerate([*cells, *[""] * (width - len(cells))])]
    if name := _repeated(names):
        raise InputError(f"{where} has two columns called {name[:60]!r}: rename one")
    check_names(names, where)
    return names
