"""What each column of a table is for: the time, a label of the row, readings, or bookkeeping."""

import re

import numpy as np
import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.formats.tabular.dates import mostly
from stillmark.formats.tabular.keys import Keys, is_identifier
from stillmark.formats.tabular.neighbours import refuse_stacked
from stillmark.formats.tabular.numbers import is_numeric, sample
from stillmark.formats.tabular.sheet import LINE, NoSeries, Sheet, stripped
from stillmark.formats.tabular.timeline import Timeline
from stillmark.formats.vocabulary import (
    CHANNEL,
    PERHAPS_RECORD_NUMBER,
    POSITION,
    RECORD_NUMBER,
    VALUE,
    plain,
    sigma_fields,
)

_UNIT = re.compile("(.*?)(units?|einheit|uom)")
_COUNTER_IF_FIRST = re.compile("n|count|reading")
_CALENDAR = re.compile(
    "year|yr|month|day|days|doy|dayofyear|dayfraction|week|gpsweek|weekday|hour|minute|mjd|jd|julianday"
    "|decimalyear|decyear|minutesinyear|epoch|unix|unixtime|timestamp|time|date"
)


class Roles:
    """Judged by the headers and by the first chunk of rows."""

    def __init__(self, sheet: Sheet, settings: FileSettings) -> None:
        frame = next((chunk.frame for chunk in sheet.chunks() if chunk.frame.height), pl.DataFrame())
        self.samples = {column.name: sample(column) for column in frame if column.name != LINE}
        self._numeric = [name for name, cells in self.samples.items() if is_numeric(cells)]
        if not any(self.samples.values()):
            raise NoSeries(f"{sheet} has no rows of data")
        if not self._numeric and not self._named(VALUE):
            cells = max(self.samples.values(), key=len)
            is_unsplit = mostly(lambda cell: re.search(r"\d\"?[,;\t|]\W*\d", cell) is not None, cells)
            advice = ": each row seems to be in one cell. Split it into columns, or use the original file"
            raise NoSeries(f"{sheet} has no column of numbers{advice * is_unsplit}")
        self.timeline = Timeline(sheet, frame, self.samples, settings)
        self.bookkeeping = {name for name in self.samples if _is_bookkeeping(frame, name, self.timeline)}
        measured = self._measured([])
        if len(identifiers := [name for name in measured if is_identifier(name, self.samples[name])]) < len(
            measured
        ):
            self._numeric = [name for name in self._numeric if name not in identifiers]
            self.bookkeeping.update(identifiers)
        keys = Keys(
            sheet, frame, self.samples, settings,
            times=self.timeline.columns, numeric=self._numeric, measured=self._measured([]),
        )  # fmt: skip
        if not keys.columns and not settings.grows:
            refuse_stacked(sheet, frame, self.timeline.stamps(frame).times, self._measured([]))
        keys.refuse_doubts()
        self.station, self.serial, self.keys = keys.station, keys.serial, keys.columns
        self.positions = [key for key in self.keys if POSITION.fullmatch(plain(key)) and key in self._numeric]
        """The keys that are depths and the like."""
        self.value = self._find_value()
        """In a long table, the one column of readings."""
        self.units = self._find_units()
        """For each column of readings that has one, the column of its unit."""

    def _named(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self.samples if pattern.fullmatch(plain(name))]

    def _measured(self, keys: list[str]) -> list[str]:
        names = [
            name for name in self._numeric if name not in {*self.timeline.columns, *keys, *self.bookkeeping}
        ]
        sigmas = set(sigma_fields(names).values())
        return [name for name in names if name not in sigmas]

    def _find_value(self) -> str | None:
        values = [name for name in self._named(VALUE) if name not in self.keys]
        names_channels = any(CHANNEL.fullmatch(plain(key)) for key in self.keys)
        if values and (names_channels or (self.keys and len(self._measured(self.keys)) == 1)):
            return min(values, key=lambda name: (name in self.bookkeeping, plain(name) != "value"))
        return None

    def _find_units(self) -> dict[str, str]:
        """A column of units serves the one that it names; or else the one before it, unless that is the last."""
        fields = [self.value] if self.value else self._measured(self.keys)
        order, units = list(self.samples), dict[str, str]()
        columns = [name for name in self._named(_UNIT) if name not in self._numeric]
        for name in columns:
            before, stem = order[order.index(name) - 1], _UNIT.sub(r"\1", plain(name))
            if stem:
                served = [field for field in fields if plain(field) == stem]
            else:
                served = (
                    [before] if before in fields and (len(columns) > 1 or before != fields[-1]) else fields
                )
            units |= dict.fromkeys(served, name)
        return units


def _is_bookkeeping(frame: pl.DataFrame, header: str, timeline: Timeline) -> bool:
    """Record numbers, and the time over again in other terms."""
    name, column = plain(header), frame[header]
    if _CALENDAR.fullmatch(name):
        return True
    if RECORD_NUMBER.fullmatch(name):
        return mostly(str.isdigit, sample(column))
    is_first = frame.get_column_index(header) < frame.get_column_index(timeline.name)
    if not (PERHAPS_RECORD_NUMBER.fullmatch(name) or (is_first and _COUNTER_IF_FIRST.fullmatch(name))):
        return False
    # "N" may be north, and "No" nitric oxide.
    numbers = np.sort(stripped(column).cast(pl.Int64, strict=False).drop_nulls().to_numpy())
    if len(numbers) <= max(column.count() / 2, 2):
        return False
    times = frame[timeline.columns].n_unique()
    if times == 1 and [other for other in frame.columns if CHANNEL.fullmatch(plain(other))] == [header]:
        return False  # One round of sensors 1, 2, 3.
    # A filtered export keeps its keys, with gaps.
    is_key = name == "id" and 10 < len(numbers) == len(set(numbers)) == times
    return is_key or bool(np.mean(np.diff(numbers) == 1) > 0.8)
