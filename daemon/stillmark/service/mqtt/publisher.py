"""Carries the outbox to the broker. An entry is delivered once the broker has acknowledged all its messages."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from time import monotonic

import structlog
from msgspec import json

from stillmark.config.settings import Settings
from stillmark.pipeline.announcer import FRESH
from stillmark.pipeline.records import as_records, further_fields, unpack
from stillmark.service.mqtt.wire import Wire
from stillmark.store.outbox import ESTIMATES, EVENTS, OutboxEntry
from stillmark.store.store import Store

log = structlog.get_logger()
QUEUES = (EVENTS, ESTIMATES)
"""Events overtake any backlog of estimates."""
ENOUGH_IN_HAND = 4_000
ARRAY_LENGTH = 40
"""Estimates to a message in batch mode: about 16 kB, which any broker takes."""
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 30.0
"""Seconds until events that the broker refused are offered again."""
Outgoing = tuple[str, bytes, bool]
"""A topic, a payload, and whether to retain it."""


@dataclass(slots=True)
class Delivery:
    queue: str | None
    entry: int
    messages: list[Outgoing]
    sent: int = 0
    acknowledged: int = 0
    refused: bool = False
    then: Callable[[], None] | None = None


def address(store: Store, settings: Settings, queue: str, after: int) -> list[Delivery]:
    """The queue's next entries, as messages."""
    deliveries, size = [], 0
    for entry in store.outbox.after(queue, after):
        messages = list(_messages(entry, queue, settings, store.channels.names))
        deliveries.append(Delivery(queue, entry.id, messages))
        if (size := size + len(entry.body)) > 1_000_000:
            break
    return deliveries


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


class Publisher:
    def __init__(self, on_hunger: Callable[[], None]) -> None:
        self._on_hunger = on_hunger
        self._wire: Wire | None = None
        self._queues: dict[str | None, deque[Delivery]] = {queue: deque() for queue in (None, *QUEUES)}
        self._in_flight: dict[int, Delivery] = {}
        self._in_hand = dict.fromkeys(self._queues, 0)
        self._cursors = dict.fromkeys(QUEUES, 0)
        self._delivered: list[tuple[str, int]] = []
        self._retry_at, self._pause = inf, FIRST_PAUSE
        self.published = self.refused = 0

    @property
    def idle(self) -> bool:
        return not self._in_flight and not any(self._queues.values())

    def wanted(self) -> dict[str, int]:
        """The queues that could take more, each with the last entry taken from it."""
        return {
            queue: after for queue, after in self._cursors.items() if self._in_hand[queue] < ENOUGH_IN_HAND
        }

    def retry_refused(self) -> bool:
        """True if it is time to: refused events are then wanted again, and alarms' states must be made afresh."""
        if monotonic() < self._retry_at or self._in_hand[EVENTS]:
            return False
        self._cursors[EVENTS] = 0
        self._retry_at, self._pause = inf, min(2 * self._pause, LONGEST_PAUSE)
        return True

    def take_delivered(self) -> list[tuple[str, int]]:
        delivered, self._delivered = self._delivered, []
        return delivered

    def add(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            self._queues[delivery.queue].append(delivery)
            self._in_hand[delivery.queue] += _weight(delivery)
            if delivery.queue:
                self._cursors[delivery.queue] = delivery.entry
        self._send()

    def attach(self, wire: Wire) -> None:
        self._wire = wire
        self._send()

    def detach(self) -> None:
        """Whatever was in flight goes again, from the first message that the broker did not acknowledge."""
        self._wire = None
        for delivery in reversed({id(d): d for d in self._in_flight.values()}.values()):
            if delivery.sent == len(delivery.messages):
                self._queues[delivery.queue].appendleft(delivery)
            delivery.sent = delivery.acknowledged
        self._in_flight.clear()
        self._queues[None].clear()

    def acknowledged(self, packet: int, refusal: str | None) -> None:
        if (delivery := self._in_flight.pop(packet, None)) is None:
            return
        if refusal:
            topic = delivery.messages[delivery.acknowledged][0]
            log.error(
                "The broker refused a message: let this user publish there", topic=topic, reason=refusal
            )
            delivery.refused, self.refused = True, self.refused + 1
        delivery.acknowledged += 1
        if delivery.acknowledged == len(delivery.messages):
            self._finish(delivery)
        if self._wire and len(self._in_flight) <= self._wire.window // 2:
            self._send()

    def _finish(self, delivery: Delivery) -> None:
        self.published += len(delivery.messages)
        before = self._in_hand[delivery.queue]
        self._in_hand[delivery.queue] -= _weight(delivery)
        if retried := delivery.refused and delivery.queue == EVENTS:
            self._retry_at = min(self._retry_at, monotonic() + self._pause)
        # A refused event stays in the outbox. Estimates would fill the disk, and an old state hide a newer one.
        _, _, is_state = delivery.messages[0]
        if delivery.queue and (is_state or not retried):
            self._delivered.append((delivery.queue, delivery.entry))
        if delivery.then:
            delivery.then()
        if before >= ENOUGH_IN_HAND > self._in_hand[delivery.queue]:
            self._on_hunger()

    def _send(self) -> None:
        if (wire := self._wire) is None:
            return
        for queue in self._queues.values():
            while queue and (room := wire.window - len(self._in_flight)) > 0:
                delivery = queue[0]
                messages = delivery.messages[delivery.sent : delivery.sent + room]
                self._in_flight.update(dict.fromkeys(wire.publish(messages), delivery))
                delivery.sent += len(messages)
                if delivery.sent == len(delivery.messages):
                    queue.popleft()


def _weight(delivery: Delivery) -> int:
    """About one for each estimate, however they are grouped."""
    return len(delivery.messages) * (1 + len(delivery.messages[0][1]) // 512)
