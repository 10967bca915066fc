"""Sorts a stream of observations into epochs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stillmark.times import END


class Epoch(NamedTuple):
    members: slice
    """Of the stream."""
    end: int
    """No reading up to this time can belong to a later epoch."""


def closed_epochs(
    times: Sequence[int], slots: Sequence[int], stations: Sequence[int], timeout: int, complete: int
) -> Iterator[Epoch]:
    """The epochs that can gain no further reading. Readings with one time always share an epoch.

    An epoch closes when it has every observation, at a pause longer than `timeout`, or when the next round
    begins: an observation repeats, or a station resumes after resting longer than the epoch has lasted.

    Args:
        times: In order. None is missing up to the time `complete`.
        slots: For each reading, which of the network's observations it is.
        stations: For each of those observations, its station.

    >>> [epoch.members for epoch in closed_epochs([0, 1, 9, 20, 21], [0, 1, 1, 1, 0], [0, 0], 60, 21)]
    [slice(0, 2, None), slice(2, 3, None), slice(3, 5, None)]
    """
    first = at = 0
    seen: set[int] = set()
    while at < len(times):
        stop = at + 1
        while stop < len(times) and times[stop] == times[at]:
            stop += 1
        if seen:
            pause, lasted = times[at] - times[at - 1], times[at - 1] - times[first]
            resumes = pause > lasted > 0 and 2 * len(seen) >= len(stations)
            resumes = resumes and stations[slots[at]] in {stations[slot] for slot in seen}
            if pause > timeout or resumes or not seen.isdisjoint(slots[at:stop]):
                # Whatever arrives up to here could still join the epoch, or change where it ends.
                if complete < (end := min(times[at] - 1, times[at - 1] + timeout)):
                    return
                yield Epoch(slice(first, at), end)
                first, seen = at, set()
        seen.update(slots[at:stop])
        if len(seen) == len(stations):
            yield Epoch(slice(first, stop), times[at])
            first, seen = stop, set()
        at = stop
    if seen and complete >= min(times[-1] + timeout, END):
        yield Epoch(slice(first, at), times[-1] + timeout)
