"""Promise 1: the filter may make an alarm sooner, never later."""

import csv

import numpy as np
import pytest

from tests.alarms.helpers import HOUR, WEEK, rule
from tests.outside import outside
from tests.pipeline.bench import at, noise, series


@pytest.mark.parametrize("quantity", ["value", "estimate", "displacement"])
@pytest.mark.parametrize("persistence", ["", "persistence = 1"])
def test_a_lurch_raises_by_its_third_reading_and_stays_raised(open_bench, quantity, persistence):
    bench = open_bench(rule(quantity) + persistence)
    bench.send(series("a", [*noise(200), 10, 40, 150, 700], interval=HOUR))
    assert bench.levels("limit")[-1] != "normal"
    bench.send(series("a", [3000], 204, HOUR))
    assert bench.levels("limit")[-1] == "critical"
    assert "normal" not in bench.levels("limit")


def test_a_weekly_weir_raises_at_its_second_reading_and_asks_for_another_at_its_first(open_bench):
    bench = open_bench(rule(limits="warning = 25"))
    bench.send(series("a", [*(12 + 0.3 * noise(100)), 30, 45, 60, 75], interval=WEEK), size=1)
    (exceedance,), (alarm,) = bench.sent("exceedance"), bench.sent("alarm")
    assert [exceedance[key] for key in ("time", "value", "limit", "next_due_in")] == [
        at(100, WEEK),
        30,
        25,
        WEEK,
    ]
    assert (alarm["time"], alarm["limit"]) == (at(101, WEEK), 25)


def test_the_real_dams_highest_seepage_is_told(open_bench):
    rows = csv.DictReader(outside("structures/icold2022_themeA.derived.csv").read_text().splitlines())
    bench = open_bench(rule(limits="warning = 25"))
    bench.send([("a", f"{row['Date'][:10]}T00:00Z", float(row["Seepage"])) for row in rows if row["Seepage"]])
    assert "2009-03-16T00:00:00Z" in [
        event["time"] for event in bench.sent("exceedance") + bench.sent("alarm")
    ]


def test_an_untracked_channel_raises_at_its_second_reading(open_bench):
    bench = open_bench('[[channels]]\nmatch = "a"\ntrack = false\n' + rule())
    bench.send(series("a", [0, 0, 0, 0, 30, 0, 30, 30]))
    assert [event["time"] for event in bench.sent("alarm")] == [at(7)]


def test_readings_past_opposite_limits_do_not_add_up(open_bench):
    bench = open_bench(rule("displacement"))
    bench.send(series("a", [*noise(200), 40, -40, 40, *noise(9, 1)]))
    assert bench.levels("limit") == []


def test_noise_near_a_limit_gives_few_exceedances(open_bench):
    bench = open_bench(rule(limits="warning = 2.3"))
    bench.send(series("a", values := noise(5000)))
    assert 1 <= len(bench.sent("exceedance")) <= (values > 2.3).sum() / 3


def test_a_dropout_does_not_take_a_critical_alarm_past_warning(open_bench):
    bench = open_bench(rule("value"))
    bench.send(series("a", [*noise(50), 60, 60, 60, 30, 30, 0, 30]))
    assert bench.levels("limit") == ["critical", "warning"]


def test_readings_count_on_across_a_new_stage(open_bench):
    bench = open_bench(rule("value") + rule("value", f"warning = 26\nsince = {at(52)}"))
    bench.send(series("a", [*noise(50), 30, 30, 30]))
    assert bench.levels("limit") == ["warning"]


def test_a_guess_for_a_dead_segment_does_not_clear_its_alarm(open_bench):
    string = 'strings = [{ name = "w", segments = "s/{0..2}", reads = "incremental", length = 1 }]\n'
    bench, ticks = open_bench(string + rule(limits="warning = 25", match="w/incremental/1")), np.arange(120)
    around = [series(f"s/{k}", 0.1 * noise(120, k) - 25 * (ticks >= 80)) for k in (0, 2)]
    bench.send([*around[0], *around[1], *series("s/1", 0.1 * noise(60, 1) + 30 * (ticks[:60] >= 40))])
    assert bench.history("w/incremental/1")["value"][-1] == pytest.approx(5, abs=1)
    assert bench.levels("limit") == ["warning"]
