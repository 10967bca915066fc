"""A monitor on a real store, with made-up clocks and no network."""

import json
import tomllib
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from stillmark.config.settings import Settings
from stillmark.errors import InputError
from stillmark.pipeline.announcing.records import unpack
from stillmark.pipeline.audit.actions import Request
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.output.export import write_results
from stillmark.pipeline.replay.parts import Replay
from stillmark.pipeline.requests.operations import perform
from stillmark.pipeline.results import stored_results
from stillmark.readings import Batch, Message
from stillmark.service.worker import _refusable
from stillmark.store.outbox import ESTIMATES, EVENTS
from stillmark.store.store import Store
from stillmark.times import SECOND, iso

START, NOW = 1_700_000_000, 1_800_000_000


def at(index, interval=600):
    return iso((START + interval * index) * SECOND)


def series(channel, values, first=0, interval=600):
    return [(channel, START + interval * i, float(value)) for i, value in enumerate(values, first)]


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def settings_from(config):
    return Settings.model_validate(tomllib.loads(config))


class Bench:
    """`estimates`, `events` and `states` hold all that was put in the outbox."""

    def __init__(self, folder, config="", stopwatch=None):
        self.folder, self.config, self.now, self.steady = Path(folder), config, NOW * SECOND, 0.0
        self.estimates, self.events, self.states, self.rejects = [], [], {}, []
        self._open, self.stopwatch = ExitStack(), stopwatch
        self.restart()

    def restart(self, config=None):
        """As after a kill: nothing is saved but what was committed."""
        self.close()
        self.config = self.config if config is None else config
        self.store = self._open.enter_context(Store.writing(self.folder / "data"))
        with self.store.transaction():
            self.monitor = Monitor(self.store, settings_from(self.config), self.now, self.stopwatch)

    def close(self):
        self._open.close()

    def commit(self, work=lambda: None):
        with self.store.transaction():
            result = work()
            self.rejects += self.monitor.finish(self.steady).rejects
            self._empty_outbox()
        return result

    def publish(self, topic, payload, retained=False):
        self.now += 1
        self.commit(
            lambda: self.monitor.receive([Message(topic, payload.encode(), self.now, retained)], self.now)
        )

    def send(self, readings, size=None, settle=True):
        messages = [
            Message(f"sensors/{channel}", json.dumps({"time": time, "value": value}).encode(), self.now)
            for channel, time, value in readings
        ]
        for start in range(0, len(messages), size := size or len(messages)):
            self.commit(lambda start=start: self.monitor.receive(messages[start : start + size], self.now))
        if settle:
            self.settle()

    def settle(self):
        self.commit()
        while self.monitor.is_behind:
            self.steady += 0 if self.monitor.has_work else 3
            self.commit()

    def wait(self, seconds, listening=True):
        self.now += int(seconds * SECOND)
        self.commit(lambda: self.monitor.tick(self.now, seconds if listening else 0.0))

    def set_clock(self, seconds):
        """Ours leaps by so much."""
        for step in (0, seconds):
            self.now += int(step * SECOND)
            self.commit(lambda: self.monitor.tick(self.now, 0.0, self.steady))

    def act(self, kind, **fields):
        request = Request(kind=kind, author="tester", **fields)
        action = self.commit(
            lambda: _refusable(lambda monitor: perform(monitor, request, self.now), self.monitor)
        )
        if isinstance(action, InputError):
            raise action
        self.settle()
        return action

    def history(self, channel):
        return self.store.estimates.read(self.store.channels.ids[channel])

    def sent(self, kind):
        return [event for event in self.events if event["kind"] == kind]

    def levels(self, name):
        return [event["level"] for event in self.sent("alarm") if event["name"] == name]

    def exported(self):
        with stored_results(self.folder / "data") as results:
            write_results(results, self.folder)
        return written(self.folder)

    def _empty_outbox(self):
        for queue in (EVENTS, ESTIMATES):
            while entries := list(self.store.outbox.after(queue, 0)):
                self.store.outbox.remove([(queue, entry.id) for entry in entries])
                for _, subject, body in entries:
                    if queue == ESTIMATES:
                        rows = unpack(body)[["channel", "time", "estimate"]].tolist()
                        self.estimates += [
                            (self.store.channels.names[c], t // SECOND, e, subject) for c, t, e in rows
                        ]
                    elif subject.startswith("event/"):
                        self.events.append(json.loads(body))
                    else:
                        self.states[subject.removeprefix("alarm/")] = json.loads(body)


def written(folder):
    return [(folder / name).read_text().splitlines() for name in ("estimates.csv", "events.jsonl")]


def without_alarms(files):
    """What does not depend on the order and the time in which readings arrived."""
    estimates, events = files
    return estimates, [
        line for line in events if json.loads(line)["kind"] not in ("alarm", "exceedance", "stale")
    ]


def without_silences(files):
    """Live, silence is judged by the clock; a replay has only the holes."""
    estimates, events = files
    return estimates, [line for line in events if '"stale"' not in line]


def replayed(folder, readings, config=""):
    folder.mkdir(exist_ok=True)
    with Replay.into(folder, settings_from(config).site, 1000) as replay:
        replay.load(
            [Batch.of([(channel, time * SECOND, value, np.nan) for channel, time, value in readings])]
        )
        replay.run_whole(lambda count: None)
    return written(folder)
