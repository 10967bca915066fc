"""Tells the readings whose time cannot be right, so that they stay out of the record and raise `clock`."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct, convert

from stillmark.alarms.checks import SLOW
from stillmark.alarms.state import AlarmStates
from stillmark.arrays import Bools, Ints
from stillmark.config.alarms import CLOCK
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import DAY, END, SECOND, micros

TOLERANCE = 600 * SECOND
"""How wrong a reading's time may be. A wrong zone, or summer time, is at least half an hour."""
RESET_DATES = [micros(datetime(*date, tzinfo=UTC)) for date in ((1970, 1, 1), (1980, 1, 6), (2000, 1, 1))]
"""Where clocks start after losing power: Unix time, GPS time, and most real-time clocks."""
AFTER_RESET, LONG_BEFORE = 60 * DAY, 10 * 365 * DAY
"""A time is in doubt this soon after a reset date, or this long before its channel's first reading."""
ADJOINS = 100 * DAY
"""A reading in doubt is back-fill after all, once readings no further apart than this link it to the record."""
ARRIVALS_TO_DOUBT, SLOW_ARRIVALS_TO_DOUBT = 3, 2
MOST_WITHDRAWN = 1024
"""Readings of one arrival. More at once are a history, whatever follows."""
DAEMON = "stillmark"
"""Stands for a channel in the alarm on the daemon's own clock."""

AHEAD, RESET, BEHIND, UNDATED, SET_BACK = "ahead", "reset", "behind", "undated", "set_back"
EXPLANATIONS = {
    AHEAD: "a reading's time is more than 10 minutes ahead: check both clocks, and the source's timezone",
    RESET: "a reading's time is years from the record: check the station's clock, or import it as history",
    BEHIND: "the station keeps sending times that are past: check its clock",
    UNDATED: "a reading with no time of its own waited in the broker while the daemon was away",
    SET_BACK: "the daemon's clock is behind readings that it has already stored: check the computer's clock",
}


def near_a_reset(times: Ints) -> Bools:
    soon_after = [(times >= date - DAY) & (times < date + AFTER_RESET) for date in RESET_DATES]
    return np.asarray(np.any(soon_after, axis=0) | (times < RESET_DATES[0] + 365 * DAY))


def linked(times: Ints, sound: Bools) -> Bools:
    """Which of the times, in order, are sound or linked to one that is."""
    chain = np.cumsum(np.diff(times, prepend=times[:1]) > ADJOINS)
    return np.isin(chain, chain[sound])


class _Lag(Struct):
    """A run of arrivals with only past times. This layout is part of the store's format."""

    first: int
    time: int
    arrival: int
    arrivals: int = 1
    is_set_back: bool = False
    stored: list[tuple[int, list[int]]] = []
    """By arrival, the times of the readings that passed for back-fill."""

    def keeps_pace(self, time: int, now: int) -> bool:
        step = time - self.time
        return step >= SECOND and abs(step - (now - self.arrival)) <= step / 10


