"""Which readings enter the record. A channel and a time identify one, and the first to arrive stays."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Bools, Floats, Ints, Rows, runs
from stillmark.readings import Batch, Reason, Reject
from stillmark.store.store import Store


class Admitted(NamedTuple):
    rows: Rows
    """Now stored: by channel, then time."""
    late: Bools
    """Which of them are older than a reading that was stored before."""
    repeats: int
    rejects: list[Reject]
    conflicts: Rows
    """Not stored, since their times have other values."""


def admit(store: Store, batch: Batch, refused: dict[str, tuple[Reason, str]]) -> Admitted:
    """Store what is new. Every name in the batch is either a known channel or among the refused."""
    ids = np.array([-1 if name in refused else store.channels.ids[name] for name in batch.names], np.int64)
    channels, rejects = ids[batch.rows["channel"]], []
    order = _by_channel_and_time(channels, batch.rows["time"])
    rows = batch.rows.take(order)
    turned_away = int(np.count_nonzero(channels < 0))
    for channel, time in rows[["channel", "time"]][:turned_away].tolist():
        rejects.append(Reject(*refused[batch.names[channel]], "", batch.names[channel], time))
    rows["channel"] = channels[order]
    rows = rows[turned_away:]

    late = rows["time"] <= store.readings.latest["time"][rows["channel"]]
    earlier = _earlier_values(store, rows, late)
    known = ~np.isnan(earlier)
    if not known.any():
        store.readings.append(rows)
        return Admitted(rows, late, 0, rejects, rows[:0])
    differs = known & (earlier != rows["value"])
    conflicts = zip(rows[differs].tolist(), earlier[differs].tolist(), strict=True)
    for (channel, time, value, _), kept in conflicts:
        detail = f"{value!r}: this time already has the reading {kept!r}, which stays"
        rejects.append(Reject(Reason.CONFLICT, detail, "", store.channels.names[channel], time))
    new = rows.compress(~known)
    store.readings.append(new)
    return Admitted(new, late[~known], int(np.count_nonzero(known & ~differs)), rejects, rows[differs])


def _by_channel_and_time(channels: Ints, times: Ints) -> Ints:
    """Stable. Most input is in time order already, and NumPy sorts 16-bit numbers by radix."""
    keys = channels.astype(np.int16) if channels.max(initial=0) < 2**15 else channels
    order = np.argsort(keys, kind="stable")
    steps_back = (np.diff(times[order]) < 0) & (np.diff(channels[order]) == 0)
    return np.lexsort((times, channels)) if steps_back.any() else order


def _earlier_values(store: Store, rows: Rows, late: Bools) -> Floats:
    """For each row, the value that its channel and time already have, in the store or this batch; or NaN."""
    earlier, times = np.full(len(rows), np.nan), rows["time"]
    again = np.flatnonzero((times[1:] == times[:-1]) & (rows["channel"][1:] == rows["channel"][:-1])) + 1
    if len(again):
        first = np.arange(len(rows))
        first[again] = 0
        earlier[again] = rows["value"][np.maximum.accumulate(first)[again]]
    suspects = np.flatnonzero(late)
    for channel, start, stop in runs(rows["channel"][suspects]):
        these = suspects[start:stop]
        for stored in store.readings.blocks(channel, int(times[these[0]]), int(times[these[-1]])):
            at = np.searchsorted(stored["time"], times[these]).clip(max=len(stored) - 1)
            found = stored["time"][at] == times[these]
            earlier[these[found]] = stored["value"][at[found]]
    return earlier
