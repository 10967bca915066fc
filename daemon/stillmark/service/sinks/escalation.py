"""Holds an alarm back from a sink until it has gone unacknowledged for long enough."""

from collections.abc import Iterator
from datetime import timedelta

from stillmark.service.sinks.sink import Record, Sink, alarm_key
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import iso, micros


class Escalation:
    """It is stored, so a restart neither forgets an alarm nor starts its wait again."""

    def __init__(self, store: Store, sink: Sink) -> None:
        self._sink, self._wait = sink, micros(sink.escalates_after or timedelta())
        self._waiting, self._told = _memories(store, sink.name)

    def follows(self, event: Record) -> bool:
        """Whoever was called about an alarm hears the rest at once, until it falls below their level."""
        if "name" not in event or (key := alarm_key(event)) not in self._told:
            return False
        if event["kind"] == "alarm" and not self._sink.wants(_as_rise(event)):
            del self._told[key]
        return True

    def observe(self, state: Record, now: int) -> None:
        key = alarm_key(state)
        answered = any(state.get(how) for how in ("acknowledged", "shelved", "retired"))
        if answered or key in self._told or not self._sink.wants(_as_rise(state)):
            self._waiting.pop(key, None)
        else:
            self._waiting[key] = self._waiting.get(key, (now,))[0], dict(state)

    def overdue(self, now: int) -> list[str]:
        """A clock that was set back must not put the call off."""
        return [key for key, (since, _) in self._waiting.items() if not 0 <= now - since < self._wait]

    def release(self, now: int) -> Iterator[Record]:
        for key in self.overdue(now):
            since, state = self._waiting.pop(key)
            self._told[key] = True
            facts = {"id": f"{key} {since}", "time": state["since"], "unacknowledged_since": iso(since)}
            yield {**_as_rise(state), **facts}

    @staticmethod
    def forget(store: Store, sink: str) -> None:
        for memory in _memories(store, sink):
            memory.clear()


def _memories(store: Store, sink: str) -> tuple[Memory, Memory]:
    """By alarm: since when it has waited, with its latest state; and whether the sink has been told."""
    return Memory(store.db, f"unacknowledged/{sink}"), Memory(store.db, f"escalated/{sink}")


def _as_rise(alarm: Record) -> Record:
    return {**alarm, "kind": "alarm", "previous": "normal"}
