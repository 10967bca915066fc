"""MQTT messages to readings."""

import math
from collections.abc import Callable, MutableMapping, Sequence
from contextlib import suppress
from datetime import datetime
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from stillmark.config.sources import Format, Source
from stillmark.formats.checks import checked
from stillmark.formats.clocks import from_unix
from stillmark.formats.incoming import (
    MAX_FAULTS,
    MAX_PAYLOAD,
    MAX_REJECTS,
    GivenUp,
    Harvest,
    Incoming,
    Naming,
    Refusal,
    Turns,
)
from stillmark.readings import Batch, Message, Reason
from stillmark.times import micros, to_datetime
from stillmark.topics import matches

_MAX_CACHED_TOPICS, _MAX_CACHED_LENGTH = 100_000, 300

FORMATS: dict[Format, tuple[str, str]] = {
    "native": ("native", "{match}/{field}"),
    "json": ("json_paths", "{match}/{field}"),
    "campbell": ("campbell", "{station}/{table}/{field}"),
    "things-stack": ("things_stack", "{device}/{field}"),
    "chirpstack": ("chirpstack", "{eui}/{field}"),
    "senml": ("senml", "{station}/{field}"),
    "influx": ("influx", "{measurement}/{tags}/{field}"),
    "telegraf": ("telegraf", "{measurement}/{tags}/{field}"),
    "nmea": ("nmea", "{match}/{field}"),
    "rtklib": ("rtklib", "{match}/{field}"),
    "sparkplug": ("sparkplug", "{group}/{node}/{device}/{field}"),
}
"""Each format's module in `payloads`, imported only if a source needs it, and its default channel template."""


class _Single(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The commonest message by far, which skips the general reader."""

    time: str | int | float
    value: float
    sigma: float = math.nan


class _Route(NamedTuple):
    single: str | None
    """The channel of a `_Single`, if the topic can carry one."""
    source: Source
    read: Callable[[Incoming], None]
    template: str
    naming: Naming


class Decoder:
    """Gives each message to the first source whose filter matches its topic.

    `memory` holds what must outlive a restart, such as GNSS origins. Its values are plain JSON, and a key
    is assigned anew whenever its value changes.

    >>> from stillmark.config.sources import DEFAULT_SOURCE
    >>> batch = Decoder([DEFAULT_SOURCE], {}).decode([Message("sensors/dam/crest", b"20.1", arrival=0)])
    >>> batch.names, batch.rows["value"].tolist()
    (['dam/crest'], [20.1])
    """

    def __init__(self, sources: Sequence[Source], memory: MutableMapping[str, Any]) -> None:
        self.topics = tuple(dict.fromkeys(source.topic for source in sources))
        self._readers = [
            (source, import_module(f"stillmark.formats.payloads.{FORMATS[source.format][0]}").read)
            for source in sources
        ]
        self._memory = memory
        self._turns: Turns = {}
        self._routes: dict[str, _Route] = {}
        self._requests: list[tuple[str, bytes]] = []

    def take_requests(self) -> list[tuple[str, bytes]]:
        """The topics and payloads that the messages so far call for, to be published at QoS 0."""
        requests, self._requests = self._requests, []
        return requests

    def decode(self, messages: Sequence[Message]) -> Batch:
        """Never raises: whatever gives no reading is among the batch's rejects."""
        harvest = Harvest(requests=self._requests)
        add_reading, add_origin, known_route = (
            harvest.readings.append,
            harvest.origins.append,
            self._routes.get,
        )
        decode_single, from_iso = msgspec.json.Decoder(_Single | float).decode, datetime.fromisoformat
        epoch = to_datetime(0)
        microsecond = epoch.resolution
        for message in messages:
            route = known_route(message.topic) or self._route(message.topic)
            if route and route.single and len(message.payload) < 256:
                try:
                    single = decode_single(message.payload)
                    if isinstance(single, float):
                        if message.retained or route.source.time:
                            raise ValueError
                        single, time = _Single(0, single), message.arrival
                    elif not isinstance(stamp := single.time, str):
                        time = from_unix(stamp, route.source.time_unit)
                    elif (moment := from_iso(stamp)).tzinfo:
                        time = (moment - epoch) // microsecond
                    elif route.source.timezone == "UTC" and "-" in stamp:
                        time = micros(moment)
                    else:
                        raise ValueError
                except ValueError:
                    pass  # The general reader takes it, or says what is wrong with it.
                else:
                    add_reading((route.single, time, single.value, single.sigma))
                    add_origin(message)
                    continue
            self._read(message, route, harvest)
        batch = Batch.of(harvest.readings, harvest.rejects)
        batch.units, batch.other_units = harvest.units, harvest.other_units
        return checked(
            batch, lambda index: (harvest.origins[index].topic[:1000], harvest.origins[index].payload)
        )

    def _read(self, message: Message, route: _Route | None, harvest: Harvest) -> None:
        if route is None:
            harvest.reject(message, Reason.NOT_SUBSCRIBED, "the topic matches no source")
            return
        if len(message.payload) > MAX_PAYLOAD:
            harvest.reject(message, Reason.TOO_LARGE, f"the payload is over {MAX_PAYLOAD >> 20} MiB")
            return
        before = len(harvest.readings)
        incoming = Incoming(
            message, route.source, route.template, route.naming, harvest, self._memory, self._turns
        )
        with suppress(GivenUp), incoming.item:
            if not message.payload.strip():
                raise Refusal(Reason.MALFORMED, "the payload is empty")
            route.read(incoming)
        if incoming.refused > MAX_FAULTS:
            harvest.reject(
                message, Reason.TOO_LARGE, f"after {MAX_FAULTS} bad items, the rest was left unread"
            )
        elif incoming.refused > MAX_REJECTS:
            more = incoming.refused - MAX_REJECTS
            harvest.reject(
                message, harvest.rejects[-1].reason, f"{more} more items of this message gave no reading"
            )
        elif len(harvest.readings) == before and not incoming.refused and incoming.expects_readings:
            harvest.reject(message, Reason.NOT_A_NUMBER, "the message holds no number to read")

    def _route(self, topic: str) -> _Route | None:
        for source, read in self._readers:
            if matches(source.topic, topic):
                template, naming = source.channel or FORMATS[source.format][1], Naming(source.topic, topic)
                route = _Route(_single_channel(source, template, naming), source, read, template, naming)
                if len(self._routes) >= _MAX_CACHED_TOPICS:
                    self._routes.clear()
                if len(topic) <= _MAX_CACHED_LENGTH:
                    self._routes[topic] = route
                return route
        return None


def _single_channel(source: Source, template: str, naming: Naming) -> str | None:
    if source.format != "native" or source.time not in (None, "time"):
        return None
    try:
        return naming.fill(template, "", lambda _: None)
    except Refusal:
        return None
