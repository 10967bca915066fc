"""Carries the outbox to the broker. An entry is delivered once the broker has acknowledged all its messages."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from itertools import repeat
from math import inf
from time import monotonic

import structlog

from stillmark.service.mqtt.limits import Pace, Sizes
from stillmark.service.mqtt.outgoing import Publication, Settled
from stillmark.service.mqtt.transport import Transport, reason_text
from stillmark.store.outbox import ESTIMATES, EVENTS

log = structlog.get_logger()
QUEUES = (EVENTS, ESTIMATES)
"""Events overtake any backlog of estimates."""
ENOUGH_IN_HAND = 4_000
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 30.0
"""Seconds until events that the broker refused are offered again."""
BREAKS_TO_ISOLATE, BREAKS_TO_BLAME = 2, 2
"""An entry that was in flight on so many lost connections goes one message at a time. A message that then
loses so many more is one on which the broker hangs up."""
THROTTLED_TRIES = 5
_FIRST_FAILURE, _QUOTA_EXCEEDED = 0x80, 0x97


class Publisher:
    def __init__(self, on_room: Callable[[], None]) -> None:
        self._on_room = on_room
        self._transport: Transport | None = None
        self._queues: dict[str | None, deque[Publication]] = {queue: deque() for queue in (None, *QUEUES)}
        self._in_flight: deque[tuple[int, Publication]] = deque()
        self._early: dict[int, int] = {}
        """Answers that overtook an earlier message's. They wait for it, so that order survives a break."""
        self._in_hand = dict.fromkeys(self._queues, 0)
        self._cursors = dict.fromkeys(QUEUES, 0)
        self._settled = Settled([], [])
        self._retry_at, self._pause = inf, FIRST_PAUSE
        self._sizes, self._pace = Sizes(), Pace(inf)
        self._timer: asyncio.TimerHandle | None = None
        self.has_answered = False
        """Whether the broker has answered anything on this connection."""
        self.answers = self.published = self.refused = 0

    @property
    def idle(self) -> bool:
        return not self._in_flight and not any(self._queues.values())

    def start_afresh(self, rate: float) -> None:
        """Forget what was learned of the broker."""
        self._sizes, self._pace = Sizes(), Pace(rate)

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

    def take_settled(self) -> Settled:
        settled, self._settled = self._settled, Settled([], [])
        return settled

    def add(self, publications: Sequence[Publication]) -> None:
        for publication in publications:
            self._queues[publication.queue].append(publication)
            self._in_hand[publication.queue] += publication.weight
            if publication.queue:
                self._cursors[publication.queue] = publication.entry
        self._send()

    def send_now(self, requests: Sequence[tuple[str, bytes]]) -> None:
        """Topics and payloads that are worth one try, at QoS 0."""
        if self._transport and requests:
            self._transport.publish_unconfirmed([(topic, payload, False) for topic, payload in requests])

    def attach(self, transport: Transport) -> None:
        """Entries wait until a status message has been answered, so that a later break can be blamed on them."""
        self._transport, self.has_answered = transport, False
        self._sizes.largest_packet = transport.capabilities.largest_packet

    def detach(self) -> bool:
        """What was in flight goes again, from the first message not acknowledged. True if it may be to blame."""
        self._transport = None
        lost = [publication for publication in self._recall() if publication.queue]
        self._queues[None].clear()
        for publication in lost:
            publication.lone_breaks += publication.breaks >= BREAKS_TO_ISOLATE
            publication.breaks += 1
            if publication.lone_breaks >= BREAKS_TO_BLAME:
                publication.lone_breaks = 0
                self._sizes.was_fatal(publication.messages[publication.acknowledged])
        return any(publication.breaks >= BREAKS_TO_ISOLATE for publication in lost)

    def answered(self, packet: int, code: int) -> None:
        in_flight, early = self._in_flight, self._early
        early[packet] = code
        while in_flight and in_flight[0][0] in early:
            code, publication = early.pop(in_flight[0][0]), in_flight[0][1]
            self.answers += 1
            if code == _QUOTA_EXCEEDED and publication.throttled < THROTTLED_TRIES:
                publication.throttled += 1
                self._pace.slow_down()
                self._recall()
                break
            in_flight.popleft()
            if code >= _FIRST_FAILURE:
                self._refuse(
                    publication, publication.messages[publication.acknowledged][0], reason_text(code)
                )
            publication.acknowledged += 1
            publication.lone_breaks = publication.throttled = 0
            if publication.acknowledged == len(publication.messages):
                self._finish(publication)
        if self._transport and len(in_flight) <= self._transport.capabilities.window // 2:
            self._send()

    def _recall(self) -> list[Publication]:
        recalled = list(dict.fromkeys(publication for _, publication in self._in_flight))
        for publication in reversed(recalled):
            if publication.sent == len(publication.messages):
                self._queues[publication.queue].appendleft(publication)
            publication.sent = publication.acknowledged
        self._in_flight.clear()
        self._early.clear()
        return recalled

    def _refuse(self, publication: Publication, topic: str, reason: str) -> None:
        log.error("The broker refused a message: let this user publish there", topic=topic, reason=reason)
        publication.refused, self.refused = True, self.refused + 1

    def _finish(self, publication: Publication) -> None:
        self.published += len(publication.messages)
        before = self._in_hand[publication.queue]
        self._in_hand[publication.queue] -= publication.weight
        if retried := publication.refused and publication.queue == EVENTS:
            self._retry_at = min(self._retry_at, monotonic() + self._pause)
        # A refused event stays in the outbox. Estimates would fill the disk, and an old state hide a newer one.
        if publication.too_large and publication.is_event:
            self._settled.too_large.append(publication.entry)
        elif publication.queue and not (retried and publication.is_event):
            self._settled.delivered.append((publication.queue, publication.entry))
        if publication.then:
            self.has_answered = True
            publication.then()
        if before >= ENOUGH_IN_HAND > self._in_hand[publication.queue]:
            self._on_room()

    def _send(self) -> None:
        for name, queue in self._queues.items():
            while queue and (transport := self._transport) and (self.has_answered or name is None):
                publication = queue[0]
                if publication.sent == publication.acknowledged and not self._fit(publication):
                    self._finish(queue.popleft())
                    continue
                if not (room := self._room(transport, publication)):
                    return
                messages = publication.messages[publication.sent : publication.sent + room]
                packets = transport.publish(messages)
                self._in_flight.extend(zip(packets, repeat(publication)))
                self._pace.spend(len(messages))
                publication.sent += len(messages)
                if self._early:  # late answers for what was recalled
                    for packet in packets:
                        self._early.pop(packet, None)
                if publication.sent == len(publication.messages):
                    queue.popleft()

    def _room(self, transport: Transport, publication: Publication) -> int:
        suspect = publication.breaks >= BREAKS_TO_ISOLATE or (
            self._in_flight and self._in_flight[0][1].breaks >= BREAKS_TO_ISOLATE
        )
        room, allowed = (
            (1 if suspect else transport.capabilities.window) - len(self._in_flight),
            self._pace.allowed(),
        )
        if not allowed and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(Pace.STEP, self._resume)
        return max(0, min(room, allowed))

    def _resume(self) -> None:
        self._timer = None
        self._send()

    def _fit(self, publication: Publication) -> bool:
        """Leaves the publication only what the broker can take. False if that is nothing."""
        if publication.fitted != self._sizes.version:
            publication.fitted = self._sizes.version
            fitting, unfit = self._sizes.fit(publication.messages[publication.sent :])
            publication.messages[publication.sent :] = fitting
            for message in unfit:
                if self._sizes.is_over_the_maximum(message):
                    log.error(
                        "A message is larger than the broker allows", topic=message[0], size=len(message[1])
                    )
                    publication.too_large, self.refused = True, self.refused + 1
                else:
                    self._refuse(publication, message[0], "it hangs up on it")
        return publication.sent < len(publication.messages)
