"""Says when members of a group forecast about the same time of failure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from stillmark.arrays import Rows
from stillmark.engine.epochs import Epochs
from stillmark.engine.events import Forecast, ForecastWithdrawn, GroupForecast
from stillmark.engine.stage import History
from stillmark.flags import Flag

AGREE = 1.5
"""Forecasts agree if their times left differ by less than this factor. Their intervals would overlap far too easily."""
MEMBER = np.dtype([(name, "i8") for name in ("failure_time", "earliest", "latest", "told_until")])
"""A member's standing forecast, or zeros; and the `earliest` of the last `group_forecast` that named it."""


class Agreement:
    def __init__(self, group: str, members: Sequence[str]) -> None:
        self._group, self._names = group, members
        self.initial = np.zeros(len(members), MEMBER)

    def follow(self, standing: Rows, epochs: Epochs, history: History) -> Iterator[GroupForecast]:
        rows, members = epochs.rows, epochs.members
        may_tell = (rows["flags"] & Flag.ACCELERATING.value != 0) | (standing["latest"][members] != 0)
        news: dict[int, list[tuple[int, Forecast | ForecastWithdrawn]]] = defaultdict(list)
        for member in np.unique(members[may_tell]).tolist():
            name, (start, end) = self._names[member], rows["time"][members == member][[0, -1]].tolist()
            said: list[Forecast | ForecastWithdrawn] = [*history.events(name, Forecast, start, end)]
            said += history.events(name, ForecastWithdrawn, start, end)
            for event in sorted(said, key=lambda event: event.time):
                news[int(epochs.times[np.searchsorted(epochs.times, event.time)])].append((member, event))
        for now in sorted(news):
            for member, event in news[now]:
                if isinstance(event, Forecast):
                    told = standing["told_until"][member]
                    standing[member] = event.failure_time, event.earliest, event.latest, told
                else:
                    standing[member] = 0
            yield from self._agreed(standing, now)

    def _agreed(self, standing: Rows, now: int) -> Iterator[GroupForecast]:
        """The soonest of the largest sets that agree. News if it names one more, or the last is out of date."""
        ahead = np.flatnonzero(standing["failure_time"] > now)
        ahead = ahead[np.argsort(standing["failure_time"][ahead], kind="stable")]
        left = standing["failure_time"][ahead] - now
        counts = np.searchsorted(left, AGREE * left) - np.arange(len(left))
        if counts.max(initial=0) < 2:
            return
        agreeing = ahead[counts.argmax() :][: counts.max()]
        if (standing["told_until"][agreeing] > now).all():
            return
        found = standing[agreeing]
        standing["told_until"][agreeing] = earliest = int(found["earliest"].min())
        yield GroupForecast(
            self._group,
            now,
            failure_time=int(np.median(found["failure_time"])),
            earliest=earliest,
            latest=int(found["latest"].max()),
            members=sorted(self._names[member] for member in agreeing),
        )
