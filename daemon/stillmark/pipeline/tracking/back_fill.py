"""Late readings that call for a long rebuild wait their turn, while the channel carries on as it was.

So a trickle of them costs one rebuild, and of many channels only a few are behind at a time.
"""

from stillmark.arrays import Ints
from stillmark.store.store import Store
from stillmark.times import END

SHORT_REBUILD = 1024
"""So many readings are run again at once."""
PAUSE, LONGEST_WAIT = 1.0, 60.0
"""Seconds. A channel is due once its late readings have paused, or have kept coming, for this long."""


class BackFill:
    def __init__(self, store: Store) -> None:
        self._store = store
        found = store.db.execute("SELECT DISTINCT channel FROM back_fill")
        self.waiting: dict[int, tuple[float, float] | None] = {channel: (-END, -END) for (channel,) in found}
        """By channel: when the first and the last were noticed."""
        self._noticed: set[int] = set()

    def postpones(self, channel: int, times: Ints) -> bool:
        """The times are a channel's late ones, in order."""
        if self._store.estimates.end_of(channel, int(times[0]), SHORT_REBUILD) == END:
            return False
        rows = ((channel, time) for time in times.tolist())
        self._store.db.executemany("INSERT INTO back_fill VALUES (?, ?)", rows)
        self._noticed.add(channel)
        self.waiting.setdefault(channel, None)
        return True

    def take_due(self, now: float, *, idle: bool) -> tuple[int, list[int]] | None:
        """One channel with its times, if the runner is `idle`."""
        for channel in self._noticed:
            self.waiting[channel] = (self.waiting[channel] or (now, now))[0], now
        self._noticed.clear()
        for channel, noticed in self.waiting.items() if idle else ():
            if noticed and (now - noticed[1] >= PAUSE or now - noticed[0] >= LONGEST_WAIT):
                del self.waiting[channel]
                found = self._store.db.execute(
                    "DELETE FROM back_fill WHERE channel = ? RETURNING time", (channel,)
                )
                return channel, sorted(time for (time,) in found)
        return None
