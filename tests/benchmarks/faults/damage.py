"""A damaged store is refused in plain words, and not one byte of it is changed."""

import shutil
import sqlite3
from contextlib import closing

from stillmark.store.database import FILE_NAME
from tests.benchmarks.faults.forked import command
from tests.benchmarks.faults.trial import Outcome, Trial
from tests.service.rig import is_open, wait_for

PAGE = 4096


def emptied(path, chance):
    path.write_bytes(b"")


def truncated(path, chance):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + chance.randrange(PAGE)])


def header_overwritten(path, chance):
    _overwrite(path, 0, chance.randbytes(100))


def page_zeroed(path, chance):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'chunks'").fetchone()
    _overwrite(path, (page - 1) * PAGE, bytes(PAGE))


def bit_flipped_in_readings(path, chance):
    with closing(sqlite3.connect(path)) as db:
        (rows,) = db.execute(
            "SELECT rows FROM chunks WHERE series = 'readings' ORDER BY count DESC"
        ).fetchone()
        db.execute("VACUUM")  # so that no stale copy of the rows is hit instead
    at = path.read_bytes().index(rows[:100]) + chance.randrange(100)
    _overwrite(path, at, bytes([path.read_bytes()[at] ^ 1 << chance.randrange(8)]))


def another_programs(path, chance):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE theirs (anything)")


def deleted_but_for_its_log(path, chance):
    shutil.copy(path.parents[1] / "killed" / f"{FILE_NAME}-wal", path.parent)
    path.unlink()


def backup_copied_beside_an_old_log(path, chance):
    shutil.copy(path.parents[1] / "killed" / f"{FILE_NAME}-wal", path.parent)
    shutil.copy(path.parents[1] / "backup" / FILE_NAME, path)


HARMS = (
    *(emptied, truncated, header_overwritten, page_zeroed, bit_flipped_in_readings, another_programs),
    *(deleted_but_for_its_log, backup_copied_beside_an_old_log),
)


def damaged_stores(broker, folder, seed, rounds):
    outcome, unclear, changed = Outcome(f"{len(HARMS) * rounds} damaged stores"), [], []
    with Trial(broker, folder, seed) as trial:
        daemon, healthy = trial.daemon, trial.daemon.data
        daemon.start()
        command(folder / "printed", "backup", "--data", healthy, "--out", folder / "backup")
        trial.station.send(300)
        trial.settle()
        daemon.kill()
        shutil.copytree(healthy, folder / "killed")
        daemon.start().stop()
        for number, harm in enumerate(HARMS * rounds):
            daemon.data = shutil.copytree(healthy, folder / f"damaged{number}")
            harm(daemon.data / FILE_NAME, trial.chance)
            before = _contents(daemon.data)
            daemon.launch()
            wait_for(lambda: daemon.process.poll() is not None or is_open(daemon.port))
            daemon.kill()
            said = daemon.log.splitlines()[-1]
            if daemon.process.poll() != 1 or "is damaged" not in said or "restore" not in said:
                unclear.append((harm.__name__, said))
            changed += [harm.__name__] * (_contents(daemon.data) != before)
    outcome.check("damage not plainly refused", unclear)
    outcome.check("damaged stores changed", changed)
    return outcome


def _contents(folder):
    """The shared-memory index holds no data, and neither does an empty log."""
    files = (folder / FILE_NAME, folder / f"{FILE_NAME}-wal")
    return [file.read_bytes() if file.exists() else b"" for file in files]


def _overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)
