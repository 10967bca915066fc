"""Each alarm's level as it was announced, with who has acknowledged or shelved it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from msgspec import Struct, json, structs

from stillmark.config.alarms import LEVELS
from stillmark.engine.events import Alarm, Event, Reminder, restored
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import DAY, iso


class Decisions(Protocol):
    """What people have decided: the audit log."""

    def in_force(self, channel: str, kind: Any) -> Sequence[object]: ...

    def acknowledgement(self, channel: str, raised: str) -> Any: ...

    def shelf(self, channel: str, alarm: str, now: int) -> Any: ...

    def record(self, action: Any) -> dict[str, Any]: ...


class AlarmState(Struct):
    """This layout is part of the store's format."""

    change: Alarm
    """The latest change of level."""
    raised: str
    """The id of the latest rise, which is what an acknowledgement is for."""
    told: str
    """The level last announced. It differs from the true one while the alarm is shelved."""
    told_at: int = 0
    """When it was last announced, or recalled by a reminder."""
    shelved: bool = False

    @property
    def level(self) -> str:
        return self.change.level


def severity(event: Alarm) -> int:
    return LEVELS.index(event.level)


class AlarmStates:
    def __init__(self, store: Store, actions: Decisions, send: Callable[[Event], bool], now: int) -> None:
        self._store, self._actions, self._send, self.now = store, actions, send, now
        self.alarms: dict[str, dict[str, AlarmState]] = {}
        self.raised = dict.fromkeys(LEVELS[1:], 0)
        """How many alarms are at each level, the shelved ones aside."""
        self.suspended = Memory(store.db, "suspended")
        """By channel: the action whose span now hides its movement."""
        self._counted: dict[tuple[str, str], str] = {}
        self._shelved = set[tuple[str, str]]()
        for channel, name, text in store.db.execute("SELECT channel, name, state FROM alarms"):
            state = self.alarms.setdefault(channel, {})[name] = _decoded(text)
            state.shelved = state.shelved or state.level != state.told
            self._count(channel, name)

    def __iter__(self) -> Iterator[tuple[str, str, AlarmState]]:
        return (
            (channel, name, state) for channel, named in self.alarms.items() for name, state in named.items()
        )

    def level(self, channel: str, name: str) -> str:
        state = self.alarms.get(channel, {}).get(name)
        return state.level if state else "normal"

    def is_shelved(self, channel: str, name: str) -> bool:
        return self._actions.shelf(channel, name, self.now) is not None

    def set(self, channel: str, name: str, level: str, **facts: Any) -> None:
        """A change that no reading decided, so it is dated now."""
        self.change(Alarm(channel, self.now, name=name, level=level, previous="", **facts))

    def change(self, event: Alarm) -> None:
        """Whatever the event's `previous`, the true one is announced."""
        channel, name = event.channel, event.name
        before = LEVELS.index(self.level(channel, name))
        if severity(event) == before:
            return
        state = self.alarms.setdefault(channel, {}).setdefault(name, AlarmState(event, "", "normal"))
        state.change = self._as_news(event)
        if severity(event) > before:
            state.raised = state.change.id
        self.refresh(channel, name)

    def hand_over(self, old: str, new: str, names: Collection[str]) -> None:
        """A renamed channel's alarms go on. Whoever has acknowledged one is not asked again."""
        told = {event.name: event for event in self._store.events.announced(old) if isinstance(event, Alarm)}
        for name, state in self.alarms.get(old, {}).items():
            change = state.change
            # The settings are changed first, which takes the rule from the old name.
            if change.cause == "rule_removed" and self.now - change.time < DAY and name in told:
                change = replace(change, level=told[name].previous)
            if name in names and severity(change) > LEVELS.index(self.level(new, name)):
                change = replace(
                    change, channel=new, time=self.now, key="", cause="renamed", start=None, end=None
                )
                own = self.alarms.setdefault(new, {}).setdefault(name, AlarmState(change, "", "normal"))
                own.change, is_seen = self._as_news(change), self._actions.acknowledgement(new, state.raised)
                own.raised = state.raised if is_seen else own.change.id
                self.refresh(new, name)

    def refresh(self, channel: str, name: str) -> None:
        """Announce the level unless it is shelved, and save and publish the alarm's state."""
        state, shelved = self.alarms[channel][name], self.is_shelved(channel, name)
        if state.level == "normal":
            # A clear is never held back: whoever heard the raise is waiting for it.
            if state.told != "normal":
                self._tell(state, state.change)
        elif not shelved and state.level != state.told:
            self._tell(state, state.change)
        elif not shelved and state.shelved:
            self._tell(state, replace(state.change, time=self.now, key="", cause="shelf_ended"))
        state.shelved = shelved
        self._count(channel, name)
        self._store.db.execute("REPLACE INTO alarms VALUES (?, ?, ?)", (channel, name, _encoded(state)))
        self._publish(channel, name)

    def refresh_all(self) -> None:
        """A broker that was restarted may have lost the retained states."""
        for channel, name, _ in self:
            self._publish(channel, name)

    def end_shelves(self) -> None:
        for channel, name in [alarm for alarm in self._shelved if not self.is_shelved(*alarm)]:
            self.refresh(channel, name)

    def remind(self, period: int) -> None:
        for channel, name in list(self._counted):
            state = self.alarms[channel][name]
            due = abs(self.now - state.told_at) >= period
            if due and not self._actions.acknowledgement(channel, state.raised):
                facts = {
                    key: getattr(state.change, key) for key in ("name", "level", "quantity", "value", "limit")
                }
                self._send(Reminder(channel, self.now, since=state.change.time, **facts))
                state.told_at = self.now
                self.refresh(channel, name)

    def record(self, channel: str, name: str) -> dict[str, Any]:
        state, actions = self.alarms[channel][name], self._actions
        raised = state.raised if state.level != "normal" else None
        seen = raised and actions.acknowledgement(channel, raised)
        shelf = actions.shelf(channel, name, self.now)
        facts = {key: value for key, value in state.change.fields.items() if key != "previous"}
        return {
            "channel": channel,
            **facts,
            "since": iso(state.change.time),
            "raised": raised,
            "acknowledged": actions.record(seen) if seen else None,
            "shelved": shelf and actions.record(shelf),
            "suspended": channel in self.suspended,
            "retired": bool(actions.in_force(channel, "retire")),
        }

    def worst_told(self, channel: str, name: str, start: int, end: int) -> int:
        """The highest level that was announced for any time in the span."""
        told = [event for event in self._store.events.announced(channel) if isinstance(event, Alarm)]
        told = [event for event in told if event.name == name]
        during = [e for e in told if (e.start or e.time) <= end and (e.end or e.time) >= start]
        before = [event for event in told if event.time < start and event.start is None][-1:]
        return max(map(severity, before + during), default=0)

    def _count(self, channel: str, name: str) -> None:
        state = self.alarms[channel][name]
        if before := self._counted.pop((channel, name), None):
            self.raised[before] -= 1
        (self._shelved.add if state.shelved else self._shelved.discard)((channel, name))
        if state.level != "normal" and not state.shelved:
            self._counted[channel, name] = state.level
            self.raised[state.level] += 1

    def _tell(self, state: AlarmState, event: Alarm) -> None:
        self._send(self._as_news(replace(event, previous=state.told)))
        state.told, state.told_at = event.level, self.now

    def _as_news(self, event: Alarm) -> Alarm:
        """A level can be reached twice at one time, as when an action is undone. Each has an id of its own."""
        while self._store.events.was_sent(event):
            event = replace(event, key=f"after {event.id}")
        return event

    def _publish(self, channel: str, name: str) -> None:
        self._store.outbox.add_alarm_state(channel, name, json.encode(self.record(channel, name)))


def _encoded(state: AlarmState) -> str:
    change = {key: getattr(state.change, key) for key in ("kind", "channel", "time", "fields", "key")}
    return json.encode(structs.asdict(state) | {"change": change}).decode()


def _decoded(text: str) -> AlarmState:
    saved = json.decode(text)
    return AlarmState(**saved | {"change": restored(**saved["change"])})
