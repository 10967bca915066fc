"""How long a limit alarm takes while the daemon has other work: from the reading that raises it to its event.

python -m tests.benchmarks.alarm_latency [CHANNELS [YEARS [ACCELERATING]]]
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from threading import Thread

import numpy as np

from stillmark.config.settings import Settings
from stillmark.pipeline.requests.importing import Import
from stillmark.readings import READING, Batch
from stillmark.store.database import FILE_NAME
from stillmark.store.store import Store
from stillmark.times import SECOND, iso
from tests.service.receivers import Hook
from tests.service.rig import STILLMARK, Daemon, Mosquitto, Peer, wait_for

HOUR, SECONDS_EACH = 3600, 5
CONFIG = """
mqtt.publish = "batch"
webhook.url = "{hook}"
points = [{{ name = "point", components = ["c/0", "c/1"] }}]
[[channels]]
match = "c/+"
valid_range = [-1e6, {recipe}e6]
[[alarms]]
name = "moved"
match = "#"
quantity = "displacement"
critical = {limit}
"""


class Site:
    def __init__(self, daemon, peer, hook, channels, hours):
        self.daemon, self.peer, self.hook, self.channels = daemon, peer, hook, channels
        self.start = int(time.time()) - (hours + 5000) * HOUR
        self.ticks, self.chance, self.probes = [hours] * channels, np.random.default_rng(0), count()
        self.configure()
        with Store.writing(daemon.data) as store:
            settings = Settings.model_validate(tomllib.loads(daemon.config.read_text()))
            history = Import(store, settings, time.time_ns() // 1000)
            history.load(self._history(channel, hours) for channel in range(channels))
            history.catch_up(lambda readings: None)

    def configure(self, recipe=1, limit=50):
        self.daemon.config.write_text(CONFIG.format(hook=self.hook.url, recipe=recipe, limit=limit))

    def reload(self, **changes):
        self.configure(**changes)
        assert self.daemon.request("POST", "/api/reload", "{}")[0] == 200

    def read(self, channel, moved=0.0):
        reading = {"time": self.start + self.ticks[channel] * HOUR, "value": moved + self.chance.normal()}
        self.peer.publish(f"sensors/c/{channel}", reading, wait=False)
        self.ticks[channel] += 1

    def probe(self):
        """Three readings past the limit on a channel, or on the point. They then return, so that it clears."""
        number = next(self.probes)
        channels = [0, 1] if number % 4 == 0 else [2 + number % (self.channels - 2)]
        name = "point" if number % 4 == 0 else f"c/{channels[0]}"
        if self.daemon.get(f"alarms?channel={name}"):
            return None  # still raised, since only estimates clear an alarm
        heard, began = len(self.peer.heard), time.monotonic()
        for moved in [40.0 if name == "point" else 80.0] * 3:
            for channel in channels:
                self.read(channel, moved)

        def told():
            events = (
                json.loads(body)
                for topic, body in self.peer.heard[heard:]
                if topic == f"stillmark/event/{name}"
            )
            return any(event["kind"] == "alarm" and event["level"] == "critical" for event in events)

        wait_for(told, 300, f"the alarm on {name}")
        waited = time.monotonic() - began
        for channel in channels * 20:
            self.read(channel)
        return waited

    def measure(self, what, meanwhile=lambda: None, once=lambda: None, rounds=0):
        """`meanwhile` comes before each probe, and `once` runs beside them."""
        beside = Thread(target=once)
        beside.start()
        waits, end = [], time.monotonic() + SECONDS_EACH
        while time.monotonic() < end or len(waits) < rounds or beside.is_alive():
            meanwhile()
            waits.append(self.probe())
            time.sleep(0.1)
        waits, behind = [wait for wait in waits if wait is not None], self.daemon.get("status")["behind"]
        print(f"| {what} | {len(waits)} | {np.median(waits):.2f} | {max(waits):.2f} | {behind} |", flush=True)

    def _history(self, channel, hours):
        rows = np.zeros(hours, READING)
        rows["time"], rows["sigma"] = (self.start + np.arange(hours) * HOUR) * SECOND, np.nan
        rows["value"] = self.chance.normal(size=hours)
        return Batch([f"c/{channel}"], rows)


def scenarios(site, accelerating):
    daemon, peer, late, step = site.daemon, site.peer, count(1), count()
    daemon.start()
    daemon.wait_for_rest()
    site.measure("Nothing")
    site.measure("An edited limit", once=lambda: site.reload(limit=51))
    site.hook.answer = lambda post: time.sleep(5) or 200
    site.measure("A webhook that takes 5 s")
    site.hook.answer = lambda post: 200

    def accelerate():
        for tick in islice(step, 10):
            values = -10 * np.log(1 - tick % 320 / 330) + 0.1 * site.chance.normal(size=accelerating)
            for channel, value in enumerate(values.tolist()):
                peer.publish(
                    f"sensors/s/{channel}", {"time": site.start + tick * HOUR, "value": value}, wait=False
                )
        peer.flush()

    site.measure(f"{accelerating} channels accelerate at once", accelerate, rounds=32)
    export = [*STILLMARK, "export", "--data", daemon.data, "--out", daemon.folder / "out"]
    with subprocess.Popen(export, stdout=subprocess.DEVNULL) as exporting:
        site.measure("An export")
        exporting.terminate()

    def trickle():
        reading = {"time": site.start + 10 * HOUR + next(late), "value": 0.0}
        for channel in range(site.channels):
            peer.publish(f"sensors/c/{channel}", reading, wait=False)

    site.measure("A trickle of back-fill on every channel", trickle)
    site.measure("The rebuilds that follow it")
    span = {"start": iso((site.start + 20 * HOUR) * SECOND), "end": iso((site.start + 21 * HOUR) * SECOND)}
    site.measure(
        "An edit at the start of every channel", once=lambda: daemon.act("exclude", channel="c/+", **span)
    )
    site.measure("New settings for every channel", once=lambda: site.reload(recipe=2))
    daemon.kill()
    with closing(sqlite3.connect(daemon.data / FILE_NAME)) as db, db:
        db.execute("UPDATE channels SET recipe = 'of another release'")
    daemon.start()
    site.measure("A new release")


def main(channels=300, years=3.0, accelerating=500):
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(Path(folder, "broker")) as broker,
        Hook() as hook,
        Daemon(folder, broker.url) as daemon,
        Peer(broker.port, "stillmark/event/#") as peer,
    ):
        site = Site(daemon, peer, hook, int(channels), int(years * 365 * 24))
        print(
            "| Meanwhile | Alarms | Median, s | Worst, s | Channels behind at the end |\n|---|---|---|---|---|"
        )
        scenarios(site, int(accelerating))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
