"""The alarms as the world has been told of them: one raise and one clear, whatever is rebuilt or restarted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from msgspec import Struct, json, structs

from stillmark.config.alarms import LEVELS, STALE
from stillmark.engine.events import Alarm, Event, Reminder, restored
from stillmark.pipeline.actions import Actions
from stillmark.store.store import Store
from stillmark.times import BEGINNING, iso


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

    @property
    def level(self) -> str:
        return self.change.level


def severity(event: Alarm) -> int:
    return LEVELS.index(event.level)


class Board:
    def __init__(self, store: Store, actions: Actions, send: Callable[[Event], bool]) -> None:
        self._store, self._actions, self._send = store, actions, send
        self.now = 0
        self.alarms: dict[str, dict[str, AlarmState]] = {}
        for channel, name, state in store.db.execute("SELECT channel, name, state FROM alarms"):
            self.alarms.setdefault(channel, {})[name] = _decoded(state)
        self.raised = dict.fromkeys(LEVELS[1:], 0)
        """How many alarms are at each level, those of retired channels aside."""
        self._open: dict[tuple[str, str], str] = {}
        self._shelved = {(channel, name) for channel, name, _ in self if actions.in_force(channel, "shelve")}
        for channel, name, _ in self:
            self._count(channel, name)

    def __iter__(self) -> Iterator[tuple[str, str, AlarmState]]:
        return (
            (channel, name, state) for channel, named in self.alarms.items() for name, state in named.items()
        )

    def level(self, channel: str, name: str) -> str:
        state = self.alarms.get(channel, {}).get(name)
        return state.level if state else "normal"

    def offer(self, event: Alarm) -> bool:
        """A change that live readings decided. False if it is no news, as when an input made them run again."""
        state = self.alarms.get(event.channel, {}).get(event.name)
        if (state and event.time <= state.change.time) or self._store.events.was_sent(event):
            return False
        self.change(event)
        return True

    def change(self, event: Alarm) -> None:
        channel, name = event.channel, event.name
        before = LEVELS.index(self.level(channel, name))
        if severity(event) != before:
            state = self.alarms.setdefault(channel, {}).setdefault(name, AlarmState(event, "", "normal"))
            state.change = event
            if severity(event) > before:
                state.raised = event.id
            self.refresh(channel, name)

    def reconcile(self, channel: str, cursor: int, revised: int, levels: Mapping[str, str]) -> None:
        """After a rebuild, bring the alarms to the `levels` that it ended at.

        If late readings from `revised` on show a worse level than anyone was told of, that is raised first.
        """
        revealed = self._store.events.standing(channel, Alarm, revised)
        for name in sorted({*levels, *self.alarms.get(channel, ())} - {STALE}):
            worst = max(_named(revealed, name), key=severity, default=None)
            if worst and severity(worst) > self._worst_told(channel, name, revised):
                self.change(worst)
            if (level := levels.get(name, "normal")) != self.level(channel, name):
                self.change(self._verdict(channel, name, level, cursor))

    def refresh(self, channel: str, name: str) -> None:
        """Announce the level unless it is shelved, and save and publish the alarm's state."""
        state, level = self.alarms[channel][name], self._count(channel, name)
        shelved = self._actions.shelf(channel, name, self.now)
        (self._shelved.add if shelved else self._shelved.discard)((channel, name))
        # A clear is never held back: whoever heard the raise is waiting for it.
        if level != state.told and (level == "normal" or not shelved):
            self._tell(state, level)
        self._store.db.execute("REPLACE INTO alarms VALUES (?, ?, ?)", (channel, name, _encoded(state)))
        self._store.outbox.add_alarm_state(channel, name, json.encode(self.record(channel, name)))

    def refresh_all(self) -> None:
        """A broker that was restarted may have lost the retained states."""
        for channel, name, _ in self:
            self.refresh(channel, name)

    def end_shelves(self) -> None:
        for channel, name in [alarm for alarm in self._shelved if not self._actions.shelf(*alarm, self.now)]:
            self.refresh(channel, name)

    def remind(self, period: int) -> None:
        for channel, name in [alarm for alarm in self._open if alarm not in self._shelved]:
            state = self.alarms[channel][name]
            due = abs(self.now - state.told_at) >= period
            if due and not self._actions.acknowledgement(channel, state.raised):
                self._send(Reminder(channel, self.now, name=name, level=state.level, since=state.change.time))
                state.told_at = self.now
                self.refresh(channel, name)

    def record(self, channel: str, name: str) -> dict[str, Any]:
        state, actions = self.alarms[channel][name], self._actions
        seen = actions.acknowledgement(channel, state.raised) if state.level != "normal" else None
        shelf = actions.shelf(channel, name, self.now)
        facts = {key: value for key, value in state.change.fields.items() if key != "previous"}
        return {
            "channel": channel,
            **facts,
            "since": iso(state.change.time),
            "acknowledged": seen and actions.record(seen),
            "shelved": shelf and actions.record(shelf),
            "retired": bool(actions.in_force(channel, "retire")),
        }

    def _count(self, channel: str, name: str) -> str:
        """Returns the level that counts, which for a retired channel is normal."""
        level = "normal" if self._actions.in_force(channel, "retire") else self.level(channel, name)
        if before := self._open.pop((channel, name), None):
            self.raised[before] -= 1
        if level != "normal":
            self._open[channel, name] = level
            self.raised[level] += 1
        return level

    def _tell(self, state: AlarmState, level: str) -> None:
        event = replace(state.change, level=level, previous=state.told)
        if level != state.level or not self._send(event):
            # The channel was retired, or that was undone.
            key = f"{event.id} {level} after action {len(self._actions.log)}"
            self._send(replace(event, time=self.now, retired=level != state.level, key=key))
        state.told, state.told_at = level, self.now

    def _verdict(self, channel: str, name: str, level: str, cursor: int) -> Alarm:
        """The record's own change to the level; or, if it has none that is news, an event of the rebuild's."""
        changes = _named(self._store.events.standing(channel, Alarm), name)
        if not changes or changes[-1].level != level:
            change = Alarm(channel, cursor, name=name, level=level, previous="normal")
        elif not self._store.events.was_sent(change := changes[-1]):
            return change
        state = self.alarms.get(channel, {}).get(name)
        since, after = (state.change.time, state.change.id) if state else (cursor, "")
        return replace(change, time=max(cursor, since), key=f"{name} after {after}")

    def _worst_told(self, channel: str, name: str, start: int) -> int:
        sent = _named(self._store.events.sent(channel, Alarm, BEGINNING), name)
        before = [event for event in sent if event.time < start][-1:]
        return max(map(severity, [*before, *(event for event in sent if event.time >= start)]), default=0)


def _encoded(state: AlarmState) -> str:
    change = {key: getattr(state.change, key) for key in ("kind", "channel", "time", "fields", "key")}
    return json.encode(structs.asdict(state) | {"change": change}).decode()


def _decoded(text: str) -> AlarmState:
    saved = json.decode(text)
    return AlarmState(**saved | {"change": restored(**saved["change"])})


def _named(alarms: list[Alarm], name: str) -> list[Alarm]:
    return [alarm for alarm in alarms if alarm.name == name]
