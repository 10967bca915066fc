"""Five times what the daemon can take: its memory stays bounded, it answers, and what it drops is counted."""

import socket
import struct
import threading
import time
from contextlib import suppress

from stillmark.demo.broker import LOOPBACK
from tests.benchmarks.faults.forked import ForkedDaemon, megabytes
from tests.benchmarks.faults.trial import Outcome
from tests.service.rig import START, wait_for

CHANNELS, FACTOR = 100, 5
PROBE, MOST = 10_000, 900_000
"""Messages: to measure the sustainable rate with, and in a whole flood. The broker's queue holds a million."""
MOST_GROWTH = 150
"""Megabytes."""


class Firehose:
    """Writes ready-made MQTT 3.1.1 packets, since no Python client is five times as fast as the daemon."""

    def __init__(self, port):
        self._socket, self._made = socket.create_connection((LOOPBACK, port)), 0
        self._socket.sendall(_packet(0x10, _text("MQTT") + b"\x04\x02\x02\x58" + _text("firehose")))
        assert self._socket.recv(4) == b"\x20\x02\x00\x00"
        threading.Thread(target=self._discard_acknowledgements, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def prepare(self, count, qos):
        """In bursts of one reading for each channel."""
        rounds = range(self._made, self._made + count // CHANNELS)
        self._made = rounds.stop
        return [b"".join(_reading(channel, round_, qos) for channel in range(CHANNELS)) for round_ in rounds]

    def send(self, bursts, rate):
        began = time.monotonic()
        for number, burst in enumerate(bursts):
            time.sleep(max(0, began + number * CHANNELS / rate - time.monotonic()))
            self._socket.sendall(burst)
        self.seconds = time.monotonic() - began

    def _discard_acknowledgements(self):
        with suppress(OSError):
            while self._socket.recv(65_536):
                pass


def overload(broker, folder, seed, seconds, qos):
    with ForkedDaemon(folder, broker.url).start() as daemon, Firehose(broker.port) as firehose:
        sustainable = _sustainable_rate(daemon, firehose)
        bursts = firehose.prepare(min(MOST, int(FACTOR * sustainable * seconds)), qos)
        sent, resting, answers = len(bursts) * CHANNELS, megabytes(daemon.process.pid), []
        flood = threading.Thread(target=firehose.send, args=(bursts, FACTOR * sustainable))
        flood.start()

        def unaccounted():
            began = time.monotonic()
            answers.append((daemon.request("GET", "/healthz")[0], time.monotonic() - began))
            status = daemon.get("status")
            return 2 * PROBE + sent - status["readings"] - status["dropped"]

        left = _once_it_stops_falling(unaccounted)
        flood.join()
        growth, metrics = megabytes(daemon.process.pid, "VmHWM") - resting, daemon.metrics()
        daemon.stop()
    dropped = int(metrics["stillmark_messages_dropped_total",])
    by_broker = int(metrics.get(("stillmark_broker_dropped_total",), 0))
    outcome = Outcome(
        f"QoS {qos} at {sent / firehose.seconds / sustainable:.1f} times the sustainable rate: {growth:+.0f} MB;"
        f" /healthz within {max(wait for _, wait in answers):.2f} s; {dropped + by_broker:,} dropped and counted",
        sent,
    )
    outcome.check("readings dropped uncounted", range(abs(left - by_broker)))
    outcome.check("QoS 1 readings dropped", range(qos * dropped))
    outcome.check("failed health checks", (status for status, _ in answers if status != 200))
    outcome.check("memory unbounded", [growth] * (growth > MOST_GROWTH))
    return outcome


def _sustainable_rate(daemon, firehose):
    """How fast a queue is stored and its estimates delivered, once the channels exist."""
    for count in (PROBE, 2 * PROBE):
        bursts, began = firehose.prepare(PROBE, qos=1), time.monotonic()
        firehose.send(bursts, float("inf"))
        wait_for(lambda count=count: _has_delivered(daemon, count), what="the probe to be taken")
    return PROBE / (time.monotonic() - began)


def _has_delivered(daemon, count):
    return (status := daemon.get("status"))["readings"] >= count and status["outbox"] <= 1


def _once_it_stops_falling(measure, patience=15):
    least, since = measure(), time.monotonic()
    while least > 0 and time.monotonic() - since < patience:
        time.sleep(0.1)
        if (now := measure()) < least:
            least, since = now, time.monotonic()
    return least


def _reading(channel, round_, qos):
    number = round_ * CHANNELS + channel
    payload = f'{{"time": {START + round_}, "value": {number * 7919 % 1009 / 1000}}}'.encode()
    packet_id = struct.pack("!H", number % 65_535 + 1) * qos
    return _packet(0x30 | qos << 1, _text(f"sensors/flood/{channel}") + packet_id + payload)


def _packet(kind, body):
    """Of under 128 bytes."""
    return bytes((kind, len(body))) + body


def _text(text):
    return struct.pack("!H", len(text)) + text.encode()
