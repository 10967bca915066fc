"""While a channel is rebuilt, a second tracker follows its latest readings, so that limits on its rate still hold.

It starts from the readings alone, so it serves alike after an edit, a kill and a new release. Nothing of it is stored.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from stillmark.arrays import Rows, joined
from stillmark.engine.profile import Profile, Recipe
from stillmark.engine.records import ESTIMATE
from stillmark.engine.stage import History
from stillmark.pipeline.graph.listener import EngineError, contained
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.tracking.runner import LIVE_SLICE
from stillmark.store.store import Store

RUN_UP = 1024
"""Readings from which an interim tracker learns the channel's noise and cycle."""
MOTION = ("rate", "proven_rate", "acceleration", "proven_acceleration")


@dataclass
class _Interim:
    recipe: Recipe
    profile: Profile
    rows: Rows
    """From the channel's last estimate on."""


class InterimTrackers:
    def __init__(self, store: Store, nodes: Nodes, history: History) -> None:
        self._store, self._nodes, self._history = store, nodes, history
        self._running: dict[int, _Interim] = {}
        self._due: dict[int, float] = {}

    def ask(self, channel: int, surprise: float) -> None:
        """The channel has new readings. Of those that wait for a tracker, the most surprising gets the first."""
        recipe = self._nodes.states.profile(channel).recipe
        # Covariates' effects take a long history to learn, and would pass for movement meanwhile.
        if recipe.tracked and not recipe.settings.has_covariates:
            self._due[channel] = max(surprise, self._due.get(channel, 0.0))

    def advance(self) -> Iterator[tuple[int, int]]:
        """Do one commit's share. Yields each channel that has moved on, and the time from which."""
        rebuilding, profile = self._nodes.scheduler.rebuilding, self._nodes.states.profile
        self._due = {channel: surprise for channel, surprise in self._due.items() if channel in rebuilding}
        self._running = {
            channel: interim
            for channel, interim in self._running.items()
            if channel in rebuilding and interim.recipe is profile(channel).recipe
        }
        left = LIVE_SLICE
        for channel in sorted(self._due, key=self._due.__getitem__, reverse=True):
            if left <= 0:
                return
            left -= RUN_UP // 16 if channel in self._running else RUN_UP
            del self._due[channel]
            with suppress(EngineError), contained():
                since = self._follow(channel)
            if channel in self._running:
                yield channel, since

    def fill(self, channel: int, rows: Rows) -> None:
        """Give provisional rows the motion that the stand-in found at their times."""
        if (interim := self._running.get(channel)) and len(rows):
            _, these, those = np.intersect1d(rows["time"], interim.rows["time"], return_indices=True)
            for column in MOTION:
                rows[column][these] = interim.rows[column][those]

    def _follow(self, channel: int) -> int:
        store, known = self._store, int(self._store.last_known(channel)["time"])
        if interim := self._running.pop(channel, None):
            known = int(interim.rows["time"].max(initial=known))
            readings = store.readings.read(channel, known + 1)
        else:
            recipe = self._nodes.states.profile(channel).recipe
            profile = Profile(
                replace(recipe, settings=recipe.settings.model_copy(update={"forecast": False}))
            )
            profile.restore(profile.new_slot(), None)
            interim = _Interim(recipe, profile, np.empty(0, ESTIMATE))
            readings = store.readings.read_back(channel, int(store.readings.latest["time"][channel]), RUN_UP)
        slots = np.zeros(len(readings), np.int64)
        rows = interim.profile.run(readings, slots, store.channels.names, self._history).rows
        interim.rows = joined([interim.rows, rows[rows["time"] > known]], ESTIMATE)[-RUN_UP:]
        self._running[channel] = interim
        return known + 1
