"""The daemon through real brokers: nothing is lost, and nothing happens twice."""

import json
import signal
import time

import numpy as np
import pytest

from stillmark import Tracker
from stillmark.times import SECOND, iso
from tests.service.rig import START, Daemon, Peer, stillmark, wait_for

mosquitto_only = pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)


def last_status(peer):
    return [status["state"] for status in peer.under("stillmark/status")][-1:]


def test_readings_become_estimates_events_and_metrics(daemon, peer):
    values = (np.where(np.arange(120) < 80, 20, 30) + np.random.default_rng(1).normal(0, 0.5, 120)).tolist()
    values[40] = 99.0
    daemon.start()
    peer.publish("sensors/dam/crest", b"\xff\xfe")
    peer.publish("sensors/dam/crest", '{"v":')
    peer.send("dam/crest", values)
    wait_for(lambda: len(peer.estimates()) == 120 and peer.events("jump"))

    tracker = Tracker()
    expected = [tracker.update(START + 600 * i, value).estimate for i, value in enumerate(values)]
    assert [estimate["estimate"] for estimate in peer.estimates()] == expected
    assert [jump["onset"] for jump in peer.events("jump")] == [iso((START + 600 * 80) * SECOND)]
    metrics = daemon.metrics()
    assert metrics["stillmark_estimate", "dam/crest"] == expected[-1]
    assert metrics["stillmark_last_reading_timestamp_seconds", "dam/crest"] == START + 600 * 119
    assert metrics["stillmark_jumps_total", "dam/crest"] == metrics["stillmark_mqtt_connected",] == 1
    doubted = {i for i, estimate in enumerate(peer.estimates()) if "blunder" in estimate["flags"]}
    assert 40 in doubted
    assert metrics["stillmark_blunders_total", "dam/crest"] == len(doubted - {80, 81})  # the step's first
    assert metrics["stillmark_rejects_total", "malformed"] == 2
    assert metrics["stillmark_readings_total",] == 120
    assert [reject["payload"] for reject in daemon.get("rejects")] == ['{"v":', "\\xff\\xfe"]

    second = stillmark(
        "run", "--data", daemon.data, "--broker", daemon.url, "--http", "127.0.0.1:0", status=2
    )
    assert "in use by another stillmark" in second.stderr
    assert last_status(peer) == ["online"]
    daemon.stop()
    wait_for(lambda: last_status(peer) == ["offline"])


def test_five_kills_lose_nothing(daemon, peer, tmp_path):
    rng, channels, length = np.random.default_rng(2), 20, 1000
    values = rng.normal(0, 1, (length, channels)) + 10 * (np.arange(length) >= 500)[:, None]
    daemon.start()
    for part in np.split(np.arange(length), 5):
        for i in part.tolist():
            for c in range(channels):
                peer.send(f"c{c}", [values[i, c]], first=i, wait=False)
        daemon.kill()
        peer.flush()
        daemon.start()

    def published():
        return {(e["channel"], e["time"]): e["estimate"] for e in peer.estimates()}

    wait_for(
        lambda: len(peer.heard) >= values.size and len(published()) == values.size, what="every estimate"
    )
    daemon.wait_for_rest()
    assert sorted(jump["channel"] for jump in peer.events("jump")) == sorted(f"c{c}" for c in range(channels))

    rows = (
        f"{START + 600 * i},c{c},{value!r}\n"
        for i, row in enumerate(values.tolist())
        for c, value in enumerate(row)
    )
    (tmp_path / "readings.csv").write_text("time,channel,value\n" + "".join(rows))
    stillmark("replay", tmp_path / "readings.csv", "--out", tmp_path / "replayed")
    stillmark("export", "--data", daemon.data, "--out", tmp_path / "exported")
    for name in ("estimates.csv", "events.jsonl"):
        assert (tmp_path / "exported" / name).read_text() == (tmp_path / "replayed" / name).read_text()
    table = [line.split(",") for line in (tmp_path / "exported/estimates.csv").read_text().splitlines()[1:]]
    assert {(row[1], row[0]): float(row[3]) for row in table} == published()
    replayed = map(json.loads, (tmp_path / "replayed/events.jsonl").read_text().splitlines())
    assert sorted(replayed, key=lambda e: e["id"]) == sorted(peer.events(), key=lambda e: e["id"])


@mosquitto_only
def test_readings_stamped_on_arrival_are_applied_once_across_kills(daemon, peer):
    daemon.start()
    for part in range(3):
        for value in range(part * 1000, part * 1000 + 1000):
            peer.publish("sensors/count", str(value), wait=False)
        wait_for(lambda part=part: len(peer.heard) > part * 1000 + 20)
        daemon.kill()
        daemon.start()
    wait_for(lambda: len({e["value"] for e in peer.estimates()}) == 3000)
    daemon.wait_for_rest()
    stored = daemon.get("history?channel=count&limit=9999")["estimates"]
    assert [estimate["value"] for estimate in stored] == list(range(3000))


