"""The store's file: creating, locking, opening, and saying plainly what is wrong with it."""

import fcntl
import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from stillmark.errors import InputError, OperationError

FILE_NAME = "stillmark.sqlite"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"Stmk")
OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""
_CHECKED_UP_TO = 200_000_000
"""Bytes. A larger file would delay the start; its damage is found when the pages are read."""
_FREED_AT_A_STOP = 16_384
"""Pages that go back to the disk, such as those that the queues took in a burst. More would delay the stop."""
_KEEPS_A_LOG = b"\x02\x02"
"""Bytes 18 and 19 of a file in WAL mode. A backup is not in that mode."""
_SEALED = "SELECT rows FROM chunks UNION ALL SELECT rows FROM journal UNION ALL SELECT state FROM checkpoints"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class InUseError(InputError):
    """Another process writes to the store."""


class DamageError(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


@contextmanager
def writing(folder: Path, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
    """The one connection that may write. The folder and the store are made if they are absent."""
    _check_library()
    path = folder / FILE_NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise InputError(
            f"cannot write to the data folder {folder}: {error.strerror}. Choose another with --data"
        ) from None
    with lock, explained(path):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(
                f"the data folder {folder} is in use by another stillmark: stop it, or choose another with --data"
            ) from None
        _check_log(path)
        if not path.exists():
            _create(path, durable=durable)
        # Only a connection that cannot write looks at a file of unknown health.
        with _snapshot(folder) as db:
            if path.stat().st_size < _CHECKED_UP_TO:
                check_health(db)
        with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as db:
            db.execute(f"PRAGMA journal_mode = {'WAL' if durable else 'OFF'}")
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            db.execute("PRAGMA journal_size_limit = 64000000")
            db.execute("PRAGMA secure_delete = OFF")
            _migrate(db)
            yield db
            db.rollback()  # A script would commit what was left unfinished, and `execute` frees only one page.
            with suppress(sqlite3.OperationalError):  # On a full disk, or behind a lock, it can wait.
                db.executescript(f"PRAGMA busy_timeout = 0; PRAGMA incremental_vacuum({_FREED_AT_A_STOP})")


@contextmanager
def reading(folder: Path, *, for_long: bool = False) -> Iterator[sqlite3.Connection]:
    """A snapshot, which a running daemon neither disturbs nor waits for. An older format is left as it is.

    The daemon's log cannot be emptied while a snapshot is held, so one that is wanted `for_long` is copied.
    """
    with closing(sqlite3.connect("", isolation_level=None)) as copy:  # a temporary file
        with _snapshot(folder) as db:
            if _version(db) == FORMAT_VERSION and not for_long:
                yield db
                return
            db.backup(copy)
        with explained(folder / FILE_NAME):
            _migrate(copy)
            yield copy


@contextmanager
def _snapshot(folder: Path) -> Iterator[sqlite3.Connection]:
    _check_library()
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"there is no store in {folder}: give the daemon's data folder with --data")
    with (
        explained(path),
        _address(path) as address,
        closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db,
    ):
        db.execute("BEGIN")
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise DamageError("it is empty, or is not Stillmark's")
        if (version := _version(db)) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release reads {FORMAT_VERSION}: upgrade stillmark"
            )
        yield db


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """For reading. SQLite wants to make a log and its index beside the file, which a read-only mount forbids."""
    log, index = (path.with_name(f"{path.name}-{suffix}") for suffix in ("wal", "shm"))
    if os.access(path.parent, os.W_OK, effective_ids=True) or (log.exists() and index.exists()):
        yield f"{path.absolute().as_uri()}?mode=ro"
    elif log.exists() and log.stat().st_size:  # It holds commits that the file lacks.
        with TemporaryDirectory(prefix="stillmark-") as scratch:
            try:
                copy, _ = (Path(shutil.copyfile(file, Path(scratch, file.name))) for file in (path, log))
            except OSError as error:
                raise OperationError(
                    f"cannot copy {path} to {scratch} to read it: {error.strerror}"
                ) from None
            yield f"{copy.as_uri()}?mode=ro"
    else:
        before = path.stat().st_mtime_ns
        yield f"{path.absolute().as_uri()}?immutable=1"
        if path.stat().st_mtime_ns != before:
            raise OperationError(f"a daemon began to write to {path} while it was being read: try again")


