"""Tells the readings whose time cannot be right, so that they stay out of the record and raise `clock`."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from stillmark.alarms.state import AlarmStates
from stillmark.arrays import Bools, Ints
from stillmark.config.alarms import CLOCK
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import DAY, SECOND, micros

TOLERANCE = 600 * SECOND
"""How wrong a reading's time may be. A wrong zone, or summer time, is at least half an hour."""
RESET_DATES = [micros(datetime(*date, tzinfo=UTC)) for date in ((1970, 1, 1), (1980, 1, 6), (2000, 1, 1))]
"""Where clocks start after losing power: Unix time, GPS time, and most real-time clocks."""
AFTER_RESET, LONG_BEFORE = 60 * DAY, 10 * 365 * DAY
"""A time is in doubt this soon after a reset date, or this long before its channel's first reading."""
ADJOINS = 100 * DAY
"""A reading in doubt is back-fill after all, once readings no further apart than this link it to the record."""
ARRIVALS_TO_DOUBT = 3

AHEAD, RESET, BEHIND, UNDATED = "ahead", "reset", "behind", "undated"
EXPLANATIONS = {
    AHEAD: "a reading's time is more than 10 minutes ahead: check both clocks, and the source's timezone",
    RESET: "a reading's time is years from the record: check the station's clock, or import it as history",
    BEHIND: "the station keeps sending times that are past: check its clock",
    UNDATED: "a reading with no time of its own waited in the broker while the daemon was away",
}


def near_a_reset(times: Ints) -> Bools:
    soon_after = [(times >= date - DAY) & (times < date + AFTER_RESET) for date in RESET_DATES]
    return np.asarray(np.any(soon_after, axis=0) | (times < RESET_DATES[0] + 365 * DAY))


def linked(times: Ints, sound: Bools) -> Bools:
    """Which of the times, in order, are sound or linked to one that is."""
    chain = np.cumsum(np.diff(times, prepend=times[:1]) > ADJOINS)
    return np.isin(chain, chain[sound])


class _Lag(NamedTuple):
    time: int
    arrival: int
    arrivals: int
    unchecked: tuple[float, ...]
    """Values that passed for back-fill, and so were not held against the limits as the present."""


class Clocks:
    def __init__(self, store: Store, states: AlarmStates) -> None:
        self._names, self._states = store.channels.names, states
        self._lags: dict[int, _Lag] = {}
        self._conflicts: Counter[int] = Counter()
        self._raised = Memory(store.db, "clocks")
        """By channel with the alarm raised: the time from which a true reading clears it."""

    def keeps_pace(self, channel: int, time: int, value: float) -> tuple[float, ...] | None:
        """The channel has sent only past times, up to this one. Back-fill outruns our clock; one set back keeps pace.

        If it does, returns the values before this one that were taken for back-fill.
        """
        now, before = self._states.now, self._lags.get(channel)
        step, waited = (time - before.time, now - before.arrival) if before else (0, 0)
        if not (before and step >= SECOND and abs(step - waited) <= step / 10):
            before = _Lag(time, now, 0, ())
        in_doubt = before.arrivals + 1 >= ARRIVALS_TO_DOUBT
        unchecked = () if in_doubt else (*before.unchecked, value)
        self._lags[channel] = _Lag(time, now, before.arrivals + 1, unchecked)
        return before.unchecked if in_doubt else None

    def conflicts(self, channel: int, count: int) -> None:
        """It has sent new values for old times, as a clock does that has stopped or repeats itself."""
        self._conflicts[channel] += count
        if lag := self._lags.get(channel):
            self._lags[channel] = lag._replace(unchecked=())
        if self._conflicts[channel] >= ARRIVALS_TO_DOUBT:
            self.misdated(channel, BEHIND)

    def misdated(self, channel: int, cause: str) -> None:
        name, now = self._names[channel], self._states.now
        state = self._states.alarms.get(name, {}).get(CLOCK)
        # An alarm that keeps returning is not cleared until it has stayed away for a day.
        returned = state is not None and state.level == "normal" and now - state.change.time < DAY
        self._raised[str(channel)] = now + (DAY if returned or self._raised.get(str(channel), 0) > now else 0)
        self._states.set(name, CLOCK, "warning", cause=cause)

    def on_time(self, channels: Iterable[int]) -> None:
        for channel in channels:
            self._lags.pop(channel, None)
            self._conflicts.pop(channel, None)
            if self._raised.get(str(channel), self._states.now) < self._states.now:
                self.clear([channel])

    def clear(self, channels: Iterable[int]) -> None:
        for channel in channels:
            self._raised.pop(str(channel), None)
            self._states.set(self._names[channel], CLOCK, "normal")

    @property
    def in_doubt(self) -> Collection[int]:
        return {*self._lags, *self._conflicts, *map(int, self._raised)}
