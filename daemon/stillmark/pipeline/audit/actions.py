"""What people decide, in an audit log that only grows. To reverse an action is itself an action."""

import sqlite3
from typing import Annotated, Any, Literal

from msgspec import Struct, convert, json, structs, to_builtins
from pydantic import Field

from stillmark.config.base import Duration, Moment, Name, Section
from stillmark.engine.edits import Baseline, Edits, Span
from stillmark.times import iso
from stillmark.topics import is_literal

Kind = Literal[
    "acknowledge", "shelve", "baseline", "maintenance", "exclude", "enter", "correct", "rename", "retire", "undo",
    "unshelve", "settings",
]  # fmt: skip
EDITS: tuple[Kind, ...] = ("baseline", "maintenance", "exclude", "enter", "correct")
"""The kinds that change a channel's estimates, from their start on."""
ON_ALARMS: tuple[Kind, ...] = ("acknowledge", "shelve", "unshelve")
SPANS = {"maintenance": "maintenance", "exclude": "excluded"}
"""The kinds that blind a channel while they run, with its state meanwhile."""
Details = dict[str, Any]
"""Some of an action's fields."""


class Request(Section):
    kind: Kind
    author: Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]
    comment: Annotated[str, Field(max_length=2000)] = ""
    channel: str | None = None
    """Its name, or a pattern with MQTT's wildcards."""
    alarm: str | None = None
    """To acknowledge, shelve or unshelve. If unset, each of the channel's alarms."""
    level: Literal["watch", "warning", "critical"] | None = None
    """The level that was seen: an alarm that has since become worse is not acknowledged."""
    event: str | None = None
    """The raise that was seen, likewise. Or the jump that was maintenance: with no span, by default the latest."""
    start: Moment | None = None
    end: Moment | None = None
    over: Duration | None = None
    """A baseline is the mean over this long: from `start`, or else up to the latest reading."""
    value: float | None = None
    """A reading's, as the instrument gave it; or a baseline's, which is otherwise the estimate at `start`."""
    to: Name | None = None
    """The new name."""
    action: int | None = None
    """The one to undo."""
    confirm: bool = False
    """Go ahead with what looks like a slip, such as a span that ends more than a week ahead."""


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
    reading: float | None = None
    """The value that a correction replaced; or the reading whose estimate became the baseline."""
    estimate: float | None = None
    """That estimate."""
    afresh: bool = False
    """The baseline is the first sound reading from its start on."""
    shown_from: int | None = None
    """The latest reading when a baseline was set for the present. It stands in until the baseline's start."""
    to: str | None = None
    changes: tuple[str, ...] = ()
    """Of the settings."""
    parts: tuple[Details, ...] = ()
    """If `channel` is a pattern or a point: each channel that it stood for, with the fields that are its own."""

    def by_channel(self) -> list["Action"]:
        """As it applies to each channel."""
        whole = to_builtins(structs.replace(self, parts=()))
        return [convert(whole | part, Action) for part in self.parts] or [self]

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
        self.renamed: dict[str, str] = {}
        """For each name that a channel has given up, its present one."""
        self._by_channel: dict[str, list[Action]] = {}
        self._spans: list[Action] = []
        self._index_all()

    def add(self, **fields: Any) -> Action:
        action = Action(len(self.log) + 1, **fields)
        self._db.execute("INSERT INTO actions VALUES (?, ?)", (action.id, json.encode(action).decode()))
        self.log.append(action)
        if action.kind == "undo":
            self.undone.add(action.action)
        if action.action and self.log[action.action - 1].kind == "rename":
            self._index_all()
        else:
            for channel in self._index(action):
                self._gather_edits(channel)
        return action

    def in_force(self, channel: str, kind: Kind) -> list[Action]:
        actions = self._by_channel.get(channel, ())
        return [
            action
            for action in actions
            if action.kind == kind and action.id not in self.undone and not action.parts
        ]

    def running(self, now: int) -> dict[str, Action]:
        """By channel: the maintenance or exclusion span that it is under, and of several the last to end."""
        current = [a for a in self._spans if a.span.start <= now <= a.span.end and a.id not in self.undone]
        return {action.channel: action for action in sorted(current, key=lambda action: action.span.end)}

    def withdrawn(self, channel: str) -> set[int]:
        """The times of the readings that were entered by hand, and then undone."""
        ever = {action.span.start for action in self._by_channel.get(channel, ()) if action.kind == "enter"}
        return ever - {action.span.start for action in self.in_force(channel, "enter")}

    def retired(self) -> set[str]:
        return {channel for channel in self._by_channel if self.in_force(channel, "retire")}

    def acknowledgement(self, channel: str, raised: str) -> Action | None:
        return next(
            (action for action in self.in_force(channel, "acknowledge") if raised in action.events), None
        )

    def shelf(self, channel: str, alarm: str, now: int) -> Action | None:
        ended = max((a.id for a in self.in_force(channel, "unshelve") if a.alarm in (None, alarm)), default=0)
        shelves = [a for a in self.in_force(channel, "shelve") if a.alarm in (None, alarm) and a.id > ended]
        return max(
            (shelf for shelf in shelves if shelf.span.end > now),
            key=lambda shelf: shelf.span.end,
            default=None,
        )

    def record(self, action: Action) -> dict[str, Any]:
        """As it is shown. Times and values that differ between its channels are in each channel's own listing."""
        fields = to_builtins(structs.replace(action, parts=()))
        times = {key: iso(fields[key]) for key in ("at", "start", "end", "shown_from") if key in fields}
        channels = {"channels": [part["channel"] for part in action.parts]} if action.parts else {}
        return fields | times | channels | {"undone": action.id in self.undone}

    def listing(self, channel: str | None, limit: int) -> list[dict[str, Any]]:
        """The latest first."""
        actions = self.log if channel is None else self._by_channel.get(channel, [])
        return [self.record(action) for action in reversed(actions[-limit:])]

    def _index_all(self) -> None:
        for table in (self.edits, self.renamed, self._by_channel, self._spans):
            table.clear()
        for channel in {channel for action in self.log for channel in self._index(action)}:
            self._gather_edits(channel)

    def _index(self, action: Action) -> list[str]:
        """Files it under each of its channels, and returns those."""
        if action.kind == "rename" and action.to and action.id not in self.undone:
            return self._follow_rename(action, action.channel, action.to)
        parts = action.by_channel()
        if action.kind == "undo":
            parts += [
                structs.replace(p, channel=self.renamed[p.channel])
                for p in parts
                if p.channel in self.renamed
            ]
        self._spans += [part for part in parts if part.kind in SPANS]
        for part in parts:
            self._by_channel.setdefault(part.channel, []).append(part)
        if action.parts and is_literal(action.channel):
            # It is in a point's own log too, but takes effect on the components alone.
            self._by_channel.setdefault(action.channel, []).append(action)
        return [part.channel for part in parts]

    def _follow_rename(self, action: Action, old: str, new: str) -> list[str]:
        """The old name is retired, and what people have decided goes to the new one."""
        earlier, moving = self._by_channel.get(old, []), (*EDITS, *ON_ALARMS)
        moved = [structs.replace(other, channel=new) for other in earlier if other.kind in moving]
        own = [other for other in self._by_channel.get(new, []) if other.kind != "retire" or not other.to]
        self._by_channel[new] = [*sorted(own + moved, key=lambda other: other.id), action]
        self._by_channel[old] = [other for other in earlier if other.kind not in moving]
        self._by_channel[old].append(structs.replace(action, kind="retire"))
        self._spans = [structs.replace(a, channel=new) if a.channel == old else a for a in self._spans]
        self.renamed.update(
            {name: new for name, present in self.renamed.items() if present == old} | {old: new}
        )
        self.renamed.pop(new, None)
        return [old, new]

    def _gather_edits(self, channel: str) -> None:
        typed = sorted(
            self.in_force(channel, "enter") + self.in_force(channel, "correct"), key=lambda a: a.id
        )
        edits = Edits(
            tuple(
                baseline for action in self.in_force(channel, "baseline") for baseline in _baselines(action)
            ),
            tuple(action.span for action in self.in_force(channel, "maintenance")),
            tuple(action.span for action in self.in_force(channel, "exclude"))
            + tuple(Span(time, time) for time in sorted(self.withdrawn(channel))),
            tuple((a.span.start, a.value) for a in typed if a.value is not None and a.reading is not None),
        )
        self.edits.pop(channel, None)
        if edits != Edits():
            self.edits[channel] = edits


def _baselines(action: Action) -> list[Baseline]:
    start, value = action.span.start, action.estimate if action.value is None else action.value
    period = None if action.end is None else action.end + 1 - start
    interim = [] if action.shown_from is None else [Baseline(action.shown_from, value)]
    return [*interim, Baseline(start, value, action.reading, period, action.afresh)]
