"""Readings a second through a real Mosquitto: QoS 1 in and out, one reading to a message.

The readings are queued in the broker while the contender is frozen, so that making them costs it nothing.
"""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.benchmarks.speed import load, node_red
from tests.service.rig import LOOPBACK, STILLMARK, Daemon, Mosquitto

DEFAULT = "allow_anonymous true\npersistence false"
"""Mosquitto's default of 20 messages in flight. Its queue is still long enough for the backlog."""
TUNED = f"{DEFAULT}\nmax_inflight_messages 1000"
QUEUE = 200_000


def stillmark_command(publish):
    def command(folder, port):
        (folder / "stillmark.toml").write_text(
            f'data = "data"\n[mqtt]\nkeepalive = "10m"\npublish = "{publish}"'
        )
        flags = ["--broker", f"mqtt://{LOOPBACK}:{port}", "--http", f"{LOOPBACK}:0"]
        return [*STILLMARK, "run", "--config", folder / "stillmark.toml", *flags]

    return command


CONTENDERS = {
    "paho + filterpy + river": lambda _, port: [
        sys.executable,
        "-m",
        "tests.benchmarks.speed.peer",
        "live",
        str(port),
    ],
    **({"Node-RED": node_red.command} if node_red.PROGRAM else {}),
    "Stillmark": stillmark_command("channel"),
    "Stillmark, batch": stillmark_command("batch"),
}


@contextmanager
def running(command, folder):
    with (folder / "log").open("ab") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def throughput(contender, count, channels=1000, data=None, warm=20_000, settings=TUNED, rounds=1):
    """The median of some rounds of `count` readings. The first `warm` readings are not timed."""
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch, "broker"), settings) as broker:
        folder, consumer = Path(scratch), load.Consumer(broker.port)
        if data:
            (folder / "data").symlink_to(data)
        with running(CONTENDERS[contender](folder, broker.port), folder) as process:
            while not consumer.count:
                assert process.poll() is None, (folder / "log").read_text()
                load.publish(broker.port, [load.reading("first", 0, 1.0, 0)])
                time.sleep(1)

            def seconds_for(first, stop):
                total = 0.0
                for start in range(first, stop, QUEUE):
                    packets = list(load.readings(channels, start, min(QUEUE, stop - start)))
                    target = consumer.count + len(packets)
                    process.send_signal(signal.SIGSTOP)
                    load.publish(broker.port, packets)
                    began = time.perf_counter()
                    process.send_signal(signal.SIGCONT)
                    total += consumer.wait_for(target) - began
                return total

            seconds_for(0, warm)
            seconds = np.median(
                [seconds_for(warm + n * count, warm + (n + 1) * count) for n in range(rounds)]
            )
        consumer.close()
        return count / seconds


def latency(port, rate, seconds, channels=1000, first=0, meanwhile=lambda: None):
    """Seconds from each reading's publication to its estimate's arrival, at a steady rate."""
    packets = list(load.readings(channels, first, int(rate * seconds)))
    consumer, sent = load.Consumer(port, keep=True), []
    time.sleep(1 + channels / 10_000)  # for the retained estimates
    before = consumer.count
    with load.connect(port) as link:
        meanwhile()
        began = time.perf_counter()
        while len(sent) < len(packets):
            due = packets[len(sent) : int((time.perf_counter() - began) * rate) + 1]
            sent += [time.perf_counter()] * len(due)
            link.sendall(b"".join(due))
            link.recv(4 * len(due), socket.MSG_WAITALL) if due else None
            time.sleep(0.001)
    consumer.wait_for(before + len(packets))
    consumer.close()
    heard = consumer.arrivals()
    keys = ((f"site/c{n % channels}", load.when(n // channels)) for n in range(first, first + len(sent)))
    return np.array([heard[key] for key in keys]) - sent


@contextmanager
def warmed_daemon(channels, epochs):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch, "broker"), TUNED) as broker,
        Daemon(scratch, broker.url) as daemon,
    ):
        daemon.start()
        load.publish(broker.port, load.readings(channels, 0, channels * epochs))
        daemon.wait_for_rest(readings=channels * epochs)
        yield daemon, broker.port
