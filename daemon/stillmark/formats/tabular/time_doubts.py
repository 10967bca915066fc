"""Tables in which the columns found for the time may not be each reading's whole time."""

import re

import numpy as np

from stillmark.errors import InputError
from stillmark.formats.checks import quoted
from stillmark.formats.tabular.dates import holds_clocks, holds_dates, looks_like_clock
from stillmark.formats.tabular.numbers import is_numeric, plain_numbers
from stillmark.formats.tabular.sheet import Samples, Sheet
from stillmark.formats.tabular.time_columns import ADVICE, HANDLING, Parts, column_of, names_clock, runs_on
from stillmark.formats.vocabulary import TIME_NAME, plain

_ASIDE = re.compile(f"{HANDLING.pattern}|max|min|peak|gust")
"""Headers of other times that may stand among one sensor's readings."""


def refuse_unused_parts(sheet: Sheet, samples: Samples, parts: Parts) -> None:
    """For a table that gives no time of day as it has been read, and yet seems to hold a finer time."""
    others = [name for name in samples if name not in parts.values()]
    days = [name for name in others if name.isdigit() and "month" in parts and "day" not in parts]
    if len(headers := days or [name for name in others if looks_like_clock(name)]) > 1:
        raise InputError(
            f"{sheet}: the headers {headers[0]!r} and {headers[1]!r} are part of the time: "
            "give each time a row, or each column a whole date and time as its header"
        )
    if name := column_of("minute", samples, parts) or column_of("second", samples, parts):
        raise InputError(
            f"{sheet}: {name!r} may be the time of day: {ADVICE}, or list it in `ignore_columns`"
        )


def refuse_periods(sheet: Sheet, samples: Samples, parts: Parts) -> None:
    """The end of 08:00-09:00 would pass for an offset from UTC."""
    name = parts.get("time") or parts.get("date", "")
    cells = samples.get(name, [])

    def is_period(cell: str) -> bool:
        found = re.search(r"(?:^| )(\d\d?):(\d\d) ?-(\d\d?):(\d\d)$", cell)
        return found is not None and (int(found[1]), found[2]) < (int(found[3]) or 24, found[4])

    if sum(map(is_period, cells)) > 0.8 * len(cells):  # West of Greenwich, the early hours look so too.
        raise InputError(
            f"{sheet}: {quoted(cells[0])} in column {name!r} may be a period: "
            "give each row one time, and write its seconds if an offset follows"
        )


def refuse_rival_times(sheet: Sheet, samples: Samples, parts: Parts) -> None:
    """As in `time 1, a, time 2, b`, where b would get the times of a."""
    names = [name for name, cells in samples.items() if cells]
    readings = [i for i, name in enumerate(names) if name not in parts.values() and is_numeric(samples[name])]
    for own in filter(None, (parts.get("date"), parts.get("time"))):
        for name in names[readings[0] + 1 : readings[-1]] if readings else ():
            if name not in parts.values() and _is_rival(name, own, samples):
                raise InputError(
                    f"{sheet} has times in both {own!r} and {name!r}: split it into "
                    "a table for each, or set `time_column` under [files] if one serves all the columns"
                )


def _is_rival(name: str, own: str, samples: Samples) -> bool:
    """Whether it is headed and written like the times in use, and yet differs. A date of calibration hardly varies."""
    cells, times = samples[name], samples[own]
    if not _time_words(name) & _time_words(own) or _ASIDE.search(plain(name)) or cells == times:
        return False
    if is_numeric(times) and not holds_dates(times):
        numbers, others = plain_numbers(cells), plain_numbers(times)
        return runs_on(cells) and others.min(initial=np.inf) <= np.median(numbers) <= others.max(initial=0)
    is_alike = holds_clocks(cells) if holds_clocks(times) else holds_dates(cells)
    return is_alike and 2 * len(set(cells)) > min(len(cells), len(set(times)))


def _time_words(header: str) -> set[str]:
    words = map(plain, re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+", header))
    return {word for word in words if TIME_NAME.fullmatch(word) or names_clock(word)}
