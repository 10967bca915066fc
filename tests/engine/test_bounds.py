import numpy as np
import pytest
from scipy.optimize import linprog

from stillmark.times import DAY
from tests.engine.live_site import START, Site, every


def bounded(values, times=None, splits=(), **settings):
    site = Site()
    rows = site.feed("gauge", every(DAY, len(values)) if times is None else times, values, splits, **settings)
    return rows, site.events("gauge", "bound_violated")


@pytest.mark.parametrize("rate_bound", [None, 0.0, 0.02])
def test_the_interval_holds_the_truth_under_the_worst_errors(rate_bound):
    rng = np.random.default_rng(0)
    gaps = rng.integers(1, 5, 2000)
    truth = 6e6 + np.cumsum(gaps * rng.choice([-1, 1, 1], 2000) * (rate_bound or 0) * 0.999)
    values = truth + rng.choice([-0.25, 0.25, 0.1], 2000)
    rows, events = bounded(values, START + gaps.cumsum() * DAY, error_bound=0.25, rate_bound=rate_bound)
    assert ((rows["lower"] <= truth) & (truth <= rows["upper"])).all()
    assert (rows["upper"] - rows["lower"]).max() < 0.5001
    assert not events


def test_no_interval_is_narrower():
    values = np.random.default_rng(1).uniform(-1, 1, 30)
    rows, _ = bounded(values, error_bound=1, rate_bound=0.05)
    steps, last = np.diff(np.eye(30), axis=0), np.eye(30)[-1]
    limits = {
        "A_ub": np.vstack([steps, -steps]),
        "b_ub": np.full(58, 0.05),
        "bounds": np.c_[values - 1, values + 1],
    }
    assert rows["lower"][-1] == pytest.approx(linprog(last, **limits).fun)
    assert rows["upper"][-1] == pytest.approx(-linprog(-last, **limits).fun)


@pytest.mark.parametrize(("rate_bound", "decided"), [(0.01, 50), (None, 51)])
def test_one_reading_beyond_the_bound_is_one_event(rate_bound, decided):
    rows, events = bounded(np.where(np.arange(100) == 50, 5.0, 0), error_bound=1, rate_bound=rate_bound)
    assert [event.time for event in events] == [START + decided * DAY]
    assert events[0].fields["excess"] == pytest.approx(3, abs=0.02)
    assert (rows["lower"][51:] <= 0).all()


def test_a_step_contradicts_only_a_bound_on_the_rate():
    values = np.repeat([0.0, 10], 50)
    assert not bounded(values, error_bound=1)[1]
    rows, events = bounded(values, error_bound=1, rate_bound=0.1)
    assert len(events) == 1
    assert ((rows["lower"] <= values) & (values <= rows["upper"])).all()


@pytest.mark.parametrize("bound", [0.3, 2.0])
def test_a_wrong_bound_is_no_flood_and_batches_change_nothing(bound):
    values = np.random.default_rng(2).normal(size=5000)
    rows, events = bounded(values, error_bound=bound, rate_bound=0.01)
    assert 1 <= len(events) <= 8
    again, repeated = bounded(values, splits=range(1, 5000, 97), error_bound=bound, rate_bound=0.01)
    assert (rows.tobytes(), events) == (again.tobytes(), repeated)
