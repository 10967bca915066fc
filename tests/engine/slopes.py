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
    rng, *, length=(200, 2000), size=(30, 300), alpha=(2, 2), wander=0.0, cycle=0.0, before=1.0, beside=0.0,
    step=0.0, top=None, turn=None, lurch=0.0, slips=0,
):  # fmt: skip
    """Steady creep, then a speed that grows as (time left)^(−1/(α − 1)).

    `size` is the movement that the law's first speed would have made between the onset and the failure.
    The creep's speed is `before` times that, and `beside` times that is added throughout.

    The rest break the law. The slope fails once its speed has grown `top` times. Somewhere in the second half, its
    clock starts to run `turn` times as fast. Its log speed lurches with a sigma of `lurch`. It moves in about
    `slips` sudden slips. The gauge takes a `step` at 40% of the way.
    """

    def between(limits):
        return np.exp(rng.uniform(*np.log(limits)))

    span, moved, exponent = between(length), between(size), 1 / (rng.uniform(*alpha) - 1)
    onset = int(span * rng.uniform(0.2, 1.5))
    ticks = np.arange(onset + int(0.99 * span))
    share = (ticks - onset) / span
    clock = np.maximum(share, 0)
    if turn:
        when, pace = rng.uniform(0.5, 0.9), between(turn)
        clock = (clock + (pace - 1) * np.maximum(share - when, 0)) / (when + pace * (1 - when))
    if top:
        clock = clock * (1 - between(top) ** (-1 / exponent))
    speed = np.where(share < 0, before, (1 - clock) ** -exponent) + beside
    moves = moved / span * speed * np.exp(markov(rng, len(ticks), np.exp(-30 / span), lurch))
    if slips:
        moves = rng.poisson(moves * slips / moves.sum()) * moves.sum() / slips
    truth = (moves.cumsum() - moves / 2 + step * (share > 0.4)) * rng.choice([-1, 1])
    truth += markov(rng, len(ticks), 0.97, wander) + cycle * np.sin(2 * np.pi * ticks / 24)
    return Slope(measured(rng, truth), onset, onset + span)


FAILURES = {
    "Standard": {},
    "Few readings (40 to 200)": {"length": (40, 200)},
    "Small movement (10 to 30 σ)": {"size": (10, 30)},
    "Precise (1,000 to 10,000 σ)": {"size": (1e3, 1e4)},
    "Slower creep before": {"before": 0.3},
    "Creep goes on beside": {"beside": 0.5},
    "A step of 20 σ": {"step": 20.0},
    "Correlated noise": {"wander": 1.0},
    "Daily cycle of 3 σ": {"cycle": 3.0},
    "α from 1.5 to 2": {"alpha": (1.5, 2)},
    "α from 2 to 3.5": {"alpha": (2, 3.5), "size": (100, 1000)},
    "Fails at 5 to 50 times its first speed": {"top": (5, 50)},
    "Change of regime": {"turn": (0.5, 4)},
    "Lurches of 30%": {"lurch": 0.3, "size": (100, 1000)},
    "Stick and slip": {"slips": 200, "size": (100, 1000)},
}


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
