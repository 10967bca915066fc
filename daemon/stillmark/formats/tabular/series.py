"""A table's rows as readings, whether it is long (a row for each reading) or wide (a column for each channel)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from stillmark.arrays import Floats, Ints
from stillmark.config.sources import FileSettings
from stillmark.formats.checks import LATEST, checked, clip, quoted
from stillmark.formats.clocks import RESET, after_reset
from stillmark.formats.part import Part
from stillmark.formats.tabular.by_date import turned
from stillmark.formats.tabular.dates import holds_dates
from stillmark.formats.tabular.ditto import filled_down
from stillmark.formats.tabular.header import as_line, has_data
from stillmark.formats.tabular.interruptions import check_interruption
from stillmark.formats.tabular.neighbours import without_summary
from stillmark.formats.tabular.numbers import (
    MISSING,
    Style,
    find_styles,
    is_numeric,
    parse_numbers,
    sample,
    why_no_number,
)
from stillmark.formats.tabular.roles import Roles
from stillmark.formats.tabular.sheet import LINE, NOT_UTF8, Chunk, Sheet, stripped
from stillmark.formats.units import conversion
from stillmark.formats.vocabulary import plain, sigma_fields, tidy, unit_in
from stillmark.readings import READING, Batch, Reason, Reject
from stillmark.topics import MAX_NAME_LENGTH, channel_name


def open_series(sheet: Sheet, settings: FileSettings) -> Part:
    sheet.may_be_cut = True
    sheet = turned(_without_ignored(sheet, settings), settings)
    sheet = sheet if settings.grows else filled_down(without_summary(sheet))
    roles = Roles(sheet, settings)
    reader = _Reader(sheet, roles, settings)
    names_channels = len(roles.keys) > len(roles.positions)
    return Part(
        sheet.path, reader.batches, roles.station, sheet.name, names_channels, reader.left_out, roles.serial,
        lambda: roles.timeline.assumed_utc,
    )  # fmt: skip


def _without_ignored(sheet: Sheet, settings: FileSettings) -> Sheet:
    def chunks() -> Iterator[Chunk]:
        for chunk in sheet.chunks():
            ignored = (sheet.find(wanted, chunk.frame.columns) for wanted in settings.ignore_columns)
            yield chunk._replace(frame=chunk.frame.drop({name for name in ignored if name and name != LINE}))

    return replace(sheet, chunks=chunks) if settings.ignore_columns else sheet


class _Rows(NamedTuple):
    """A chunk's rows, each with its time and its owner."""

    frame: pl.DataFrame
    times: Ints
    labels: list[str]
    """The distinct contents of the key columns."""
    owners: Ints
    """Each row's index in `labels`."""


