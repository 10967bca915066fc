"""What a payload's reader works with: the message, its source's settings, and where readings go."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from types import TracebackType
from typing import Any

import msgspec
import numpy as np

from stillmark.config.sources import GPS, PLACEHOLDER, TOPIC_LEVEL, Source
from stillmark.formats import clocks
from stillmark.formats.checks import EARLIEST, LATEST, OUTSIDE_THE_YEARS, clip, quoted
from stillmark.readings import Message, Reading, Reason, Reject
from stillmark.times import SECOND, micros
from stillmark.topics import MAX_NAME_LENGTH, channel_name

MAX_PAYLOAD = 4 * 2**20
MAX_DEPTH = 32
MAX_REJECTS = 100
"""For one message. The rest are summed up in one more."""
MAX_FAULTS = 50_000
"""For one message. The rest of it is then left unread, so that it cannot hold up the others."""
MAX_REMEMBERED = 20_000
"""Entries in the decoder's memory: about one for each GNSS station and Sparkplug device."""
CLOCK_ERROR = 300 * SECOND
"""How far from its arrival the time of a reading sent at once may lie."""

_NUMBER = re.compile(
    r"\s*[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)\s*", re.IGNORECASE | re.ASCII
)
_MAX_CLOCKS = 250_000

Lookup = Callable[[str], object]
Turns = dict[tuple[str, str], tuple[int, bool]]
"""By topic and series: the last local time seen in a repeated hour, and whether the clock had turned back."""


class Refusal(Exception):
    """Raised by a reader to give up on the message or, inside `with incoming.item`, on that item alone."""

    def __init__(self, reason: Reason, detail: str, channel: str = "", time: int | None = None) -> None:
        self.reason, self.detail, self.channel, self.time = reason, detail, channel, time


class GivenUp(Exception):
    """The message has too many faults to read on."""


def as_number(value: object) -> float | None:
    """A JSON number or a text that spells one; None for anything else."""
    if type(value) is float:
        return value
    if type(value) is int:
        return float(value) if value.bit_length() < 1000 else math.inf
    if isinstance(value, str) and len(value) < 100 and _NUMBER.fullmatch(value):
        return float(value)
    return None


def load_json(text: bytes | str) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            # Many stations write NaN, which JSON forbids. That must not cost the values beside it.
            return json.loads(text if isinstance(text, str) else text.decode("utf-8-sig").rstrip("\0"))
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise Refusal(Reason.MALFORMED, f"not JSON in UTF-8: {error}") from None


def leaves(tree: object, path: str = "", depth: int = 0) -> Iterator[tuple[str, object]]:
    """
    >>> list(leaves({"tilt": {"x": 1}, "chain": [2, 3]}))
    [('tilt.x', 1), ('chain.0', 2), ('chain.1', 3)]
    """
    if not isinstance(tree, dict | list):
        yield path, tree
        return
    if depth >= MAX_DEPTH:
        raise _too_deep()
    for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
        name = clip(f"{path}.{key}" if depth else str(key))
        if isinstance(branch, dict | list):
            yield from leaves(branch, name, depth + 1)
        else:
            yield name, branch


def _too_deep() -> Refusal:
    return Refusal(Reason.TOO_LARGE, f"nested deeper than {MAX_DEPTH} levels")


def remember(memory: MutableMapping[str, Any], key: str, value: object) -> None:
    if key not in memory and len(memory) >= MAX_REMEMBERED:
        raise Refusal(Reason.TOO_MANY_CHANNELS, f"more than {MAX_REMEMBERED} stations need remembering")
    if memory.get(key) != value:
        memory[key] = value


