"""Alarms as they were announced, each from its raise to its clear."""

from collections.abc import Iterable
from dataclasses import dataclass

from stillmark.config.alarms import LEVELS
from stillmark.engine.events import Alarm
from stillmark.pipeline.audit.actions import Action, Actions
from stillmark.pipeline.output.views import is_upkeep


@dataclass
class Episode:
    raised: Alarm
    worst: Alarm
    latest: Alarm
    """Its last change by the end of the period."""
    acknowledged: Action | None = None
    """Of its latest rise, by the end of the period."""

    @property
    def is_open(self) -> bool:
        return self.latest.level != "normal"

    @property
    def of_sensor(self) -> bool:
        return is_upkeep(self.raised)

    @property
    def rank(self) -> tuple[object, ...]:
        """Those still open first, then the worst, then those on several channels at once."""
        return (
            not self.is_open,
            -LEVELS.index(self.latest.level),
            -LEVELS.index(self.worst.level),
            not self.worst.members,
            self.raised.time,
        )


def episodes(alarms: Iterable[Alarm], actions: Actions, start: int, end: int) -> list[Episode]:
    """Those open at some time in the period. The alarms are all that were announced by its end, in that order."""
    found: list[Episode] = []
    raised: dict[tuple[str, str], Episode] = {}
    for alarm in alarms:
        key = alarm.channel, alarm.name
        if key not in raised:
            if alarm.level == "normal":
                continue
            found.append(raised.setdefault(key, Episode(alarm, alarm, alarm)))
        episode = raised[key]
        if LEVELS.index(alarm.level) > LEVELS.index(alarm.previous):
            seen = actions.acknowledgement(alarm.channel, alarm.id)
            episode.acknowledged = seen if seen and seen.at <= end else None
        episode.latest = alarm
        episode.worst = max(episode.worst, alarm, key=lambda each: LEVELS.index(each.level))
        if alarm.level == "normal":
            del raised[key]
    return sorted(
        (each for each in found if each.is_open or each.latest.time >= start), key=lambda each: each.rank
    )
