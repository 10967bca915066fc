"""The header and the site view."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.output import views
from stillmark.pipeline.output.views import ORDINARY, STATES, Condition
from stillmark.pipeline.results import latest_reading
from stillmark.presentation import wording
from stillmark.presentation.charts import trend
from stillmark.presentation.charts.plan import ChannelState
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
    """Guards that are off. Before the site's first reading, that no rule matches anything is no news."""
    idle = monitor.idle_rules() if latest_reading(monitor.store) > BEGINNING else []
    found = [
        f"The rule {rule.name} on {rule.match} cannot raise: {why}." for rule, why in idle[:MOST_NOTICES]
    ]
    if len(idle) > MOST_NOTICES:
        found.append(f"{wording.counted(len(idle) - MOST_NOTICES, 'more rule')} cannot raise.")
    for sink, count in (+monitor.store.outbox.refusals).items():
        found.append(f"{sink} has refused {wording.counted(count, 'event')} for good: see Stations.")
    return found


def add_trends(monitor: Monitor, entries: list[dict[str, Any]]) -> None:
    site = lists.site_of(monitor)
    for entry in entries:
        entry["trend"] = trend.trend(site.estimates_up_to(entry["channel"], END, trend.READINGS))


def channel_states(monitor: Monitor, names: list[str], known: Mapping[str, Condition]) -> list[ChannelState]:
    ids = [monitor.store.channels.ids[name] for name in names]
    displacements = monitor.store.last_known(ids)["displacement"].tolist()
    return [
        ChannelState(name, known.get(name, ORDINARY).states[0], displacement, views.unit(monitor, channel))
        for name, channel, displacement in zip(names, ids, displacements, strict=True)
    ]
