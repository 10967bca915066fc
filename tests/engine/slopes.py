"""Simulated slopes that fail, and records that do not. Values are in sigmas of the white noise."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter


class Slope(NamedTuple):
    values: np.ndarray
    onset: int
    failure: float
    """Both in readings from the first."""


def markov(rng, count, phi, sigma):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(0, sigma, count))


def measured(rng, truth, blunders=0.02):
    gross = (
        rng.choice([-1, 1], len(truth)) * rng.uniform(5, 50, len(truth)) * (rng.random(len(truth)) < blunders)
    )
    return truth + rng.normal(size=len(truth)) + gross


def failing(
    rng, *, length=(200, 2000), size=(30, 300), alpha=(2, 2), wander=0.0, cycle=0.0, before=1.0, beside=0.0
):
    """Steady creep, then a speed that grows as (time left)^(−1/(α − 1)).

    `size` is the movement that the law's first speed would have made between the onset and the failure.
    The creep's speed is `before` times that, and `beside` times that is added throughout.
    """
    span, moved = (np.exp(rng.uniform(*np.log(limits))) for limits in (length, size))
    onset = int(span * rng.uniform(0.2, 1.5))
    ticks = np.arange(onset + int(0.99 * span))
    left = np.minimum(1 - (ticks - onset) / span, 1)
    bend = 1 - 1 / (rng.uniform(*alpha) - 1) or 1e-9
    creep = (before * np.minimum(ticks - onset, 0) + beside * ticks) / span
    truth = moved * ((1 - left**bend) / bend + creep) * rng.choice([-1, 1])
    truth += markov(rng, len(ticks), 0.97, wander) + cycle * np.sin(2 * np.pi * ticks / 24)
    return Slope(measured(rng, truth), onset, onset + span)


def calm(rng, kind, count=3000):
    ticks, size = np.arange(count), np.exp(rng.uniform(np.log(5), np.log(1000))) * rng.choice([-1, 1])
    turn = 2 * np.pi * (ticks / rng.uniform(300, 3000) + rng.random())
    steps = np.cumsum((rng.random(count) < 0.003) * rng.normal(size=count))
    truth = {
        "steady": ticks / 300,
        "seasonal": np.sin(turn) + rng.uniform(0, 0.3) * np.sin(2 * turn + rng.uniform(0, 6)),
        "seasonal creep": np.sin(turn) + rng.uniform(0.5, 2) * turn,
        "daily cycle": np.sin(2 * np.pi * (ticks / rng.choice([24, 144]) + rng.random())) + ticks / 1000,
        "settling": -np.expm1(-np.maximum(ticks - rng.choice([0, 500]), 0) / rng.uniform(50, 1500)),
        "stepped": steps + ticks / 1000,
        "changing rate": np.cumsum(1 + 3 * steps) / 300,
        "wandering": np.cumsum(rng.normal(size=count)) / 50 + ticks * rng.uniform(0, 0.003),
    }[kind]
    return measured(rng, size * truth)


CALM_KINDS = (
    "steady", "seasonal", "seasonal creep", "daily cycle", "settling", "stepped", "changing rate", "wandering",
)  # fmt: skip
