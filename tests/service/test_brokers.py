"""Brokers that lack something, lose something, or keep to limits of their own."""

import json
import shutil
import time
from collections import deque
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import pytest

from stillmark.service.mqtt import connection
from tests.benchmarks.faults.forked import ForkedDaemon, command
from tests.service.meddler import PUBACK, PUBLISH, SUBSCRIBE, Meddler
from tests.service.rig import Peer, retained, wait_for

ALARM = '[[alarms]]\nname = "high"\nmatch = "#"\nquantity = "value"\ncritical = 1000\n'
HIGH = [2000.0, 2000.1, 1999.9, 2000.2]
both_protocols = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


class Site(ExitStack):
    """A Mosquitto with a peer, and a daemon that reaches it through a meddler."""

    def __init__(self, broker, folder, config):
        super().__init__()
        self.broker, self.meddler = broker, self.enter_context(Meddler(broker))
        self.peer = self.enter_context(Peer(broker.port))
        self.daemon = self.enter_context(ForkedDaemon(folder, self.meddler.url, config))
        self.daemon.constants = {
            (connection.__name__, "HEARTBEAT"): 0.2,
            (connection.__name__, "LONGEST_PAUSE"): 0.5,
        }

    def hears(self, channel, count):
        """The values of the channel's estimates, each once, in the order in which they first came."""

        def values():
            return list(dict.fromkeys(e["value"] for e in self.peer.estimates() if e["channel"] == channel))

        wait_for(lambda: len(values()) >= count, what=f"{count} estimates")
        return values()

    def warnings(self):
        return {
            key[1] for key, on in self.daemon.metrics().items() if key[0] == "stillmark_mqtt_warning" and on
        }


@pytest.fixture
def open_site(start_mosquitto, tmp_path):
    with ExitStack() as stack:
        yield lambda config="", broker="": stack.enter_context(
            Site(start_mosquitto(f"allow_anonymous true\n{broker}"), tmp_path, config)
        )


def sources(*topics):
    return "".join(f'[[sources]]\ntopic = "{topic}"\nchannel = "{{topic}}"\n' for topic in topics)


@both_protocols
def test_overlapping_filters_store_a_bare_number_once(open_site, protocol):
    site = open_site(f'mqtt.protocol = "{protocol}"\n' + sources("s/dam/#", "s/#", "lab/+/x", "lab/a/+"))
    site.daemon.start()
    for topic in ("lab/b/y", "s/dam/a", "lab/a/x", "s/last"):
        site.peer.publish(topic, "1.5")
    site.hears("s/last", 1)
    status = site.daemon.get("status")
    assert (status["readings"], status["repeats"], status["rejects"]) == (3, 0, 0)


def test_an_unanswered_status_brings_a_new_connection_and_silence_is_still_noticed(open_site):
    site = open_site('[[channels]]\nmatch = "+"\nstale_after = "2s"')
    site.daemon.constants[connection.__name__, "ANSWER_SECONDS"] = 3.0
    site.daemon.start()
    swallowed = []
    site.meddler.down = lambda p: [p] if swallowed or p.kind != PUBACK else swallowed.append(p) or []
    wait_for(lambda: swallowed)
    site.peer.send("a", [1.0])
    wait_for(lambda: site.peer.events("stale"))
    assert "left a message unanswered" in site.daemon.log


@both_protocols
def test_a_lost_session_is_an_event_with_the_span_to_send_again(open_site, protocol):
    site = open_site(f'mqtt.protocol = "{protocol}"')
    site.daemon.start().kill()
    site.daemon.start()
    assert site.daemon.metrics()["stillmark_mqtt_sessions_lost_total",] == 0
    site.daemon.stop()
    stopped = time.time()
    site.broker.stop()
    (site.broker.folder / "mosquitto.db").unlink()
    site.broker.start()
    restarted = time.time()
    site.daemon.start()
    (event,) = site.daemon.get("events?kind=session_lost")
    start, end = (datetime.fromisoformat(event[key]).timestamp() for key in ("start", "end"))
    assert stopped - 120 < start <= stopped < restarted <= end
    assert site.daemon.metrics()["stillmark_mqtt_sessions_lost_total",] == 1


@pytest.mark.parametrize(("protocol", "limit"), [("5", 8192), ("5", 700), ("3.1.1", 8192)])
def test_batches_keep_to_the_largest_packet(open_site, protocol, limit):
    site = open_site(f'[mqtt]\npublish = "batch"\nprotocol = "{protocol}"', f"max_packet_size {limit}")
    site.daemon.start().stop()
    site.peer.send("a", range(300))
    site.daemon.start()
    assert site.hears("a", 300) == list(range(300))
    site.daemon.wait_for_rest()
    assert protocol != "5" or site.daemon.metrics()["stillmark_mqtt_connections_total",] == 1


def test_an_event_over_the_largest_packet_is_set_aside(open_site):
    site = open_site(ALARM, "max_packet_size 550")
    site.daemon.start()
    for channel in ("x" * 200, "a"):
        site.peer.send(channel, HIGH)
    wait_for(lambda: site.peer.events("alarm"))
    site.daemon.wait_for_rest(readings=8)
    assert [event["channel"] for event in site.peer.events("alarm")] == ["a"]
    assert {entry["event"]["channel"] for entry in site.daemon.get("undelivered")} == {"x" * 200}


