"""The alarms as the world has been told of them: one raise and one clear, whatever is rebuilt or restarted."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from msgspec import Struct, json

from stillmark.config.alarms import LEVELS, STALE
from stillmark.engine.records import Event, alarm_event
from stillmark.pipeline.actions import Actions
from stillmark.store.outbox import Lane
from stillmark.store.store import Store
from stillmark.times import BEGINNING, iso


class AlarmState(Struct):
    """This layout is part of the store's format."""

    change: Event
    """The latest change of level."""
    raised: str
    """The id of the latest rise, which is what an acknowledgement is for."""
    told: str
    """The level last announced. It differs from the true one while the alarm is shelved."""
    told_at: int = 0
    """When it was last announced, or recalled by a reminder."""

    @property
    def level(self) -> str:
        return self.change.fields["level"]


def severity(event: Event) -> int:
    return LEVELS.index(event.fields["level"])


class Board:
    def __init__(self, store: Store, actions: Actions, send: Callable[[Event], bool]) -> None:
        self._store, self._actions, self._send = store, actions, send
        self.now = 0
        self.alarms: dict[str, dict[str, AlarmState]] = {}
        for channel, name, state in store.db.execute("SELECT channel, name, state FROM alarms"):
            self.alarms.setdefault(channel, {})[name] = json.decode(state, type=AlarmState)
        self.raised = dict.fromkeys(LEVELS[1:], 0)
        """How many alarms are at each level."""
        for _, _, state in self:
            self._count(state.level, +1)
        self._muted = {(channel, name) for channel, name, state in self if state.told != state.level}

    def __iter__(self) -> Iterator[tuple[str, str, AlarmState]]:
        return (
            (channel, name, state) for channel, named in self.alarms.items() for name, state in named.items()
        )

    def level(self, channel: str, name: str) -> str:
        state = self.alarms.get(channel, {}).get(name)
        return state.level if state else "normal"

    def offer(self, event: Event) -> bool:
        """A change that live readings decided. False if it is no news, as when an input made them run again."""
        state = self.alarms.get(event.channel, {}).get(event.fields["name"])
        if (state and event.time <= state.change.time) or self._store.events.was_sent(event):
            return False
        self.change(event)
        return True

    def change(self, event: Event) -> None:
        channel, name = event.channel, event.fields["name"]
        before = LEVELS.index(self.level(channel, name))
        if severity(event) != before:
            state = self.alarms.setdefault(channel, {}).setdefault(name, AlarmState(event, "", "normal"))
            self._count(LEVELS[before], -1)
            self._count(event.fields["level"], +1)
            state.change = event
            if severity(event) > before:
                state.raised = event.id
            self.refresh(channel, name)

    def reconcile(self, channel: str, cursor: int, revised: int) -> None:
        """After a rebuild, bring the levels to what the record now says.

        If late readings from `revised` on show a worse level than anyone was told of, that is raised first.
        """
        history: dict[str, list[Event]] = {name: [] for name in self.alarms.get(channel, ())}
        for event in self._store.events.standing(channel, "alarm"):
            history.setdefault(event.fields["name"], []).append(event)
        history.pop(STALE, None)
        for name, changes in history.items():
            worst = max((event for event in changes if event.time >= revised), key=severity, default=None)
            if worst and severity(worst) > self._worst_told(channel, name, revised):
                self.change(worst)
            last = changes[-1] if changes else alarm_event(channel, cursor, name, "normal", "normal")
            if not changes or self._store.events.was_sent(last):
                # The same change cannot be sent twice, so the rebuild's verdict is an event of its own.
                state = self.alarms.get(channel, {}).get(name)
                key = f"{name} after {state.change.id if state else ''}"
                last = replace(last, time=max(cursor, last.time if changes else 0), key=key)
            self.change(last)

    def refresh(self, channel: str, name: str) -> None:
        """Announce the level unless it is muted, and save and publish the alarm's state."""
        state = self.alarms[channel][name]
        if self._is_muted(channel, name):
            self._muted.add((channel, name))
        else:
            self._muted.discard((channel, name))
            if state.told != state.level:
                self._send(replace(state.change, fields={**state.change.fields, "previous": state.told}))
                state.told, state.told_at = state.level, self.now
        self._store.db.execute(
            "REPLACE INTO alarms VALUES (?, ?, ?)", (channel, name, json.encode(state).decode())
        )
        self._store.outbox.add(
            Lane.EVENTS, f"alarm/{channel}/{name}", json.encode(self.record(channel, name))
        )

    def refresh_all(self) -> None:
        """A broker that was restarted may have lost the retained states."""
        for channel, name, _ in self:
            self.refresh(channel, name)

    def end_shelves(self) -> None:
        for channel, name in [alarm for alarm in self._muted if not self._is_muted(*alarm)]:
            self.refresh(channel, name)

    def remind(self, period: int) -> None:
        for channel, name, state in self if any(self.raised.values()) else ():
            due = state.level != "normal" and abs(self.now - state.told_at) >= period
            if (
                due
                and not self._is_muted(channel, name)
                and not self._actions.acknowledgement(channel, state.raised)
            ):
                facts = {"name": name, "level": state.level, "since": iso(state.change.time)}
                self._send(Event("reminder", channel, self.now, facts, f"{name} {self.now}"))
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

    def _count(self, level: str, change: int) -> None:
        if level in self.raised:
            self.raised[level] += change

    def _is_muted(self, channel: str, name: str) -> bool:
        """A clear is never held back: whoever heard the raise is waiting for it."""
        silenced = self._actions.shelf(channel, name, self.now) or self._actions.in_force(channel, "retire")
        state = self.alarms[channel][name]
        if silenced and state.level == "normal" != state.told:
            return False
        return bool(silenced)

    def _worst_told(self, channel: str, name: str, start: int) -> int:
        sent = [
            event
            for event in self._store.events.sent(channel, "alarm", BEGINNING)
            if event.fields["name"] == name
        ]
        before = [event for event in sent if event.time < start][-1:]
        return max(map(severity, [*before, *(event for event in sent if event.time >= start)]), default=0)
