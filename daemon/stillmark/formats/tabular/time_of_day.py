"""The time of day, where a table keeps it apart from the date."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.formats.tabular.dates import holds_clocks, mostly, without_excel_date
from stillmark.formats.tabular.numbers import Style, parse_numbers, plain_numbers
from stillmark.formats.tabular.sheet import stripped
from stillmark.formats.vocabulary import plain
from stillmark.times import SECOND

_PARTS = {("hour", "hr"): 24, ("minute", "min"): 59, ("second", "sec"): 60}
_NAME = re.compile(r"(utc|local)?(time|timeofday|hhmm(ss)?|zeit|uhrzeit|heure|hora|ora)(utc|local)?")
_MIDNIGHT = r"(?i)[ T](00?:00(:00(\.0+)?)?|12:00(:00)? ?AM)$"
_WITHOUT_COLONS = re.compile(r"\d\d?(\.\d\d\.|h)\d\d")


class TimeOfDay(NamedTuple):
    columns: list[str]
    form: str
    """`text`, `parts` for hours and minutes in columns of their own, `fraction` of a day, `hhmm` or `hhmmss`."""

    def cells(self, frame: pl.DataFrame) -> pl.Series:
        """As a clock's text. A bad cell gives text that is no time."""
        if self.form == "text":
            return without_excel_date(frame[self.columns[0]])
        numbers = np.array([parse_numbers(frame[name], Style()).to_numpy() for name in self.columns])
        seconds = self._seconds(numbers)
        micros = pl.Series(np.where((seconds >= 0) & (seconds <= 86_400), seconds * SECOND, np.nan)).round()
        moments = micros.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        return moments.dt.to_string("%d %T%.f").str.replace("^02 00", "01 24").str.slice(3)

    def joined(self, dates: pl.Series, frame: pl.DataFrame) -> pl.Series:
        """The dates, less any midnight that they show, with the time of day after them."""
        return stripped(dates).str.replace(_MIDNIGHT, "") + " " + self.cells(frame)

    def _seconds(self, numbers: Floats) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            if self.form == "fraction":
                return np.round(numbers[0] * 86_400)
            if self.form != "parts":
                numbers = _unpacked(numbers[0], self.form)
            seconds = np.array([3600, 60, 1])[: len(numbers)] @ numbers
        return np.where((numbers[1:] <= 60).all(axis=0), seconds, np.nan)


def find_time_of_day(samples: dict[str, list[str]], is_needed: bool, where: str) -> TimeOfDay | None:
    """`samples` are of the columns other than the date's. It `is_needed` if rows share their date."""
    if name := next((name for name, cells in samples.items() if holds_clocks(cells)), None):
        return TimeOfDay([name], "text")
    for name, cells in samples.items():
        if cells and _NAME.fullmatch(plain(name)):
            if form := _form(cells):
                return TimeOfDay([name], form)
            if is_needed:
                raise InputError(
                    f"{where}: {cells[-1][:60]!r} in column {name!r} is no time of day: write 14:30"
                )
    # "HR" may be a humidity, and "Min" stand beside "Max".
    names, parts = {plain(name): name for name in samples}, []
    for words, highest in _PARTS.items():
        name = next(
            (names[word] for word in words if word in names and (word != "min" or "max" not in names)), ""
        )
        if not len(numbers := plain_numbers(samples.get(name, []))) or np.quantile(numbers, 0.9) > highest:
            break
        parts.append(name)
    return TimeOfDay(parts, "parts") if parts else None


def is_time_of_day(name: str, cells: list[str]) -> bool:
    return bool(_NAME.fullmatch(plain(name)) and _form(cells))


def _form(cells: list[str]) -> str | None:
    if mostly(lambda cell: _WITHOUT_COLONS.fullmatch(cell) is not None, cells):
        return "text"
    if not len(numbers := plain_numbers(cells)) or numbers.min() < 0:
        return None
    if numbers.max() < 1:
        return "fraction"
    if (digits := max(map(len, cells))) <= 2:
        return "parts" if numbers.max() <= 24 else None
    form = "hhmm" if digits <= 4 else "hhmmss"
    hours, *rest = _unpacked(numbers, form)
    return form if not (numbers % 1).any() and hours.max() <= 24 and np.max(rest) < 60 else None


def _unpacked(numbers: Floats, form: str) -> Floats:
    if form == "hhmm":
        return np.array([numbers // 100, numbers % 100])
    return np.array([numbers // 10_000, numbers // 100 % 100, numbers % 100])
