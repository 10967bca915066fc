"""The site as it stands, for the API."""

from heapq import nsmallest
from typing import Any

import numpy as np
from msgspec import structs

from stillmark.config.alarms import LEVELS
from stillmark.pipeline.board import severity
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.records import as_records, further_fields
from stillmark.times import BEGINNING


def channels(monitor: Monitor, search: str, offset: int, limit: int) -> dict[str, Any]:
    """The worst first, and the retired last. Each word of the search must be in the name."""
    store, names, words = monitor.store, monitor.store.channels.names, search.casefold().split()
    found = np.flatnonzero(monitor.listed()).tolist()
    for word in words:
        found = [channel for channel in found if word in names[channel].casefold()]
    worst = {
        channel: max(severity(state.change) for state in named.values())
        for channel, named in monitor.board.alarms.items()
    }
    retired = monitor.actions.retired()
    rank = {name: -level for name, level in worst.items()} | dict.fromkeys(retired, 1)
    shown = nsmallest(offset + limit, ((rank.get(names[channel], 0), names[channel]) for channel in found))[
        offset:
    ]
    ids = [store.channels.ids[name] for _, name in shown]
    latest = store.estimates.latest.take(ids)
    seen = latest["time"] > BEGINNING
    records = iter(as_records(latest[seen], names, further_fields(monitor.settings)))
    return {
        "total": len(found),
        "channels": [
            {
                "channel": name,
                "unit": monitor.nodes.states.profile(channel).recipe.unit(store.channels.units[channel]),
                "level": LEVELS[worst.get(name, 0)],
                "alarms": [
                    alarm
                    for alarm, state in monitor.board.alarms.get(name, {}).items()
                    if state.level != "normal"
                ],
                "retired": name in retired,
                "behind": channel in monitor.nodes.agenda.behind,
                "latest": structs.asdict(next(records)) if has_estimate else None,
            }
            for (_, name), channel, has_estimate in zip(shown, ids, seen, strict=True)
        ],
    }


def open_alarms(monitor: Monitor, channel: str | None, limit: int) -> list[dict[str, Any]]:
    """The worst first, then the newest."""
    retired = monitor.actions.retired()
    raised = (
        (-severity(state.change), -state.change.time, name, alarm)
        for name, alarm, state in monitor.board
        if state.level != "normal" and (name == channel if channel else name not in retired)
    )
    return [monitor.board.record(name, alarm) for *_, name, alarm in nsmallest(limit, raised)]
