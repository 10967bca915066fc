"""A daemon, a station and two listeners; and afterwards, the audit of what each of them holds."""

import csv
import json
import random
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import pairwise

from stillmark.service.sinks.webhook import Webhook
from stillmark.times import SECOND, iso
from tests.benchmarks.faults.forked import ForkedDaemon, command
from tests.benchmarks.faults.network import Receiver
from tests.benchmarks.faults.station import CONFIG, COUNTER, PUNCTUAL, TARDY, Station
from tests.service.rig import Peer, wait_for

ANNOUNCED = ("alarm", "exceedance")
BARE_TWICE = "bare numbers applied twice"
"""No client can prevent it if a break swallows the acknowledgement and the broker renumbers, as rumqttd does."""


@dataclass
class Outcome:
    what: str
    readings: int = 0
    events: int = 0
    faults: dict[str, list] = field(default_factory=dict)
    """Each broken promise, with its instances."""

    def check(self, promise, instances):
        if instances := list(instances):
            self.faults[promise] = instances


class Trial(ExitStack):
    def __init__(self, broker, folder, seed, url=None):
        super().__init__()
        self.folder, self.chance = folder, random.Random(seed)
        self.peer = self.enter_context(Peer(broker.port))
        self.receiver = self.enter_context(Receiver(seed))
        self.daemon = self.enter_context(ForkedDaemon(folder, url or broker.url))
        self.station = Station(self.peer, seed)
        self.callback(self.station.stop)
        self.configure()

    def configure(self, unreached=1000, stale_after="1h", keepalive="20s"):
        connections = f'[mqtt]\nkeepalive = "{keepalive}"\n[webhook]\nurl = "{self.receiver.url}"\n'
        self.daemon.config.write_text(
            connections + CONFIG.format(unreached=unreached, stale_after=stale_after)
        )

    def begin(self):
        self.daemon.start()
        self.station.start()

    def settle(self):
        """Until every estimate is heard. If some never are, the audit says which."""
        with suppress(AssertionError):
            sent = len(self.station.readings) + self.station.rounds
            wait_for(lambda: len(self.peer.heard) >= sent and not self._unheard(), 40)
        self.daemon.wait_for_rest()

    def audit(self, what):
        self.station.finish()
        self.settle()
        self.daemon.stop()
        self.peer.publish("stillmark/last", "{}")
        wait_for(lambda: self.peer.under("stillmark/last"), what="the listener to hear the rest")
        exported, replayed = self._export(), self._replay()
        outcome = Outcome(what, len(self._sent()), len(self.peer.events()))
        stored = Counter(map(_identity, _rows(exported)))
        outcome.check("readings lost", self._sent() - stored.keys())
        twice = [reading for reading, count in stored.items() if count > 1]
        outcome.check("readings applied twice", (reading for reading in twice if reading[0] != COUNTER))
        outcome.check(BARE_TWICE, (reading for reading in twice if reading[0] == COUNTER))
        outcome.check("estimates never published", self._unheard())
        timed = [row for row in _rows(exported) if row["channel"] != COUNTER]
        pairs = zip(timed, _rows(replayed), strict=False)
        outcome.check("estimates unlike a replay's", (ours for ours, theirs in pairs if ours != theirs))
        self._audit_events(outcome, _events(exported), _events(replayed))
        return outcome

    def _audit_events(self, outcome, stored, expected):
        heard, posted = self.peer.events(), self.receiver.accepted
        recomputed = ([e for e in some if e["kind"] not in ANNOUNCED] for some in (stored, expected))
        outcome.check("stored events unlike a replay's", _unlike(*recomputed))
        announced = (
            [e for e in some if e["kind"] in ANNOUNCED and _is_compared(e)] for some in (stored, heard)
        )
        outcome.check("stored alarms unlike those heard", _unlike(*announced))
        punctual = [[event for event in some if event["channel"] in PUNCTUAL] for some in (heard, expected)]
        outcome.check("events missed or invented", _unlike(*punctual))
        # A late reading can move the moment at which a step is decided, but not the number of steps.
        counts = [Counter(map(_gist, _steps_and_alarms(some))) for some in (heard, expected)]
        outcome.check("steps or alarms told twice", counts[0] - counts[1])
        outcome.check("steps or alarms never told", counts[1] - counts[0])
        outcome.check("alarms that skip or repeat a level", _broken_chains(heard))

        bodies, ids = defaultdict(set), defaultdict(set)
        for event in (*self.peer.under("stillmark/event/"), *(event for _, event in posted)):
            bodies[event["id"]].add(json.dumps(event))
            ids[*_gist(event), event.get("onset", event["time"])].add(event["id"])
        outcome.check("events given a second id", (event for event, its in ids.items() if len(its) > 1))
        outcome.check("ids given to two events", (its for its in bodies.values() if len(its) > 1))
        kinds = set(Webhook.model_fields["kinds"].default) - {"exceedance"}  # the next reading is due soon
        due = {event["id"] for event in heard if event["kind"] in kinds}
        outcome.check("events that missed the webhook or the broker", due ^ {key for key, _ in posted})

    def _sent(self):
        timed = {(channel, iso(time * SECOND), value) for time, channel, value in self.station.readings}
        return timed | {(COUNTER, "", float(number)) for number in range(self.station.rounds)}

    def _unheard(self):
        return self._sent() - set(map(_identity, self.peer.estimates()))

    def _export(self):
        out = self.folder / "exported"
        command(self.folder / "printed", "export", "--data", self.daemon.data, "--out", out)
        return out

    def _replay(self):
        table, out = self.folder / "readings.csv", self.folder / "replayed"
        rows = (f"{time},{channel},{value!r}\n" for time, channel, value in self.station.readings)
        table.write_text("time,channel,value\n" + "".join(rows))
        command(self.folder / "printed", "replay", table, "--out", out, "--config", self.daemon.config)
        return out


def _rows(folder):
    return list(csv.DictReader((folder / "estimates.csv").read_text().splitlines()))


def _events(folder):
    return list(filter(_is_compared, map(json.loads, (folder / "events.jsonl").read_text().splitlines())))


def _is_compared(event):
    """Beside the counter, which is stamped today, the other channels' records end in silence."""
    return event["channel"] != COUNTER and "stale" not in (event["kind"], event.get("name"))


def _identity(estimate):
    channel = estimate["channel"]
    return channel, "" if channel == COUNTER else estimate["time"], float(estimate["value"])


def _unlike(ours, theirs):
    return sorted(set(map(json.dumps, ours)) ^ set(map(json.dumps, theirs)))


def _gist(event):
    return event["channel"], event["kind"], event.get("name"), event.get("level")


def _steps_and_alarms(events):
    return (event for event in events if event["channel"] in TARDY and event["kind"] in ("jump", "alarm"))


def _broken_chains(events):
    chains = defaultdict(list)
    for event in events:
        if event["kind"] == "alarm":
            chains[event["channel"], event["name"]].append(event)
    for chain in chains.values():
        steps = pairwise([{"level": "normal"}, *chain])
        yield from (event for before, event in steps if event["previous"] != before["level"])
