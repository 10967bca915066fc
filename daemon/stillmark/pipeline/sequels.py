"""Jumps and forecasts as the world has been told of them. Each warning gets its sequel, whatever is rebuilt."""

from collections.abc import Callable
from dataclasses import replace

from stillmark.engine.records import Event
from stillmark.store.memory import Memory
from stillmark.store.store import Store

SUSPECTED, FORECAST = "jump_suspected", "forecast"


class Sequels:
    def __init__(self, store: Store, send: Callable[[Event], bool]) -> None:
        self._events, self._send = store.events, send
        self._open = {kind: Memory(store.db, kind) for kind in (SUSPECTED, FORECAST)}
        """By channel, the id of the warning that still awaits its sequel."""

    def offer(self, event: Event) -> None:
        """Any event but an alarm, decided by a reading that is news."""
        if event.kind == "jump":
            self._confirm(event)
        elif event.kind == "jump_withdrawn":
            self._withdraw(event.channel, event.time)
        elif not self._events.was_sent(event):
            if event.kind == SUSPECTED:
                self._decide(event.channel, event.time, still_suspected=False)
            self._warn(event)

    def reconcile(self, channel: str, cursor: int, *, still_suspected: bool) -> None:
        """After a rebuild, which may have erased a warning or have decided it in silence."""
        self._decide(channel, cursor, still_suspected=still_suspected)
        told, standing = self._told(FORECAST, channel), self._events.forecast(channel)
        if told and not standing:
            facts = {"failure_time": told.fields["failure_time"]}
            self._warn(Event("forecast_withdrawn", channel, max(cursor, told.time), facts, f"of {told.id}"))
        elif standing and not told:
            while self._events.was_sent(standing):
                standing = replace(standing, time=cursor, key=f"{standing.id} again")
            self._warn(standing)

    def _told(self, kind: str, channel: str) -> Event | None:
        identity = self._open[kind].get(channel)
        return self._events.get(identity) if identity else None

    def _warn(self, event: Event) -> None:
        self._send(event)
        if event.kind in self._open:
            self._open[event.kind][event.channel] = event.id
        elif event.kind == "forecast_withdrawn":
            self._open[FORECAST].pop(event.channel, None)

    def _decide(self, channel: str, time: int, *, still_suspected: bool) -> None:
        if suspicion := self._told(SUSPECTED, channel):
            for jump in self._events.standing(channel, "jump", suspicion.onset, time):
                self._confirm(jump)
            if not still_suspected:
                self._withdraw(channel, max(time, suspicion.time + 1))

    def _confirm(self, jump: Event) -> None:
        # A late reading can move a jump's onset, and so its id. It is the same jump all the same.
        earlier = self._events.sent(jump.channel, "jump", jump.onset, superseded=True)
        known = any(e.onset <= jump.time and e.fields["size"] * jump.fields["size"] > 0 for e in earlier)
        if known or not self._send(jump):
            self._withdraw(jump.channel, jump.time)
        elif (suspicion := self._told(SUSPECTED, jump.channel)) and suspicion.onset <= jump.time:
            del self._open[SUSPECTED][jump.channel]

    def _withdraw(self, channel: str, time: int) -> None:
        """With the onset that was announced, though a rebuild may have moved it since."""
        if (suspicion := self._told(SUSPECTED, channel)) and suspicion.time < time:
            self._send(replace(suspicion, kind="jump_withdrawn", time=time))
            del self._open[SUSPECTED][channel]
