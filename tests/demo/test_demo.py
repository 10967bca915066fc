import json
import os
import re
import signal
import socket
import subprocess
from datetime import datetime
from urllib.request import ProxyHandler, build_opener

import pytest

from stillmark.config.settings import Settings
from stillmark.demo import site, stations
from stillmark.demo.broker import LOOPBACK
from stillmark.pipeline.monitor import Monitor
from stillmark.readings import Message
from stillmark.store.store import Store
from stillmark.times import BEGINNING, DAY, END, SECOND, micros
from tests.service.rig import STILLMARK, Peer, free_port, is_open, stillmark

START = 20_000 * DAY + 1234 * SECOND


def messages(sensor, seconds, monkeypatch):
    """What the station publishes in so many seconds, on a clock that only its own pauses move."""
    now, sent = [START], []

    async def sleep(pause):
        now[0] += round(pause * SECOND)
        if now[0] > START + seconds * SECOND:
            raise TimeoutError

    async def publish(topic, payload):
        sent.append(Message(topic, payload, now[0]))

    monkeypatch.setattr(stations, "wall_clock", lambda: now[0])
    monkeypatch.setattr(stations, "sleep", sleep)
    # It never waits on a real loop, so one step runs it to its end.
    with pytest.raises((TimeoutError, StopIteration)):
        stations.report(sensor, START, publish).send(None)
    return sent


def test_the_story_is_told_within_a_minute(tmp_path, monkeypatch):
    sent = sorted((m for s in site.SENSORS for m in messages(s, 50, monkeypatch)), key=lambda m: m.arrival)
    with Store.writing(tmp_path, durable=False) as store, store.transaction():
        monitor = Monitor(store, Settings(**site.settings(covariates=True)), START)
        for second in range(50):
            now = START + second * SECOND
            monitor.receive([m for m in sent if now <= m.arrival < now + SECOND], now + SECOND)
            monitor.tick(now + SECOND, 1.0)
            for _ in range(3):
                monitor.finish()
        events = store.events.listing(None, None, BEGINNING, END, 1000)
        crest = store.estimates.read(store.channels.ids["dam/crest"])

    assert not monitor.rejected
    assert {
        (channel, state.level) for channel, _, state in monitor.alarm_states if state.level != "normal"
    } == {
        ("bridge/joint", "watch"),
        ("dam/piezometer", "warning"),
        ("slope/extensometer", "critical"),
    }
    (jump,) = [event for event in events if event["kind"] == "jump"]
    assert (jump["channel"], jump["size"]) == ("bridge/joint", pytest.approx(10, abs=1))
    assert not [event for event in events if event["kind"] in ("gap", "forecast_withdrawn")]
    forecast = next(event for event in events if event["kind"] == "forecast")
    failure = micros(datetime.fromisoformat(forecast["failure_time"]))
    assert (failure - START) / DAY == pytest.approx(site.FAILURE_DAY, abs=0.3)
    assert crest["rate"][-1] * 365.25 == pytest.approx(1.5, abs=0.5)


@pytest.mark.parametrize("sensor", site.SENSORS, ids=lambda sensor: sensor.channel)
def test_a_month_of_it_stays_small_finite_and_in_the_past(sensor, monkeypatch):
    sent = messages(sensor, 30 * 86_400, monkeypatch)
    last = json.loads(sent[-1].payload)
    assert len(sent) < 3500
    assert micros(datetime.fromisoformat(last["time"])) <= sent[-1].arrival
    assert abs(last["value"]) < 2000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "watch"), [(signal.SIGTERM, True), (signal.SIGINT, False)], ids=["story", "ctrl-c"]
)
def test_the_command(tmp_path, stop, watch):
    port, heard = free_port(), []
    command = [*STILLMARK, "demo", "--http", f"{LOOPBACK}:0", "--broker-port", str(port)]
    environment = os.environ | {"TMPDIR": str(tmp_path), "STILLMARK_DATA": str(tmp_path / "real")}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment, process_group=0
    ) as demo:

        def hear(pattern):
            while not (found := re.search(pattern, "".join(heard))):
                heard.append(demo.stdout.readline())
                assert heard[-1], demo.stderr.read()
            return found

        try:
            url = hear(r"^Open the live page: (\S+)")[1]
            if watch:
                with Peer(port, "unused") as by_hand:  # before the daemon has subscribed, if it is compiling
                    by_hand.publish("sensors/my/gauge", "20.1")
                assert b"<title>Stillmark" in build_opener(ProxyHandler({})).open(url).read()
                hear(rf"mosquitto_pub -h {LOOPBACK} -p {port} ")
                hear(r"my/gauge +Estimate +20\.1")
                hear(r"wall/prism +Blunder +rejected")
                hear(r"bridge/joint +Jump +\+(9|10)\.\d+ ± .* to (29|30)\.")
            # Ctrl-C goes to the whole group, and so to the broker too.
            (os.kill if watch else os.killpg)(demo.pid, stop)
            out, errors = demo.communicate(timeout=60)
        finally:
            demo.kill()
    assert (demo.returncode, "Traceback" in errors) == (0, False), errors
    assert "Stopped" in out
    assert not is_open(port)
    assert not list(tmp_path.iterdir())


def test_a_port_that_was_asked_for_and_is_taken():
    with socket.create_server((LOOPBACK, 0)) as taken:
        refused = stillmark("demo", "--broker-port", taken.getsockname()[1], status=2)
    assert "choose another with --broker-port" in refused.stderr
