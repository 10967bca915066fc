"""Changes to the record, once readings in it turn out to have had wrong times."""

from collections.abc import Callable, Sequence

import numpy as np

from stillmark.arrays import Ints
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.store.store import Store


class Amendments:
    def __init__(self, store: Store, nodes: Nodes, moved: Callable[[int, int], None]) -> None:
        """`moved` is told each channel whose readings have other times, and the last of those."""
        self._store, self._nodes, self._moved = store, nodes, moved

    def withdraw(self, channel: int, times: Sequence[int]) -> None:
        """Takes late readings out again."""
        readings, span = self._store.readings, (min(times), max(times))
        rows = readings.read(channel, *span)
        readings.delete(channel, *span)
        readings.append(rows[~np.isin(rows["time"], times)])
        self._nodes.rewind(channel, span[0], "back_fill")

    def move(self, channel: int, old: Ints, new: Ints) -> None:
        """Gives the channel's latest readings earlier times, in the same order."""
        store, plan, ids = self._store, self._nodes.plan, self._store.channels.ids
        rows = store.readings.read(channel, int(old[0])).copy()
        rows["time"] = new
        store.readings.delete(channel, int(old[0]))
        store.readings.append(rows)
        if (pending := store.channels.pending.get(channel)) and old[0] <= pending.fresh <= old[-1]:
            store.channels.change_pending(channel).fresh = int(new[np.searchsorted(old, pending.fresh)])
        self._nodes.rewind(channel, int(new[0]))
        name = store.channels.names[channel]
        for follower in {name, *plan.made_from([name])} & ids.keys():
            store.rewound.delete(ids[follower])  # it is dated in the future
        self._moved(channel, int(new[-1]))
