"""The six promises over seeded stories: many in process, and a few as each interface of a real daemon shows them."""

import json
import time
from datetime import datetime

import pytest

from stillmark.config.alarms import LEVELS
from stillmark.times import SECOND
from tests.alarms.helpers import reload
from tests.alarms.stories import CHANNELS, Story
from tests.pipeline.bench import NOW
from tests.service.rig import stillmark, wait_for


class OnBench:
    """One commit for each step, so that rebuilds go on across many."""

    def __init__(self, bench):
        self.bench, self.was_behind, self.rest = bench, False, bench.settle

    def send(self, readings):
        bench, self.was_behind = self.bench, self.bench.monitor.is_behind
        bench.now, bench.steady = bench.now + SECOND, bench.steady + 0.3
        bench.send(readings, settle=False)
        bench.steady += 0.3
        bench.commit()

    def kill(self):
        self.bench.restart()

    def reload(self, config):
        reload(self.bench, config)

    def act(self, kind, **fields):
        self.was_behind = self.bench.monitor.is_behind
        return self.bench.act(kind, **fields).id

    def levels(self, alarm="limit"):
        return {
            name: self.bench.states.get(f"{name}/{alarm}", {"level": "normal"})["level"] for name in CHANNELS
        }

    def counts(self):
        return self.bench.monitor.alarm_states.raised

    def idle(self):
        return [rule.name for rule, _ in self.bench.monitor.idle_rules()]

    def history(self, name):
        return [
            (time // SECOND, value) for time, value in self.bench.history(name)[["time", "value"]].tolist()
        ]

    def alarm_events(self):
        return self.bench.sent("alarm")

    def exported(self):
        return self.bench.exported()[1]

    def audit(self):
        return self.bench.monitor.actions.listing(None, 1000)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_in_process(open_bench, monkeypatch, seed):
    monkeypatch.setattr("stillmark.pipeline.monitor.LIVE_SLICE", 4)
    monkeypatch.setattr("stillmark.pipeline.tracking.back_fill.SHORT_REBUILD", 20)
    monkeypatch.setattr("stillmark.store.series.FULL_TAIL", 16)
    story = Story(seed, NOW, steps=200)
    story.tell(OnBench(open_bench(story.config)))


class OnDaemon:
    was_behind = False

    def __init__(self, daemon, peer, hook):
        self.daemon, self.peer, self.hook = daemon, peer, hook

    def start(self, config):
        self._write(config)
        self.daemon.start()
        return self

    def send(self, readings):
        expected = self._taken() + len(readings)
        for name, moment, value in readings:
            self.peer.publish(f"sensors/{name}", {"time": moment, "value": value}, wait=False)
        wait_for(lambda: self._taken() >= expected, what="the readings to be stored")

    def rest(self):
        self.daemon.wait_for_rest()

    def kill(self):
        self.rest()
        self.daemon.kill()
        self.daemon.start()

    def reload(self, config):
        self._write(config)
        assert self.daemon.request("POST", "/api/reload", "{}")[0] == 200

    def act(self, kind, **fields):
        self.daemon.act(kind, **fields)
        return self.audit()[0]["id"]

    def levels(self, alarm="limit"):
        """Once the API, the metrics, the page and the broker's retained states all agree."""
        self.rest()
        wait_for(
            lambda: len({json.dumps(view) for view in self._views(alarm)}) == 1, what="the views to agree"
        )
        return self._views(alarm)[0]

    def counts(self):
        return self.daemon.get("status")["alarms"]

    def idle(self):
        idle = [key[1] for key in self.daemon.metrics() if key[0] == "stillmark_rule_idle"]
        assert ("typo" in self.daemon.request("GET", "/page/site")[1].decode()) == bool(idle)
        return idle

    def history(self, name):
        rows = self.daemon.get(f"history?channel={name}")["estimates"]
        return [(datetime.fromisoformat(row["time"]).timestamp(), row["value"]) for row in rows]

    def alarm_events(self):
        """Once the webhook has had those that the broker has, in each alarm's order."""

        def by_alarm(events):
            alarms = {event["id"]: event for event in events if event["kind"] == "alarm"}
            return sorted(alarms.values(), key=lambda event: (event["channel"], event["name"]))

        wait_for(lambda: by_alarm(self.hook.accepted) == by_alarm(self.peer.events()), what="the webhook")
        return self.peer.events("alarm")

    def exported(self):
        stillmark("export", "--data", self.daemon.data, "--out", self.daemon.folder)
        return (self.daemon.folder / "events.jsonl").read_text().splitlines()

    def audit(self):
        return self.daemon.get("actions")

    def _write(self, config):
        self.daemon.config.write_text(f'webhook.url = "{self.hook.url}"\n{config}')

    def _taken(self):
        status = self.daemon.get("status")
        return status["readings"] + status["rejects"]

    def _views(self, alarm):
        metrics = self.daemon.metrics()
        pages = [
            json.loads(self.daemon.request("GET", f"/page/channel?channel={name}")[1]) for name in CHANNELS
        ]
        listings = (
            self.daemon.get("alarms"),
            self.peer.under("stillmark/alarm/"),
            [a for page in pages for a in page["attention"]["alarms"]],
        )
        views = [
            {state["channel"]: state["level"] for state in states if state["name"] == alarm}
            for states in listings
        ]
        views.append(
            {name: LEVELS[int(metrics.get(("stillmark_alarm_level", alarm, name), 0))] for name in CHANNELS}
        )
        return [{name: view.get(name, "normal") for name in CHANNELS} for view in views]


@pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)
@pytest.mark.parametrize("seed", [0])
def test_on_mqtt_the_webhook_the_api_the_metrics_and_the_page(daemon, peer, hook, seed):
    story = Story(seed, int(time.time()), steps=40)
    story.tell(OnDaemon(daemon, peer, hook).start(story.config))
