"""What happened to each channel in a period: the facts of a report."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from stillmark.alarms.state import severity
from stillmark.config.alarms import LEVELS, STALE
from stillmark.engine.events import Alarm, Event, Forecast, ForecastWithdrawn, Jump
from stillmark.engine.records import ESTIMATE, Flag
from stillmark.pipeline.actions import Action
from stillmark.pipeline.results import Results
from stillmark.presentation import wording
from stillmark.presentation.report.completeness import NEIGHBOURS, Completeness


@dataclass
class Episode:
    """An alarm, from its raise to its clear."""

    raised: Alarm
    worst: Alarm
    level: str
    """At the end of the period."""
    cleared: int | None = None
    acknowledged: Action | None = None
    """Of its latest rise."""


@dataclass
class Review:
    name: str
    unit: str = ""
    readings: int = 0
    blunders: int = 0
    jumps: int = 0
    figures: dict[str, str] = field(default_factory=dict)
    completeness: Completeness | None = None
    episodes: list[Episode] = field(default_factory=list)
    forecast: Forecast | None = None
    retired: bool = False

    @property
    def level(self) -> str:
        return max((episode.level for episode in self.episodes), key=LEVELS.index, default="normal")

    @property
    def open_alarms(self) -> list[str]:
        return [episode.raised.name for episode in self.episodes if episode.cleared is None]

    @property
    def state(self) -> str:
        quiet = "forecast" if self.forecast else "normal" if self.readings else "no_data"
        return "retired" if self.retired else quiet if self.level == "normal" else self.level

    @property
    def rank(self) -> tuple[object, ...]:
        """The worst first."""
        now = max(LEVELS.index(self.level), LEVELS.index("warning") * bool(self.forecast))
        worst = max((severity(episode.worst) for episode in self.episodes), default=0)
        return self.retired, -now, not self.forecast, -worst, not self.jumps, self.name


def events_by_channel(results: Results, end: int) -> dict[str, list[Event]]:
    """All up to the end, in time order: what came before the period may still hold in it."""
    found = defaultdict(list)
    for node in results.nodes():
        for event in results.events(node):
            # A jump belongs to the period in which it happened, though it is confirmed later.
            if happened(event) <= end:
                found[event.channel].append(event)
    return {channel: sorted(events, key=lambda event: event.time) for channel, events in found.items()}


def happened(event: Event) -> int:
    return event.onset if isinstance(event, Jump) else event.time


def review(results: Results, name: str, events: list[Event], start: int, end: int) -> Review:
    found = Review(name, retired=bool(results.actions.in_force(name, "retire")))
    found.episodes = _episodes(results, events, start)
    found.jumps = sum(isinstance(event, Jump) and happened(event) >= start for event in events)
    forecasts = [event for event in events if isinstance(event, Forecast | ForecastWithdrawn)]
    found.forecast = next((event for event in forecasts[-1:] if isinstance(event, Forecast)), None)
    if (channel := results.store.channels.ids.get(name)) is not None:
        found.unit = results.unit(channel)
        _measure(found, results, channel, start, end)
    return found


def _measure(found: Review, results: Results, channel: int, start: int, end: int) -> None:
    estimates = results.store.estimates
    before = estimates.read_back(channel, start - 1, NEIGHBOURS)
    found.completeness = Completeness(start, end, before)
    for rows in estimates.blocks(channel, start, end):
        found.readings += len(rows)
        found.blunders += int(np.count_nonzero(rows["flags"] & Flag.BLUNDER))
        found.completeness.add(rows)
    found.completeness.finish()
    if found.readings:
        last = dict(zip(ESTIMATE.names or (), rows[-1].item(), strict=True))
        found.figures = wording.standing(last, found.unit)
        if len(before):
            change = last["estimate"] - float(before["estimate"][-1])
            found.figures["change"] = wording.as_precise_as(change, last["sigma"], found.unit)


def _episodes(results: Results, events: list[Event], start: int) -> list[Episode]:
    """Those open at some time in the period. A silence that has ended counts as a gap instead."""
    episodes: list[Episode] = []
    raised: dict[str, Episode] = {}
    for event in (event for event in events if isinstance(event, Alarm)):
        name, level = event.name, event.level
        if name not in raised:
            episodes.append(raised.setdefault(name, Episode(event, event, level)))
        episode = raised[name]
        if severity(event) > LEVELS.index(event.previous):
            episode.acknowledged = results.actions.acknowledgement(event.channel, event.id)
        episode.level, episode.worst = level, max(episode.worst, event, key=severity)
        if level == "normal":
            raised.pop(name).cleared = event.time
    return [
        episode
        for episode in episodes
        if episode.cleared is None or (episode.cleared >= start and episode.raised.name != STALE)
    ]
