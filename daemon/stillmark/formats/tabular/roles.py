"""What each column of a table is for: the time, a label of the row, readings, or bookkeeping."""

import re

import numpy as np
import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.formats.tabular.dates import holds_dates, mostly
from stillmark.formats.tabular.numbers import is_numeric, sample
from stillmark.formats.tabular.sheet import LINE, NoSeries, Sheet, stripped
from stillmark.formats.tabular.timeline import Timeline
from stillmark.formats.vocabulary import PERHAPS_RECORD_NUMBER, RECORD_NUMBER, plain, sigma_fields

_SUFFIX = "(id|name|code|no|nr)?"
_STATION = re.compile(f"(station|site|logger|device|node|group|borehole|location|messstelle){_SUFFIX}")
_CHANNEL = re.compile(
    "(channel|sensor|instrument|point|prism|target|tag|series|variable|parameter|quantity|component|metric"
    "|field|measurement|topic|kanal|punkt|messpunkt|piezo|gauge|well|benchmark|marker|monument|pillar|pendulum"
    f"|[a-z]{{3,9}}meter){_SUFFIX}|name|id"
)
_PLACE = re.compile("point|prism|target|punkt|messpunkt|benchmark|marker|monument|pillar")
_VALUE = re.compile("(raw|measured)?(value|val|reading|wert|messwert|valeur|valor|valore)")
_UNIT = re.compile("units?|einheit")
_COUNTER_IF_FIRST = re.compile("n|count|reading")
_CALENDAR = re.compile(
    "year|yr|month|day|days|doy|dayofyear|dayfraction|week|gpsweek|weekday|hour|minute|mjd|jd|julianday"
    "|decimalyear|decyear|minutesinyear|epoch|unix|unixtime|timestamp|time|date"
)


class Roles:
    """Judged by the headers and by the first chunk of rows."""

    def __init__(self, sheet: Sheet, settings: FileSettings) -> None:
        self._sheet = sheet
        frame = next((chunk.frame for chunk in sheet.chunks() if chunk.frame.height), pl.DataFrame())
        self.samples = {column.name: sample(column) for column in frame if column.name != LINE}
        self._numeric = [name for name, cells in self.samples.items() if is_numeric(cells)]
        if not any(self.samples.values()):
            raise NoSeries(f"{sheet} has no rows of data")
        if not self._numeric and not self._named(_VALUE):
            raise NoSeries(f"{sheet} has no column of numbers")
        self.timeline = Timeline(sheet, self.samples, settings)
        self.bookkeeping = {name for name in self.samples if _is_bookkeeping(frame, name, self.timeline)}
        self.station = sheet.station
        """The one station that the whole table is of, if it says."""
        self.keys = self._find_keys(frame)
        """The columns that say whose reading a row is."""
        self.value = self._find_value()
        """In a long table, the one column of readings."""
        self.unit = next(iter(self._named(_UNIT)), None)

    def _named(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self.samples if pattern.fullmatch(plain(name))]

    def _measured(self, keys: list[str]) -> list[str]:
        names = [
            name for name in self._numeric if name not in {*self.timeline.columns, *keys, *self.bookkeeping}
        ]
        sigmas = set(sigma_fields(names).values())
        return [name for name in names if name not in sigmas]

    def _find_value(self) -> str | None:
        values = [name for name in self._named(_VALUE) if name not in self.keys]
        names_channels = any(_CHANNEL.fullmatch(plain(key)) for key in self.keys)
        if values and (names_channels or (self.keys and len(self._measured(self.keys)) == 1)):
            return min(values, key=lambda name: (name in self.bookkeeping, plain(name) != "value"))
        return None

    def _is_label(self, name: str, frame: pl.DataFrame) -> bool:
        cells = self.samples[name]
        if name in self.timeline.columns:
            return False
        if plain(name) == "channel" and self._named(_VALUE) and frame[name].count():
            return True
        if not cells or holds_dates(cells):
            return False
        if name not in self._numeric:
            return True
        if name in self.bookkeeping or self._measured([]) == [name]:
            return False
        if _takes_turns(frame[name]):
            return True
        if not mostly(str.isdigit, cells):
            return False
        # Whole numbers under "Sensor" may as well be its readings.
        is_id = _STATION.fullmatch(plain(name)) or plain(name).endswith(("id", "no", "nr", "code"))
        is_place = _PLACE.fullmatch(plain(name)) and len(set(cells)) < len(cells)
        return bool(is_id or is_place or self._named(_VALUE) or self._splits(frame, name, []))

    def _find_keys(self, frame: pl.DataFrame) -> list[str]:
        stations, channels = (
            [n for n in self._named(p) if self._is_label(n, frame)] for p in (_STATION, _CHANNEL)
        )
        if "channel" in map(plain, channels):
            # Beside a channel's own name, another label matters only if it tells rows apart.
            labels = stations + channels
            channels = [
                name for name in channels if plain(name) == "channel" or self._splits(frame, name, labels)
            ]
        keys = []
        for name in stations + channels:
            if (name in channels and self._named(_VALUE)) or (only := self._only_label(name)) is None:
                keys.append(name)
            elif not self.station:
                self.station = only
        taken = {*keys, *self._numeric, *self._named(_VALUE)}
        texts = [name for name in self.samples if name not in taken and self._is_label(name, frame)]
        return keys + [name for name in texts if self._splits(frame, name, keys)][:1]

    def _splits(self, frame: pl.DataFrame, name: str, keys: list[str]) -> bool:
        """Whether many rows share their time and their other keys, and this column tells them apart."""
        some = frame.filter(frame[self.timeline.name].is_not_null())
        others = [*self.timeline.columns, *(key for key in keys if key != name)]
        return some[[*others, name]].n_unique() > 1.3 * some[others].n_unique()

    def _only_label(self, name: str) -> str | None:
        labels = set(self.samples[name])
        for chunk in self._sheet.chunks() if len(labels) == 1 else ():
            if name in chunk.frame.columns:
                labels |= set(stripped(chunk.frame[name].unique()).drop_nulls()) - {""}
            if len(labels) > 1:
                break
        return labels.pop() if len(labels) == 1 else None


def _takes_turns(column: pl.Series) -> bool:
    """Whether its values come round and round, as those of sensors that are read one after another."""
    cells = column.drop_nulls()
    count = cells.n_unique()
    if count < 2 or len(cells) < max(3 * count, 10):
        return False
    recurs, stays = (float(np.mean((cells[step:] == cells[:-step]).to_numpy())) for step in (count, 1))
    return recurs > 0.7 and stays < 0.2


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
    if times == 1 and [other for other in frame.columns if _CHANNEL.fullmatch(plain(other))] == [header]:
        return False  # One round of sensors 1, 2, 3.
    # A filtered export keeps its keys, with gaps.
    is_key = name == "id" and 10 < len(numbers) == len(set(numbers)) == times
    return is_key or bool(np.mean(np.diff(numbers) == 1) > 0.8)