@dataclass
class Harvest:
    """What the messages so far have given."""

    readings: list[Reading] = field(default_factory=list)
    origins: list[Message] = field(default_factory=list)
    """The message of each reading."""
    rejects: list[Reject] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    other_units: dict[tuple[str, int, float], str] = field(default_factory=dict)
    requests: list[tuple[str, bytes]] = field(default_factory=list)

    def reject(
        self, message: Message, reason: Reason, detail: str, channel: str = "", time: int | None = None
    ) -> None:
        channel = channel_name(channel[:MAX_NAME_LENGTH])
        time = time if time is not None and EARLIEST <= time < LATEST else None
        detail = detail[:400].encode(errors="replace").decode()
        self.rejects.append(Reject(reason, detail, message.topic[:1000], channel, time, message.payload))


class Naming:
    """Fills channel templates for one topic."""

    __slots__ = ("_topic", "match")  # one is kept for every topic

    def __init__(self, pattern: str, topic: str) -> None:
        self._topic, levels, filters = topic, topic.split("/"), pattern.split("/")
        matched = [level for level, wanted in zip(levels, filters, strict=False) if wanted == "+"]
        if filters[-1] == "#":
            matched += levels[len(filters) - 1 :]
        self.match = clip("/".join(matched) if "+" in filters or "#" in filters else topic)

    def fill(self, template: str, field: str, lookup: Lookup) -> str:
        """A level of the template that comes out empty is left out."""
        levels = []
        for parts in _parsed(template):
            level = parts[0]
            for index in range(1, len(parts), 2):
                name = parts[index]
                level += (field if name == "field" else self._value(name, lookup)) + parts[index + 1]
            if level:
                levels.append(level)
        return clip("/".join(levels))

    def _value(self, name: str, lookup: Lookup) -> str:
        if name in ("match", "topic"):
            return self.match if name == "match" else clip(self._topic)
        value: object
        if name.startswith("topic[") and (found := TOPIC_LEVEL.fullmatch(name)):
            index, levels = int(found[1]), self._topic.split("/")
            value = levels[index] if -len(levels) <= index < len(levels) else None
        else:
            value = lookup(name)
        if not isinstance(value, str | int | float):
            raise Refusal(Reason.BAD_NAME, f"the channel template needs {{{name}}}, which the message lacks")
        return clip(str(value))


@cache
def _parsed(template: str) -> list[list[str]]:
    """For each level, literal text and placeholders' names in turn."""
    return [PLACEHOLDER.split(level) for level in re.split(r"/(?![^{]*\})", template)]


_NO_LABELS: Mapping[str, object] = {}


