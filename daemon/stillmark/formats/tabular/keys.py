"""Which columns of a table say whose reading a row is.

One that could tell sensors apart is used, or stops the run. Left out, it would turn two sensors into one that jumps.
"""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.tabular.dates import holds_clocks, holds_dates, mostly
from stillmark.formats.tabular.numbers import Style, parse_numbers
from stillmark.formats.tabular.sheet import Samples, Sheet, stripped
from stillmark.formats.vocabulary import CHANNEL, POSITION, SERIAL, STATION, VALUE, plain

_PLACE = re.compile("point|prism|target|punkt|messpunkt|benchmark|marker|monument|pillar")
_ADDRESS = re.compile("(bus|modbus|slave)?(add?r(esse?)?|slave|port|ch|chan)")
_REMARK = re.compile(
    "stat(e|us)|qual|flag|method|event|alarm|alert|trigger|error|approv|valid|unit|einheit|^q[ac]$|cd$"
    "|not(e|as?$|iz)|[ck]omm?ent|rem(ark|arque)|(be|op|an)merk|bijzonder|observ|^info$"
    "|op[eé]rat(or|eur)|surveyor|technici|engineer|inspector|beobachter|bearbeiter|initials|by$|^(reader|user|crew)$"
    "|weather|wetter|witterung|m[eé]t[eé]o$|condition|^wind(dir|direction)?$|^tide$"
    "|activity|^(construction|works?)?(phase|stage)$|battery|firmware|^trend$"
    "|^(week)?day(ofweek|name)?$|^wochentag$|^month$|^monat$|^shift$|^season$"
)
"""Headers of text that says how or when a reading was taken, and not of what."""
_STATE = re.compile(
    "(?i)ok(ay)?|good|fair|poor|bad|pass(ed)?|fail(ed)?|(in)?valid|suspect|normal|warning|error|yes|no|true|false"
    "|on|off|open|closed|auto(matic)?|manual|wet|dry|sun(ny)?|rain(y|ing)?|cloudy|overcast|clear|snow|fog|ja|nein"
    "|green|amber|red|fix(ed)?|float|initial|baseline|routine|logger"
    r"|.*\d\.\d{3}.*"  # a measurement in words, such as a latitude
)
"""Cells that name no sensor, whatever their header."""


