import numba
import numpy as np
import pytest
from scipy.stats import median_abs_deviation

from stillmark.estimation.statistics import (
    MEAN,
    PACE_SIZE,
    USUAL,
    mad_sigma,
    median,
    note_interval,
    robust_sigma,
)


@numba.njit
def centre_and_scatter(numbers):
    centre = median(numbers, len(numbers))
    return centre, mad_sigma(numbers, len(numbers), centre, numbers)


@numba.njit
def pace_after(intervals):
    pace = np.zeros(PACE_SIZE)
    for interval in intervals:
        note_interval(pace, interval)
    return pace


@pytest.mark.parametrize("count", [1, 2, 3, 10, 32, 33, 34, 501])
@pytest.mark.parametrize("decimals", [0, 9])
def test_median_and_mad_equal_numpy_and_scipy(count, decimals):
    numbers = np.random.default_rng(count).normal(-5, 2, count).round(decimals)
    scatter = median_abs_deviation(numbers, scale="normal")
    assert centre_and_scatter(numbers.copy()) == pytest.approx((np.median(numbers), scatter))
    assert robust_sigma(numbers) == pytest.approx(scatter)


@pytest.mark.parametrize(
    ("intervals", "usual", "mean"),
    [
        ([60] * 300 + [120, 60, 1e6, 60, 180], 60, 70),
        ([60] * 300 + [3600] * 5, 3600, 3600),
        ([3600] * 300 + [60] * 100, 60, 115),
        (([1] * 9 + [991]) * 100, 1, 100),
    ],
    ids=["outage", "slower", "faster", "bursts"],
)
def test_the_pace_follows_the_logger_and_not_its_outages(intervals, usual, mean):
    pace = pace_after(np.array(intervals, float))
    assert pace[USUAL] == usual
    assert pace[MEAN] == pytest.approx(mean, rel=0.1)
