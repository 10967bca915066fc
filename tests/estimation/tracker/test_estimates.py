from datetime import timedelta

import numpy as np
import pytest

from stillmark import Tracker
from stillmark.estimation.tracker.results import BLUNDER, STUCK
from stillmark.estimation.weight_names import NAMES
from tests.benchmarks.accuracy.scenarios import autoregressive, creep, failing_slope
from tests.estimation.tracker.records import TICKS_A_DAY, events, follow, index, noise, onsets, plateaus


def error(result, truth, start):
    return np.abs(result.estimate - truth)[start:].mean()


def test_a_still_signal_gets_the_mean_and_a_line_its_least_squares_fit():
    x, values = np.arange(2000), noise(2000)
    assert follow(values).estimate[-1] == pytest.approx(values.mean(), abs=0.01)
    slope, intercept = np.polyfit(x, values + 0.01 * x, 1)
    result = follow(values + 0.01 * x)
    assert result.estimate[-1] == pytest.approx(intercept + slope * x[-1], abs=0.02)
    assert result.rate[-1] == pytest.approx(slope * TICKS_A_DAY, rel=0.01)
    assert result.noise[-1] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("size", [10, -1e3, 1e6, 1e30])
@pytest.mark.parametrize("at", [0, 1, 5, 20, 500])
def test_one_blunder_moves_nothing(size, at):
    values = noise(600) + 0.01 * np.arange(600)
    clean = follow(values)
    values[at] += size
    result = follow(values)
    after = slice(max(at, 15 if at < 10 else 0), None)
    assert (np.abs(result.estimate - clean.estimate)[after] < 2 * clean.sigma[after]).all()
    assert (np.abs(result.rate - clean.rate)[after] < 2 * clean.rate_sigma[after]).all()
    assert (result.rate_sigma[after] < 5 * clean.rate_sigma[after]).all()
    assert np.abs(result.estimate[2:15]).max() < 2
    assert not result.events
    if at > 2:
        assert result.weight[at] < 0.01
        assert result.flags[at] & BLUNDER


def test_a_blunder_on_a_noiseless_record_moves_nothing():
    result = follow(plateaus((30, 20), (1, 500), (30, 20)))
    assert result.estimate == pytest.approx(20)
    assert result.rate == pytest.approx(0, abs=1e-6)
    assert not result.events


@pytest.mark.parametrize("slope", [1, -0.1, 1e-7])
def test_an_exact_ramp(slope):
    truth = 5 + slope * np.arange(3000)
    result = follow(truth)
    assert result.estimate[4:] == pytest.approx(truth[4:], abs=abs(slope) * 1e-3)
    assert result.rate[4:] == pytest.approx(slope * TICKS_A_DAY, rel=1e-3)
    assert not result.events


def test_acceleration():
    days = np.arange(1500) / TICKS_A_DAY
    result = follow(0.5 * 3.0 * days**2 + noise(1500))
    assert result.acceleration[-1] == pytest.approx(3.0, abs=3 * result.acceleration_sigma[-1])
    assert result.acceleration_sigma[-1] < 1


@pytest.mark.parametrize("rate", [0, 0.001, 0.02])
@pytest.mark.parametrize("memory", [0, 0.6, 0.9, 0.98])
def test_rate_sigma_is_honest_under_correlated_noise(rate, memory):
    rng, covered = np.random.default_rng(1), []
    for _ in range(10):
        result = follow(
            rate * np.arange(2000) + autoregressive(rng, memory, 1.5, 2000) + rng.standard_normal(2000)
        )
        covered.append(np.mean((np.abs(result.rate - rate * TICKS_A_DAY) <= 1.96 * result.rate_sigma)[100:]))
    assert np.mean(covered) > 0.9


def test_rate_sigma_is_honest_when_the_noise_is_nearly_a_random_walk():
    rng, covered = np.random.default_rng(1), []
    for _ in range(20):
        result = follow(0.01 * np.arange(2000) + autoregressive(rng, 0.99, 1, 2000))
        covered.append(np.mean((np.abs(result.rate - 0.01 * TICKS_A_DAY) <= 1.96 * result.rate_sigma)[100:]))
    assert np.mean(covered) > 0.85


def test_a_change_of_rate_is_reported_once():
    result = follow(np.cumsum(plateaus((1000, 0.01), (1000, 0.06))) + noise(2000))
    (change,) = result.events
    assert change.kind == "rate_change"
    assert index(change.onset) == pytest.approx(1000, abs=40)
    assert change.fields["before"] == pytest.approx(0.01 * TICKS_A_DAY, rel=0.1)
    assert change.fields["after"] == pytest.approx(0.06 * TICKS_A_DAY, rel=0.4)


