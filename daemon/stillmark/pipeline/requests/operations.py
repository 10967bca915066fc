"""Carries out what a person asks for: checks it against the record, logs it, and lets it take effect."""

from collections.abc import Callable
from difflib import get_close_matches

import numpy as np
from msgspec.structs import replace

from stillmark.errors import InputError, NeedsConfirmingError, UnknownError
from stillmark.pipeline.audit.actions import EDITS, ON_ALARMS, Action, Details, Request
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.requests import by_hand, editing, on_alarms, renaming
from stillmark.times import iso
from stillmark.topics import channel_name, is_literal, matches


def channel_id(monitor: Monitor, name: str) -> int:
    if name in monitor.actions.renamed:
        raise UnknownError(f"{name} is now called {monitor.actions.renamed[name]}")
    channel = monitor.store.channels.ids.get(name)
    if channel is None or not monitor.is_listed(channel):
        near = get_close_matches(name[:200], monitor.store.channels.names[:2000], n=1)
        raise UnknownError(
            f"there is no channel {name[:200]!r}" + (f": did you mean {near[0]!r}?" if near else "")
        )
    return channel


def perform(monitor: Monitor, request: Request, now: int) -> Action:
    """A bad request raises before anything has changed."""
    monitor.alarm_states.now = now
    signed: Details = {"kind": request.kind, "at": now, "author": request.author, "comment": request.comment}
    if request.kind == "undo":
        return _undo(monitor, _to_undo(monitor, request), signed)
    fields = signed | _details(monitor, request, now)
    effects = Action(0, **fields).by_channel()
    if request.kind == "enter":
        by_hand.take_in(monitor, effects[0])
    _check_not_pruned(monitor, effects)
    action = monitor.actions.add(**fields)
    if action.kind == "rename":
        renaming.move(monitor, action, back=False)
    # A new reading has had its effect. One that takes the place of a withdrawn reading is an edit.
    if action.kind != "enter" or action.reading is not None:
        _take_effect(monitor, effects)
    return action


def _undo(monitor: Monitor, undone: Action, signed: Details) -> Action:
    renamed = monitor.actions.renamed if undone.kind in (*EDITS, *ON_ALARMS) else {}
    effects = [replace(part, channel=renamed.get(part.channel, part.channel)) for part in undone.by_channel()]
    _check_not_pruned(monitor, effects)
    parts = tuple({"channel": part["channel"]} for part in undone.parts)
    action = monitor.actions.add(**signed, channel=undone.channel, action=undone.id, parts=parts)
    if undone.kind == "rename":
        renaming.move(monitor, undone, back=True)
    _take_effect(monitor, effects)
    return action


def _details(monitor: Monitor, request: Request, now: int) -> Details:
    """Of many channels, those that the action does not apply to are passed over: one with no alarm, or no jump."""
    if request.kind == "settings":
        raise InputError("to change the settings, edit their file and reload")
    if request.channel is None:
        raise InputError(f"{request.kind} needs a channel")
    describe, names = _DETAILS[request.kind], _channels_of(monitor, request, request.channel)
    if request.kind == "maintenance" and not (request.start or request.end or request.event):
        names = editing.jumped_last(monitor, names)
    if names == [request.channel]:
        return {"channel": request.channel} | describe(monitor, request, request.channel, now)
    parts, refusals = [], []
    for name in names:
        try:
            parts.append({"channel": name} | describe(monitor, request, name, now))
        except InputError as refusal:
            refusals.append(refusal)
    if not parts:
        raise refusals[0]
    shared = {key: value for key, value in parts[0].items() if all(part.get(key) == value for part in parts)}
    shared.pop("channel", None)
    own = tuple({key: value for key, value in part.items() if key not in shared} for part in parts)
    return shared | {"channel": request.channel, "parts": own}


def _channels_of(monitor: Monitor, request: Request, match: str) -> list[str]:
    names, plan = monitor.store.channels.names, monitor.plan
    if request.kind in ON_ALARMS and (
        match in monitor.alarm_states.alarms or match in on_alarms.quorums(monitor)
    ):
        return [match]  # it may be no channel, as with `at_least`
    if is_literal(match):
        try:
            found = [names[channel_id(monitor, match)]]
        except UnknownError as error:
            if request.kind != "enter" or match in monitor.actions.renamed or match != channel_name(match):
                raise
            if not request.confirm:
                raise NeedsConfirmingError(f"{str(error).rstrip('?')}. To start it, confirm this") from None
            found = [match]
    elif request.kind in ("enter", "correct", "rename") or request.value is not None:
        raise InputError(f"this {request.kind} is for one channel: name it in full")
    else:
        retired = monitor.actions.retired()
        listed = (names[channel] for channel in np.flatnonzero(monitor.listed()).tolist())
        found = [name for name in listed if matches(match, name) and name not in retired]
        if not found:
            raise UnknownError(f"no channel matches {match[:200]!r}")
    if request.kind not in ("baseline", "maintenance", "exclude"):
        return found
    points = {point.name: point.components for point in plan.site.points}
    if match in points and request.value is not None:
        raise InputError(f"{match} is a point: give each of its components its own value")
    found = list(dict.fromkeys(part for name in found for part in points.get(name, (name,))))
    if request.kind == "baseline":
        return found
    # What is made of these channels follows them, and must not lose the same change twice.
    followers = plan.made_from(found)
    return [name for name in found if name not in followers]


def _to_undo(monitor: Monitor, request: Request) -> Action:
    if not 1 <= (request.action or 0) <= len(monitor.actions.log):
        raise UnknownError(f"there is no action {request.action}: give an id from the audit log")
    action = monitor.actions.log[(request.action or 0) - 1]
    if action.id in monitor.actions.undone:
        raise InputError(f"action {action.id} is undone already")
    if action.kind == "settings":
        raise InputError("to undo a change of the settings, edit their file and reload")
    if action.kind == "undo":
        raise InputError("an undo cannot be undone: repeat the first action instead")
    if action.kind == "rename":
        renaming.check_reversible(monitor, action)
    return action


def _check_not_pruned(monitor: Monitor, effects: list[Action]) -> None:
    for effect in effects:
        cut = monitor.store.pruned(monitor.store.channels.ids.get(effect.channel, -1))
        if effect.kind in ("baseline", "maintenance") and effect.span.start < cut:
            raise InputError(
                f"retention has deleted the readings of {effect.channel} before {iso(cut)}:"
                " set a baseline from then on instead"
            )


def _take_effect(monitor: Monitor, effects: list[Action]) -> None:
    for effect in effects:
        name, channel = effect.channel, monitor.store.channels.ids.get(effect.channel)
        if channel is not None and effect.kind not in ON_ALARMS:
            if effect.kind in EDITS:
                monitor.nodes.edited(channel, effect.shown_from or effect.span.start)
            monitor.watch(channel)
        for alarm in monitor.alarm_states.alarms.get(name, ()):
            monitor.alarm_states.refresh(name, alarm)


def _retire(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    if monitor.actions.in_force(name, "retire"):
        raise InputError(f"{name} is retired already")
    return {}


_DETAILS: dict[str, Callable[[Monitor, Request, str, int], Details]] = {
    "acknowledge": on_alarms.acknowledge,
    "shelve": on_alarms.shelve,
    "unshelve": on_alarms.unshelve,
    "baseline": editing.baseline,
    "maintenance": editing.maintenance,
    "exclude": editing.span,
    "enter": by_hand.enter,
    "correct": by_hand.correct,
    "rename": renaming.rename,
    "retire": _retire,
}
