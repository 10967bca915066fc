"""What stations send, once decoded: readings, and rejects for whatever gave none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np

from stillmark.arrays import Rows

READING = np.dtype([("channel", "<i8"), ("time", "<i8"), ("value", "<f8"), ("sigma", "<f8")])
"""`sigma` is NaN unless the station stated one. This layout is part of the store's format."""

Reading = tuple[str, int, float, float]
"""Channel, time, value and sigma. A plain tuple, since one is made for every message."""

MAX_MAGNITUDE = 1e30
"""No sensor reads this much; loggers write such numbers to mark a fault."""


class Message(NamedTuple):
    topic: str
    payload: bytes
    arrival: int
    retained: bool = False


class Reason(StrEnum):
    """Why something gave no reading. A closed set, since it labels a metric."""

    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    BAD_TIME = "bad_time"
    BAD_NAME = "bad_name"
    NOT_A_NUMBER = "not_a_number"
    OUT_OF_RANGE = "out_of_range"
    SENTINEL = "sentinel"
    MARKED_INVALID = "marked_invalid"
    MISSING_INPUT = "missing_input"
    RETAINED = "retained"
    FUTURE = "future"
    MISDATED = "misdated"
    UNDATED = "undated"
    OTHER_UNIT = "other_unit"
    CONFLICT = "conflict"
    TOO_MANY_CHANNELS = "too_many_channels"
    NOT_SUBSCRIBED = "not_subscribed"


class Reject(NamedTuple):
    reason: Reason
    detail: str
    """The cause, in words that say what to change."""
    source: str = ""
    """The topic, or the file and line."""
    channel: str = ""
    time: int | None = None
    payload: bytes = b""


@dataclass(eq=False)
class Batch:
    """Readings of any channels in any order. The `channel` column indexes `names`."""

    names: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=lambda: np.empty(0, READING))
    rejects: list[Reject] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    """Units that the source itself states, by channel."""
    other_units: dict[tuple[str, int, float], str] = field(default_factory=dict)
    """By channel, time and value: the unit of each reading that states another than `units` has."""

    @classmethod
    def of(cls, readings: Sequence[Reading], rejects: Sequence[Reject] = ()) -> Self:
        index: dict[str, int] = {}
        rows = np.empty(len(readings), READING)
        if readings:
            names, rows["time"], rows["value"], rows["sigma"] = zip(*readings, strict=True)
            rows["channel"] = [index.setdefault(name, len(index)) for name in names]
        return cls(list(index), rows, list(rejects))

    def renamed(self, names: Mapping[str, str]) -> Self:
        index = {
            name: i for i, name in enumerate(dict.fromkeys(names.get(name, name) for name in self.names))
        }
        rows = self.rows.copy()
        rows["channel"] = np.array([index[names.get(name, name)] for name in self.names], np.int64)[
            rows["channel"]
        ]
        units = {names.get(name, name): unit for name, unit in self.units.items()}
        others = {(names.get(name, name), t, v): unit for (name, t, v), unit in self.other_units.items()}
        return replace(self, names=list(index), rows=rows, units=units, other_units=others)
