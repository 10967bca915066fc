"""What displacement counts from, and what marked work takes out of it."""

import numpy as np
import pytest

from stillmark.engine.displacement import reference_at
from stillmark.engine.edits import Baseline, Edits, Span
from stillmark.engine.records import blank_estimates
from stillmark.errors import InputError, NeedsConfirmingError
from stillmark.flags import Flag
from stillmark.pipeline.output import views
from stillmark.times import DAY, iso
from tests.pipeline.bench import START, at, noise, series

HOUR, WEEK, MONTH = 3600, 7 * 86_400, 30 * 86_400
ALARM = '[[alarms]]\nname = "moved"\nmatch = "{}"\nquantity = "displacement"\nwarning = {}\n'
POINT = '[[points]]\nname = "p"\ncomponents = ["p/east", "p/north", "p/up"]\n'


def references(rows):
    return rows["estimate"] - rows["displacement"]


def step(count, index, size):
    return size * (np.arange(count) >= index)


@pytest.mark.parametrize(
    ("values", "reference"),
    [
        ([0, -6, -11, -14.5, -16.5, -17.8, -18.5], 0),
        ([0, -10, -14, -15.5, -16, -16.2], 0),
        ([0, -6, -5.5, -11, -14, -15], 0),
        ([0, -6, -11, -9, -3, 2], 0),
        ([0, 0, -5, -10, -15, -20], 0),
        ([0, 900, 0.1, -0.1, 0, 0.1], 0),
        ([0, -6, 900, -14, -16, -17], 0),
        ([900, 0, 0.1, -0.1, 0.1, 0], 0),
        ([-900, 0, -6, -11, -14, -16], 0),
    ],
)
def test_the_default_baseline_keeps_early_movement_and_no_blunder(open_bench, values, reference):
    bench = open_bench()
    bench.send(series("a", values, interval=MONTH))
    assert references(bench.history("a"))[-1] == pytest.approx(reference, abs=0.11)


def test_first_blunders_of_any_size_and_sign_are_shrugged_off(open_bench):
    bench, sizes = open_bench(ALARM.format("+", 10)), np.geomspace(20, 1e6, 100) * (-1) ** np.arange(100)
    bench.send(
        [r for k, size in enumerate(sizes) for r in series(f"c{k}", noise(6, k) + size - step(6, 1, size))]
    )
    assert max(abs(references(bench.history(f"c{k}"))[-1]) for k in range(100)) < 4
    assert bench.sent("alarm") == []
    bench.send([reading for k in range(100) for reading in series(f"c{k}", noise(16, k)[6:], 6)])
    assert len(bench.sent("baseline_in_doubt")) == 100


@pytest.mark.parametrize("size", [1, 100])
def test_a_first_step_that_stops_dead_is_told_and_can_be_counted(open_bench, size):
    bench, values = open_bench(ALARM.format("a", 10)), 5 + step(30, 1, 30) + 0.1 * noise(30)
    bench.send(series("a", values), size)
    (doubt,) = bench.sent("baseline_in_doubt")
    assert (doubt["onset"], doubt["time"], doubt["value"]) == (at(1), at(4), values[0])
    assert doubt["size"] == pytest.approx(30, abs=0.5)
    bench.act("baseline", channel="a", value=doubt["value"])
    assert bench.history("a")["displacement"][-1] == pytest.approx(30, abs=0.5)
    bench.send(series("a", [35] * 3, 30))
    assert bench.levels("moved") == ["warning"]


def test_noise_is_seldom_taken_for_a_first_blunder(open_bench):
    bench = open_bench()
    bench.send([reading for k in range(200) for reading in series(f"c{k}", noise(20, k))])
    passed_over = [
        references(bench.history(f"c{k}"))[-1] != pytest.approx(noise(1, k)[0]) for k in range(200)
    ]
    assert sum(passed_over) <= 6
    assert len(bench.sent("baseline_in_doubt")) <= 2


