"""Builds a design matrix from a table's columns."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.fitting.request import Request, number_in
from stillmark.formats.vocabulary import PERHAPS_RECORD_NUMBER, RECORD_NUMBER, plain, without_unit
from stillmark.times import DAY

LINE = "\0line"
"""The column of line numbers. No header can have this name."""
INTERCEPT = "intercept"
_YEAR = 365.25
_POWERS = re.compile(r"(.+)\^(\d{1,2})(?:\.\.(\d{1,2}))?")


class Term(NamedTuple):
    name: str
    values: Floats


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame

    @property
    def names(self) -> list[str]:
        return [name for name in self.frame.columns if name != LINE]

    def lookup(self, name: str) -> pl.Series | None:
        """The column of exactly that name, or else the only one that differs in letter case, or then by a unit."""
        alike = [have for have in self.names if have.casefold() == name.strip().casefold()]
        alike = alike or [
            have for have in self.names if without_unit(have).casefold() == name.strip().casefold()
        ]
        return self.frame[name] if name in self.names else self.frame[alike[0]] if len(alike) == 1 else None

    def column(self, name: str) -> pl.Series:
        if (found := self.lookup(name)) is None:
            raise InputError(f"there is no column {name!r}; the table has {', '.join(map(repr, self.names))}")
        if found.dtype == pl.String:
            raise InputError(
                f"column {found.name!r} holds text such as {found.drop_nulls()[0]!r}, not numbers"
            )
        if found.null_count() == len(found):
            raise InputError(f"column {found.name!r} is empty")
        return found

    def number_or_column(self, text: str, option: str) -> Floats | float:
        """A positive value for all rows, or one for each."""
        number = number_in(text)
        values = numbers(self.column(text)) if number is None else number
        if np.any(values <= 0) or (number is not None and not np.isfinite(number)):
            raise InputError(f"{option} must be above zero" + (" in every row" if number is None else ""))
        return values

    def axis(self, request: Request) -> pl.Series | None:
        """The column that orders the rows: that of --time, or else the first of dates or called time."""
        if len(request.time) == 1:
            return self.column(request.time[0])
        usable = [c for c in self.frame.drop(LINE) if c.dtype != pl.String and c.null_count() < len(c)]
        timely = [c for c in usable if is_dates(c)] or [
            c for c in usable if c.name.casefold() in ("time", "date", "t")
        ]
        return timely[0] if timely else None

    def other_numbers(self, request: Request) -> list[pl.Series]:
        """The numeric columns that no option has given a part."""
        named = (request.response, *request.time, request.sigma or "", request.error_bound or "")
        taken = {column.name for name in named if (column := self.lookup(name)) is not None}
        if (request.smooths or request.method == "fill-gaps") and (axis := self.axis(request)) is not None:
            taken.add(axis.name)
        columns = (self.frame[name] for name in self.names if name not in taken)
        varying = [c for c in columns if c.dtype == pl.Float64 and c.drop_nulls().n_unique() > 1]
        measured = [column for column in varying if not _numbers_rows(column)]
        return measured if measured or self.axis(request) is not None else varying


def _numbers_rows(column: pl.Series) -> bool:
    name = plain(column.name)
    is_named_so = RECORD_NUMBER.fullmatch(name) or PERHAPS_RECORD_NUMBER.fullmatch(name)
    return bool(is_named_so and np.mean(np.diff(column.to_numpy()) == 1) > 0.8)


def is_dates(column: pl.Series) -> bool:
    return column.dtype == pl.Datetime


def numbers(column: pl.Series) -> Floats:
    """NaN for an empty cell. Dates become days since the earliest."""
    if is_dates(column):
        return _epoch_days(column) - np.nanmin(_epoch_days(column))
    return column.to_numpy()


def _epoch_days(column: pl.Series) -> Floats:
    return column.dt.epoch("us").to_numpy() / DAY


def build_terms(table: Table, request: Request) -> list[Term]:
    axis, response = table.axis(request), table.column(request.response).name
    if request.predictors:
        terms = [term for text in request.predictors for term in _named_terms(table, text, response)]
    else:
        columns = table.other_numbers(request)
        if not columns and axis is not None and not request.smooths and axis.name != response:
            columns = [axis]
        terms = [Term(column.name, numbers(column)) for column in columns]
    if request.season or request.periods:
        terms += _cycles(axis, request)
    if request.intercept:
        terms.insert(0, Term(INTERCEPT, np.ones(table.frame.height)))
    if not terms and not request.smooths:
        raise InputError("there is nothing to fit: name a column with --predictor")
    return terms


def _named_terms(table: Table, text: str, response: str) -> list[Term]:
    """From `level`, `level^2`, `level^1..4`, or several of them between commas."""
    name, powers = text, range(1, 2)
    if table.lookup(text) is None:
        if "," in text:
            return [term for part in text.split(",") for term in _named_terms(table, part.strip(), response)]
        if found := _POWERS.fullmatch(text):
            name, powers = found[1], range(int(found[2]), int(found[3] or found[2]) + 1)
    column = table.column(name)
    if column.name == response:
        raise InputError(f"{response!r} is the response, so it cannot be a predictor too")
    if not powers or powers[0] == 0:
        raise InputError(f"the powers in {text!r} must rise from 1 or more, as in {name}^1..4")
    with np.errstate(over="ignore"):
        return [Term(column.name + (f"^{k}" if k > 1 else ""), numbers(column) ** k) for k in powers]


def _cycles(axis: pl.Series | None, request: Request) -> list[Term]:
    if axis is None or (request.season and not is_dates(axis)):
        raise InputError("--season needs a column of dates; for a numeric time, give --period in its units")
    # Counted from the start of 1970, so that the phases do not depend on where the table begins.
    t = _epoch_days(axis) if is_dates(axis) else numbers(axis)
    periods = {"year": _YEAR, "half-year": _YEAR / 2} if request.season else {}
    periods |= {f"{period:g}": period for period in request.periods}
    if len(steps := np.diff(np.unique(t[~np.isnan(t)]))) and min(periods.values()) <= 2.001 * steps.min():
        raise InputError(
            f"rows {steps.min():g} or more apart cannot show a period of {min(periods.values()):g}"
        )
    return [
        Term(f"{wave.__name__}({label})", wave(2 * np.pi * t / period))
        for label, period in periods.items()
        for wave in (np.sin, np.cos)
    ]
