"""Promise 2: a wrong clock is loud, and harms nothing."""

import numpy as np
import pytest

from stillmark.readings import Message, Reason
from stillmark.times import SECOND, iso
from tests.alarms.helpers import HOUR, WEEK, live, reload, rule, settled, told
from tests.pipeline.bench import NOW, noise, series


@pytest.mark.parametrize("wrong", [3600, 946_688_400, NOW - 1024 * WEEK, NOW + 40 * 86400])
def test_misdated_readings_clear_nothing_and_become_no_baseline(open_bench, wrong):
    bench = open_bench(rule("displacement"))
    live(bench, [*noise(20), 60, 60, 60])
    before = bench.history("a").tobytes()
    for i, value in enumerate([60, 60, 0, 0, 0, 0]):
        bench.send([("a", wrong + i * HOUR, value)])
    assert (bench.levels("limit"), bench.levels("clock")) == (["critical"], ["warning"])
    assert bench.history("a").tobytes() == before
    bench.restart()
    live(bench, [60])
    assert (bench.levels("limit"), bench.levels("clock")) == (["critical"], ["warning", "normal"])


@pytest.mark.parametrize("offset", [-NOW + 60, -400 * 86400, -10 * HOUR, -10 * HOUR + 7, 2 * HOUR, 23 * HOUR])
def test_a_clock_that_stays_wrong_is_held_against_the_limits_and_hides_no_silence(open_bench, offset):
    bench = open_bench(rule("displacement"))
    live(bench, 500 + noise(30))
    live(bench, [500] * 3 + [560] * 4, offset=offset)
    assert bench.levels("limit") == ["critical"]
    assert bench.levels("clock") == bench.levels("stale") == ["warning"]


def test_a_point_is_held_against_its_limit_while_its_station_has_a_wrong_clock(open_bench):
    bench = open_bench('[[points]]\nname = "a"\ncomponents = ["e", "n"]\n' + rule("displacement"))
    for i, moved in enumerate([0] * 30 + [40] * 3):
        bench.wait(HOUR)
        time = bench.now // SECOND + 9 * HOUR * (i >= 30)
        bench.send([("e", time, 100 + moved + 0.1 * (i % 3)), ("n", time, 200 - moved + 0.1 * (i % 2))])
    assert told(bench) == [("critical", "misdated")]


def test_readings_hours_ahead_displace_no_true_ones(open_bench):
    bench = open_bench(rule())
    live(bench, noise(30))
    live(bench, [0, 0, 0], offset=5 * HOUR)
    live(bench, [60] * 8)
    assert bench.levels("limit") == ["critical"]
    assert bench.history("a")["value"][-8:].tolist() == [60] * 8
    assert {reject.reason for reject in bench.rejects} == {Reason.FUTURE}
    assert len(list(bench.store.misdated)) == 3


@pytest.mark.parametrize("order", [1, -1])
def test_thirty_years_of_honest_back_fill_end_in_the_record(open_bench, order):
    bench = open_bench()
    history = [("a", NOW - WEEK * i, float(value)) for i, value in enumerate(noise(1600))]
    bench.send(history[:10])
    bench.send(history[10:][::order], size=50)
    assert len(bench.history("a")) == 1600
    assert bench.levels("clock")[-1:] in ([], ["normal"])


def test_readings_that_come_newest_first_still_raise(open_bench):
    bench, readings = open_bench(rule("value")), series("a", [*noise(50), 60, 60, 60])
    bench.send(readings[:50] + readings[:49:-1], size=1)
    assert bench.levels("limit") == ["critical"]


def queue_through_downtime(bench, seconds, values):
    for i in range(50):
        bench.wait(60)
        bench.publish("sensors/a", str(0.01 * i + 0.1 * noise(50)[i]))
    bench.now += seconds * SECOND
    bench.restart()
    for start in range(0, len(values), 20):
        bench.now += 5000
        stamped = enumerate(values[start : start + 20], bench.now - 20)
        messages = [Message("sensors/a", str(value).encode(), arrival) for arrival, value in stamped]
        bench.commit(lambda messages=messages: bench.monitor.receive(messages, bench.now))


def test_bare_numbers_queued_for_hours_have_no_time_but_are_held_against_the_limits(open_bench):
    bench = open_bench(rule("rate", "critical = 100", "fast") + rule("value", "warning = 2"))
    queue_through_downtime(bench, 4 * HOUR, 0.5 + 0.01 * np.arange(240) + 0.1 * noise(240))
    assert len(bench.history("a")) == 50
    assert [reject.reason for reject in bench.rejects] == [Reason.UNDATED] * 240
    assert (bench.levels("fast"), bench.levels("limit"), bench.sent("jump")) == ([], ["warning"], [])
    bench.wait(60)
    bench.publish("sensors/a", "3")
    assert (len(bench.history("a")), bench.levels("clock")) == (51, ["warning", "normal"])


def test_bare_numbers_queued_for_minutes_are_spaced_at_their_usual_interval(open_bench):
    bench = open_bench()
    queue_through_downtime(bench, 8 * 60 + 30, 0.5 + 0.01 * np.arange(8))
    assert np.diff(bench.history("a")["time"]) / SECOND == pytest.approx([60] * 57, abs=0.1)


def test_setting_our_own_clock_loses_no_bare_number(open_bench):
    bench = open_bench()
    for step in (0, 0, 4 * HOUR, -9 * HOUR):
        bench.set_clock(step)
        for i in range(10):
            bench.wait(60)
            bench.publish("sensors/a", str(i))
    assert (len(bench.history("a")), bench.sent("alarm")) == (40, [])


@pytest.mark.parametrize("offsets", [[-3 * 86400 - 77] * 3, [-2 * HOUR] * 3, [2 * HOUR, 2 * HOUR, 0]])
def test_the_third_reading_raises_whatever_the_clock_does_meanwhile(open_bench, offsets):
    bench = settled(open_bench(rule("value")))
    for offset in offsets:
        assert told(bench) == []
        live(bench, [60], offset=offset)
    assert bench.levels("limit") == ["critical"]


def test_a_reading_minutes_ahead_displaces_no_true_ones(open_bench):
    bench = settled(open_bench(rule("value")), interval=10)
    live(bench, [0], interval=10, offset=545)
    live(bench, [0] * 6 + [60] * 3, interval=10)
    assert (len(bench.history("a")), bench.rejects, bench.levels("limit")) == (210, [], ["critical"])


def test_an_edit_does_not_clear_what_misdated_readings_have_raised(open_bench):
    bench = settled(open_bench(rule()))
    live(bench, [60] * 3, offset=2 * HOUR)
    reload(bench, rule(limits="warning = 26\ncritical = 51"))
    live(bench, [0], offset=2 * HOUR)
    bench.act(
        "exclude", channel="a", start=iso((NOW - 9 * HOUR) * SECOND), end=iso((NOW - 8 * HOUR) * SECOND)
    )
    assert told(bench) == [("critical", "misdated")]


def test_a_late_reading_that_moves_a_raise_earlier_does_not_raise_it_again(open_bench):
    bench, readings = open_bench(rule()), series("a", noise(200) + np.repeat([0, 35, 0], [100, 60, 40]))
    bench.send(readings[:101] + readings[102:])
    bench.send([readings[101]])
    assert bench.levels("limit") == ["warning", "normal"]
