"""The names of the channels that watched folders feed: those that a replay of the folders' files would give.

A station's channels get a prefix only if another station has one of the same name. That is decided once, when the
station is first read, since a channel that changed its name would lose its history and its alarms.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping
from threading import Lock
from typing import Any, NamedTuple

_KEY = "station in a folder\t"


class FolderStation(NamedTuple):
    directory: str
    """Empty for a station that its files name, which is the same one in any folder."""
    name: str


Survey = Callable[[], Mapping[FolderStation, Collection[str]]]
"""Gives the stations whose files lie in the folders now, each with its columns."""


class FolderNames:
    """Shared by the watchers of all folders, each on its own thread. `memory` is the decoder's."""

    def __init__(self, directories: Iterable[str], memory: Mapping[str, Any]) -> None:
        self._directories, self._lock = {"", *directories}, Lock()
        self._prefixes: dict[FolderStation, str] = {}
        self._bare: dict[FolderStation, set[str]] = {}
        """The channels that each station feeds without a prefix."""
        for key, stored in memory.items():
            if key.startswith(_KEY):
                station = FolderStation(*key.removeprefix(_KEY).split("\t", 1))
                self._prefixes[station], self._bare[station] = stored[0], set(stored[1])

    def prefix(
        self,
        station: FolderStation,
        columns: Callable[[], set[str]],
        survey: Survey,
        imported: Collection[str],
    ) -> str:
        """`imported` are the channels that hold other stations' files already."""
        if station not in self._prefixes:
            if not (own := columns()):
                return station.name
            present = {**survey(), FolderStation("", ""): imported}
            with self._lock:
                self._decide(station, own, present)
        return self._prefixes[station]

    def _decide(
        self, station: FolderStation, own: set[str], present: Mapping[FolderStation, Collection[str]]
    ) -> None:
        for former in list(self._prefixes):
            if (
                former.name == station.name and former.directory not in self._directories
            ):  # The folder has moved.
                self._prefixes[station], self._bare[station] = (
                    self._prefixes.pop(former),
                    self._bare.pop(former),
                )
                return
        others = [
            (other, names) for other, names in (*present.items(), *self._bare.items()) if other != station
        ]
        prefix = "" if all(own.isdisjoint(names) for _, names in others) else station.name
        if prefix and station.directory and any(other.name == station.name for other, _ in others):
            prefix = _told_apart(station, [other for other, _ in others if other.name == station.name])
        self._prefixes[station], self._bare[station] = prefix, set() if prefix else own

    def claim(
        self, station: FolderStation, names: Collection[str], memory: MutableMapping[str, Any]
    ) -> dict[str, str]:
        """Notes what the station has given. Returns new names for columns that another station had first."""
        with self._lock:
            if (prefix := self._prefixes.get(station)) is None:
                return {}
            new = set() if prefix else set(names) - self._bare[station]
            taken = {name for name in new if any(name in bare for bare in self._bare.values())}
            self._bare[station] |= new - taken
            memory[_KEY + "\t".join(station)] = prefix, sorted(self._bare[station])
        return {name: f"{station.name}/{name}" for name in taken}


def _told_apart(station: FolderStation, namesakes: list[FolderStation]) -> str:
    """Its name, after as much of its folder's path as the others do not share."""
    levels = station.directory.strip("/").split("/")
    for count in range(1, len(levels) + 1):
        if not any(other.directory.split("/")[-count:] == levels[-count:] for other in namesakes):
            break
    return "/".join([*levels[-count:], station.name])
