"""Knows a message again when the broker sends it again.

A break between the commit and the acknowledgement brings a message back. A reading with its own time is then a
plain repeat, but one that is stamped on arrival would be counted twice.

MQTT marks such a message as a duplicate and keeps its packet id (MQTT 5.0, 4.4), which settles it. RabbitMQ and
rumqttd count from 1 again, and rumqttd sets no mark. But the order is kept, so a connection can only begin with the
end of what is stored. A still sensor's new readings look just like that, and therefore count as new, unless their
likes were never acknowledged.
"""

from collections import deque
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from stillmark.arrays import Bools, Ints
from stillmark.readings import Message
from stillmark.service.mqtt.inbox import WINDOW, Taken
from stillmark.service.mqtt.packets import EXACTLY_ONCE
from stillmark.store.acknowledged import AcknowledgedCount
from stillmark.store.memory import Memory
from stillmark.store.store import Store

ID_SECONDS, UNDER_WAY_SECONDS = 60.0, 4.0
"""On the clock that runs while the broker is heard: how long a packet id stands for its message, and how long before a
break an acknowledgement may have been lost."""
FEWEST_BATCHES, MOST_MESSAGES = 200, 3 * WINDOW
"""The history that is kept."""
PROOF = 3
"""So many messages, each unlike any other in the history, do not come again in their order by chance."""


class _Batch(NamedTuple):
    start: int
    """How many messages were stored before it."""
    clock: float
    ids: Ints
    digests: Ints


class DuplicateFilter:
    def __init__(self, store: Store, acknowledged: AcknowledgedCount) -> None:
        self._saved, self._acknowledged = Memory(store.db, "receipts"), acknowledged
        self._history: deque[_Batch] = deque()
        self._end = self._count = 0
        for start in sorted(map(int, self._saved)):
            clock, pairs = self._saved[str(start)]
            self._append(_Batch(start, clock, *np.frombuffer(pairs, "<u4").astype(np.int64).reshape(2, -1)))
        acknowledged.resume(self._end)
        self._is_new_connection = True
        self._ids_since = 0
        """The packet ids of the messages before this one mean nothing on the present connection."""
        self._expected = np.empty(0, np.int64)
        """The digests of the stored messages that are yet to come again."""

    def unseen(self, taken: Taken, clock: float) -> list[Message]:
        self._expire(clock)
        if not any(taken.packets):
            self._is_new_connection |= bool(taken.starts)
            return taken.messages
        messages, packets = taken.messages, np.array(taken.packets, np.int64)
        # QoS 0 never comes again, and a retained message answers a subscription.
        digests = np.array(
            [-1 if m.retained else crc32(m.payload, crc32(m.topic.encode())) for m in messages]
        )
        is_routine = not (taken.starts or self._is_new_connection or len(self._expected))
        if is_routine and min(taken.packets) > 0 and digests.min() >= 0:
            self._remember(packets, digests, clock)
            return messages
        is_repeat, counts = np.zeros(len(packets), bool), (packets != 0) & (digests >= 0)
        for start, stop in pairwise([0, *taken.starts, len(packets)]):
            if len(at := start + np.flatnonzero(counts[start:stop])):
                is_repeat[at] = self._judge(packets[at], digests[at], clock)
            self._is_new_connection |= stop in taken.starts
        if not is_repeat.any():
            return taken.messages
        return [message for message, again in zip(taken.messages, is_repeat, strict=True) if not again]

    def acknowledging(self) -> None:
        """To be called just before all that has been seen is acknowledged."""
        self._acknowledged.advance(self._end - len(self._expected), self._end)

    def _judge(self, packets: Ints, digests: Ints, clock: float) -> Bools:
        """For messages of one connection. The new ones join the history."""
        if self._is_new_connection:
            is_renumbered = abs(packets[0]) % EXACTLY_ONCE == 1
            self._is_new_connection, self._ids_since = False, self._end * is_renumbered
            self._expected = self._overlap(digests, clock) if is_renumbered or packets[0] > 0 else digests[:0]
        is_repeat = np.zeros(len(packets), bool)
        if count := min(len(self._expected), len(digests)):
            is_repeat[:count] = np.logical_and.accumulate(digests[:count] == self._expected[:count])
            self._expected = self._expected[count:] if is_repeat[count - 1] else digests[:0]
        if packets.min() < 0:
            is_repeat |= self._known_by_id(packets, digests, clock)
        if not is_repeat.all():
            self._remember(np.abs(packets[~is_repeat]), digests[~is_repeat], clock)
        return is_repeat

    def _remember(self, ids: Ints, digests: Ints, clock: float) -> None:
        self._saved[str(self._end)] = clock, np.array([ids, digests], "<u4").tobytes()
        self._append(_Batch(self._end, clock, ids, digests))
        self._acknowledged.advance(0, self._end)

    def _known_by_id(self, packets: Ints, digests: Ints, clock: float) -> list[bool]:
        known: dict[int, int] = {}
        for batch in self._history:
            if batch.start >= self._ids_since and clock - batch.clock <= ID_SECONDS:
                known.update(zip(batch.ids.tolist(), batch.digests.tolist(), strict=True))
        found = []
        for packet, digest in zip(packets.tolist(), digests.tolist(), strict=True):
            found.append(packet < 0 and known.get(-packet) == digest)
            known[abs(packet)] = digest
        return found

    def _overlap(self, digests: Ints, clock: float) -> Ints:
        """The shortest end of the history that these messages begin with, and that is sure to come again."""
        if not self._history:
            return digests[:0]
        stored = np.concatenate([batch.digests for batch in self._history])
        unacknowledged = min(self._end - self._acknowledged.count, len(stored))
        recent = sum(len(batch.ids) for batch in self._history if clock - batch.clock <= UNDER_WAY_SECONDS)
        _, kinds, counts = np.unique(stored, return_inverse=True, return_counts=True)
        is_unique = counts[kinds] == 1
        for start in np.flatnonzero(stored == digests[0])[::-1].tolist():
            run, length = slice(start, start + len(digests)), len(stored) - start
            is_sure = unacknowledged or is_unique[run].sum() >= PROOF
            if (
                unacknowledged <= length <= max(unacknowledged, recent)
                and is_sure
                and (stored[run] == digests[:length]).all()
            ):
                return stored[start:]
        return digests[:0]

    def _append(self, batch: _Batch) -> None:
        self._history.append(batch)
        self._end, self._count = max(self._end, batch.start + len(batch.ids)), self._count + len(batch.ids)

    def _expire(self, clock: float) -> None:
        history = self._history
        while self._count > MOST_MESSAGES or (
            len(history) > FEWEST_BATCHES and clock - history[0].clock > ID_SECONDS
        ):
            oldest = history.popleft()
            self._count -= len(oldest.ids)
            del self._saved[str(oldest.start)]
