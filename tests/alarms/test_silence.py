"""Sensors that fall silent or stick, live and in a replay."""

import json

import numpy as np
import pytest

from stillmark.times import SECOND
from tests.alarms.helpers import HOUR, live
from tests.pipeline.bench import noise, replayed, series

DAY = 24 * HOUR
HOURS = np.arange(70 * 24)
BY_DAY, WEEKDAYS = HOURS % 24 < 10, HOURS // 24 % 7 < 5


def test_silence_counts_only_while_listening_and_survives_restarts(open_bench):
    bench = open_bench()
    for i in range(6):
        bench.send(series("a", [i], i))
        bench.wait(600)
    bench.wait(1e6, listening=False)
    for _ in range(3):
        assert bench.levels("stale") == []
        bench.restart()
        bench.publish("sensors/a", "5.0", retained=True)
        bench.wait(600)
    bench.restart()
    bench.wait(600)
    assert [event["cause"] for event in bench.sent("stale")] == ["silent"]
    bench.send(series("a", [6], 20))
    assert bench.levels("stale") == ["warning", "normal"]


def test_never_seen_and_all_invalid(open_bench):
    bench = open_bench(
        '[[channels]]\nmatch = "ghost"\n[[channels]]\nmatch = "#"\nstale_after = "1h"\nsentinels = [-1]'
    )
    bench.send(series("a", [1, 2]))
    bench.wait(1800)
    bench.send(series("a", [-1], 2))
    bench.wait(1900)
    assert {event["channel"]: event["cause"] for event in bench.sent("stale")} == {
        "ghost": "never_seen",
        "a": "invalid",
    }
    bench.act("retire", channel="ghost")
    bench.wait(1)
    assert bench.states["ghost/stale"]["level"] == "normal"


def test_a_logger_that_uploads_once_a_day_is_learned(open_bench):
    bench = open_bench()
    for day in range(8):
        bench.send(series("a", noise(144, day), 144 * day))
        before = len(bench.levels("stale"))
        for _ in range(24):
            bench.wait(3600)
    assert len(bench.levels("stale")) == before
    bench.wait(3 * 86400)
    assert bench.levels("stale")[-1] == "warning"


def test_a_dry_rain_gauge_and_a_constant_derived_channel_are_not_stuck(open_bench):
    bench = open_bench(
        'channels = [{ match = "rain", kind = "rain" }]\nderived = [{ name = "d", expression = "0 * {a}" }]'
    )
    bench.send(series("rain", [0] * 500, interval=3600) + series("a", noise(500), interval=3600))
    assert (len(bench.history("d")), bench.levels("stuck")) == (500, [])


def test_a_stuck_sensor_is_an_alarm(open_bench):
    bench = open_bench()
    bench.send(series("a", [*noise(300), *[0.25] * 200, *noise(50, 1)]))
    assert bench.levels("stuck") == ["warning", "normal"]


@pytest.mark.parametrize(
    ("gaps", "holes"),
    [
        ([1] * 50 + [3] + [1] * 50 + [500] + [1] * 50 + [500] + [1] * 50 + [9, 1], 3),
        (([1] * 59 + [85]) * 30, 3),  # by day only: three nights teach it
        ([1, 1, 1, 1, 3] * 40, 0),
    ],
)
def test_replay_shows_the_silences(tmp_path, gaps, holes):
    readings = [
        ("a", 600 * int(tick), value) for tick, value in zip(np.cumsum(gaps), noise(len(gaps)), strict=True)
    ]
    events = map(json.loads, replayed(tmp_path, readings)[1])
    stale = [event["level"] for event in events if event.get("name") == "stale" and event["channel"] == "a"]
    assert stale == ["warning", "normal"] * holes


