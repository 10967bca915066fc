"""More of what real sensors do, with known truth. Values are in units of the white noise's sigma."""

import numpy as np

from tests.benchmarks.accuracy.scenarios import (
    LENGTH,
    Record,
    autoregressive,
    noisy,
    staircase,
    with_blunders,
)

INDEX = np.arange(LENGTH)


def _usual(rng, truth, jumps=(), **more):
    return Record(truth, with_blunders(rng, noisy(rng, truth), 0.01), list(jumps), **more)


def _sign(rng):
    return rng.choice([-1, 1])


def _cycle(rng, period, overtone=0.0):
    phase = 2 * np.pi * INDEX / period + rng.uniform(0, 2 * np.pi)
    return np.sin(phase) + overtone * np.sin(2 * phase + 1)


def heavy_tails(rng):
    truth, jumps = staircase(rng, 6, 15)
    return Record(truth, truth + rng.standard_t(2.5, LENGTH), jumps)


def changing_noise(rng):
    truth, jumps = staircase(rng, 15, 30)
    sigma = np.repeat(rng.permutation([1, 4, 0.3, 2]), LENGTH // 4)
    return Record(truth, truth + sigma * rng.standard_normal(LENGTH), jumps)


def bursts_of_blunders(rng):
    truth, jumps = staircase(rng, 4, 12)
    value = noisy(rng, truth)
    for at in rng.integers(50, LENGTH - 10, 10):
        n = rng.integers(2, 7)
        value[at : at + n] += rng.choice([-1, 1], n) * rng.uniform(8, 60, n)
    return Record(truth, value, jumps)


def excursions(rng):
    """Two to five readings share a false offset."""
    truth, jumps = staircase(rng, 4, 12)
    value = noisy(rng, truth)
    for at in rng.integers(50, LENGTH - 10, 6):
        value[at : at + rng.integers(2, 6)] += _sign(rng) * rng.uniform(8, 30)
    return Record(truth, value, jumps)


def close_steps(rng):
    jumps = [at + apart for at in (500, 1300, 2200) for apart in (0, rng.integers(12, 40))]
    return _usual(rng, sum(_sign(rng) * rng.uniform(6, 15) * (at <= INDEX) for at in jumps), jumps)


def ragged_steps(rng):
    """Each step takes three readings."""
    steps, jumps = staircase(rng, 15, 300)
    return _usual(rng, np.convolve(np.r_[0, 0, steps], rng.dirichlet([2, 2, 1]), "valid"), jumps)


def step_and_settling(rng):
    truth, jumps = np.zeros(LENGTH), [600, 1500, 2300]
    for at in jumps:
        truth[at:] += (
            _sign(rng) * rng.uniform(10, 30) * (2 - np.exp((at - INDEX[at:]) / rng.uniform(20, 150)))
        )
    return _usual(rng, truth, jumps)


def sawtooth(rng):
    period = rng.integers(80, 300)
    return _usual(rng, INDEX % period / period * rng.uniform(10, 30), range(period, LENGTH - 10, period))


def sunny_days(rng):
    """Warmed by day only, and more on some days than on others."""
    steps, jumps = staircase(rng, 8, 15)
    sun = rng.uniform(5, 15) * np.maximum(_cycle(rng, 144), 0) * (1 + autoregressive(rng, 0.998, 0.25))
    return _usual(rng, steps + sun, jumps)


def daily_cycle_hourly(rng):
    steps, jumps = staircase(rng, 4, 12)
    return _usual(
        rng, steps + rng.uniform(3, 10) * _cycle(rng, 24, 0.3) + 0.004 * INDEX, jumps, interval=3600
    )


def annual_cycle_daily(rng):
    steps, jumps = staircase(rng, 5, 12)
    return _usual(
        rng, steps + rng.uniform(2, 8) * _cycle(rng, 365.25, 0.3) + 0.01 * INDEX, jumps, interval=86_400
    )


def annual_cycle_ten_daily(rng):
    steps, jumps = staircase(rng, 5, 12)
    return _usual(
        rng, steps + rng.uniform(5, 20) * _cycle(rng, 36.525) + 0.01 * INDEX, jumps, interval=864_000
    )


def undeclared_tide(rng):
    steps, jumps = staircase(rng, 8, 15)
    return _usual(rng, steps + rng.uniform(3, 10) * _cycle(rng, 74.5), jumps)


def flicker_noise(rng):
    steps, jumps = staircase(rng, 8, 15)
    flicker = sum(autoregressive(rng, phi, 0.6) for phi in (0.7, 0.93, 0.985, 0.997))
    return _usual(rng, steps + flicker + 0.01 * INDEX, jumps)


def random_walk(rng):
    return _usual(rng, np.cumsum(0.5 * rng.standard_normal(LENGTH)))


def gentle_walk(rng):
    return _usual(rng, np.cumsum(0.03 * rng.standard_normal(LENGTH)))


def large_smooth_swings(rng):
    return _usual(rng, 300 * np.sin(INDEX / rng.uniform(30, 60)) + 100 * np.sin(INDEX / rng.uniform(15, 25)))


def ramps(rng):
    return _usual(rng, np.cumsum(np.repeat(rng.choice([0, 0, 0.05, -0.1, 0.3, 1, -2], 10), LENGTH // 10)))


def exponential_collapse(rng):
    return _usual(rng, rng.uniform(500, 5000) * np.exp((INDEX - LENGTH) / rng.uniform(40, 150)))


def bursty_times(rng):
    ticks = np.cumsum(np.where(INDEX % 10, 0.01, 9.9))
    steps, jumps = staircase(rng, 4, 12)
    return _usual(rng, steps + 0.01 * ticks + 4 * np.sin(ticks / 150), jumps, ticks=ticks)


def mixed_intervals(rng):
    ticks = np.cumsum(np.repeat(rng.permutation([1, 6, 0.1]), LENGTH // 3))
    steps, jumps = staircase(rng, 4, 12)
    return _usual(rng, steps + rng.uniform(-0.02, 0.02) * ticks, jumps, ticks=ticks, interval=1)


def stated_sigmas(rng):
    """Right in proportion, but perhaps wrong by a factor. The classic filters do not use them."""
    truth, jumps = staircase(rng, 8, 15)
    sigma = np.exp(rng.normal(0, 0.7, LENGTH))
    return Record(
        truth, truth + sigma * rng.standard_normal(LENGTH), jumps, sigma=sigma * rng.choice([0.1, 1, 5])
    )


def creep_under_a_coarse_digit(rng):
    """The last digit is eight sigma, so the readings are a staircase."""
    truth = rng.uniform(0.005, 0.02) * INDEX
    return Record(truth, 8 * np.round(noisy(rng, truth) / 8))


def settling_in_correlated_noise(rng):
    """The noise is the sensor's, and no part of the truth."""
    truth = rng.uniform(20, 60) * (1 - np.exp(-INDEX / rng.uniform(400, 1200)))
    return Record(truth, truth + autoregressive(rng, 0.5, 1))


def frequent_equal_blunders(rng):
    truth = 0.01 * INDEX
    value = noisy(rng, truth)
    for at in rng.integers(50, LENGTH - 10, 30):
        value[at : at + rng.integers(2, 4)] += _sign(rng) * rng.uniform(8, 50)
    return Record(truth, value)


HARD = {
    make.__name__: make
    for make in (
        heavy_tails, changing_noise, bursts_of_blunders, excursions, close_steps, ragged_steps, step_and_settling,
        sawtooth, sunny_days, daily_cycle_hourly, annual_cycle_daily, annual_cycle_ten_daily, undeclared_tide,
        flicker_noise, random_walk, gentle_walk, large_smooth_swings, ramps, exponential_collapse, bursty_times,
        mixed_intervals, stated_sigmas, creep_under_a_coarse_digit,
        settling_in_correlated_noise, frequent_equal_blunders,
    )
}  # fmt: skip
