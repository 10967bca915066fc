"""Limits and silence, as the daemon announces them."""

import json

import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.times import SECOND, iso
from tests.pipeline.bench import at, noise, replayed, series


def rule(quantity="estimate", extra="warning = 10"):
    return f'[[alarms]]\nname = "limit"\nmatch = "a"\nquantity = "{quantity}"\n{extra}\n'


def test_one_raise_and_one_clear_across_a_kill_with_the_acknowledgement_kept(open_bench):
    bench = open_bench(rule("value", "warning = 10\npersistence = 1"))
    bench.send(series("a", [12]))
    bench.act("acknowledge", channel="a", comment="on my way")
    bench.restart()
    bench.send(series("a", [12], 1))
    assert bench.monitor.alarm_states.record("a", "limit")["acknowledged"]["comment"] == "on my way"
    bench.send(series("a", [3], 2))
    assert bench.levels("limit") == ["warning", "normal"]
    bench.send(series("a", [12], 3))
    assert bench.states["a/limit"]["acknowledged"] is None


@pytest.mark.parametrize("quantity", ["value", "estimate", "displacement", "rate", "acceleration", "jump"])
def test_one_blunder_raises_nothing_even_as_the_first_reading(open_bench, quantity):
    bench, values = open_bench(rule(quantity, "warning = 10")), noise(600, 3)
    values[[0, 100, 200, 300]] = 500, 12, -40, 1e6
    bench.send(series("a", values, interval=86400))
    assert bench.levels("limit") == []


@pytest.mark.parametrize("quantity", ["value", "estimate", "displacement"])
@pytest.mark.parametrize("seed", range(3))
def test_a_step_raises_within_three_readings_and_noise_at_the_limit_does_not_chatter(
    open_bench, quantity, seed
):
    bench = open_bench(rule(quantity, "warning = 10\ncritical = 30"))
    truth = np.repeat([0, 10, 45, 0], [300, 3000, 300, 300])
    bench.send(series("a", truth + noise(len(truth), seed) * (np.arange(len(truth)) > 2)))
    assert bench.levels("limit") == ["warning", "critical", "normal"]
    assert at(3300) <= bench.sent("alarm")[1]["time"] <= at(3302)


def test_a_limit_on_a_change_holds_in_both_directions(open_bench):
    bench = open_bench(rule("rate", "warning = 5"))
    bench.send(series("a", noise(900) - 0.1 * np.clip(np.arange(900) - 300, 0, 300)))
    assert bench.levels("limit") == ["warning", "normal"]


def test_low_limits_and_set_hysteresis(open_bench):
    bench = open_bench(rule("value", "watch_low = -1\ncritical_low = -5\nhysteresis = 2\npersistence = 2"))
    bench.send(series("a", [0, -2, 0, -2, -2, -6, -6, -4, -4, -2, -2, 0, 0, 2, 2]))
    assert [(event["level"], event["time"]) for event in bench.sent("alarm")] == [
        ("watch", at(4)),
        ("critical", at(6)),
        ("watch", at(10)),
        ("normal", at(14)),
    ]


def test_a_jump_alarm_is_held_for_a_day(open_bench):
    bench = open_bench(rule("jump"))
    bench.send(series("a", noise(700) + np.repeat([0, 7, -13], [200, 200, 300])))
    raised, cleared = bench.sent("alarm")
    assert raised["value"] == pytest.approx(-20, abs=2)
    assert np.datetime64(cleared["time"][:-1]) - np.datetime64(raised["time"][:-1]) == np.timedelta64(1, "D")


def test_a_point_moves_in_two_dimensions(open_bench):
    config = '[[points]]\nname = "a"\ncomponents = ["e", "n"]\n' + rule("displacement", "warning = 45")
    bench, moved = open_bench(config), np.arange(200) >= 100
    bench.send(
        series("e", 500 + 30 * moved + 0.1 * noise(200)) + series("n", -40 * moved + 0.1 * noise(200, 1))
    )
    assert bench.levels("limit") == ["warning"]
    assert bench.history("a")["displacement"][-1] == pytest.approx(50, abs=0.3)


def test_changed_limits_settle_the_level_without_old_alarms(open_bench):
    bench = open_bench(rule(extra="warning = 100"))
    bench.send(series("a", noise(400) + np.repeat([0, 20, 0, 20], 100)))
    for limit in (10, 100, 10):
        bench.restart(rule(extra=f"warning = {limit}"))
        bench.settle()
    bench.restart("")
    bench.settle()
    assert bench.levels("limit") == ["warning", "normal", "warning", "normal"]


