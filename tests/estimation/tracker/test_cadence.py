"""A logger's interval is changed."""

import numpy as np
import pytest

from stillmark import Tracker
from tests.estimation.tracker.records import events, noise


def follow_both(before, after, rate, seed):
    """500 readings at one interval, and 1500 at another."""
    times = np.cumsum(np.repeat([before, after], [500, 1500]))
    truth = rate * times / 86_400
    return Tracker().update_many(times, truth + noise(2000, seed)), truth


@pytest.mark.parametrize("rate", [0, 2])
def test_faster_readings_do_not_blur_the_rate(rate):
    sigmas = np.array([follow_both(3600, 2, rate, seed)[0].rate_sigma for seed in range(20)])
    growth = sigmas[:, 500:] / np.median(sigmas[:, 450:500], axis=1, keepdims=True)
    assert np.median(growth) < 1.1
    assert np.mean(growth > 5) < 0.015


@pytest.mark.parametrize("rate", [0, 2])
def test_slower_readings_bring_no_false_cycle_and_few_jumps(rate):
    jumps = 0
    for seed in range(60):
        result, truth = follow_both(2, 3600, rate, seed)
        assert np.abs(result.estimate - truth)[30:].max() < 4
        jumps += len(events(result, "jump"))
    assert jumps <= (12 if rate else 0)  # the first hours of a slope may pass for a small step
