"""Carries out what a person asks for: checks it against the record, logs it, and lets it take effect."""

from difflib import get_close_matches
from typing import Any

from stillmark.config.alarms import STALE, STUCK
from stillmark.engine.events import Jump
from stillmark.errors import InputError
from stillmark.pipeline.actions import EDITS, Action, Request
from stillmark.pipeline.monitor import Monitor
from stillmark.times import BEGINNING, iso, micros


class UnknownError(InputError):
    """No channel, event or action goes by that name."""


def channel_id(monitor: Monitor, name: str) -> int:
    channel = monitor.store.channels.ids.get(name)
    if channel is None or not monitor.is_listed(channel):
        near = get_close_matches(name[:200], monitor.store.channels.names[:2000], n=1)
        raise UnknownError(
            f"there is no channel {name[:200]!r}" + (f": did you mean {near[0]!r}?" if near else "")
        )
    return channel


def perform(monitor: Monitor, request: Request, now: int) -> Action:
    """A bad request raises before anything has changed."""
    monitor.board.now = now
    name = _channel_of(monitor, request)
    channel = channel_id(monitor, name)
    details = _DETAILS[request.kind](monitor, request, name, now)
    undone = monitor.actions.log[details["action"] - 1] if request.kind == "undo" else None
    kind, start = (undone.kind, undone.start) if undone else (request.kind, details.get("start"))
    if kind in ("baseline", "maintenance") and start is not None and start < monitor.store.pruned(channel):
        raise InputError(
            f"retention has deleted the readings of {name} before {iso(monitor.store.pruned(channel))}:"
            " set a baseline from then on instead"
        )
    action = monitor.actions.add(
        kind=request.kind, at=now, author=request.author, comment=request.comment, channel=name, **details
    )
    if kind in EDITS:
        monitor.nodes.edited(channel, (undone or action).span.start)
    monitor.watch(channel)
    for alarm in monitor.board.alarms.get(name, ()):
        monitor.board.refresh(name, alarm)
    return action


def _channel_of(monitor: Monitor, request: Request) -> str:
    if request.kind == "undo":
        if not 1 <= (request.action or 0) <= len(monitor.actions.log):
            raise UnknownError(f"there is no action {request.action}: give an id from the audit log")
        return monitor.actions.log[(request.action or 0) - 1].channel
    if request.channel is None:
        raise InputError(f"{request.kind} needs a channel")
    return request.channel


def _acknowledge(monitor: Monitor, request: Request, name: str, now: int) -> dict[str, Any]:
    alarms = monitor.board.alarms.get(name, {})
    raised = [
        state.raised
        for alarm, state in alarms.items()
        if request.alarm in (None, alarm) and state.level != "normal"
    ]
    if not raised:
        raise InputError(
            f"{name} has no raised alarm" + (f" named {request.alarm!r}" if request.alarm else "")
        )
    return {"alarm": request.alarm, "events": tuple(raised)}


def _shelve(monitor: Monitor, request: Request, name: str, now: int) -> dict[str, Any]:
    rules = monitor.nodes.states.profile(channel_id(monitor, name)).recipe.alarms
    known = [*(rule.name for rule in rules), STALE, STUCK]
    if request.alarm not in (None, *known):
        raise InputError(f"{name} has no alarm named {request.alarm!r}; it has {', '.join(known)}")
    if request.end is None or micros(request.end) <= now:
        raise InputError("an alarm is shelved until a time in the future: give that as the end")
    return {"alarm": request.alarm, "end": micros(request.end)}


def _baseline(monitor: Monitor, request: Request, name: str, now: int) -> dict[str, Any]:
    latest = int(monitor.store.estimates.latest["time"][channel_id(monitor, name)])
    if request.start is None and latest == BEGINNING:
        raise InputError(f"{name} has no reading yet to set a baseline at: give a start")
    return {"start": micros(request.start) if request.start else latest, "value": request.value}


def _maintenance(monitor: Monitor, request: Request, name: str, now: int) -> dict[str, Any]:
    if request.start or request.end:
        return _span(monitor, request, name, now)
    jumps = [jump for jump in monitor.store.events.standing(name, Jump) if request.event in (None, jump.id)]
    if not jumps:
        which = f"with the id {request.event}" if request.event else "to mark"
        raise UnknownError(f"{name} has no jump {which}: give the start and the end of the work instead")
    jump = jumps[-1]
    if any(jump.id in action.events for action in monitor.actions.in_force(name, "maintenance")):
        raise InputError(f"the jump of {iso(jump.onset)} is marked as maintenance already")
    return {"events": (jump.id,), "start": jump.onset, "end": jump.time}


def _span(monitor: Monitor, request: Request, name: str, now: int) -> dict[str, Any]:
    if request.start is None or request.end is None:
        raise InputError(f"{request.kind} needs both a start and an end")
    start, end = micros(request.start), micros(request.end)
    if end < start:
        raise InputError(f"the end, {iso(end)}, is before the start, {iso(start)}")
    return {"start": start, "end": end}


def _retire(monitor: Monitor, request: Request, name: str, now: int) -> dict[str, Any]:
    if monitor.actions.in_force(name, "retire"):
        raise InputError(f"{name} is retired already")
    return {}


def _undo(monitor: Monitor, request: Request, name: str, now: int) -> dict[str, Any]:
    if request.action in monitor.actions.undone:
        raise InputError(f"action {request.action} is undone already")
    if monitor.actions.log[(request.action or 0) - 1].kind == "undo":
        raise InputError("an undo cannot be undone: repeat the first action instead")
    return {"action": request.action}


_DETAILS = {
    "acknowledge": _acknowledge,
    "shelve": _shelve,
    "baseline": _baseline,
    "maintenance": _maintenance,
    "exclude": _span,
    "retire": _retire,
    "undo": _undo,
}
