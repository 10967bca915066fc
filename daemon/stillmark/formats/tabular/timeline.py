"""The time in UTC of each row of a table."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from stillmark.arrays import Floats, Ints
from stillmark.config.sources import DateOrder, FileSettings
from stillmark.errors import InputError
from stillmark.formats import clocks
from stillmark.formats.checks import EARLIEST, LATEST, quoted
from stillmark.formats.tabular import serials, time_columns, time_doubts, twelve_hours, zones
from stillmark.formats.tabular.dates import (
    Stamps,
    find_order,
    has_am_or_pm,
    holds_dates,
    looks_like_date,
    looks_like_ordinal,
    month_numbers,
    mostly,
    needs_order,
    parse_clocks,
    parse_ordinals,
    parse_stamps,
    seems_half_swapped,
)
from stillmark.formats.tabular.numbers import Style, parse_numbers, plain_numbers, sample
from stillmark.formats.tabular.sheet import Samples, Sheet, stripped
from stillmark.formats.tabular.time_columns import AM, PM, SUBDIVISIONS, Parts
from stillmark.formats.vocabulary import plain
from stillmark.times import DAY, HOUR, SECOND, micros

_ORDERS: dict[str, DateOrder] = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
_DATE_PARTS = {"date", "year", "month", "day", "day_of_year"}
_SUMMER_TIME_FLAG = re.compile("(is)?(dst|daylightsavings?(time)?|summertime|sommerzeit)(flag)?")
_IN_DOUBT = "leaves the time zone in doubt: give it with --timezone, or `timezone` under [files]"


class Timeline:
    """Reads the chunks of one sheet, in order. `frame` is the first of them.

    By default the columns that make the time are found. Given a `date`, only the rest of them are.
    """

    def __init__(
        self, sheet: Sheet, frame: pl.DataFrame, samples: Samples, settings: FileSettings, date: str = ""
    ) -> None:
        self._sheet, self._settings = sheet, settings
        stated = {} if date else time_columns.stated_parts(sheet, samples, settings)
        self._parts: Parts = (
            {"date": date} if date else stated or time_columns.find_date(sheet, samples, settings)
        )
        self.name = self._parts.get("date") or self._parts["year"]
        cells = samples[self.name]
        self._order: DateOrder | None = None
        self._unit = ""
        if "week" in self._parts:
            self._unit = "gps"
        elif "date" in self._parts and holds_dates(cells):
            self._order = self._find_order(cells)
            if 0 < sum(map(needs_order, cells)) < len(cells) and seems_half_swapped(frame[self.name]):
                raise InputError(
                    f"{sheet}: a spreadsheet seems to have swapped day and month in {self.name!r}, up to the 12th "
                    "of each month: use the original file, or import it into the spreadsheet in its own date order"
                )
        elif "date" in self._parts:
            self._unit = self._find_unit(cells)
        self._decimals = max((len(re.sub(r"^[^.,]*[.,]?", "", cell)) for cell in cells), default=0)
        if not stated and self._unit != "gps":
            is_free = not (date or settings.time_column)
            self._add_finer_parts(frame, samples, strict=is_free)
            if is_free:
                time_doubts.refuse_rival_times(sheet, samples, self._parts)
        time_doubts.refuse_periods(sheet, samples, self._parts)
        self.columns = list(dict.fromkeys(self._parts.values()))
        self._statement = self._find_statement(samples)
        self._clocks: dict[str, clocks.LocalClock] = {}
        self.assumed_utc = False
        self._may_lack_pm = not settings.clock and self._shows_bare_hours(samples)

    def _shows_bare_hours(self, samples: Samples) -> bool:
        """Whether the time of day is written as a clock shows it, with no AM or PM."""
        is_shown = self._unit in ("", "compact", "ordinal") or self._parts.keys() & {
            "time",
            "hhmm",
            "hhmmss",
            "hour",
        }
        cells = samples[self._parts.get("time", self.name)]
        return bool(is_shown) and "am_pm" not in self._parts and not mostly(has_am_or_pm, cells)

    def _find_order(self, cells: list[str]) -> DateOrder | None:
        if self._settings.date_order or not mostly(needs_order, cells):
            return self._settings.date_order
        for text in (self._header(self.name), *self._sheet.preamble):
            spelt = re.search(r"\b([dmy])\1*[-/.]([dmy])\2*[-/.]([dmy])\3*\b", text.lower())
            if spelt and (order := _ORDERS.get("".join(spelt.groups()))):
                return order
        if self._settings.grows and "." not in cells[0][:3]:
            raise InputError(
                f"{self._sheet}: a new file's first rows cannot tell day from month: set `date_order` under [files]"
            )
        chunks = self._sheet.chunks()
        columns: Iterator[pl.Series] = (c.frame[self.name] for c in chunks if self.name in c.frame.columns)
        return find_order(columns, str(self._sheet))

    def _find_unit(self, cells: list[str]) -> str:
        if mostly(looks_like_ordinal, cells):
            return "ordinal"
        numbers = plain_numbers(cells)
        if not len(numbers):
            raise InputError(
                f"{self._sheet}: {quoted(cells[0] if cells else '')} in column {self.name!r} is no time: "
                f"write 2024-05-01T10:00:00Z, or {time_columns.ADVICE}"
            )
        unit = self._settings.time_unit or serials.guess_unit(plain(self.name), numbers)
        if unit is None:
            raise InputError(
                f"{self._sheet}: the time {cells[0]} could count days or seconds: "
                'set `time_unit` under [files] to "mjd", "excel" or "s"'
            )
        if not self._settings.time_unit and self._has_own_origin(unit, numbers.max()):
            raise InputError(
                f"{self._sheet}: {self.name!r} seems to count from a start: "
                "under [files], set `time_origin` and `time_unit`"
            )
        if not self._settings.time_unit and unit == "unix" and (doubt := serials.other_epoch(numbers)):
            raise InputError(
                f"{self._sheet}: {cells[0]} in column {self.name!r} is hardly a Unix time. {doubt}"
            )
        if not self._settings.time_unit and (doubt := serials.why_no_count(plain(self.name), cells, unit)):
            raise InputError(
                f"{self._sheet}: {cells[0]} in column {self.name!r} may {doubt}: write 2024-05-01T10:00:00Z, "
                "or say what it counts with `time_unit` under [files]"
            )
        return unit

    def _has_own_origin(self, unit: str, latest: float) -> bool:
        header = self._header(self.name).lower()
        if since := re.search(r"(?:since|seit|depuis|from)\D*(?:\d\d?\D+){0,2}(\d{4})", header):
            return int(since[1]) not in serials.ORIGIN_YEARS.get(unit, ())
        if unit != "unix":
            return False
        # GPS seconds count from 1980, and stay below this until 2030. Unix time passed it in 2020.
        if "gps" in header and latest < 1.6e9:
            return True
        return latest < 1e8 and any(map(looks_like_date, re.split(r"\t|: ", "\t".join(self._sheet.preamble))))

    def _add_finer_parts(self, frame: pl.DataFrame, samples: Samples, *, strict: bool) -> None:
        """A part counts if the time so far is too coarse to hold it already."""
        some = frame.sample(min(frame.height, 500), seed=0)  # Every 24th row might be at midnight.

        def is_coarser_than(length: int) -> bool:
            times = self.stamps(some).times
            return not (times[times < LATEST] % length).any()

        if self._unit not in serials.UNIX_UNITS and is_coarser_than(DAY):
            named = [name for name in samples if time_columns.names_clock(name) and name != self.name]
            # A row of totals must not decide how the clock counts.
            dated = frame[named].filter(self._dates(frame).times < LATEST) if named else ()
            clean = samples | {column.name: sample(column) for column in dated}
            self._parts |= time_columns.find_clock(
                self._sheet, clean, self._parts, self._settings, strict=strict
            )
        for part, (_, whole) in SUBDIVISIONS.items():
            found = {} if part in self._parts else time_columns.find_subdivision(part, samples, self._parts)
            has_clock = part == "hour" or self._parts.keys() - _DATE_PARTS
            if found and is_coarser_than(whole) and (has_clock or not is_coarser_than(DAY)):
                self._parts |= found
        if strict and self._parts.keys() <= _DATE_PARTS and is_coarser_than(DAY):
            time_doubts.refuse_unused_parts(self._sheet, samples, self._parts)
        elif strict:
            for part, name in list(time_columns.stray_subdivisions(samples, self._parts)):
                if is_coarser_than(SUBDIVISIONS[part][1]) and not is_coarser_than(DAY):
                    self._add_stray_part(frame, part, name)
        self._parts |= time_columns.find_qualifiers(samples, self._parts)

    def _add_stray_part(self, frame: pl.DataFrame, part: str, name: str) -> None:
        """Far from the rest of the time, a column belongs to it only if it puts rows that share theirs in order."""
        is_shared = frame[list(dict.fromkeys(self._parts.values()))].n_unique() < 0.7 * frame.height
        self._parts[part] = name
        times = self.stamps(frame).times
        steps = np.diff(times[times < LATEST])
        if not (is_shared and ((steps > 0).all() or (steps < 0).all())):
            raise InputError(
                f"{self._sheet}: {name!r} may be part of the time: {time_columns.ADVICE}. "
                "Leave it out of them if it holds readings"
            )

    def _header(self, name: str) -> str:
        return f"{name} ({unit})" if (unit := self._sheet.units.get(name)) else name

    def _find_statement(self, samples: Samples) -> zones.Statement | None:
        header = zones.in_header(" ".join(self._header(n) for p, n in self._parts.items() if p != "zone"))
        statement = header if header and header.zone else zones.in_preamble(self._sheet.preamble) or header
        flag = next((name for name in samples if _SUMMER_TIME_FLAG.fullmatch(plain(name))), None)
        others = (self._header(n) for n, cells in samples.items() if not holds_dates(cells[:3]))
        doubts = (zones.beside_readings(other) for other in others if other not in self.columns)
        return statement or (zones.Statement(flag, None) if flag else next(filter(None, doubts), None))

    def check_remark(self, line: str, where: str) -> None:
        """A note among or below the rows may name their zone, when they have already been read in another."""
        if (note := zones.in_preamble([line])) is None:
            return
        if self._statement and note.zone and self._statement.zone not in (None, note.zone):
            raise InputError(f"{where} gives the rows below it another timezone: split the file there")
        if self.assumed_utc and note.zone != "UTC":
            raise InputError(f"{where}: {quoted(line)} {_IN_DOUBT}")

    def _zone(self) -> str:
        """For times that state none themselves. What the table says comes before the setting."""
        setting = self._settings.timezone
        if self._statement is None:
            self.assumed_utc = not setting
            return setting or "UTC"
        words, stated = self._statement
        if setting and (stated is None or zones.is_known_as(setting, words)):
            return setting
        if stated is None:
            raise InputError(f"{self._sheet}: {quoted(words)} {_IN_DOUBT}")
        return stated

    def restart(self) -> None:
        self._clocks.clear()

    def times(self, frame: pl.DataFrame, series: Ints) -> tuple[Ints, dict[int, str]]:
        """LATEST where a row has no time, with the cause for rows whose time does not fit the zone.

        `series` tells apart the rows of different sensors, each of which passes the repeated hour by itself.
        """
        times, zoned = self.stamps(frame)
        times[(times < EARLIEST) | (times > LATEST)] = LATEST
        if self._may_lack_pm:
            self._refuse_twelve_hours(times, series, zoned=bool(zoned.any() or self._statement))
        causes: dict[int, str] = {}
        for name, rows in self._rows_by_zone(frame, np.flatnonzero(~zoned & (times < LATEST))):
            if name != "UTC":
                clock = self._clocks.setdefault(name, clocks.LocalClock(name))
                times[rows], faults = clock.to_utc(times[rows], series[rows])
                causes |= {int(rows[index]): cause for index, cause in faults.items()}
        return times, causes

    def _refuse_twelve_hours(self, times: Ints, series: Ints, *, zoned: bool) -> None:
        hours = twelve_hours.some_hours(times)
        self._may_lack_pm = bool(((hours >= 1) & (hours <= 12)).all())
        if self._may_lack_pm and twelve_hours.seem_twelve_hour(times, series, zoned=zoned):
            raise InputError(
                f"{self._sheet}: every hour in {self._parts.get('time', self.name)!r} lies from 1 to 12, as on a "
                "12-hour clock without AM and PM: export it with them, or with hours up to 23. "
                'If the times are right, set `clock = "24h"` under [files]'
            )

    def _rows_by_zone(self, frame: pl.DataFrame, rows: Ints) -> Iterator[tuple[str, Ints]]:
        if not len(rows):
            return
        if "zone" not in self._parts:
            yield self._zone(), rows
            return
        column = self._parts["zone"]
        labels = pl.DataFrame({"label": stripped(frame[column]).gather(rows).fill_null(""), "row": rows})
        for label, some in labels.group_by("label", maintain_order=True).agg("row").iter_rows():
            name = zones.zone_named(label) if label else self._zone()
            if not (name := name or self._settings.timezone):
                raise InputError(f"{self._sheet}: {quoted(label)} in column {column!r} {_IN_DOUBT}")
            yield name, np.array(some)

    def stamps(self, frame: pl.DataFrame) -> Stamps:
        """The times as written, before the table's zone is applied."""
        times, zoned = self._dates(frame)
        if len(self._parts) == 1:
            return Stamps(times, zoned)
        later = np.zeros(len(times))
        if "time" in self._parts:
            clock, has_zone = parse_clocks(frame[self._parts["time"]])
            times = np.where(zoned | (times >= LATEST), times, times // DAY * DAY)
            later, zoned = np.where(clock < LATEST, clock, np.nan), zoned | has_zone
        for part in self._parts:
            if part in ("hhmm", "hhmmss"):
                later += time_columns.unpacked(self._numbers(frame, part), part) * SECOND
            elif part == "fraction":
                later += np.round(_within(self._numbers(frame, part), 0, 1) * 86_400) * SECOND
            elif part in SUBDIVISIONS:
                length, whole = SUBDIVISIONS[part]
                whole = DAY if self._parts.keys() - _DATE_PARTS - {"zone"} == {part} else whole
                later += _within(self._numbers(frame, part), 0, whole / length) * length
        times = np.where(np.isfinite(later) & (times < LATEST), times + _whole(later), LATEST)
        if "am_pm" in self._parts:
            times = _on_24_hours(times, frame[self._parts["am_pm"]])
        return Stamps(times, zoned)

    def _dates(self, frame: pl.DataFrame) -> Stamps:
        if "date" not in self._parts:
            return Stamps(self._from_calendar(frame), np.zeros(frame.height, bool))
        cells = frame[self.name]
        if self._unit in ("", "compact"):
            return parse_stamps(cells, self._order)
        if self._unit == "ordinal":
            return parse_ordinals(cells)
        if self._unit == "gps":
            weeks = _within(self._numbers(frame, "week"), *time_columns.GPS_WEEKS)
            return Stamps(
                serials.from_gps_week(weeks, self._numbers(frame, "date")), np.ones(len(cells), bool)
            )
        times = serials.from_serials(cells, self._numbers(frame, "date"), self._unit, self._decimals)
        if (origin := self._settings.time_origin) and self._unit in serials.UNIX_UNITS:
            return Stamps(np.where(times < LATEST, times + micros(origin), LATEST), np.ones(len(times), bool))
        return Stamps(times, np.full(len(times), self._unit not in ("excel", "matlab")))

    def _from_calendar(self, frame: pl.DataFrame) -> Ints:
        ones = np.ones(frame.height, np.int64)
        year = _whole(_within(self._numbers(frame, "year"), 0, 9999), 9999)
        year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
        if "day_of_year" in self._parts:
            start, end = (clocks.from_calendar(year + k, ones, ones) for k in (0, 1))
            days = _within(self._numbers(frame, "day_of_year"), 1, 367) - 1
            times = start + _whole(days * 86_400) * SECOND
            return np.where(np.isfinite(days) & (times < end), times, LATEST)
        day = _whole(_within(self._numbers(frame, "day"), 1, 31)) if "day" in self._parts else ones
        month = _whole(_within(self._numbers(frame, "month"), 1, 12))
        names = stripped(frame[self._parts["month"]]).str.to_lowercase()
        return clocks.from_calendar(year, month + month_numbers(names), day)

    def _numbers(self, frame: pl.DataFrame, part: str) -> Floats:
        """No part of a time groups its thousands."""
        cells = frame[self._parts[part]]
        return parse_numbers(
            cells.str.replace(",", ".") if cells.dtype == pl.String else cells, Style()
        ).to_numpy()


def _within(numbers: Floats, low: float, high: float) -> Floats:
    return np.where((numbers >= low) & (numbers <= high), numbers, np.nan)


def _whole(numbers: Floats, missing: int = 0) -> Ints:
    return np.rint(np.nan_to_num(numbers, nan=missing)).astype(np.int64)


def _on_24_hours(times: Ints, halves: pl.Series) -> Ints:
    is_am, is_pm = (
        stripped(halves).str.normalize("NFKC").str.contains(half).fill_null(False).to_numpy()
        for half in (AM, PM)
    )
    clock, noon = times % DAY, 12 * HOUR
    real = (times < LATEST) & (is_pm | (is_am & (clock < noon + HOUR)))
    return np.where(real, times - clock + clock % noon + noon * is_pm, LATEST)
