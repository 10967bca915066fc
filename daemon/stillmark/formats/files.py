"""Files of any known format to readings."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from stillmark.config.settings import Settings
from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats import owners
from stillmark.formats.checks import checked, quoted
from stillmark.formats.gnss import daily, logs
from stillmark.formats.part import Part
from stillmark.formats.stations import Station, find_stations
from stillmark.formats.tabular.recognise import open_sheets, read_head
from stillmark.formats.tabular.series import open_series
from stillmark.formats.tabular.sheet import NoSeries
from stillmark.readings import Batch, Reason, Reject

log = logging.getLogger(__name__)

_RECOGNISERS = (logs.open_rtklib, logs.open_nmea, daily.open_nevada, daily.open_spotgins, daily.open_pbo)
"""Each looks at a file's first lines, and returns None unless it is of its format. The rest are tables."""
_SHOWN = 30


def read_files(
    paths: Sequence[Path],
    settings: FileSettings,
    memory: MutableMapping[str, Any],
    progress: Callable[[float], None] | None = None,
    *,
    own_settings: Mapping[Path, FileSettings] | None = None,
    site_zone: str = "UTC",
) -> Iterator[Batch]:
    """The files' readings, in no particular order and with any repeats. Memory does not grow with a table.

    A bad cell or line is a reject. An unreadable or ambiguous file is an InputError. Columns that are
    left out are named in one warning. `memory` is the decoder's, and keeps GNSS origins and whose channels
    are whose. `progress` is called with the share of the work done. `own_settings` replace `settings` for
    some of the paths.
    """
    is_empty = True
    try:
        parts, skipped = open_all({path: (own_settings or {}).get(path, settings) for path in paths})
        for batch in chain(
            [Batch(rejects=skipped)] * bool(skipped), _batches(parts, memory, progress or (lambda _: None))
        ):
            is_empty = is_empty and not (len(batch.rows) or batch.rejects)
            yield batch
    except OSError as error:
        raise InputError(f"cannot read {error.filename or 'a file'}: {error.strerror or error}") from None
    if is_empty:
        raise InputError(f"no readings beside the times in {', '.join(map(str, paths[:5]))}")
    _warn(parts, site_zone)


def read_site_files(
    paths: Sequence[Path],
    settings: Settings,
    memory: MutableMapping[str, Any],
    progress: Callable[[float], None],
) -> Iterator[Batch]:
    """A file in a watched folder has that folder's settings, as in the daemon."""
    own: dict[Path, FileSettings] = {}
    for folder in reversed(settings.watched):
        watched = {path.resolve() for path in folder.directory.glob(folder.match)}
        keys = {key: getattr(folder, key) for key in FileSettings.model_fields}
        own |= {path: settings.files.model_copy(update=keys) for path in paths if path.resolve() in watched}
    return read_files(paths, settings.files, memory, progress, own_settings=own, site_zone=settings.timezone)


def _batches(
    parts: Mapping[Part, FileSettings], memory: MutableMapping[str, Any], progress: Callable[[float], None]
) -> Iterator[Batch]:
    by_station = defaultdict(list)
    for part, settings in parts.items():
        by_station[settings.station or ""].append(part)
    compared = by_station.pop("") if len(by_station.get("", ())) > 1 else []
    meter = _Meter([*parts, *compared], progress)
    stated = [Station(members, name) for name, members in by_station.items()]
    for members, prefix in [*find_stations(compared, meter.read), *stated]:
        read = meter.read if prefix else partial(owners.claiming, meter.read, memory)
        yield from read_station(members, prefix, read, parts[members[0]], memory)
    progress(1.0)


def _warn(parts: Collection[Part], site_zone: str) -> None:
    if site_zone != "UTC" and (zoneless := next((part for part in parts if part.assumed_utc()), None)):
        log.warning(
            "%s states no zone, so its times were read as UTC. If they are in %s, give --timezone, "
            "or set `timezone` under [files].", zoneless.path, site_zone,
        )  # fmt: skip
    if left_out := list(dict.fromkeys(name for part in parts for name in part.left_out)):
        more = f" and {len(left_out) - _SHOWN} more" if len(left_out) > _SHOWN else ""
        log.warning("Columns not read as channels: %s%s.", ", ".join(map(quoted, left_out[:_SHOWN])), more)


def read_station(
    parts: Sequence[Part], prefix: str, read: Callable[[Part], Iterator[Batch]], settings: FileSettings,
    memory: MutableMapping[str, Any],
) -> Iterator[Batch]:  # fmt: skip
    for part in parts:
        if not isinstance(part, logs.Log):
            for batch in read(part):
                yield _prefixed(batch, prefix, part)
    if solutions := [part for part in parts if isinstance(part, logs.Log)]:
        for part, batch in logs.locate(solutions, prefix, settings, memory):
            yield _prefixed(batch, prefix, part)


def open_all(files: Mapping[Path, FileSettings]) -> tuple[dict[Part, FileSettings], list[Reject]]:
    """An empty month, or a workbook's page of notes, is passed over with a reject unless nothing else is left."""
    parts: dict[Part, FileSettings] = {}
    faults: list[NoSeries] = []
    for path in {path.resolve(): path for path in files}.values():
        settings = files[path]
        try:
            head = read_head(path, settings)
            if head and (part := next(filter(None, (r(path, head, settings) for r in _RECOGNISERS)), None)):
                parts[part] = settings
                continue
            sheets = open_sheets(path, head, settings)
        except NoSeries as fault:
            faults.append(fault)
            continue
        for sheet in sheets:
            try:
                parts[open_series(sheet, settings)] = settings
            except NoSeries as fault:
                faults.append(fault)
    if faults and not parts:
        raise faults[0]
    return parts, [Reject(Reason.MALFORMED, str(fault)) for fault in faults]


class _Meter:
    """Reports progress by the bytes of the parts that have been read."""

    def __init__(self, passes: Sequence[Part], report: Callable[[float], None]) -> None:
        """`passes` hold each part as often as it will be read."""
        sizes = {part: part.path.stat().st_size for part in passes}
        total = sum(sizes[part] for part in passes)
        self._shares = {part: size / total for part, size in sizes.items()}
        self._done = 0.0
        self._report = report

    def read(self, part: Part) -> Iterator[Batch]:
        for batch, done in part.batches():
            self._report(min(self._done + done * self._shares[part], 1.0))
            yield batch
        self._done += self._shares[part]


def _prefixed(batch: Batch, prefix: str, part: Part) -> Batch:
    if not prefix:
        return batch
    renamed = batch.renamed({name: f"{prefix}/{name}" for name in batch.names})
    renamed.rejects = [r._replace(channel=f"{prefix}/{r.channel}") if r.channel else r for r in batch.rejects]
    return checked(renamed, lambda _: (str(part.path), b""))
