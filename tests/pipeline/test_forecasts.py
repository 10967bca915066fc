"""Forecasts with what only a whole site has: maintenance, baselines, points and groups."""

from itertools import pairwise

import numpy as np
import pytest

from stillmark.pipeline.output.views import conditions
from tests.pipeline.bench import START, at, noise, replayed, series

TICKS = np.arange(430)
FAILURE = 500


def creep(failure=FAILURE, size=100):
    return -size * np.log(1 - TICKS / failure)


def together(*channels):
    return sorted((reading for readings in channels for reading in readings), key=lambda reading: reading[1])


def assert_forecast(bench, channel, within=10):
    last = [event for event in bench.sent("forecast") if event["channel"] == channel][-1]
    assert at(FAILURE - within) < last["failure_time"] < at(FAILURE + within)
    assert not bench.sent("forecast_withdrawn")


@pytest.mark.parametrize("how", ["unmarked", "marked jump", "span", "baseline"])
def test_work_on_the_gauge_does_not_blind_the_forecast(open_bench, how):
    bench, values = open_bench(), creep() + noise(430) + 20 * (TICKS >= 200) * (how != "baseline")
    if how == "span":
        values[180:200] += 30 * noise(20, 1)
    bench.send(series("a", values[:220]))
    if how == "marked jump":
        bench.act("maintenance", channel="a", event=bench.sent("jump")[0]["id"])
    elif how == "span":
        bench.act("maintenance", channel="a", start=at(179), end=at(200))
    elif how == "baseline":
        bench.act("baseline", channel="a", start=at(210))
    bench.send(series("a", values[220:], 220))
    assert bench.sent("forecast")[0]["time"] < at(400)
    assert_forecast(bench, "a")


POINT = '[[points]]\nname = "p"\ncomponents = ["p/e", "p/n", "p/u"]\n'


def sliding_point():
    """It settles at first, by more than it then slides at right angles to that. Its east takes a knock."""
    slide, settled = creep(), -400 * np.minimum(TICKS / 20, 1)
    truths = {"e": 0.6 * slide + 25 * (TICKS >= 250), "n": -0.8 * slide, "u": settled}
    return together(*(series(f"p/{k}", v + noise(430, ord(k))) for k, v in truths.items()))


def test_a_point_is_forecast_along_its_own_direction(open_bench):
    bench = open_bench(POINT)
    bench.send(sliding_point())
    assert_forecast(bench, "p")


def test_a_silent_component_does_not_hide_a_point(open_bench):
    bench = open_bench(POINT)
    bench.send([reading for reading in sliding_point() if reading[0] != "p/u" or reading[1] < START + 60_000])
    assert_forecast(bench, "p")


GROUP = '[[groups]]\nname = "wall"\nmatch = "wall/+"\n'


def wall():
    truths = {"a": creep(), "b": creep(size=-300), "later": creep(700, 3000), "still": 0 * TICKS}
    return together(*(series(f"wall/{k}", v + noise(430, i)) for i, (k, v) in enumerate(truths.items())))


def test_a_group_names_the_members_that_agree_on_a_time(open_bench):
    bench = open_bench(GROUP)
    bench.send(wall())
    assert {event["channel"] for event in bench.sent("forecast")} == {"wall/a", "wall/b", "wall/later"}
    agreed = bench.sent("group_forecast")
    assert (agreed[-1]["channel"], agreed[-1]["members"]) == ("wall", ["wall/a", "wall/b"])
    assert at(490) < agreed[-1]["failure_time"] < at(510)
    assert all(later["time"] >= event["earliest"] for event, later in pairwise(agreed))


def test_replay_gives_the_forecasts_that_were_given_live(open_bench, tmp_path):
    bench, readings = open_bench(POINT + GROUP), together(sliding_point(), wall())
    bench.send(readings[:2100], size=7 * 50)
    bench.restart()
    bench.send(readings[2100:], size=7)
    assert bench.exported() == replayed(tmp_path / "replay", readings, POINT + GROUP)


def test_an_acceleration_stands_until_it_ends_or_its_readings_go(open_bench):
    bench, speeds = open_bench(), np.append(np.arange(200) / 10, np.zeros(200))
    readings = series("a", speeds.cumsum() + noise(400))
    bench.send(readings[:200])
    assert conditions(bench.monitor)["a"].outlook.kind == "accelerating"
    bench.act("undo", action=bench.act("exclude", channel="a", start=at(5), end=at(199)).id)
    bench.send(readings[200:])
    kinds = [event["kind"] for event in bench.events if event["kind"].startswith("accelerat")]
    assert kinds == ["accelerating", "acceleration_ended"] * 2
    assert bench.store.events.outlook("a") is None