class Incoming(AbstractContextManager[None]):
    """One message on its way through a reader."""

    def __init__(
        self, message: Message, source: Source, template: str, naming: Naming, harvest: Harvest,
        memory: MutableMapping[str, Any], turns: Turns,
    ) -> None:  # fmt: skip
        self.message, self.source, self.naming, self.memory = message, source, naming, memory
        self._template, self._harvest, self._turns = template, harvest, turns
        self.refused = 0
        self.expects_readings = True
        """A reader clears this for a message that rightly holds none, such as a header."""

    @property
    def item(self) -> AbstractContextManager[None]:
        """Whatever goes wrong inside `with incoming.item` becomes a reject, and costs that item alone."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if error is None or isinstance(error, GivenUp):
            return False
        if isinstance(error, Refusal):
            self.reject(error.reason, error.detail, error.channel, error.time)
        elif isinstance(error, KeyError):
            self.reject(Reason.MALFORMED, f"not in the {self.source.format} format: {error} is missing")
        elif isinstance(error, Exception):
            # Readers take the shape of their format for granted, and any other shape ends up here.
            self.reject(Reason.MALFORMED, f"not in the {self.source.format} format: {error}")
        return isinstance(error, Exception)

    @property
    def labels(self) -> list[str]:
        """The fields that name the channel, and so are no readings."""
        return PLACEHOLDER.findall(self._template) if self.source.format == "json" else []

    def json(self) -> Any:
        return load_json(self.message.payload)

    def lines(self) -> list[str]:
        return self.message.payload.decode("utf-8-sig", "replace").replace("\r", "\n").split("\n")

    def channel(self, field: str, lookup: Lookup = _NO_LABELS.get, template: str | None = None) -> str:
        return self.naming.fill(template or self._template, field, lookup)

    def add(self, channel: str, time: int, value: object, sigma: object = None, unit: object = None) -> None:
        number = as_number(value)
        if number is None:
            detail = "the value is null" if value is None else f"{quoted(value)} is not a number"
            self.reject(Reason.NOT_A_NUMBER, detail, channel, time)
            return
        self._harvest.readings.append((channel, time, number, as_number(sigma) or math.nan))
        self._harvest.origins.append(self.message)
        if isinstance(unit, str) and unit.strip() and self._harvest.units.setdefault(channel, unit) != unit:
            self._harvest.other_units[channel, time, number] = unit

    def add_field(self, field: str, time: int, value: object, lookup: Lookup, unit: object = None) -> None:
        """Add one of a record's fields, unless it is a text or a flag: those are no readings, and no faults."""
        if value is None or as_number(value) is not None:
            self.add(self.channel(field, lookup), time, value, unit=unit)

    def request(self, topic: str, payload: bytes) -> None:
        """Have a message published to the station."""
        self._harvest.requests.append((topic, payload))

    def reject(self, reason: Reason, detail: str, channel: str = "", time: int | None = None) -> None:
        self.refused += 1
        if self.refused > MAX_FAULTS:
            raise GivenUp
        if self.refused <= MAX_REJECTS:
            self._harvest.reject(self.message, reason, detail, channel, time)

    def arrival(self, channel: str = "") -> int:
        """The time of a reading that states none."""
        if self.message.retained:
            raise Refusal(
                Reason.RETAINED, "a retained message without its own time is no new reading", channel
            )
        return self.message.arrival

    def time(self, stamp: object, series: str = "") -> int:
        """An ISO 8601 or Unix time. `series` tells apart the clocks that share a topic."""
        try:
            if (number := stamp if type(stamp) is int else _unix_number(stamp)) is not None:
                return clocks.from_unix(number, self.source.time_unit)
            if not isinstance(stamp, str):
                raise TypeError
            moment = datetime.fromisoformat(
                stamp.strip().upper().removesuffix(" UTC") + "Z" * stamp.endswith(" UTC")
            )
        except (ValueError, TypeError) as error:
            why = OUTSIDE_THE_YEARS if str(error) == OUTSIDE_THE_YEARS else "write ISO 8601 or a Unix number"
            raise Refusal(Reason.BAD_TIME, f"{quoted(stamp)} is no time: {why}") from None
        if not EARLIEST <= (time := micros(moment)) < LATEST:
            raise Refusal(Reason.BAD_TIME, f"{quoted(stamp)} is no time: {OUTSIDE_THE_YEARS}")
        return time if moment.tzinfo else self._from_local(time, series)

    def _from_local(self, local: int, series: str) -> int:
        timezone = self.source.timezone
        if timezone == "UTC":
            return local
        if timezone == GPS:
            return int(clocks.from_gps(np.array(local)))
        first, second = clocks.passes(local, timezone)
        if first > second:
            raise Refusal(Reason.BAD_TIME, clocks.skipped(timezone))
        if first == second:
            return first
        # The repeated hour. The arrival settles it for a fresh reading, and the order for a delayed one.
        key = clip(self.message.topic), series
        delay = self.message.arrival - second
        turned = delay >= -CLOCK_ERROR and (
            delay <= CLOCK_ERROR or clocks.has_turned_back(local, *self._turns.get(key, (None, False)))
        )
        if len(self._turns) >= _MAX_CLOCKS:
            self._turns.clear()
        self._turns[key] = local, turned
        return second if turned else first


def _unix_number(stamp: object) -> float | None:
    if isinstance(stamp, str) and stamp.isascii() and stamp.isdigit() and len(stamp) < 30:
        return None if len(stamp) == len("20270102") else int(stamp)
    return as_number(stamp)
