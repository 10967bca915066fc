"""Limits and silence, as the daemon announces them."""

import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.times import SECOND, iso
from tests.pipeline.bench import at, noise, series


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


KIND = '[[channels]]\nmatch = "{}"\nkind = "{}"\n'
DERIVED = 'derived = [{ name = "a", expression = "{l} - {r}" }]\n'


@pytest.mark.parametrize("quantity", ["value", "estimate"])
@pytest.mark.parametrize(
    ("site", "limits", "levels"),
    [
        (KIND.format("a", "tilt"), "warning = 6", ["warning"]),
        (DERIVED + KIND.format("l", "prism"), "warning = 6", ["warning"]),
        (KIND.format("a", "tilt"), "warning = 6\nwarning_low = -12", []),
        (KIND.format("a", "tilt") + "signed = false\n", "warning = 6", []),
        (KIND.format("a", "prism"), "warning = -5", []),
        (KIND.format("a", "reservoir_level"), "warning = 6", []),
        (DERIVED, "warning = 6", []),
        ("", "warning = 6", []),
    ],
)
def test_a_limit_on_a_signed_channel_holds_in_both_directions(open_bench, quantity, site, limits, levels):
    bench, values = open_bench(site + rule(quantity, limits)), 0.1 * noise(30) - 9
    bench.send(series("l", values) + series("r", [0] * 30) if "derived" in site else series("a", values))
    assert bench.levels("limit") == levels
    assert bench.monitor.idle_rules() == []


def test_a_twist_of_either_sign_raises(open_bench):
    track = 'tracks = [{ name = "t", left = "l/{0..1}", right = "r/{0..1}", reads = "mm", spacing = 3 }]\n'
    bench = open_bench(track + rule(extra="warning = 6").replace('"a"', '"t/twist/+"'))
    still = [reading for name in ("l/0", "r/0", "r/1") for reading in series(name, [0] * 30)]
    bench.send(still + series("l/1", [0] * 20 + [-9] * 10))
    assert [(event["level"], event["limit"]) for event in bench.sent("alarm")] == [("warning", -6)]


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
