"""However readings arrive, the record ends as a replay of them would."""

import random
from collections import Counter

import numpy as np
import pytest

from stillmark.engine.displacement import Displacement
from stillmark.engine.events import Jump
from stillmark.errors import InputError
from stillmark.pipeline.audit.actions import Request
from stillmark.pipeline.requests.operations import perform
from stillmark.readings import Reason
from stillmark.store import series as stored_series
from stillmark.times import DAY, SECOND
from tests.pipeline.bench import NOW, START, at, noise, replayed, series, without_alarms, without_silences

LINKED = """
[[channels]]
match = "dam/x"
covariates = ["dam/air"]
[[channels]]
match = "dam/y"
sentinels = [-7999]
[[derived]]
name = "dam/spread"
expression = "{dam/x} - {dam/y}"
[[points]]
name = "dam/point"
components = ["dam/x", "dam/y"]
[[groups]]
name = "prisms"
match = "prism/+"
remove_common_mode = true
[[alarms]]
name = "moved"
match = "#"
quantity = "displacement"
warning = 12
"""


def stepped(seed, count=400, onset=250):
    return noise(count, seed) + 20 * (np.arange(count) >= onset)


def site_readings():
    air = 10 * np.sin(np.arange(400) / 9)
    y = stepped(2)
    y[[50, 399]] = -7999
    readings = series("dam/air", air) + series("dam/x", stepped(1) + 0.5 * air) + series("dam/y", y)
    readings += (
        series("prism/1", stepped(3)) + series("prism/2", stepped(4)) + series("prism/3", stepped(5)[:330])
    )
    return sorted(readings + series("lone", stepped(6)), key=lambda reading: reading[1])


