"""The nodes that are behind their readings, and the order in which they catch up."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple


class Wait(NamedTuple):
    deadline: float
    newest: int
    """The latest time in hand when the wait began: what the deadline releases."""


class Scheduler:
    """Shallow nodes go before those that depend on them, and live work that is short has queues of its own."""

    def __init__(self) -> None:
        self.behind: set[int] = set()
        self.rebuilding: set[int] = set()
        """Those of them whose results may stop far short of the present, and so say nothing about it."""
        self.long: set[int] = set()
        """Those that one slice did not bring up to date."""
        self.waits: dict[int, Wait] = {}
        self._queues: dict[tuple[int, int], dict[int, None]] = {}

    @property
    def has_work(self) -> bool:
        return any(self._queues.values())

    @property
    def has_long_work(self) -> bool:
        return any(not self.rebuilding.isdisjoint(queue) for queue in self._queues.values())

    def overdue(self, now: float) -> list[int]:
        return [node for node, wait in self.waits.items() if wait.deadline <= now]

    def is_overdue(self, node: int, now: float) -> bool:
        return node in self.waits and self.waits[node].deadline <= now

    def hold(self, node: int, newest: int, now: float, seconds: float) -> None:
        """The node waits for its inputs. A wait that has begun may be shortened, but is not prolonged."""
        if node not in self.waits or not now < self.waits[node].deadline <= now + seconds:
            self.waits[node] = Wait(now + seconds, newest)

    def add(self, node: int, depth: int, *, live: bool) -> None:
        self.behind.add(node)
        self._queues.setdefault((depth, 2 if not live else node in self.long), {})[node] = None

    def finish(self, node: int) -> None:
        self.behind.discard(node)
        self.rebuilding.discard(node)
        self.long.discard(node)
        self.waits.pop(node, None)

    def turns(self) -> Iterator[Iterator[int]]:
        """For each queue in order, the nodes now in it. Only those that the caller takes leave the queue."""
        done = (-1, 0)
        while later := [key for key, queue in self._queues.items() if queue and key > done]:
            done = min(later)
            yield self._drain(self._queues[done])

    def _drain(self, queue: dict[int, None]) -> Iterator[int]:
        for node in list(islice(queue, 4096)):
            del queue[node]
            if node in self.behind:
                yield node
