"""The header and the site view."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from stillmark.pipeline import views
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.views import STATES, Condition
from stillmark.presentation import wording
from stillmark.presentation.charts import trend
from stillmark.presentation.charts.plan import Sighting
from stillmark.presentation.charts.profiles import lines_of
from stillmark.presentation.page import lists
from stillmark.times import BEGINNING, END

MOST_NOTICES = 20


def header(monitor: Monitor) -> dict[str, Any]:
    """The tally counts channels, each under all the states that hold of it."""
    site, known = lists.site_of(monitor), views.conditions(monitor)
    states = Counter(state for condition in known.values() for state in condition.states)
    return {
        "zone": site.zone_name,
        "tally": [(state, states[state]) for state in STATES[: STATES.index("normal")] if states[state]],
        "lines": list(lines_of(site)),
    }


def notices(monitor: Monitor) -> list[str]:
    """Guards that are off."""
    idle = [
        f"The rule {rule.name} on {rule.match} cannot raise: {why}." for rule, why in monitor.idle_rules()
    ]
    refused = monitor.store.outbox.refusals.items()
    return [
        *idle[:MOST_NOTICES],
        *[f"So it is with {len(idle) - MOST_NOTICES:,} more."] * (len(idle) > MOST_NOTICES),
    ] + [
        f"{sink} has refused {wording.counted(count, 'event')} for good. The Stations view lists them."
        for sink, count in refused
        if count
    ]


def add_trends(monitor: Monitor, entries: list[dict[str, Any]]) -> None:
    site = lists.site_of(monitor)
    for entry in entries:
        entry["trend"] = trend.trend(site.estimates_up_to(entry["channel"], END, trend.READINGS))


def sightings(monitor: Monitor, names: list[str], known: Mapping[str, Condition]) -> list[Sighting]:
    ids = [monitor.store.channels.ids[name] for name in names]
    latest = monitor.store.last_known(ids)[["time", "displacement"]].tolist()
    found = []
    for name, channel, (time, displacement) in zip(names, ids, latest, strict=True):
        state = known[name].states[0] if name in known else "normal" if time > BEGINNING else "no_data"
        found.append(Sighting(name, state, displacement, views.unit(monitor, channel)))
    return found
