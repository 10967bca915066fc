"""A message without a time is stored once, however the broker sends it again."""

import random
import signal
from contextlib import closing

import pytest

from stillmark.service.mqtt.connection import Connection
from stillmark.service.mqtt.inbox import Inbox
from stillmark.service.mqtt.redelivery import DuplicateFilter
from stillmark.store.acknowledged import AcknowledgedCount
from stillmark.store.store import Store
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.service.rig import Peer, wait_for

BROKERS = {"as MQTT says": (False, True), "renumbers": (True, True), "renumbers, unmarked": (True, False)}


class Broker:
    """One session: what is not acknowledged goes again on the next connection."""

    def __init__(self, renumbers, marks):
        self._renumbers, self._marks, self._last_id, self.in_flight = renumbers, marks, 100, []

    def send(self, inbox, payload):
        self._last_id += 1
        self.in_flight.append((self._last_id, payload))
        inbox.put("sensors/a", payload, False, self._last_id)

    def reconnect(self, inbox):
        if self._renumbers:
            self.in_flight = [(i, payload) for i, (_, payload) in enumerate(self.in_flight, 1)]
            self._last_id = len(self.in_flight)
        for packet, payload in self.in_flight:
            inbox.put("sensors/a", payload, False, -packet if self._marks else packet)


def story(folder, broker, payloads, faults, seed):
    """The payloads that are stored, of those sent in rounds of three, with a fault in some rounds."""
    chance, stored, inbox = random.Random(seed), [], Inbox(lambda: None)
    with Store.writing(folder, durable=False) as store, closing(AcknowledgedCount(folder)) as count:
        duplicates = DuplicateFilter(store, count)
        for start in range(0, len(payloads), 3):
            for payload in payloads[start : start + 3]:
                broker.send(inbox, payload)
            while True:
                fault = chance.choice([*faults, None, None])
                if fault != "killed before the commit":
                    stored += [message.payload for message in duplicates.unseen(inbox.take(), start / 3)]
                if fault in (None, "acknowledgement lost"):
                    duplicates.acknowledging()
                if fault is None:
                    break
                if fault.startswith("killed"):
                    duplicates, inbox = DuplicateFilter(store, count), Inbox(lambda: None)
                else:
                    inbox.connection_lost()
                broker.reconnect(inbox)
            broker.in_flight = []
    return stored


KILLS = ["killed before the commit", "killed after the commit", "cut off during the commit"]
STILL, NOISY = [b"5"] * 150, [f"{i}.5".encode() for i in range(150)]
COARSE = [random.Random(i).choice([b"20.1", b"20.2"]) for i in range(150)]


@pytest.mark.parametrize("kind", BROKERS)
@pytest.mark.parametrize("payloads", [STILL, COARSE, NOISY], ids=["still", "coarse", "noisy"])
def test_kills_neither_lose_nor_double_a_reading(tmp_path, kind, payloads):
    assert story(tmp_path, Broker(*BROKERS[kind]), payloads, KILLS, seed=1) == payloads


@pytest.mark.parametrize("kind", BROKERS)
@pytest.mark.parametrize("payloads", [STILL, COARSE, NOISY], ids=["still", "coarse", "noisy"])
def test_lost_acknowledgements_lose_no_reading(tmp_path, kind, payloads):
    stored = story(tmp_path, Broker(*BROKERS[kind]), payloads, [*KILLS, "acknowledgement lost"], seed=2)
    rest = iter(stored)
    assert all(payload in rest for payload in payloads)
    assert stored == payloads or (kind != "as MQTT says" and payloads is not NOISY)


def test_a_count_from_before_a_power_failure_drops_nothing(tmp_path):
    def taken(packet):
        inbox.put("sensors/a", b"5", False, packet)
        return inbox.take()

    inbox, file = Inbox(lambda: None), tmp_path / "acknowledged"
    with Store.writing(tmp_path) as store, closing(AcknowledgedCount(tmp_path)) as count:
        duplicates = DuplicateFilter(store, count)
        duplicates.unseen(taken(1), 0)
        on_the_disk = file.read_bytes()
        duplicates.unseen(taken(2), 0)
        duplicates.acknowledging()
        file.write_bytes(on_the_disk)
        assert len(DuplicateFilter(store, count).unseen(taken(-1), 0)) == 1


class NeverAcknowledges(Connection):
    def acknowledger(self, taken, before):
        return lambda: None


def test_still_readings_are_stored_once_each_through_a_break(broker, tmp_path):
    def stored(count):
        wait_for(lambda: (status := daemon.get("status"))["readings"] + status["repeats"] >= count)
        return daemon.get("status")["readings"]

    def send(count):
        for _ in range(count):
            peer.publish("sensors/still", 5)

    with ForkedDaemon(tmp_path, broker.url) as daemon, Peer(broker.port) as peer:
        daemon.start()
        send(3)
        assert stored(3) == 3
        daemon.wait_for_rest()
        # Two more are delivered to a daemon that never stores them.
        daemon.process.send_signal(signal.SIGSTOP)
        send(2)
        daemon.kill()
        # These it stores, but does not acknowledge.
        daemon.constants = {("stillmark.service.worker", "Connection"): NeverAcknowledges}
        daemon.start()
        assert stored(2) == 2
        daemon.kill()
        daemon.constants = {}
        daemon.start()
        send(1)
        assert stored(3) == 1
