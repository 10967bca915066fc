"""Guards on what `python -m tests.benchmarks.accuracy` measures in full."""

import numpy as np
import pytest

from tests.benchmarks.accuracy import gnss, restless, simulated
from tests.benchmarks.accuracy.baselines import classic_filters
from tests.benchmarks.accuracy.hard import HARD
from tests.benchmarks.accuracy.scenarios import (
    SCENARIOS,
    blunders,
    creep,
    daily_cycle,
    failing_slope,
    markov,
    quantised,
)
from tests.estimation.tracker.records import follow
from tests.outside import outside


@pytest.mark.parametrize(
    ("make", "gain"),
    [(blunders, 3), (creep, 2.2), (daily_cycle, 3), (quantised, 3), (failing_slope, 2), (markov, 0.95)],
)
def test_gain_over_the_best_classic_filter(make, gain):
    rng = np.random.default_rng(11)
    records = [make(rng) for _ in range(4)]
    values, truth = np.array([r.value for r in records]).T, np.array([r.truth for r in records]).T
    best = min(np.abs(e - truth)[30:].mean() for _, e in classic_filters(values, np.ones_like(values)))
    results = [follow(record.value) for record in records]
    misses = np.abs(np.transpose([result.estimate for result in results]) - truth)[30:]
    assert best / misses.mean() > gain
    assert (misses < 1.96 * np.transpose([result.sigma for result in results])[30:]).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("records", "published"), [(SCENARIOS, (2.40, 0.95, 0.93, 0.992)), (HARD, (2.42, 0.76, 0.90, 0.992))]
)
def test_the_published_gain_worst_gain_worst_cover_and_f1(records, published):
    assert simulated.report(records, 0, with_libraries=False) == pytest.approx(published, rel=0.01)


@pytest.mark.slow
def test_the_published_spells_on_restless_ground():
    assert restless.score(0) == pytest.approx((8717, 33, 167), rel=0.1)


def test_the_ridgecrest_earthquake_at_p094():
    days, (north, _) = gnss.read_csv(outside("gnss/pbo/position.P094.cwu.nam14.csv"), 2)
    ((onset, reported),) = gnss.ours(days, north)
    assert onset == gnss.day_of("2019-07-06")
    assert reported - onset <= 12


def test_real_gnss_steps():
    folder = outside("gnss")
    recall, _, f1, delay = gnss.score(gnss.main_stations(folder), gnss.catalogue(folder), gnss.ours)
    assert recall >= 0.95
    assert f1 >= 0.925
    assert delay <= 9
