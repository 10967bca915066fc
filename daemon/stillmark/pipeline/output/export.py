"""Writes `estimates.csv` and `events.jsonl`, for `replay` and `export` alike."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from msgspec import json

from stillmark.arrays import Rows, gathered, joined
from stillmark.engine.blunders import is_blunder
from stillmark.engine.events import Alarm, Event, Forecast, Jump
from stillmark.engine.records import ESTIMATE
from stillmark.errors import InputError
from stillmark.flags import Flag
from stillmark.formats.writing import moments, write_csv
from stillmark.pipeline.announcing.records import FLAG_WORDS, LEADING, further_fields
from stillmark.pipeline.results import Results
from stillmark.readings import READING, Reject
from stillmark.store.store import Store
from stillmark.times import iso

ESTIMATES, EVENTS, READINGS, REJECTS = "estimates.csv", "events.jsonl", "readings.csv", "rejects.csv"
MISDATED = "misdated.csv"
_ROWS_AT_ONCE = 32_000
_DOUBTED = np.dtype([("flags", "u4"), ("time", "i8"), ("value", "f8")])
_FLAGS = pl.Series([None, *FLAG_WORDS[1:]], dtype=pl.Enum(FLAG_WORDS[1:]))
_encode_lines = json.Encoder().encode_lines


class Summary(NamedTuple):
    channel: str
    unit: str
    first_forecast: int | None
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


def write_results(results: Results, folder: Path) -> list[Summary]:
    blocks = (rows for channel in results.channels() for rows in results.store.estimates.blocks(channel))
    return write_as_they_come(blocks, results, folder)


def write_as_they_come(
    blocks: Iterable[Rows], results: Results, folder: Path, *, header: bool = True
) -> list[Summary]:
    """Each block is of one channel. The store need not be complete until the last has been taken."""
    store, blunders, jumps, alarms = results.store, Counter[int](), Counter[int](), Counter[int]()
    readings, firsts, doubted = Counter[int](), dict[int, int](), defaultdict[int, list[Rows]](list)

    forecasts: dict[int, int | None] = {}

    def counted() -> Iterator[Rows]:
        for rows in blocks:
            channel = int(rows["channel"][0])
            firsts.setdefault(channel, int(rows["time"][0]))
            readings[channel] += len(rows)
            doubted[channel].append(_doubted(rows))
            yield rows

    (folder / ESTIMATES).unlink(missing_ok=True)  # ext4 would flush a file that is written over
    with (folder / ESTIMATES).open("wb") as file:
        further = further_fields(results.plan.site)
        write_estimates(counted(), store.channels.names, further, file, header=header)
    with (folder / EVENTS).open("wb") as file:
        for name in results.names():
            events, node = results.events_of(name), store.channels.ids.get(name, -1)
            write_events(events, file)
            steps = [event for event in events if isinstance(event, Jump)]
            jumps[node] = len(steps)
            alarms[node] = sum(isinstance(event, Alarm) and event.previous == "normal" for event in events)
            forecasts[node] = next((event.time for event in events if isinstance(event, Forecast)), None)
            blunders[node] = int(is_blunder(joined(doubted[node], _DOUBTED), steps).sum())
    return [
        Summary(
            store.channels.names[channel],
            results.unit(channel),
            forecasts.get(channel),
            *(counts[channel] for counts in (readings, blunders, jumps, alarms, firsts)),
            *store.estimates.latest[channel][["time", "estimate", "sigma", "rate"]].item(),
        )
        for channel in firsts
    ]


def _doubted(rows: Rows) -> Rows:
    """The blunders, of which a later jump may redeem some."""
    return rows.compress(rows["flags"] & Flag.BLUNDER.value)[["flags", "time", "value"]].astype(_DOUBTED)


def write_estimates(
    blocks: Iterable[Rows],
    names: Sequence[str],
    further: tuple[str, ...],
    file: BinaryIO,
    *,
    header: bool = True,
) -> None:
    """A second thread spells out the rows, while this one fetches or works out the next."""
    pieces = gathered(blocks, ESTIMATE, _ROWS_AT_ONCE)
    first = next(pieces, np.empty(0, ESTIMATE))  # Working it out may add names.
    frame = _framer(names, (*LEADING, "flags", *further))

    def write(rows: Rows, header: bool = False) -> None:
        write_csv([frame(rows)], file, header=header)

    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write, first, header)
        for rows in pieces:
            writing.result()
            writing = writer.submit(write, rows)
        writing.result()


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
    return map(_framer(names, fields), chain([np.empty(0, layout)], gathered(blocks, layout, _ROWS_AT_ONCE)))


def _framer(names: Sequence[str], fields: Sequence[str]) -> Callable[[Rows], pl.DataFrame]:
    channels = pl.Series(names, dtype=pl.Enum(names))

    def frame(rows: Rows) -> pl.DataFrame:
        columns = {field: _FLAGS.gather(rows[field]) if field == "flags" else rows[field] for field in fields}
        leading = {"time": moments(rows["time"]), "channel": channels.gather(rows["channel"])}
        return pl.DataFrame(leading | columns, nan_to_null=True)

    return frame
