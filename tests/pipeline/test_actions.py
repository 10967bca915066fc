"""Each action takes effect, is logged, survives a rebuild, and can be undone."""

import numpy as np
import pytest

from stillmark.engine.events import Jump
from stillmark.errors import InputError
from tests.pipeline.bench import at, noise, series

ALARM = '[[alarms]]\nname = "moved"\nmatch = "a"\nquantity = "displacement"\nwarning = 50\n'
REBUILD = ALARM + '[[channels]]\nmatch = "a"\nforecast = false'
CREEP = 0.02 * np.arange(600)


@pytest.fixture
def swapped(open_bench):
    """A creeping structure whose sensor was swapped for one that reads 100 higher."""
    bench = open_bench(ALARM)
    bench.send(series("a", 7 + CREEP + 100 * (np.arange(600) >= 300) + 0.2 * noise(600)))
    return bench


def test_maintenance_lets_displacement_run_on_unbroken(swapped):
    before = swapped.history("a")
    assert before["displacement"][-1] == pytest.approx(112, abs=0.5)
    action = swapped.act("maintenance", channel="a")
    for _ in range(2):
        after = swapped.history("a")
        assert np.abs(after["displacement"] - CREEP).max() < 0.8
        assert after["estimate"].tolist() == before["estimate"].tolist()
        swapped.restart(REBUILD)
        swapped.settle()
    with pytest.raises(InputError, match="already"):
        swapped.act("maintenance", channel="a")
    swapped.restart()
    swapped.act("undo", action=action.id)
    assert swapped.history("a").tobytes() == before.tobytes()
    assert swapped.levels("moved") == ["warning", "normal", "warning"]
    assert [(a["kind"], a["undone"]) for a in swapped.monitor.actions.listing("a", 9)] == [
        ("undo", False),
        ("maintenance", True),
    ]


def test_maintenance_over_a_span_of_work(swapped):
    swapped.act("maintenance", channel="a", start=at(295), end=at(310))
    assert swapped.history("a")["displacement"][-1] == pytest.approx(12, abs=0.8)


def test_a_baseline_counts_from_its_time_on(swapped):
    swapped.act("baseline", channel="a", start=at(400))
    displacement = swapped.history("a")["displacement"]
    assert displacement[[399, 400, 599]] == pytest.approx([108, 0, 4], abs=0.5)
    swapped.act("baseline", channel="a", value=100.0)
    swapped.restart(REBUILD)
    swapped.settle()
    assert swapped.history("a")["displacement"][-2:] == pytest.approx([4, 19], abs=0.5)


def test_excluded_readings_stay_in_the_store(open_bench):
    bench = open_bench(ALARM)
    bench.send(series("a", noise(300) + 500 * (abs(np.arange(300) - 150) < 30)))
    before, action = bench.exported(), bench.act("exclude", channel="a", start=at(121), end=at(179))
    assert bench.history("a")["estimate"].max() < 3
    assert bench.store.events.standing("a", Jump) == []
    assert len(bench.store.readings.read(0)) == 300
    bench.act("undo", action=action.id)
    assert bench.exported() == before
    assert bench.levels("moved") == ["warning", "normal"]


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        ("acknowledge", {"channel": "A1"}, "no channel 'A1'"),
        ("acknowledge", {"channel": "a", "alarm": "other"}, "no raised alarm"),
        ("shelve", {"channel": "a", "end": at(0)}, "in the future"),
        ("exclude", {"channel": "a", "start": at(9), "end": at(1)}, "before the start"),
        ("maintenance", {"channel": "a", "event": "0123"}, "no jump with the id"),
        ("undo", {"action": 4}, "no action 4"),
        ("retire", {}, "needs a channel"),
    ],
)
def test_a_bad_request_names_its_cause_and_logs_nothing(swapped, kind, fields, cause):
    with pytest.raises(InputError, match=cause):
        swapped.act(kind, **fields)
    assert swapped.monitor.actions.log == []


@pytest.mark.parametrize(("start", "end"), [(299.2, 299.8), (299.5, 300), (298, 303)])
def test_work_is_respected_however_few_readings_it_spans(open_bench, start, end):
    bench = open_bench(ALARM + '[[alarms]]\nname = "step"\nmatch = "a"\nquantity = "jump"\nwarning = 50')
    readings = series("a", 7 + 100 * (np.arange(400) >= 300) + 0.2 * noise(400))
    bench.send(readings[:200])
    bench.act("maintenance", channel="a", start=at(round(start * 600), 1), end=at(round(end * 600), 1))
    bench.send(readings[200:])
    assert np.abs(bench.history("a")["displacement"]).max() < 1
    assert bench.sent("alarm") == []


def test_work_that_began_before_the_first_reading(open_bench):
    bench = open_bench(ALARM)
    bench.send(series("a", 500 + 100 * (np.arange(99) >= 2) + 0.2 * noise(99)))
    bench.act("maintenance", channel="a", start=at(-5), end=at(10))
    assert np.abs(bench.history("a")["displacement"]).max() < 1


def test_a_time_that_cannot_be_written_in_utc_is_refused(swapped):
    with pytest.raises(ValueError, match="years 1 to 9999"):
        swapped.act("shelve", channel="a", end="9999-12-31T23:59:59-05:00")


def test_maintenance_spares_the_residual_and_hides_no_effect_of_the_loads(open_bench):
    frozen = f'[[channels]]\nmatch = "a"\ncovariates = ["air"]\nfreeze_at = "{at(400)}"\n'
    bench = open_bench(frozen + ALARM.replace("displacement", "residual"))
    air = 10 * np.sin(np.arange(600) / 7) + 5 * np.sin(np.arange(600) / 31)
    bench.send(series("air", air) + series("a", 2 * air + 100 * (np.arange(600) >= 500) + 0.2 * noise(600)))
    bench.act("maintenance", channel="a")
    rows = bench.history("a")[401:]
    assert np.abs(rows["residual"]).max() < 1
    assert np.ptp(rows["displacement"] - 2 * air[401:]) < 2
    assert bench.levels("moved") == ["warning", "normal"]
