"""Sets aside the readings whose times cannot be right, before they reach the record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stillmark.alarms import clock
from stillmark.alarms.clock import ADJOINS, LONG_BEFORE, TOLERANCE, Clocks
from stillmark.arrays import Bools, Ints, runs
from stillmark.pipeline.admission.amendments import Amendments
from stillmark.pipeline.admission.own_clock import OwnClock
from stillmark.pipeline.admission.stamps import Stamps, stamped
from stillmark.pipeline.tracking.provisional.lags import Lags
from stillmark.readings import Batch, Message, Reading, Reason, Reject
from stillmark.store.store import Store
from stillmark.times import BEGINNING, DAY

_CAUSES = ("", clock.AHEAD, clock.RESET, clock.BEHIND, clock.UNDATED)
_AHEAD, _RESET, _BEHIND, _UNDATED = range(1, 5)
_REASONS = {clock.AHEAD: Reason.FUTURE, clock.UNDATED: Reason.UNDATED}


class Misdated(NamedTuple):
    readings: list[tuple[Reading, int]]
    """As they came, each with its arrival; less any that had come before."""
    causes: dict[str, str]
    """By channel."""


def _reject(reading: Reading, cause: str) -> Reject:
    name, time, value, _ = reading
    return Reject(
        _REASONS.get(cause, Reason.MISDATED), f"{value:g}: {clock.EXPLANATIONS[cause]}", "", name, time
    )


def set_aside(store: Store, batch: Batch, causes: Ints, now: int) -> tuple[Batch, Misdated]:
    """`causes` has an index into _CAUSES for each reading. The batch keeps all its names."""
    if not causes.any():
        return batch, Misdated([], {})
    readings = [(batch.names[channel], *rest) for channel, *rest in batch.rows[causes > 0].tolist()]
    new, rejects, misdated = store.misdated.add(readings, now), [], Misdated([], {})
    for reading, number, is_new in zip(readings, causes[causes > 0].tolist(), new, strict=True):
        rejects.append(_reject(reading, _CAUSES[number]))
        if is_new:
            misdated.readings.append((reading, now))
            misdated.causes[reading[0]] = _CAUSES[number]
    return replace(batch, rows=batch.rows[causes == 0], rejects=batch.rejects + rejects), misdated


def set_aside_ahead(store: Store, batch: Batch, now: int) -> Batch:
    """For history, of which nothing else can be said."""
    return set_aside(store, batch, _AHEAD * (batch.rows["time"] > now + TOLERANCE), now)[0]


class Dating:
    def __init__(self, store: Store, clocks: Clocks, lags: Lags) -> None:
        self._store, self._clocks, self._lags = store, clocks, lags
        self._own = OwnClock(store.memory)
        self.stamps = Stamps(store, self._own)
        self._in_doubt = store.misdated.channels_before(LONG_BEFORE)

    def follow_clock(self, now: int, steady_now: float | None) -> list[Reading]:
        """Returns the readings that were ahead only because our own clock was behind, as its leap now shows."""
        is_start = self._own.running is None
        leap = self._own.follow(now, steady_now)
        for follower in (self.stamps, self._clocks, self._lags):
            follower.clock_leapt(0 if is_start else leap)
        self._clocks.check_own(leap)
        if leap < TOLERANCE:
            return []
        # At the start, the leap may be only the downtime. But no wrong zone is a day ahead.
        return self._store.misdated.take_ahead(DAY if is_start else 1, leap + TOLERANCE, now + TOLERANCE)

    def sort(
        self, batch: Batch, messages: Sequence[Message], now: int, amend: Amendments
    ) -> tuple[Batch, Misdated]:
        """Returns the readings for the record, and the others."""
        store, times = self._store, batch.rows["time"]
        if messages:
            self.stamps.listened(now, 0.0)
        if not len(times):
            return batch, Misdated([], {})
        ids = np.array([store.channels.ids.get(name, -1) for name in batch.names])[batch.rows["channel"]]
        latest = np.full(len(ids), BEGINNING)
        latest[ids >= 0] = store.readings.latest["time"][ids[ids >= 0]]
        # A record that is ahead of our clock shows that ours was set back: judge by what it would have shown.
        present = np.where(latest > now + TOLERANCE, self._own.furthest, now)
        causes, late = _AHEAD * (times > present + TOLERANCE), times <= latest
        linked: list[Reading] = []
        if times.min() < present.max() - LONG_BEFORE:
            causes[self._years_out(batch, latest, linked)] = _RESET
        if self.stamps.are_in_doubt or causes.any() or late.any():
            bare = stamped(times, messages)
            causes[bare], late[bare] = 0, False  # only our own clock can be wrong about these
            if (bare := bare & (ids >= 0)).any():
                causes[self.stamps.place(times, ids, bare, amend)] = _UNDATED
        if (furthest := int(times[causes == 0].max(initial=now))) > now + TOLERANCE:
            self._clocks.record_is_ahead(furthest - TOLERANCE)
        earlier: list[tuple[Reading, int]] = []
        for channel in self._set_back(times, ids, late) if late.any() else ():
            causes[(ids == channel) & (causes == 0)] = _BEHIND
            earlier += self._withdraw(channel, amend, batch)
        # Behind the record, yet on time: the reading before them was the wrong one, and must not displace them.
        on_time = (causes == _BEHIND) & (times >= present - TOLERANCE)
        earlier += [((batch.names[index], *rest), now) for index, *rest in batch.rows[on_time].tolist()]
        batch, misdated = set_aside(store, batch, causes * ~on_time, now)
        behind = {name: clock.BEHIND for (name, *_), _ in earlier}
        misdated = Misdated(earlier + misdated.readings, behind | misdated.causes)
        self._in_doubt |= {name for name, cause in misdated.causes.items() if cause == clock.RESET}
        if linked:
            index = {name: i for i, name in enumerate(batch.names)}
            more = np.array([(index[name], *rest) for name, *rest in linked], batch.rows.dtype)
            batch = replace(batch, rows=np.concatenate([batch.rows, more]))
            self._clocks.clear(store.channels.ids[name] for name in {reading[0] for reading in linked})
        return batch, misdated

    def _set_back(self, times: Ints, ids: Ints, late: Bools) -> list[int]:
        """Of the channels that have sent only past times, those whose clocks are set back."""
        these = np.flatnonzero(~np.isin(ids, ids[~late]))
        these = these[np.lexsort((times[these], ids[these]))]
        newest = ((channel, int(times[these[stop - 1]])) for channel, _, stop in runs(ids[these]))
        return [channel for channel, time in newest if self._clocks.is_set_back(channel, time)]

    def _withdraw(self, channel: int, amend: Amendments, batch: Batch) -> list[tuple[Reading, int]]:
        """The readings of a set-back clock that passed for back-fill. They leave the record, unless on time."""
        if not (arrivals := self._clocks.take_stored(channel)):
            return []
        name = self._store.channels.names[channel]
        rows = self._store.readings.read(channel, min(arrivals), max(arrivals)).tolist()
        found = [((name, t, value, sigma), arrivals[t]) for _, t, value, sigma in rows if t in arrivals]
        wrong = [(reading, arrival) for reading, arrival in found if reading[1] < arrival - TOLERANCE]
        if wrong:
            amend.withdraw(channel, [reading[1] for reading, _ in wrong])
        for reading, arrival in wrong:
            self._store.misdated.add([reading], arrival)
            batch.rejects.append(_reject(reading, clock.BEHIND))
        return found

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
