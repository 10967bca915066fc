"""The alarm `stuck`, which follows the tracker's flag."""

from collections.abc import Sequence

import numpy as np

from stillmark.alarms.state import AlarmStates
from stillmark.arrays import Bools, Rows, grown, runs
from stillmark.config.alarms import STUCK
from stillmark.engine.events import Alarm
from stillmark.flags import Flag


class StuckSensors:
    def __init__(self, names: Sequence[str], states: AlarmStates) -> None:
        self._names, self._states = names, states
        self._raised: Bools = np.zeros(0, bool)
        self._watched: Bools = np.zeros(0, bool)

    def watch(self, channel: int, *, is_sensor: bool) -> None:
        """Only a sensor can stick: a derived channel may rightly stay the same."""
        self._raised, self._watched = (
            grown(mask, channel + 1, False) for mask in (self._raised, self._watched)
        )
        self._raised[channel] = self._states.level(self._names[channel], STUCK) != "normal"
        self._watched[channel] = is_sensor

    def check(self, rows: Rows) -> None:
        """The rows are by channel, then time."""
        stuck = (rows["flags"] & Flag.STUCK.value != 0) & self._watched[rows["channel"]]
        differs = stuck != self._raised[rows["channel"]]
        for channel, start, stop in runs(rows["channel"]) if differs.any() else ():
            if not differs[start:stop].any():
                continue
            for i in start + np.flatnonzero(np.diff(stuck[start:stop], prepend=self._raised[channel])):
                level, time = "warning" if stuck[i] else "normal", int(rows["time"][i])
                self._states.change(Alarm(self._names[channel], time, name=STUCK, level=level, previous=""))
            self._raised[channel] = stuck[stop - 1]

    def settle(self, channel: int, flags: int, cause: str) -> None:
        """By the flags of its latest estimate, which has been worked out again."""
        self._raised[channel] = stuck = bool(flags & Flag.STUCK and self._watched[channel])
        self._states.set(self._names[channel], STUCK, "warning" if stuck else "normal", cause=cause)
