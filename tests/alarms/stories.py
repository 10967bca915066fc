"""Seeded stories of a site: readings in any order, wrong clocks, edits, actions and kills.

A story keeps its own plain account of what must hold, and checks the six promises against it after every step.
It runs on any `site` with the methods of `test_properties.OnBench`.
"""

import json
import random
from collections import defaultdict
from itertools import pairwise

from stillmark.config.alarms import LEVELS
from stillmark.times import SECOND, iso

CHANNELS = {"hourly": (3600, 3), "daily": (86400, 2), "untracked": (3600, 2)}
"""Each one's interval, and the readings in a row by which it must raise."""
HISTORY, ZERO = 60, 1000.0
CONFIG = """
[[channels]]
match = "+"
stale_after = "999d"
valid_range = [-1e6, {rebuilds}e6]
[[channels]]
match = "untracked"
track = false
[[alarms]]
name = "limit"
match = "+"
quantity = "displacement"
watch = {limits[0]}
warning = {limits[1]}
critical = {limits[2]}
[[alarms]]
name = "typo"
match = "{typo}"
quantity = "value"
critical = 1e5
"""


class Story:
    def __init__(self, seed, now, steps):
        self.chance, self.steps, self.now = random.Random(seed), steps, now
        self.limits, self.rebuilds, self.typo = (20, 40, 80), 1, "+/x"
        self.next = {
            name: now - interval * (HISTORY + 4 * steps + 1) for name, (interval, _) in CHANNELS.items()
        }
        self.truth, self.sent, self.held = dict.fromkeys(CHANNELS, 0.0), defaultdict(dict), []
        self.retired, self.shelved, self.misdated, self.edits = {}, set(), set(), 0

    @property
    def config(self):
        return CONFIG.format(rebuilds=self.rebuilds, limits=self.limits, typo=self.typo)

    def tell(self, site):
        self.site = site
        site.send([self._reading(name, 0.0 if i < 3 else None) for i in range(HISTORY) for name in CHANNELS])
        site.rest()
        steps = [self._read] * 12 + [self._back_fill, self._misdate, self._misdate, self._edit_limits]
        steps += [self._rebuild, site.kill, self._shelve, self._retire]
        for _ in range(self.steps):
            before, step = site.levels(), self.chance.choice(steps)
            step()
            self._check(before, step.__name__)
        while self.held:
            self._back_fill()
        site.rest()
        self._check(site.levels(), "rest")
        self._check_the_record()

    def _reading(self, name, noise=None):
        time, self.next[name] = self.next[name], self.next[name] + CHANNELS[name][0]
        value = ZERO + self.truth[name] + (self.chance.uniform(-1, 1) if noise is None else noise)
        self.sent[name][time] = value
        return name, time, value

    def _read(self):
        name, chance = self.chance.choice(list(CHANNELS)), self.chance
        if chance.random() < 0.4:
            self.truth[name] = chance.choice([0, 0, 0, 30, 60, 150, 700, -60])
        reading = self._reading(name, chance.choice([None] * 9 + [chance.choice([-300, 300])]))
        if chance.random() < 0.1:
            self.held.append(reading)
        else:
            self.site.send([reading])

    def _back_fill(self):
        name = self.chance.choice(list(CHANNELS))
        old = name, min(self.sent[name]) + 4 * CHANNELS[name][0] + self.chance.randrange(1, 3000), ZERO
        reading = self.held.pop(self.chance.randrange(len(self.held))) if self.held else old
        self.sent[reading[0]][reading[1]] = reading[2]
        self.site.send([reading])
        if reading is not old:
            self.site.rest()

    def _misdate(self):
        name, chance = self.chance.choice(list(CHANNELS)), self.chance
        time = chance.choice([0, 946_684_800, self.now + 7200, self.now + 10**7]) + chance.randrange(50_000)
        self.site.send([(name, time, ZERO + chance.choice([0, self.truth[name]]) + chance.random())])
        assert name in self.retired or self.site.levels("clock")[name] == "warning"

    def _edit_limits(self):
        self.limits = self.chance.choice(
            [limits for limits in [(20, 40, 80), (10, 50, 400), (45, 100, 200)] if limits != self.limits]
        )
        self.typo = self.chance.choice(["+/x", "+"])
        self._reload()

    def _rebuild(self):
        self.rebuilds += 1
        self._reload()

    def _reload(self):
        self.edits += 1
        self.site.reload(self.config)

    def _shelve(self):
        name = self.chance.choice(list(CHANNELS))
        if name in self.shelved:
            self.site.act("unshelve", channel=name, alarm="limit")
        else:
            self.site.act("shelve", channel=name, alarm="limit", end=iso((self.now + 86400) * SECOND))
        self.shelved ^= {name}

    def _retire(self):
        name = self.chance.choice(list(CHANNELS))
        if name in self.retired:
            self.site.act("undo", action=self.retired.pop(name))
            self.site.rest()
        else:
            self.retired[name] = self.site.act("retire", channel=name)

    def _reached(self, value):
        """Signed. The default baseline is one of the first three readings, which have no noise."""
        return (1 if value > ZERO else -1) * sum(abs(value - ZERO) >= limit for limit in self.limits)

    def _check(self, before, step):
        if step == "_edit_limits":
            self.site.rest()
        levels = self.site.levels()
        for name, (_, needed) in CHANNELS.items():
            level, earlier, where = LEVELS.index(levels[name]), LEVELS.index(before[name]), (name, step)
            arrived = sorted(item for item in self.sent[name].items() if (name, *item) not in self.held)
            last = [self._reached(value) for _, value in arrived[-needed:]]
            if name in self.retired:
                assert level == 0, where
                continue
            assert level >= (min(map(abs, last)) if min(last) * max(last) > 0 else 0), where
            assert level >= min(earlier, abs(last[-1])), where
            if step in ("_misdate", "_shelve"):
                assert level >= earlier or self.site.was_behind, where
        counted = [level for name, level in levels.items() if name not in self.shelved]
        assert self.site.counts()["critical"] == counted.count("critical"), step
        assert self.site.idle() == (["typo"] if self.typo != "+" else []), step

    def _check_the_record(self):
        site, chains = self.site, defaultdict(list)
        for name in CHANNELS:
            assert site.history(name) == sorted(self.sent[name].items())
        for event in site.alarm_events():
            chains[event["channel"], event["name"]].append(event)
        for (name, alarm), chain in chains.items():
            assert all(b["previous"] == a["level"] for a, b in pairwise([{"level": "normal"}, *chain]))
            assert name in self.shelved or chain[-1]["level"] == site.levels(alarm)[name]
        exported = [event for event in map(json.loads, site.exported()) if event["kind"] == "alarm"]
        assert exported == sorted(site.alarm_events(), key=lambda event: event["channel"])
        assert sum(action["kind"] == "settings" for action in site.audit()) == self.edits