@pytest.mark.parametrize("seed", range(4))
def test_any_order_batching_and_restarts_give_the_replay(open_bench, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(stored_series, "FULL_TAIL", 40)
    monkeypatch.setattr("stillmark.pipeline.graph.states.WORTH_SAVING", 20)
    rng, readings, bench = random.Random(seed), site_readings(), open_bench(LINKED)
    arrivals = [
        (i + rng.choice([0] * 60 + [30, 900]) * (seed > 0), reading) for i, reading in enumerate(readings)
    ]
    arrivals += [(i + 50, reading) for i, reading in rng.sample(arrivals, 50)]
    waiting = [reading for _, reading in sorted(arrivals)]
    while waiting:
        size = rng.choice([1, 5, 40, 200])
        bench.send(waiting[:size], settle=rng.random() < 0.2)
        del waiting[:size]
        if rng.random() < 0.1:
            bench.restart()
    bench.settle()
    exported, expected = bench.exported(), replayed(tmp_path / "replay", readings, LINKED)
    assert without_alarms(exported) == without_alarms(expected)
    assert seed > 0 or without_silences(exported) == without_silences(expected)
    assert not bench.sent("fault")

    published = Counter((channel, time) for channel, time, *_ in bench.estimates)
    assert all(published[channel, time] == (value != -7999) for channel, time, value in readings)
    assert max(Counter(event["id"] for event in bench.events).values()) == 1
    jumps = Counter(event["channel"] for event in bench.sent("jump"))
    assert all(jumps[channel] == 1 for channel in ("dam/y", "lone", "prism/1", "prism/2", "prism/3"))
    assert [event["level"] for event in bench.sent("alarm") if event["channel"] == "lone"] == ["warning"]


def test_repeats_are_counted_and_conflicts_recorded(open_bench):
    bench, readings = open_bench(), series("a", noise(600))
    bench.send(readings, size=70)
    bench.send(
        [readings[3], readings[-1], ("a", START, 7.0), *series("a", [1, 2], 600), *series("a", [1], 600)]
    )
    bench.send(series("a", [5], 602) + series("a", [6], 602))
    assert (bench.monitor.readings, bench.monitor.repeats) == (603, 3)
    assert [(reject.reason, reject.time // SECOND) for reject in bench.rejects] == [
        (Reason.CONFLICT, START),
        (Reason.CONFLICT, START + 600 * 602),
    ]
    assert bench.history("a")["value"][[0, -1]].tolist() == [readings[0][2], 5]


def test_a_late_reading_is_published_without_replacing_the_retained_one(open_bench):
    bench, readings = open_bench(), series("a", stepped(0))
    bench.send(readings[:250] + readings[251:])
    bench.send([readings[250]])
    assert bench.estimates[-1][1::2] == (readings[250][1], "late")
    assert [jump["onset"] for jump in bench.sent("jump")] == [at(251)]
    assert [jump.fields["onset"] for jump in bench.store.events.standing("a", Jump)] == [at(250)]


def test_back_fill_reports_the_jump_and_the_alarm_that_it_reveals(open_bench):
    bench = open_bench('[[alarms]]\nname = "high"\nmatch = "a"\ncritical = 15')
    readings = series("a", noise(400) + 30 * (abs(np.arange(400) - 200) < 40))
    bench.send(readings[:100] + readings[300:])
    assert [event["kind"] for event in bench.events if event["kind"] in ("gap", "alarm", "jump")] == ["gap"]
    bench.send(readings[100:300])
    assert [round(jump["size"] / 30) for jump in bench.sent("jump")] == [1, -1]
    assert bench.levels("high") == ["critical", "normal"]


def test_a_far_future_time_blocks_nothing_and_returns_if_our_clock_was_wrong(open_bench):
    bench = open_bench()
    bench.wait(1)
    bench.send([("a", NOW + 40 * 86400, 9.0), ("a", NOW, 1.0), ("a", NOW + 60, 2.0)])
    assert [reject.reason for reject in bench.rejects] == [Reason.FUTURE]
    assert [estimate[3] for estimate in bench.estimates] == ["fresh", "fresh"]
    bench.set_clock(40 * DAY / SECOND)
    assert bench.history("a")["value"].tolist() == [1, 2, 9]


def test_a_corrected_calibration_rebuilds_in_slices_and_in_silence(open_bench, tmp_path):
    config = '[[channels]]\nmatch = "a"\ncalibrations = [{{ kind = "linear", factor = {} }}]'
    bench, readings = open_bench(config.format(1)), series("a", stepped(0, 20_000))
    bench.send(readings)
    bench.estimates.clear(), bench.events.clear()
    bench.restart(config.format(2))
    bench.send(series("b", [1.0]), settle=False)
    assert [estimate[0] for estimate in bench.estimates] == ["b"]
    assert 0 < len(bench.history("a")) < 20_000
    expected = replayed(tmp_path / "replay", readings + series("b", [1.0]), config.format(2))
    assert bench.exported() == expected
    bench.settle()
    assert bench.exported() == expected
    assert (len(bench.estimates), bench.events) == (1, [])


def test_a_reading_waits_briefly_for_its_covariate(open_bench):
    bench = open_bench('[[channels]]\nmatch = "dam/#"\ncovariates = ["dam/air"]')
    bench.send(series("dam/air", noise(20)) + series("dam/x", noise(20, 1)))
    bench.send(series("dam/x", [0], 20), settle=False)
    assert len(bench.estimates) == 40
    bench.send(series("dam/air", [0], 20), settle=False)
    assert len(bench.estimates) == 42
    bench.send(series("dam/x", [0], 21), settle=False)
    bench.steady += 2.5
    bench.commit()
    assert len(bench.estimates) == 43


def test_a_fault_in_one_channel_spares_the_others_and_its_readings(open_bench, monkeypatch):
    displace = Displacement.run

    def faulty(self, states, run):
        if (run.rows["value"] == 666).any():
            raise ZeroDivisionError("a fault of ours")
        displace(self, states, run)

    bench = open_bench()
    bench.send(series("a", [1, 2]) + series("b", [1, 2]))
    with monkeypatch.context() as patch:
        patch.setattr(Displacement, "run", faulty)
        bench.send(series("a", [666, 3], 2) + series("b", [3, 4], 2), size=4)
    assert Counter(estimate[0] for estimate in bench.estimates) == {"a": 2, "b": 4}
    assert [fault["channel"] for fault in bench.sent("fault")] == ["a"]
    bench.restart()
    bench.settle()
    assert Counter(estimate[0] for estimate in bench.estimates) == {"a": 4, "b": 4}


def test_retention_keeps_the_baseline_the_events_and_the_rebuild(open_bench):
    bench = open_bench('retention = "30d"')
    bench.send(series("a", 0.1 * stepped(0, 300, 100), interval=86400))
    before = bench.history("a")
    bench.wait(1)
    bench.settle()
    assert bench.history("a").tobytes() == before[-31:].tobytes()
    assert len(bench.store.readings.read(0)) == 31
    bench.restart('retention = "30d"\n[[channels]]\nmatch = "a"\nforecast = false')
    bench.settle()
    assert bench.history("a")["displacement"][-1] == pytest.approx(before["displacement"][-1], abs=0.1)
    assert len(bench.store.events.standing("a", Jump)) == 1


POINT = """
[[points]]
name = "p"
components = ["e", "n"]
[[alarms]]
name = "moved"
match = "p"
quantity = "displacement"
warning = 12
"""


@pytest.mark.parametrize("restart_after", [None, 1, 2])
@pytest.mark.parametrize("north", [100, 9000])
def test_a_point_keeps_its_alarm_through_a_long_rebuild(open_bench, restart_after, north):
    bench = open_bench(POINT)
    bench.send(series("e", stepped(0, 9000, 8900)) + series("n", noise(north, 1)))
    bench.send(series("e", [0], -1), settle=False)
    for commits in range(3):
        if commits == restart_after:
            bench.restart()
        bench.commit()
    bench.settle()
    assert bench.levels("moved") == ["warning"]


def test_a_point_that_never_stops_waiting_still_follows_an_edit(open_bench):
    bench = open_bench(POINT)
    bench.send(series("e", stepped(0)) + series("n", noise(100, 1)))
    bench.commit(lambda: perform(bench.monitor, Request(kind="baseline", author="me", channel="e"), 0))
    for i in range(400, 420):
        bench.steady += 0.5
        bench.send(series("e", [20], i), settle=False)
    assert bench.levels("moved") == ["warning", "normal"]


def test_an_alarm_raised_before_the_retention_cut_can_be_cleared_by_new_limits(open_bench):
    config = 'retention = "30d"\n[[alarms]]\nname = "high"\nmatch = "a"\nwarning = {}'
    bench = open_bench(config.format(10))
    bench.send(series("a", stepped(0, 300, 100), interval=86400))
    bench.wait(1)
    bench.restart(config.format(50))
    bench.settle()
    assert bench.levels("high") == ["warning", "normal"]


def test_pruned_channels_still_share_a_profile_and_refuse_edits_before_the_cut(open_bench):
    bench = open_bench('retention = "30d"')
    bench.send(series("a", noise(99), interval=86400) + series("b", 5 + noise(99), interval=86400))
    bench.wait(1)
    bench.restart()
    assert bench.monitor.nodes.states.profile(0) is bench.monitor.nodes.states.profile(1)
    with pytest.raises(InputError, match="retention has deleted"):
        bench.act("baseline", channel="a", start=at(5))


def test_a_stations_wrong_time_is_not_let_in_by_later_downtime(open_bench):
    bench = open_bench()
    bench.send([("a", NOW + 3 * 86400, 9.0), ("a", NOW, 1.0)])
    for _ in range(200):
        bench.wait(1800)
    bench.send([("a", bench.now // SECOND + 3600, 8.0)])
    bench.now += 7200 * SECOND
    bench.restart()
    bench.wait(1)
    assert bench.history("a")["value"].tolist() == [1]


def test_retention_moves_no_baseline_of_what_is_made_from_pruned_channels(open_bench):
    config = """
        retention = "100d"
        derived = [{{ name = "sum", expression = "{{old}} + {{young}}", max_age = "{}h" }}]
        groups = [{{ name = "prisms", match = "prism/+", remove_common_mode = true, step_share = {} }}]
    """
    bench, creep = open_bench(config.format(1, 0.5)), np.arange(200) + 0.01 * noise(200)
    readings = series("old", creep, interval=86400) + series("young", creep, interval=86400)[92:]
    bench.send(readings + [r for j in range(3) for r in series(f"prism/{j}", j * creep, interval=86400)])
    bench.wait(1)
    assert len(bench.history("old")) == 101
    made = ("sum", "prisms/common", "prism/2/local")
    before = [bench.history(name)["displacement"][-1] for name in made]
    bench.restart(config.format(2, 0.6))
    bench.settle()
    assert [bench.history(name)["displacement"][-1] for name in made] == pytest.approx(before, abs=0.1)
