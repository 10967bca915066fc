"""A migration that is cut short loses nothing, and the next start completes it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from signal import SIGKILL

import pytest

from stillmark.store.database import FILE_NAME, FORMAT_VERSION, writing

RELEASED = Path(__file__).parent / "released" / "1"
# Each attempt is a fork, which spares an interpreter's start.
INTERRUPTED = """
import itertools, os, resource, shutil, signal, sqlite3, sys
from pathlib import Path
from stillmark.errors import OperationError
from stillmark.store.database import writing

how, source, scratch = sys.argv[1], *map(Path, sys.argv[2:])

def kill_at_statement(number, connect=sqlite3.connect):
    statements = itertools.count()
    def connect_doomed(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the disk
        db.set_trace_callback(lambda _: next(statements) == number and os.kill(os.getpid(), signal.SIGKILL))
        return db
    sqlite3.connect = connect_doomed

for number in itertools.count():
    folder = shutil.copytree(source, scratch / str(number))
    if not os.fork():
        if how == "kill":
            kill_at_statement(number)
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096 * number,) * 2)
        try:
            with writing(folder):
                os._exit(0)
        except OperationError as error:
            os._exit(3 if "free some space" in str(error) else 4)
    print(status := os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    if status in (0, 1):
        break
"""


def contents(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


@pytest.mark.parametrize(("how", "status"), [("kill", -SIGKILL), ("fill", 3)])
def test_it_leaves_one_format_whole(tmp_path, how, status):
    source, migrated = (shutil.copytree(RELEASED, tmp_path / name) for name in ("source", "migrated"))
    with closing(sqlite3.connect(source / FILE_NAME)) as db:
        db.execute("PRAGMA journal_mode = WAL")  # as the daemon leaves it
    with writing(migrated):
        pass
    before, after = contents(source), contents(migrated)
    assert (before[0], after[0]) == (1, FORMAT_VERSION)

    *failures, last = map(
        int, subprocess.check_output([sys.executable, "-c", INTERRUPTED, how, source, tmp_path]).split()
    )
    assert (set(failures), last) == ({status}, 0)
    assert len(failures) > 10
    for number in range(len(failures)):
        untouched = shutil.copytree(tmp_path / str(number), tmp_path / f"copy-{number}")
        assert contents(untouched) == before
        with writing(tmp_path / str(number)):
            pass
        assert contents(tmp_path / str(number)) == after
