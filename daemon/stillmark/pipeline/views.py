"""The site as it stands, for the API."""

from heapq import nsmallest
from typing import Any

import numpy as np
from msgspec import structs

from stillmark.alarms.state import severity
from stillmark.config.alarms import LEVELS
from stillmark.engine.events import Forecast
from stillmark.pipeline.actions import SPANS
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.records import as_records, further_fields
from stillmark.times import BEGINNING


def channels(monitor: Monitor, search: str, offset: int, limit: int) -> dict[str, Any]:
    """The worst first, and the retired last. Each word of the search must be in the name."""
    names, words = monitor.store.channels.names, search.casefold().split()
    found = [names[channel] for channel in np.flatnonzero(monitor.listed()).tolist()]
    for word in words:
        found = [name for name in found if word in name.casefold()]
    rank: dict[str, float] = {name: -_worst(monitor, name) for name in monitor.board.alarms}
    # A forecast of failure needs no limit to be set, so it counts even where no alarm is raised.
    rank |= {name: min(rank.get(name, 0), -LEVELS.index("warning")) - 0.5 for name in forecasts(monitor)}
    rank |= {name: min(rank.get(name, 0), -0.5) for name in running_spans(monitor)}
    rank |= dict.fromkeys(monitor.actions.retired(), 1)
    shown = nsmallest(offset + limit, ((rank.get(name, 0), name) for name in found))[offset:]
    return {"total": len(found), "channels": entries(monitor, [name for _, name in shown])}


def entries(monitor: Monitor, names: list[str]) -> list[dict[str, Any]]:
    store = monitor.store
    ids = [store.channels.ids[name] for name in names]
    latest = store.estimates.latest.take(ids)
    seen = latest["time"] > BEGINNING
    records = iter(as_records(latest[seen], store.channels.names, further_fields(monitor.settings)))
    spans = running_spans(monitor)
    return [
        {
            "channel": name,
            "unit": unit(monitor, channel),
            "level": LEVELS[_worst(monitor, name)],
            "state": spans[name]["state"]
            if name in spans and not _worst(monitor, name)
            else LEVELS[_worst(monitor, name)],
            "span": spans.get(name),
            "alarms": [
                alarm
                for alarm, state in monitor.board.alarms.get(name, {}).items()
                if state.level != "normal"
            ],
            "forecast": _forecast(monitor, name),
            "retired": bool(monitor.actions.in_force(name, "retire")),
            "behind": channel in monitor.nodes.agenda.behind,
            "latest": structs.asdict(next(records)) if has_estimate else None,
        }
        for name, channel, has_estimate in zip(names, ids, seen, strict=True)
    ]


def running_spans(monitor: Monitor) -> dict[str, dict[str, Any]]:
    """By channel: the maintenance or exclusion that now blinds it, or one of the channels that it is made of."""
    spans: dict[str, dict[str, Any]] = {}
    for name, action in monitor.actions.running(monitor.board.now).items():
        span = monitor.actions.record(action) | {"state": SPANS[action.kind]}
        for follower in monitor.plan.made_from([name]):
            if not monitor.plan.is_aside(follower):
                spans.setdefault(follower, span)
        spans[name] = span
    return spans


def unit(monitor: Monitor, channel: int) -> str:
    return monitor.nodes.states.profile(channel).recipe.unit(monitor.store.channels.units[channel])


def forecasts(monitor: Monitor) -> dict[str, dict[str, Any]]:
    """The forecasts that stand, by channel, less those of retired channels."""
    ever = "SELECT name FROM channels WHERE EXISTS (SELECT 1 FROM events WHERE channel = name AND kind = ?)"
    names = {name for (name,) in monitor.store.db.execute(ever, (Forecast.kind,))} - monitor.actions.retired()
    return {name: forecast for name in names if (forecast := _forecast(monitor, name))}


def open_alarms(monitor: Monitor, channel: str | None, limit: int) -> list[dict[str, Any]]:
    """The worst first, then the newest."""
    retired = monitor.actions.retired()
    raised = (
        (-severity(state.change), -state.change.time, name, alarm)
        for name, alarm, state in monitor.board
        if state.level != "normal" and (name == channel if channel else name not in retired)
    )
    return [monitor.board.record(name, alarm) for *_, name, alarm in nsmallest(limit, raised)]


def _worst(monitor: Monitor, name: str) -> int:
    return max((severity(state.change) for state in monitor.board.alarms.get(name, {}).values()), default=0)


def _forecast(monitor: Monitor, name: str) -> dict[str, Any] | None:
    forecast = monitor.store.events.forecast(name)
    return forecast.record() if forecast else None
