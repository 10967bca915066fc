"""The lists that the site view and the channel view share: channels, alarms, forecasts and events."""

from collections.abc import Callable, Container, Mapping
from datetime import tzinfo
from typing import Any

from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.output import views
from stillmark.pipeline.output.views import Condition
from stillmark.presentation import gauges, wording
from stillmark.presentation.site import Site
from stillmark.times import BEGINNING, END

PAGE = 20
"""Of alarms, of events and of rejects."""


def site_of(monitor: Monitor) -> Site:
    return Site(monitor.store, monitor.plan, monitor.actions)


def channels(monitor: Monitor, names: list[str], known: Mapping[str, Condition]) -> list[dict[str, Any]]:
    site, entries = site_of(monitor), views.entries(monitor, names, known)
    for entry in entries:
        name, latest, unit = entry["channel"], entry["latest"], entry["unit"]
        entry["description"] = monitor.settings.channel(name).description
        if latest:
            standing = monitor.alarms.standing(monitor.store.channels.ids[name])
            entry["gauges"] = gauges.columns(latest, standing, unit)
            if not site.moves(name) and "text" not in entry["gauges"]["displacement"]:
                entry["gauges"]["displacement"]["figure"] = ""
            entry["figures"] = wording.standing(latest, unit)
    return entries


def attention(
    monitor: Monitor, known: Mapping[str, Condition], among: Container[str] | None, offset: int
) -> dict[str, Any]:
    """A page of what is open: critical alarms, then forecasts and accelerations, then the other alarms."""
    wanted = {name: each for name, each in known.items() if among is None or name in among}
    outlooks = site_of(monitor).ranked([each.outlook for each in wanted.values() if each.outlook])
    total = len(outlooks) + sum(len(each.alarms) for each in wanted.values())
    offset = min(offset, max(total - 1, 0) // PAGE * PAGE)
    critical = sum(
        level == "critical" and name not in each.shelved | each.upkeep
        for each in wanted.values()
        for name, level in each.alarms.items()
    )
    leading, passed = min(max(critical - offset, 0), PAGE), min(max(offset - critical, 0), len(outlooks))
    shown = outlooks[passed:][: PAGE - leading]
    alarms = views.open_alarms(monitor, wanted, PAGE - len(shown), offset - passed)
    return {
        "total": total,
        "offset": offset,
        "leading": leading,
        "outlooks": [worded(monitor, outlook.record()) for outlook in shown],
        "alarms": [_with_text(monitor, alarm, wording.alarm_cause) for alarm in alarms],
    }


def events(
    monitor: Monitor, name: str | None, offset: int, start: int = BEGINNING, end: int = END
) -> dict[str, Any]:
    found = monitor.store.events.happenings(name, start, end, offset, PAGE + 1)
    return {
        "offset": offset,
        "more": len(found) > PAGE,
        "items": [worded(monitor, event) for event in found[:PAGE]],
    }


def worded(monitor: Monitor, event: dict[str, Any]) -> dict[str, Any]:
    return _with_text(monitor, event, wording.describe) | {"title": wording.title(event)}


def _with_text(
    monitor: Monitor, record: dict[str, Any], words: Callable[[wording.Record, str, tzinfo], str]
) -> dict[str, Any]:
    """A group's or a network's name is no channel, and so is not `listed`."""
    site, number = site_of(monitor), monitor.store.channels.ids.get(record["channel"])
    text = words(record, site.unit_in(record), site.zone)
    return record | {"text": text, "listed": number is not None and monitor.is_listed(number)}
