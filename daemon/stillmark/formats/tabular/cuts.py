"""Lines that were cut off, by a copy made while the file grew or by a logger's power failing.

What is left of 8450.1 may be 84, which would pass for a reading. Any two of three signs give a cut away: the line has
no line end, it has fewer cells than those above it, or its last cell has lost digits that theirs have.
A last number without a line end is also left out if more digits would fit as well.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from stillmark.formats.tabular.header import has_data, kind_of
from stillmark.formats.tabular.numbers import plain_numbers

_COMPARED = 30


def cut_lines(block: str, separator: str, width: int, split: Callable[[str], list[str]]) -> Iterator[int]:
    """Their indices in the block. Without a `separator`, no line is searched for being short."""
    if block.endswith("\n") and not separator:
        return
    last = block.count("\n") - block.endswith("\n")
    suspects = set() if block.endswith("\n") else {last}
    if separator and block.count(separator) != (last + 1) * (width - 1):
        texts = pl.Series(block.split("\n"))
        short = ((texts.str.count_matches(separator, literal=True) < width - 1) & (texts != "")).arg_true()
        if len(short) <= 3 + last // 100:  # Any more, and it is this file's habit.
            suspects.update(short)
    lines = block.split("\n") if suspects else []
    for index in sorted(suspects):
        cells = split(lines[index])
        above = [row for row in map(split, lines[max(index - _COMPARED, 0) : index]) if row and has_data(row)]
        if (
            above
            and len(cells) <= width
            and re.match(r"(?![#%]).*\d", lines[index])
            and (has_data(cells) or index == last)
        ):
            column = [row[len(cells) - 1] for row in above if len(row) >= len(cells)]
            column = [cell for cell in column if kind_of(cell) != "empty"]
            is_open = index == len(lines) - 1
            is_short = 2 * sum(len(row) > len(cells) for row in above) > len(above)
            if is_open + is_short + _has_lost_its_end(cells[-1], column, is_short=is_short) > 1 or (
                is_open and _may_go_on(cells[-1], column)
            ):
                yield index


def _may_go_on(cell: str, above: list[str]) -> bool:
    """Whether a whole number could as well be the start of one like those above."""
    numbers = plain_numbers(above)
    if not re.fullmatch(r"[+-]?\d+", cell) or not len(numbers):
        return False
    if above.count(cell) >= max(1, sum(other.startswith(cell) and other != cell for other in above)):
        return False  # as the zeros of a rain gauge
    sizes = -numbers if cell.startswith("-") else numbers
    start, spread = abs(float(cell)), np.ptp(sizes) / 2
    return start > 0 and any(
        start * 10**more <= sizes.max() + spread and (start + 1) * 10**more > sizes.min() - spread
        for more in range(1, 7)
    )


def _has_lost_its_end(cell: str, above: list[str], *, is_short: bool) -> bool:
    if not above or cell in above:
        return False
    if (kind := kind_of(above[-1])) == "text":
        return any(other.startswith(cell) for other in above)
    if kind == "date" or all("e" in other.lower() for other in above):
        return len(cell.lstrip("+-")) < min(len(other.lstrip("+-")) for other in above)
    whole, decimals = _digits(cell)
    lacking = min(_digits(other)[1] for other in above) - decimals
    # A spreadsheet drops a last zero, so in a full row and a short column, one decimal too few is no sign.
    if cell.endswith((".", ",")) or (lacking > 0 and len(above) >= (3 if is_short or lacking > 1 else 10)):
        return True
    if any(other.startswith(cell) for other in above[-3:]) and _is_a_leap(cell, above):
        return True
    # A reading may well fall from 100 to 99, but hardly to 10.
    return not decimals and whole < min(_digits(other)[0] for other in above) and cell[:1] == above[-1][0]


def _is_a_leap(cell: str, above: list[str]) -> bool:
    """Whether it lies further from the last reading than readings usually do."""
    steps = np.abs(np.diff(plain_numbers([*above, cell])))
    return len(steps) > 1 and bool(steps[-1] > 3 * np.quantile(steps[:-1], 0.5, method="lower"))


def _digits(number: str) -> tuple[int, int]:
    """Before and after the decimal mark."""
    whole, decimals = re.findall(r"^\D*(\d*)[.,]?(\d*)", number)[0]
    return len(whole), len(decimals)
