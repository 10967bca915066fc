"""Messages that have arrived and are not yet stored."""

from collections.abc import Callable
from typing import NamedTuple

from stillmark.readings import Message
from stillmark.service.clock import wall_clock

WINDOW = 10_000
"""How many unacknowledged messages an MQTT 5 broker is asked to let fly."""
MAX_MESSAGES, MAX_BYTES = 2 * WINDOW, 64_000_000
BATCH_MESSAGES, BATCH_BYTES = 4_000, 4_000_000


class Taken(NamedTuple):
    messages: list[Message]
    packets: list[int]
    """Each message's packet id: 0 at QoS 0, and negative if the broker says that it may be a repeat."""
    connection: int
    """Messages from this index on came by the present connection, and can be acknowledged on it."""
    starts: list[int]
    """The indices at which a connection ended, and the next one's messages begin."""


class Inbox:
    """The broker's window bounds what needs acknowledging. Beyond our own bounds, QoS 0 is dropped and counted."""

    def __init__(self, on_arrival: Callable[[], None]) -> None:
        self._on_arrival = on_arrival
        self._messages: list[Message] = []
        self._packets: list[int] = []
        self._starts: list[int] = []
        self._bytes = self._orphans = self._stamp = 0
        self.received = self.dropped = 0

    def __len__(self) -> int:
        return len(self._messages)

    def is_full(self) -> bool:
        """The socket should not be read until some of this is stored."""
        return self._bytes > 2 * MAX_BYTES or len(self._messages) > 2 * MAX_MESSAGES

    def put(self, topic: str, payload: bytes, retained: bool, packet: int) -> None:
        self.received += 1
        if not packet and (len(self._messages) >= MAX_MESSAGES or self._bytes >= MAX_BYTES):
            self.dropped += 1
            return
        # Readings that are stamped on arrival must not share a time; a clock that is set back is followed.
        now = wall_clock()
        self._stamp = self._stamp + 1 if 0 <= self._stamp - now < 1_000_000 else now
        self._messages.append(Message(topic, payload, self._stamp, retained))
        self._packets.append(packet)
        self._bytes += len(payload)
        if len(self._messages) == 1:
            self._on_arrival()

    def take(self) -> Taken:
        count = min(len(self._messages), BATCH_MESSAGES)
        while (
            size := sum(len(message.payload) for message in self._messages[:count])
        ) > BATCH_BYTES and count > 1:
            count //= 2
        starts = [start for start in self._starts if start <= count and count]
        taken = Taken(self._messages[:count], self._packets[:count], min(count, self._orphans), starts)
        self._starts = [start - count for start in self._starts[len(starts) :]]
        del self._messages[:count], self._packets[:count]
        self._bytes, self._orphans = self._bytes - size, self._orphans - taken.connection
        return taken

    def connection_lost(self) -> None:
        self._orphans = len(self._messages)
        if self._orphans not in self._starts:
            self._starts.append(self._orphans)
