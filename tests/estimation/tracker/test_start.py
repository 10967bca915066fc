"""The first readings, when the noise is hardly known."""

import numpy as np
import pytest

from stillmark.estimation.tracker.results import BLUNDER
from tests.estimation.tracker.records import events, follow, noise, onsets, plateaus, proven_rate


@pytest.mark.parametrize(("value", "digit"), [(20.1, 0.1), (-0.0035, 1e-4), (8123.25, 0.01), (20, 1), (0, 1)])
def test_equal_readings_are_as_sure_as_their_last_digit(value, digit):
    result = follow(np.full(50, value))
    assert result.estimate == pytest.approx(value)
    assert result.sigma[[0, -1]] == pytest.approx([digit, digit / np.sqrt(12)], rel=0.05)
    assert result.noise[0] == pytest.approx(digit / 2, rel=0.05)
    assert result.rate_sigma[0] > digit / 2


def test_a_stated_sigma_speaks_for_a_first_reading():
    assert follow([20.0], 0.002).sigma[0] == pytest.approx(0.002, rel=0.1)


def test_a_first_change_is_no_blunder():
    result = follow([20.1, 20.1, 20.2, 20.1])
    assert not (result.flags & BLUNDER).any()
    assert result.sigma.min() > 0.02
    assert follow([20.0, 20.1, 500.0]).flags[2] & BLUNDER


@pytest.mark.parametrize(
    "values", [(0, 10, 20, 30, 40), (0, -6, -11, -14, -16, -17.3, -18, -18.5), (0, 10, 40, 150, 700, 900)]
)
def test_movement_from_the_first_reading_is_shown_whole(values):
    assert follow(values, interval=30 * 86_400).estimate == pytest.approx(values)


def test_a_blunder_on_a_young_slope_is_seldom_followed():
    truth = 8.0 * np.arange(10)
    estimates = [follow(truth + noise(10, seed) + 30 * (truth == 72)).estimate[-1] for seed in range(100)]
    assert np.mean(np.abs(np.subtract(estimates, 72)) < 5) > 0.9


@pytest.mark.parametrize("onset", range(2, 9))
def test_a_step_among_the_first_readings_is_reported(onset):
    records = (plateaus((onset, 0), (40, 10)) + noise(onset + 40, seed) for seed in range(50))
    assert sum(onsets(follow(values)) == [onset] for values in records) >= 45


@pytest.mark.parametrize(("still", "hours"), [(0, 13), (0.5, 2)])
def test_a_creep_of_twice_the_limit_is_proven_on_the_first_day(still, hours):
    days = np.arange(144) / 144
    rates = [proven_rate(100 * np.maximum(days - still, 0) + noise(144, seed), 600) for seed in range(9)]
    assert np.median(np.array(rates)[:, days <= still + hours / 24].max(axis=1)) > 50


def test_sigmas_assume_no_unit_once_readings_have_differed():
    values = np.r_[20.1, 20.1, 20.2, np.full(30, 20.1)]
    assert follow(1000 - 0.37 * values).sigma[2:] / 0.37 == pytest.approx(follow(values).sigma[2:])


def test_white_noise_is_covered_and_seldom_suspected():
    results = [follow(noise(12, seed)) for seed in range(1000)]
    cover = np.mean([np.abs(result.estimate) < 1.96 * result.sigma for result in results], axis=0)
    assert cover[1:].min() > 0.78
    assert cover[1:].mean() > 0.92
    assert sum(bool(result.events) for result in results) <= 15


def test_first_readings_that_agree_by_chance_count_no_more_than_others():
    records = [values for values in noise((2000, 80)) if np.diff(values[:12]).std() < 0.7]
    misses = [follow(values).estimate[-1] - values.mean() for values in records]
    assert len(records) > 20
    assert np.median(np.abs(misses)) < 0.025


def test_coarse_readings_start_with_few_jumps_and_alike_at_any_offset():
    jumps = unlike = 0
    for seed in range(200):
        values = 3 * np.round(noise(80, seed) / 3)
        result = follow(values)
        jumps += len(events(result, "jump"))
        unlike += np.abs(follow(values + 1e8).estimate - 1e8 - result.estimate).max() > 1e-3
    assert jumps <= 2
    assert unlike <= 10


def test_the_flank_of_a_first_cycle_is_seldom_a_jump():
    hours = np.arange(70)
    records = (8 * np.sin(2 * np.pi * hours / 24 + seed) + noise(70, seed) for seed in range(200))
    assert sum(len(events(follow(values, interval=3600), "jump")) for values in records) <= 8


def test_a_young_random_walk_seldom_jumps():
    records = 2 * noise((400, 150)).cumsum(axis=1) + noise((400, 150), 1)
    assert sum(len(events(follow(values), "jump")) for values in records) <= 14
