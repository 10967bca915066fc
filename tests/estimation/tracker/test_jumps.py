import numpy as np
import pytest

from tests.benchmarks.accuracy.scenarios import autoregressive
from tests.estimation.tracker.records import events, follow, index, noise, onsets, plateaus


@pytest.mark.parametrize("seed", range(5))
def test_textbook_record(seed):
    values = plateaus((500, 20), (500, 30)) + np.sqrt(2) * noise(1000, seed)
    result = follow(values)
    (jump,) = events(result, "jump")
    assert index(jump.onset) == 500
    assert index(jump.time) < 512
    assert jump.fields["size"] == pytest.approx(10, abs=3 * jump.fields["sigma"])
    assert jump.fields["before"] == pytest.approx(20, abs=0.5)
    assert result.estimate[-1] == pytest.approx(30, abs=0.2)
    assert values.mean() == pytest.approx(25, abs=0.2)


@pytest.mark.parametrize("size", [8, -20, 200, 1e4, -1e6, 1e20])
@pytest.mark.parametrize("onset", [9, 40, 700])
def test_a_large_step_moves_the_estimate_and_warns_within_three_readings(size, onset):
    for seed in range(5):
        result = follow(plateaus((onset, 0), (30, size)) + noise(onset + 30, seed))
        assert result.estimate[onset + 2] == pytest.approx(size, abs=3, rel=1e-12)
        assert any(onset <= index(event.time) <= onset + 2 for event in events(result, "jump_suspected"))
        assert onsets(result) == [onset]


@pytest.mark.parametrize("size", [30, 1000, 1e6])
@pytest.mark.parametrize("shares", [(0.5, 1), (0.1, 0.85, 1), (0.8, 0.9, 0.95, 0.98, 1)])
def test_a_step_that_takes_several_readings_is_one_jump(size, shares):
    result = follow(size * np.r_[np.zeros(300), shares, np.ones(60)] + noise(360 + len(shares)))
    (jump,) = events(result, "jump")
    assert 300 <= index(jump.onset) <= 300 + len(shares)
    assert jump.fields["size"] == pytest.approx(size, rel=0.1)
    assert result.estimate[308] == pytest.approx(size, abs=3, rel=0.01)


@pytest.mark.parametrize("sigma", [0, 0.1])
@pytest.mark.parametrize("sign", [1, -1])
def test_plateaus_give_two_jumps(sign, sigma):
    result = follow(sign * (plateaus((50, 0), (50, 5), (50, 0)) + sigma * noise(150)))
    assert onsets(result) == [50, 100]
    for jump, size in zip(events(result, "jump"), (5 * sign, -5 * sign), strict=True):
        assert jump.fields["sigma"] < 0.07
        assert jump.fields["size"] == pytest.approx(size, abs=3 * jump.fields["sigma"] + 1e-9)


def test_one_flicker_of_the_last_digit_is_no_jump():
    result = follow(plateaus((200, 2.5), (1, 2.51), (200, 2.5), (20, 3.5)))
    assert onsets(result) == onsets(result, "jump_suspected") == [401]
    assert events(result, "jump")[0].fields["after"] == pytest.approx(3.5)


@pytest.mark.parametrize("before", [3, 5, 20])
def test_a_few_readings_typed_by_hand(before):
    values = plateaus((before, 20), (10, 30))
    result = follow(values)
    values[before] = 20  # one reading alone may be a blunder
    assert result.estimate == pytest.approx(values)
    assert [event.kind for event in result.events] == ["jump_suspected", "jump"]


@pytest.mark.parametrize("apart", [7, 10, 11, 25])
def test_two_steps_close_together(apart):
    result = follow(plateaus((300, 0), (apart, 10), (100, 25)) + noise(400 + apart))
    assert onsets(result) == [300, 300 + apart]
    assert [jump.fields["size"] for jump in events(result, "jump")] == pytest.approx([10, 15], abs=1.5)


@pytest.mark.parametrize("length", [2, 3, 5, 8])
def test_an_excursion_is_withdrawn_and_forgotten(length):
    result = follow(plateaus((1000, 0), (length, 15), (100, 0)) + noise(1100 + length))
    assert [event.kind for event in result.events] == ["jump_suspected", "jump_withdrawn"]
    assert result.sigma[1020 + length] < 0.1


def test_a_step_and_its_settling_are_one_jump():
    after = 20 * (2 - np.exp(-np.arange(500) / 40))
    assert onsets(follow(np.r_[np.zeros(500), after] + noise(1000))) == [500]


@pytest.mark.parametrize("scale", [30, 1e3, 1e6])
def test_an_accelerating_slope_is_followed_with_no_jumps(scale):
    left = 1020 - np.arange(1000)
    truth = -scale * np.log(left / left[0])
    result = follow(truth + noise(1000))
    assert not events(result, "jump")
    assert np.abs(result.estimate - truth)[-100:].max() < 4
    assert result.weight[-100:].mean() > 0.9


@pytest.mark.parametrize("slope", [0.3, 3, 300])
def test_a_ramp_that_starts_at_once_is_followed(slope):
    truth = slope * np.maximum(np.arange(600) - 400, 0)
    result = follow(truth + noise(600))
    assert not events(result, "jump")
    assert np.abs(result.estimate - truth)[404:].max() < 4


def test_neither_white_nor_coloured_noise_jumps():
    assert not events(follow(noise(300_000)), "jump")
    coloured = autoregressive(np.random.default_rng(0), 0.95, 3, 20_000)
    assert not events(follow(coloured + noise(20_000, 1)), "jump")


def test_sensitivity_changes_the_reports_and_not_the_estimates():
    values = np.repeat([0, 2.0] * 5, 400) + noise(4000)
    eager, wary = (follow(values, readings_per_false_jump=n) for n in (1e3, 1e12))
    soon = [sum(index(jump.time) % 400 < 12 for jump in events(result, "jump")) for result in (eager, wary)]
    assert soon[0] > soon[1] + 2
    assert np.array_equal(eager.estimate, wary.estimate)
