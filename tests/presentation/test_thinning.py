import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillmark.engine.records import Flag, blank_estimates
from stillmark.presentation.charts.thinning import Thinner, extremes
from stillmark.presentation.charts.trend import trend
from stillmark.presentation.report.completeness import Completeness
from stillmark.times import SECOND


def estimates(seconds, values=0.0, interval=1.0):
    rows = blank_estimates(len(seconds))
    rows["time"], rows["sigma"], rows["interval"] = np.asarray(seconds) * SECOND, 0.5, interval
    rows["value"] = rows["estimate"] = values
    return rows


def thinned(rows, buckets=100, blocks=1):
    thinner = Thinner(int(rows["time"][0]), int(rows["time"][-1]), buckets, whole=2 * buckets)
    for block in np.array_split(rows, blocks):
        thinner.add(block)
    return thinner.result()


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 40), st.integers(-5, 5)), min_size=1), st.integers(1, 90))
def test_each_bucket_keeps_its_lowest_and_highest(points, width):
    steps, values = map(np.array, zip(*points, strict=True))
    times = steps.cumsum() - 100
    kept = extremes(times, values.astype(float), width)
    for bucket in set(times // width):
        among, shown = values[times // width == bucket], values[kept][times[kept] // width == bucket]
        assert (shown.min(), shown.max()) == (among.min(), among.max())
    assert len(kept) <= 2 * len(set(times // width)) + 2


@pytest.mark.parametrize("blocks", [1, 7, 2000])
def test_a_spike_and_a_step_survive_however_the_record_is_cut(blocks):
    values = np.random.default_rng(0).normal(0, 0.1, 100_000) + 5 * (np.arange(100_000) >= 61_234)
    values[[1234, 1235]] = 40, -3
    rows = estimates(np.arange(100_000), values)
    rows["flags"][1234] = Flag.BLUNDER
    found = thinned(rows, blocks=blocks)
    reading = found["curves"]["reading"]
    times, shown = np.array(reading["t"]) / 1000, np.array(reading["y"])
    assert (found["count"], found["blunders"], found["thinned"]) == (100_000, 1, True)
    assert len(shown) <= 204
    assert (shown == values[times.astype(int)]).all()
    assert found["curves"]["blunder"] == {"t": [1_234_000], "y": [40]}
    assert -3 in shown
    assert times[shown > 4].min() - times[shown < 1].max() <= 2000
    assert max(found["curves"]["estimate_high"]["y"]) == 41
    assert found["curves"] == thinned(rows)["curves"]


def test_a_short_record_is_kept_whole():
    found = thinned(estimates(np.arange(200), np.arange(200.0)))
    assert found["curves"]["reading"]["y"] == list(range(200))
    assert not found["thinned"]
    assert "rate" not in found["curves"]


def test_a_hole_between_blocks_is_found():
    assert thinned(estimates(np.r_[0:500, 1500:2000]), blocks=2)["holes"] == [[499_000, 1_500_000]]


def test_a_trend_shows_a_step_and_keeps_noise_small():
    rows = estimates(np.arange(1000), np.random.default_rng(0).normal(0, 0.05, 1000))
    rows["noise"] = 1

    def heights():
        return [float(point.split(",")[1]) for point in trend(rows)["points"].split()]

    assert np.ptp(heights()) < 2
    rows["estimate"][900:] += 10
    assert (heights()[0], heights()[-1]) == pytest.approx((24, 0), abs=1)
    assert trend(rows[:1]) is None


def completeness(seconds, start, end, interval=1.0, blocks=3):
    rows = estimates(seconds, interval=interval)
    found = Completeness(start * SECOND, end * SECOND, rows[rows["time"] < start * SECOND])
    inside = rows[(rows["time"] >= start * SECOND) & (rows["time"] <= end * SECOND)]
    for block in np.array_split(inside, blocks) if len(inside) else ():
        found.add(block)
    found.finish()
    return found


@pytest.mark.parametrize(
    ("seconds", "start", "end", "share", "gaps"),
    [
        (np.r_[0:1001], 0, 1000, 1, 0),
        (np.r_[0:400, 500:1001], 0, 1000, 0.9, 1),
        (np.r_[0:750], 0, 1000, 0.75, 1),
        (np.r_[0:400, 600:1001], 500, 1000, 0.8, 1),
        (np.r_[500:1001], 0, 1000, 1, 0),
        (np.r_[0:100], 500, 1000, 0, 1),
        (np.r_[0:0], 0, 1000, 0, 0),
    ],
    ids=["whole", "a hole", "dies", "a hole over the start", "installed late", "long dead", "never"],
)
def test_completeness(seconds, start, end, share, gaps):
    found = completeness(seconds, start, end)
    assert (found.share, found.gaps) == (pytest.approx(share), gaps)


def test_scattered_losses_count_and_planned_pauses_do_not():
    seconds = np.flatnonzero(np.random.default_rng(1).random(10_000) < 0.8)
    assert completeness(seconds, 0, 9999, interval=3).share == pytest.approx(len(seconds) / 10_000, abs=0.001)
    bursts = (np.arange(100)[:, None] * 600 + np.arange(10)).ravel()
    assert completeness(bursts, 0, 59_409, interval=591).share == 1
