"""The outbox's entries as MQTT messages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import json

from stillmark.config.settings import Settings
from stillmark.pipeline.announcing.announcer import FRESH
from stillmark.pipeline.announcing.records import as_records, further_fields, unpack
from stillmark.service.clock import wall_clock
from stillmark.service.mqtt.packets import Outgoing
from stillmark.store.outbox import EVENTS, Outbox, OutboxEntry
from stillmark.store.store import Store

ARRAY_LENGTH = 40
"""Estimates to a message in batch mode: about 16 kB."""


@dataclass(slots=True, eq=False)
class Publication:
    """One entry on its way. A status message has no queue."""

    queue: str | None
    entry: int
    messages: list[Outgoing]
    then: Callable[[], None] | None = None
    sent: int = 0
    acknowledged: int = 0
    refused: bool = False
    too_large: bool = False
    breaks: int = 0
    """Connections that were lost while it was in flight."""
    lone_breaks: int = 0
    throttled: int = 0
    """How often its next message has lost a connection on its own, and been told to slow down."""
    fitted: object = None
    """The version of the size limits that its messages keep to."""
    weight: int = field(init=False)
    """About one for each estimate, however they are grouped."""
    is_event: bool = field(init=False)

    def __post_init__(self) -> None:
        _, payload, retained = self.messages[0]
        self.weight = len(self.messages) * (1 + len(payload) // 512)
        self.is_event = self.queue == EVENTS and not retained


class Settled(NamedTuple):
    """The entries that can leave the outbox."""

    delivered: list[tuple[str, int]]
    too_large: list[int]

    def remove_from(self, outbox: Outbox) -> None:
        outbox.remove(self.delivered)
        if self.too_large:
            outbox.set_aside(EVENTS, self.too_large, "it is larger than the broker allows", wall_clock())


def address(store: Store, settings: Settings, queue: str, after: int) -> list[Publication]:
    """The queue's next entries, as messages."""
    publications, size = [], 0
    for entry in store.outbox.after(queue, after):
        messages = list(_messages(entry, queue, settings, store.channels.names))
        publications.append(Publication(queue, entry.id, messages))
        if (size := size + len(entry.body)) > 1_000_000:
            break
    return publications


def _messages(entry: OutboxEntry, queue: str, settings: Settings, names: Sequence[str]) -> Iterator[Outgoing]:
    prefix = settings.mqtt.prefix
    if queue == EVENTS:
        yield f"{prefix}/{entry.subject}", entry.body, entry.subject.startswith("alarm/")
        return
    records = as_records(unpack(entry.body), names, further_fields(settings))
    if settings.mqtt.publish == "batch":
        for start in range(0, len(records), ARRAY_LENGTH):
            yield f"{prefix}/estimates", json.encode(records[start : start + ARRAY_LENGTH]), False
    else:
        # A late reading's estimate must not replace the newest one that the broker retains.
        retain = entry.subject == FRESH
        for record in records:
            yield f"{prefix}/estimate/{record.channel}", json.encode(record), retain
