"""Promises 1 and 2 on what is made of two stations, each with a clock of its own."""

import random
from math import sin

import pytest

from stillmark.times import SECOND, iso
from tests.alarms.helpers import HOUR, rule, told
from tests.pipeline.bench import NOW

SITE = """
points = [{ name = "point", components = ["a", "b"] }]
derived = [{ name = "gap", expression = "{a} - {b}" }, { name = "half", expression = "{gap} / 2 + {a} / 2 - {b} / 2" }]
"""


class Stations:
    """They report two seconds apart. Both feel a `load`, which cancels only between readings of one time."""

    def __init__(self, bench, chance, interval=HOUR, load=0):
        self.bench, self.chance, self.interval, self.load = bench, chance, interval, load
        self.order, self.cycle = chance.sample("ab", 2), 0
        self.moved, self.error = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        bench.send([self.read(name, cycle) for cycle in range(-60, 1) for name in "ab"])
        bench.set_clock(0)
        self.wait(4)

    def read(self, name, cycle):
        value = self.load * sin(cycle / 6) + self.moved[name] + self.chance.gauss(0, 1)
        return name, NOW + self.interval * cycle + int(self.error[name]), value

    def wait(self, seconds):
        self.bench.steady += seconds
        self.bench.wait(seconds)

    def run(self, cycles, kills=0.0, upload=lambda name, cycle: [cycle]):
        for _ in range(cycles):
            self.cycle += 1
            self.wait(self.interval - 4)
            if self.chance.random() < kills:
                self.bench.restart()
            for name in self.order:
                self.wait(2)
                if readings := [self.read(name, cycle) for cycle in upload(name, self.cycle)]:
                    self.bench.send(readings, settle=False)
            self.bench.settle()


@pytest.mark.parametrize("seed", range(40))
def test_a_step_raises_by_its_third_reading_and_nothing_raises_before_it(open_bench, seed):
    chance = random.Random(seed)
    match, interval = chance.choice(["gap", "gap", "half", "point"]), chance.choice([60, 600, HOUR])
    error = -interval * chance.choice([0.7, 1, 1.4, 2, 2.6, 4, 7.3, 12, 9000.5])
    load = 100 * (match != "point" and -error > 600)
    bench = open_bench(SITE + rule("displacement", "critical = 50", match=match))
    site, kills = Stations(bench, chance, interval, load), chance.choice([0, 0, 0.3])
    site.run(3)
    site.error[chance.choice("ab")] = error
    site.run(chance.randrange(3, 12), kills)
    bench.set_clock(chance.choice([0, 0, 3 * HOUR, -3 * HOUR, 400 * 86400, 86400 - NOW]))
    site.run(chance.randrange(1, 12), kills)
    assert told(bench) == []
    site.moved[chance.choice("ab")] = 80
    site.run(3, kills)
    assert bench.levels("limit") == ["critical"]


@pytest.mark.parametrize("hours", [0.7, 1.4, 2, 2.6])
def test_the_first_readings_of_a_clock_that_is_set_back_count_too(open_bench, hours):
    bench = open_bench(SITE + rule("displacement", match="gap"))
    site = Stations(bench, random.Random(0))
    site.run(3)
    site.error["b"], site.moved["b"] = -hours * HOUR, 80
    site.run(3)
    assert bench.levels("limit") == ["critical"]


def test_a_clock_may_go_from_one_wrong_time_to_another(open_bench):
    bench = open_bench(SITE + rule("displacement", match="gap"))
    site = Stations(bench, random.Random(0), load=100)
    for hours, moved, cycles in [(300, 0, 9), (-4, 0, 9), (-4, 80, 3)]:
        assert told(bench) == []
        site.error["b"], site.moved["a"] = hours * HOUR, moved
        site.run(cycles)
    assert told(bench) == [("critical", "misdated")]


@pytest.mark.parametrize("hours", [0.7, 7.3])
def test_a_rate_raises_as_soon_as_with_right_clocks(open_bench, hours):
    waits = []
    for error in (0, -hours * HOUR):
        bench = open_bench(SITE + rule("rate", "critical = 20", match="gap"))
        site = Stations(bench, random.Random(0), load=100)
        site.error["b"] = error
        site.run(30)
        while not told(bench) and site.cycle < 70:
            site.moved["b"] += 2
            site.run(1)
        waits.append(site.cycle - 30)
    assert 0 < waits[1] <= waits[0] < 40


