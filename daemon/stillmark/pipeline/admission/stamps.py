"""Times for the readings that have none of their own, when the time of their arrival will not do."""

from collections.abc import Sequence

import numpy as np

from stillmark.alarms.clock import TOLERANCE
from stillmark.arrays import Bools, Ints, Rows
from stillmark.estimation.statistics import usual_interval
from stillmark.pipeline.admission.amendments import Amendments
from stillmark.pipeline.admission.own_clock import OwnClock
from stillmark.readings import Message
from stillmark.store.store import Store
from stillmark.times import BEGINNING, DAY, END, SECOND

LEAST_OUTAGE = 3 * SECOND
DRAINING, LONGEST_DRAIN = SECOND, 60 * SECOND
"""After an outage, the broker's queue is being drained until this long passes with no readings bunched up."""
SLEW = 0.9
"""Stamps that are ahead of our clock by less than a day advance at this share of its pace, until it catches up."""
_CLOCK_NOTED = 2 * SECOND


def stamped(times: Ints, messages: Sequence[Message]) -> Bools:
    """Which readings had no time of their own."""
    return np.isin(times, [message.arrival for message in messages])


class Stamps:
    def __init__(self, store: Store, clock: OwnClock) -> None:
        self._store, self._clock = store, clock
        self._heard: int | None = store.memory.get("heard")
        """When the broker was last within earshot."""
        self._outage = (self._heard, self._heard) if self._heard else None
        self._drained: int | None = None
        """Set once the first message after an outage has come."""
        self._arrivals: dict[int, int] = {}
        self._previous: dict[int, tuple[int, int]] = {}
        """By channel that is ahead of our clock: its last arrival, and how long the daemon had run by then."""

    @property
    def are_in_doubt(self) -> bool:
        """Even if they are later than all before them."""
        return bool(self._outage or self._previous)

    def clock_leapt(self, leap: int) -> None:
        if abs(leap) > SECOND:
            self._heard = self._heard and self._heard + leap
            self._previous.clear()

    def listened(self, now: int, seconds: float) -> None:
        """The broker was within earshot for so long, up to now."""
        before, self._heard = self._heard, now
        if before is not None and now - before - seconds * SECOND > LEAST_OUTAGE:
            self._outage, self._drained = (before, now), None
        elif self._outage and self._outage[0] == self._outage[1]:
            self._outage = self._outage[0], now
        elif self._outage and now > (self._drained or self._outage[1]) + LEAST_OUTAGE:
            self._outage, self._drained, self._arrivals = None, None, {}
        if abs(now - self._store.memory.get("heard", 0)) >= _CLOCK_NOTED:
            self._store.memory["heard"] = now

    def place(self, times: Ints, ids: Ints, bare: Bools, amend: Amendments) -> Bools:
        """Mends the `bare` readings' times in place. Returns those whose times cannot be known."""
        latest, unknown = self._store.readings.latest, np.zeros(len(times), bool)
        overtaken = bare & (times < latest["time"][ids]) & (times < self._clock.furthest)
        overtaken |= bare & np.isin(ids, list(self._previous))
        behind = [
            channel
            for channel in np.unique(ids[overtaken]).tolist()
            if channel in self._previous
            or not self._bring_back(channel, int(times[overtaken & (ids == channel)][0]), amend)
        ]
        if self._outage:
            self._space_out(times, ids, np.flatnonzero(bare), unknown)
        for channel in behind:
            self._carry_on(channel, times, np.flatnonzero(bare & ~unknown & (ids == channel)))
        return unknown

    def _bring_back(self, channel: int, arrival: int, amend: Amendments) -> bool:
        """Our clock has been set back. If it had leapt ahead, it left a hole that the readings since then fit into."""
        if not len(before := self._store.readings.read_back(channel, arrival, 8)):
            return False
        times = self._store.readings.read(channel, arrival + 1)["time"]
        hole, interval, steps = (
            arrival - int(before["time"][-1]),
            self._interval(before) or SECOND,
            np.diff(times),
        )
        elapsed = np.append(0, np.cumsum(np.where(steps < hole, steps, interval)))  # it may have leapt twice
        # A hole that holds them only just may be the usual wait between two readings.
        if fits := (room := hole - int(elapsed[-1])) >= interval:
            amend.move(channel, times, elapsed - elapsed[-1] + arrival - min(interval, room // 2))
        return fits

    def _carry_on(self, channel: int, times: Ints, these: Ints) -> None:
        """Our clock is behind the channel's record, so its readings follow on from that, as far apart as they come."""
        last, running = int(self._store.readings.latest["time"][channel]), self._clock.running or 0
        interval = self._interval(self._store.readings.read_back(channel, last, 8)) or SECOND
        for i in these.tolist():
            arrival, (previous, then) = int(times[i]), self._previous.pop(channel, (END, 0))
            wait, least = arrival - previous, interval / 4 if self._outage else 0
            wait = wait if least < wait <= running - then + TOLERANCE else interval
            last = times[i] = max(
                last + max(round(wait * SLEW) if last - arrival < DAY else wait, 1), arrival
            )
            if last > arrival:
                self._previous[channel] = arrival, running

    def _space_out(self, times: Ints, ids: Ints, these: Ints, unknown: Bools) -> None:
        """Readings that waited in the broker get the usual interval, if the outage was too short to matter."""
        assert self._outage
        began, ended = self._outage
        spacing: dict[int, tuple[int, int]] = {}
        for i in these.tolist():
            channel, arrival = int(ids[i]), int(times[i])
            self._drained = self._drained or arrival + DRAINING
            if arrival > min(self._drained, ended + LONGEST_DRAIN):
                continue
            if channel not in spacing:
                before = self._store.readings.read_back(channel, arrival, 8)
                spacing[channel] = int(before["time"].max(initial=BEGINNING)), self._interval(before)
            last, interval = spacing[channel]
            if arrival - self._arrivals.get(channel, BEGINNING) < min(interval / 4, DRAINING):
                self._drained = arrival + DRAINING
            self._arrivals[channel] = arrival
            unknown[i] = ended - began > max(TOLERANCE, interval)
            if interval and not unknown[i]:
                due = max(last + interval, began if began <= ended else BEGINNING)
                times[i] = due if due <= arrival else (last + arrival + 1) // 2
                spacing[channel] = int(times[i]), interval

    @staticmethod
    def _interval(readings: Rows) -> int:
        return round(usual_interval(readings["time"])) if len(readings) > 1 else 0
