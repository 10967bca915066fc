"""One sink's share of the outbox: kept in order, tried until it arrives, and set aside if it is refused."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic

import structlog
from msgspec import json

from stillmark.pipeline.monitor import Monitor
from stillmark.presentation.site import Site
from stillmark.service.clock import wall_clock
from stillmark.service.sinks.sink import DeliveryError, Notice, RefusedError, Sink
from stillmark.service.worker import Worker
from stillmark.store.outbox import OutboxEntry

log = structlog.get_logger()
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
TURN_SECONDS = 0.25
"""Events go one at a time, in the order of their making, unless that would delay one for longer than this."""
FIRST_TRIES, RETRIES = 64, 16
"""How many of each may be under way. They are counted apart, so that failing events delay no new one."""
IN_MEMORY = 20_000
"""Further notices wait on the disk."""
LINGERS = 10
"""How often a batch waits again because more has joined it."""


@dataclass
class _Sequence:
    notices: deque[Notice] = field(default_factory=deque)
    grown: asyncio.Event = field(default_factory=asyncio.Event)


class SinkQueue:
    def __init__(self, sink: Sink, worker: Worker) -> None:
        self.sink, self._worker = sink, worker
        self.due = asyncio.Event()
        """Set when the outbox may hold more."""
        self.delivered = self.failures = 0
        self.failing: dict[str, tuple[float, str]] = {}
        """By sequence, the oldest first: since when it has failed, and why."""
        self._sequences: dict[str, _Sequence] = {}
        self._held = self._cursor = 0
        self._turn = asyncio.Lock()
        self._first_tries, self._retries = asyncio.Semaphore(FIRST_TRIES), asyncio.Semaphore(RETRIES)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self.due.clear()
                notices = await self._worker.read(self._load) if self._held < IN_MEMORY else []
                for notice in notices:
                    key = self.sink.sequence(notice.event)
                    if key not in self._sequences:
                        self._sequences[key] = _Sequence()
                        tasks.create_task(self._drain(key))
                    self._sequences[key].notices.append(notice)
                    self._sequences[key].grown.set()
                    self._held, self._cursor = self._held + 1, notice.entry
                if not notices:
                    await self.due.wait()

    def _load(self, monitor: Monitor) -> list[Notice]:
        entries = islice(monitor.store.outbox.after(self.sink.name, self._cursor), 500)
        return [_notice(monitor, entry) for entry in entries]

    async def _drain(self, key: str) -> None:
        sequence, pause = self._sequences[key], FIRST_PAUSE
        while sequence.notices:
            await self._gather(sequence)
            try:
                async with self._retry() if key in self.failing else self._first_try():
                    batch = list(islice(sequence.notices, self.sink.batch))
                    refusal = await self._send(batch)
            except DeliveryError as error:
                log.warning("Not delivered; trying again", to=self.sink.name, cause=str(error))
                self.failures += 1
                self.failing[key] = self.failing.get(key, (monotonic(), ""))[0], str(error)
                await asyncio.sleep(FIRST_PAUSE)
                await _within(pause - FIRST_PAUSE, sequence.grown)  # news does not sit out an old pause
                pause = min(2 * pause, LONGEST_PAUSE)
            else:
                self.failing.pop(key, None)
                pause = FIRST_PAUSE
                # The next waits for this commit, so that a kill cannot bring a raise again after its clear.
                await self._settle(batch, refusal)
                for _ in batch:
                    sequence.notices.popleft()
        del self._sequences[key]

    async def _gather(self, sequence: _Sequence) -> None:
        for _ in range(LINGERS):
            sequence.grown.clear()
            seconds = min(self.sink.linger(n.event) for n in islice(sequence.notices, self.sink.batch))
            if not await _within(seconds, sequence.grown):
                break

    @asynccontextmanager
    async def _first_try(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            with suppress(TimeoutError):
                async with asyncio.timeout(TURN_SECONDS):
                    await held.enter_async_context(self._turn)
            async with self._first_tries:
                yield

    @asynccontextmanager
    async def _retry(self) -> AsyncIterator[None]:
        """A failure keeps its place a while, which spares a receiver that is down."""
        async with self._retries:
            try:
                yield
            except DeliveryError:
                await asyncio.sleep(FIRST_PAUSE if self._retries.locked() else 0)
                raise

    async def _send(self, batch: Sequence[Notice]) -> str | None:
        """Returns why the batch was refused for good, if it was."""
        try:
            await self.sink.send(batch)
        except RefusedError as refusal:
            return str(refusal)
        except DeliveryError:
            raise
        except Exception as fault:
            raise DeliveryError(f"a fault in Stillmark ({type(fault).__name__}): please report it") from None
        return None

    async def _settle(self, batch: Sequence[Notice], refusal: str | None) -> None:
        name, entries = self.sink.name, [notice.entry for notice in batch]
        if refusal:
            log.error(
                "Refused for good, and set aside", to=name, cause=refusal, event_id=batch[0].event["id"]
            )
            await self._worker.change(
                lambda m: m.store.outbox.set_aside(name, entries, refusal, wall_clock())
            )
        else:
            await self._worker.change(lambda m: m.store.outbox.remove([(name, entry) for entry in entries]))
            self.delivered += len(batch)
        if self._held >= IN_MEMORY:
            self.due.set()
        self._held -= len(batch)


def _notice(monitor: Monitor, entry: OutboxEntry) -> Notice:
    event = json.decode(entry.body)
    site = Site(monitor.store, monitor.plan, monitor.actions)
    description = monitor.settings.channel(event["channel"]).description or ""
    return Notice(
        entry.id, event, entry.body, site.unit_in(event), description, site.components(event["channel"])
    )


async def _within(seconds: float, happening: asyncio.Event) -> bool:
    if seconds > 0:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await happening.wait()
    return False
