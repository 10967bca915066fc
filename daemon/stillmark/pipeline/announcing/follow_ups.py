"""Jumps and forecasts as the world has been told of them. Each warning gets its follow-up, whatever is rebuilt."""

from collections.abc import Callable
from dataclasses import replace

from stillmark.engine.events import (
    Accelerating,
    AccelerationEnded,
    Event,
    Forecast,
    ForecastWithdrawn,
    Jump,
    JumpSuspected,
    JumpWithdrawn,
)
from stillmark.store.memory import Memory
from stillmark.store.store import Store


class FollowUps:
    def __init__(self, store: Store, send: Callable[[Event], bool]) -> None:
        self._events, self._send = store.events, send
        self._open = {kind.kind: Memory(store.db, kind.kind) for kind in (JumpSuspected, Forecast)}
        """By channel, the id of the warning that still awaits its follow-up."""

    def offer(self, event: Event) -> None:
        """Any event but an alarm, decided by a reading that is news."""
        if isinstance(event, Jump):
            self._confirm(event)
        elif isinstance(event, JumpWithdrawn):
            self._withdraw(event.channel, event.time)
        elif not self._events.was_sent(event):
            if isinstance(event, JumpSuspected):
                self._decide(event.channel, event.time, still_suspected=False)
            self._warn(event)

    def reconcile(self, channel: str, cursor: int, *, still_suspected: bool) -> None:
        """After a rebuild, which may have erased a warning or have decided it in silence."""
        self._decide(channel, cursor, still_suspected=still_suspected)
        told, standing = self._last(Forecast, channel), self._events.outlook(channel)
        if isinstance(told, Forecast | Accelerating) and type(told) is not type(standing):
            at, key = (channel, max(cursor, told.time)), f"of {told.id}"
            if isinstance(told, Forecast):
                self._warn(ForecastWithdrawn(*at, key=key, failure_time=told.failure_time))
            if not standing:
                self._warn(AccelerationEnded(*at, key=key, onset=told.onset))
        if standing and type(told) is not type(standing):
            while self._events.was_sent(standing):
                standing = replace(standing, time=cursor, key=f"{standing.id} again")
            self._warn(standing)

    def _last(self, kind: type[Event], channel: str) -> Event | None:
        identity = self._open[kind.kind].get(channel)
        return self._events.get(identity) if identity else None

    def _suspicion(self, channel: str) -> JumpSuspected | None:
        told = self._last(JumpSuspected, channel)
        return told if isinstance(told, JumpSuspected) else None

    def _warn(self, event: Event) -> None:
        self._send(event)
        if isinstance(event, JumpSuspected):
            self._open[JumpSuspected.kind][event.channel] = event.id
        elif isinstance(event, Forecast | Accelerating):
            self._open[Forecast.kind][event.channel] = event.id
        elif isinstance(event, ForecastWithdrawn | AccelerationEnded):
            self._open[Forecast.kind].pop(event.channel, None)

    def _decide(self, channel: str, time: int, *, still_suspected: bool) -> None:
        if suspicion := self._suspicion(channel):
            for jump in self._events.standing(channel, Jump, suspicion.onset, time):
                self._confirm(jump)
            if not still_suspected:
                self._withdraw(channel, max(time, suspicion.time + 1))

    def _confirm(self, jump: Jump) -> None:
        # A late reading can move a jump's onset, and so its id. It is the same jump all the same.
        earlier = self._events.sent(jump.channel, Jump, jump.onset, superseded=True)
        known = any(e.onset <= jump.time and e.size * jump.size > 0 for e in earlier)
        if known or not self._send(jump):
            self._withdraw(jump.channel, jump.time)
        elif (suspicion := self._suspicion(jump.channel)) and suspicion.onset <= jump.time:
            del self._open[JumpSuspected.kind][jump.channel]

    def _withdraw(self, channel: str, time: int) -> None:
        """With the onset that was announced, though a rebuild may have moved it since."""
        if (suspicion := self._suspicion(channel)) and suspicion.time < time:
            self._send(JumpWithdrawn(channel, time, onset=suspicion.onset, size=suspicion.size))
            del self._open[JumpSuspected.kind][channel]
