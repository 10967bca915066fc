"""The short form of the fault run. The long one is `python -m tests.benchmarks.faults`."""

import sqlite3
import sys
from contextlib import closing

import pytest

from stillmark.store.database import FILE_NAME
from tests.benchmarks.faults import scenarios
from tests.benchmarks.faults.damage import damaged_stores
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.benchmarks.faults.overload import overload
from tests.benchmarks.faults.trial import BARE_TWICE
from tests.service.rig import Embedded, Peer, wait_for

SEED = 7
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fault run needs Linux")
mosquitto_only = pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)


def test_kills(broker, tmp_path):
    outcome = scenarios.kills(broker, tmp_path, SEED, 8)
    if isinstance(broker, Embedded):
        outcome.faults.pop(BARE_TWICE, None)
    assert outcome.faults == {}
    assert outcome.events > 0


@mosquitto_only
@pytest.mark.parametrize(
    ("scenario", "rounds"),
    [
        (scenarios.broker_restarts, 2),
        (scenarios.bad_links, 1),
        (scenarios.full_disk, 1),
        (scenarios.slow_disk, 1),
        (scenarios.clock_steps, 4),
        (damaged_stores, 1),
    ],
)
def test_no_promise_is_broken(broker, tmp_path, scenario, rounds):
    assert scenario(broker, tmp_path, SEED, rounds).faults == {}


@mosquitto_only
def test_overload(broker, tmp_path):
    assert overload(broker, tmp_path, SEED, seconds=0.7, qos=0).faults == {}


def test_what_the_broker_drops_while_the_daemon_is_down_is_counted(start_mosquitto, tmp_path):
    broker = start_mosquitto("allow_anonymous true\nmax_queued_messages 100")
    with ForkedDaemon(tmp_path, broker.url).start() as daemon, Peer(broker.port, "nothing") as peer:
        wait_for(lambda: daemon.metrics().get(("stillmark_broker_dropped_total",)) == 0)
        daemon.stop()
        peer.send("a", range(130))
        daemon.start()
        wait_for(lambda: "broker has dropped" in daemon.log, 30, "a warning")
        daemon.wait_for_rest(readings=100)
        assert daemon.metrics()["stillmark_broker_dropped_total",] + daemon.get("status")["readings"] >= 130


@mosquitto_only
def test_damage_found_in_old_history_is_named_and_live_work_goes_on(broker, peer, tmp_path):
    with ForkedDaemon(tmp_path, broker.url).start() as daemon:
        peer.send("old", [number % 7 for number in range(600)])
        daemon.wait_for_rest(readings=600)
        with closing(sqlite3.connect(daemon.data / FILE_NAME, timeout=30)) as db, db:
            assert db.execute("UPDATE chunks SET rows = zeroblob(length(rows))").rowcount
        status, said = daemon.request("GET", "/api/history?channel=old")
        assert status == 500
        assert b"is damaged" in said
        peer.send("new", [1.0])
        daemon.wait_for_rest(readings=601)
        daemon.stop()
