"""A warning that was sent gets its follow-up, whatever a rebuild makes of it."""

import numpy as np
import pytest

from tests.pipeline.bench import at, noise, series

STEP = series("a", noise(160) + 20 * (np.arange(160) >= 100))


def told(bench, about="jump"):
    return [(event["kind"], event.get("onset")) for event in bench.events if event["kind"].startswith(about)]


def test_a_suspicion_that_an_exclusion_erases_is_withdrawn(open_bench):
    bench = open_bench()
    bench.send(STEP[:103])
    bench.restart()
    bench.act("exclude", channel="a", start=at(100), end=at(102))
    assert told(bench) == [("jump_suspected", at(100)), ("jump_withdrawn", at(100))]


def test_a_suspicion_that_late_readings_refute_is_withdrawn(open_bench):
    bench = open_bench()
    bench.send([*STEP[:100], STEP[100], STEP[130]])
    bench.send(series("a", noise(29, 1), 101))
    assert told(bench) == [("jump_suspected", at(100)), ("jump_withdrawn", at(100))]


def test_a_suspicion_that_a_silent_rebuild_confirms_gets_its_jump(open_bench):
    bench = open_bench()
    bench.send(STEP[:100])
    bench.act("exclude", channel="a", start=at(103), end=at(159))
    bench.send(STEP[100:])
    bench.act("undo", action=1)
    assert told(bench) == [("jump_suspected", at(100)), ("jump", at(100))]


def test_a_withdrawal_has_the_onset_that_was_announced(open_bench):
    bench = open_bench()
    bench.send(STEP[:100] + STEP[101:103])
    bench.send([STEP[100]])
    bench.send(series("a", noise(60, 1), 103))
    assert told(bench) == [("jump_suspected", at(101)), ("jump_withdrawn", at(101))]


@pytest.mark.parametrize("rounds", [1, 3])
def test_a_forecast_follows_the_readings_that_it_rests_on(open_bench, rounds):
    bench = open_bench()
    bench.send(series("a", -100 * np.log(1 - np.arange(300) / 320) + noise(300, 5)))
    for _ in range(rounds):
        bench.events.clear()
        action = bench.act("exclude", channel="a", start=at(30), end=at(299))
        bench.restart()
        bench.act("undo", action=action.id)
        assert [kind for kind, _ in told(bench, "forecast")] == ["forecast_withdrawn", "forecast"]
