import sqlite3
from contextlib import closing

from stillmark.store.database import FILE_NAME, writing


def fill_and_empty(db):
    db.executescript("CREATE TABLE burst AS SELECT zeroblob(5000000) AS rows; DELETE FROM burst")


def test_a_stop_gives_back_the_space_of_a_burst_and_commits_nothing_unfinished(tmp_path):
    with writing(tmp_path) as db:
        fill_and_empty(db)
        db.execute("BEGIN")
        db.execute("INSERT INTO burst VALUES (1)")
    assert (tmp_path / FILE_NAME).stat().st_size < 500_000
    with writing(tmp_path) as db:
        assert db.execute("SELECT * FROM burst").fetchall() == []


def test_another_programs_lock_does_not_fail_a_stop(tmp_path):
    with writing(tmp_path):
        pass
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as other:
        with writing(tmp_path) as db:
            fill_and_empty(db)
            other.execute("BEGIN IMMEDIATE")
        assert other.execute("PRAGMA freelist_count").fetchone()[0] > 1000
