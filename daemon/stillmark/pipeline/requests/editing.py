"""Checks a request to edit a channel's record, and works out what goes into the audit log."""

from stillmark.engine.events import Jump
from stillmark.errors import InputError, NeedsConfirmingError, UnknownError
from stillmark.pipeline.audit.actions import Details, Request
from stillmark.pipeline.monitor import Monitor
from stillmark.times import BEGINNING, DAY, SECOND, iso, micros

CLOCKS_DIFFER = 300 * SECOND
"""A person's now and the daemon's."""
WEEK, YEAR = 7 * DAY, 365 * DAY


def baseline(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    channel = monitor.store.channels.ids[name]
    _check_has_displacement(monitor, name)
    if sum(given is not None for given in (request.end, request.over, request.value)) > 1:
        raise InputError(
            "a baseline takes one of these: a value, the end of its period, or that period's length"
        )
    # Not the latest estimate: during a rebuild, that may be years old.
    latest = int(monitor.nodes.source(channel).latest["time"][channel])
    if request.start is None and latest == BEGINNING:
        raise InputError(f"{name} has no reading yet to set a baseline at: give a start")
    if request.end:
        return span(monitor, request, name, now)
    if request.over:
        start = micros(request.start) if request.start else latest + 1 - micros(request.over)
        return _checked_span(request, start, start + micros(request.over) - 1, now)
    start = micros(request.start) if request.start else latest
    # Set for now, it must show at once, and not only with the next reading.
    early = {"shown_from": latest} if BEGINNING < latest < start and abs(start - now) <= CLOCKS_DIFFER else {}
    if request.value is not None or early:
        return {"start": start, "value": request.value} | early
    rows = monitor.store.estimates.read(channel, start, start)
    return {"start": start} | (
        {"reading": rows["value"].item(), "estimate": rows["estimate"].item()} if len(rows) else {}
    )


def maintenance(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    _check_has_displacement(monitor, name)
    if request.start or request.end:
        return span(monitor, request, name, now)
    jumps = [jump for jump in monitor.store.events.standing(name, Jump) if request.event in (None, jump.id)]
    if not jumps:
        which = f"with the id {request.event}" if request.event else "to mark"
        raise UnknownError(f"{name} has no jump {which}: give the start and the end of the work instead")
    jump = jumps[-1]
    if any(jump.id in action.events for action in monitor.actions.in_force(name, "maintenance")):
        raise InputError(f"the jump of {iso(jump.onset)} is marked as maintenance already")
    return {"events": (jump.id,), "start": jump.onset, "end": jump.time}


def jumped_last(monitor: Monitor, names: list[str]) -> list[str]:
    """The channel with the latest jump, and those that jumped with it. Another's older jump may be real."""
    for name in names:
        if monitor.store.channels.ids[name] in monitor.nodes.scheduler.rebuilding:
            raise InputError(
                f"{name} is being rebuilt, so its latest jump is not known yet: try again shortly"
            )
    latest = [jump for name in names for jump in monitor.store.events.standing(name, Jump)[-1:]]
    onset = max((jump.onset for jump in latest), default=BEGINNING)
    return [jump.channel for jump in latest if jump.time >= onset] or names


def span(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    if request.start is None or request.end is None:
        raise InputError(f"{request.kind} needs both a start and an end")
    return _checked_span(request, micros(request.start), micros(request.end), now)


def _checked_span(request: Request, start: int, end: int, now: int) -> Details:
    if end < start:
        raise InputError(f"the end, {iso(end)}, is before the start, {iso(start)}")
    if end > now + WEEK and not request.confirm:
        raise NeedsConfirmingError(
            f"the span ends on {iso(end)[:10]}, {(end - now) / DAY:,.0f} days from now, and until then it may hide"
            " movement. If that date is right, confirm it"
        )
    if request.kind == "maintenance" and end - start >= YEAR and not request.confirm:
        raise NeedsConfirmingError(
            f"the work began on {iso(start)[:10]}, so a year or more of movement would be left out."
            " If that date is right, confirm it"
        )
    return {"start": start, "end": end}


def _check_has_displacement(monitor: Monitor, name: str) -> None:
    if monitor.plan.profile(name).recipe.settings.summed:
        raise InputError(f"{name} is summed, and has no displacement: to leave readings out, exclude them")
