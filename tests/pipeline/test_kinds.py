"""Each kind's defaults, on a record that the plain defaults get wrong."""

import numpy as np
import pytest

from stillmark.config.channels import ChannelSettings
from stillmark.config.kinds import KINDS
from tests.pipeline.bench import at, noise, series, settings_from

DAY = 86_400
MOVED = '[[alarms]]\nname = "moved"\nmatch = "a"\nquantity = "displacement"\nwarning = 1\n'


def of_kind(kind, unit=""):
    return f'[[channels]]\nmatch = "a"\nkind = "{kind}"\nunit = "{unit}"\n'


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_holds_only_valid_settings(kind):
    assert ChannelSettings(**KINDS[kind]).model_dump(exclude_unset=True).keys() == KINDS[kind].keys()


def test_rain_has_no_jumps_and_no_displacement(open_bench):
    bench, rain = open_bench(of_kind("rain")), np.tile([0.0] * 90 + [4, 6, 5, 5, 6, 4, 5, 6, 1, 0], 5)
    bench.send(series("a", rain))
    assert bench.history("a")["estimate"].tolist() == rain.tolist()
    assert np.isnan(bench.history("a")["displacement"]).all()
    assert bench.events == []


def test_rain_may_stay_dry_and_is_no_part_of_maintenance(open_bench):
    bench = open_bench(of_kind("rain"))
    bench.send(series("a", [9.0] + [0.0] * 500, interval=3600) + series("b", noise(501), interval=3600))
    action = bench.act("maintenance", channel="#", start=at(1), end=at(2))
    assert ([part["channel"] for part in action.parts], bench.sent("alarm")) == (["b"], [])


def test_a_load_gives_no_events_and_no_forecast(open_bench):
    bench, ticks = open_bench(of_kind("reservoir level")), np.arange(600)
    level = 3 * (ticks // 100 % 2) - 10 * np.log(1 - ticks / 605) + 0.01 * noise(600)
    bench.send(series("a", level) + series("plain", level))
    assert {event["channel"] for event in bench.events} == {"plain"}


@pytest.mark.parametrize(("unit", "circle"), [("gon", 400), ("deg", 360), ("rad", 2 * np.pi)])
def test_an_angle_wraps(open_bench, unit, circle):
    bench = open_bench(of_kind("angle", unit) + MOVED)
    steady = 0.001 * noise(200) + 0.499 * circle * (np.arange(200) == 100)
    bench.send(series("a", steady % circle))
    assert bench.sent("alarm") == bench.sent("jump") == []
    bench.send(series("a", (-0.01 * np.arange(200) + 0.001 * noise(200)) % circle, first=200))
    assert bench.history("a")["displacement"][-1] == pytest.approx(-1.99, abs=0.01)
    assert bench.levels("moved") == ["warning"]


def test_an_angle_needs_its_unit():
    with pytest.raises(ValueError, match="set its unit to gon"):
        settings_from(of_kind("angle"))


def test_a_manual_reading_is_slow(open_bench):
    bench = open_bench(of_kind("manual"))
    for days in (31, 28, 31, 30, 45, 92):
        bench.act("enter", channel="a", value=float(days))
        bench.wait(days * DAY)
    assert bench.levels("stale") == []
    bench.wait(30 * DAY)
    assert bench.levels("stale") == ["warning"]
