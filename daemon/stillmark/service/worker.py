"""The one thread that touches the store: take, commit, acknowledge, publish."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from math import inf
from time import monotonic
from typing import Any, TypeVar

import structlog

from stillmark.engine.events import Alarm, Fault, Forecast, GroupJump, Jump
from stillmark.errors import InputError
from stillmark.pipeline.monitor import Monitor, News
from stillmark.service.clock import wall_clock
from stillmark.service.latency import Latency
from stillmark.service.mqtt.connection import Connection
from stillmark.service.mqtt.inbox import Inbox, Taken
from stillmark.service.mqtt.losses import BrokerLosses
from stillmark.service.mqtt.outgoing import Publication, Settled, address
from stillmark.service.mqtt.publisher import Publisher
from stillmark.service.mqtt.redelivery import DuplicateFilter
from stillmark.store.acknowledged import AcknowledgedCount
from stillmark.store.database import is_locked

log = structlog.get_logger()
Result = TypeVar("Result")
TICK = 0.5
_LOUD = (Alarm, Jump, Forecast, GroupJump, Fault)


class Worker:
    def __init__(self, monitor: Monitor, health: Callable[[], dict[str, Any]]) -> None:
        self.monitor, self._acknowledged = monitor, AcknowledgedCount(monitor.settings.data)
        self._duplicates = DuplicateFilter(monitor.store, self._acknowledged)
        self._thread = ThreadPoolExecutor(1, "store")
        self._wake = asyncio.Event()
        self.inbox, self.publisher = Inbox(self._wake.set), Publisher(self._wake.set)
        self.losses = BrokerLosses(monitor.store.memory)
        self.connection, self.latency = Connection(self.inbox, self.publisher, self.losses, health), Latency()
        self.redelivered = 0
        self.last_cycle = monotonic()
        self._next_tick = 0.0
        self._failure: BaseException | None = None
        self._finish_by = inf

    async def read(self, look: Callable[[Monitor], Result]) -> Result:
        """Look at the monitor between two commits."""
        return await asyncio.wrap_future(self._thread.submit(look, self.monitor))

    async def change(self, act: Callable[[Monitor], Result]) -> Result:
        """Act on the monitor, and return once that is committed. `act` may raise InputError before it acts."""

        def committed(monitor: Monitor) -> Result:
            outcome = self._commit(lambda: _refusable(act, monitor))
            if isinstance(outcome, InputError):
                raise outcome
            return outcome

        try:
            return await self.read(committed)
        finally:
            self._wake.set()

    async def run(self) -> None:
        while monotonic() < self._finish_by:
            self._wake.clear()
            busy = await self._cycle()
            if self._finish_by < inf and not busy and (self.publisher.idle or not self.connection.subscribed):
                break
            if not busy:
                with suppress(TimeoutError):
                    async with asyncio.timeout(
                        0.02 if self._finish_by < inf else self._next_tick - monotonic()
                    ):
                        await self._wake.wait()
        await self.change(lambda monitor: self._wind_up())

    def finish(self, seconds: float) -> None:
        """Let `run` return once what is in hand is stored and delivered. What is left waits in the store."""
        self._finish_by = min(self._finish_by, monotonic() + seconds)
        self._wake.set()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._acknowledged.close()

    async def _cycle(self) -> bool:
        """True if there is more to do at once."""
        taken = self.inbox.take()
        acknowledge, listened = self.connection.acknowledger(taken, self._duplicates.acknowledging), None
        if monotonic() >= self._next_tick:
            self._next_tick, listened = monotonic() + TICK, self.connection.take_listened()
        if self.publisher.retry_refused():
            await self.change(lambda monitor: monitor.alarm_states.refresh_all())
        settled, wanted = self.publisher.take_settled(), self.publisher.wanted()
        self.connection.pace()
        publications, behind = await self.read(lambda monitor: self._step(taken, listened, settled, wanted))
        acknowledge()
        self.publisher.add(publications)
        self.publisher.send_now(self.monitor.decoder.take_requests())
        self.latency.observe(taken.messages, wall_clock())
        self.last_cycle = monotonic()
        return behind or len(self.inbox) > 0 or len(publications) > 1

    def _step(
        self, taken: Taken, listened: float | None, settled: Settled, wanted: dict[str, int]
    ) -> tuple[list[Publication], bool]:
        monitor = self.monitor

        def work() -> None:
            settled.remove_from(monitor.store.outbox)
            if taken.messages:
                unseen = self._duplicates.unseen(taken, monitor.silence.clock)
                self.redelivered += len(taken.messages) - len(unseen)
                # If the clock was set back while they waited, our own stamps must not pass for the future.
                now = max(wall_clock(), *(message.arrival for message in taken.messages))
                monitor.receive([message for message in unseen if message.topic], now, monotonic())
            if listened is not None:
                monitor.tick(wall_clock(), listened, monotonic())
                self.losses.save()

        self._commit(work)
        publications = [
            d
            for queue, after in wanted.items()
            for d in address(monitor.store, monitor.settings, queue, after)
        ]
        return publications, monitor.has_work

    def _commit(self, work: Callable[[], Result]) -> Result:
        """After a failure, memory is ahead of the disk: nothing more is committed, and the daemon exits."""
        if self._failure:
            raise self._failure
        try:
            with self._transaction():
                result = work()
                news = self.monitor.finish(monotonic() if self._finish_by == inf else inf)
        except BaseException as error:
            self._failure = error
            raise
        _report(news)
        return result

    def _transaction(self) -> ExitStack:
        """It waits out another program's write lock. Readings wait at the broker meanwhile."""
        begun = ExitStack()
        while True:
            try:
                begun.enter_context(self.monitor.store.transaction())
                return begun
            except sqlite3.OperationalError as error:
                if not is_locked(error) or self._finish_by < inf:
                    raise
                log.error("Another program holds the store's write lock: alarms wait until it lets go")

    def _wind_up(self) -> None:
        self.publisher.take_settled().remove_from(self.monitor.store.outbox)
        self.monitor.silence.save()
        self.losses.save()


def _refusable(act: Callable[[Monitor], Result], monitor: Monitor) -> Result | InputError:
    monitor.alarm_states.now = wall_clock()
    try:
        return act(monitor)
    except InputError as refusal:
        return refusal


def _report(news: News) -> None:
    for event in news.events:
        say = log.info if isinstance(event, _LOUD) else log.debug
        say(event.kind.replace("_", " ").capitalize(), channel=event.channel, **_unclashing(event.fields))
    for reject in news.rejects:
        where = {"source": reject.source} if reject.source else {"channel": reject.channel}
        log.warning("Rejected", reason=str(reject.reason), detail=reject.detail[:300], **where)


def _unclashing(fields: Any) -> dict[str, Any]:
    return {"alarm_level" if key == "level" else key: value for key, value in fields.items()}
