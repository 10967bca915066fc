"""Simulated ground whose true speed is known. Values are in sigmas of the white noise, speeds in sigmas a reading."""

from dataclasses import dataclass

import numpy as np

from tests.benchmarks.accuracy.scenarios import autoregressive, with_blunders

LENGTH, DAY = 6000, 24
INDEX = np.arange(LENGTH)


@dataclass
class Ground:
    speed: np.ndarray
    """Cycles, a monument's wander and noise are no part of it. Repeated slips are."""
    value: np.ndarray
    limit: float
    """The speed passes it late in the record, and is under half of it for long before."""


def measured(rng, speed, limit, nuisance=0.0):
    value = np.cumsum(speed) + nuisance + rng.standard_normal(LENGTH)
    return Ground(speed, with_blunders(rng, value, 0.01), limit)


def starts(rng, speed):
    return np.where(rng.integers(4500, 5000) <= INDEX, speed, 0.0)


def pulse(rng, peak, width):
    return 0.01 + peak * np.exp(-0.5 * ((INDEX - rng.integers(4700, 5200)) / width) ** 2)


def onset(rng):
    """Still ground begins to creep."""
    return measured(rng, starts(rng, 0.1), 0.05)


def surge(rng):
    """A slide speeds up for some days after rain, and slows again."""
    return measured(rng, pulse(rng, 0.5, 60), 0.25)


def lurch(rng):
    """The same within a day."""
    return measured(rng, pulse(rng, 3, 8), 1.5)


def sunny(rng):
    """Creep begins under sunshine that differs from day to day, and under the weather."""
    sun = np.repeat(rng.uniform(3, 15, LENGTH // DAY), DAY) * np.maximum(np.sin(2 * np.pi * INDEX / DAY), 0)
    return measured(rng, starts(rng, 0.2), 0.1, sun + autoregressive(rng, 0.98, 2, LENGTH))


def wandering(rng):
    """Creep begins under a monument's wander."""
    wander = autoregressive(rng, 0.9, 1.5, LENGTH) + autoregressive(rng, 0.995, 2, LENGTH)
    return measured(rng, starts(rng, 0.2), 0.1, wander)


def slips(rng):
    """The ground begins to move in slips of ten sigma, about one a day."""
    speed = starts(rng, 0.4)
    path = np.cumsum(speed)
    return measured(rng, speed, 0.2, 10 * np.floor(path / 10) - path)


def coarse(rng):
    """Creep begins under a last digit of ten sigma."""
    speed = starts(rng, 0.4)
    return Ground(speed, 10 * np.round((np.cumsum(speed) + rng.standard_normal(LENGTH)) / 10), 0.2)


def wrong_target(rng):
    """Creep begins on a prism that is now and then mistaken for another, for up to three readings."""
    wrong = np.zeros(LENGTH)
    for at in rng.integers(50, LENGTH - 5, 20):
        wrong[at : at + rng.integers(2, 4)] = 40
    return measured(rng, starts(rng, 0.2), 0.1, wrong)


def collapse(rng):
    """The speed grows as 1 / (time left)."""
    speed = rng.uniform(30, 100) / (LENGTH + rng.uniform(10, 40) - INDEX)
    return measured(rng, speed, float(speed[-200]))


GROUNDS = {
    f.__name__: f for f in (onset, surge, lurch, sunny, wandering, slips, coarse, wrong_target, collapse)
}


def creeping(rng):
    """The ground has long crept at 0.4 of the limit."""
    return measured(rng, starts(rng, 0.12) + 0.04, 0.1)


def runaway(rng):
    speed = 0.002 * np.exp(np.maximum(INDEX - rng.integers(4000, 4500), 0) / 250)
    return measured(rng, speed, 0.1)


def flicker(rng):
    wander = sum(autoregressive(rng, phi, 0.6, LENGTH) for phi in (0.7, 0.93, 0.985, 0.997))
    return measured(rng, starts(rng, 0.1), 0.05, wander)


def random_slips(rng):
    speed = starts(rng, 0.5)
    moves = speed * rng.exponential(12.5, LENGTH) * (rng.random(LENGTH) < 0.08)
    return measured(rng, speed, 0.25, np.cumsum(moves - speed))


def undeclared_tide(rng):
    return measured(rng, starts(rng, 0.2), 0.1, 6 * np.sin(2 * np.pi * INDEX / 12.42))


def noisy_by_day(rng):
    """For eight hours a day, the noise is four times as large."""
    speed = starts(rng, 0.2)
    return Ground(speed, np.cumsum(speed) + rng.normal(0, np.where(INDEX % DAY < 8, 4, 1)), 0.1)


HARD_GROUNDS = {
    f.__name__: f for f in (creeping, runaway, flicker, random_slips, undeclared_tide, noisy_by_day)
}
