"""`over`, `total`, `at_least` and `since`, against sums done by hand; and what `replay` says of a plan."""

import csv

import numpy as np
import pytest

from stillmark.alarms import windows
from stillmark.config.alarms import LEVELS
from stillmark.engine.records import blank_estimates
from stillmark.errors import InputError
from stillmark.times import DAY, SECOND, iso
from tests.alarms.helpers import HOUR, reload, rule, told
from tests.pipeline.bench import at, noise, replayed, series, without_silences
from tests.service.rig import stillmark

RAIN = '[[channels]]\nmatch = "a"\nkind = "rain"\n'
QUORUM = rule("value", "warning = 25\ncritical = 50\nat_least = 2", "evacuate", "pit/+")


def changes(bench, name="limit"):
    return [(event["level"], event["time"]) for event in bench.sent("alarm") if event["name"] == name]


@pytest.mark.parametrize("size", [1, 7, 500])
def test_a_total_is_the_sum_of_the_window(open_bench, tmp_path, size):
    config = RAIN + rule("total", 'over = "24h"\nwarning = 30')
    rain = np.round(np.random.default_rng(1).exponential(2, 300) * (np.arange(300) // 50 == 2), 1)
    bench, readings = open_bench(config), series("a", rain, interval=HOUR)
    bench.send(readings[:110], size)
    bench.restart()
    bench.send(readings[110:], size)
    sums = np.convolve(rain, np.ones(24))[:300]
    first, last = np.flatnonzero(sums >= 30)[[0, -1]]
    assert changes(bench) == [("warning", at(first, HOUR)), ("normal", at(last + 3, HOUR))]
    assert bench.sent("alarm")[0]["value"] == pytest.approx(sums[first])
    assert without_silences(bench.exported()) == without_silences(replayed(tmp_path / "r", readings, config))


def test_a_plain_rate_is_the_change_in_its_window(open_bench):
    bench = open_bench(rule("rate", 'over = "6h"\nwarning = 20'))
    values = 0.02 * noise(300) + np.clip(np.arange(300) - 200, 0, 30)
    bench.send(series("a", values, interval=HOUR))
    by_hand = 4 * (values[6:] - values[:-6])
    first = 6 + np.flatnonzero(by_hand >= 20)[0]
    (raised, cleared), value = changes(bench), bench.sent("alarm")[0]["value"]
    assert raised in [("warning", at(i, HOUR)) for i in (first, first + 1)]
    assert (value, cleared[0]) == (pytest.approx(by_hand[first - 6], abs=0.3), "normal")


@pytest.mark.parametrize("over", ["1h", "6h"])
@pytest.mark.parametrize("size", [1, 500])
def test_a_plain_rate_includes_a_step_but_no_blunder(open_bench, over, size):
    bench, values = open_bench(rule("rate", f'over = "{over}"\nwarning = 20')), 0.02 * noise(200)
    values[[0, 50, 100]] += 30, -30, 30
    values[150:] -= 6
    bench.send(series("a", values, interval=HOUR), size)
    assert [level for level, _ in changes(bench)] == ["warning", "normal"]
    assert at(150, HOUR) <= changes(bench)[0][1] <= at(151, HOUR)


def test_two_of_three_give_one_alarm(open_bench, tmp_path):
    bench, ticks = open_bench(QUORUM), np.arange(100)
    moves = 60 * (ticks >= 20), 30 * (ticks >= 40) + 30 * (ticks >= 60), 0 * ticks
    readings = [r for k, moved in enumerate(moves) for r in series(f"pit/{k}", moved + noise(100, k))]
    readings.sort(key=lambda reading: reading[1])
    bench.send(readings[:150], size=3)
    bench.restart()
    bench.send(readings[150:], size=3)
    assert changes(bench, "evacuate") == [("warning", at(42)), ("critical", at(62))]
    assert {(e["channel"], *e["members"]) for e in bench.sent("alarm")} == {("evacuate", "pit/0", "pit/1")}
    assert bench.exported() == replayed(tmp_path / "replay", readings, QUORUM)
    bench.act("acknowledge", channel="evacuate")
    bench.act("shelve", channel="evacuate", end=iso(bench.now + DAY))
    assert bench.states["evacuate/evacuate"]["acknowledged"]
    bench.act("retire", channel="pit/1")
    assert told(bench, "evacuate")[-1] == ("normal", "retired")


@pytest.mark.parametrize("edit", ["", QUORUM.replace("= 2\n", "= 3\n"), QUORUM.replace("pit/+", "pit/0")])
def test_a_vote_follows_an_edited_rule(open_bench, edit):
    bench = open_bench(QUORUM)
    bench.send(series("pit/0", [60] * 5) + series("pit/1", [60] * 5) + series("pit/2", [0] * 5))
    reload(bench, edit)
    assert [(level, bool(cause)) for level, cause in told(bench, "evacuate")] == [
        ("critical", False),
        ("normal", True),
    ]


def test_rules_of_one_name_all_vote_or_none_does(open_bench):
    with pytest.raises(InputError, match="two names"):
        open_bench(QUORUM + rule(name="evacuate"))


def test_each_stage_of_the_work_has_its_limits(open_bench):
    stages = [f"warning = {limit}\nsince = {at(first)}" for limit, first in ((5, 200), (50, 100))]
    bench = open_bench(rule(limits="warning = 15") + "".join(rule(limits=stage) for stage in stages))
    bench.send(series("a", 20 * (np.arange(300) >= 50) + 0.1 * noise(300)), size=11)
    assert [(event["level"], event["limit"], event.get("cause")) for event in bench.sent("alarm")] == [
        ("warning", 15, None),
        ("normal", 50, "limits_changed"),
        ("warning", 5, None),
    ]
    assert [time for _, time in changes(bench)][1:] == [at(102), at(200)]


def test_replay_and_check_say_whether_the_plan_is_sound(tmp_path):
    readings = series("wall/1/z", noise(900) + 30 * (np.arange(900) // 100 == 2), interval=HOUR)
    readings += series("wall/2/z", 10 * noise(900), interval=HOUR)
    (tmp_path / "in.csv").write_text(
        "channel,time,value\n" + "".join(f"{c},{t},{v}\n" for c, t, v in readings)
    )
    config = rule("displacement", "warning = 20", "red", "wall/+/z") + rule(name="typo", match="wall/+/Z")
    (tmp_path / "site.toml").write_text(config)
    options = "--config", "site.toml"
    said = stillmark("replay", "in.csv", "--out", "out", *options, cwd=tmp_path).stdout
    events = (tmp_path / "out/events.jsonl").read_text()
    raises = events.count('"name":"red","level":"warning","previous"')
    assert ["red", "displacement", "2", "0", str(raises), "0"] in [line.split() for line in said.splitlines()]
    assert ("scatter of wall/2/z" in said, "scatter of wall/1/z" in said) == (True, False)
    assert "typo on wall/+/Z guards nothing" in said
    assert "typo on wall/+/Z guards nothing" in stillmark("check", *options, cwd=tmp_path).stdout
    quiet, noisy = csv.DictReader((tmp_path / "out/sensitivity.csv").read_text().splitlines())
    for row, sigma in ((quiet, 1), (noisy, 10)):
        # The mean of 24 readings has a sigma of 0.2, so nothing could tell a step of less than about 0.6.
        assert 0.6 < float(row["smallest_step"]) / sigma < 5
        assert 0.6 < float(row["slowest_creep_a_day"]) / sigma < 10


@pytest.mark.parametrize("jitter", [0, 20])
def test_a_long_window_holds_every_frequent_reading(jitter):
    rows = blank_estimates(600)
    rows["time"] = (600 * np.arange(600) + jitter * np.random.default_rng(0).random(600)) * SECOND
    rows["value"] = np.arange(600)
    readings = windows.Window(3 * DAY, lambda start, end: rows[:0]).take(rows)
    assert windows.totals(rows, readings, 3 * DAY)["value"][432:] == pytest.approx(
        np.convolve(rows["value"], np.ones(432))[432:600]
    )
    assert windows.changes(rows, readings, 3 * DAY)["value"][440:] == pytest.approx(144, rel=1e-4)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("spans", "levels"),
    [
        ([(20, 40), (30, 50)], ["critical", "normal"]),
        ([(20, 50), (30, 40)], ["critical", "normal"]),
        ([(20, 30), (60, 99)], []),
        ([(20, 99), (60, 99)], ["critical"]),
    ],
)
def test_members_that_upload_in_turn_are_compared_at_the_same_times(open_bench, spans, levels, order):
    bench, ticks = open_bench(QUORUM), np.arange(80)
    for k, (start, stop) in list(enumerate(spans))[::order]:
        bench.send(series(f"pit/{k}", 60 * ((ticks >= start) & (ticks < stop)) + noise(80, k)))
    assert bench.levels("evacuate") == levels


@pytest.mark.parametrize("seed", range(4))
def test_uploads_in_any_order_hide_no_level_that_two_held_together(open_bench, seed):
    # A set margin, so that each member's level is plain from its readings.
    bench, chance = open_bench(QUORUM + "hysteresis = 1"), np.random.default_rng(seed)
    table, sent = chance.choice([0, 0, 0, 30, 60], (3, 10)).repeat(12, axis=1), np.zeros(3, int)
    while sent.min() < 120:
        stops = np.minimum(sent + chance.choice([0, 0, 7, 40], 3), 120)
        parts = (series(f"pit/{k}", table[k, sent[k] : stops[k]], int(sent[k])) for k in range(3))
        bench.send([reading for part in parts for reading in part], size=1000)
        sent = stops
    together = [{0: "normal", 30: "warning", 60: "critical"}[value] for value in np.median(table, axis=0)]
    levels = ["normal", *bench.levels("evacuate")]
    assert levels[-1] == together[-1]
    assert max(map(LEVELS.index, levels)) >= max(map(LEVELS.index, together))


@pytest.mark.parametrize(("start", "levels"), [(30, ["critical", "normal"]), (50, [])])
def test_late_readings_reveal_a_level_that_two_held_together(open_bench, start, levels):
    bench, ticks = open_bench(QUORUM), np.arange(100)
    second = series("pit/1", 60 * ((ticks >= start) & (ticks < start + 15)) + noise(100, 1))
    bench.send(series("pit/0", 60 * ((ticks >= 20) & (ticks < 40)) + noise(100)) + second[:25] + second[75:])
    bench.send(second[25:75])
    assert bench.levels("evacuate") == levels


def test_late_readings_that_complete_a_standing_quorum_raise_it_once(open_bench):
    bench, second = open_bench(QUORUM), series("pit/1", [*noise(50), 60, 60, 60, 60])
    bench.send(series("pit/0", [*noise(40, 1), *[60] * 14]) + second[:50] + second[-1:])
    bench.send(second[50:-1])
    assert bench.levels("evacuate") == ["critical"]


@pytest.mark.parametrize("between", ["restart", "reload"])
@pytest.mark.parametrize(
    ("spans", "levels"), [([(20, 40), (30, 50)], ["critical", "normal"]), ([(60, 99), (20, 30)], [])]
)
def test_members_are_compared_at_the_same_times_across_a_restart(open_bench, between, spans, levels):
    bench, ticks = open_bench(QUORUM), np.arange(80)
    for k, (start, stop) in enumerate(spans):
        bench.send(series(f"pit/{k}", 60 * ((ticks >= start) & (ticks < stop)) + noise(80, k)))
        bench.restart() if between == "restart" else reload(bench, QUORUM + rule(match="pit/+", name="other"))
        bench.settle()
    assert bench.levels("evacuate") == levels


def test_a_late_reading_does_not_date_a_members_level_back(open_bench):
    bench, first = open_bench(QUORUM), series("pit/0", [*noise(60), 60, 60, 60])
    bench.send(first[:5] + first[6:])
    bench.send(first[5:6])
    bench.send(series("pit/1", 60 * (np.arange(63) // 10 == 2) + noise(63, 1)))
    assert bench.levels("evacuate") == []


def test_an_edited_rule_forgets_what_members_held_under_the_old_one(open_bench):
    bench, values = open_bench(QUORUM), 60 * (np.arange(80) // 20 == 1) + noise(80)
    bench.send(series("pit/0", values))
    reload(bench, QUORUM.replace("25", "70").replace("50", "80"))
    bench.send(series("pit/1", 2 * values))
    assert bench.levels("evacuate") == []
