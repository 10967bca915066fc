"""Seeded stories, with a plain threshold on sums by hand as the oracle.

No alarm may be later than the threshold's. None may drop while one of the last three readings is past its limit.
"""

import random
from math import hypot

import pytest

from stillmark.config.alarms import LEVELS
from stillmark.times import SECOND, iso
from tests.alarms.helpers import HOUR, WEEK, reload, rule
from tests.pipeline.bench import NOW

SITE = """
points = [{{ name = "point", components = ["e", "n"] }}]
derived = [{{ name = "gap", expression = "{{e}} - {{n}}" }}]
strings = [{{ name = "wall", segments = ["e", "n"], reads = "incremental", length = 1 }}]
[[channels]]
match = "+"
stale_after = "999d"
valid_range = [-1e6, {rebuilds}e6]
[[channels]]
match = "gap"
kind = "displacement"
"""
QUIET, STEPS, RESTING = 30, 90, 150
"""Readings. The tracker takes such wild ground for noise, which keeps the margin to clear wide for a while."""
BY_HAND = {
    ("a/+", "value"): lambda a, e, n: max(a[-1], 0),
    ("a/+", "estimate"): lambda a, e, n: max(a[-1], 0),
    ("a/+", "displacement"): lambda a, e, n: a[-1],
    ("point", "displacement"): lambda a, e, n: hypot(e[-1], n[-1]),
    ("gap", "estimate"): lambda a, e, n: e[-1] - n[-1],
    ("wall/cumulative/0", "estimate"): lambda a, e, n: e[-1] + n[-1],
    ("wall/cumulative/0", "displacement"): lambda a, e, n: e[-1] + n[-1],
}
"""By channel and quantity: the plain number, from the sensors' readings so far. All begin at zero."""


class Ground:
    """It rests, creeps, lurches and comes back. Its sensor blunders, and drops out to zero."""

    def __init__(self, chance):
        self.chance, self.place, self.speed, self.readings = chance, 0.0, 0.0, []
        self.restless = True

    def read(self):
        chance, count = self.chance, len(self.readings)
        restless = self.restless and count >= QUIET
        if restless and chance.random() < 0.15:
            self.speed = chance.choice([0, 0, 1, -1, 6])
            self.place = chance.choice([self.place, self.place, 0, 0, 30, 60, -30, 3 * self.place])
        self.place += self.speed
        value = self.place + chance.gauss(0, 0.5) * (count >= 5)
        self.readings.append(chance.choice([value] * 12 + [0.0, value + 90]) if restless else value)
        return self.readings[-1]


class Story:
    def __init__(self, open_bench, seed):
        self.chance = chance = random.Random(seed)
        self.interval = chance.choice([600, HOUR, 24 * HOUR, WEEK])
        self.start = NOW - self.interval * (QUIET + STEPS + RESTING)
        self.grounds = {name: Ground(chance) for name in "aen"}
        self.limits, self.rebuilds, self.name = [20.5, 45.5], 1, "a/0"
        self.next_stage = QUIET + chance.randrange(STEPS)
        self.plain = {key: [] for key in BY_HAND}
        self.bench = open_bench(self.config)

    @property
    def config(self):
        since = f"since = {iso(self.time(self.next_stage) * SECOND)}"
        limits = "warning = {}\ncritical = {}\n".format(*self.limits)
        rules = (
            rule(quantity, limits + stage, name=quantity, match=match)
            for match, quantity in BY_HAND
            for stage in ("", since)
        )
        return SITE.format(rebuilds=self.rebuilds) + "".join(rules)

    def time(self, index):
        return self.start + self.interval * index

    def tell(self):
        self.read(QUIET)
        events = [self.bench.restart, self.edit_a_limit, self.rebuild, self.edit_the_past, self.rename]
        for _ in range(STEPS):
            self.check(self.read)
            if self.chance.random() < 0.3:
                self.check(self.chance.choice(events))
        for ground in self.grounds.values():
            ground.place = ground.speed = ground.restless = 0
        self.read(RESTING)
        assert not any(self.levels().values()), ("still raised", self.levels(), "", [])

    def read(self, count=1):
        readings = []
        for _ in range(count):
            time = self.time(len(self.grounds["a"].readings))
            for name, ground in self.grounds.items():
                readings.append((self.name if name == "a" else name, time, ground.read()))
            for key, by_hand in BY_HAND.items():
                self.plain[key].append(by_hand(*(ground.readings for ground in self.grounds.values())))
        self.bench.send(readings)

    def edit_a_limit(self):
        self.limits[1] += 0.001
        reload(self.bench, self.config)

    def rebuild(self):
        self.rebuilds += 1
        reload(self.bench, self.config)

    def edit_the_past(self):
        time, name = (
            iso(self.time(self.chance.randrange(8, 20)) * SECOND),
            self.chance.choice([self.name, "e"]),
        )
        self.bench.act("exclude", channel=name, start=time, end=time)

    def rename(self):
        old, self.name = self.name, f"a/{len(self.bench.monitor.actions.log) + 1}"
        self.bench.act("rename", channel=old, to=self.name)

    def levels(self):
        level = self.bench.monitor.alarm_states.level
        return {key: LEVELS.index(level(key[0].replace("a/+", self.name), key[1])) for key in BY_HAND}

    def reached(self, number):
        """Signed."""
        level = 3 if abs(number) >= self.limits[1] else 2 if abs(number) >= self.limits[0] else 0
        return level if number > 0 else -level

    def check(self, step):
        before = self.levels()
        step()
        self.bench.settle()
        needed = 2 if self.interval >= 12 * HOUR else 3
        for key, level in self.levels().items():
            last, where = (
                [*map(self.reached, self.plain[key][-3:])],
                (key, step.__name__, self.plain[key][-6:]),
            )
            if min(last[-needed:]) * max(last[-needed:]) > 0:
                assert level >= min(map(abs, last[-needed:])), ("late", *where)
            assert level >= min(before[key], max(map(abs, last))), ("dropped", *where)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_alarm_is_later_and_none_drops_without_evidence(open_bench, seed):
    Story(open_bench, seed).tell()
