"""Text tables whose columns are lined up with spaces, where an empty cell or a name of two words shifts the rest."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

from stillmark.formats.tabular.header import has_data, kind_of

Spans = Sequence[tuple[int, int]]
"""Where each cell of a full row starts and ends."""

_CELL = re.compile(r'"[^"]*"|(?:^[#%] +)?\S+(?: [(\[]\S*[)\]])?')
"""As a header, "North (mm)" is one cell, and "#" before the first is none."""
_PHRASE = re.compile(r"\S+(?: \S+)*")


def split(line: str) -> list[str]:
    return [cell.strip('"') for cell in _CELL.findall(line)]


def find_spans(head: Sequence[str]) -> Spans:
    """Those of a usual row; or, if that leaves columns blank, of the widest row or header that it lines up with."""
    lines = [line for line in head[len(head) // 2 :][-30:] if (row := split(line)) and has_data(row)]
    if not lines:
        return ()
    width = Counter(len(split(line)) for line in lines).most_common(1)[0][0]
    usual = next(line for line in reversed(lines) if len(split(line)) == width)
    own = _spans(_CELL, usual)
    if "  " not in usual:
        return own
    wider = (spans for line in head for cell in (_PHRASE, _CELL) if len(spans := _spans(cell, line)) > width)
    fitting = (s for s in wider if _line_up(own, s) and len(_with_gaps(usual, s)) > width)
    return max(fitting, key=len, default=own)


def _spans(cell: re.Pattern[str], line: str) -> Spans:
    return [found.span() for found in cell.finditer(line)]


def _overlapped(span: tuple[int, int], columns: Spans) -> range:
    first = bisect_right(columns, span[0], key=itemgetter(1))
    return range(first, bisect_left(columns, span[1], key=itemgetter(0)))


def _line_up(row: Spans, columns: Spans) -> bool:
    """Whether each cell lies under a column of its own, and none under two."""
    under = {_overlapped(span, columns) for span in row}
    return len(under) == len(row) and all(len(some) == 1 for some in under)


def is_packed(spans: Spans) -> bool:
    """Whether single spaces part the cells, so that their places say nothing."""
    return len(spans) > 2 and all(start - end == 1 for (_, end), (start, _) in pairwise(spans))


def is_lined_up(names: Sequence[str], above: Sequence[str], spans: Spans) -> bool:
    """Whether one of the lines `above` the rows has these names, each over its own column, and any others beyond."""
    line = next((line for line in above if "  " in line and head_cells(line, spans)[1:] == names[1:]), "")
    return any(
        len(words := _spans(cell, line)) == len(names)
        and all(_overlapped(span, words) == range(index, index + 1) for index, span in enumerate(spans))
        for cell in (_PHRASE, _CELL)
    )


def head_cells(line: str, spans: Spans) -> list[str]:
    """In a header with more words than the rows have cells, the words over one column are one name."""
    cells = split(line)
    if len(cells) <= len(spans) or '"' in line or kind_of(cells[0]) != "text":
        return _with_gaps(line, spans) if len(cells) < len(spans) else cells
    phrases = [(found[0], _overlapped(found.span(), spans)) for found in _PHRASE.finditer(line)]
    # A time of day may stand beside its date without a name.
    if len({column for _, columns in phrases for column in columns}) < len(spans) - 1:
        return cells
    return [name for phrase, columns in phrases for name in (split(phrase) if len(columns) > 1 else [phrase])]


def row_cells(line: str, spans: Spans) -> list[str]:
    cells = split(line) if '"' in line else line.split()
    return _with_gaps(line, spans) if len(cells) < len(spans) else cells


def _with_gaps(line: str, spans: Spans) -> list[str]:
    """A short row, with an empty cell wherever a whole column is blank."""
    found = [(cell.start(), cell[0].strip('"')) for cell in _CELL.finditer(line)]
    last = found[-1][0] if found else 0
    gaps = [(start, "") for start, end in spans if end < last and line[max(start - 1, 0) : end + 1].isspace()]
    is_table_row = len(found) > 1 and len(found) + len(gaps) <= len(spans)
    return [cell for _, cell in sorted(found + gaps * is_table_row)]