class Clocks:
    def __init__(self, store: Store, states: AlarmStates) -> None:
        self._names, self._states, self._memory = store.channels.names, states, store.memory
        self._lags = Memory(store.db, "lags")
        self._set_back_by = Memory(store.db, "set back by")
        """By channel whose clock is still behind, though its times have passed the end of its record."""
        self._conflicts: Counter[int] = Counter()
        self._raised = Memory(store.db, "clocks")
        """By channel with the alarm raised: the time from which a true reading clears it."""

    def is_set_back(self, channel: int, time: int) -> bool:
        """The channel has sent only past times, up to this one. Back-fill outruns our clock, and these keep pace."""
        now, lag = self._states.now, self._lag(channel)
        step, waited = (time - lag.time, now - lag.arrival) if lag else (0, 0)
        if lag and lag.first <= time and (step <= waited + TOLERANCE if lag.is_set_back else step <= 0):
            return lag.is_set_back  # a reading that was held up on its way, or sent again, proves nothing
        if lag and lag.keeps_pace(time, now):
            lag.time, lag.arrival, lag.arrivals = time, now, lag.arrivals + 1
            lag.is_set_back = lag.arrivals >= (SLOW_ARRIVALS_TO_DOUBT if step >= SLOW else ARRIVALS_TO_DOUBT)
        else:
            lag = _Lag(time, time, now)
        self._lags[str(channel)] = lag
        return lag.is_set_back

    def kept_pace(self, channel: int, time: int) -> list[int] | None:
        """If this time follows on from a run of past ones: those of them that passed for back-fill."""
        if (lag := self._lag(channel)) and lag.keeps_pace(time, self._states.now):
            return [time for _, times in lag.stored for time in times]
        return None

    def clock_leapt(self, leap: int) -> None:
        """Ours has, which must not break a run's pace."""
        for key in list(self._lags) if abs(leap) > SECOND else ():
            lag = convert(self._lags[key], _Lag)
            lag.arrival += leap
            lag.stored = [(arrival + leap, times) for arrival, times in lag.stored]
            self._lags[key] = lag

    def stored_late(self, channel: int, times: Ints) -> None:
        """They pass for back-fill, until the clock that dated them is known to be set back."""
        now, lag = self._states.now, self._lag(channel)
        if lag and lag.arrival == now and not lag.is_set_back and 0 < len(times) <= MOST_WITHDRAWN:
            lag.stored = [*lag.stored, (now, times.tolist())][-ARRIVALS_TO_DOUBT:]
            self._lags[str(channel)] = lag

    def take_stored(self, channel: int) -> dict[int, int]:
        """Of a clock that is set back: the times that passed for back-fill, each with its arrival."""
        if not (lag := self._lag(channel)) or not lag.stored:
            return {}
        stored, lag.stored = lag.stored, []
        self._lags[str(channel)] = lag
        return {time: arrival for arrival, times in stored for time in times}

    def record_is_ahead(self, time: int) -> None:
        """A reading was given this time on the word of its channel's record, and against our own clock."""
        self._memory["record ahead"] = max(time, self._memory.get("record ahead", time))
        self._states.set(DAEMON, CLOCK, "warning", cause=SET_BACK)

    def check_own(self, leap: int) -> None:
        """Unless it was set forward, our clock may be past the record only until the next reading comes."""
        if self._memory.get("record ahead", END) <= self._states.now - (DAY if leap < TOLERANCE else 0):
            del self._memory["record ahead"]
            self._states.set(DAEMON, CLOCK, "normal")

    def conflicts(self, channel: int, count: int) -> None:
        """It has sent new values for old times, as a clock does that has stopped or repeats itself."""
        self._conflicts[channel] += count
        if self._conflicts[channel] >= ARRIVALS_TO_DOUBT:
            self.misdated(channel, BEHIND)

    def misdated(self, channel: int, cause: str) -> None:
        name, now = self._names[channel], self._states.now
        state = self._states.alarms.get(name, {}).get(CLOCK)
        # An alarm that keeps returning is not cleared until it has stayed away for a day.
        returned = state is not None and state.level == "normal" and now - state.change.time < DAY
        self._raised[str(channel)] = now + (DAY if returned or self._raised.get(str(channel), 0) > now else 0)
        self._states.set(name, CLOCK, "warning", cause=cause)

    def moved_on(self, channel: int, time: int) -> None:
        """The channel's record now ends at this time. A clock that is as far behind as before has not been mended."""
        key, now, lag = str(channel), self._states.now, self._lag(channel)
        if lag and lag.is_set_back:
            self._set_back_by[key] = lag.arrival - lag.time
        self._lags.pop(key, None)
        self._conflicts.pop(channel, None)
        if now - time <= TOLERANCE or abs(now - time - self._set_back_by.get(key, 0)) > TOLERANCE:
            self._set_back_by.pop(key, None)
            if self._raised.get(key, now) < now:
                self.clear([channel])

    def clear(self, channels: Iterable[int]) -> None:
        for channel in channels:
            self._raised.pop(str(channel), None)
            self._states.set(self._names[channel], CLOCK, "normal")

    @property
    def in_doubt(self) -> Collection[int]:
        return {*map(int, self._lags), *self._conflicts, *self.raised}

    @property
    def raised(self) -> list[int]:
        return list(map(int, self._raised))

    def _lag(self, channel: int) -> _Lag | None:
        return convert(self._lags.get(str(channel)), _Lag | None)
