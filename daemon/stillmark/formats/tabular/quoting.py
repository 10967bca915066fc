"""Quotes that a spreadsheet, or an export meant for one, has put around whole lines or around numbers."""

import re
from collections.abc import Callable, Sequence

from stillmark.formats.tabular.dates import looks_like_date

Restore = Callable[[str], str]
"""Takes whole lines, and keeps their number."""

_ONE_CELL = re.compile(r'^"((?:[^"\n]|"")*+)"[,;\t]*$', re.MULTILINE)
"""A spreadsheet that expects another separator takes a line for one cell, and saves it so."""
_FORMULA = re.compile(r'(?<![^,;\t|\n])(?:=("[^"\n]*")|"="("[^"\n]*")"")(?![^,;\t|\n])')
"""The cell ="12.5", which keeps a spreadsheet from reformatting it; bare, or quoted in its turn."""


def find_restore(head: Sequence[str]) -> Restore:
    """What gives the text as it was, judged by its first lines."""
    lines = [line for line in head if re.search(r"\d", line)]
    lines = lines[len(lines) // 2 :][-30:]
    cells = (found[1] for line in lines if (found := _ONE_CELL.match(line)))
    rows = sum(bool(re.search(r"[,;\t|]", cell)) and not looks_like_date(cell) for cell in cells)
    return _without_line_quotes if 2 * rows > len(lines) else _without_formulas


def _without_line_quotes(text: str) -> str:
    return _without_formulas(_ONE_CELL.sub(lambda found: found[1].replace('""', '"'), text))


def _without_formulas(text: str) -> str:
    return _FORMULA.sub(r"\1\2", text) if '="' in text else text
