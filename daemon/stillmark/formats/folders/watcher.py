"""A watched folder: which of its files have changed, and what is new in them."""

import os
import re
import zlib
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote, unquote

from polars.exceptions import PanicException

from stillmark.config.sources import Folder
from stillmark.errors import InputError
from stillmark.formats.folders.growing import Position, read_on
from stillmark.formats.folders.names import FolderNames, FolderStation
from stillmark.formats.folders.reading import read_file, stations_in
from stillmark.formats.incoming import Refusal
from stillmark.formats.stations import undated
from stillmark.formats.tabular.recognise import grows_by_lines
from stillmark.formats.tabular.sheet import NoSeries
from stillmark.readings import Batch, Reason, Reject
from stillmark.topics import channel_name

PATIENCE = 600.0
"""Seconds for which a file may lack its first row or its last line end, before that is reported."""
_ROTATED = re.compile(r"(\.(\d{1,3}|bak|backup|old))+$")
_UNFINISHED = re.compile(r"^[.~]|\.(tmp|part|partial|filepart|crdownload)$|~$", re.IGNORECASE)


class Mark(NamedTuple):
    """What is stored for a file."""

    inode: int
    title: str
    """Its name less dates and the like, when it was first seen. Rotation leaves it as it is."""
    position: Position = Position()


class Update(NamedTuple):
    """To be stored in one transaction, before the next is asked for."""

    batches: list[Batch]
    marks: dict[str, Mark | None]
    """By path. None for a file that is gone."""
    memory: dict[str, Any]
    """Changes to the decoder's."""


class Folders:
    """All the watched folders. `marks` and `memory` are what the store held at the start."""

    def __init__(
        self, folders: Sequence[Folder], marks: Mapping[str, Any], memory: Mapping[str, Any]
    ) -> None:
        self._folders = folders
        self._names = FolderNames((folder.directory.as_posix() for folder in folders), memory)
        self._stations: dict[Path, dict[FolderStation, set[str]]] = {}
        self.watchers = [Watcher(folder, marks, memory, self._read) for folder in folders]

    def _read(
        self, folder: Folder, title: str, memory: MutableMapping[str, Any], path: Path
    ) -> Iterator[Batch]:
        return read_file(path, title, folder, memory, self._names, self._survey)

    def _survey(self) -> dict[FolderStation, set[str]]:
        """By the last file of each title. One that cannot be read is reported when its own turn comes."""
        stations: dict[FolderStation, set[str]] = {}
        for folder in self._folders:
            with suppress(OSError):
                files = sorted(filter(Path.is_file, _matching(folder)))
                for title, path in {_title(folder, path): path for path in files}.items():
                    with suppress(Exception, PanicException):
                        self._stations[path] = self._stations.get(path) or stations_in(path, title, folder)
                        stations |= self._stations[path]
        return stations


