"""What the tracker gives out."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, Self

from stillmark.arrays import Floats, Ints
from stillmark.flags import Flag
from stillmark.times import to_datetime

COLUMNS = (
    "estimate", "sigma", "rate", "rate_sigma", "weight", "acceleration", "acceleration_sigma", "noise",
)  # fmt: skip
ALL_COLUMNS = (*COLUMNS, "cycle", "proven_rate", "proven_acceleration")
"""With those that only the daemon reads."""
WARMING_UP, BLUNDER, STUCK = Flag.WARMING_UP.value, Flag.BLUNDER.value, Flag.STUCK.value
JUMP_SUSPECTED, JUMP = Flag.JUMP_SUSPECTED.value, Flag.JUMP.value

EVENT_FIELDS = {
    "jump_suspected": ("size",),
    "jump": ("size", "sigma", "before", "after"),
    "jump_withdrawn": ("size",),
    "rate_change": ("before", "after", "sigma"),
    "noise_change": ("before", "after"),
    "stuck": ("value",),
}
"""The numbers of each kind of event. Each also has an onset."""
SUSPECTED, JUMPED, WITHDRAWN, RATE_CHANGED, NOISE_CHANGED, GOT_STUCK = range(len(EVENT_FIELDS))
EVENT_COLUMNS = 7
"""The reading's index, the kind, the onset and four numbers."""
_KINDS = tuple(EVENT_FIELDS)


class TrackerEvent(NamedTuple):
    kind: str
    """jump_suspected, jump, jump_withdrawn, rate_change, noise_change or stuck."""
    time: datetime
    """Of the reading that decided it."""
    onset: datetime
    """Of the first reading after the change."""
    fields: Mapping[str, float]
    """For a jump: its size and sigma, and the signal before and after."""


class Estimate(NamedTuple):
    estimate: float
    """The noise-free signal, cycles included."""
    sigma: float
    rate: float
    """Units a day, without the cycles."""
    rate_sigma: float
    weight: float
    """From 0 to 1; near 0 for a blunder."""
    acceleration: float
    """Units a day²."""
    acceleration_sigma: float
    noise: float
    """The sigma of one reading."""
    flags: tuple[str, ...]
    events: tuple[TrackerEvent, ...]


class Estimates(NamedTuple):
    """As `Estimate`, with an array of shape (n,) for each number."""

    estimate: Floats
    sigma: Floats
    rate: Floats
    rate_sigma: Floats
    weight: Floats
    acceleration: Floats
    acceleration_sigma: Floats
    noise: Floats
    flags: Ints
    """The bits of `stillmark.flags.Flag`."""
    events: tuple[TrackerEvent, ...]


class Finding(NamedTuple):
    """An event as the kernel reports it."""

    row: int
    """The index of the reading that decided it."""
    kind: str
    onset: int
    fields: dict[str, float]

    @classmethod
    def of(cls, columns: list[float]) -> Self:
        row, code, onset, *numbers = columns
        kind = _KINDS[int(code)]
        return cls(int(row), kind, int(onset), dict(zip(EVENT_FIELDS[kind], numbers, strict=False)))

    def event(self, time: int) -> TrackerEvent:
        return TrackerEvent(self.kind, to_datetime(time), to_datetime(self.onset), self.fields)
