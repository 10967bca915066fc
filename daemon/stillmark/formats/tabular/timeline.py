"""Which columns of a table tell the time, and the time in UTC of each row."""

import re
from collections.abc import Iterator
from string import digits

import numpy as np
import polars as pl

from stillmark.arrays import Floats, Ints
from stillmark.config.sources import GPS, DateOrder, FileSettings
from stillmark.errors import InputError
from stillmark.formats import clocks
from stillmark.formats.checks import EARLIEST, LATEST
from stillmark.formats.tabular import serials
from stillmark.formats.tabular.dates import (
    Stamps,
    find_order,
    holds_dates,
    holds_zones,
    is_after_midnight,
    mostly,
    needs_order,
    parse_stamps,
)
from stillmark.formats.tabular.numbers import Style, is_numeric, parse_numbers, plain_numbers
from stillmark.formats.tabular.sheet import NoSeries, Sheet, stripped
from stillmark.formats.tabular.time_of_day import TimeOfDay, find_time_of_day, is_time_of_day
from stillmark.formats.vocabulary import plain
from stillmark.times import DAY

_TIME_NAME = re.compile(
    r"(reading|measurement|sample|obs|unix|utc|local|gps)?"
    r"(time|timestamp|tmstamp|date|datetime|dateandtime|epoch|ts|t|unix|mjd|jd|decimalyear|decyear"
    r"|zeit|zeitstempel|datum|datumzeit|datumuhrzeit|fecha|fechahora|data|horodatage|dateheure|时间|日期|日時)"
    r"(utc|gmt\d*|local|(?<!epoch)s|ms|us|ns)?"
)
_CALENDAR = ("year", "yr", "yyyy"), ("month", "mon"), ("day", "dd")
_ZONE_NAME = re.compile("timezone|tz|tzcd|utcoffset|zeitzone")


def date_order(sheet: Sheet, name: str, cells: list[str], settings: FileSettings) -> DateOrder | None:
    if settings.date_order or not mostly(needs_order, cells):
        return settings.date_order
    columns: Iterator[pl.Series] = (c.frame[name] for c in sheet.chunks() if name in c.frame.columns)
    return find_order(columns, str(sheet))


