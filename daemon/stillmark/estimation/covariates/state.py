"""All that is known of one channel's covariates, and the prediction that follows from it."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import piece
from stillmark.estimation.covariates.drift import Bank, innovate
from stillmark.estimation.covariates.terms import fill_regressors

START, TIME, INTERVAL, ZERO, DUE, FROZEN, MISSES, LAST_MISS = range(8)
"""The facts. Readings are taken less ZERO, and a refit is DUE at a later count. MISSES counts the readings in a
row that looked like blunders."""
TRIAL, SAVED_AT, RETRACTIONS = range(LAST_MISS + 1, LAST_MISS + 4)
"""The readings left of a trial, its start, and how many have failed in a row."""
COUNT, KIND, OFFSET, NOISE, SCATTER, RISE, FALL, FACT_COUNT = range(RETRACTIONS + 1, RETRACTIONS + 9)
"""The facts that are part of the model. COUNT readings have been learned from.

KIND is the likeliest kind of drift. NOISE is the white noise's variance of late, and SCATTER that of a
prediction's error. RISE and FALL are cumulative sums of the misses that are too small to be blunders.
"""
BLUNDER = 4.0
"""Sigmas."""
TRUSTING = 12
"""For this many readings, too little is known to tell a blunder by its miss."""


class State(NamedTuple):
    """Views of one row of floats."""

    loads: Floats
    saved: Floats
    """The model as it was before a trial."""
    facts: Floats
    coefficients: Floats
    covariance: Floats
    priors: Floats
    bank: Bank
    model: Floats
    """All that has been learned, flat: from the fact COUNT to the end of the bank."""

    @property
    def cursor(self) -> int | None:
        """The time up to which the loads' readings have been taken in."""
        return None if np.isnan(self.facts[TIME]) else int(self.facts[TIME])


@piece
def spread_of(covariance: Floats, x: Floats, product: Floats) -> float:
    """x'·C·x, leaving C·x in `product`."""
    total = 0.0
    for i in range(len(product)):
        product[i] = 0.0
    for j in range(len(product)):
        for i in range(len(product)):
            product[i] += covariance[j, i] * x[j]
    for i in range(len(product)):
        total += product[i] * x[i]
    return max(total, 0.0)


@piece
def effect_of(state: State, x: Floats) -> float:
    total = 0.0
    for i in range(len(state.coefficients)):
        total += state.coefficients[i] * x[i]
    return total


@piece
def miss_of(state: State, terms: Ints, time: float, as_read: int, work: Floats) -> tuple[float, float, float]:
    """The prediction's error, its variance were β known, and the variance that β adds.

    `work` comes with the reading at the end of its first row. Its three rows are left with the regressors,
    their innovations, and β's covariance times those.
    """
    row, innovations = work[0], work[1]
    fill_regressors(row, terms, state.loads, time, as_read)
    variance = innovate(state.bank, int(state.facts[KIND]), row, innovations)
    leverage = spread_of(state.covariance, innovations, work[2, :-1])
    return innovations[-1] - effect_of(state, innovations), variance, leverage
