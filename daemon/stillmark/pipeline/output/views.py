"""The site as it stands, for the API."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from heapq import nsmallest
from typing import Any

import numpy as np
from msgspec import structs

from stillmark.config.alarms import BUILT_IN, DELIVERY, LEVELS
from stillmark.engine.events import Accelerating, Alarm, Forecast
from stillmark.pipeline.announcing.records import as_records, further_fields
from stillmark.pipeline.announcing.suspensions import suspended
from stillmark.pipeline.audit.actions import SPANS
from stillmark.pipeline.monitor import Monitor
from stillmark.times import BEGINNING, END

STATES = (
    "critical", "forecast", "warning", "accelerating", "watch",
    "silent", "shelved", "maintenance", "excluded", "no_data", "normal", "retired",
)  # fmt: skip
"""The most urgent first. A forecast of failure needs no limit to be set, so it counts where no alarm is raised."""
_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øłđıħ", "oldih")


def is_upkeep(alarm: Alarm) -> bool:
    """It speaks of the monitoring, and not of the structure. A rule may share the daemon's own alarm's name."""
    return alarm.name in BUILT_IN or (alarm.name == DELIVERY and alarm.quantity is None)


@dataclass
class Condition:
    """What is out of the ordinary about a channel."""

    alarms: dict[str, str] = field(default_factory=dict)
    """The level of each that is raised."""
    upkeep: set[str] = field(default_factory=set)
    """Those of them that speak of the monitoring."""
    shelved: set[str] = field(default_factory=set)
    """Those of them that count for nothing meanwhile."""
    outlook: Forecast | Accelerating | None = None
    blind: str | None = None
    """`maintenance` or `excluded`, while such a span runs."""
    no_data: bool = False
    retired: bool = False

    def add(self, alarm: Alarm) -> None:
        self.alarms[alarm.name] = alarm.level
        if is_upkeep(alarm):
            self.upkeep.add(alarm.name)

    @property
    def level(self) -> str:
        return max(self.alarms.values(), key=LEVELS.index, default="normal")

    @property
    def states(self) -> list[str]:
        """All that hold, the most urgent first. Movement outranks a sensor that is `silent`, stuck or misdated."""
        if self.retired:
            return ["retired"]
        counted = ((name, level) for name, level in self.alarms.items() if name not in self.shelved)
        found = {"silent" if name in self.upkeep else level for name, level in counted}
        found.update(filter(None, (self.outlook.kind if self.outlook else None, self.blind)))
        found.update(["shelved"] * bool(self.shelved))
        return sorted(found, key=STATES.index) or ["no_data" if self.no_data else "normal"]

    @property
    def rank(self) -> tuple[int, ...]:
        """The worst has the lowest."""
        return (*map(STATES.index, self.states), len(STATES))


ORDINARY = Condition()


def conditions(monitor: Monitor) -> dict[str, Condition]:
    """By name, of all that are not `ORDINARY`. An alarm on several channels at once has a name that is no channel."""
    found: dict[str, Condition] = defaultdict(Condition)
    for name, alarm, state in monitor.alarm_states:
        if state.level != "normal":
            found[name].add(state.change)
            found[name].shelved.update([alarm] * state.shelved)
    for outlook in outlooks(monitor):
        found[outlook.channel].outlook = outlook
    for name, span in running_spans(monitor).items():
        found[name].blind = span["state"]
    listed = np.flatnonzero(monitor.listed())
    for channel in listed[monitor.store.last_known(listed)["time"] == BEGINNING].tolist():
        found[monitor.store.channels.names[channel]].no_data = True
    for name in monitor.actions.retired():
        found[name] = Condition(retired=True)
    return dict(found)


def urgency(outlook: Forecast | Accelerating) -> int:
    """The earliest possible failure sorts first, and what has no date last."""
    return outlook.earliest if isinstance(outlook, Forecast) else END


def listed_names(monitor: Monitor) -> list[str]:
    names = monitor.store.channels.names
    return [names[channel] for channel in np.flatnonzero(monitor.listed()).tolist()]


def folded(text: str) -> str:
    """As a search compares it.

    >>> folded("Piézomètre Süd, Løkken")
    'piezometre sud, lokken'
    """
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_STROKED)


@lru_cache(maxsize=200_000)
def natural(name: str) -> str:
    """A key by which P2 sorts before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def ranked(names: Iterable[str], known: Mapping[str, Condition], count: int) -> list[str]:
    """The worst `count`, with the retired last."""
    ordinary = ORDINARY.rank
    ranks = ((known[name].rank if name in known else ordinary, natural(name), name) for name in names)
    return [name for *_, name in nsmallest(count, ranks)]


