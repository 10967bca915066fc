"""Real brokers, real daemons and real clients, all on loopback."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from http.client import HTTPConnection
from pathlib import Path

import paho.mqtt.client as paho
from prometheus_client.parser import text_string_to_metric_families

from stillmark.demo import broker as demo_broker
from stillmark.demo.broker import LOOPBACK, embedded_broker

STILLMARK = [sys.executable, "-m", "stillmark"]
MOSQUITTO = os.environ.get("MOSQUITTO") or shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
START = 1_700_000_000
_HANDED_OUT = set()


def free_port():
    """Never the same one twice: it may have been handed out, and not yet be bound."""
    while (port := demo_broker.free_port()) in _HANDED_OUT:
        pass
    _HANDED_OUT.add(port)
    return port


def wait_for(condition, seconds=90, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def stillmark(*arguments, status=0, **options):
    done = subprocess.run(
        [*STILLMARK, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Mosquitto:
    def __init__(self, folder, settings="allow_anonymous true", program=None):
        self.port, self.folder, self.program = free_port(), Path(folder), program or MOSQUITTO
        self.folder.mkdir(parents=True, exist_ok=True)
        self.url = f"mqtt://{LOOPBACK}:{self.port}"
        (self.folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\nsys_interval 1\n"
            f"max_queued_messages 1000000\nset_tcp_nodelay true\nlistener {self.port} {LOOPBACK}\n{settings}\n"
        )

    def start(self):
        with (self.folder / "mosquitto.log").open("ab") as log:
            self.process = subprocess.Popen([self.program, "-c", self.folder / "mosquitto.conf"], stderr=log)
        wait_for(lambda: is_open(self.port) or self.process.poll() is not None, what="Mosquitto")
        assert self.process.poll() is None, (self.folder / "mosquitto.log").read_text()
        return self

    def stop(self, *_):
        self.process.terminate()
        self.process.wait()

    __enter__, __exit__ = start, stop


class Embedded:
    def __init__(self):
        self.port = free_port()
        self.url = f"mqtt://{LOOPBACK}:{self.port}"

    def start(self):
        self.broker = embedded_broker(self.port).start()
        return self

    def stop(self, *_):
        self.broker.stop()

    __enter__, __exit__ = start, stop


class Daemon:
    """`stillmark run`, in a process of its own."""

    def __init__(self, folder, url, config="", host=LOOPBACK):
        self.folder, self.url, self.host, self.port = Path(folder), url, host, free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data, self.config = self.folder / "data", self.folder / "stillmark.toml"
        self.config.write_text(config)
        self.process = self.token = None

    def start(self, ready=True, **options):
        flags = ["--config", self.config, "--broker", self.url, "--data", self.data]
        with (self.folder / "log").open("ab") as log:
            command = [*STILLMARK, "run", *flags, "--http", f"{self.host}:{self.port}"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        return self.wait_until("/readyz" if ready else "/healthz")

    def wait_until(self, path):
        def answers():
            assert self.process.poll() is None, self.log
            return is_open(self.port) and self.request("GET", path)[0] == 200

        wait_for(answers, 200, path)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if self.process and self.process.poll() is None:
            self.kill()
        if kind and self.process:
            print(self.log[-5000:])

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def request(self, method, path, body=None, **headers):
        connection = HTTPConnection(LOOPBACK, self.port, timeout=60)
        try:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            named |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
            connection.request(method, path, body, {"Content-Type": "application/json", **named})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def get(self, route):
        status, body = self.request("GET", f"/api/{route}")
        assert status == 200, body
        return json.loads(body)

    def metrics(self):
        families = text_string_to_metric_families(self.request("GET", "/metrics")[1].decode())
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    def command(self, *arguments, status=0):
        return stillmark(*arguments, "--http", f"{LOOPBACK}:{self.port}", status=status)

    def act(self, kind, **fields):
        status, body = self.request(
            "POST", "/api/actions", json.dumps({"kind": kind, "author": "a", **fields})
        )
        assert status == 201, body

    def wait_for_stored(self, count):
        """Until the store holds this many estimates, whichever run of the daemon made them."""

        def stored():
            names = [entry["channel"] for entry in self.get("channels")["channels"]]
            return sum(len(self.get(f"history?channel={name}")["estimates"]) for name in names)

        wait_for(lambda: stored() >= count, what=f"{count} estimates")

    def wait_for_rest(self, **counts):
        """Until the status shows at least these counts, and all is stored, tracked and delivered."""

        def at_rest():
            status = self.get("status")
            busy = status["backlog"] or status["behind"] or status["outbox"]
            return not busy and all(status[key] >= count for key, count in counts.items())

        wait_for(at_rest, what=f"the daemon to come to rest with {counts}")


def retained(port, topic):
    """What a new subscriber gets."""
    with Peer(port, topic) as peer:
        peer.publish(topic.replace("#", "last"), "{}")
        wait_for(lambda: peer.under(topic.replace("#", "last")))
        return {topic: json.loads(payload) for topic, payload in list(peer.heard) if payload != b"{}"}


class Peer:
    """A station, and a consumer of what the daemon says. Its session outlives a broker's restart."""

    def __init__(self, port, topic="stillmark/#", prepare=None, identifier=None, lasting=True):
        self.heard, self._pending, subscribed = [], [], threading.Event()
        self.client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            identifier or f"peer-{os.urandom(4).hex()}",
            clean_session=not lasting,
        )
        self.client.max_inflight_messages_set(100)
        self.client.reconnect_delay_set(0.1, 0.5)
        self.client.on_message = lambda _, __, message: self.heard.append((message.topic, message.payload))
        self.client.on_connect = lambda *_: self.client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        if prepare:
            prepare(self.client)
        self.client.connect(LOOPBACK, port)
        self.client.loop_start()
        assert subscribed.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, topic, payload, qos=1, retain=False, wait=True):
        body = payload if isinstance(payload, bytes | str) else json.dumps(payload)
        self._pending.append(self.client.publish(topic, body, qos, retain))
        if wait:
            self.flush()

    def flush(self):
        for message in self._pending:
            wait_for(lambda message=message: message._published, what="the broker's acknowledgement")
        self._pending.clear()

    def send(self, channel, values, first=0, interval=600, wait=True):
        for i, value in enumerate(values, first):
            self.publish(f"sensors/{channel}", {"time": START + i * interval, "value": value}, wait=False)
        if wait:
            self.flush()

    def under(self, prefix):
        return [json.loads(payload) for topic, payload in list(self.heard) if topic.startswith(prefix)]

    def estimates(self):
        arrays = self.under("stillmark/estimates")
        return self.under("stillmark/estimate/") + [estimate for array in arrays for estimate in array]

    def events(self, kind=None):
        """Each once, however often it was sent."""
        events = {event["id"]: event for event in self.under("stillmark/event/")}
        return [event for event in events.values() if kind in (None, event["kind"])]