def test_a_shelved_alarm_is_announced_when_the_shelf_ends(open_bench):
    bench = open_bench(rule())
    bench.send(series("a", noise(50)))
    bench.act("shelve", channel="a", alarm="limit", end=iso(bench.now + 30 * SECOND))
    bench.send(series("a", 20 + noise(50), 50))
    bench.restart()
    assert bench.levels("limit") == []
    assert bench.states["a/limit"]["level"] == "warning"
    bench.wait(31)
    assert bench.levels("limit") == ["warning"]
    assert bench.states["a/limit"]["shelved"] is None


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


def test_settings_that_go_in_a_circle_are_refused(open_bench):
    with pytest.raises(InputError, match="circle"):
        open_bench(
            '[[channels]]\nmatch = "a"\ncovariates = ["b"]\n[[channels]]\nmatch = "b"\ncovariates = ["a"]'
        )


@pytest.mark.parametrize(
    "config", [rule("residual"), rule("jump") + '[[points]]\nname = "a"\ncomponents = ["e", "n"]']
)
def test_an_alarm_that_could_never_raise_is_refused(open_bench, config):
    with pytest.raises(InputError, match="the alarm limit"):
        open_bench(config)


def test_reminders_go_on_until_someone_acknowledges(open_bench):
    bench = open_bench('remind_every = "1h"\n' + rule())
    bench.send(series("a", 20 + noise(9)))
    for _ in range(5):
        bench.wait(1800, listening=False)
        bench.restart()
    bench.act("acknowledge", channel="a")
    bench.wait(7200, listening=False)
    assert [(event["name"], event["level"]) for event in bench.sent("reminder")] == [("limit", "warning")] * 2


@pytest.mark.parametrize("quantity", ["value", "estimate"])
def test_a_record_that_begins_at_its_limit_does_not_chatter(open_bench, quantity):
    bench = open_bench(rule(quantity).replace('"a"', '"#"'))
    bench.send([reading for seed in range(30) for reading in series(f"c{seed}", 10 + noise(200, seed))])
    assert set(bench.levels("limit")) == {"warning"}


@pytest.mark.parametrize("quantity", ["value", "estimate"])
@pytest.mark.parametrize(
    "values", [[12] * 3 + [3] * 4, [3] * 5 + [12] * 3 + [3] * 4, [3] * 50 + [10] * 9 + [3] * 4]
)
def test_short_records_without_noise_raise_and_clear(open_bench, quantity, values):
    bench = open_bench(rule(quantity))
    bench.send(series("a", values))
    assert bench.levels("limit") == ["warning", "normal"]


@pytest.mark.parametrize(("quantity", "limit"), [("rate", 5), ("acceleration", 1)])
@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_collapse_raises_hours_before_it_fails(open_bench, quantity, limit, seed):
    bench, days = open_bench(rule(quantity, f"warning = {limit}")), np.arange(0, 9.5, 1 / 24)
    bench.send(series("a", -10 * np.log(1 - days / 10) + 0.3 * noise(len(days), seed), interval=3600))
    assert bench.levels("limit") == ["warning"]


def test_retiring_clears_an_alarm_and_undoing_that_raises_it_again(open_bench):
    bench = open_bench(rule())
    bench.send(series("a", [12] * 5))
    for _ in range(2):
        action = bench.act("retire", channel="a")
        bench.restart()
        assert not any(bench.monitor.alarm_states.raised.values())
        bench.act("undo", action=action.id)
    assert bench.levels("limit") == ["warning", "normal", "warning", "normal", "warning"]
    assert bench.monitor.alarm_states.raised["warning"] == 1


def test_a_channel_that_only_earlier_settings_named_is_watched_once_it_reports(open_bench):
    bench = open_bench('[[channels]]\nmatch = "a"')
    bench.restart('[[channels]]\nmatch = "#"\nstale_after = "1h"\n[[groups]]\nname = "all"\nmatch = "+"')
    bench.send(series("a", [1, 2]))
    bench.wait(4000)
    assert bench.levels("stale") == ["warning"]
    assert bench.monitor.plan.inputs("#group all") == ("a",)
