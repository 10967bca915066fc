"""A table's rows as readings, whether it is long (a row for each reading) or wide (a column for each channel)."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from stillmark.arrays import Bools, Floats, Ints
from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.checks import LATEST, checked, clip, quoted
from stillmark.formats.part import Part
from stillmark.formats.tabular.numbers import MISSING, Style, find_styles, is_numeric, parse_numbers, sample
from stillmark.formats.tabular.sheet import LINE, Chunk, NoSeries, Sheet
from stillmark.formats.tabular.timeline import Timeline, holds_dates, mostly
from stillmark.formats.vocabulary import plain, sigma_fields, unit_in
from stillmark.readings import READING, Batch, Reason, Reject
from stillmark.topics import MAX_NAME_LENGTH, channel_name

_SUFFIX = "(id|name|code|no|nr)?"
_STATION = re.compile(f"(station|site|logger|device|node|group|borehole|location|messstelle){_SUFFIX}")
_CHANNEL = re.compile(
    f"(channel|sensor|instrument|point|prism|target|tag|series|variable|parameter|quantity|component|metric"
    f"|field|measurement|topic|kanal|punkt|messpunkt){_SUFFIX}|name|id"
)
_VALUE = re.compile("(raw|measured)?(value|val|reading|wert|messwert|valeur|valor|valore)")
_COUNTER = re.compile(
    r"(rec|record|recnbr|row|line|index|idx|seq|sequence|sample|scan|reading)(no|nr|id|num|number)?|rn"
)
_PERHAPS_COUNTER = re.compile(r"|n|no|nr|num|number|id|count|column1|unnamed0|indexlevel0")
_CALENDAR = re.compile(
    "year|yr|month|day|days|doy|dayofyear|dayfraction|week|gpsweek|weekday|hour|minute|mjd|jd|julianday"
    "|decimalyear|decyear|minutesinyear|epoch|unix|unixtime|timestamp|time|date"
)


def open_series(sheet: Sheet, settings: FileSettings) -> Part:
    layout = _Layout(sheet, settings)
    return Part(sheet.path, layout.batches, layout.station, sheet.name, names_channels=bool(layout.keys))


class _Layout:
    def __init__(self, sheet: Sheet, settings: FileSettings) -> None:
        self._sheet, self._settings = sheet, settings
        first = next((chunk.frame for chunk in sheet.chunks() if chunk.frame.height), pl.DataFrame())
        self._samples = {column.name: sample(column) for column in first if column.name != LINE}
        if not any(self._samples.values()):
            raise NoSeries(f"{sheet} has no rows of data")
        if not any(map(is_numeric, self._samples.values())) and not self._named(_VALUE):
            raise NoSeries(f"{sheet} has no column of numbers")
        self._timeline = Timeline(sheet, self._samples, settings)
        self.station = sheet.station
        self.keys = self._find_keys(first)
        values = [
            name for name in self._named(_VALUE) if name not in self.keys and not _counts_rows(first[name])
        ]
        self._value = (
            values[0] if values and any(_CHANNEL.fullmatch(plain(key)) for key in self.keys) else None
        )
        if values and self.keys and len(self._measured(first)) == 1:
            self._value = values[0]
        self._unit = next(iter(self._named(re.compile("units?|einheit"))), None)
        self._styles: dict[str, Style] = {}
        self._ignored = {name for name in self._samples if _is_bookkeeping(first[name])}
        self._codes: dict[str, int] = {}

    def _named(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self._samples if pattern.fullmatch(plain(name))]

    def _measured(self, frame: pl.DataFrame) -> list[str]:
        others = [n for n in self._samples if n not in (*self._timeline.columns, *getattr(self, "keys", ()))]
        sigmas = sigma_fields(others).values()
        return [
            n
            for n in others
            if is_numeric(self._samples[n]) and n not in sigmas and not _is_bookkeeping(frame[n])
        ]

    def _find_keys(self, frame: pl.DataFrame) -> list[str]:
        """The columns that say whose reading a row is. One that names a single station is no key."""
        measured = self._measured(frame)

        def is_label(name: str) -> bool:
            cells = self._samples[name]
            if name in self._timeline.columns or not cells or holds_dates(cells):
                return False
            if not is_numeric(cells) or (plain(name) == "channel" and self._named(_VALUE)):
                return True
            return measured != [name] and mostly(str.isdigit, cells) and not _is_bookkeeping(frame[name])

        stations, channels = (
            [name for name in self._named(p) if is_label(name)] for p in (_STATION, _CHANNEL)
        )
        if "channel" in map(plain, channels):
            # Beside a channel's own name, other labels matter only if they tell its rows apart.
            channels = [
                n for n in channels if plain(n) == "channel" or self._splits(frame, n, [*stations, *channels])
            ]
        keys = []
        for name in stations + channels:
            is_channel = name in channels and self._named(_VALUE)
            if is_channel or (only := self._only_label(name)) is None:
                keys.append(name)
            elif not self.station:
                self.station = only
        texts = [
            n for n in self._samples if n not in keys and not is_numeric(self._samples[n]) and is_label(n)
        ]
        return keys + [name for name in texts if self._splits(frame, name, [*keys, name])][:1]

    def _splits(self, frame: pl.DataFrame, name: str, keys: list[str]) -> bool:
        """Whether many rows share their time and their other keys, and this column tells them apart."""
        some = frame.head(50_000).filter(frame[self._timeline.name].head(50_000).is_not_null())
        others = [*self._timeline.columns, *(key for key in keys if key != name)]
        return some[[*others, name]].n_unique() > 1.3 * some[others].n_unique()

    def _only_label(self, name: str) -> str | None:
        labels = set(self._samples[name])
        for chunk in self._sheet.chunks() if len(labels) == 1 else ():
            labels |= set(_stripped(_column(chunk.frame, name).unique()).drop_nulls()) - {""}
            if len(labels) > 1:
                break
        return labels.pop() if len(labels) == 1 else None

    def batches(self) -> Iterator[tuple[Batch, float]]:
        self._timeline.restart()
        for chunk in self._sheet.chunks():
            yield self._batch(chunk), chunk.done
        if not self._styles:
            raise NoSeries(f"{self._sheet} has no column of readings beside its times")

    def _batch(self, chunk: Chunk) -> Batch:
        rejects = list(chunk.rejects)
        absent = [name for name in (*self._timeline.columns, *self.keys) if name not in chunk.frame.columns]
        frame = chunk.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
        if not frame.height:
            return Batch(rejects=rejects)
        labels, owners = self._owners(frame)
        series = np.array([self._codes.setdefault(label, len(self._codes)) for label in labels])[owners]
        times, causes = self._timeline.times(frame, series)
        timed = times < LATEST
        if not timed.all():
            rejects += self._time_rejects(frame, np.flatnonzero(~timed), causes)
        fields, sigmas = self._fields(frame)
        if not fields:
            return Batch(rejects=rejects)
        numbers = self._numbers(frame, [*fields, *sigmas.values()])
        suffixes = [""] if self._value else [clip(field) for field in fields]
        values = np.stack([numbers[field] for field in fields])
        present = np.isfinite(values)
        for index in np.flatnonzero(~present.all(axis=1)).tolist():
            rows = np.flatnonzero(timed & ~present[index])
            rejects += self._cell_rejects(
                frame, fields[index], rows, times, [labels, owners, suffixes[index]]
            )
        columns, rows = np.nonzero(present & timed)
        readings = np.empty(len(rows), READING)
        readings["time"], readings["value"], readings["sigma"] = times[rows], values[columns, rows], np.nan
        if sigmas:
            unstated = np.full(frame.height, np.nan)
            readings["sigma"] = np.stack([numbers[sigmas[f]] if f in sigmas else unstated for f in fields])[
                columns, rows
            ]
        pairs = readings["channel"] = owners[rows] * len(fields) + columns
        used = np.flatnonzero(np.bincount(pairs))
        readings["channel"] = np.searchsorted(used, pairs) if len(used) and used[-1] >= len(used) else pairs
        names, units, row_units = [], {}, self._row_units(frame, owners)
        for owner, column in (divmod(pair, len(fields)) for pair in used.tolist()):
            names.append(self._name(labels[owner], suffixes[column]))
            field = fields[column]
            stated = self._sheet.units.get(field) or unit_in(field) or self._styles[field].unit
            units[names[-1]] = (row_units.get(owner) if len(fields) == 1 else None) or stated
        batch = Batch(names, readings, rejects, units)
        return checked(batch, lambda index: (self._sheet.at(frame[LINE][int(rows[index])]), b""))

    def _name(self, label: str, suffix: str) -> str:
        if self.keys and not label:
            return ""
        return f"{label}/{suffix}" if label and suffix else label or suffix

    def _owners(self, frame: pl.DataFrame) -> tuple[list[str], Ints]:
        """The distinct labels in the key columns, and each row's index among them."""
        if not self.keys:
            return [""], np.zeros(frame.height, np.int64)
        column = frame[self.keys[0]].cast(pl.String).fill_null("")
        for key in self.keys[1:]:
            column = _stripped(column) + "/" + _stripped(frame[key]).fill_null("")
        labels = column.unique(maintain_order=True)
        owners = column.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int64)
        return [clip(label.strip()) for label in labels], owners

    def _fields(self, frame: pl.DataFrame) -> tuple[list[str], dict[str, str]]:
        """The columns of readings, and of their sigmas. A column may show its first number late in the file."""
        taken = {LINE, *self._timeline.columns, *self.keys, *self._ignored}
        names = [name for name in frame.columns if name not in taken or name == self._value]
        # In Stillmark's own estimates, `sigma` is the estimate's and not the reading's.
        sigmas = {} if self._value and "estimate" in map(plain, names) else sigma_fields(names, self._value)
        if self._value:
            names = [name for name in names if name in (self._value, sigmas.get(self._value))]
        samples = {name: sample(frame[name]) for name in names if name not in self._styles}
        numeric = {
            name: cells
            for name, cells in samples.items()
            if name == self._value or (is_numeric(cells) and not holds_dates(cells))
        }
        self._styles |= find_styles(numeric, self._sheet.separator, self._settings.decimal, str(self._sheet))
        fields = [name for name in names if name in self._styles and name not in sigmas.values()]
        return fields, {field: sigmas[field] for field in fields if sigmas.get(field) in self._styles}

    def _numbers(self, frame: pl.DataFrame, names: list[str]) -> dict[str, Floats]:
        """Columns that are written alike are parsed as one, since a wide table has thousands."""
        alike = defaultdict(list)
        for name in dict.fromkeys(names):
            alike[self._styles[name], frame[name].dtype].append(name)
        numbers: dict[str, Floats] = {}
        for (style, _), group in alike.items():
            parsed = parse_numbers(pl.concat([frame[name] for name in group]), style).to_numpy()
            numbers |= zip(group, parsed.reshape(len(group), -1), strict=True)
        return numbers

    def _row_units(self, frame: pl.DataFrame, owners: Ints) -> dict[int, str]:
        if self._unit not in frame.columns:
            return {}
        found, rows = np.unique(owners, return_index=True)
        return dict(zip(found.tolist(), frame[self._unit].cast(pl.String).gather(rows), strict=True))

    def _time_rejects(self, frame: pl.DataFrame, rows: Ints, causes: dict[int, str]) -> Iterator[Reject]:
        names = [name for name in frame.columns if name != LINE]
        blank = frame[rows].select(pl.all_horizontal(pl.exclude(LINE).is_null())).to_series().to_numpy()
        rows = rows[~blank]
        for row, cells in zip(rows.tolist(), frame[rows].iter_rows(named=True), strict=True):
            texts = ["" if cells[name] is None else str(cells[name]).strip() for name in names]
            where = self._sheet.at(cells[LINE])
            if texts[0].startswith(("#", "%")) or not "".join(texts).strip("-=_*\x1a\0"):
                continue
            if self._timeline.name in texts:  # Files that were joined end to end repeat their header.
                if any(text and text != name for text, name in zip(texts, names, strict=True)):
                    raise InputError(f"{where} starts another table with other columns: split the file there")
                continue
            stamp = " ".join(texts[names.index(name)] for name in self._timeline.columns).strip()
            cause = causes.get(row, "no date and time that can be read")
            yield Reject(
                Reason.BAD_TIME, f"{quoted(stamp)}: {cause}" if stamp else "the time is missing", where
            )

    def _cell_rejects(self, frame, field, rows, times, naming) -> Iterator[Reject]:
        """One for each bad cell. Cells that only say "no value" share one, since loggers write thousands."""
        labels, owners, suffix = naming
        cells = _stripped(frame[field].gather(rows)).fill_null("")
        written = (cells != "").to_numpy()
        marked: Bools = cells.str.to_lowercase().is_in(MISSING).to_numpy() & written
        reported = written & ~marked
        reported[np.flatnonzero(marked)[:1]] = True
        lines = frame[LINE].to_numpy()
        for index, cell in zip(np.flatnonzero(reported).tolist(), cells.filter(reported), strict=True):
            row = rows[index]
            detail = f"{quoted(cell)} in column {quoted(field)} is not a finite number"
            if marked[index] and (more := marked.sum() - 1):
                detail += f", nor are {more} more cells below it"
            channel = channel_name(self._name(labels[owners[row]], suffix))[:MAX_NAME_LENGTH]
            yield Reject(Reason.NOT_A_NUMBER, detail, self._sheet.at(lines[row]), channel, int(times[row]))


def _column(frame: pl.DataFrame, name: str) -> pl.Series:
    return frame[name] if name in frame.columns else pl.Series(name, [], pl.String)


def _stripped(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars()


def _counts_rows(column: pl.Series) -> bool:
    steps = _stripped(column.head(1000)).cast(pl.Int64, strict=False).drop_nulls()
    return (
        plain(column.name) != "value"
        and len(steps) > 2
        and steps.n_unique() == len(steps) == steps.max() - steps.min() + 1
    )


def _is_bookkeeping(column: pl.Series) -> bool:
    """Record numbers, and the time over again in other terms."""
    name = plain(column.name)
    if name in ("record", "recnbr", "rn") or _CALENDAR.fullmatch(name):
        return True
    if name != "reading" and _COUNTER.fullmatch(name):
        return all(map(str.isdigit, sample(column)))
    return bool(_PERHAPS_COUNTER.fullmatch(name) or name == "reading") and _counts_rows(column)
