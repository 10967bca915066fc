"""Limits on the rate and the acceleration."""

import json

import numpy as np
import pytest

from tests.benchmarks.accuracy import field, rates
from tests.benchmarks.accuracy.grounds import GROUNDS, HARD_GROUNDS
from tests.outside import outside
from tests.pipeline.bench import at, noise, series
from tests.service.rig import wait_for

HOURS = np.arange(1000)


def rule(limit, quantity="rate"):
    return f'[[alarms]]\nname = "speed"\nmatch = "a"\nquantity = "{quantity}"\nwarning = {limit}\n'


def levels(bench, values, interval=3600):
    bench.send(series("a", values, interval=interval))
    return bench.levels("speed")


@pytest.mark.parametrize("cycle", [0, 20])
@pytest.mark.parametrize(
    ("step", "expected"), [(8, ["warning", "normal"]), (-8, ["warning", "normal"]), (3, [])]
)
def test_a_step_counts_as_that_days_movement(open_bench, cycle, step, expected):
    values = step * (HOURS >= 900) + cycle * np.sin(HOURS * np.pi / 12) + 0.5 * noise(1000)
    bench = open_bench(rule(5).replace("warning", f'since = "{at(100, 3600)}"\nwarning'))
    assert levels(bench, values) == expected


def test_a_step_during_maintenance_is_no_movement(open_bench):
    bench, values = open_bench(rule(5)), 50 * (HOURS >= 900) + 0.5 * noise(1000)
    bench.send(series("a", values[:890], interval=3600))
    bench.act("maintenance", channel="a", start=at(899.2, 3600), end=at(899.8, 3600))
    bench.send(series("a", values[890:], 890, interval=3600))
    assert bench.levels("speed") == []


def test_a_lurch_raises_by_its_fourth_reading(open_bench):
    assert levels(open_bench(rule(100)), np.r_[noise(200), 10, 40, 150, 700]) == ["warning"]


@pytest.mark.slow
def test_a_collapse_on_a_sensors_first_day_raises_in_time(open_bench):
    seconds = np.arange(3500)  # it passes the limit with 200 s left, and the record ends with 100
    values = -50 * np.log(1 - seconds / 3600) + 0.1 * noise(3500)
    assert levels(open_bench(rule(50 / 200 * 86_400)), values, interval=1) == ["warning"]


@pytest.mark.parametrize("seed", range(10))
def test_an_acceleration_limit_raises_on_a_collapse_in_noise_of_one(open_bench, seed):
    values = -10 * np.log(1 - np.arange(228) / 240) + noise(228, seed)
    assert levels(open_bench(rule(1, "acceleration")), values) == ["warning"]


@pytest.mark.slow
def test_simulated_grounds():
    totals = rates.score(GROUNDS, seed=0)
    assert totals.gain > 3.05
    assert totals.worst_gain > 1.05
    assert totals.worst_cover > 0.88
    assert totals.late < 1
    assert totals.worst_late < 1.4
    assert totals.missed == totals.false == 0


@pytest.mark.slow
def test_harder_grounds():
    totals = rates.score(HARD_GROUNDS, seed=0)
    assert (totals.gain, totals.worst_cover, totals.late) == pytest.approx((3.33, 0.87, 0.93), rel=0.03)
    assert totals.missed == 0
    assert totals.false <= 2


def test_real_surges():
    surges = field.surges(field.read(outside("field/surges.csv")))
    assert (surges.found, surges.false) == (surges.of, 0)
    assert surges.mean_delay < 1.4
    assert surges.hidden < 0.031


def test_real_cracks_in_sunshine():
    cracks = field.cracks(field.read(outside("field/cracks.csv")))
    assert cracks.false_alarms == 0
    assert cracks.events_a_year < 20
    assert cracks.days_to_find_creep < 0.9


@pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)
def test_the_failure_of_march_2005_raises_on_its_second_day(daemon, peer):
    times, values = field.read(outside("field/surges.csv"))["toe_E5_A"]
    daemon.config.write_text(rule(50))
    daemon.start()
    for time, value in zip(times[:-5], values[:-5], strict=True):  # the failure took the last seven days
        peer.publish("sensors/a", json.dumps({"time": time, "value": value}), wait=False)
    day = np.datetime64(int(times[-6]), "s").astype(str)[:10]
    wait_for(lambda: any(alarm["time"].startswith(day) for alarm in peer.events("alarm")))
    alarm = [alarm for alarm in peer.events("alarm") if alarm["name"] == "speed"][-1]
    assert (alarm["time"][:10], alarm["level"]) == (day, "warning")