def back_up(folder: Path, target: Path) -> int:
    """Returns the copy's size. It takes its name only once it is whole and checked."""
    path, draft = target / FILE_NAME, target / f"{FILE_NAME}.new"
    if path.exists():
        raise InputError(f"{target} holds a store already, and it is never overwritten: choose a new folder")
    with _snapshot(folder) as source, ExitStack() as on_failure:
        try:
            target.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"cannot write to {target}: {error.strerror}") from None
        on_failure.callback(draft.unlink, missing_ok=True)
        with explained(draft), closing(sqlite3.connect(draft)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            with explained(folder / FILE_NAME):  # pages are copied as they are, so damage is the source's
                check_health(copy)
        on_failure.pop_all()
    return draft.rename(path).stat().st_size


def check_health(db: sqlite3.Connection) -> None:
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise DamageError(" ".join(verdict.split()))
    for (blob,) in db.execute(_SEALED):
        unsealed(blob)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _DAMAGE:
            raise OperationError(
                f"the store {path} is damaged ({error}). It is left as it is: move its folder aside, and restore"
                " a backup or start with an empty one"
            ) from None
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise OperationError(
                f"cannot write to the store {path} ({error}). Nothing unsaved was acknowledged: free some space"
                " or mend the disk, and start again"
            ) from None
        if is_locked(error):
            raise OperationError(
                f"another program holds a lock on the store {path}: close it, and read the store with"
                " `stillmark export` or from a backup"
            ) from None
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            raise InputError(
                f"cannot open the store {path} ({error}): check its folder's permissions"
            ) from None
        raise


def is_locked(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def sealed(data: bytes | bytearray) -> bytes | bytearray:
    """SQLite notices damage to its own structure only, not to what it holds."""
    return data + zlib.crc32(data).to_bytes(4)


def unsealed(blob: bytes) -> memoryview:
    data = memoryview(blob)[:-4]
    if zlib.crc32(data).to_bytes(4) != blob[-4:]:
        raise DamageError("a block of rows fails its checksum")
    return data


def _check_library() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (".".join(map(str, v)) for v in (sqlite3.sqlite_version_info, OLDEST_SQLITE))
        raise OperationError(
            f"this Python has SQLite {found}, and the store needs {needed} or later:"
            " install stillmark with another, such as one from `uv python install`"
        )


def _check_log(path: Path) -> None:
    """SQLite would delete a log that has lost its store, and would play another store's log into a backup."""
    log = path.with_name(f"{path.name}-wal")
    if not log.exists() or not log.stat().st_size:
        return
    try:
        with path.open("rb") as file:
            if file.read(20)[18:] == _KEEPS_A_LOG:
                return
    except OSError:
        if path.exists():
            return  # SQLite will say why it cannot be opened
    raise DamageError(f"it is missing or was replaced, and {log.name} beside it is an earlier store's")


def _create(path: Path, *, durable: bool) -> None:
    """Made aside and renamed, so that a kill leaves a whole store or none."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft, isolation_level=None)) as db:
        # Small commits suit small pages; a scratch store is written in bulk.
        db.execute(f"PRAGMA page_size = {4096 if durable else 65_536}")
        db.execute(f"PRAGMA auto_vacuum = {'INCREMENTAL' if durable else 'NONE'}")
        db.execute("PRAGMA journal_mode = OFF")
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        _migrate(db)
    draft.rename(path)


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _migrate(db: sqlite3.Connection) -> None:
    """Each format is the one before it and a script. A kill or a full disk leaves one of them whole."""
    for version in range(_version(db) + 1, FORMAT_VERSION + 1):
        script = files("stillmark.store").joinpath(f"format_{version}.sql").read_text(encoding="utf-8")
        db.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {version}; COMMIT;")
