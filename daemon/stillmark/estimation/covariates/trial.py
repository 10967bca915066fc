"""Learning that can be taken back.

Where β is unknown, as when a load first varies, it takes any blunder for the load's effect, and the sound readings
that follow then look like blunders or steps. So a reading there starts a trial: the model is saved,
and is put back if the next readings contradict what it has learned.
"""

from stillmark.arrays import Floats
from stillmark.compiled import piece
from stillmark.estimation.covariates.drift import predict
from stillmark.estimation.covariates.state import (
    BLUNDER,
    COUNT,
    DUE,
    FROZEN,
    INTERVAL,
    MISSES,
    NOISE,
    RETRACTIONS,
    SAVED_AT,
    TIME,
    TRIAL,
    TRUSTING,
    State,
)

_UNKNOWN, _UNSURE = 100.0, 2.0
"""What β adds to the variance of a prediction, in units of the rest, to start a trial and to prolong one."""
_LENGTH = 12
"""Readings that end a trial, counted from the last that prolonged it."""
_MOST_RETRACTIONS = 3
"""An effect that keeps on surprising is real, and is not yet of the right shape."""


@piece
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@piece
def admits(state: State, miss: float, variance: float, leverage: float) -> bool:
    """Whether to go on with this reading. If not, the model may have been put back, and is then due a refit."""
    facts = state.facts
    if facts[FROZEN] or facts[COUNT] < TRUSTING or facts[NOISE] == 0:
        return True
    if facts[TRIAL] and miss * miss > BLUNDER**2 * facts[NOISE] * (variance + leverage):
        return _contradict(state)
    if facts[TRIAL]:
        facts[TRIAL] = _LENGTH if leverage > _UNSURE * variance else facts[TRIAL] - 1
        facts[RETRACTIONS] *= facts[TRIAL] > 0
    elif leverage > _UNKNOWN * variance:
        _copy(state.model, state.saved)
        facts[TRIAL], facts[SAVED_AT] = _LENGTH, facts[TIME]
    return True


@piece
def _contradict(state: State) -> bool:
    facts = state.facts
    if facts[RETRACTIONS] >= _MOST_RETRACTIONS:
        facts[TRIAL] = facts[RETRACTIONS] = 0
        return True
    facts[MISSES] += 1
    if facts[MISSES] > 1:
        _copy(state.saved, state.model)
        predict(state.bank, (facts[TIME] - facts[SAVED_AT]) / facts[INTERVAL])
        facts[TRIAL] = facts[MISSES] = facts[DUE] = 0
        facts[RETRACTIONS] += 1
    return False