@pytest.mark.parametrize("factor", [0.01, 0.3, 3, 100])
def test_a_change_of_noise_is_reported_and_is_no_jump(factor):
    result = follow(noise(2000) * plateaus((1000, 1), (1000, factor)))
    (change,) = events(result, "noise_change")
    assert index(change.onset) == pytest.approx(1000, abs=40)
    assert change.fields["after"] / change.fields["before"] == pytest.approx(factor, rel=0.4)
    assert not events(result, "jump")


def test_a_stuck_sensor_is_reported_until_it_moves_again():
    values = noise(900)
    values[300:600] = values[300]
    result = follow(values)
    assert onsets(result, "stuck") == [300]
    assert np.flatnonzero(result.flags & STUCK).tolist() == list(range(311, 600))
    assert not events(result, "jump")
    assert result.weight[600:].mean() > 0.95


@pytest.mark.parametrize("level", [0.0, 0.6, 1.5])
def test_coarse_readings_are_not_stuck_and_not_biased(level):
    result = follow(3 * np.round((level + noise(6000)) / 3))
    assert not events(result, "stuck") + events(result, "jump")
    assert result.estimate[-1] == pytest.approx(level, abs=0.08)


@pytest.mark.parametrize(
    ("interval", "days"), [(60, 1), (600, 1), (3600, 1), (6 * 3600, 1), (86_400, 365.25), (864_000, 365.25)]
)
def test_daily_and_annual_cycles_are_picked_up(interval, days):
    period = days * 86_400 / interval
    phase = 2 * np.pi * np.arange(int(max(12 * period, 1500))) / period
    truth = 6 * np.sin(phase + 1) + (2 * np.sin(2 * phase) if period > 4 else 0)
    result = follow(truth + noise(len(truth)), interval=interval)
    assert error(result, truth, len(truth) // 2) < 0.2  # a filter that follows the cycle has about 0.4
    assert days > 1 or abs(result.rate[-1]) < 0.5


@pytest.mark.parametrize("make", [creep, failing_slope])
def test_two_days_of_bending_are_no_daily_cycle(make):
    for seed in range(4):
        values = make(np.random.default_rng(seed)).value
        assert follow(values, interval=60).estimate == pytest.approx(
            follow(values, interval=1).estimate, abs=1e-4
        )


def test_another_period_can_be_named():
    truth = 8 * np.sin(2 * np.pi * np.arange(3000) / 74.52)
    values = truth + noise(3000)
    assert error(follow(values, periods=[timedelta(hours=12.42)]), truth, 1000) < 0.1
    assert error(follow(values), truth, 1000) < 0.6


def test_a_period_that_is_looked_for_anyway_changes_nothing():
    values = 5 * np.sin(2 * np.pi * np.arange(1000) / 144) + noise(1000)
    assert np.array_equal(follow(values, periods=[86_400]).estimate, follow(values).estimate)


@pytest.mark.parametrize("wrong_by", [0.01, 1, 100])
def test_stated_sigmas_weigh_readings_even_if_all_are_wrong_by_a_factor(wrong_by):
    sigmas = np.where(np.arange(2000) % 4, 10.0, 0.1)
    values = sigmas * noise(2000)
    result = follow(values, wrong_by * sigmas)
    assert result.estimate[-1] == pytest.approx(np.average(values, weights=sigmas**-2), abs=0.005)
    assert result.noise[-2:] == pytest.approx(sigmas[-2:], rel=0.15)
    assert not result.events


@pytest.mark.parametrize("size", [3, 10])
def test_a_step_in_an_outage_is_seldom_a_change_of_rate(size):
    hours = np.r_[0:1000, 1500:1800]
    results = [Tracker().update_many(3600 * hours, size * (hours > 1200) + noise(1300, s)) for s in range(30)]
    assert sum(bool(events(result, "rate_change")) for result in results) <= 4
    assert sum(bool(events(result, "jump")) for result in results) >= 22


def test_a_creep_that_begins_in_an_outage_is_a_change_of_rate():
    hours = np.r_[0:1000, 1500:1700]
    for seed in range(10):
        result = Tracker().update_many(3600 * hours, 0.1 * np.maximum(hours - 1400, 0) + noise(1200, seed))
        assert events(result, "rate_change")
        assert result.rate[-100:].mean() == pytest.approx(2.4, rel=0.15)


def test_a_long_gap_on_a_slope_is_no_jump():
    times = np.r_[0:500, 20_000:20_500]
    result = Tracker().update_many(600 * times, 0.02 * times + noise(1000))
    assert not result.events
    assert result.estimate[503] == pytest.approx(0.02 * times[503], abs=2)


@pytest.mark.parametrize("name", NAMES)
def test_each_classical_weight_function_tracks(name):
    truth = plateaus((500, 0), (500, 10))
    values = truth + noise(1000)
    values[30::50] += 30
    result = follow(values, weight_function=name)
    assert onsets(result) == [500]
    assert error(result, truth, 30) < 0.25
    assert result.weight[30::50].max() < 0.1
    assert not np.array_equal(result.estimate, follow(values).estimate)
