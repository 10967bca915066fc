"""Promise 3: live readings come first."""

from itertools import count

import numpy as np
import pytest

from stillmark.pipeline.audit.actions import Request
from stillmark.pipeline.output import views
from stillmark.pipeline.requests.operations import perform
from tests.alarms.helpers import LONG, reload, rule, told
from tests.pipeline.bench import START, Bench, at, noise, series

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
    by_estimate = [name for name in MOVED if name != "site/point"]  # they raise at the second reading
    for i, (moved, before) in enumerate([(0, []), (45, []), (45, []), (45, by_estimate)], LONG + 1):
        assert sorted(event["channel"] for event in bench.sent("alarm")) == before
        bench.send(series("e", [1000 + DRIFT[-1] + moved], i) + series("n", [300], i), settle=False)
    assert len(bench.history("e")) < LONG, "the rebuild is still going on"
    raised = sorted((event["channel"], event["level"]) for event in bench.sent("alarm"))
    assert raised == [(name, "critical") for name in MOVED]
    bench.settle()
    assert len(bench.sent("alarm")) == len(MOVED)


LOADED = '[[channels]]\nmatch = "e"\ncovariates = ["n"]\n'
GROUP = '[[groups]]\nname = "g"\nmatch = ["e", "n", "p", "q"]\nremove_common_mode = true\n'


@pytest.mark.parametrize(
    ("match", "quantity", "more"),
    [
        *((match, "rate", "") for match in ("e", "site/point", "site/spread")),
        *((match, "jump", "") for match in ("e", "site/spread")),
        *(("e", quantity, LOADED) for quantity in ("rate", "jump")),
        *(("e/local", quantity, GROUP) for quantity in ("rate", "displacement")),
    ],
    ids=lambda text: text[:12].strip("["),
)
def test_no_alarm_waits_for_a_rebuild(open_bench, monkeypatch, match, quantity, more):
    """Against a daemon with no rebuild. A shared load moves every channel by more than the limits."""
    site, history = (
        SITE.partition("[[strings]]")[0] + more + rule(quantity, "critical = 50", match=match),
        3000,
    )
    steps = np.arange(-history, 32)
    moved = 1.5 * (steps - 20).clip(0) if quantity == "rate" else 80.0 * (steps >= 20)
    load = 100 * np.sin(steps / 150) * bool(more)
    records = {name: load + noise(len(steps), i) + moved * (name == "e") for i, name in enumerate("enpq")}
    raised_at = {}
    for is_rebuilt in (False, True):
        bench = open_bench(site.format(0))
        bench.send([reading for name in records for reading in series(name, records[name][:history])])
        bench.events.clear()
        with monkeypatch.context() as patch:
            if is_rebuilt:
                bench.restart(site.format(400))
                patch.setattr("stillmark.pipeline.monitor.LIVE_SLICE", 16)
            for i in range(history, len(steps)):
                bench.send(
                    [series(name, [records[name][i]], i)[0] for name in records], settle=not is_rebuilt
                )
                if told(bench):
                    raised_at.setdefault(is_rebuilt, steps[i])
        assert (len(bench.history(match)) < history) == is_rebuilt
        bench.settle()
        assert told(bench) == [("critical", None)]
    assert 20 <= raised_at[True] <= max(raised_at[False], 22), "the third reading, or as without"


@pytest.mark.parametrize("quantity", ["estimate", "displacement"])
@pytest.mark.parametrize("size", [1, 20])
def test_a_step_in_a_rebuild_raises_at_the_same_reading_as_without(open_bench, monkeypatch, quantity, size):
    site = SITE.partition("[[points]]")[0] + rule(quantity, "warning = 15")
    values = noise(3020) + 30 * (np.arange(3020) >= 3010)
    values[3004] = 150
    benches = steady, rebuilt = [open_bench(site.format(0)) for _ in range(2)]
    for bench in benches:
        bench.send(series("a", values[:3000]))
    rebuilt.restart(site.format("0").replace("calibrations", "valid_range = [-999, 999]\ncalibrations"))
    steady.send(series("a", values[3000:], 3000))
    monkeypatch.setattr("stillmark.pipeline.monitor.LIVE_SLICE", 16)
    rebuilt.send(series("a", values[3000:], 3000), size, settle=False)
    assert len(rebuilt.history("a")) < 3000
    (expected,), (alarm,) = steady.sent("alarm"), rebuilt.sent("alarm")
    assert (alarm["time"], alarm["value"]) == (at(3011), pytest.approx(expected["value"], abs=0.1))
    rebuilt.settle()
    assert told(rebuilt) == told(steady)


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


def test_a_recovery_during_a_rebuild_clears_as_it_would_have_without(open_bench, monkeypatch):
    site, values = (
        SITE.partition("[[points]]")[0] + rule(),
        noise(2010) + np.repeat([0, 35, 0], [1900, 100, 10]),
    )
    benches = steady, rebuilt = [open_bench(site.format(0)) for _ in range(2)]
    for bench in benches:
        bench.send(series("a", values[:1999]))
    rebuilt.restart(site.format("0").replace("calibrations", "valid_range = [-99, 99]\ncalibrations"))
    monkeypatch.setattr("stillmark.pipeline.monitor.LIVE_SLICE", 64)
    for bench in benches:
        bench.send(series("a", values[1999:], 1999), size=1)
    assert rebuilt.sent("alarm") == steady.sent("alarm")
    assert told(steady) == [("warning", None), ("normal", None)]
