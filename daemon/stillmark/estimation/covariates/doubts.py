"""Covariates that are doubted or missing: whether to believe them, and what their lack costs."""

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import piece
from stillmark.estimation.covariates.loads import (
    AS_READ,
    CLEANED,
    CREDIT,
    DISPUTED,
    FACTS,
    HIGH,
    LEARNED,
    LOW,
    PERSISTENT,
    doubt,
    newest_share,
    settle,
    unsure,
)
from stillmark.estimation.covariates.state import BLUNDER, COUNT, MISSES, NOISE, TRUSTING, State, miss_of
from stillmark.estimation.covariates.terms import LOAD, MEAN, POWER, TIMES_LOAD


@piece
def _has_effect(state: State, terms: Ints, j: int) -> bool:
    squares = 0.0
    for i in range(len(terms)):
        if terms[i, LOAD] == j and state.covariance[i, i] > 0:
            squares = max(squares, state.coefficients[i] ** 2 / state.covariance[i, i])
    return squares > BLUNDER**2 * state.facts[NOISE]


@piece
def _verdict(state: State, terms: Ints, j: int, time: float, work: Floats) -> int:
    """Which of load j's memories the structure's reading bears out; −1 if it is a blunder under both."""
    learned, persistent = state.loads[j, LEARNED], state.loads[j, FACTS, DISPUTED] == PERSISTENT
    if state.facts[COUNT] < TRUSTING:
        return AS_READ if persistent else CLEANED
    odds = with_it = without = square = 0.0
    for as_read in (j, -1):
        miss, variance, leverage = miss_of(state, terms, time, as_read, work)
        with_it, without = without, miss * miss / (variance * state.facts[NOISE])
        square = without * variance / (variance + leverage)
        # Student's t, since the structure's reading may be a blunder too.
        odds = np.log(variance + leverage) / 2 + 3 * np.log1p(square / 5) - odds
    if learned[HIGH] <= learned[LOW]:
        return AS_READ if persistent or square > BLUNDER**2 else CLEANED
    if min(with_it, without) > BLUNDER**2 and odds < BLUNDER and state.facts[MISSES] == 0:
        return -1
    known = _has_effect(state, terms, j)
    # Far out of range the model is unsure enough to excuse anything, so it must also predict better.
    if known and with_it > without + BLUNDER**2:
        odds = -np.inf
    believed = odds + learned[CREDIT] > 0 or (persistent and not known)
    if abs(odds) > 2:
        learned[CREDIT] += (3 * np.sign(odds) - learned[CREDIT]) / 5
    return AS_READ if believed else CLEANED


@piece
def settle_dispute(state: State, terms: Ints, j: int, time: float, work: Floats) -> None:
    believed = _verdict(state, terms, j, time, work)
    if believed >= 0:
        settle(state.loads[j], believed)


@piece
def unknown_effect(state: State, terms: Ints, time: float) -> tuple[float, float]:
    """Variances of the effect: for want of the covariates' readings, and from doubts of the latest."""
    lost, doubted = 0.0, 0.0
    for j in range(len(state.loads)):
        # The means of one load lack the same readings, so their errors add before they are squared.
        load, error, gain = state.loads[j], 0.0, 0.0
        for i in range(len(terms)):
            if terms[i, LOAD] == j and terms[i, POWER] == 1 and terms[i, TIMES_LOAD] < 0:
                k = terms[i, MEAN]
                error += state.coefficients[i] * unsure(load, k, time)
                gain += state.coefficients[i] * newest_share(load, k)
        # An effect that is not yet known may be large.
        gain_squared = gain * gain + state.covariance[j, j] * state.facts[NOISE]
        lost, doubted = lost + error * error, doubted + gain_squared * doubt(load, time) ** 2
    return lost, doubted