def without(days, hours=HOURS):
    """Three days are lost from each."""
    return hours[~np.isin(hours // 24, np.add.outer(days, range(3)))]


def holes_found(folder, times):
    readings = [("a", int(time), value) for time, value in zip(times, noise(len(times)), strict=True)]
    return sum(json.loads(line)["kind"] == "stale" for line in replayed(folder, readings)[1])


@pytest.mark.parametrize("days", [[5, 13, 19, 30, 38, 47, 55], range(5, 60, 8), range(5, 33, 4)])
def test_outages_never_become_usual(tmp_path, days):
    assert holes_found(tmp_path, HOUR * without(days)) == 7


@pytest.mark.parametrize(
    ("times", "holes"),
    [
        (HOUR * HOURS[WEEKDAYS], 3),
        (HOUR * HOURS[BY_DAY & WEEKDAYS], 3 + 3),
        (HOUR * without([10, 18, 24, 35, 43, 52, 60], HOURS[BY_DAY]), 3 + 7),
        (np.add.outer(HOUR * HOURS[:200], range(5)).ravel(), 3),
        (HOUR * np.append(HOURS[:200], HOURS[200::24]), 3),
        (600 * np.flatnonzero(np.arange(2000) % 144 > 12), 3),
    ],
    ids=["weekends", "working hours", "nights and outages", "bursts", "slowed", "short nights"],
)
def test_a_schedule_is_usual_after_three_of_its_pauses(tmp_path, times, holes):
    assert holes_found(tmp_path, times) == holes


def test_links_that_keep_failing_are_stale_each_time_though_no_reading_is_lost(open_bench):
    bench = open_bench()
    for spell in (12, 5, 9, 6, 14, 5, 8):
        live(bench, noise(spell), interval=6 * HOUR)
        bench.wait(3 * DAY)
        bench.restart()
        now = bench.now // SECOND
        bench.send([("a", now - 6 * HOUR * k, value) for k, value in enumerate(noise(12))])
    assert bench.levels("stale") == ["warning", "normal"] * 7


@pytest.mark.parametrize("rounds", [1, 4])
def test_a_weekly_reading_by_hand_is_stale_in_its_fourth_week(open_bench, rounds):
    bench = open_bench('[[channels]]\nmatch = "a"\nkind = "manual"')
    for _ in range(5):
        live(bench, noise(rounds), interval=60)
        bench.wait(7 * DAY)
    bench.wait(17 * DAY)
    assert bench.levels("stale") == []
    bench.wait(DAY)
    assert bench.levels("stale") == ["warning"]


@pytest.mark.parametrize(("dry", "levels"), [([0] * 6, ["warning"]), ([], [])])
def test_a_rain_gauge_is_missed_if_it_reports_when_dry(open_bench, dry, levels):
    bench = open_bench('[[channels]]\nmatch = "a"\nkind = "rain"')
    live(bench, dry)
    live(bench, [0.2] * 20, interval=60)
    bench.wait(3 * HOUR)
    assert bench.levels("stale") == []
    bench.wait(30 * DAY)
    assert bench.levels("stale") == levels


def test_an_untracked_channel_goes_stale(open_bench):
    bench = open_bench('[[channels]]\nmatch = "a"\ntrack = false')
    live(bench, noise(6))
    bench.wait(4 * HOUR)
    assert bench.levels("stale") == ["warning"]


def test_what_is_derived_from_readings_by_hand_waits_for_them(open_bench):
    bench = open_bench(
        'channels = [{ match = "a", kind = "manual" }]\nderived = [{ name = "d", expression = "2 * {a}" }]'
    )
    live(bench, noise(5), interval=30 * DAY)
    assert bench.levels("stale") == []


def test_a_silence_that_the_last_release_was_timing_runs_on(open_bench):
    bench = open_bench()
    live(bench, noise(6))
    row = [1000.0, 2 * HOUR, -np.inf, *[2 * HOUR] * 3, 0, 0, 0]
    bench.commit(lambda: bench.store.memory.update(silence=(1000.0 + 6 * HOUR, np.array(row).tobytes())))
    bench.restart()
    bench.wait(0.9 * HOUR)
    assert bench.levels("stale") == []
    bench.wait(0.2 * HOUR)
    assert bench.levels("stale") == ["warning"]
