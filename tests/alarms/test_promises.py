"""The six promises of docs/alarms.md, each on the inputs that once broke it."""

import csv
import json
from itertools import count

import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.pipeline.audit.actions import Request
from stillmark.pipeline.output import views
from stillmark.pipeline.requests.operations import perform
from stillmark.pipeline.results import stored_results
from stillmark.readings import Message, Reason
from stillmark.times import DAY, SECOND, iso
from tests.outside import outside
from tests.pipeline.bench import NOW, START, Bench, at, noise, series, settings_from

HOUR, WEEK = 3600, 7 * 86400
LONG = 30_000
"""Readings that take several commits to rebuild."""


def rule(quantity="estimate", limits="warning = 25\ncritical = 50", name="limit", match="a"):
    return f'[[alarms]]\nname = "{name}"\nmatch = "{match}"\nquantity = "{quantity}"\n{limits}\n'


def live(bench, values, channel="a", interval=HOUR, offset=0):
    """One reading at each interval, dated `offset` seconds from its arrival."""
    for value in values:
        bench.wait(interval)
        bench.send([(channel, bench.now // SECOND + offset, float(value))])


def reload(bench, config):
    bench.config = config
    bench.commit(lambda: bench.monitor.configure(settings_from(config)))


def told(bench, name="limit"):
    return [(event["level"], event.get("cause")) for event in bench.sent("alarm") if event["name"] == name]


# 1. The filter may make an alarm sooner, never later.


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


# 2. A wrong clock is loud, and harms nothing.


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


def settled(bench, interval=HOUR):
    bench.send([("a", NOW - interval * i, value) for i, value in enumerate(noise(200))])
    return bench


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


# 3. Live readings come first.

SITE = """
[[channels]]
match = "+"
calibrations = [{{ zero = {} }}]
[[points]]
name = "site/point"
components = ["e", "n"]
[[derived]]
name = "site/spread"
expression = "{{e}} - {{n}}"
[[strings]]
name = "wall"
segments = ["e", "n"]
reads = "incremental"
length = 1
"""
DRIFT = np.linspace(0, 20, LONG)
MOVED = ("e", "site/point", "site/spread", "wall/cumulative/0", "wall/incremental/0")
EVERYWHERE = rule("displacement", "critical = 50", match="#")


@pytest.mark.parametrize("cause", ["settings", "restart", "back-fill", "action"])
def test_limits_are_checked_and_the_latest_estimate_is_kept_during_a_rebuild(open_bench, cause):
    bench = open_bench(SITE.format(0) + EVERYWHERE)
    bench.send(series("e", 1000 + DRIFT + noise(LONG), 1) + series("n", 300 + noise(LONG, 1), 1))
    if cause == "back-fill":
        bench.send([("e", START + 601, 1000.0)], settle=False)
        bench.commit()
        bench.steady += 2
    elif cause == "action":
        request = Request(kind="exclude", author="me", channel="e", start=at(9), end=at(10))
        bench.commit(lambda: perform(bench.monitor, request, bench.now))
    else:
        reload(bench, SITE.format(400) + EVERYWHERE)
    bench.commit()
    if cause == "restart":
        bench.restart()
    (entry,) = views.entries(bench.monitor, ["e"], {})
    assert entry["latest"]["time"] == at(LONG)
    for i, moved in enumerate([0, 45, 45, 45], LONG + 1):
        assert bench.sent("alarm") == []
        bench.send(series("e", [1000 + DRIFT[-1] + moved], i) + series("n", [300], i), settle=False)
    assert len(bench.history("e")) < LONG, "the rebuild is still going on"
    raised = sorted((event["channel"], event["level"]) for event in bench.sent("alarm"))
    assert raised == [(name, "critical") for name in MOVED]
    bench.settle()
    assert len(bench.sent("alarm")) == len(MOVED)


@pytest.mark.slow
@pytest.mark.parametrize("match", ["e", "site/point"])
def test_a_rate_alarm_does_not_wait_for_a_rebuild(open_bench, match):
    site = SITE.partition("[[derived]]")[0] + rule("rate", "critical = 50", match=match)
    benches = steady, rebuilt = [open_bench(site.format(0)) for _ in range(2)]
    for bench in benches:
        bench.send(series("e", noise(LONG)) + series("n", noise(LONG, 1)))
    rebuilt.restart(site.format(400))
    for i in range(1, 7):
        for bench in benches:
            readings = series("e", [15 * i], LONG + i - 1) + series("n", [0], LONG + i - 1)
            bench.send(readings, settle=bench is steady)
        assert told(rebuilt) == told(steady)
    assert min(len(rebuilt.history(name)) for name in "en") < LONG, "the rebuild is still going on"
    rebuilt.settle()
    assert told(rebuilt) == [("critical", None)]


def test_a_jump_alarm_is_still_held_when_its_rule_is_edited_in_a_rebuild(open_bench):
    site = SITE.partition("[[points]]")[0]
    bench = open_bench(site.format(0) + rule("jump", "warning = 10", match="e"))
    bench.send(series("e", noise(LONG) + 30 * (np.arange(LONG) > LONG - 20)))
    bench.restart(site.format(400) + rule("jump", "warning = 11", match="e"))
    bench.send(series("e", [30], LONG))
    assert bench.levels("limit") == ["warning"]


def test_readings_that_are_slow_to_track_are_held_against_the_limits_first(tmp_path, open_bench):
    config, others = SITE.format(0) + EVERYWHERE, [f"c/{i}" for i in range(60)]
    slow, quick = Bench(tmp_path, config, stopwatch=count().__next__), open_bench(config)
    for bench in (slow, quick):
        bench.send([reading for name in ("e", "n", *others) for reading in series(name, noise(50))])
        bench.send([reading for name in others for reading in series(name, noise(100, 1), 50)], settle=False)
        moved = noise(300, 2) + 80 * (np.arange(300) > 290)
        bench.send(series("e", moved, 50) + series("n", noise(300, 3), 50), settle=False)
    slow.steady += 0.3
    slow.commit()
    assert len(slow.history("e")) < 340, "the movement is not tracked yet"
    assert sorted(event["channel"] for event in slow.sent("alarm")) == sorted(MOVED)
    for bench in (slow, quick):
        bench.settle()
    assert (sorted(slow.estimates), len(slow.sent("alarm"))) == (sorted(quick.estimates), len(MOVED))
    slow.close()


def test_an_edited_limit_rebuilds_nothing(open_bench):
    bench = open_bench(rule())
    bench.send(series("a", 10 + noise(LONG)))
    reload(bench, rule(limits="warning = 5"))
    assert (len(bench.history("a")), told(bench)) == (LONG, [("warning", "limits_changed")])


def test_a_trickle_of_back_fill_holds_up_no_estimate_and_costs_one_rebuild(open_bench):
    bench = open_bench()
    bench.send(series("a", noise(LONG)))
    for i in range(20):
        bench.steady += 0.5
        bench.send([("a", START + 601 + 600 * i, 0.0), *series("a", [0], LONG + i)], settle=False)
        assert bench.estimates[-1][1] == START + 600 * (LONG + i)
    bench.restart()
    bench.settle()
    assert len(bench.history("a")) == len(bench.estimates) == LONG + 40


# 4. What was announced stays announced.


def test_an_edited_limit_applies_from_then_on_and_is_in_the_audit_log(open_bench):
    bench = open_bench(rule())
    live(bench, [*noise(20), 30, 30, 30])
    bench.act("acknowledge", channel="a")
    december = bench.now
    bench.wait(HOUR)
    reload(bench, rule(limits="warning = 35\ncritical = 50") + '[[channels]]\nmatch = "a"\nforecast = false')
    bench.settle()
    assert told(bench) == [("warning", None), ("normal", "limits_changed")]
    assert [e for e in map(json.loads, bench.exported()[1]) if e["kind"] == "alarm"] == bench.sent("alarm")
    with stored_results(bench.folder / "data") as results:
        assert [event.level for event in results.announced(december) if event.kind == "alarm"] == ["warning"]
        assert [results.site_at(time).alarms[0].warning for time in (december, bench.now)] == [25, 35]
    changes = bench.monitor.actions.listing(None, 1)[0]["changes"]
    assert list(changes) == [
        "alarms limit a warning: 25.0 to 35.0",
        'channels a: added {"forecast":false,"match":"a"}',
    ]


def test_an_empty_config_says_why_it_clears(open_bench):
    bench = open_bench(rule())
    live(bench, [60] * 3)
    reload(bench, "")
    assert told(bench) == [("critical", None), ("normal", "rule_removed")]


def test_secrets_stay_out_of_the_store(open_bench):
    bench = open_bench()
    secrets = 'mqtt.url = "mqtt://me:hunter2@127.0.0.1"\nhttp.token = "hunter2hunter2hunter2"\n'
    reload(
        bench,
        secrets + 'webhook.url = "http://127.0.0.1/hunter2"\nnotify = [{ url = "json://hunter2@127.0.0.1" }]',
    )
    assert len(bench.monitor.actions.log[0].changes) == 4
    assert b"hunter2".hex() not in (dump := "".join(bench.store.db.iterdump()).lower())
    assert "hunter2" not in dump


# 5. A guard that is off says so.


def test_rules_that_guard_nothing_are_named(open_bench):
    bench = open_bench(
        '[[channels]]\nmatch = "rain/+"\nkind = "rain"\n'
        + rule(name="sound", match="wall/+/z")
        + rule(name="typo", match="wall/+/Z")
        + rule("rate", name="untracked", match="rain/+")
        + rule("residual", name="unfrozen", match="wall/#")
        + rule(limits="warning = 1\nat_least = 2", name="outvoted", match="wall/#")
    )
    bench.send(series("wall/1/z", [0]) + series("rain/1", [0]))
    idle = {rule.name: why for rule, why in bench.monitor.idle_rules()}
    assert list(idle) == ["typo", "untracked", "unfrozen", "outvoted"]
    assert "wall/1/z" in idle["typo"]
    bench.send(series("wall/2/Z", [0]))
    assert [rule.name for rule, _ in bench.monitor.idle_rules()] == ["untracked", "unfrozen"]


# 6. Actions do what they say.


def test_a_shelved_alarm_leaves_the_counts_and_is_announced_again(open_bench):
    bench = open_bench(rule())
    live(bench, [60] * 3)
    bench.act("shelve", channel="a", end=iso(bench.now + 60 * SECOND))
    bench.restart()
    assert bench.monitor.alarm_states.raised["critical"] == 0
    bench.wait(61)
    assert bench.monitor.alarm_states.raised["critical"] == 1
    assert told(bench) == [("critical", None), ("critical", "shelf_ended")]


def test_one_of_two_alarms_is_unshelved(open_bench):
    bench = open_bench(rule() + rule(name="other"))
    live(bench, [60] * 3)
    bench.act("shelve", channel="a", end=iso(bench.now + DAY))
    bench.act("unshelve", channel="a", alarm="other")
    assert [bool(bench.states[f"a/{name}"]["shelved"]) for name in ("limit", "other")] == [True, False]
    with pytest.raises(InputError, match="no shelved alarm"):
        bench.act("unshelve", channel="a", alarm="other")


def test_junk_from_a_retired_channel_is_told_to_nobody(open_bench):
    bench = open_bench(rule())
    bench.send(series("a", noise(50)))
    bench.act("retire", channel="a")
    bench.events.clear()
    bench.send(series("a", 60 - 100 * np.log(1 - np.arange(300) / 320) + noise(300, 5), 50))
    bench.send([("a", 5, 1.0)])
    bench.wait(1e6)
    assert (bench.events, bench.states) == ([], {})


@pytest.mark.parametrize("seen", ["level", "event"])
def test_acknowledging_a_watch_does_not_acknowledge_the_critical_that_followed(open_bench, seen):
    bench = open_bench(rule(limits="watch = 25\ncritical = 50"))
    live(bench, [30] * 3)
    what = {"level": "watch", "event": bench.states["a/limit"]["raised"]}
    live(bench, [60] * 3)
    with pytest.raises(InputError, match="has since risen to critical"):
        bench.act("acknowledge", channel="a", **{seen: what[seen]})
    assert bench.states["a/limit"]["acknowledged"] is None


def test_a_baseline_now_clears_a_displacement_alarm_at_once(open_bench):
    bench = open_bench(rule("displacement"))
    live(bench, [*noise(20), *(60 + noise(20))])
    bench.act("baseline", channel="a")
    assert told(bench) == [("critical", None), ("normal", "action")]
