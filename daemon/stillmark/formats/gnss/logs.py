"""RTKLIB and NMEA files."""

import re
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from datetime import datetime, time
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from stillmark.arrays import Floats, Rows
from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.checks import checked
from stillmark.formats.gnss import nmea, rtklib
from stillmark.formats.gnss.positions import (
    AXES,
    EPOCH,
    OTHER_COORDINATES,
    POOREST,
    Grade,
    displacements,
    left_out,
    origin_key,
)
from stillmark.formats.part import Part, line_blocks
from stillmark.readings import READING, Batch, Reason, Reject
from stillmark.times import micros

_EPOCHS_AT_A_TIME = 100_000
_ANOTHER_STATION = 500.0
"""Metres from the stored origin."""


class Log(Part):
    """A file of solutions. Its own batches hold the coordinates as read, which serve to compare files."""

    def __init__(self, path: Path, read: Callable[[], tuple[Rows, list[Reject]]]) -> None:
        super().__init__(
            path, lambda: iter([(as_batch(path, self.content[0], self.content[0]["position"]), 1.0)])
        )
        self._read = read

    @cached_property
    def content(self) -> tuple[Rows, list[Reject]]:
        return self._read()


def open_rtklib(path: Path, head: Sequence[str], settings: FileSettings) -> Log | None:
    if not any(rtklib.COLUMN_HEADER.match(line) for line in head):
        if re.match(r"(\d{4}/\d\d/\d\d [\d:.]+|\d{4} +\d+\.\d+)( +-?\d+\.\d{4,}){3} +[1-6] +\d+ ", head[0]):
            raise InputError(
                f"{path} looks like RTKLIB solutions without the header that names their time and layout"
            )
        return None

    def read() -> tuple[Rows, list[Reject]]:
        header, blocks, rejects = rtklib.Header(), [np.empty(0, EPOCH)], []
        for first, lines, _ in line_blocks(path, settings):
            for epochs, bad in rtklib.parse(lines, first, header):
                blocks.append(epochs)
                rejects += [
                    Reject(Reason.MALFORMED, "not a whole solution", f"{path}, line {n}") for n in bad
                ]
        return np.concatenate(blocks), rejects

    return Log(path, read)


def open_nmea(path: Path, head: Sequence[str], settings: FileSettings) -> Log | None:
    if not any(re.search(r"\$[A-Z]{5},[^$*]{0,200}\*[0-9A-Fa-f]{2}\s*$", line[-300:]) for line in head):
        return None

    def read() -> tuple[Rows, list[Reject]]:
        sentences = nmea.Sentences()
        for first, lines, _ in line_blocks(path, settings):
            sentences.read(lines, first)
        if not (sentences.fixes or sentences.no_fix or sentences.faults):
            raise InputError(f"{path} is an NMEA log without the GGA sentences that hold positions")
        if sentences.fixes and not sentences.dates and not settings.date:
            raise InputError(f"{path} has no RMC or ZDA sentence to give the date: set `date` under [files]")
        rejects = [Reject(Reason.MALFORMED, why, f"{path}, line {n}") for n, why in sentences.faults]
        rejects += [
            Reject(Reason.MARKED_INVALID, left_out(Grade.NONE), f"{path}, line {n}") for n in sentences.no_fix
        ]
        return sentences.epochs(
            micros(datetime.combine(settings.date, time())) if settings.date else 0
        ), rejects

    return Log(path, read)


def locate(
    logs: Sequence[Log], station: str, settings: FileSettings, memory: MutableMapping[str, Any]
) -> Iterator[tuple[Log, Batch]]:
    """One station's logs as east, north and up. Only its best kind of solution is kept, unless set otherwise."""
    key = origin_key(station)
    grades = [log.content[0]["grade"].min(initial=Grade.CODE) for log in logs]
    best = min([*grades, memory.get(key, {}).get("grade", Grade.CODE)])
    poorest = POOREST[settings.solutions] if settings.solutions else best
    for log in sorted(logs, key=lambda log: log.content[0]["time"].min(initial=2**62)):
        epochs, rejects = log.content
        accepted = epochs["grade"] <= poorest
        yield log, Batch(rejects=rejects + [_reject(log, e, left_out(e["grade"])) for e in epochs[~accepted]])
        if not len(epochs := epochs[accepted]):
            continue
        had_origin = key in memory and memory[key]["origin"] and not settings.origin
        local, fitting = displacements(epochs, key, settings.origin, memory)
        if not fitting.all():
            raise InputError(f"{log.path}: {OTHER_COORDINATES}")
        if had_origin and (distance := np.linalg.norm(local, axis=1).min()) > _ANOTHER_STATION:
            raise InputError(
                f"{log.path} lies {distance:.0f} m from the station whose history it would continue: "
                "read each station by itself, and name it with `station` under [files]"
            )
        for start in range(0, len(epochs), _EPOCHS_AT_A_TIME):
            some = slice(start, start + _EPOCHS_AT_A_TIME)
            yield log, as_batch(log.path, epochs[some], local[some])


def _reject(log: Log, epoch: np.void, detail: str) -> Reject:
    return Reject(Reason.MARKED_INVALID, detail, f"{log.path}, line {epoch['line']}", time=int(epoch["time"]))


def as_batch(path: Path, epochs: Rows, local: Floats, rejects: Sequence[Reject] = ()) -> Batch:
    rows = np.empty((len(epochs), 3), READING)
    rows["channel"], rows["time"], rows["value"], rows["sigma"] = (
        range(3),
        epochs["time"][:, None],
        local,
        epochs["sigma"],
    )
    batch = Batch(list(AXES), rows.ravel(), list(rejects), dict.fromkeys(AXES, "m"))
    return checked(batch, lambda index: (f"{path}, line {epochs['line'][index // 3]}", b""))