@mosquitto_only
def test_a_retained_number_is_no_reading(daemon, peer):
    peer.publish("sensors/gauge", "5.0", retain=True)
    for _ in range(2):
        daemon.start().wait_for_rest(rejects=1)
        assert daemon.get("status")["readings"] == 0
        daemon.kill()
        wait_for(lambda: last_status(peer) == ["offline"], what="the last will")


def test_the_broker_may_be_absent_and_may_restart(broker, daemon):
    broker.stop()
    daemon.start(ready=False)
    wait_for(lambda: "No connection" in daemon.log)
    time.sleep(1.5)
    assert daemon.request("GET", "/readyz")[0] == 503
    assert daemon.log.count("No connection") == 1
    for count in (1, 2):
        broker.start()
        wait_for(lambda count=count: daemon.metrics()["stillmark_mqtt_connections_total",] == count)
        with Peer(broker.port) as peer:
            peer.send("a", [1.0], first=count)
            daemon.wait_for_rest(readings=count)
        broker.stop()
    broker.start()
    daemon.stop()


@mosquitto_only
def test_a_wrong_topic_gets_a_hint(daemon, peer):
    daemon.start()
    peer.publish("sensor/a", "1")
    wait_for(lambda: "[[sources]]" in daemon.log)
    assert "sensors/#" in daemon.log.splitlines()[-1]


def test_a_changed_subscription_and_a_bad_reload(daemon, peer):
    daemon.config.write_text('[[sources]]\ntopic = "a/#"')
    daemon.start().stop()
    daemon.config.write_text('[[sources]]\ntopic = "b/#"\n[mqtt]\npublish = "batch"')
    daemon.start()
    peer.publish("a/x", "1")
    peer.publish("b/y", "2")
    wait_for(lambda: peer.under("stillmark/estimates"))

    daemon.config.write_text('[[sources]]\ntopik = "c/#"')
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "old ones stay" in daemon.log)
    assert "topik" in daemon.command("reload", status=2).stderr
    peer.publish("b/y", "3")
    daemon.wait_for_rest(readings=2)

    daemon.config.write_text('[[sources]]\ntopic = "#"')
    daemon.command("reload")
    wait_for(lambda: daemon.metrics()["stillmark_mqtt_connections_total",] == 2)
    peer.publish("c/z", "4")
    wait_for(lambda: len(peer.estimates()) >= 3)
    daemon.wait_for_rest()
    assert sorted({estimate["value"] for estimate in peer.estimates()}) == [2, 3, 4]
    assert {reject["reason"] for reject in daemon.get("rejects")} <= {"not_subscribed"}


@mosquitto_only
def test_bad_input_harms_no_other_reading(daemon, peer):
    daemon.config.write_text("max_channels = 5")
    daemon.start()
    peer.send("good", [1.0])
    bad = ["NaN", "1e308", "[" * 100_000, "9" * 20_000_000, '{"time": "2199-01-01T00:00Z", "value": 1}'] * 2
    for payload in bad:
        peer.publish("sensors/good", payload)
    for number in range(300):
        peer.publish(f"sensors/flood/{number}", "1", wait=False)
    peer.send("good", [2.0], first=1)
    daemon.wait_for_rest(readings=6, rejects=len(bad) + 296)
    assert [e["value"] for e in daemon.get("history?channel=good")["estimates"]] == [1, 2]
    assert daemon.metrics()["stillmark_rejects_total", "too_many_channels"] == 296
    assert daemon.log.count('"Rejected"') <= 60


@mosquitto_only
def test_two_daemons_split_a_fleet(broker, tmp_path):
    config = '[mqtt]\nprefix = "stillmark/{0}"\n[[sources]]\ntopic = "sensors/{0}/#"'
    with (
        Daemon(tmp_path / "north", broker.url, config.format("north")) as north,
        Daemon(tmp_path / "south", broker.url, config.format("south")) as south,
        Peer(broker.port) as peer,
    ):
        north.start(), south.start()
        peer.send("north/a", [1.0, 2.0])
        peer.send("south/b", [3.0])
        wait_for(
            lambda: (
                len(peer.under("stillmark/north/estimate/")) == 2 and peer.under("stillmark/south/estimate/")
            )
        )
        assert [daemon.get("status")["readings"] for daemon in (north, south)] == [2, 1]
        assert [daemon.metrics()["stillmark_mqtt_connections_total",] for daemon in (north, south)] == [1, 1]
