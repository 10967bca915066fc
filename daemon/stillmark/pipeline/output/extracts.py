"""Chosen channels and dates of a store, as tables with their units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from stillmark.arrays import Rows
from stillmark.digits import unit_of
from stillmark.engine.events import Event
from stillmark.errors import InputError
from stillmark.formats.vocabulary import unit_in
from stillmark.formats.writing import moments
from stillmark.pipeline.announcing.records import LEADING, further_fields
from stillmark.pipeline.output.export import estimate_frames, reading_frames
from stillmark.pipeline.results import Results
from stillmark.store.series import Series
from stillmark.times import BEGINNING, END
from stillmark.topics import matches

_CELLS_AT_ONCE = 2_000_000


@dataclass
class Extract:
    results: Results
    patterns: Sequence[str] = ("#",)
    start: int = BEGINNING
    end: int = END
    wide: bool = False
    """A column for each channel, and not a row for each reading."""
    quantity: str = "estimate"
    """What a wide table holds."""

    def __post_init__(self) -> None:
        self._store = self.results.store
        self._further = further_fields(self.results.plan.site)
        if self.quantity not in (known := (*LEADING, *self._further)):
            raise InputError(f"there is no quantity {self.quantity!r}: choose from {', '.join(known)}")
        for pattern in self.patterns:
            if pattern != "#" and not any(matches(pattern, name) for name in self._store.channels.names):
                raise InputError(
                    f"no channel matches {pattern!r}: + stands for one level, and # for the rest"
                )

    def _is_chosen(self, name: str) -> bool:
        return any(matches(pattern, name) for pattern in self.patterns)

    def estimates(self) -> Iterator[pl.DataFrame]:
        names, series = self._store.channels.names, self._store.estimates
        units = {c: self.results.unit(c) for c in self.results.channels() if self._is_chosen(names[c])}
        if self.wide:
            return self._wide(series, self.quantity, {c: unit_of(self.quantity, u) for c, u in units.items()})
        return self._with_units(estimate_frames(self._blocks(series, units), names, self._further), units)

    def readings(self) -> Iterator[pl.DataFrame]:
        """As they arrived, in the units that their stations stated."""
        channels, series = self._store.channels, self._store.readings
        chosen = [channels.ids[name] for name in sorted(self._store.measured()) if self._is_chosen(name)]
        units = {channel: channels.units[channel] for channel in chosen}
        if self.wide:
            return self._wide(series, "value", units)
        return self._with_units(reading_frames(self._blocks(series, units), channels.names), units)

    def events(self) -> Iterator[Event]:
        for name in self.results.names():
            for event in self.results.events_of(name):
                if self.start <= event.time <= self.end and self._is_chosen(event.channel):
                    yield event

    def _blocks(self, series: Series, units: dict[int, str]) -> Iterator[Rows]:
        return (rows for channel in units for rows in series.blocks(channel, self.start, self.end))

    def _with_units(self, frames: Iterator[pl.DataFrame], units: dict[int, str]) -> Iterator[pl.DataFrame]:
        by_channel = pl.Series(
            [units.get(c) or None for c in range(len(self._store.channels))], dtype=pl.String
        )
        return (
            frame.with_columns(unit=by_channel.gather(frame["channel"].to_physical())) for frame in frames
        )

    def _wide(self, series: Series, field: str, units: dict[int, str]) -> Iterator[pl.DataFrame]:
        """A row for each time at which any channel has a value. Times are never rounded to bring rows together."""
        headers, start = self._headers(units), self.start
        height = max(_CELLS_AT_ONCE // max(len(units), 1), 100)
        while True:
            blocks = []
            for channel in units:
                rows = series.read(channel, start, self.end, height)
                blocks.append((rows["time"].copy(), rows[field].copy()))
            # Up to here, every channel's rows are at hand.
            end = min((int(own[-1]) for own, _ in blocks if len(own) == height), default=self.end)
            times = np.unique(
                np.concatenate([np.empty(0, np.int64), *(own[own <= end] for own, _ in blocks)])
            )
            for first in range(0, max(len(times), 1), height):
                some = times[first : first + height]
                cells = np.full((len(blocks), len(some)), np.nan)
                for column, (own, values) in zip(cells, blocks, strict=True):
                    within = slice(*np.searchsorted(own, (some[0], some[-1] + 1))) if len(some) else slice(0)
                    column[np.searchsorted(some, own[within])] = values[within]
                yield pl.DataFrame(
                    {"time": moments(some), **dict(zip(headers, cells, strict=True))}, nan_to_null=True
                )
            if end == self.end:
                return
            start = end + 1

    def _headers(self, units: dict[int, str]) -> list[str]:
        headers = dict.fromkeys(["time"])
        for channel, unit in units.items():
            name = self._store.channels.names[channel]
            header = f"{name} ({unit})" if unit and unit_in(name) != unit else name
            while (
                header in headers or header == "*" or header.endswith("$")
            ):  # Polars takes these for patterns.
                header += "_"
            headers[header] = None
        return list(headers)[1:]
