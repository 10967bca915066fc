"""Which readings were blunders, in hindsight.

A reading's weight and flags use no later reading, so the first reading of a step looks like a blunder.
Once the step is confirmed, it is not counted or drawn as one.
"""

from collections.abc import Callable, Iterable

import numpy as np

from stillmark.arrays import Bools, Ints, Rows, grown, joined
from stillmark.engine.events import Jump
from stillmark.engine.records import ESTIMATE
from stillmark.flags import Flag
from stillmark.times import SECOND

GRACE = 12
"""Usual intervals within which a step that began like a blunder is at least suspected."""
_MOST_BATCHES = 200


def is_blunder(rows: Rows, jumps: Iterable[Jump]) -> Bools:
    """The rows and the jumps are one channel's, and the rows are in time order."""
    found, times = rows["flags"] & Flag.BLUNDER != 0, np.ascontiguousarray(rows["time"])
    for jump in jumps if found.any() else ():
        opening = slice(*np.searchsorted(times, (jump.onset, jump.time + 1)))
        at_new_level = np.abs(rows["value"][opening] - jump.after) < abs(jump.size)
        found[opening] &= ~at_new_level & (times[opening] != jump.onset)
    return found


class BlunderCounts:
    """Counts that never fall, as a metric's must not: a blunder is counted once no jump can redeem it."""

    def __init__(self, latest: Callable[[], Rows]) -> None:
        """`latest` gives every channel's latest estimate."""
        self._latest = latest
        self._counts: Ints = np.zeros(0, np.int64)
        self._doubted: list[Rows] = []
        self._jumps: dict[int, list[Jump]] = {}

    def add(self, rows: Rows) -> None:
        """Call it after `redeem` for the jumps that these rows confirmed."""
        if len(doubted := rows[rows["flags"] & Flag.BLUNDER != 0]):
            self._doubted.append(doubted)
        if len(self._doubted) + len(self._jumps) > _MOST_BATCHES:
            self.by_channel()

    def redeem(self, channel: int, jump: Jump) -> None:
        self._jumps.setdefault(channel, []).append(jump)

    def by_channel(self) -> Ints:
        latest = self._latest()
        doubted = joined(self._doubted, ESTIMATE)
        doubted = doubted[np.lexsort((doubted["time"], doubted["channel"]))]
        stands, channels = np.ones(len(doubted), bool), doubted["channel"].copy()
        for channel, jumps in self._jumps.items():
            own = slice(*np.searchsorted(channels, (channel, channel + 1)))
            stands[own] = is_blunder(doubted[own], jumps)
        now = latest[channels]
        is_young = now["time"] - doubted["time"] < GRACE * SECOND * now["interval"]
        is_open = is_young | (now["flags"] & Flag.JUMP_SUSPECTED != 0)
        self._counts = grown(self._counts, len(latest), 0)
        np.add.at(self._counts, channels[stands & ~is_open], 1)
        self._doubted, self._jumps = [doubted[stands & is_open]], {}
        return self._counts
