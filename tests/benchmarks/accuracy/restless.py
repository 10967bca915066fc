"""Restless ground, drawn at random: does a rate alarm come for each fast spell, whatever went before?

The readings are a minute to a month apart, evenly or not, with one of five kinds of noise of about 1.

spells  the speed is half as much again as the limit, for four readings, a day and a distance of 20
missed  spells in which no rate past the limit is proven
false   times that one is proven while the speed is under half of the limit, and has been for a while
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from stillmark.arrays import runs
from tests.benchmarks.accuracy.scenarios import autoregressive, with_blunders
from tests.estimation.tracker.records import proven_rate_at

INTERVALS = (1 / 1440, 1 / 144, 1 / 24, 0.25, 0.5, 1, 7, 30)
"""Days."""
LIMIT = 0.8
"""Of the usual speed."""


class Counts(NamedTuple):
    spells: int
    missed: int
    false: int


def gaps(rng, interval, count):
    bursts = np.where(np.arange(count) % 4, 0.04, 3.88)
    outages = np.where(rng.random(count) < 0.01, rng.uniform(5, 50, count), 1)
    return interval * rng.choice([np.ones(count), rng.uniform(0.3, 1.7, count), outages, bursts])


def speeds(rng, width, count):
    """Of about 1. They change over `width` readings."""
    smooth = gaussian_filter1d(rng.normal(0, 1, count), width / 2, mode="wrap")
    smooth /= smooth.std()
    stepwise = np.repeat(rng.normal(0, 1, count), int(2 * width))[:count]
    sawtooth = np.where(np.arange(count) % int(6 * width) < 1.5 * width, 2, -2 / 3)
    return rng.choice([smooth, np.exp(1.2 * smooth) / 2, 2 * np.maximum(smooth - 0.5, 0), stepwise, sawtooth])


def measured(rng, days, path, interval):
    white = path + rng.normal(0, 1, len(days))
    sun = rng.uniform(2, 10, int(days[-1]) + 1)[days.astype(int)] * np.maximum(np.sin(2 * np.pi * days), 0)
    wander, coarse = autoregressive(rng, 0.9, 1.5, len(days)), 3 * np.round(white / 3)
    return rng.choice(
        [white + sun * (interval < 0.2), white + wander, coarse, white, with_blunders(rng, white, 0.02)]
    )


def judge(rng):
    interval = rng.choice(INTERVALS)
    count = int(np.clip(rng.choice([20, 100, 1000]) / interval, rng.choice([60, 200, 600]), 20_000))
    width = min(max(6, 2 / interval) * 10 ** rng.uniform(0, 1), count / 8)
    steps, speed = gaps(rng, interval, count), speeds(rng, width, count)
    usual, days = 10 ** rng.uniform(1.2, 3) / (width * interval), np.cumsum(steps)
    moves = usual * speed * steps
    raised = (
        np.abs(proven_rate_at(86_400 * days, measured(rng, days, np.cumsum(moves), interval)))
        >= LIMIT * usual
    )
    found = [
        raised[start - 3 : stop + 2].any()
        for way, start, stop in runs(np.sign(speed) * (np.abs(speed) >= 1.5 * LIMIT))
        if way and start > 12 and stop - start >= 4
        if days[stop - 1] - days[start] >= 1 and abs(moves[start:stop].sum()) >= 20
    ]
    calm = maximum_filter1d(np.abs(speed), 2 * max(5, int(1.5 / interval)) + 1) < LIMIT / 2
    return len(found), found.count(False), int((raised[1:] & ~raised[:-1] & calm[1:]).sum())


def score(seed, records=1500):
    rng = np.random.default_rng(seed)
    return Counts(*map(sum, zip(*(judge(rng) for _ in range(records)), strict=True)))
