"""Shorthand for feeding records to the tracker."""

import numpy as np

from stillmark import Tracker

START, INTERVAL = 1_700_000_000, 600
TICKS_A_DAY = 86_400 / INTERVAL


def noise(n, seed=0):
    return np.random.default_rng(seed).standard_normal(n)


def plateaus(*pieces):
    """From pairs of a length and a level."""
    return np.concatenate([np.full(length, float(level)) for length, level in pieces])


def follow(values, sigmas=None, interval=INTERVAL, **options):
    return Tracker(**options).update_many(START + interval * np.arange(len(values)), values, sigmas)


def index(moment, interval=INTERVAL):
    return round((moment.timestamp() - START) / interval)


def events(result, kind):
    return [event for event in result.events if event.kind == kind]


def onsets(result, kind="jump"):
    return [index(event.onset) for event in events(result, kind)]
