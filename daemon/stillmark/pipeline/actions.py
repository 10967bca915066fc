"""What people decide, in an audit log that only grows. To reverse an action is itself an action."""

import sqlite3
from typing import Annotated, Any, Literal

from msgspec import Struct, json, structs
from pydantic import Field

from stillmark.config.base import Moment, Section
from stillmark.engine.records import Edits, Span
from stillmark.times import iso

Kind = Literal["acknowledge", "shelve", "baseline", "maintenance", "exclude", "retire", "undo"]
EDITS = ("baseline", "maintenance", "exclude")


class Request(Section):
    kind: Kind
    author: Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]
    comment: Annotated[str, Field(max_length=2000)] = ""
    channel: str | None = None
    alarm: str | None = None
    """To acknowledge or shelve. If unset, each of the channel's alarms."""
    event: str | None = None
    """The jump that was maintenance. If neither it nor a span is set, the channel's latest."""
    start: Moment | None = None
    end: Moment | None = None
    value: float | None = None
    """A baseline's. If unset, the estimate at `start`."""
    action: int | None = None
    """The one to undo."""


class Action(Struct, frozen=True, omit_defaults=True):
    """This layout is part of the store's format."""

    id: int
    kind: Kind
    at: int
    author: str
    comment: str
    channel: str
    alarm: str | None = None
    events: tuple[str, ...] = ()
    """The raises that were acknowledged, or the jump that was maintenance."""
    start: int | None = None
    end: int | None = None
    value: float | None = None
    action: int | None = None

    @property
    def span(self) -> Span:
        return Span(self.start or 0, self.end or 0)


class Actions:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.log = [
            json.decode(text, type=Action) for (text,) in db.execute("SELECT action FROM actions ORDER BY id")
        ]
        self.edits: dict[str, Edits] = {}
        self.undone = {action.action for action in self.log if action.kind == "undo"}
        self._by_channel: dict[str, list[Action]] = {}
        for action in self.log:
            self._by_channel.setdefault(action.channel, []).append(action)
        for channel in self._by_channel:
            self._gather_edits(channel)

    def add(self, **fields: Any) -> Action:
        action = Action(len(self.log) + 1, **fields)
        self._db.execute("INSERT INTO actions VALUES (?, ?)", (action.id, json.encode(action).decode()))
        self.log.append(action)
        self._by_channel.setdefault(action.channel, []).append(action)
        if action.kind == "undo":
            self.undone.add(action.action)
        self._gather_edits(action.channel)
        return action

    def in_force(self, channel: str, kind: Kind) -> list[Action]:
        actions = self._by_channel.get(channel, ())
        return [action for action in actions if action.kind == kind and action.id not in self.undone]

    def retired(self) -> set[str]:
        return {channel for channel in self._by_channel if self.in_force(channel, "retire")}

    def acknowledgement(self, channel: str, raised: str) -> Action | None:
        return next(
            (action for action in self.in_force(channel, "acknowledge") if raised in action.events), None
        )

    def shelf(self, channel: str, alarm: str, now: int) -> Action | None:
        shelves = [action for action in self.in_force(channel, "shelve") if action.alarm in (None, alarm)]
        return max(
            (shelf for shelf in shelves if shelf.span.end > now),
            key=lambda shelf: shelf.span.end,
            default=None,
        )

    def record(self, action: Action) -> dict[str, Any]:
        fields = {key: value for key, value in structs.asdict(action).items() if value not in (None, ())}
        times = {key: iso(fields[key]) for key in ("at", "start", "end") if key in fields}
        return fields | times | {"undone": action.id in self.undone}

    def listing(self, channel: str | None, limit: int) -> list[dict[str, Any]]:
        """The latest first."""
        actions = self.log if channel is None else self._by_channel.get(channel, [])
        return [self.record(action) for action in reversed(actions[-limit:])]

    def _gather_edits(self, channel: str) -> None:
        edits = Edits(
            tuple((action.span.start, action.value) for action in self.in_force(channel, "baseline")),
            tuple(action.span for action in self.in_force(channel, "maintenance")),
            tuple(action.span for action in self.in_force(channel, "exclude")),
        )
        self.edits.pop(channel, None)
        if edits != Edits():
            self.edits[channel] = edits