def test_monthly_settlement_is_all_counted(open_bench):
    bench = open_bench(ALARM.format("a", 10))
    bench.send(series("a", [0, -6, -11, -14.5, -16.5, -17.8, -18.5], interval=MONTH))
    last = bench.history("a")[-1]
    assert last["value"] - references(last) == pytest.approx(-18.5)
    assert bench.sent("alarm")[0]["time"] <= at(3, MONTH)


def test_a_zero_reading_long_before_the_logger_began_is_kept(open_bench):
    bench = open_bench()
    bench.send(series("a", [0]) + series("a", 6 + 0.1 * noise(20), first=5000))
    assert bench.history("a")["displacement"][-1] == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(("values", "moved"), [(np.arange(21.0), 0.5), (step(21, 20, 10.0), 10)])
def test_a_baseline_between_two_readings_is_the_estimate_then(open_bench, values, moved):
    bench = open_bench()
    bench.send(series("a", values + 0.01 * noise(21), interval=WEEK))
    bench.act("baseline", channel="a", start=at(39, WEEK // 2))
    last = bench.history("a")[-1]
    assert last["value"] - references(last) == pytest.approx(moved, abs=0.05)


def test_a_baseline_set_during_a_rebuild_is_at_the_latest_reading(open_bench):
    bench = open_bench()
    readings = series("a", 0.01 * np.arange(20_000) + 0.1 * noise(20_000))
    bench.send(readings[:5] + readings[6:])
    bench.send(readings[5:6], settle=False)
    bench.steady += 2
    bench.commit()
    assert bench.monitor.nodes.scheduler.behind
    assert iso(bench.act("baseline", channel="a").start) == at(19_999)
    assert bench.history("a")["displacement"][-2:] == pytest.approx([200, 0], abs=0.3)


def test_a_baseline_stands_through_late_readings_and_follows_a_new_calibration(open_bench):
    bench = open_bench()
    readings = series("a", 5 + noise(100))
    bench.send(readings[::3])
    bench.act("baseline", channel="a")
    reference = references(bench.history("a"))[-1]
    bench.send(readings)
    assert references(bench.history("a"))[-1] == pytest.approx(reference, abs=1e-12)
    bench.restart('[[channels]]\nmatch = "a"\ncalibrations = [{ factor = 10 }]')
    bench.settle()
    assert bench.history("a")["displacement"][-1] == 0


@pytest.mark.parametrize("how", ["settings", "span", "over"])
def test_a_mean_over_a_day_takes_the_daily_cycle_out_of_the_baseline(open_bench, how):
    values = 7 - 2 * np.cos(np.arange(240) * np.pi / 12) + 0.1 * noise(240)
    bench = open_bench('[[channels]]\nmatch = "a"\nbaseline_over = "24h"' if how == "settings" else "")
    bench.send(series("a", values, interval=HOUR))
    if how == "span":
        bench.act("baseline", channel="a", start=at(120, HOUR), end=at(143, HOUR))
    if how == "over":
        bench.act("baseline", channel="a", over="24h")
    day = {"settings": values[:24], "span": values[120:144], "over": values[-24:]}[how]
    assert references(bench.history("a"))[-1] == pytest.approx(day.mean(), abs=0.03)


@pytest.mark.parametrize("index", [0, 2, 30])
def test_a_blunder_stays_out_of_a_mean(open_bench, index):
    bench = open_bench('[[channels]]\nmatch = "a"\nbaseline_over = "8h"')
    bench.send(series("a", 0.1 * noise(60) + 900 * (np.arange(60) == index)))
    assert abs(references(bench.history("a"))[-1]) < 0.1


@pytest.mark.parametrize("apart", range(3, 11))
@pytest.mark.parametrize("second", [15, -15, 40])
def test_two_jumps_close_together_are_both_taken_out(open_bench, apart, second):
    bench = open_bench()
    bench.send(series("a", step(300, 200, 20) + step(300, 200 + apart, second) + 0.2 * noise(300, apart)))
    for jump in bench.sent("jump"):
        bench.act("maintenance", channel="a", event=jump["id"])
    assert np.abs(bench.history("a")["displacement"][220:]).max() < 0.8


def test_movement_right_before_work_is_kept(open_bench):
    bench = open_bench()
    bench.send(series("a", step(40, 30, 25.0) + 0.1 * noise(40), interval=WEEK))
    bench.act("maintenance", channel="a", start=at(30 * 7 + 1, 86_400), end=at(30 * 7 + 2, 86_400))
    assert bench.history("a")["displacement"][31:] == pytest.approx([25] * 9, abs=0.5)


def test_movement_right_after_work_is_kept(open_bench):
    bench = open_bench()
    values = step(36, 30, 100.0) + np.append(np.zeros(31), [10, 20, 30, 40, 50]) + 0.1 * noise(36)
    bench.send(series("a", values, interval=WEEK))
    bench.act("maintenance", channel="a", start=at(29 * 7 + 1, 86_400), end=at(29 * 7 + 2, 86_400))
    rows = bench.history("a")[30:]
    assert rows["value"] - references(rows) == pytest.approx([0, 10, 20, 30, 40, 50], abs=0.5)


@pytest.mark.parametrize("span", [{}, {"start": at(199), "end": at(203)}])
@pytest.mark.parametrize("kind", ["maintenance", "baseline"])
def test_an_action_on_a_point_is_one_on_its_components(open_bench, kind, span):
    bench = open_bench(POINT + ALARM.format("p", 10))
    moves = {"p/east": step(400, 200, 12), "p/north": 0, "p/up": step(400, 300, -11)}
    axes = [series(name, move + 0.2 * noise(400, k)) for k, (name, move) in enumerate(moves.items())]
    bench.send([reading for axis in axes for reading in axis[:250]])
    bench.act(kind, channel="p", **span if kind == "maintenance" else {})
    assert bench.history("p")["displacement"][-1] < 0.7
    bench.send([reading for axis in axes for reading in axis[250:]])
    assert bench.history("p")["displacement"][-1] == pytest.approx(11, abs=0.5)
    assert bench.levels("moved") == ["warning", "normal", "warning"]
    assert [entry["kind"] for entry in bench.monitor.actions.listing("p", 9)] == [kind]


def test_a_derived_channel_recovers_with_its_input(open_bench):
    cant = '[[derived]]\nname = "cant"\nexpression = "{left} - {right}"\n'
    bench = open_bench(cant + ALARM.format("cant", 10).replace("displacement", "estimate"))
    bench.send(series("left", step(300, 200, 30) + 0.2 * noise(300)) + series("right", 0.2 * noise(300, 1)))
    bench.act("maintenance", channel="left")
    assert np.abs(bench.history("cant")["estimate"]).max() < 1
    assert bench.levels("moved") == ["warning", "normal"]


def test_a_span_far_ahead_needs_confirming_and_shows_while_it_runs(open_bench):
    bench = open_bench('[[derived]]\nname = "twice"\nexpression = "2 * {a}"')
    bench.send(series("a", noise(20)) + series("b", noise(20)))
    span = {"channel": "a", "start": iso(bench.now - DAY), "end": iso(bench.now + 8 * DAY)}
    for kind in ("maintenance", "exclude"):
        with pytest.raises(NeedsConfirmingError, match="8 days from now"):
            bench.act(kind, **span)
    with pytest.raises(NeedsConfirmingError, match="a year or more"):
        bench.act("maintenance", channel="a", start=iso(bench.now - 366 * DAY), end=iso(bench.now))

    def states():
        return {e["channel"]: e["state"] for e in views.channels(bench.monitor, "", 0, 9)["channels"]}

    action = bench.act("maintenance", **span, confirm=True)
    assert states() == {"a": "maintenance", "twice": "maintenance", "b": "normal"}
    bench.act("undo", action=action.id)
    assert set(states().values()) == {"normal"}
    bench.act("exclude", **span | {"channel": "b"}, confirm=True)
    assert next(iter(states().items())) == ("b", "excluded")
    bench.wait(9 * 86_400, listening=False)
    assert set(states().values()) == {"normal"}


def test_rows_within_a_span_say_so(open_bench):
    bench = open_bench()
    bench.send(series("a", step(40, 22, 50) + 0.1 * noise(40)))
    bench.act("maintenance", channel="a", start=at(20), end=at(25))
    rows = bench.history("a")
    assert np.flatnonzero(rows["flags"] & Flag.MAINTENANCE).tolist() == [20, 21, 22, 23, 24]
    assert np.abs(rows["value"] - rows["offset"]).max() < 0.5


def test_the_reference_is_known_without_the_tracker():
    (last,) = blank_estimates(1)
    last["time"], last["estimate"], last["displacement"] = 100, 12.0, 5.0
    edits = Edits((Baseline(50, 3.0), Baseline(110), Baseline(120, 1.0)), (Span(130, 140),))
    found = [reference_at(last, edits, time) for time in (105, 115, 125, 135, 145)]
    assert found == pytest.approx([7, 12, 1, np.nan, np.nan], nan_ok=True)


def test_a_wildcard_is_one_entry_and_one_undo(open_bench):
    bench = open_bench('[[derived]]\nname = "rail/cant"\nexpression = "{rail/0} - {rail/1}"')
    names = [f"rail/{k}" for k in range(6)] + ["wall"]
    moves = [step(200, 100, 10 + 5 * k) for k in range(5)] + [step(200, 50, 9), step(200, 100, 9)]
    bench.send([r for k, name in enumerate(names) for r in series(name, moves[k] + 0.1 * noise(200, k))])

    def moved():
        return [round(bench.history(name)["displacement"][-1]) for name in (*names, "rail/cant")]

    before, action = moved(), bench.act("maintenance", channel="rail/#")
    assert moved() == [0, 0, 0, 0, 0, 9, 9, 0]
    with pytest.raises(InputError, match="already"):
        bench.act("maintenance", channel="rail/#")
    bench.restart()
    (entry,) = bench.monitor.actions.listing(None, 9)
    assert (entry["channel"], entry["channels"]) == ("rail/#", names[:5])
    bench.act("undo", action=action.id)
    assert moved() == before
    with pytest.raises(InputError, match="no channel matches"):
        bench.act("retire", channel="Rail/#")


def test_a_baseline_in_use_stays_when_earlier_readings_arrive(open_bench):
    bench = open_bench('[[derived]]\nname = "twice"\nexpression = "2 * {a}"')
    readings = series("a", 0.1 * np.arange(300) + 0.05 * noise(300))

    def moved():
        return [bench.history(name)["displacement"][-1] for name in ("a", "twice")]

    bench.send(readings[250:])
    bench.send(readings[200:250])
    assert moved() == pytest.approx([10, 20], abs=0.5), "a new channel's history may come in any order"
    for _ in range(2):
        bench.wait(600)
    reference = references(bench.history("a"))[-1]
    bench.restart()
    bench.send(readings[100:200])
    bench.send(readings[:100])
    assert references(bench.history("a"))[-1] == pytest.approx(reference, abs=1e-12)
    assert moved() == pytest.approx([10, 20], abs=0.5)
    (entry,) = (entry for entry in bench.monitor.actions.listing(None, 9) if entry["kind"] == "baseline")
    assert (entry["author"], entry["channels"]) == ("stillmark", ["a", "twice"])
    bench.act("undo", action=entry["id"])
    assert moved() == pytest.approx([30, 60], abs=0.5)


def test_no_earlier_reading_takes_a_raised_alarm_away(open_bench):
    bench = open_bench(ALARM.format("a", 20))
    bench.send(series("a", step(100, 50, 30) + 0.1 * noise(100)))
    bench.send(series("a", [30, 30, 30], first=-3))
    assert bench.history("a")["displacement"][-1] == pytest.approx(30, abs=0.5)
    assert bench.levels("moved") == ["warning"]


@pytest.mark.parametrize("channel", ["p/east", "p"])
@pytest.mark.parametrize(("past", "interval"), [(50, 600), (3, 600), (2, WEEK)])
@pytest.mark.parametrize("dated", [False, True])
def test_a_baseline_now_clears_a_displacement_alarm_at_once(open_bench, channel, past, interval, dated):
    bench, count = open_bench(POINT + ALARM.format(channel, 10)), 60 + past
    moves = {"p/east": step(count, 60, 30), "p/north": 0, "p/up": 0}
    bench.send(
        [
            r
            for k, name in enumerate(moves)
            for r in series(name, moves[name] + 0.2 * noise(count, k), 0, interval)
        ]
    )
    bench.act("baseline", channel=channel, start=iso(bench.now) if dated else None)
    assert bench.levels("moved") == ["warning", "normal"]
    later = [series(name, 30 * (k == 0) + 0.2 * noise(9, k), 0, interval) for k, name in enumerate(moves)]
    shift = bench.now // 10**6 - START if dated else count * interval
    bench.wait(10 * interval, listening=False)
    bench.send([(name, time + shift + interval, value) for axis in later for name, time, value in axis])
    assert bench.levels("moved") == ["warning", "normal"]


def test_a_span_is_announced_as_it_begins_and_ends(open_bench):
    bench = open_bench(ALARM.format("a", 10))
    bench.send(series("a", step(60, 20, 30) - step(60, 40, 30) + 0.1 * noise(60)))
    bench.act("exclude", channel="a", start=iso(bench.now + DAY), end=iso(bench.now + 2 * DAY))
    seen = []
    for hours in (1, 24, 1, 24):
        bench.wait(hours * HOUR, listening=False)
        bench.restart()
        seen.append(
            (len(bench.sent("suspended")), len(bench.sent("resumed")), bench.states["a/moved"]["suspended"])
        )
    assert seen == [(0, 0, False), (1, 0, True), (1, 0, True), (1, 1, False)]


def test_work_stays_out_of_a_derived_channel_once_retention_has_deleted_it(open_bench):
    config = 'retention = "5d"\n[[derived]]\nname = "twice"\nexpression = "2 * {a}"\n'
    bench = open_bench(config)
    bench.send(series("a", step(600, 100, 30) + 0.1 * noise(600), interval=HOUR))
    bench.act("maintenance", channel="a")
    bench.wait(1)
    assert len(bench.history("a")) < 200
    bench.restart(config + '[[channels]]\nmatch = "a"\nforecast = false')
    bench.settle()
    assert [bench.history(name)["displacement"][-1] for name in ("a", "twice")] == pytest.approx(
        [0, 0], abs=0.6
    )


def test_a_night_of_tamping_is_one_action(open_bench):
    track = (
        '[[tracks]]\nname = "t"\nleft = "rail/L{1..4}"\nright = "rail/R{1..4}"\nreads = "mm"\nspacing = 3\n'
    )
    bench, lifts = open_bench(track + ALARM.format("t/#", 4)), np.random.default_rng(0).uniform(5, 25, 8)
    names = [f"rail/{side}{k}" for side in "LR" for k in range(1, 5)]
    axes = [series(name, step(150, 102, lifts[k]) + 0.2 * noise(150, k)) for k, name in enumerate(names)]
    bench.send([reading for axis in axes for reading in axis[:90]])
    bench.act("maintenance", channel="rail/#", start=at(100), end=at(105))
    bench.send(
        [reading for cycle in zip(*(axis[90:] for axis in axes), strict=True) for reading in cycle], size=8
    )
    assert abs(bench.history("t/twist/3")["displacement"][-1]) < 1.5
    assert bench.sent("alarm") == []
