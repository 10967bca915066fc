"""Other tables on the same sheet: a summary beside the readings, or another sensor's block below them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from stillmark.arrays import Ints
from stillmark.errors import InputError
from stillmark.formats.checks import LATEST, quoted
from stillmark.formats.tabular.dates import month_numbers, mostly
from stillmark.formats.tabular.header import as_line, has_data, kind_of
from stillmark.formats.tabular.interruptions import check_interruption
from stillmark.formats.tabular.numbers import sample
from stillmark.formats.tabular.sheet import LINE, Chunk, Sheet, unnamed
from stillmark.formats.vocabulary import plain

_STATISTIC = re.compile(
    "summary|statistics?|(min|max)(imum)?|mean|median|average|avg|mittel(wert)?|moyenne|std?dev|count|range|total|sum"
)
_SUMMARY_ROWS = 30
"""A summary ends within so many rows of the header."""


def without_summary(sheet: Sheet) -> Sheet:
    """The same table, less any labels and figures that stand beside its first rows."""
    if not any(name == unnamed(index) for index, name in enumerate(sheet.names) if index > 1):
        return sheet
    frame = next((chunk.frame for chunk in sheet.chunks()), pl.DataFrame())
    names = [name for name in frame.columns if name != LINE]
    top = min(_SUMMARY_ROWS, frame.height - 1)
    ended = max((index + 1 for index, name in enumerate(names) if frame[name][top:].count()), default=0)
    gaps = (i for i in range(max(ended, 2), len(names)) if not frame[names[i]].count())
    gap = next((i for i in gaps if names[i].startswith("column ")), len(names))
    beside = [name for name in names[gap:] if frame[name].count()]
    if not beside or not _is_summary(frame[beside]):
        return sheet

    def chunks() -> Iterator[Chunk]:
        for chunk in sheet.chunks():
            yield chunk._replace(frame=chunk.frame.drop(beside))

    return replace(sheet, chunks=chunks, dropped=[*sheet.dropped, *beside])


def _is_summary(frame: pl.DataFrame) -> bool:
    """As opposed to the readings of a sensor that failed early."""
    labels = sample(frame[:, 0])
    is_labelled = mostly(lambda cell: kind_of(cell) == "text", labels) and len(set(labels)) == len(labels)
    return is_labelled or any(_STATISTIC.fullmatch(plain(name)) for name in frame.columns)


def refuse_stacked(sheet: Sheet, frame: pl.DataFrame, times: Ints, measured: list[str]) -> None:
    """For a table whose rows name no sensor. Exports joined end to end are one history, and pass."""
    timed = np.flatnonzero(times < LATEST)
    starts = np.flatnonzero(np.diff(timed) > 1) + 1
    readings = frame[measured].hash_rows().to_numpy() if measured and len(starts) else times
    for above, below in pairwise(np.split(timed, starts)):
        lines, is_headed = [], False
        for cells in frame[int(above[-1]) + 1 : int(below[0])].iter_rows(named=True):
            where = sheet.at(cells.pop(LINE))
            texts = {name: str(cell).strip() for name, cell in cells.items() if cell is not None}
            if not any(texts.values()):
                continue
            if check_interruption(sheet, texts, where):
                is_headed = True
            elif not is_headed and (len(texts) == 1 or not has_data([*texts.values()])):
                lines.append(as_line([*texts.values()]))
        is_titled = is_headed and lines and _is_another_title(lines[-1], sheet.preamble)
        if is_titled or ((is_headed or lines) and _is_rival(above, below, times, readings)):
            title = f", under {quoted(lines[-1])}," if lines else ""
            raise InputError(
                f"{sheet.at(frame[LINE][int(below[0])])}{title} seems to start another sensor's block: "
                "split the file there, or add a column that names each row's sensor"
            )


def _is_another_title(line: str, preamble: Sequence[str]) -> bool:
    """Dates and page numbers aside. A line such as "End of data" has no title to differ from."""
    if not preamble or "\t" in line or "\t" in preamble[-1] or re.match(r"(?i)\W*(end|eof)\b", line):
        return False

    def words(text: str) -> list[str]:
        found = pl.Series(re.findall(r"[^\W\d_]+", text.lower()), dtype=pl.String)
        return found.filter(month_numbers(found) == 0).to_list()

    own = words(line)
    return bool(own) and all(own != words(other) for other in preamble[-5:])


def _is_rival(above: Ints, below: Ints, times: Ints, readings: Ints) -> bool:
    """Whether two blocks of rows cover much the same time with other readings."""
    first, second = times[above], times[below]
    start, end = max(first.min(), second.min()), min(first.max(), second.max())
    if end <= start or 2 * (end - start) < min(np.ptp(first), np.ptp(second)):
        return False
    rows = [block[(times[block] >= start) & (times[block] <= end)] for block in (above, below)]
    fewer, more = sorted(rows, key=len)
    return len(fewer) > 2 and bool(np.isin(readings[fewer], readings[more]).mean() < 0.5)
