"""Settings that cannot be loaded, other programs at the store, and an old SQLite."""

import signal
import sqlite3
import time
from contextlib import closing

import pytest

from stillmark.errors import OperationError
from stillmark.store.database import FILE_NAME
from stillmark.store.store import Store
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.service.rig import wait_for

embedded = pytest.mark.parametrize("broker", ["embedded"], indirect=True)
RULE = '[[alarms]]\nname = "high"\nmatch = "a"\nquantity = "value"\n'
UNUSABLE = [
    'mqtt.password_file = "a\\u0000b"\nmqtt.username = "a"',
    'data = "a\\u0000b"',
    'instruments = "a\\u0000b.csv"',
    f"sources = {'[' * 5000}{']' * 5000}",
    f"{'a.' * 2000}a = 1",
    f"max_channels = {'9' * 5000}",
    f"{RULE}warning = {'9' * 400}",
    f"{RULE}warning = 1\npersistence = {10**30}",
    f'retention = "{"9" * 400}d"',
    '[[derived]]\nname = "b"\nexpression = "' + "(" * 500 + "1" + ")" * 500 + '"',
    '[[notify]]\nurl_file = "absent"',
    '[[users]]\nname = "a"\ntoken_file = "."',
]
EXTREME = [
    f"{RULE}warning = 1\npersistence = {2**62}",
    f"{RULE}warning = 1e308\nat_least = {2**62}",
    f"max_channels = {2**63 - 1}\nretention = '1000y'\nremind_every = '1000y'",
]


@embedded
def test_no_failed_reload_stops_the_daemon(broker, peer, tmp_path):
    with ForkedDaemon(tmp_path, broker.url).start() as daemon:
        peer.send("a", [1.0])
        for count, config in enumerate(UNUSABLE, 1):
            daemon.config.write_text(config)
            daemon.process.send_signal(signal.SIGHUP)
            wait_for(lambda count=count: daemon.log.count("old ones stay") == count, what=config[:80])
        for count, config in enumerate(EXTREME, 1):
            daemon.config.write_text(config)
            assert daemon.request("POST", "/api/reload", "{}")[0] in (200, 400)
            peer.send("a", [2.0], first=count)
            daemon.wait_for_rest(readings=1 + count)
        daemon.stop()


@embedded
def test_another_programs_write_lock_is_waited_out_and_named(broker, peer, tmp_path):
    with (
        ForkedDaemon(tmp_path, broker.url).start() as daemon,
        closing(sqlite3.connect(daemon.data / FILE_NAME, timeout=60, isolation_level=None)) as other,
    ):
        other.execute("BEGIN IMMEDIATE")
        peer.send("a", [1.0, 2.0])
        wait_for(lambda: "holds the store's write lock" in daemon.log)
        other.execute("ROLLBACK")
        wait_for(lambda: len(peer.estimates()) == 2)
        daemon.stop()
        other.execute("BEGIN IMMEDIATE")
        assert "another program holds a lock" in daemon.launch().refusal(1)


@embedded
def test_the_time_of_a_jump_outlives_a_restart(broker, peer, tmp_path):
    now = int(time.time())
    with ForkedDaemon(tmp_path, broker.url).start() as daemon:
        assert daemon.metrics()["stillmark_events_total", "jump"] == 0
        readings = [{"time": now - 100 + i, "value": 50 * (i > 70) + i * i % 7 / 10} for i in range(100)]
        peer.publish("sensors/a", readings)
        wait_for(lambda: peer.events("jump"))
        daemon.kill()
        assert now - 30 < daemon.start().metrics()["stillmark_last_jump_timestamp_seconds", "a"] < now


def test_an_old_sqlite_is_refused_before_anything_is_stored(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with (
        pytest.raises(OperationError, match=r"SQLite 3\.34\.1.*needs 3\.35"),
        Store.writing(tmp_path / "data"),
    ):
        pass
    assert not (tmp_path / "data").exists()
