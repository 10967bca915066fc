"""The channel view."""

from typing import Any, NamedTuple

import numpy as np

from stillmark.errors import InputError
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.output import views
from stillmark.pipeline.requests.operations import channel_id
from stillmark.presentation import wording
from stillmark.presentation.charts.marks import Chart, channel_chart, inverse_chart
from stillmark.presentation.charts.profiles import lines_of
from stillmark.presentation.gauges import worded_limits
from stillmark.presentation.page import lists
from stillmark.times import BEGINNING, END, SECOND, iso

ACTIONS, JUMPS, READINGS = 50, 50, 50
"""The most that are listed."""
OPENING_READINGS = 1_000_000
"""A chart opens on about this many of the latest readings, and shows more when asked."""
WHOLE = 3000
"""Up to this many readings are drawn one by one."""


class Window(NamedTuple):
    """The span that a person has asked for. An open end is the record's own."""

    start: int = BEGINNING
    end: int = END
    last: int | None = None
    """A length of time, counted back from the end."""

    def over(self, monitor: Monitor, names: list[str]) -> tuple[int, int]:
        start, end, estimates = self.start, self.end, monitor.store.estimates
        ids = [channel_id(monitor, name) for name in names]
        # Excluded readings have no estimates, and may lie at either end.
        series = estimates, monitor.store.readings
        firsts = [first for each in series for first in map(each.first_time, ids) if first is not None]
        last, latest = max(int(each.latest["time"][ids].max()) for each in series), estimates.latest[ids]
        if end < start:
            raise InputError(f"the end, {iso(end)}, is before the start, {iso(start)}")
        if end == END:
            end = max(start, last if firsts else monitor.alarm_states.now)
        if start == BEGINNING:
            opening = np.nan_to_num(np.fmin.reduce(latest["interval"])) * OPENING_READINGS * SECOND or END
            start = min(end, max(min(firsts, default=end), end - (self.last or int(min(opening, END)))))
        return start, end


def view(monitor: Monitor, name: str, window: Window, alarms: int, events: int) -> dict[str, Any]:
    """`alarms` and `events` are offsets. The events and the jumps are those of the chart's span."""
    if name in monitor.alarm_states.alarms and name not in monitor.store.channels.ids:
        return {"is_alarm_only": True}
    number, site, known = channel_id(monitor, name), lists.site_of(monitor), views.conditions(monitor)
    (entry,) = lists.channels(monitor, [name], known)
    interval, unit = float(monitor.store.last_known(number)["interval"]), entry["unit"]
    start, end = window.over(monitor, [name])[0] if window.last else window.start, window.end
    jumps = monitor.store.events.listing(name, "jump", start, end, JUMPS)
    return entry | {
        "interval": wording.duration(interval) if interval > 0 else None,
        "readings": None if name in monitor.plan.maker else _raw_readings(monitor, name, end),
        "relatives": _relatives(monitor, name),
        "line": next((line for line in lines_of(site) if name.startswith(f"{line}/")), None),
        "limits": worded_limits(site.rules(name, monitor.alarm_states.now), unit),
        "attention": lists.attention(monitor, known, [name], alarms),
        "events": lists.events(monitor, name, events, start, end),
        "jumps": [lists.worded(monitor, jump) for jump in jumps],
        "actions": [
            action | {"text": wording.action_text(action, unit, site.zone)}
            for action in monitor.actions.listing(name, ACTIONS)
        ],
    }


def charts(monitor: Monitor, name: str, window: Window, buckets: int) -> list[Chart]:
    """The channel's own; and its inverse velocity, while it is speeding up."""
    site = lists.site_of(monitor)
    start, end = window.over(monitor, [name])
    found = [channel_chart(site, name, start, end, buckets, WHOLE)]
    if outlook := views.conditions(monitor).get(name, views.ORDINARY).outlook:
        found.append(inverse_chart(site, outlook, Window(outlook.onset).over(monitor, [name])[1], buckets))
    return found


def _raw_readings(monitor: Monitor, name: str, end: int) -> list[dict[str, Any]]:
    """The latest first, each with its value as last corrected."""
    rows = monitor.store.readings.read_back(channel_id(monitor, name), end, READINGS)
    corrected = {action.start: action.value for action in monitor.actions.in_force(name, "correct")}
    return [
        {"time": iso(t), "value": corrected.get(t, value)}
        for t, value in rows[["time", "value"]][::-1].tolist()
    ]


def _relatives(monitor: Monitor, name: str) -> dict[str, list[str]]:
    """By how they are related."""
    points, plan = monitor.settings.points, monitor.plan
    components = [component for point in points if point.name == name for component in point.components]
    inputs = plan.inputs(plan.maker.get(name, ""))
    return {
        "Components": components,
        "Point": [point.name for point in points if name in point.components],
        "Covariates": [covariate.channel for covariate in plan.profile(name).recipe.settings.covariates],
        "Made from": list(inputs) if not components and len(inputs) <= 6 else [],
    }