class Keys:
    """Judged by the headers and by `frame`, the first chunk of rows."""

    def __init__(
        self, sheet: Sheet, frame: pl.DataFrame, samples: Samples, settings: FileSettings,
        *, times: list[str], numeric: Collection[str], measured: list[str],
    ) -> None:  # fmt: skip
        self._sheet, self._samples, self._grows = sheet, samples, settings.grows
        self._frame = frame.filter(frame[times[0]].is_not_null())
        self._times, self._numeric, self._measured = times, numeric, measured
        self.columns: list[str] = []
        self._has_value = bool(self._named(VALUE))
        self.station, self.serial = sheet.station, sheet.serial
        """The one station, and the one instrument, that the whole table is of, if it says."""
        self._is_stated = bool(sheet.labels) or settings.channel_columns is not None
        if sheet.labels:
            self.columns = sheet.labels
        elif settings.channel_columns is not None:
            self.columns = [sheet.column(key, samples, "channel_columns") for key in settings.channel_columns]
        else:
            self._add_names()
            self._add_others()

    def _named(self, pattern: re.Pattern[str]) -> list[str]:
        taken = {*self.columns, *self._times}
        return [name for name in self._samples if pattern.fullmatch(plain(name)) and name not in taken]

    def _add_names(self) -> None:
        stations, channels = ([*filter(self._is_label, self._named(p))] for p in (STATION, CHANNEL))
        if "channel" in map(plain, channels):
            # Beside a channel's own name, another label matters only if it tells rows apart.
            labels = stations + channels
            channels = [name for name in channels if plain(name) == "channel" or self._splits(name, labels)]
        for name in stations + channels:
            if (name in channels and self._has_value) or (only := self._only_label(name)) is None:
                self.columns.append(name)
            elif not self.station:
                self.station = only

    def _add_others(self) -> None:
        """Serial numbers, depths, and any text that tells apart the rows of one time."""
        for name in self._named(SERIAL):
            if name in self._numeric or not self._samples[name]:
                continue
            if not self.columns and (only := self._only_label(name)) is not None:
                self.serial = only
            elif not self.columns or self._splits(name) or (not self._has_value and self._varies(name)):
                self.columns.append(name)
        for name in sorted(self._texts(), key=is_remark):
            if self._splits(name):
                self.columns.append(name)
        for name in self._named(POSITION):
            # A depth that neither tells rows apart nor comes round is a reading, as of water.
            if self._measured != [name] and (self._splits(name) or self._comes_round(name)):
                self.columns.append(name)

    def refuse_doubts(self) -> None:
        if self._is_stated:
            return
        others = [name for name in self._numeric if name not in (*self._times, *self.columns)]
        if len(others) > 1 and (name := self._hidden_by_shared_times(others)):
            raise InputError(
                f"{self._sheet}: rows share their time, and {name!r} tells them apart. Under [files], name it in "
                "`channel_columns` if it tells sensors apart, or in `time_columns` if it is part of the time"
            )
        suspects = [name for name in self._texts() if not is_remark(name)]
        # A file that has just begun shows too few rows to judge by, unless it gives each channel's own name.
        is_blind = self._grows and "channel" not in map(plain, self.columns)
        doubts = suspects + self._named(POSITION) if is_blind else filter(self._may_name_sensors, suspects)
        if name := next(iter(doubts), None) or self._numbered_in_turn():
            raise InputError(
                f"{self._sheet}: {name!r} may tell sensors apart. Under [files], list the columns that do "
                "in `channel_columns`, which may be empty"
            )

    def _texts(self) -> list[str]:
        taken = {*self.columns, *self._numeric, *self._named(VALUE)}
        return [name for name in self._samples if name not in taken and self._is_label(name)]

    def _is_label(self, name: str) -> bool:
        cells = self._samples[name]
        if name in self._times:
            return False
        if plain(name) == "channel" and self._has_value and self._frame[name].count():
            return True
        if not cells or holds_dates(cells) or holds_clocks(cells):
            return False
        if name not in self._numeric:
            return True
        if name not in self._measured or self._measured == [name]:
            return False
        if _takes_turns(self._frame[name], rounds=3, fewest=10):
            return True
        if not mostly(str.isdigit, cells):
            return False
        # Whole numbers under "Sensor" may as well be its readings.
        is_place = _PLACE.fullmatch(plain(name)) and (len(set(cells)) < len(cells) or self._grows)
        return bool(
            plain(name).endswith(("id", "code")) or is_place or self._has_value or self._splits(name, [])
        )

    def _count(self, columns: list[str]) -> int:
        return self._frame[columns].n_unique() if columns else 1

    def _splits(self, name: str, keys: list[str] | None = None) -> bool:
        """Whether many rows share their time and their other keys, and this column tells them apart."""
        others = [*self._times, *(key for key in (self.columns if keys is None else keys) if key != name)]
        return self._count([*others, name]) > 1.3 * self._count(others)

    def _varies(self, name: str) -> bool:
        """Within the rows of one sensor, as the keys so far tell them."""
        return self._count([*self.columns, name]) > self._count(self.columns)

    def _comes_round(self, name: str) -> bool:
        """As the depths of a probe that stamps each with its own time."""
        column = (
            self._frame.sort(self.columns, maintain_order=True)[name] if self.columns else self._frame[name]
        )
        return column.n_unique() > 2 and _takes_turns(column)

    def _hidden_by_shared_times(self, numbers: list[str]) -> str | None:
        known = [*self._times, *self.columns]
        distinct, height = self._count(known), self._frame.height
        if height <= 1.3 * distinct or self._count([*known, *{*self._measured} - {*known}]) <= 1.3 * distinct:
            return None
        name = min(filter(self._splits, numbers), key=lambda name: self._count([name]), default=None)
        # A few rows that differ are conflicts, and are reported as such.
        is_regular = name and (2 * self._count([name]) <= height or height - distinct >= max(6, 0.4 * height))
        return name if is_regular else None

    def _may_name_sensors(self, name: str) -> bool:
        """Text that recurs and changes. Sensors may read alike, so the readings cannot clear it."""
        labels = stripped(self._frame[name]).replace("", None)
        if all(map(_STATE.fullmatch, self._samples[name])):
            return False
        if "channel" in map(plain, self.columns):  # Beside a channel's own name, only the readings can tell.
            return any(self._sorts(name, other) for other in self._measured[:10] if other not in self.columns)
        if labels.drop_nulls().n_unique() == 1:
            return not self.columns and labels[0] is not None and self._only_label(name) is None
        if labels.null_count() > len(labels) / 10:  # Merged cells name only the first row of each block.
            return labels[0] is not None
        recurs = labels.n_unique() <= max((len(labels) + 1) // 2, min(len(labels) - 1, 10))
        return recurs and self._varies(name)

    def _numbered_in_turn(self) -> str | None:
        """Numbers near the left edge that recur and sort the readings, as addresses on a bus do."""
        numbers = [name for name in self._measured if name not in self.columns][:10]
        for name in numbers[:-1][:2]:
            comes_round = all(map(str.isdigit, self._samples[name])) and _takes_turns(self._frame[name])
            is_named = any(word.fullmatch(plain(name)) for word in (STATION, CHANNEL, POSITION, _ADDRESS))
            recurs = comes_round or (is_named and 3 * self._count([name]) <= self._frame.height)
            if recurs and any(self._sorts(name, other) for other in numbers if other != name):
                return name
        return None

    def _sorts(self, name: str, readings: str) -> bool:
        """Whether the readings step further where the label changes than where it stays, beyond chance."""
        values = parse_numbers(self._frame[readings].cast(pl.String).str.replace(",", "."), Style())
        sensor, step = self.columns or pl.lit(0), pl.col(readings).diff().abs()
        labels = stripped(self._frame[name]).replace("", None).forward_fill()
        steps = self._frame.with_columns(labels, values.alias(readings)).select(
            across=pl.when(pl.col(name) != pl.col(name).shift()).then(step).over(sensor),
            within=step.over([*self.columns, name]),
        )
        across, within = (column.drop_nulls().to_numpy() for column in steps)
        if not len(across) or not len(within):
            return False
        return bool(np.median(across) > (1 + 4 / np.sqrt(len(across))) * np.mean(within) > 0)

    def _only_label(self, name: str) -> str | None:
        """None if there are several, or may yet be. A row without a time, such as one of totals, has no say."""
        if self._grows:
            return None
        labels: set[str] = set()
        for frame in (
            (chunk.frame for chunk in self._sheet.chunks()) if len(_labels(self._frame[name])) <= 1 else ()
        ):
            if {name, self._times[0]} <= set(frame.columns):
                labels |= _labels(frame[name].filter(frame[self._times[0]].is_not_null()))
            if len(labels) > 1:
                break
        return labels.pop() if len(labels) == 1 else None


def _labels(column: pl.Series) -> set[str]:
    return set(stripped(column.unique()).drop_nulls()) - {""}


def is_remark(header: str) -> bool:
    """An "observation" is one, but an "observation well" is not."""
    name = plain(header)
    return bool(_REMARK.search(name)) and not re.search(
        f"({_PLACE.pattern}|well|hole|sensor)(id|name|no)?$", name
    )


def is_identifier(header: str, cells: list[str]) -> bool:
    """Whole numbers that name something, as under `site_no`, and measure nothing."""
    is_numbered = re.search(r"(?i:[\W_](no|nr|id)|number|nummer)\W*$|[a-z](No|Nr|I[dD])$", header)
    is_named = is_numbered or STATION.fullmatch(plain(header)) or SERIAL.fullmatch(plain(header))
    if plain(header) == "sn" and max(map(len, cells)) < 3:
        return False  # signal to noise
    is_padded = 2 * len(set(cells)) <= len(cells) and all(re.match(r"0\d", cell) for cell in cells)
    return bool(is_named or is_padded) and all(map(str.isdigit, cells))


def _takes_turns(column: pl.Series, *, rounds: int = 2, fewest: int = 6) -> bool:
    """Whether its values come round and round, as those of sensors that are read one after another."""
    cells = column.drop_nulls()
    count = cells.n_unique()
    if count < 2 or len(cells) < max(count * rounds, fewest):
        return False
    recurs, stays = (float(np.mean((cells[step:] == cells[:-step]).to_numpy())) for step in (count, 1))
    return recurs > 0.7 and stays < 0.2
