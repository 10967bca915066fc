"""Promise 6: actions do what they say."""

import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.times import DAY, SECOND, iso
from tests.alarms.helpers import live, reload, rule, told
from tests.pipeline.bench import at, noise, series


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


@pytest.mark.parametrize("edit", ["baseline", "exclude", "limit"])
def test_no_edit_clears_an_alarm_on_one_dropout(open_bench, edit):
    bench = open_bench(rule("value"))
    bench.send(series("a", [*noise(20), 60, 60, 60, 0]))
    if edit == "limit":
        reload(bench, rule("value", "warning = 25\ncritical = 51"))
    else:
        bench.act(edit, channel="a", **({"start": at(3), "end": at(4)} if edit == "exclude" else {}))
    assert told(bench) == [("critical", None)]
    bench.act("exclude", channel="a", start=at(20), end=at(22))
    assert told(bench)[1:] == [("normal", "action")]


@pytest.mark.parametrize("matches", [("a/+", "a/+"), ("a/old", "a/new")])
def test_a_renamed_channel_keeps_its_alarm_and_who_answered_it(open_bench, matches):
    def rules(match):
        return rule(match=match) + rule(name="shelved", match=match)

    bench = open_bench(rules(matches[0]))
    live(bench, [*noise(20), 60, 60, 60, 49.5], "a/old")
    bench.act("acknowledge", channel="a/old", alarm="limit", comment="on my way")
    bench.act("shelve", channel="a/old", alarm="shelved", end=iso(bench.now + DAY))
    reload(bench, rules(matches[1]))
    bench.act("rename", channel="a/old", to="a/new")
    bench.restart()
    live(bench, [60], "a/new")
    state = bench.states["a/new/limit"]
    assert (state["level"], state["cause"]) == ("critical", "renamed")
    assert state["acknowledged"]["comment"] == "on my way"
    assert bench.states["a/new/shelved"]["shelved"]
    assert bench.monitor.alarm_states.raised["critical"] == 1


def test_a_rename_leaves_a_shared_alarm_standing(open_bench):
    bench = open_bench(rule(limits="critical = 50\nat_least = 2", match="a/+"))
    bench.send(series("a/1", [60] * 5) + series("a/2", [60] * 5))
    bench.act("rename", channel="a/1", to="a/3")
    assert told(bench) == [("critical", None)]
