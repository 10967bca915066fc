"""A site as the page and the report both see it: by channels' names, whether or not they have reported."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np

from stillmark.arrays import Rows
from stillmark.config.alarms import AlarmRule
from stillmark.config.sources import zone
from stillmark.engine.events import Accelerating, Forecast
from stillmark.engine.profile import Recipe
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.output.views import urgency
from stillmark.store.store import Store


@dataclass(frozen=True)
class Site:
    store: Store
    plan: Plan
    actions: Actions
    then: Plan | None = None
    """The settings of an earlier time, whose limits are to be shown in place of today's."""

    @property
    def zone(self) -> tzinfo:
        return zone(self.plan.site.timezone)

    @property
    def zone_name(self) -> str:
        """As a browser knows it: Europe/Zurich, +05:30 or UTC."""
        return str(self.zone).removeprefix("UTC") or "UTC"

    def recipe(self, name: str) -> Recipe:
        return self.plan.profile(name).recipe

    def unit(self, name: str) -> str:
        channel = self.store.channels.ids.get(name)
        return self.recipe(name).unit("" if channel is None else self.store.channels.units[channel])

    def unit_in(self, record: Mapping[str, Any]) -> str:
        """Of an event's figures. One on several channels has its first member's."""
        return self.unit(next(iter(record.get("members") or ()), record["channel"]))

    def components(self, name: str) -> tuple[str, ...]:
        return self.recipe(name).components

    def ranked(self, outlooks: Collection[Forecast | Accelerating]) -> list[Forecast | Accelerating]:
        """The most urgent first. A point's speaks for those of its components."""
        said = {(name, outlook.kind) for outlook in outlooks for name in self.components(outlook.channel)}
        return sorted((each for each in outlooks if (each.channel, each.kind) not in said), key=urgency)

    def moves(self, name: str) -> bool:
        """False for a load, such as a temperature, or a bearing: nobody asks for its displacement."""
        recipe = self.recipe(name)
        is_direction = self.plan.is_aside(name) and not recipe.tracked
        return recipe.settings.report_changes and not recipe.settings.summed and not is_direction

    def rules(self, name: str, time: int) -> list[AlarmRule]:
        """Those in force at the time."""
        return (self.then or self.plan).rules(name, time)

    def estimates_up_to(self, name: str, time: int, count: int = 1) -> Rows:
        estimates, channel = self.store.estimates, self.store.channels.ids.get(name)
        return np.empty(0, estimates.dtype) if channel is None else estimates.read_back(channel, time, count)
