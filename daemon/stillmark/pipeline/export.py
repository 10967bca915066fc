"""Writes `estimates.csv` and `events.jsonl`, for `replay` and `export` alike."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
from msgspec import json

from stillmark.arrays import Rows, gathered
from stillmark.engine.blunders import is_blunder
from stillmark.engine.events import Alarm, Jump
from stillmark.engine.records import ESTIMATE
from stillmark.errors import InputError
from stillmark.pipeline.records import FLAG_WORDS, LEADING, further_fields
from stillmark.pipeline.results import Results
from stillmark.readings import READING, Reject
from stillmark.store.store import Store
from stillmark.times import SECOND, iso

ESTIMATES, EVENTS, READINGS, REJECTS = "estimates.csv", "events.jsonl", "readings.csv", "rejects.csv"
_ROWS_AT_ONCE = 65_536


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
        for node in results.nodes():
            events = results.events(node)
            file.write(json.Encoder().encode_lines(event.record() for event in events))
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
    if header:
        file.write(",".join(("time", "channel", *LEADING, "flags", *further)).encode() + b"\n")
    channels = pl.Series([as_text(name) for name in names])
    flags = pl.Series([word or None for word in FLAG_WORDS])
    for rows in gathered(blocks, ESTIMATE, _ROWS_AT_ONCE):
        columns = {
            "time": _times(rows),
            "channel": channels.gather(rows["channel"]),
            **{field: rows[field] for field in LEADING},
            "flags": flags.gather(rows["flags"]),
            **{field: rows[field] for field in further},
        }
        pl.DataFrame(columns, nan_to_null=True).write_csv(file, include_header=False)


def write_readings(store: Store, folder: Path) -> None:
    """Raw, with those that the settings or a person left out. `replay` and `import` read this file."""
    names = pl.Series([as_text(name) for name in store.channels.names])
    blocks = (
        rows for name in sorted(store.measured()) for rows in store.readings.blocks(store.channels.ids[name])
    )
    with (folder / READINGS).open("wb") as file:
        file.write(b"time,channel,value,sigma\n")
        for rows in gathered(blocks, READING, _ROWS_AT_ONCE):
            columns = {
                "time": _times(rows),
                "channel": names.gather(rows["channel"]),
                "value": rows["value"],
                "sigma": rows["sigma"],
            }
            pl.DataFrame(columns, nan_to_null=True).write_csv(file, include_header=False)


def write_rejects(rejects: Sequence[Reject], folder: Path) -> None:
    (folder / REJECTS).unlink(missing_ok=True)
    if rejects:
        with (folder / REJECTS).open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
            table = csv.writer(file)
            table.writerow(("source", "channel", "time", "reason", "detail"))
            for r in rejects:
                time = "" if r.time is None else iso(r.time)
                table.writerow(map(as_text, (r.source, r.channel, time, r.reason, r.detail)))


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _times(rows: Rows) -> pl.Series:
    """Channels are often read at the same times, so each is spelled out once."""
    distinct, index = np.unique(rows["time"], return_inverse=True)
    moments = pl.Series(distinct).cast(pl.Datetime("us"))
    if not (distinct % SECOND).any():
        return moments.dt.to_string("%Y-%m-%dT%H:%M:%SZ").gather(index)
    texts = moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    return texts.str.replace(".000000Z", "Z", literal=True).gather(index)
