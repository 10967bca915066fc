"""Promise 2: a wrong clock is loud, and harms nothing."""

import numpy as np
import pytest

from stillmark.readings import Reason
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


WRONG = [-NOW + 60, -400 * 86400 - 77, 5 * HOUR]
SITE = """
[[points]]
name = "point"
components = ["e", "n"]
[[derived]]
name = "spread"
expression = "{e} - {n}"
"""


def station(bench, moves, offset, upload=1):
    """An hourly station with two channels, which sends so many cycles at a time, in a message for each reading."""
    cycles = list(zip(moves + 0.3 * noise(len(moves), len(moves)), 0.3 * noise(len(moves), 9), strict=True))
    for start in range(0, len(cycles), upload):
        bench.wait(HOUR * len(part := cycles[start : start + upload]))
        for i, (east, north) in enumerate(part, 1 - len(part)):
            time = bench.now // SECOND + i * HOUR + offset
            bench.now += 1000
            bench.send([("e", time, 100 + east), ("n", time, 200 + north)])


@pytest.mark.parametrize(("match", "offset"), [*zip(["point", "e", "spread"], WRONG, strict=True)])
def test_a_rate_raises_as_soon_with_a_wrong_clock_as_with_a_right_one(open_bench, match, offset):
    waits = []
    for error in (0, offset):
        bench = open_bench(SITE + rule("rate", "critical = 20", match=match))
        station(bench, np.zeros(60), 0)
        station(bench, np.zeros(10), error)
        bench.restart()
        waits.append(0)
        while not told(bench) and waits[-1] < 40:
            waits[-1] += 1
            station(bench, np.array([1.5 * waits[-1]]), error)
    assert told(bench) == [("critical", "misdated")]
    assert 1 < waits[1] <= waits[0] < 40
    station(bench, np.full(100, 1.5 * waits[-1]), 0)
    assert bench.levels("limit") == ["critical", "normal"]


@pytest.mark.parametrize(("speed", "levels"), [(10, []), (40, ["critical"])])
@pytest.mark.parametrize("over", ["", 'over = "6h"'])
def test_a_daily_upload_with_a_wrong_clock_keeps_its_true_speed(open_bench, speed, levels, over):
    bench = open_bench(SITE + rule("rate", f"critical = 20\n{over}", match="#"))
    station(bench, np.zeros(72), 0, upload=24)
    station(bench, speed * np.arange(48) / 24, WRONG[0], upload=24)
    for name in ("e", "point", "spread"):
        assert [
            e["level"] for e in bench.sent("alarm") if (e["channel"], e["name"]) == (name, "limit")
        ] == levels


def test_a_jump_raises_with_a_wrong_clock(open_bench):
    bench = settled(open_bench(rule("jump", "warning = 10")))
    live(bench, noise(20, 1) + np.repeat([0, 30], 10), offset=WRONG[0])
    assert told(bench) == [("warning", "misdated")]


@pytest.mark.parametrize("match", ["e", "point", "spread"])
def test_displacement_is_watched_if_the_clock_has_never_been_right(open_bench, match):
    bench = open_bench(SITE + rule("displacement", match=match))
    station(bench, np.array([300, *[0] * 9]), WRONG[0])
    bench.restart()
    station(bench, np.array([60, 60]), WRONG[0])
    assert told(bench) == []
    station(bench, np.array([60]), WRONG[0])
    assert told(bench) == [("critical", "misdated")]
    station(bench, np.full(10, 60), 0)
    assert bench.history(match)["displacement"][-1] == pytest.approx(60, abs=2)
    assert bench.levels("limit") == ["critical"]


def test_a_rate_raises_if_the_clock_has_never_been_right(open_bench):
    bench = open_bench(rule("rate", "critical = 20", match="e"))
    station(bench, np.zeros(60), WRONG[0])
    assert told(bench) == []
    station(bench, 2.0 * np.arange(24), WRONG[0])
    assert told(bench) == [("critical", "misdated")]


@pytest.mark.parametrize("kills", [False, True])
@pytest.mark.parametrize("offset", [-400 * 86400, -1005])
def test_the_first_readings_of_a_set_back_clock_leave_the_record_again(open_bench, offset, kills):
    bench = settled(open_bench(rule("displacement")), interval=10)
    before = bench.history("a").tobytes()
    for _ in range(4):
        live(bench, [60], interval=10, offset=offset)
        if kills:
            bench.restart()
            bench.send([("a", bench.now // SECOND + offset, 60)])
    assert bench.history("a").tobytes() == before
    assert [value for _, _, value, *_ in bench.store.misdated] == [60] * 4
    assert bench.levels("limit")[-1] == "critical"


def test_a_weekly_channel_with_a_set_back_clock_raises_at_its_second_reading(open_bench):
    bench = settled(open_bench(rule("value")), interval=WEEK)
    live(bench, [60, 60], interval=WEEK, offset=-400 * 86400)
    assert (told(bench), len(bench.history("a"))) == ([("critical", "misdated")], 200)


@pytest.mark.parametrize("quantity", ["displacement", "rate"])
@pytest.mark.parametrize("match", ["point", "spread", "e/local"])
@pytest.mark.parametrize(("order", "delay"), [("npqe", 20), ("enpq", 0.001)])
def test_what_is_made_of_two_stations_is_watched_while_one_has_a_wrong_clock(
    open_bench, quantity, match, order, delay
):
    group = '[[groups]]\nname = "g"\nmatch = ["e", "n", "p", "q"]\nremove_common_mode = true\n'
    bench = open_bench(SITE + group + rule(quantity, "critical = 50", match=match))
    bench.send(
        [(name, NOW - HOUR * i, value) for name in order for i, value in enumerate(noise(60, ord(name)))]
    )
    for i in range(1, 20):
        bench.wait(NOW + HOUR * i - bench.now / SECOND)
        for name in order:
            bench.wait(delay)
            bench.steady += delay
            moved, offset = (80 * (i > 4), 5 * HOUR) if name == "e" else (0, 0)
            bench.send([(name, NOW + HOUR * i + offset, moved + noise(20, ord(name))[i])], settle=False)
        bench.settle()
        if i < 5 or i >= (7 if quantity == "displacement" else 15):
            assert told(bench) == [("critical", "misdated")] * (i > 5), i


def test_a_misdated_row_in_every_upload_neither_hides_a_points_alarm_nor_holds_it(open_bench):
    bench = open_bench(SITE + rule("displacement", match="point") + "persistence = 3")
    for i, moved in enumerate([0] * 20 + [60] * 3 + [0] * 9):
        bench.wait(HOUR)
        time = bench.now // SECOND - 30
        bench.send(
            [("e", time, moved + 0.1 * (i % 3)), ("n", time, 0.1 * (i % 2)), ("e", 1000 + i, 0.0)][
                : 2 + (i > 9)
            ]
        )
        assert i != 22 or bench.levels("limit") == ["critical"]
    assert bench.levels("limit") == ["critical", "normal"]


def test_a_clock_that_stays_behind_stays_raised_once_its_times_pass_the_record(open_bench):
    bench = settled(open_bench(), 600)
    for _ in range(2):
        live(bench, noise(15), interval=600, offset=-HOUR)
        bench.restart()
    assert bench.history("a")["time"][-1] == bench.now - HOUR * SECOND
    assert bench.levels("clock") == ["warning"]
    live(bench, noise(1), interval=600)
    assert bench.levels("clock") == ["warning", "normal"]
