"""Entering and correcting a reading, and renaming a channel."""

import pytest

from stillmark.errors import InputError, NeedsConfirmingError
from stillmark.times import DAY, iso
from tests.pipeline.bench import at, noise, series

WEIR = """
[[channels]]
match = "weir"
raw_range = [0, 500]
calibrations = [{ factor = 2 }]
"""
HIGH = '[[alarms]]\nname = "high"\nmatch = "{}"\nquantity = "value"\nwarning = 100\npersistence = 1\n'


def values(bench, channel="weir"):
    return bench.history(channel)["value"].tolist()


def test_a_mistyped_reading_is_corrected_and_stays_in_the_log(open_bench):
    bench = open_bench(WEIR + HIGH.format("weir"))
    for k, value in enumerate([12.0, 12.2, 121.0]):
        bench.act("enter", channel="weir", value=value, start=at(k))
    assert len(bench.estimates) == 3
    action = bench.act("correct", channel="weir", value=12.1)
    assert (action.reading, iso(action.start)) == (121, at(2))
    assert bench.levels("high") == ["warning", "normal"]
    bench.restart()
    again = bench.act("correct", channel="weir", value=12.3, start=at(2))
    assert (again.reading, values(bench)) == (12.1, [24, 24.4, 24.6])
    bench.act("undo", action=again.id)
    assert values(bench) == [24, 24.4, 24.2]


def test_a_reading_entered_on_the_wrong_day_can_be_undone(open_bench):
    bench = open_bench(WEIR)
    bench.act("enter", channel="weir", value=1.0, start=at(0))
    wrong = bench.act("enter", channel="weir", value=2.0, start=at(5))
    bench.act("undo", action=wrong.id)
    bench.act("enter", channel="weir", value=2.0, start=at(1))
    assert values(bench) == [2, 4]
    bench.act("enter", channel="weir", value=3.0, start=at(5))
    assert values(bench) == [2, 4, 6]


def test_a_slip_is_refused_with_its_cause(open_bench):
    bench = open_bench(WEIR + '[[derived]]\nname = "twice"\nexpression = "2 * {weir}"')
    bench.act("enter", channel="weir", value=1.0, start=at(0))
    logged = len(bench.monitor.actions.log)
    for kind, fields, cause in [
        ("enter", {"start": at(0)}, "correct it instead"),
        ("enter", {"start": iso(bench.now + DAY)}, "yet to come"),
        ("enter", {"value": 900.0}, "raw_range"),
        ("enter", {"value": None}, "needs a value"),
        ("enter", {"start": "1027-01-01"}, "outside the years"),
        ("enter", {"channel": "twice"}, "makes twice"),
        ("enter", {"channel": "+"}, "one channel"),
        ("enter", {"channel": "wier"}, "did you mean 'weir'"),
        ("correct", {"start": at(1)}, f"the nearest are at {at(0)}"),
    ]:
        with pytest.raises(InputError, match=cause):
            bench.act(kind, **{"channel": "weir", "value": 5.0} | fields)
    assert (values(bench), len(bench.monitor.actions.log)) == ([2], logged)
    bench.act("enter", channel="new", value=5.0, confirm=True)
    assert values(bench, "new") == [5]


@pytest.mark.parametrize("station_first", [False, True])
def test_a_renamed_channel_keeps_its_history_and_its_edits(open_bench, station_first):
    bench, level = open_bench(), [*(0.1 * noise(100)), *(50 + 0.1 * noise(100, 1))]
    bench.send(series("old", level[:150]))
    marked = bench.act("maintenance", channel="old")
    if station_first:
        bench.send(series("new", level[150:170], first=150))
    before = bench.history("old")["displacement"].tolist()
    bench.act("rename", channel="old", to="new")
    bench.restart()
    bench.send(series("old", level[150:], first=150))
    assert values(bench, "new") == level
    assert bench.history("new")["displacement"][:150].tolist() == before
    assert not bench.monitor.is_listed(bench.store.channels.ids["old"])
    with pytest.raises(InputError, match="now called new"):
        bench.act("baseline", channel="old")
    bench.act("undo", action=marked.id)
    assert bench.history("new")["displacement"][-1] == pytest.approx(50, abs=0.5)


def test_a_rename_is_undone_or_reversed(open_bench):
    bench = open_bench(HIGH.format("a/+"))
    bench.send(series("a/1", [200] * 5))
    with pytest.raises(NeedsConfirmingError, match="the alarm high"):
        bench.act("rename", channel="a/1", to="b")
    action = bench.act("rename", channel="a/1", to="a/2")

    def raised():
        return [
            name
            for name, state in bench.states.items()
            if state["level"] != "normal" and not state["retired"]
        ]

    assert raised() == ["a/2/high"]
    bench.act("undo", action=action.id)
    assert (values(bench, "a/1"), values(bench, "a/2"), raised()) == ([200] * 5, [], ["a/1/high"])
    bench.act("rename", channel="a/1", to="a/2")
    bench.act("rename", channel="a/2", to="a/1")
    bench.send(series("a/2", [200], first=5))
    assert (values(bench, "a/1"), raised()) == ([200] * 6, ["a/1/high"])


def test_two_records_that_overlap_are_not_mixed(open_bench):
    bench = open_bench()
    bench.send(series("a", noise(5)) + series("b", noise(5), first=4))
    with pytest.raises(InputError, match="readings of its own"):
        bench.act("rename", channel="a", to="b")
