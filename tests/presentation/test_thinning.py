import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillmark.engine.events import Jump
from stillmark.engine.records import blank_estimates
from stillmark.flags import Flag
from stillmark.presentation.charts.thinning import Thinner, extremes
from stillmark.presentation.charts.trend import trend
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


def test_no_line_crosses_outages_however_often_they_recur_but_a_change_of_pace_is_none():
    hours = np.flatnonzero(np.arange(2000) % 400 < 330)
    assert len(thinned(estimates(hours, interval=71), buckets=700)["holes"]) == 4
    assert thinned(estimates(np.r_[0:500, 500:5000:100]), buckets=700)["holes"] == []


def test_the_first_reading_of_a_step_is_drawn_as_a_reading():
    rows = estimates(np.arange(100), 10.0 * (np.arange(100) >= 50))
    rows["flags"][[20, 50]] = Flag.BLUNDER
    jump = Jump("a", 55 * SECOND, onset=50 * SECOND, size=10, sigma=1, before=0, after=10)
    thinner = Thinner(0, 99 * SECOND, 100, 200, jumps=[jump])
    thinner.add(rows)
    assert (thinner.blunders, thinner.result()["curves"]["blunder"]["t"]) == (1, [20_000])


def test_a_rate_from_the_warm_up_sets_no_scale():
    rows = estimates(np.arange(100))
    rows["rate"], rows["rate_sigma"] = np.where(np.arange(100) < 10, 500, 1), 0.1
    rows["flags"][:10] = Flag.WARMING_UP
    assert max(thinned(rows)["curves"]["clear_rate"]["y"]) == 1
