"""Sets aside the readings whose times cannot be right, before they reach the record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stillmark.alarms import clock
from stillmark.alarms.clock import ADJOINS, LONG_BEFORE, TOLERANCE, Clocks
from stillmark.arrays import Bools, Ints, Rows, runs
from stillmark.estimation.statistics import usual_interval
from stillmark.readings import Batch, Message, Reading, Reason, Reject
from stillmark.store.store import Store
from stillmark.times import BEGINNING, DAY, SECOND

_CAUSES = ("", clock.AHEAD, clock.RESET, clock.BEHIND, clock.UNDATED)
_AHEAD, _RESET, _BEHIND, _UNDATED = range(1, 5)
_REASONS = {clock.AHEAD: Reason.FUTURE, clock.UNDATED: Reason.UNDATED}
LEAST_OUTAGE = 3 * SECOND
DRAINING, LONGEST_DRAIN = SECOND, 60 * SECOND
"""After an outage, the broker's queue is being drained until this long passes with no readings bunched up."""
_CLOCK_NOTED = 2 * SECOND


class Misdated(NamedTuple):
    readings: list[Reading]
    """As they came, less any that had come before."""
    causes: dict[str, str]
    """By channel."""


def set_aside(store: Store, batch: Batch, causes: Ints, now: int) -> tuple[Batch, Misdated]:
    """`causes` has an index into _CAUSES for each reading. The batch keeps all its names."""
    if not causes.any():
        return batch, Misdated([], {})
    readings = [(batch.names[channel], *rest) for channel, *rest in batch.rows[causes > 0].tolist()]
    new, rejects, misdated = store.misdated.add(readings, now), [], Misdated([], {})
    for reading, number, is_new in zip(readings, causes[causes > 0].tolist(), new, strict=True):
        (name, time, value, _), cause = reading, _CAUSES[number]
        detail = f"{value:g}: {clock.EXPLANATIONS[cause]}"
        rejects.append(Reject(_REASONS.get(cause, Reason.MISDATED), detail, "", name, time))
        if is_new:
            misdated.readings.append(reading)
            misdated.causes[name] = cause
    return replace(batch, rows=batch.rows[causes == 0], rejects=batch.rejects + rejects), misdated


def set_aside_ahead(store: Store, batch: Batch, now: int) -> Batch:
    """For history, of which nothing else can be said."""
    return set_aside(store, batch, _AHEAD * (batch.rows["time"] > now + TOLERANCE), now)[0]


def _stamped(times: Ints, messages: Sequence[Message]) -> Bools:
    """Which readings had no time of their own."""
    return np.isin(times, [message.arrival for message in messages])