class Timeline:
    """Reads the chunks of one sheet, in order."""

    def __init__(self, sheet: Sheet, samples: dict[str, list[str]], settings: FileSettings) -> None:
        self._sheet, self._settings = sheet, settings
        self._order: DateOrder | None = None
        self._unit = ""
        self._calendar: list[str] = []
        self._clock: TimeOfDay | None = None
        self.name = self._find(samples)
        cells = samples[self.name]
        if not self._calendar and not holds_dates(cells):
            self._unit = self._find_unit(cells)
        elif not self._calendar:
            self._order = date_order(sheet, self.name, cells, settings)
        self._style = Style("," if any("," in cell for cell in cells) else ".")
        self._decimals = max((len(re.sub(r"^[^.,]*[.,]?", "", cell)) for cell in cells), default=0)
        others = {name: some for name, some in samples.items() if name not in (self.name, *self._calendar)}
        if self._lacks_clock(cells):
            self._clock = find_time_of_day(others, len(set(cells)) < len(cells), str(sheet))
        zones = [name for name in others if _ZONE_NAME.fullmatch(plain(name)) and holds_zones(others[name])]
        self._zone = zones[:1] if not (self._calendar or self._unit) else []
        self.columns = [*(self._calendar or [self.name]), *(self._clock.columns if self._clock else ())]
        self.columns += self._zone
        self._local = clocks.LocalClock(self._stated_zone() or settings.timezone or "UTC")
        if not settings.time_column:
            self._refuse_rival_times(samples)

    def _lacks_clock(self, cells: list[str]) -> bool:
        if self._calendar:
            return True
        if self._unit == "compact":
            return max(map(len, cells)) <= 8
        if self._unit:
            return self._unit in serials.DAY_ZERO and not (plain_numbers(cells) % 1).any()
        return not any(map(is_after_midnight, cells))

    def _refuse_rival_times(self, samples: dict[str, list[str]]) -> None:
        """As in `time 1, a, time 2, b`, where b would get the times of a."""
        names = list(samples)
        for before, name, after in zip(names, names[1:], names[2:], strict=False):
            if name in self.columns or before in self.columns:
                continue
            # Either `time 2`, or `time b` before `b`.
            bare = plain(name).replace(plain(after), "", 1).rstrip(digits)
            is_own = bare != plain(name) and _TIME_NAME.fullmatch(bare)
            if (
                (is_own or plain(name) == plain(self.name))
                and samples[name] != samples[self.name]
                and holds_dates(samples[name])
                and is_numeric(samples[before])
                and is_numeric(samples[after])
            ):
                raise InputError(
                    f"{self._sheet} has times in both {self.name!r} and {name!r}: split it into "
                    "a table for each, or set `time_column` under [files] if one serves all the columns"
                )

    def _find(self, samples: dict[str, list[str]]) -> str:
        if wanted := self._settings.time_column:
            name = next(
                (name for name in samples if wanted.casefold() in (name.casefold(), plain(name))), None
            )
            if name is None:
                raise InputError(f"{self._sheet} has no column {wanted!r}, which `time_column` names")
            return name
        named = [name for name in samples if _TIME_NAME.fullmatch(plain(name))]
        dated = [name for name in dict.fromkeys([*named, *samples]) if holds_dates(samples[name])]
        # "T" may be a temperature, and "data" anything.
        counted = [name for name in named if is_numeric(samples[name]) and plain(name) not in ("t", "data")]
        if dated and (dated[0] in named or not counted):
            # Of several, the finest is the reading's. The others are its day, or when it was installed.
            unix = [name for name in counted if plain_numbers(samples[name]).min(initial=np.inf) > 3e8]
            timed = [name for name in dated if name in named and any(map(is_after_midnight, samples[name]))]
            choices = timed or unix or [name for name in dated if name in named]
            return choices[0] if choices else max(dated, key=lambda name: len(set(samples[name])))
        # Beside a date in numbers, a `time` such as 1430 is the time of day.
        if days := [name for name in counted if not is_time_of_day(name, samples[name])]:
            return days[0]
        calendar = [next((name for name in samples if plain(name) in words), "") for words in _CALENDAR]
        if all(calendar):
            self._calendar = calendar
            return calendar[0]
        if counted:
            return counted[0]
        first = next((name for name in samples if samples[name]), "")
        numbers = plain_numbers(samples.get(first, []))
        if len(numbers) and (first in named or self._settings.time_unit or _could_be_times(numbers)):
            return first
        if unread := [name for name in named if samples[name] and not is_numeric(samples[name])]:
            return unread[0]  # What is wrong with it comes out next.
        raise (NoSeries if self._sheet.name else InputError)(
            f"{self._sheet} has no column of times among {', '.join(map(repr, list(samples)[:8]))[:300]}: "
            "call it `time`, and write it as in 2024-05-01T10:00:00Z, or set `time_column` under [files]"
        )

    def _find_unit(self, cells: list[str]) -> str:
        numbers = plain_numbers(cells)
        if not len(numbers):
            example = cells[0][:60] if cells else ""
            raise InputError(
                f"{self._sheet}: {example!r} in column {self.name!r} is no time: write 2024-05-01T10:00:00Z"
            )
        unit = self._settings.time_unit or serials.guess_unit(plain(self.name), numbers)
        if unit is None:
            raise InputError(
                f"{self._sheet}: the time {cells[0]} could count days or seconds: "
                'set `time_unit` under [files] to "mjd", "excel" or "s"'
            )
        return unit

    def _stated_zone(self) -> str | None:
        """As in the header "Time (UTC+1)"."""
        text = " ".join(f"{name} {self._sheet.units.get(name, '')}" for name in self.columns).upper()
        if found := re.search(
            r"(?<![A-Z])(?:(?:UTC|GMT)(?: ?[+-](?:1[0-4]|0?\d)(?::?[0-5]\d)?)?|(GPST))(?![A-Z])", text
        ):
            return GPS if found[1] else found[0]
        return None

    def restart(self) -> None:
        self._local = clocks.LocalClock(self._local.name)

    def times(self, frame: pl.DataFrame, series: Ints | None) -> tuple[Ints, dict[int, str]]:
        """LATEST where a row has no time, with the cause for rows whose time does not fit the zone.

        `series` tells apart the rows of different sensors, each of which passes the repeated hour by itself.
        """
        times, zoned = self._stamps(frame)
        times[times < EARLIEST] = LATEST
        causes: dict[int, str] = {}
        if self._local.name != "UTC" and len(rows := np.flatnonzero(~zoned & (times < LATEST))):
            times[rows], faults = self._local.to_utc(
                times[rows], np.zeros_like(rows) if series is None else series[rows]
            )
            causes = {int(rows[index]): cause for index, cause in faults.items()}
        return times, causes

    def _stamps(self, frame: pl.DataFrame) -> Stamps:
        cells = frame[self.name]
        if self._calendar:
            times = _from_calendar_columns(frame, self._calendar)
        elif self._unit in ("", "compact"):
            if not self._unit and (self._clock or self._zone):
                return parse_stamps(self._joined(frame), self._order)
            times, zoned = parse_stamps(cells, self._order)
            if not self._clock:
                return Stamps(times, zoned)
        else:
            numbers = parse_numbers(cells, self._style).to_numpy()
            times = serials.from_serials(cells, numbers, self._unit, self._decimals)
        if self._clock:
            clock, zoned = parse_stamps("1970-01-01 " + self._clock.cells(frame), None)
            return Stamps(
                np.where((clock < LATEST) & (times < LATEST), times // DAY * DAY + clock, LATEST), zoned
            )
        is_absolute = self._unit in ("unix", "mjd", "jd", "year", *clocks.NANOSECONDS)
        return Stamps(times, np.full(len(times), is_absolute))

    def _joined(self, frame: pl.DataFrame) -> pl.Series:
        """The date, the time of day and the zone as one text."""
        text = self._clock.joined(frame[self.name], frame) if self._clock else stripped(frame[self.name])
        for name in self._zone:
            is_bare = text.str.contains(r"(?i)^.*?\d:\d\d(:[\d.,]+)?( ?[ap]m)?$")
            text = (text + " " + stripped(frame[name]).fill_null("")).zip_with(is_bare.fill_null(False), text)
        return text


def _could_be_times(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    is_sorted = len(steps) > 0 and max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9
    return bool(is_sorted and (serials.guess_unit("", numbers) != "unix" or numbers.min() > 3e8))


def _from_calendar_columns(frame: pl.DataFrame, names: list[str]) -> Ints:
    parts = np.array([parse_numbers(frame[name], Style()).to_numpy() for name in names])
    real = (np.abs(parts) < 10_000).all(axis=0)
    parts[:, ~real] = 0
    midnight = clocks.from_calendar(*parts.astype(np.int64))
    return np.where(real, midnight, LATEST)