def test_a_message_on_which_the_broker_hangs_up_blocks_no_other(open_site):
    def up(packet):
        if packet.topic.count("/") > 7:
            raise ConnectionError
        return [packet]

    site = open_site(ALARM)
    site.meddler.up = up
    site.daemon.start()
    site.peer.send("1/2/3/4/5/6/7", [1.0])
    site.peer.send("a", HIGH)
    assert site.hears("a", 4) == HIGH
    site.daemon.wait_for_rest(readings=5)
    assert "it hangs up on it" in site.daemon.log
    assert "client_id" not in site.warnings()


@pytest.mark.parametrize("protocol", ["auto", "3.1.1"])
@pytest.mark.parametrize(
    ("lack", "warnings"),
    [
        ("retain_available false", {"retain"}),
        ("max_qos 0", {"qos", "subscription_qos"}),
        ("max_qos 0\nretain_available false", {"retain", "qos", "subscription_qos"}),
    ],
)
def test_a_broker_that_lacks_something_works_and_that_is_said(open_site, protocol, lack, warnings):
    site = open_site(f'mqtt.protocol = "{protocol}"\n{ALARM}', lack)
    site.daemon.start()
    for number, value in enumerate(HIGH):
        site.peer.publish("sensors/a", {"time": 1_700_000_000 + number, "value": value}, qos=0)
    assert site.hears("a", 4) == HIGH
    wait_for(lambda: site.peer.events("alarm"))
    site.daemon.wait_for_rest()
    assert site.warnings() == warnings
    assert len(site.daemon.get("status")["warnings"]) == len(warnings)
    assert f'"mqtt": "{protocol.replace("auto", "5")}"' in site.daemon.log
    assert "TLS" not in site.daemon.log
    site.daemon.stop()


@both_protocols
def test_messages_at_qos_2_are_stored_once(open_site, protocol):
    site = open_site(f'mqtt.protocol = "{protocol}"\nmqtt.client_id = "site"')
    # The session was made by another program, and what it has queued keeps its QoS.
    with Peer(site.broker.port, "nothing", identifier="site") as earlier:
        earlier.client.subscribe("sensors/#", 2)
        earlier.publish("elsewhere", "")
    for number in range(30):
        site.peer.publish("sensors/a", str(number), qos=2)
    seen = set()
    site.meddler.down = lambda packet: seen.add(packet.head[0] & 0xF6) or [packet]
    site.daemon.start()
    assert site.hears("a", 30) == list(range(30))
    assert PUBLISH << 4 | 0b100 in seen
    site.daemon.stop()
    site.daemon.start()
    site.peer.publish("sensors/a", "30")
    site.daemon.wait_for_rest(readings=1)
    assert site.daemon.get("status")["messages"] == 1


def test_a_shared_client_id_is_named(open_site, tmp_path):
    site = open_site('mqtt.client_id = "twin"')
    site.daemon.start()
    with ForkedDaemon(tmp_path / "twin", site.broker.url, 'mqtt.client_id = "twin"').launch():
        wait_for(lambda: "client_id" in site.warnings())
    assert "our client id, twin" in site.daemon.log


def test_another_clients_drops_are_not_taken_for_ours(open_site):
    site = open_site(broker="max_queued_messages 120")
    with Peer(site.broker.port, "sensors/#"):
        site.daemon.start()
    site.daemon.stop()
    site.peer.send("a", range(130))
    site.daemon.start()
    wait_for(lambda: site.daemon.metrics().get(("stillmark_broker_dropped_total",), 0) >= 20)
    assert site.daemon.metrics()["stillmark_broker_dropped_for_others_total",] == 0

    def blamed_on_others():
        site.peer.publish("sensors/b", "1")
        time.sleep(0.3)
        return site.daemon.metrics()["stillmark_broker_dropped_for_others_total",]

    wait_for(blamed_on_others)


def test_no_packet_holds_more_than_eight_filters(open_site):
    def up(packet):
        if packet.kind == SUBSCRIBE and packet.body.count(b"/#") > 8:
            raise ConnectionError
        return [packet]

    site = open_site(sources(*(f"s{number}/#" for number in range(20))))
    site.meddler.up = up
    site.daemon.start()
    site.peer.publish("s19/a", "1")
    assert site.hears("s19/a", 1) == [1]


@pytest.mark.parametrize("told", [False, True])
def test_a_broker_that_throttles_gets_every_estimate(open_site, told):
    recent, refused = deque(), []

    def up(packet):
        if packet.kind == PUBLISH:
            while recent and recent[0] < time.monotonic() - 1:
                recent.popleft()
            if len(recent) >= 100:
                refused.append(site.meddler.reply(packet.answer(0x97)))
                return []
            recent.append(time.monotonic())
        return [packet]

    site = open_site("mqtt.max_rate = 40" * told)
    site.meddler.up = up
    site.daemon.start().stop()
    site.peer.send("a", range(130))
    site.daemon.start()
    assert sorted(site.hears("a", 130)) == list(range(130))
    assert bool(refused) != told


