"""Hands each event to the sinks that want it, and raises an alarm for a sink that fails."""

import asyncio
from collections.abc import Sequence
from time import monotonic

from msgspec import json

from stillmark.config.alarms import DELIVERY
from stillmark.config.outputs import OutputSection
from stillmark.config.settings import Settings
from stillmark.pipeline.monitor import Monitor
from stillmark.service.clock import wall_clock
from stillmark.service.sinks import notify
from stillmark.service.sinks.escalation import Escalation
from stillmark.service.sinks.queue import SinkQueue
from stillmark.service.sinks.sink import Record, Sink
from stillmark.service.worker import Worker
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import DAY

FAILING_SECONDS = 10.0
"""A shorter failure raises no alarm."""
_TICK = 0.5


def make_sinks(settings: Settings) -> list[Sink]:
    """Bad settings raise InputError."""
    own = [section.sink() for _, section in settings if isinstance(section, OutputSection)]
    return [*own, *notify.from_settings(settings)]


def alarm_channel(sink: str) -> str:
    return f"stillmark/{sink}"


class Dispatcher:
    """`run` is the event loop's. The rest is called on the store's thread, within a transaction."""

    def __init__(self, store: Store, sinks: Sequence[Sink]) -> None:
        self._store, self._loop = store, asyncio.get_running_loop()
        self.queues: dict[str, SinkQueue] = {}
        self._sinks: dict[str, Sink] = {}
        self._escalations: dict[str, Escalation] = {}
        self._reported: dict[str, tuple[str, str]] = {}
        self.configure(sinks)
        store.outbox.on_event, store.outbox.on_alarm_state = self._route, self._observe

    def configure(self, sinks: Sequence[Sink]) -> bool:
        """True if a sink must now be shown the alarms that stand, to start waiting for their acknowledgement."""
        named = {sink.name: sink for sink in sinks}
        self._removed = {*self._store.memory.get("sinks", ()), *self._store.outbox.sinks()} - named.keys()
        for name in self._removed:
            self._store.outbox.abandon(name, "it was taken out of the settings", wall_clock())
            Escalation.forget(self._store, name)
            Memory(self._store.db, f"told/{name}").clear()
        # A removed sink is remembered until its alarm has been cleared.
        self._store.memory["sinks"], self._sinks = [*named, *self._removed], named
        for name, queue in list(self.queues.items()):
            queue.sink = named.get(name, queue.sink)
        self._told = {name: Memory(self._store.db, f"told/{name}") for name in named}
        self._escalations = {s.name: Escalation(self._store, s) for s in sinks if s.escalates_after}
        return bool(self._escalations)

    async def run(self, worker: Worker) -> None:
        running: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                sinks = self._sinks
                for name in running.keys() - sinks.keys():
                    running.pop(name).cancel()
                    del self.queues[name]
                for name, sink in sinks.items():
                    if name not in running:
                        self.queues[name] = SinkQueue(sink, worker)
                        running[name] = tasks.create_task(self.queues[name].run(), name=name)
                await self._review(worker)
                await asyncio.sleep(_TICK)

    async def _review(self, worker: Worker) -> None:
        verdicts = {name: self._verdict(queue) for name, queue in self.queues.items()}
        changed = {name: now for name, now in verdicts.items() if now and now != self._reported.get(name)}
        changed |= dict.fromkeys(self._removed, ("normal", ""))

        def act(monitor: Monitor) -> None:
            for name, (level, cause) in changed.items():
                monitor.alarm_states.set(alarm_channel(name), DELIVERY, level, cause=cause or None)
            self._removed = self._removed - changed.keys()
            self._store.memory["sinks"] = [*self._sinks, *self._removed]
            for name, escalation in self._escalations.items():
                for event in escalation.release(wall_clock()):
                    self._add(name, event, json.encode(event))

        overdue = bool(self._escalations) and await worker.read(lambda monitor: self._is_overdue())
        if changed or overdue:
            await worker.change(act)
            self._reported |= changed

    def _verdict(self, queue: SinkQueue) -> tuple[str, str] | None:
        """The level of the sink's alarm, and its cause. None while that is open, as just after a start."""
        outbox, name = self._store.outbox, queue.sink.name
        for since, cause in queue.failing.values():
            return ("warning", cause) if monotonic() - since > FAILING_SECONDS else None
        if outbox.waiting[name] and not queue.delivered:
            return None
        at, cause = outbox.last_refusals.get(name, (0, ""))
        return ("watch", f"an event was set aside: {cause}") if wall_clock() - at < DAY else ("normal", "")

    def _is_overdue(self) -> bool:
        return any(escalation.overdue(wall_clock()) for escalation in self._escalations.values())

    def _route(self, body: bytes) -> None:
        if not self._sinks:
            return
        event = json.decode(body)
        for name, sink in self._sinks.items():
            escalation = self._escalations.get(name)
            if not _concerns(name, event) or (escalation and not escalation.follows(event)):
                continue
            if sink.wants(event) and sink.is_news(event, self._told[name]):
                self._add(name, event, body)

    def _observe(self, body: bytes) -> None:
        for name, escalation in self._escalations.items():
            if _concerns(name, state := json.decode(body)):
                escalation.observe(state, wall_clock())

    def _add(self, name: str, event: Record, body: bytes) -> None:
        self._store.outbox.add(name, event["id"], body)
        if queue := self.queues.get(name):
            self._loop.call_soon_threadsafe(queue.due.set)


def _concerns(sink: str, event: Record) -> bool:
    """A sink is not told of its own failure."""
    return event["channel"] != alarm_channel(sink)
