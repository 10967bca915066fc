"""Checks a request to acknowledge, shelve or unshelve, and works out what goes into the audit log."""

from stillmark.alarms.state import severity
from stillmark.config.alarms import BUILT_IN, LEVELS
from stillmark.errors import InputError
from stillmark.pipeline.audit.actions import Details, Request
from stillmark.pipeline.monitor import Monitor
from stillmark.times import micros


def acknowledge(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    alarms = monitor.alarm_states.alarms.get(name, {})
    raised = [
        state for alarm, state in alarms.items() if request.alarm in (None, alarm) and state.level != "normal"
    ]
    if not raised:
        raise InputError(
            f"{name} has no raised alarm" + (f" named {request.alarm!r}" if request.alarm else "")
        )
    most = LEVELS.index(request.level or LEVELS[-1])
    seen = [
        state for state in raised if severity(state.change) <= most and request.event in (None, state.raised)
    ]
    if not seen:
        worst = max((state.change for state in raised), key=severity)
        raise InputError(
            f"{worst.name} on {name} has since risen to {worst.level}: look again before you acknowledge"
        )
    return {"alarm": request.alarm, "events": tuple(state.raised for state in seen)}


def unshelve(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    alarms = [request.alarm] if request.alarm else _alarms_of(monitor, name)
    if not any(monitor.actions.shelf(name, alarm, now) for alarm in alarms):
        raise InputError(
            f"{name} has no shelved alarm" + (f" named {request.alarm!r}" if request.alarm else "")
        )
    return {"alarm": request.alarm}


def _alarms_of(monitor: Monitor, name: str) -> list[str]:
    own = [term.rule.name for term in monitor.plan.terms(name) if not term.rule.at_least]
    own = [*own, *BUILT_IN] if name in monitor.store.channels.ids else []
    shared = [name] if name in quorums(monitor) else []
    return list(dict.fromkeys([*own, *shared, *monitor.alarm_states.alarms.get(name, ())]))


def quorums(monitor: Monitor) -> set[str]:
    """The names of the alarms with `at_least`, which stand in for a channel's."""
    return {rule.name for rule in monitor.plan.site.alarms if rule.at_least}


def shelve(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    known = _alarms_of(monitor, name)
    if request.alarm not in (None, *known):
        raise InputError(f"{name} has no alarm named {request.alarm!r}; it has {', '.join(known)}")
    if request.end is None or micros(request.end) <= now:
        raise InputError("an alarm is shelved until a time in the future: give that as the end")
    return {"alarm": request.alarm, "end": micros(request.end)}