@pytest.mark.parametrize(("interval", "levels"), [(60, ["critical", "normal"]), (HOUR, ["critical"])])
def test_an_alarm_is_held_only_while_clock_is_raised(open_bench, interval, levels):
    bench = open_bench(SITE + rule("displacement", match="gap"))
    site = Stations(bench, random.Random(0), interval)
    for error, moved, cycles in [(-2.6, 0, 9), (-2.6, 80, 9), (-2.6, 0, 20)]:
        site.error["b"], site.moved["a"] = error * interval, moved
        site.run(cycles)
    assert (bench.levels("limit"), bench.levels("clock")) == (levels, ["warning"] * (interval == HOUR))
    site.error["b"] = 0
    site.run(9)
    assert bench.levels("limit") == ["critical", "normal"]
    assert bench.levels("clock") == ["warning", "normal"] * (interval == HOUR)


def test_a_rate_alarm_clears_while_a_clock_is_minutes_behind(open_bench):
    bench = open_bench(SITE + rule("rate", "critical = 1200", match="gap"))
    site = Stations(bench, random.Random(0), 60)
    site.error["b"] = -156
    for speed in [0] * 10 + [3] * 25 + [0] * 60:
        site.moved["a"] += speed
        site.run(1)
    assert bench.levels("limit") == ["critical", "normal"]


def test_maintenance_while_a_clock_is_set_back_hides_no_later_step(open_bench):
    bench = open_bench(SITE + rule("displacement", match="gap"))
    site = Stations(bench, random.Random(0))
    site.error["b"] = -4 * HOUR
    site.run(12)
    bench.act("maintenance", channel="gap", start=iso(bench.now), end=iso(bench.now + 2 * HOUR * SECOND))
    site.run(16)
    site.moved["a"] = 80
    site.run(3)
    assert told(bench) == [("critical", "misdated")]


def test_an_alarm_clears_if_both_share_the_clock_that_is_set_back(open_bench):
    bench = open_bench(SITE + rule("displacement", match="gap"))
    site = Stations(bench, random.Random(0), load=100)
    site.error = dict.fromkeys("ab", -4.3 * HOUR)
    for moved, cycles in [(0, 12), (80, 3), (0, 12)]:
        site.moved["a"] = moved
        site.run(cycles)
    assert told(bench) == [("critical", None), ("normal", None)]


UPLOADS = {
    "hours late": lambda cycle: [cycle - 5] * (cycle > 5),
    "later and later": lambda cycle: [cycle // 2] * (cycle % 2 == 0),
    "in batches": lambda cycle: range(cycle - 5, cycle + 1) if cycle % 6 == 0 else [],
    "in late batches": lambda cycle: range(cycle - 8, cycle - 2) if cycle % 6 == 3 and cycle > 3 else [],
}


@pytest.mark.parametrize("upload", UPLOADS)
def test_a_late_upload_is_no_wrong_clock(open_bench, upload):
    bench = open_bench(SITE + rule("displacement", match="gap"))
    site = Stations(bench, random.Random(0), load=100)
    site.run(40, 0.2, lambda name, cycle: UPLOADS[upload](cycle) if name == "b" else [cycle])
    assert bench.history("gap")["time"][-1] >= (NOW + 20 * HOUR) * SECOND
    assert told(bench) == told(bench, "clock") == []


def test_a_reading_taken_early_on_an_unsteady_link_is_no_wrong_clock(open_bench):
    bench = open_bench(SITE + rule("displacement", "critical = 8", match="gap"))
    site, now = Stations(bench, random.Random(0), load=100), 0
    delays = {hour: 0.3 * (hour % 2) for hour in range(1, 17)} | {hour + 0.3: 0.7 for hour in range(16, 26)}
    messages = [(hour + delay * (name == "b"), hour, name) for hour, delay in delays.items() for name in "ab"]
    for arrival, hour, name in sorted(messages):
        site.wait((arrival - now) * HOUR + 1)
        _, time, value = site.read(name, hour)
        bench.send([(name, int(time), value)])
        now = arrival
    assert told(bench) == told(bench, "clock") == []
