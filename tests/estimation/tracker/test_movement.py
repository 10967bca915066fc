"""Real ground lurches and slips. None of that may pass for blunders."""

from datetime import timedelta

import numpy as np
import pytest

from stillmark import Tracker
from stillmark.estimation.tracker.results import STUCK
from tests.benchmarks.accuracy import field
from tests.benchmarks.accuracy.scenarios import autoregressive, with_blunders
from tests.estimation.tracker.records import events, follow, index, noise, onsets, plateaus
from tests.outside import outside

HOUR, DAY = 3600, 86_400


def landslide(channel):
    return field.read(outside("field/surges.csv"))[channel]


@pytest.mark.parametrize("sign", [1, -1])
def test_uneven_movement_is_followed_by_its_third_reading_and_in_the_rate_by_its_fourth(sign):
    rng = np.random.default_rng(0)
    for moves in [(10, 30, 110, 550), (100, 10, 10, 10), *np.exp(rng.uniform(2, 6.5, (100, 4)))]:
        truth = sign * np.r_[np.zeros(200), np.cumsum(moves)]
        result = follow(truth + rng.standard_normal(204), interval=HOUR)
        assert result.estimate[202:] == pytest.approx(truth[202:], abs=5, rel=0.05)
        assert sign * result.rate[203] > 0.1 * 24 * np.mean(moves)


@pytest.mark.parametrize("interval", [60, HOUR, 6 * HOUR])
def test_slips_that_recur_are_in_the_rate(interval):
    days = np.arange(20 * DAY // interval) * interval / DAY
    result = follow(8 * np.floor(days) + noise(len(days)), interval=interval)
    assert np.median(np.abs(result.rate[days > 10] - 8)) < 0.8


def test_slips_leave_the_rate_when_they_stop():
    values = 8 * np.minimum(np.arange(1000) // 24, 20) + noise(1000)
    assert abs(follow(values, interval=HOUR).rate[-1]) < 0.2


def test_a_lone_step_is_not_in_the_rate():
    for seed in range(20):
        result = follow(plateaus((500, 20), (200, 30)) + noise(700, seed), interval=HOUR)
        assert np.quantile(np.abs(result.rate[500:]), 0.9) < 0.5
        assert not events(result, "rate_change")


def test_a_small_step_soon_leaves_the_rate():
    records = (plateaus((600, 0), (300, 2.5)) + noise(900, seed) for seed in range(60))
    assert np.mean([np.sum(np.abs(follow(values, interval=HOUR).rate[600:]) > 1) for values in records]) < 4


def test_setting_a_sensor_back_does_not_cancel_its_rate():
    result = follow(0.2 * (np.arange(2000) % 150) + noise(2000), interval=HOUR)
    assert np.median(result.rate[1000:]) == pytest.approx(4.8, rel=0.05)


@pytest.mark.parametrize("then", [800, -800])
def test_a_suspicion_that_grows_manyfold_or_turns_round_is_news(then):
    result = follow(plateaus((200, 0), (3, -9), (3, then)) + noise(206))
    first, second = events(result, "jump_suspected")
    assert first.fields["size"] == pytest.approx(-9, abs=3)
    assert second.fields["size"] == pytest.approx(then, rel=0.03)
    assert index(second.time) <= 204


@pytest.mark.parametrize("apart", [2, 3, 4, 5, 6])
def test_two_steps_close_together_lose_nothing(apart):
    result = follow(plateaus((300, 0), (apart, 20), (50, 35)) + 0.2 * noise(350 + apart))
    assert sum(jump.fields["size"] for jump in events(result, "jump")) == pytest.approx(35, abs=1)


def test_frequent_bursts_of_equal_blunders_are_waited_out():
    rng, values = np.random.default_rng(0), noise(3000)
    for at in range(50, 3000, 100):
        values[at : at + rng.integers(2, 4)] += rng.choice([-1, 1]) * rng.uniform(20, 40)
    result = follow(values)
    assert np.abs(result.estimate[1000:]).max() < 1
    assert len(events(result, "jump_suspected")) <= 3


@pytest.mark.parametrize("memory", [0.3, 0.5])
def test_sigma_covers_settling_under_correlated_noise(memory):
    rng, truth = np.random.default_rng(0), 40 * (1 - np.exp(-np.arange(3000) / 700))
    results = [follow(truth + with_blunders(rng, autoregressive(rng, memory, 1), 0.01)) for _ in range(4)]
    assert np.mean([np.abs(result.estimate - truth) < 1.96 * result.sigma for result in results]) > 0.9


def test_the_smallest_jump_worth_reporting():
    values = plateaus((200, 0), (200, 8), (200, -22)) + noise(600)
    result = follow(values, smallest_jump=15)
    assert onsets(result) == onsets(result, "jump_suspected") == [400]
    assert np.array_equal(result.estimate, follow(values).estimate)


def test_a_sensor_that_has_never_varied_is_stuck_after_the_stated_time():
    assert np.flatnonzero(follow(np.full(200, 2.5), interval=HOUR).flags & STUCK)[0] == 7 * 24
    result = follow(np.full(200, 2.5), interval=HOUR, stuck_after=timedelta(days=1))
    assert [index(event.time, HOUR) for event in result.events] == [24]


def test_the_failure_of_march_2005():
    result = Tracker().update_many(*(record := landslide("toe_E5_A")))
    assert result.estimate[-6:] == pytest.approx(record[1][-6:], abs=50)
    assert result.rate[-6:].min() > 50
    assert "rate_change" in {event.kind for event in result.events if event.time.timestamp() >= record[0][-6]}


@pytest.mark.parametrize("offset", [0, 0.1, 1000])
def test_a_first_digit_of_two_millimetres_hides_no_surge(offset):
    times, values = landslide("mid_E1")
    result = Tracker().update_many(times, values + offset)
    assert result.noise[20:].min() > 0.3
    assert np.count_nonzero(result.weight[90:181] < 0.5) <= 5