class _Reader:
    def __init__(self, sheet: Sheet, roles: Roles, settings: FileSettings) -> None:
        self._sheet, self._roles, self._settings = sheet, roles, settings
        positions = {key: roles.samples[key] for key in roles.positions}
        self._styles = find_styles(positions, sheet.separator, settings.decimal, str(sheet))
        self._codes: dict[str, int] = {}
        self._samples = dict(roles.samples)
        self.left_out = dict.fromkeys(
            [*(name for name, cells in roles.samples.items() if cells), *sheet.dropped]
        )
        for name in (*roles.timeline.columns, *roles.keys, *roles.units.values()):
            self.left_out.pop(name, None)

    def batches(self) -> Iterator[tuple[Batch, float]]:
        self._roles.timeline.restart()
        for chunk in self._sheet.chunks():
            yield self._batch(chunk) if chunk.frame.height else Batch(rejects=list(chunk.rejects)), chunk.done

    def _batch(self, chunk: Chunk) -> Batch:
        roles = self._roles
        absent = [name for name in (*roles.timeline.columns, *roles.keys) if name not in chunk.frame.columns]
        frame = (
            chunk.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
            if absent
            else chunk.frame
        )
        labels, owners = self._owners(frame)
        series = np.array([self._codes.setdefault(label, len(self._codes)) for label in labels])[owners]
        times, causes = roles.timeline.times(frame, series)
        if len(reset := after_reset(times)):
            times[reset] = LATEST
            causes |= dict.fromkeys(reset.tolist(), RESET)
        rows, timed = _Rows(frame, times, labels, owners), times < LATEST
        rejects = [*chunk.rejects, *self._time_rejects(frame, np.flatnonzero(~timed), causes)]
        if garbled := [index for index, label in enumerate(labels) if "\ufffd" in label]:
            # Names that differ only in a letter that was lost would run together.
            unnamed = np.isin(owners, garbled) & timed
            rejects += [
                Reject(Reason.BAD_NAME, f"the name {NOT_UTF8}", self._sheet.at(n))
                for n in frame[LINE].filter(unnamed)
            ]
            timed &= ~unnamed
        fields, sigmas = self._fields(frame)
        for name in (*fields, *sigmas.values()):
            self.left_out.pop(name, None)
        if not fields:
            return Batch(rejects=rejects)
        numbers = self._numbers(frame, [*fields, *sigmas.values()])
        values = np.stack([numbers[field] for field in fields])
        present = np.isfinite(values)
        for index in np.flatnonzero(~present.all(axis=1)).tolist():
            rejects += self._cell_rejects(rows, fields[index], np.flatnonzero(timed & ~present[index]))
        cells = np.flatnonzero(present & timed)
        column, row = np.divmod(cells, frame.height)
        readings = np.empty(len(cells), READING)
        readings["time"], readings["value"], readings["sigma"] = times[row], values.ravel()[cells], np.nan
        if sigmas:
            unstated = np.full(frame.height, np.nan)
            readings["sigma"] = np.concatenate(
                [numbers[sigmas[f]] * self._scale(sigmas[f], f) if f in sigmas else unstated for f in fields]
            )[cells]
        names, readings["channel"], units = self._channels(rows, fields, owners[row] * len(fields) + column)
        batch = Batch(names, readings, rejects, units)
        for index, field in enumerate(fields):
            if (unit := roles.units.get(field)) and unit in frame.columns:
                these = np.flatnonzero(column == index)
                _note_units(batch, these, frame[unit].gather(row[these]))
        return checked(batch, lambda index: (self._sheet.at(frame[LINE][int(row[index])]), b""))

    def _owners(self, frame: pl.DataFrame) -> tuple[list[str], Ints]:
        if not self._roles.keys:
            return [""], np.zeros(frame.height, np.int64)
        first, *others = (
            _as_position(frame[key], self._styles[key])
            if key in self._roles.positions
            else frame[key].cast(pl.String).fill_null("")
            for key in self._roles.keys
        )
        for other in others:
            first = stripped(first) + "/" + stripped(other)
        column = first.fill_null("")
        labels = column.unique(maintain_order=True)
        owners = column.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int64)
        return [tidy(clip(label.strip())) for label in labels.to_list()], owners

    def _fields(self, frame: pl.DataFrame) -> tuple[list[str], dict[str, str]]:
        """The columns of readings, and of their sigmas. A column may show its first number late in the file."""
        roles, value = self._roles, self._roles.value
        taken = {LINE, *roles.timeline.columns, *roles.keys, *roles.bookkeeping} - {value}
        names = [name for name in frame.columns if name not in taken]
        # In Stillmark's own estimates, `sigma` is the estimate's and not the reading's.
        sigmas = {} if value and "estimate" in map(plain, names) else sigma_fields(names, value)
        if value:
            names = [name for name in names if name in (value, sigmas.get(value))]
        samples = {n: self._samples.pop(n, []) or sample(frame[n]) for n in names if n not in self._styles}
        numeric = {
            n: cells
            for n, cells in samples.items()
            if n == value or (is_numeric(cells) and not holds_dates(cells))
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

    def _channels(
        self, rows: _Rows, fields: list[str], pairs: Ints
    ) -> tuple[list[str], Ints, dict[str, str]]:
        """Names, each reading's index among them, and units. `pairs` number each owner's each field."""
        used = np.flatnonzero(np.bincount(pairs))
        column_units = [self._unit(field) for field in fields]
        names, units = [], {}
        for owner, column in (divmod(pair, len(fields)) for pair in used.tolist()):
            names.append(self._name(rows.labels[owner], fields[column]))
            units[names[-1]] = column_units[column]
        has_gaps = len(used) and used[-1] >= len(used)
        return names, np.searchsorted(used, pairs) if has_gaps else pairs, units

    def _unit(self, field: str) -> str:
        return self._sheet.units.get(field) or unit_in(field) or self._styles[field].unit

    def _scale(self, sigma: str, field: str) -> float:
        """Surveyors give coordinates in metres, and their sigmas in millimetres."""
        return (conversion(self._unit(sigma), self._unit(field)) or (1.0, 0.0))[0]

    def _name(self, label: str, field: str) -> str:
        if not self._roles.keys:
            return field
        return f"{label}/{clip(field)}" if label and not self._roles.value else label

    def _time_rejects(self, frame: pl.DataFrame, untimed: Ints, causes: dict[int, str]) -> Iterator[Reject]:
        if not len(untimed):
            return
        timeline = self._roles.timeline
        blank = frame[untimed].select(pl.all_horizontal(pl.exclude(LINE).is_null())).to_series().to_numpy()
        for row, cells in zip(
            untimed[~blank].tolist(), frame[untimed[~blank]].iter_rows(named=True), strict=True
        ):
            where = self._sheet.at(cells.pop(LINE))
            texts = {name: str(cell).strip() for name, cell in cells.items() if cell is not None}
            whole = "".join(texts.values())
            is_remark = whole.startswith(("#", "%"))
            if not whole.strip("-=_*\x1a\0") or check_interruption(self._sheet, texts, where):
                continue
            if is_remark or not has_data([*texts.values()]):
                timeline.check_remark(as_line([*texts.values()]), where)
            if is_remark:
                continue
            stamp = " ".join(texts.get(name, "") for name in timeline.columns).strip()
            cause = causes.get(row, "no date and time that can be read")
            yield Reject(
                Reason.BAD_TIME, f"{quoted(stamp)}: {cause}" if stamp else "the time is missing", where
            )

    def _cell_rejects(self, rows: _Rows, field: str, unread: Ints) -> Iterator[Reject]:
        """One for each bad cell. Cells that only say "no value" share one, since loggers write thousands."""
        cells = rows.frame[field].gather(unread)
        if cells.null_count() == len(cells):
            return
        cells = stripped(cells).fill_null("")
        written = (cells != "").to_numpy()
        marked = cells.str.to_lowercase().is_in(MISSING).to_numpy() & written
        reported = written & ~marked
        reported[np.flatnonzero(marked)[:1]] = True
        lines = rows.frame[LINE].to_numpy()
        for row, cell, is_mark in zip(
            unread[reported], cells.filter(reported), marked[reported], strict=True
        ):
            detail = f"{quoted(cell)} in column {quoted(field)} {why_no_number(cell)}"
            if is_mark and (more := marked.sum() - 1):
                detail += f", nor are {more} more cells below it"
            channel = channel_name(self._name(rows.labels[rows.owners[row]], field))[:MAX_NAME_LENGTH]
            yield Reject(
                Reason.NOT_A_NUMBER, detail, self._sheet.at(lines[row]), channel, int(rows.times[row])
            )


def _as_position(column: pl.Series, style: Style) -> pl.Series:
    """So that 1, 1.0 and 1,00 m are one depth. Null for a bad cell."""
    numbers = parse_numbers(column, style)
    return numbers.set(~numbers.is_finite().fill_null(True), None).cast(pl.String).str.strip_suffix(".0")


def _note_units(batch: Batch, readings: Ints, cells: pl.Series) -> None:
    """`cells` hold the unit of each of these readings."""
    frame = pl.DataFrame({name: batch.rows[name][readings] for name in ("channel", "time", "value")})
    frame = frame.with_columns(unit=stripped(cells)).filter(pl.col("unit") != "")
    firsts: dict[str, str] = {}
    for channel, unit in (pairs := frame["channel", "unit"].unique(maintain_order=True)).iter_rows():
        firsts.setdefault(batch.names[channel], unit)
    batch.units |= firsts
    if len(pairs) > len(firsts):
        for channel, time, value, unit in frame.iter_rows():
            if unit != firsts[batch.names[channel]]:
                batch.other_units[batch.names[channel], time, value] = unit
