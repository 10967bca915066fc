"""Shorthand for feeding records to the tracker."""

from datetime import timedelta

import numpy as np

from stillmark import Tracker
from stillmark.estimation.tracker.results import ALL_COLUMNS
from stillmark.estimation.tracker.runner import Runner

START, INTERVAL = 1_700_000_000, 600
TICKS_A_DAY = 86_400 / INTERVAL


def noise(n, seed=0):
    return np.random.default_rng(seed).standard_normal(n)


def plateaus(*pieces):
    """From pairs of a length and a level."""
    return np.concatenate([np.full(length, float(level)) for length, level in pieces])


def follow(values, sigmas=None, interval=INTERVAL, **options):
    return Tracker(**options).update_many(START + interval * np.arange(len(values)), values, sigmas)


def proven_rate(values, interval):
    return proven_rate_at(interval * np.arange(len(values)), values)


def proven_rate_at(seconds, values):
    """What a rate alarm tests, with default settings."""
    runner = Runner(
        readings_per_false_jump=1e6,
        periods=(),
        weights="auto",
        smallest_jump=0,
        stuck_after=timedelta(days=7),
    )
    times, slots = 1_000_000 * (START + seconds), np.zeros(len(values), int)
    numbers = runner.advance(runner.initial[None].copy(), slots, times, values, np.full(len(values), np.nan))[
        0
    ]
    return numbers[ALL_COLUMNS.index("proven_rate")]


def index(moment, interval=INTERVAL):
    return round((moment.timestamp() - START) / interval)


def events(result, kind):
    return [event for event in result.events if event.kind == kind]


def onsets(result, kind="jump"):
    return [index(event.onset) for event in events(result, kind)]