def channels(monitor: Monitor, search: str, offset: int, limit: int) -> dict[str, Any]:
    """Each word of the search must be in the name."""
    found, known = listed_names(monitor), conditions(monitor)
    for word in folded(search).split():
        found = [name for name in found if word in folded(name)]
    return {
        "total": len(found),
        "channels": entries(monitor, ranked(found, known, offset + limit)[offset:], known),
    }


def entries(monitor: Monitor, names: list[str], known: Mapping[str, Condition]) -> list[dict[str, Any]]:
    store = monitor.store
    ids = [store.channels.ids[name] for name in names]
    latest = store.last_known(ids)
    seen = latest["time"] > BEGINNING
    records = iter(as_records(latest[seen], store.channels.names, further_fields(monitor.settings)))
    spans = running_spans(monitor)
    return [
        {
            "channel": name,
            "unit": unit(monitor, channel),
            "level": (condition := known.get(name, ORDINARY)).level,
            "state": condition.level if condition.alarms else condition.blind or "normal",
            "states": condition.states,
            "span": spans.get(name),
            "alarms": list(condition.alarms),
            "forecast": condition.outlook.record() if isinstance(condition.outlook, Forecast) else None,
            "retired": condition.retired,
            "behind": channel in monitor.nodes.scheduler.behind,
            "latest": structs.asdict(next(records)) if has_estimate else None,
        }
        for name, channel, has_estimate in zip(names, ids, seen, strict=True)
    ]


def running_spans(monitor: Monitor) -> dict[str, dict[str, Any]]:
    """By channel: the maintenance or exclusion that now blinds it, or one of the channels that it is made of."""
    spans = suspended(monitor.plan, monitor.actions, monitor.alarm_states.now)
    return {name: monitor.actions.record(span) | {"state": SPANS[span.kind]} for name, span in spans.items()}


def unit(monitor: Monitor, channel: int) -> str:
    return monitor.nodes.states.profile(channel).recipe.unit(monitor.store.channels.units[channel])


def open_alarms(
    monitor: Monitor, channels: Container[str] | None, limit: int, offset: int = 0
) -> list[dict[str, Any]]:
    """Movement, then silence, then the shelved; within each by level, with quorums and then the newest first."""
    retired = monitor.actions.retired()
    raised = (
        (
            state.shelved,
            is_upkeep(state.change),
            -LEVELS.index(state.level),
            not state.change.members,
            -state.change.time,
            name,
            alarm,
        )
        for name, alarm, state in monitor.alarm_states
        if state.level != "normal" and name not in retired and (channels is None or name in channels)
    )
    return [
        monitor.alarm_states.record(name, alarm)
        for *_, name, alarm in nsmallest(offset + limit, raised)[offset:]
    ]


def outlooks(monitor: Monitor) -> list[Forecast | Accelerating]:
    """Each channel's forecast that stands; or else its acceleration that goes on."""
    ever = "SELECT name FROM channels WHERE EXISTS (SELECT 1 FROM events WHERE channel = name AND kind IN (?, ?))"
    store = monitor.store
    names = [name for (name,) in store.db.execute(ever, (Forecast.kind, Accelerating.kind))]
    return [found for name in names if (found := store.events.outlook(name))]