def test_answers_out_of_order_lose_nothing_at_a_break(open_site):
    """The first estimate is lost on its way and the later ones are answered; then the connection ends."""
    state = {"lost": False, "passed": 0}

    def up(packet):
        if packet.topic.endswith("estimate/a") and not state["lost"]:
            state["lost"] = True
            return []
        state["passed"] += packet.topic.endswith("estimate/a")
        if packet.topic.endswith("status") and state["passed"] == 9:
            state["passed"] += 1
            raise ConnectionError
        return [packet]

    site = open_site()
    site.meddler.up = up
    site.daemon.start()
    site.peer.publish("sensors/a", [{"time": 1_700_000_000 + n, "value": n} for n in range(10)])
    assert sorted(site.hears("a", 10)) == list(range(10))
    site.daemon.wait_for_rest()
    assert retained(site.broker.port, "stillmark/estimate/#")["stillmark/estimate/a"]["value"] == 9


def test_a_broker_that_discards_what_we_publish_is_named(open_site):
    site = open_site()
    site.meddler.up = lambda p: site.meddler.reply(p.answer(0)) or [] if p.kind == PUBLISH else [p]
    site.daemon.start()
    wait_for(lambda: site.warnings() == {"echo"})
    assert "discards" in site.daemon.command("status").stdout
    site.meddler.up = lambda packet: [packet]
    wait_for(lambda: not site.warnings())


def test_a_broker_that_hangs_up_on_what_it_denies(open_site):
    denied = {SUBSCRIBE, PUBLISH}

    def up(packet):
        if packet.kind in denied and (packet.kind == PUBLISH or b"sensors/#" not in packet.body):
            raise ConnectionError
        return [packet]

    site = open_site()
    site.meddler.up = up
    site.daemon.start(ready=False)
    wait_for(lambda: "let this user write stillmark/#" in site.daemon.log)
    denied.remove(PUBLISH)
    site.peer.send("a", [1.0])
    assert site.hears("a", 1) == [1]
    assert '"mqtt": "3.1.1"' not in site.daemon.log
    assert "client_id" not in site.warnings()


def test_a_sparkplug_node_is_asked_for_its_birth(open_site):
    site = open_site('[[sources]]\ntopic = "spBv1.0/#"\nformat = "sparkplug"\nrebirth = true')
    site.daemon.start()
    with Peer(site.broker.port, "spBv1.0/site/NCMD/#") as node:
        data = Path(__file__).parents[1] / "formats/payloads/sparkplug_ddata.bin"
        node.publish("spBv1.0/site/DDATA/node/device", data.read_bytes())
        wait_for(lambda: node.heard)
    assert node.heard[0][0] == "spBv1.0/site/NCMD/node"
    assert b"Node Control/Rebirth" in node.heard[0][1]


@pytest.mark.parametrize("wildcards", [True, False], ids=["as MQTT says", "none retained for wildcards"])
def test_after_a_restore_the_broker_keeps_no_stale_alarm(open_site, tmp_path, wildcards):
    site = open_site(ALARM)
    if not wildcards:
        site.meddler.down = lambda packet: (
            [packet]
            * (not (packet.head[0] & 1 and packet.topic.startswith(("stillmark/alarm/", "stillmark/status"))))
        )
    restore_under_raised_alarms(site, tmp_path)
    assert bool(site.peer.under("stillmark/raised")) != wildcards


def restore_under_raised_alarms(site, tmp_path):
    daemon, backup = site.daemon.start(), tmp_path / "backup"
    site.peer.send("known", HIGH)
    site.peer.send("cleared", [*HIGH, 0.0, 0.1, 0.0, 0.1])
    daemon.wait_for_rest(readings=12)
    command(tmp_path / "printed", "backup", "--data", daemon.data, "--out", backup)
    site.peer.send("cleared", HIGH * 3, first=8)
    site.peer.send("unknown", HIGH)
    daemon.wait_for_rest(readings=28)
    daemon.stop()

    def level(channel):
        with Peer(site.broker.port, f"stillmark/alarm/{channel}/high") as peer:
            return json.loads(wait_for(lambda: peer.heard)[0][1])["level"]

    def levels():
        return {channel: level(channel) for channel in ("known", "cleared", "unknown")}

    assert set(levels().values()) == {"critical"}
    shutil.rmtree(daemon.data)
    daemon.data = backup
    daemon.start()
    wait_for(lambda: levels() == {"known": "critical", "cleared": "normal", "unknown": "normal"})


def test_a_daemon_does_not_clear_the_alarms_of_another_with_its_prefix(open_site, tmp_path):
    site = open_site(ALARM)
    site.daemon.start()
    site.peer.send("a", HIGH)
    wait_for(lambda: site.peer.under("stillmark/alarm/a/high"))
    with ForkedDaemon(tmp_path / "other", site.broker.url).start() as other:
        wait_for(lambda: "its own mqtt.prefix" in other.log)
        other.stop()
    assert retained(site.broker.port, "stillmark/alarm/#")["stillmark/alarm/a/high"]["level"] == "critical"
