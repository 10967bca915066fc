"""What the page shows of a running site. Each function is one short turn on the store's thread."""

from typing import Any, NamedTuple

import numpy as np

from stillmark.errors import InputError
from stillmark.pipeline import views
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.operations import channel_id
from stillmark.presentation import wording
from stillmark.presentation.charts import trend
from stillmark.presentation.charts.marks import further_curves, marks
from stillmark.times import BEGINNING, END, SECOND, iso

ALARMS, EVENTS, REJECTS, ACTIONS = 50, 30, 20, 50
"""The most that a view lists."""
OPENING_READINGS = 1_000_000
"""A chart opens on about this many of the latest readings, and shows more when asked."""


class Frame(NamedTuple):
    channel: int
    start: int
    end: int
    further: tuple[str, ...]
    marks: dict[str, Any]


def site(monitor: Monitor, search: str, offset: int, limit: int) -> dict[str, Any]:
    found = views.channels(monitor, search, offset, limit)
    forecasts = sorted(views.forecasts(monitor).values(), key=lambda forecast: forecast["failure_time"])
    return {
        "total": found["total"],
        "channels": [_with_figures(entry) for entry in found["channels"]],
        "alarms": _alarms(monitor, None),
        "forecasts": [_worded(monitor, forecast) for forecast in forecasts[:ALARMS]],
        "events": _events(monitor, None),
        "rejects": monitor.store.rejects.listing(REJECTS),
    }


def add_trends(monitor: Monitor, entries: list[dict[str, Any]]) -> None:
    store = monitor.store
    for entry in entries:
        rows = store.estimates.read_back(store.channels.ids[entry["channel"]], END, trend.READINGS)
        entry["trend"] = trend.trend(rows)


def channel(monitor: Monitor, name: str) -> dict[str, Any]:
    number = channel_id(monitor, name)
    (entry,) = views.entries(monitor, [name])
    recipe, unit = monitor.nodes.states.profile(number).recipe, entry["unit"]
    interval = float(monitor.store.estimates.latest["interval"][number])
    return _with_figures(entry) | {
        "interval": wording.duration(interval) if interval > 0 else None,
        "covariates": [covariate.channel for covariate in recipe.settings.covariates],
        "limits": [
            limit
            for rule in monitor.plan.rules(name, monitor.board.now)
            for limit in wording.limits(rule, unit)
        ],
        "open": _alarms(monitor, name),
        "forecast": entry["forecast"] and _worded(monitor, entry["forecast"]),
        "events": _events(monitor, name),
        "jumps": _events(monitor, name, "jump"),
        "actions": [
            action | {"text": wording.action_text(action, unit)}
            for action in monitor.actions.listing(name, ACTIONS)
        ],
    }


def frame(monitor: Monitor, name: str, start: int, end: int, last: int | None) -> Frame:
    """An open end is the record's own. `last` is a length of time, counted back from the end."""
    store, number = monitor.store, channel_id(monitor, name)
    first, latest = store.estimates.first_time(number), store.estimates.latest[number]
    if end < start:
        raise InputError(f"the end, {iso(end)}, is before the start, {iso(start)}")
    if end == END:
        end = max(start, monitor.board.now if first is None else int(latest["time"]))
    if start == BEGINNING:
        opening = np.nan_to_num(latest["interval"]) * OPENING_READINGS * SECOND or END
        start = min(end, max(end if first is None else first, end - (last or int(min(opening, END)))))
    recipe, unit = monitor.nodes.states.profile(number).recipe, _unit(monitor, name)
    rules = monitor.plan.rules(name, monitor.board.now)
    further = further_curves(name, recipe, rules, monitor.actions)
    return Frame(number, start, end, further, marks(store, monitor.actions, name, rules, unit, start, end))


def _with_figures(entry: dict[str, Any]) -> dict[str, Any]:
    return entry | {"figures": entry["latest"] and wording.standing(entry["latest"], entry["unit"])}


def _alarms(monitor: Monitor, name: str | None) -> list[dict[str, Any]]:
    return [
        alarm | {"text": wording.alarm_cause(alarm, _unit(monitor, alarm["channel"]))}
        for alarm in views.open_alarms(monitor, name, ALARMS)
    ]


def _events(monitor: Monitor, name: str | None, kind: str | None = None) -> list[dict[str, Any]]:
    # Each `stale` event comes with an alarm that says the same.
    found = monitor.store.events.listing(name, kind, BEGINNING, END, EVENTS)
    return [_worded(monitor, event) for event in found if event["kind"] != "stale"]


def _worded(monitor: Monitor, event: dict[str, Any]) -> dict[str, Any]:
    """A group's or a network's event names something that is no channel, and so has no page."""
    number = monitor.store.channels.ids.get(event["channel"])
    return event | {
        "title": wording.title(event),
        "text": wording.describe(event, _unit(monitor, event["channel"])),
        "listed": number is not None and monitor.is_listed(number),
    }


def _unit(monitor: Monitor, name: str) -> str:
    number = monitor.store.channels.ids.get(name)
    return "" if number is None else views.unit(monitor, number)
