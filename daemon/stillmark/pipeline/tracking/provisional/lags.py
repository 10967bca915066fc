"""How long after their stated times the readings arrive, of the channels that others are made from.

A derivation pairs readings by their times, so it needs them on one clock. The lags show how far our own clock is
from the stations', and which station's clock stays set back although its readings are in the record again.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Struct, convert

from stillmark.alarms.clock import BEHIND, TOLERANCE, Clocks
from stillmark.arrays import Floats, Rows, grown
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import END, SECOND

IN_STEP = 0.4
"""Clocks that differ by less than this share of the interval put their readings in the same epoch."""
FADING = 0.95
"""Of a link's jitter, at each reading."""


class SetBack(Struct):
    """A clock that stays behind. This layout is part of the store's format."""

    by: int
    after: int
    """It dated the readings later than this."""
    back_fill: list[int]
    """And these, which passed for back-fill."""
    is_wrong: bool
    """By so much that `clock` is raised."""

    @property
    def since(self) -> int:
        return min([self.after + 1, *self.back_fill])

    def undone(self, rows: Rows, stored: int) -> Rows:
        """The rows at their likely times. Those later than `stored` are misdated, and have theirs already."""
        rows, times = rows.copy(), rows["time"]
        rows["time"] += self.by * (
            ((times > self.after) & (times <= stored)) | np.isin(times, self.back_fill)
        )
        return rows[np.unique(rows["time"], return_index=True)[1]]


class Lags:
    def __init__(self, store: Store, clocks: Clocks) -> None:
        self._store, self._clocks = store, clocks
        self._lags: Floats = np.zeros(0)
        """By channel: that of its latest reading, had its clock not been set back. NaN if none has come."""
        self._jitter: Floats = np.zeros(0)
        """By channel: the largest recent change of its lag."""
        self._saved = Memory(store.db, "set backs")
        self.set_backs = {int(channel): convert(saved, SetBack) for channel, saved in self._saved.items()}

    def skew(self) -> int:
        """How far our clock is ahead of the stations', going by the promptest of them."""
        lags, saved = self._lags[~np.isnan(self._lags)], int(self._store.memory.get("skew", 0))
        if not len(lags):
            return saved
        # No reading arrives before it is taken, but a station may be a little ahead.
        skew = int(lags.min() if lags.min() < -TOLERANCE else lags[np.abs(lags).argmin()])
        if abs(skew - saved) > SECOND:
            self._store.memory["skew"] = skew
        return skew

    def clock_leapt(self, leap: int) -> None:
        if abs(leap) > SECOND:
            self._store.memory["skew"] = self.skew() + leap
            self._lags += leap

    def follow(self, readings: Rows, now: int, misdated: Callable[[int], Rows]) -> list[int]:
        """Live readings that were just stored. Returns the channels whose clocks have been set, back or forward.

        `misdated` gives a channel's readings since its last stored one, at their likely times.
        """
        self._lags = grown(self._lags, len(self._store.channels.names), np.nan)
        self._jitter = grown(self._jitter, len(self._lags), 0.0)
        newest = readings[np.diff(readings["channel"], append=-1) != 0]
        channels, lags = newest["channel"], now - newest["time"]
        intervals = self._store.last_known(channels)["interval"] * SECOND
        in_doubt = lags - np.nan_to_num(self._lags[channels]) > IN_STEP * intervals
        if known := [*self.set_backs, *self._clocks.in_doubt]:
            in_doubt |= np.isin(channels, known)
        changed, skew = [], self.skew() if in_doubt.any() else 0
        for i in np.flatnonzero(in_doubt & (intervals > 0)).tolist():
            channel, before = int(channels[i]), self.set_backs.get(int(channels[i]))
            first = int(readings["time"][np.searchsorted(readings["channel"], channel)])
            found = self._judge(channel, first, int(lags[i]), skew, float(intervals[i]), misdated(channel))
            if found != before:
                self.forget(channel)
                if found:
                    self.set_backs[channel] = self._saved[str(channel)] = found
                changed.append(channel)
            if found:
                lags[i] -= found.by
                # A reading out of order can pass for a set-back, but the next two do not bear that out.
                has_lasted = newest["time"][i] - found.after > 2 * intervals[i]
                if found.is_wrong and (has_lasted or channel in self._clocks.raised):
                    self._clocks.misdated(channel, BEHIND)
        self._jitter[channels] = np.fmax(np.abs(lags - self._lags[channels]), FADING * self._jitter[channels])
        self._lags[channels] = lags
        return changed

    def forget(self, channel: int) -> None:
        if self.set_backs.pop(channel, None):
            del self._saved[str(channel)]

    def _judge(
        self, channel: int, first: int, lag: int, skew: int, interval: float, misdated: Rows
    ) -> SetBack | None:
        """A late upload holds up the arrivals, and the times go on as ever. With a set-back it is the other way round.

        `first` is the time of the first new reading, and `lag` that of the last.
        """
        before, slack = self.set_backs.get(channel), IN_STEP * interval
        by = lag - int(np.fmax(self._lags[channel], skew))
        if before and lag - skew > before.by - slack and by < before.by + slack:
            return before
        if by <= slack:
            return None
        last = int(self._store.readings.read_back(channel, first - 1, 1)["time"].min(initial=END))
        back_fill = self._clocks.kept_pace(channel, int(self._store.readings.latest["time"][channel]))
        previous = int(misdated["time"][-1]) if len(misdated) else last + (before.by if before else 0)
        # On an unsteady link, a reading taken early and sent late would look the same.
        is_telling = before or len(misdated) or self._jitter[channel] <= interval / 10
        was_due = is_telling and abs(first + by - previous - interval) <= interval / 10
        if back_fill is None and not was_due and (not before or by > before.by):
            return before
        # The channels of one station share its clock.
        by = next((other.by for other in self.set_backs.values() if abs(other.by - by) < slack), by)
        return SetBack(by, last, back_fill or [], by > max(TOLERANCE, interval))
