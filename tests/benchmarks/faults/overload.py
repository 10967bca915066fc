"""Five times what the daemon can store: its memory stays bounded, it answers, and what it drops is counted."""

import threading
import time

from tests.benchmarks.faults.firehose import CHANNELS, Firehose
from tests.benchmarks.faults.forked import ForkedDaemon, megabytes
from tests.benchmarks.faults.trial import Outcome
from tests.service.rig import wait_for

FACTOR = 5
SIZE = 10
"""Readings to a message. With one, it is the broker that cannot take five times the daemon's rate."""
PROBES = 4
PROBE, MOST = 1_000, 300_000
"""Messages: to measure the sustainable rate with, and in a whole flood."""
MOST_GROWTH = 200
"""Megabytes."""


def overload(broker, folder, seed, seconds, qos):
    daemon = ForkedDaemon(folder, broker.url, 'mqtt.publish = "batch"')
    with daemon.start(), Firehose(broker.port, SIZE) as firehose:
        sustainable = _sustainable_rate(daemon, firehose)
        bursts = firehose.prepare(min(MOST, int(FACTOR * sustainable * seconds)), qos)
        sent, resting, answers = len(bursts) * CHANNELS, megabytes(daemon.process.pid), []
        flood = threading.Thread(target=firehose.send, args=(bursts, FACTOR * sustainable))
        flood.start()

        def unaccounted():
            began = time.monotonic()
            answers.append((daemon.request("GET", "/healthz")[0], time.monotonic() - began))
            status = daemon.get("status")
            return PROBES * PROBE + sent - status["readings"] // SIZE - status["dropped"]

        left = _once_it_stops_falling(unaccounted)
        flood.join()
        growth, metrics = megabytes(daemon.process.pid, "VmHWM") - resting, daemon.metrics()
        daemon.stop()
    dropped = int(metrics["stillmark_messages_dropped_total",])
    by_broker = int(metrics.get(("stillmark_broker_dropped_total",), 0))
    outcome = Outcome(
        f"QoS {qos} at {sent / firehose.seconds / sustainable:.1f} times the sustainable rate: {growth:+.0f} MB;"
        f" /healthz within {max(wait for _, wait in answers):.2f} s;"
        f" {dropped + by_broker:,} messages dropped and counted",
        sent * SIZE,
    )
    outcome.check("messages dropped uncounted", range(abs(left - by_broker)))
    outcome.check("QoS 1 messages dropped", range(qos * dropped))
    outcome.check("failed health checks", (status for status, _ in answers if status != 200))
    outcome.check("memory unbounded", [growth] * (growth > MOST_GROWTH))
    return outcome


def _sustainable_rate(daemon, firehose):
    """Messages stored a second, at the best of several tries."""
    seconds = []
    for stored in range(PROBE, (PROBES + 1) * PROBE, PROBE):
        bursts, began = firehose.prepare(PROBE, qos=1), time.monotonic()
        firehose.send(bursts, float("inf"))
        wait_for(lambda stored=stored: daemon.get("status")["readings"] >= stored * SIZE, what="the probe")
        seconds.append(time.monotonic() - began)
        daemon.wait_for_rest()
    return PROBE / min(seconds)


def _once_it_stops_falling(measure, patience=15):
    least, since = measure(), time.monotonic()
    while least > 0 and time.monotonic() - since < patience:
        time.sleep(0.1)
        if (now := measure()) < least:
            least, since = now, time.monotonic()
    return least
