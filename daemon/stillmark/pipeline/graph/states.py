"""Where each channel's state is: in its profile's tables once loaded, and in checkpoints."""

import numpy as np

from stillmark.arrays import Floats, Rows, grown, runs
from stillmark.engine.profile import Profile
from stillmark.engine.stage import Run
from stillmark.pipeline.graph.listener import contained
from stillmark.store.store import Store, StoredHistory
from stillmark.times import BEGINNING, END

_PLACE = np.dtype([("profile", "i8"), ("slot", "i8"), ("cursor", "i8"), ("unsaved", "i8")])
_UNLOADED = END
WORTH_SAVING = 128
"""With fewer readings since its checkpoint, a state is quicker to run again than to write."""


class States:
    """A state is loaded when its channel first needs it, so a start takes no longer for a longer history."""

    def __init__(self, store: Store) -> None:
        self._store, self.history = store, StoredHistory(store)
        self._numbers: dict[Profile, int] = {}
        self._profiles: list[Profile] = []
        self._places: Rows = np.empty(0, _PLACE)

    def assign(self, channel: int, profile: Profile) -> None:
        if profile not in self._numbers:
            self._numbers[profile] = len(self._profiles)
            self._profiles.append(profile)
        self._places = grown(self._places, channel + 1, (-1, -1, _UNLOADED, 0))
        if self._places["profile"][channel] != self._numbers[profile]:
            self._places[channel] = self._numbers[profile], -1, _UNLOADED, 0

    def profile(self, channel: int) -> Profile:
        return self._profiles[self._places["profile"][channel]]

    def is_loaded(self, channel: int) -> bool:
        return channel < len(self._places) and self._places["cursor"][channel] != _UNLOADED

    def cursor(self, channel: int) -> int:
        """The time of the last reading in the channel's state, which is loaded if need be."""
        if not self.is_loaded(channel):
            place, profile = self._places[channel], self.profile(channel)
            place["cursor"], state = self._store.checkpoints.latest(channel)
            place["unsaved"] = 0
            if place["slot"] < 0:
                place["slot"] = profile.new_slot()
            if state is None and (kept := self._store.references.get(self._store.channels.names[channel])):
                state = profile.resumed(*kept)
            profile.restore(place["slot"], state)
        return int(self._places["cursor"][channel])

    def copy(self, channel: int) -> Floats:
        """Of a state that is loaded."""
        return self.profile(channel).save(self._places["slot"][channel])

    def forget_from(self, channel: int, time: int) -> None:
        self._store.checkpoints.delete(channel, time, END)
        self._places["cursor"][channel] = _UNLOADED

    def checkpoint(self, channel: int, *, always: bool = False) -> None:
        due = always or self._places["unsaved"][channel] >= WORTH_SAVING
        if due and self.is_loaded(channel) and (cursor := self.cursor(channel)) > BEGINNING:
            self._places["unsaved"][channel] = 0
            self._store.checkpoints.save(channel, cursor, self.copy(channel))

    def run(self, readings: Rows) -> list[Run]:
        """The readings are by channel, then time, and follow on from their channels' loaded states."""
        if not len(readings):
            return []
        numbers, names = self._places["profile"][readings["channel"]], self._store.channels.names
        if (numbers != numbers[0]).any():
            order = np.argsort(numbers, kind="stable")
            numbers, readings = numbers[order], readings.take(order)
        slots = self._places["slot"][readings["channel"]]
        np.maximum.at(self._places["cursor"], readings["channel"], readings["time"])
        np.add.at(self._places["unsaved"], readings["channel"], 1)
        with contained():
            try:
                return [
                    self._profiles[number].run(readings[start:stop], slots[start:stop], names, self.history)
                    for number, start, stop in runs(numbers)
                ]
            except Exception:
                self._places["cursor"][readings["channel"]] = _UNLOADED  # these states are half advanced
                raise