class Watcher:
    def __init__(
        self, folder: Folder, marks: Mapping[str, Any], memory: Mapping[str, Any],
        read: Callable[[Folder, str, MutableMapping[str, Any], Path], Iterator[Batch]],
    ) -> None:  # fmt: skip
        self._folder, self._memory, self._read = folder, dict(memory), partial(read, folder)
        self._prefix = _as_key(f"{folder.directory}\t{folder.match}\t")
        self._marks = {
            Path(unquote(key.removeprefix(self._prefix), errors="surrogateescape")): Mark(
                mark[0], mark[1], Position(*mark[2])
            )
            for key, mark in marks.items()
            if key.startswith(self._prefix)
        }
        self._seen: dict[Path, tuple[tuple[int, int, int], float]] = {}
        """Each file's inode, size and time of change, and since when they have been so."""
        self._done: set[Path] = set()
        self._faults: dict[Path, str] = {}

    def scan(self, now: float) -> Iterator[Update]:
        """`now` is in seconds on any steady clock."""
        try:
            files = self._list()
        except OSError as error:
            yield from self._report(self._folder.directory, f"cannot read the folder: {error.strerror}")
            return
        self._faults.pop(self._folder.directory, None)
        if not files:
            return  # A share that is not mounted looks empty, and its marks are still wanted.
        if moves := self._follow_renames(files):
            yield self._update([], moves, {})
        self._seen = {path: seen for path, seen in self._seen.items() if path in files}
        self._faults = {path: fault for path, fault in self._faults.items() if path in files}
        self._done &= files.keys()
        # The oldest first, so that readings come in order.
        for path, status in sorted(files.items(), key=lambda item: (item[1].st_mtime_ns, item[0])):
            state = status.st_ino, status.st_size, status.st_ctime_ns
            if path not in self._seen or self._seen[path][0] != state:
                self._seen[path] = state, now
                self._done.discard(path)
            if path not in self._done:
                yield from self._visit(path, quiet=now - self._seen[path][1])

    def _list(self) -> dict[Path, os.stat_result]:
        """The files that match, and those that did until they were renamed."""
        root, inodes = self._folder.directory, {mark.inode for mark in self._marks.values()}
        next(root.iterdir(), None)  # Unlike glob, this says if the folder is gone.
        matching = _matching(self._folder)
        beside = {other for parent in {path.parent for path in self._marks} for other in parent.glob("*")}
        files = {}
        for path in matching | beside:
            try:
                status = path.stat()
            except OSError:
                continue
            if path.is_file() and (
                path in matching or (status.st_ino in inodes and self._is_known(path, status))
            ):
                files[path] = status
        return files

    def _is_known(self, path: Path, status: os.stat_result) -> bool:
        own = self._marks.get(path)
        return (own is not None and own.inode == status.st_ino) or self._mark_before_rename(
            path, status
        ) is not None

    def _mark_before_rename(self, path: Path, status: os.stat_result) -> Mark | None:
        """Inodes are used again, so the content must agree too."""
        for mark in self._marks.values():
            if mark.inode == status.st_ino and mark.position.offset:
                try:
                    with path.open("rb") as file:
                        return mark if mark.position.holds_in(file) else None
                except OSError:
                    return None
        return None

    def _follow_renames(self, files: dict[Path, os.stat_result]) -> dict[Path, Mark | None]:
        moves: dict[Path, Mark | None] = dict.fromkeys(self._marks.keys() - files.keys())
        inodes = {mark.inode for mark in self._marks.values()}
        for path, status in files.items():
            is_own = path in self._marks and self._marks[path].inode == status.st_ino
            if not is_own and status.st_ino in inodes and (mark := self._mark_before_rename(path, status)):
                moves[path] = mark
        return moves

    def _visit(self, path: Path, quiet: float) -> Iterator[Update]:
        try:
            with path.open("rb") as file:
                inode = os.fstat(file.fileno()).st_ino
                mark = self._marks.get(path, Mark(inode, _title(self._folder, path)))._replace(inode=inode)
                if grows_by_lines(file.read(200), self._folder):
                    yield from self._read_lines(file, mark)
                elif quiet:
                    yield from self._read_whole(file, mark)
                else:
                    return  # It may be half written.
        except NoSeries as fault:
            if quiet < PATIENCE:
                return
            yield from self._report(path, str(fault))
        except (InputError, Refusal) as fault:
            yield from self._report(path, fault.detail if isinstance(fault, Refusal) else str(fault))
        except OSError as error:
            yield from self._report(path, f"cannot read the file: {error.strerror}")
            return
        except (Exception, PanicException) as error:  # No file may stop the daemon.
            yield from self._report(path, f"cannot read the file: {error!r}")
        else:
            self._faults.pop(path, None)
        self._done.add(path)

    def _read_lines(self, file: BinaryIO, mark: Mark) -> Iterator[Update]:
        while True:
            memory: ChainMap[str, Any] = ChainMap({}, self._memory)
            batches, position = read_on(
                file, mark.position, self._folder, partial(self._read, mark.title, memory)
            )
            if not batches:
                break
            mark = mark._replace(position=position)
            yield self._update(batches, {Path(file.name): mark}, dict(memory.maps[0]))
        file.seek(position.offset)
        if file.read(4096).strip(b" \t\r\n\x1a\0"):
            raise NoSeries("the last line has no line end, so it may be half written, and is not read")

    def _read_whole(self, file: BinaryIO, mark: Mark) -> Iterator[Update]:
        file.seek(0)
        position = Position(checksum=zlib.crc32(file.read()))
        if position != mark.position:
            memory: ChainMap[str, Any] = ChainMap({}, self._memory)
            for batch in self._read(mark.title, memory, Path(file.name)):
                yield self._update([batch], {}, dict(memory.maps[0]))
            yield self._update([], {Path(file.name): mark._replace(position=position)}, {})

    def _report(self, path: Path, fault: str) -> Iterator[Update]:
        """Once, until the cause changes."""
        if self._faults.get(path) != fault:
            self._faults[path] = fault
            yield self._update([Batch(rejects=[Reject(Reason.MALFORMED, fault, str(path))])], {}, {})

    def _update(self, batches: list[Batch], marks: dict[Path, Mark | None], memory: dict[str, Any]) -> Update:
        self._memory |= memory
        for path, mark in marks.items():
            if mark is None:
                del self._marks[path]
            else:
                self._marks[path] = mark
        return Update(
            batches, {self._prefix + _as_key(str(path)): mark for path, mark in marks.items()}, memory
        )


def _matching(folder: Folder) -> set[Path]:
    return {path for path in folder.directory.glob(folder.match) if not _UNFINISHED.search(path.name)}


def _title(folder: Folder, path: Path) -> str:
    relative = path.relative_to(folder.directory)
    name = relative.with_name(Path(_ROTATED.sub("", relative.name)).stem).as_posix()
    return channel_name(undated(name) or folder.directory.name)


def _as_key(path: str) -> str:
    """A file's name need not be valid text, as a key in the store must."""
    return quote(path, errors="surrogateescape")
