"""Promise 2, where the clock is the daemon's: it dates bare numbers, and judges the stations' times."""

import numpy as np
import pytest

from stillmark.readings import Message, Reason
from stillmark.times import SECOND
from tests.alarms.helpers import HOUR, live, rule, settled, told
from tests.pipeline.bench import NOW, noise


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
    assert bench.history("a")["value"].tolist() == list(range(10)) * 4
    assert {event["channel"] for event in bench.sent("alarm")} == {"stillmark"}


def count(bench, values, interval=60):
    for value in values:
        bench.wait(interval)
        bench.publish("sensors/a", str(value))


@pytest.mark.parametrize("leaps", [[400 * 86400], [2 * HOUR], [HOUR, 400 * 86400]])
@pytest.mark.parametrize("restart", [False, True])
def test_bare_numbers_stamped_while_our_clock_was_ahead_get_their_true_times(open_bench, leaps, restart):
    bench = open_bench(rule("value"))
    count(bench, noise(20))
    for leap in leaps:
        bench.set_clock(leap)
        count(bench, noise(10, 1))
    if restart:
        bench.now -= sum(leaps) * SECOND
        bench.restart()
    else:
        bench.set_clock(-sum(leaps))
    count(bench, [60] * 3)
    assert told(bench) == [("critical", None)]
    assert np.diff(bench.history("a")["time"]) / SECOND == pytest.approx(
        [60] * (22 + 10 * len(leaps)), abs=0.1
    )
    assert (bench.monitor.late, bench.levels("clock")) == (0, [])


def test_bare_numbers_keep_their_order_and_pace_while_our_clock_is_in_1970(open_bench):
    bench = open_bench(rule("value"))
    count(bench, noise(20))
    bench.set_clock(-NOW)
    count(bench, [0, 60, 60, 60])
    assert (told(bench), told(bench, "clock")) == ([("critical", None)], [("warning", "set_back")])
    bench.set_clock(NOW)
    count(bench, [60])
    assert np.diff(bench.history("a")["time"]) / SECOND == pytest.approx([60] * 24, abs=0.1)
    assert bench.levels("clock") == ["warning", "normal"]


def test_stamps_come_back_to_a_clock_that_was_ahead_from_the_start(open_bench):
    bench = open_bench()
    count(bench, noise(20), 600)
    bench.set_clock(-HOUR)
    count(bench, noise(220), 600)
    times = bench.history("a")["time"]
    assert (times[-1], bench.monitor.late, bench.levels("clock")) == (bench.now, 0, ["warning", "normal"])
    assert np.diff(times).min() >= 540 * SECOND


def test_a_step_between_two_messages_of_one_commit_is_followed(open_bench):
    bench = open_bench()
    count(bench, range(20))
    bench.set_clock(400 * 86400)
    count(bench, range(20, 25))
    bench.wait(60)
    before, bench.now = bench.now, bench.now + (60 - 400 * 86400) * SECOND
    messages = [Message("sensors/a", b"25", before), Message("sensors/a", b"26", bench.now)]
    bench.commit(lambda: bench.monitor.receive(messages, before))
    bench.settle()
    assert (bench.history("a")["value"].tolist(), bench.history("a")["time"][-1]) == (
        list(range(27)),
        bench.now,
    )


@pytest.mark.parametrize("behind", [3 * HOUR, NOW - 86400])
def test_while_our_clock_is_behind_the_record_the_stations_alarms_are_as_ever(open_bench, behind):
    right, wrong = benches = [settled(open_bench(rule())) for _ in range(2)]
    wrong.set_clock(-behind)
    for values in ([0, 60, 60, 60, 60], [0] * 20):
        live(right, values)
        live(wrong, values, offset=behind)
        wrong.restart()
    assert [event for event in wrong.events if event["channel"] == "a"] == right.events
    assert told(wrong, "clock") == [("warning", "set_back")]
    wrong.act("acknowledge", channel="stillmark")
    for bench in benches:
        bench.send([("a", NOW + 40 * 86400, 0.0), ("a", 90_000, 0.0)])
        assert len(bench.history("a")) == 225
    wrong.set_clock(behind)
    assert wrong.states["stillmark/clock"]["level"] == "normal"
