"""The best scores of movements that speed up without failing."""

import numpy as np

from stillmark.arrays import Floats
from stillmark.estimation.forecast.moves import Moves

_SECOND = 3.0
"""The log-likelihood that a second change, or a second harmonic, must earn."""
_PERIODS = np.geomspace(0.3, 12, 32)
"""In lengths of the record."""


def rival_scores(moves: Moves) -> tuple[float, float, float]:
    """Steady movement with steps or changes of rate; with a constant acceleration; and with a cycle."""
    age, ages = moves.nodes / moves.ages[-1], moves.ages / moves.ages[-1]
    starts = np.concatenate([(ages[1:] + ages[:-1]) / 2, ages[1:]])
    since = np.maximum(starts[:, None] - age, 0)
    abrupt = np.concatenate([since[: len(ages) - 1] > 0, since[:-1]])
    turn = 2 * np.pi * age / _PERIODS[:, None]
    waves = [wave(k * turn) for k in (1, 2) for wave in (np.sin, np.cos)]
    cycle = max(moves.fit(age, *waves[:2]).score.max(), moves.fit(age, *waves).score.max() - _SECOND)
    return _changes(moves, age, abrupt, abrupt), _changes(moves, age, since**2, since[:-1]), float(cycle)


def _changes(moves: Moves, steady: Floats, firsts: Floats, seconds: Floats) -> float:
    """One of `firsts`, alone or with one of `seconds`. The pair is found by choosing each in turn."""
    alone = moves.fit(steady, firsts).score.max(axis=0)
    second = seconds[moves.fit(steady, firsts[alone.argmax()], seconds).score.max(axis=0).argmax()]
    return float(max(alone.max(), moves.fit(steady, second, firsts).score.max() - _SECOND))
