"""Each channel's misdated readings since its last true one, at the times when they were probably taken."""

from collections.abc import Iterable, KeysView
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillmark.arrays import Ints, Rows, joined
from stillmark.pipeline.tracking.provisional.lags import Lags
from stillmark.readings import READING
from stillmark.store.store import Store
from stillmark.times import SECOND

FIRST, LATEST = 5, 1024
"""A channel keeps its latest rows in memory, and its first too, which may have to serve as a baseline."""


def first_and_latest(rows: NDArray[Any]) -> NDArray[Any]:
    return rows if len(rows) <= FIRST + LATEST else np.concatenate([rows[:FIRST], rows[-LATEST:]])


def likely_times(stated: Ints, arrivals: Ints, after: int, interval: int) -> Ints:
    """A wrong clock still measures the time between readings, and none was taken later than it arrived.

    Where the clock has stopped or leapt, the arrivals or the usual interval stand in. All are later than `after`.

    >>> (likely_times(np.array([0, 60, 120]) * SECOND, np.array([900] * 3) * SECOND, 0, 60 * SECOND) // SECOND).tolist()
    [780, 840, 900]
    """
    steps, waits = np.diff(stated), np.diff(arrivals)
    sound = steps >= min(SECOND, interval / 2)
    if steps[sound].sum() >= arrivals[-1] - after:
        sound &= steps <= waits + 2 * interval
    elapsed = np.append(0, np.cumsum(np.where(sound, steps, np.where(2 * waits < interval, interval, waits))))
    times = elapsed + np.minimum.accumulate((arrivals - elapsed)[::-1])[::-1]
    return times if times[0] > after else np.maximum(times, after + interval + elapsed)


class _Run(NamedTuple):
    readings: Rows
    """At their likely times."""
    stated: Ints
    arrivals: Ints


class MisdatedRuns:
    def __init__(self, store: Store, lags: Lags, channels: Iterable[int]) -> None:
        """`channels` are those whose clocks were wrong when the daemon stopped."""
        self._store, self.lags = store, lags
        self._runs: dict[int, _Run] = {}
        self.affects: dict[int, Any] = {}
        """By node, for whoever has worked it out. It is emptied whenever a run or a set-back begins or ends."""
        self._restored: set[int] = set()
        for channel in channels:
            name, after = store.channels.names[channel], int(store.readings.latest["time"][channel])
            after += min(lags.skew(), 0) + (lags.set_backs[channel].by if channel in lags.set_backs else 0)
            if found := store.misdated.arrived_after(name, after, FIRST, LATEST):
                readings = np.array([(channel, *reading) for *reading, _ in found], READING)
                self.add(channel, readings, np.array([arrival for *_, arrival in found]))
                self._restored.add(channel)

    @property
    def channels(self) -> KeysView[int]:
        return self._runs.keys()

    def readings(self, channel: int) -> Rows:
        return self._runs[channel].readings if channel in self._runs else np.empty(0, READING)

    def add(self, channel: int, readings: Rows, arrivals: Ints) -> bool:
        """True if the likely times of the earlier ones have changed."""
        before = self._runs.get(channel) or _Run(readings[:0], arrivals[:0], arrivals[:0])
        if channel not in self._runs:
            self.affects.clear()
        count, after = len(before.readings), int(self._store.readings.latest["time"][channel])
        stated, arrivals = np.append(before.stated, readings["time"]), np.append(before.arrivals, arrivals)
        interval = self._interval(channel, stated)
        times, old = (
            likely_times(stated, arrivals - self.lags.skew(), after, interval),
            before.readings["time"],
        )
        has_moved = count > 0 and (
            channel in self._restored
            or old[-1] >= times[count]
            or 2 * np.abs(times[:count] - old).max() > interval
        )
        self._restored.discard(channel)
        readings = joined([before.readings, readings], READING).copy()
        first = 0 if has_moved else count
        readings["time"][first:] = times[first:]
        self._runs[channel] = _Run(
            first_and_latest(readings), first_and_latest(stated), first_and_latest(arrivals)
        )
        return bool(has_moved)

    def end(self, channel: int) -> int:
        """A true reading has come. Returns the time of the last misdated one."""
        self._restored.discard(channel)
        self.affects.clear()
        return int(self._runs.pop(channel).readings["time"][-1])

    def _interval(self, channel: int, stated: Ints) -> int:
        if (usual := self._store.last_known(channel)["interval"]) > 0:
            return max(round(usual * SECOND), 1)
        steps = np.diff(stated)
        return int(np.median(steps[steps >= SECOND])) if (steps >= SECOND).any() else SECOND
