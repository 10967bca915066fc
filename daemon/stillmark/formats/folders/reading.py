"""One file of a watched folder to readings."""

from collections.abc import Iterator, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any

from stillmark.config.sources import Folder
from stillmark.formats import owners
from stillmark.formats.files import open_all, read_station
from stillmark.formats.folders.names import FolderNames, FolderStation, Survey
from stillmark.formats.gnss import logs
from stillmark.formats.gnss.positions import AXES
from stillmark.formats.part import Part
from stillmark.readings import Batch


def read_file(
    path: Path,
    title: str,
    settings: Folder,
    memory: MutableMapping[str, Any],
    names: FolderNames,
    survey: Survey,
) -> Iterator[Batch]:
    """`title` is its path there, less dates."""
    parts, skipped = open_all({path: settings})
    yield Batch(rejects=skipped)
    for part in parts:
        if not (station := _station_of(part, title, settings, is_only=len(parts) == 1)):
            yield from read_station([part], settings.station or "", _whole, settings, memory)
            continue
        prefix = names.prefix(station, partial(_columns, part), survey, owners.held_by_others(part, memory))
        for batch in read_station([part], prefix, _whole, settings, memory):
            renamed = names.claim(station, batch.names, memory)
            if not prefix:  # A logger that was replaced must not stop the readings, as it stops an import.
                owners.note([name for name in batch.names if name not in renamed], part, memory)
            yield batch.renamed(renamed) if renamed else batch


def stations_in(path: Path, title: str, settings: Folder) -> dict[FolderStation, set[str]]:
    """Those in one file of a watched folder, each with the columns of its first rows."""
    parts, _ = open_all({path: settings})
    found = ((_station_of(part, title, settings, is_only=len(parts) == 1), part) for part in parts)
    return {station: _columns(part) for station, part in found if station}


def _station_of(part: Part, title: str, settings: Folder, *, is_only: bool) -> FolderStation | None:
    """None if the settings or the rows name the channels in full."""
    if settings.station or (part.names_channels and not part.station):
        return None
    if part.station:
        return FolderStation("", part.station)
    return FolderStation(settings.directory.as_posix(), title if is_only else f"{title}/{part.sheet}")


def _columns(part: Part) -> set[str]:
    return set(AXES if isinstance(part, logs.Log) else next((b.names for b in _whole(part) if b.names), ()))


def _whole(part: Part) -> Iterator[Batch]:
    return (batch for batch, _ in part.batches())
