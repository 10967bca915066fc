"""Writes `estimates.csv` and `events.jsonl`, for `replay` and `export` alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from msgspec import json

from stillmark.arrays import Rows, gathered
from stillmark.engine.blunders import is_blunder
from stillmark.engine.events import Alarm, Event, Jump
from stillmark.engine.records import ESTIMATE
from stillmark.errors import InputError
from stillmark.formats.writing import moments, write_csv
from stillmark.pipeline.records import FLAG_WORDS, LEADING, further_fields
from stillmark.pipeline.results import Results
from stillmark.readings import READING, Reject
from stillmark.store.store import Store
from stillmark.times import iso

ESTIMATES, EVENTS, READINGS, REJECTS = "estimates.csv", "events.jsonl", "readings.csv", "rejects.csv"
MISDATED = "misdated.csv"
_ROWS_AT_ONCE = 65_536
_FLAGS = pl.Series([None, *FLAG_WORDS[1:]], dtype=pl.Enum(FLAG_WORDS[1:]))
_encode_lines = json.Encoder().encode_lines


class Summary(NamedTuple):
    channel: str
    unit: str
    readings: int
    blunders: int
    jumps: int
    alarms: int
    first: int
    last: int
    estimate: float
    sigma: float
    rate: float


@contextmanager
def output_folder(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot write to {error.filename or folder}: {error.strerror or error}") from None


def write_results(results: Results, folder: Path, *, header: bool = True) -> list[Summary]:
    store, channels = results.store, results.channels()
    readings, blunders, firsts = Counter[int](), Counter[int](), dict[int, int]()

    def counted() -> Iterator[Rows]:
        for channel in channels:
            steps = store.events.standing(store.channels.names[channel], Jump)
            for rows in store.estimates.blocks(channel):
                firsts.setdefault(channel, int(rows["time"][0]))
                readings[channel] += len(rows)
                blunders[channel] += int(is_blunder(rows, steps).sum())
                yield rows

    with (folder / ESTIMATES).open("wb") as file:
        write_estimates(
            counted(), store.channels.names, further_fields(results.plan.site), file, header=header
        )
    jumps, alarms = Counter[int](), Counter[int]()
    with (folder / EVENTS).open("wb") as file:
        for name in results.names():
            events, node = results.events_of(name), store.channels.ids.get(name, -1)
            write_events(events, file)
            jumps[node] = sum(isinstance(event, Jump) for event in events)
            alarms[node] = sum(isinstance(event, Alarm) and event.previous == "normal" for event in events)
    return [
        Summary(
            store.channels.names[channel],
            results.unit(channel),
            *(counts[channel] for counts in (readings, blunders, jumps, alarms, firsts)),
            *store.estimates.latest[channel][["time", "estimate", "sigma", "rate"]].item(),
        )
        for channel in channels
    ]


def write_estimates(
    blocks: Iterable[Rows],
    names: Sequence[str],
    further: tuple[str, ...],
    file: BinaryIO,
    *,
    header: bool = True,
) -> None:
    write_csv(estimate_frames(blocks, names, further), file, header=header)


def write_events(events: Iterable[Event], file: BinaryIO) -> None:
    file.write(_encode_lines(event.record() for event in events))


def write_readings(store: Store, folder: Path) -> None:
    """Raw, with those that the settings or a person left out. `replay` and `import` read this file."""
    channels = store.channels
    blocks = (rows for name in sorted(store.measured()) for rows in store.readings.blocks(channels.ids[name]))
    with (folder / READINGS).open("wb") as file:
        write_csv(reading_frames(blocks, channels.names), file)


def write_misdated(store: Store, folder: Path) -> None:
    """The readings that were kept out of the record for their times. Once those are mended, `import` reads it."""
    rows = [
        (iso(time), name, value, sigma, iso(arrival)) for name, time, value, sigma, arrival in store.misdated
    ]
    if rows:
        schema = {"time": str, "channel": str, "value": float, "sigma": float, "arrival": str}
        with (folder / MISDATED).open("wb") as file:
            write_csv([pl.DataFrame(rows, schema, orient="row")], file)


def write_rejects(rejects: Sequence[Reject], folder: Path) -> None:
    (folder / REJECTS).unlink(missing_ok=True)
    rows = [(r.source, r.channel, "" if r.time is None else iso(r.time), r.reason, r.detail) for r in rejects]
    if rows:
        cells = [[cell.encode(errors="backslashreplace").decode() or None for cell in row] for row in rows]
        schema = dict.fromkeys(("source", "channel", "time", "reason", "detail"), pl.String)
        with (folder / REJECTS).open("wb") as file:
            write_csv([pl.DataFrame(cells, schema, orient="row")], file)


def estimate_frames(
    blocks: Iterable[Rows], names: Sequence[str], further: tuple[str, ...]
) -> Iterator[pl.DataFrame]:
    return _frames(blocks, ESTIMATE, names, (*LEADING, "flags", *further))


def reading_frames(blocks: Iterable[Rows], names: Sequence[str]) -> Iterator[pl.DataFrame]:
    return _frames(blocks, READING, names, ("value", "sigma"))


def _frames(
    blocks: Iterable[Rows], layout: np.dtype[np.void], names: Sequence[str], fields: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The first is empty, so that a table without rows still has its columns."""
    channels = pl.Series(names, dtype=pl.Enum(names))
    for rows in chain([np.empty(0, layout)], gathered(blocks, layout, _ROWS_AT_ONCE)):
        columns = {field: _FLAGS.gather(rows[field]) if field == "flags" else rows[field] for field in fields}
        leading = {"time": moments(rows["time"]), "channel": channels.gather(rows["channel"])}
        yield pl.DataFrame(leading | columns, nan_to_null=True)
