"""Knows a message again when the broker sends it again.

A kill between the commit and the acknowledgement brings a message back. A reading with its own time is then
a plain repeat, but one that is stamped on arrival would be counted twice.
"""

from collections import Counter, deque
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from stillmark.readings import Message
from stillmark.service.mqtt.inbox import WINDOW, Taken
from stillmark.service.mqtt.packets import EXACTLY_ONCE
from stillmark.store.memory import Memory
from stillmark.store.store import Store

KEPT_SECONDS = 60.0
"""On the clock that runs while the broker is heard: by then it has the acknowledgement."""
UNDER_WAY_SECONDS = 2.0
"""Acknowledgements that were sent this shortly before a break may not have arrived."""


class DuplicateFilter:
    def __init__(self, store: Store) -> None:
        self._saved = Memory(store.db, "receipts")
        self._order = deque(sorted(map(int, self._saved)))
        self._digests = np.full(2 * EXACTLY_ONCE, -1, np.int64)
        """By packet id."""
        self._count = 0
        self._renumbered = Counter[int]()
        """The digests that may come again under other packet ids."""
        for number in self._order:
            packets, digests = self._pairs(number)
            self._digests[packets] = digests
            self._count += len(packets)

    def unseen(self, taken: Taken, clock: float) -> list[Message]:
        self._expire(clock)
        packets = np.array(taken.packets, np.int64)
        if not packets.any():
            return taken.messages
        digests = np.array(
            [crc32(message.payload, crc32(message.topic.encode())) for message in taken.messages]
        )
        fresh, ids = taken.messages, np.abs(packets)
        if (packets < 0).any():
            fresh = []
            for message, packet, digest in zip(taken.messages, taken.packets, digests.tolist(), strict=True):
                if not self._is_repeat(packet, digest):
                    fresh.append(message)
                self._digests[abs(packet)] = digest
        else:
            self._renumbered.clear()
        self._digests[ids] = digests
        self._order.append(self._order[-1] + 1 if self._order else 0)
        self._saved[str(self._order[-1])] = clock, np.array([ids, digests], "<u4").tobytes()
        self._count += len(ids)
        return fresh

    def _is_repeat(self, packet: int, digest: int) -> bool:
        """MQTT has a message sent again under its old packet id, but RabbitMQ counts from 1 on each connection."""
        if packet == -1 and self._order:
            since = self._saved[str(self._order[-1])][0] - UNDER_WAY_SECONDS
            latest = (
                self._pairs(number)[1] for number in self._order if self._saved[str(number)][0] >= since
            )
            self._renumbered = Counter(digest for digests in latest for digest in digests.tolist())
        if packet < 0 and self._renumbered[digest]:
            self._renumbered[digest] -= 1
            return True
        return packet < 0 and self._digests[-packet] == digest

    def _pairs(self, number: int) -> NDArray[np.uint32]:
        return np.frombuffer(self._saved[str(number)][1], "<u4").reshape(2, -1)

    def _expire(self, clock: float) -> None:
        while self._order and (
            self._count > 3 * WINDOW or clock - self._saved[str(self._order[0])][0] > KEPT_SECONDS
        ):
            self._count -= self._pairs(self._order[0]).shape[1]
            del self._saved[str(self._order.popleft())]
            if not self._order:
                self._digests[:] = -1