class Dating:
    def __init__(self, store: Store, clocks: Clocks) -> None:
        self._store, self._clocks = store, clocks
        self._heard: int | None = store.memory.get("heard")
        """When the broker was last within earshot."""
        self._outage = (self._heard, self._heard) if self._heard else None
        self._drained: int | None = None
        """Set once the first message after an outage has come."""
        self._arrivals: dict[int, int] = {}
        self._clocks_read: tuple[int, float | None] | None = None
        self._in_doubt = store.misdated.channels_before(LONG_BEFORE)

    def follow_clock(self, now: int, steady_now: float | None) -> list[Reading]:
        """Returns the readings that were ahead only because our own clock was behind, as its leap now shows."""
        before, self._clocks_read = self._clocks_read, (now, steady_now)
        if before is None:
            # While the daemon was down, a leap looks like the passing of time. No wrong zone is a day ahead.
            leap, least = now - self._store.memory.get("clock", now), DAY
        elif steady_now is None or before[1] is None:
            leap, least = 0, 0
        else:
            leap, least = now - before[0] - round((steady_now - before[1]) * SECOND), 1
            if abs(leap) > SECOND and self._heard:
                self._heard += leap
        if abs(now - self._store.memory.get("clock", BEGINNING)) > TOLERANCE:
            self._store.memory["clock"] = now
        if leap < TOLERANCE:
            return []
        return self._store.misdated.take_ahead(least, leap + TOLERANCE, now + TOLERANCE)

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

    def sort(self, batch: Batch, messages: Sequence[Message], now: int) -> tuple[Batch, Misdated]:
        """Returns the readings for the record, and the others."""
        store, times = self._store, batch.rows["time"]
        if messages:
            self.listened(now, 0.0)
        if not len(times):
            return batch, Misdated([], {})
        ids = np.array([store.channels.ids.get(name, -1) for name in batch.names])[batch.rows["channel"]]
        latest = np.full(len(ids), BEGINNING)
        latest[ids >= 0] = store.readings.latest["time"][ids[ids >= 0]]
        causes = _AHEAD * (times > now + TOLERANCE)
        lagging: list[Reading] = []
        if (late := times <= latest).any():
            causes[self._set_back(batch, ids, late, lagging)] = _BEHIND
        linked: list[Reading] = []
        if times.min() < now - LONG_BEFORE:
            causes[self._years_out(batch, latest, linked)] = _RESET
        if causes.any():
            causes[_stamped(times, messages)] = 0  # only our own clock can be wrong about these
        if self._outage and messages:
            causes[self._queued(batch.rows, ids, messages)] = _UNDATED
        # Behind the record, yet on time: the reading before them was the wrong one, and must not displace them.
        on_time = (causes == _BEHIND) & (times >= now - TOLERANCE)
        behind = {batch.names[index] for index in np.unique(batch.rows["channel"][causes == _BEHIND])}
        lagging = [reading for reading in lagging if reading[0] in behind]
        lagging += [(batch.names[channel], *rest) for channel, *rest in batch.rows[on_time].tolist()]
        batch, misdated = set_aside(store, batch, causes * ~on_time, now)
        misdated = Misdated(
            lagging + misdated.readings, {name: clock.BEHIND for name, *_ in lagging} | misdated.causes
        )
        self._in_doubt |= {name for name, cause in misdated.causes.items() if cause == clock.RESET}
        if linked:
            index = {name: i for i, name in enumerate(batch.names)}
            more = np.array([(index[name], *rest) for name, *rest in linked], batch.rows.dtype)
            batch = replace(batch, rows=np.concatenate([batch.rows, more]))
            self._clocks.clear(store.channels.ids[name] for name in {reading[0] for reading in linked})
        return batch, misdated

    def _set_back(self, batch: Batch, ids: Ints, late: Bools, lagging: list[Reading]) -> Bools:
        """Adds to `lagging` the readings before these, which are now known to have been no back-fill."""
        these = np.flatnonzero(~np.isin(ids, ids[~late]))
        these = these[np.lexsort((batch.rows["time"][these], ids[these]))]
        set_back = []
        for channel, _, stop in runs(ids[these]):
            index, time, value, _ = batch.rows[these[stop - 1]].item()
            if (earlier := self._clocks.keeps_pace(channel, time, value)) is not None:
                set_back.append(channel)
                lagging += [(batch.names[index], time, value, np.nan) for value in earlier]
        return np.isin(ids, set_back)

    def _years_out(self, batch: Batch, latest: Ints, linked: list[Reading]) -> Bools:
        """Adds to `linked` the readings that were set aside, and that these show to be back-fill after all."""
        store, times, out = self._store, batch.rows["time"], np.zeros(len(batch.rows), bool)
        in_doubt = np.array([name in self._in_doubt for name in batch.names])[batch.rows["channel"]]
        suspect = in_doubt | clock.near_a_reset(times) | (times < latest - LONG_BEFORE)
        for index in np.unique(batch.rows["channel"][suspect]).tolist():
            name, these = batch.names[index], np.flatnonzero(batch.rows["channel"] == index)
            these = these[np.argsort(times[these], kind="stable")]
            channel, own = store.channels.ids.get(name), times[these]
            sound = ~clock.near_a_reset(own)
            if channel is not None and (first := store.readings.first_time(channel)) is not None:
                # No station sends months of readings at once with a wrong clock.
                early = own[sound & (own < first - LONG_BEFORE)]
                sound &= (own >= first - LONG_BEFORE) | (len(early) > 1 and np.ptp(early) > ADJOINS)
                for i in np.flatnonzero(~sound & (np.diff(own // ADJOINS, prepend=BEGINNING) > 0)).tolist():
                    sound[i] = len(store.readings.read(channel, own[i] - ADJOINS, own[i] + ADJOINS, 1)) > 0
            sound = clock.linked(own, sound)
            out[these] = ~sound
            reach = own[sound]
            while name in self._in_doubt and len(reach):
                taken = store.misdated.take(
                    name, int(reach.min()) - ADJOINS, int(reach.max()) + ADJOINS, LONG_BEFORE
                )
                linked += taken
                reach = np.array([time for _, time, *_ in taken])
        return out

    def _queued(self, rows: Rows, ids: Ints, messages: Sequence[Message]) -> Bools:
        """Readings stamped on arrival that waited in the broker, and whose times are unknown.

        After an outage too short to matter, they are instead spaced out at the channel's usual interval, in place.
        """
        assert self._outage
        began, ended = self._outage
        unknown = np.zeros(len(rows), bool)
        self._drained = self._drained or messages[0].arrival + DRAINING
        stamped = _stamped(rows["time"], messages) & (ids >= 0)
        spacing: dict[int, tuple[int, float]] = {}
        for i in np.flatnonzero(stamped).tolist():
            channel, arrival = int(ids[i]), int(rows["time"][i])
            if arrival > min(self._drained, ended + LONGEST_DRAIN):
                continue
            if channel not in spacing:
                before = self._store.readings.read_back(channel, arrival, 8)["time"]
                spacing[channel] = (
                    int(before.max(initial=BEGINNING)),
                    usual_interval(before) if before[1:].any() else 0,
                )
            last, interval = spacing[channel]
            if arrival - self._arrivals.get(channel, BEGINNING) < min(interval / 4, DRAINING):
                self._drained = arrival + DRAINING
            self._arrivals[channel] = arrival
            unknown[i] = ended - began > max(TOLERANCE, interval)
            if interval and not unknown[i]:
                due = max(last + round(interval), began)
                rows["time"][i] = due if due <= arrival else (last + arrival + 1) // 2
                spacing[channel] = int(rows["time"][i]), interval
        return unknown
