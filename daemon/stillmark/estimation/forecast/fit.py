"""The time of failure, from the law that the inverse-velocity method rests on.

From an onset on, speed grows as (time left)^−p. With p = 1 the inverse velocity falls on a straight line, which
meets zero at failure. The law is fitted to the movement, not to noisy inverse velocities, together with the steady
creep before it. The forecast is a posterior over the onset, p, and the way in which the creep gives way to the law.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.estimation.forecast.moves import Moves
from stillmark.estimation.forecast.rivals import rival_scores
from stillmark.estimation.forecast.trace import Blocks

FEWEST = 6
"""Moves between readings that a fit needs."""
SMOOTH, SUDDEN, ADDED, BESIDE = _KINDS = range(4)
"""At the onset the law takes over at the creep's speed, takes over at another, is added to the creep, or takes
over a part of the creep while the rest goes on beside it."""
_KIND_PRIORS = np.array([0.5, 0.25, 0.15, 0.1])
_EXPONENT_RATIO = 1.12
_EXPONENTS: Floats = np.power(_EXPONENT_RATIO, np.arange(-3.0, 8))
"""From 0.71 to 2.2."""
_CLASSICAL = _EXPONENTS == 1
_LEANING, _OPEN_MINDED = (np.where(_CLASSICAL, p, (1 - p) / (len(_EXPONENTS) - 1)) for p in (0.7, 0.1))
"""The forecast leans on p = 1, as field records do. Its interval hardly relies on that."""
_SCOUTS = np.array([1.0, 1.7])
"""The exponents with which the onset is sought."""
_GRID = np.linspace(-1, 1, 11)
_LIKELY = 6.0
"""A grid closes in on what lies within this log-likelihood of its best."""
_CONTEXT = 2.5
"""The fit looks back this many times as far as the law alone holds, to see the creep."""
_HOPELESS = 20.0
"""A finer search does not make up this much log-likelihood."""
_COVER, _TEMPER, _LEAST_SLACK = 0.95, 0.85, 0.02
"""The interval is widened, since the noise is taken as known, and a forecast stands through small changes."""


class Failure(NamedTuple):
    """Times are in the unit of those given."""

    time: float
    earliest: float
    latest: float
    onset: float
    velocity: float
    speed_up: float
    """The speed now over the speed at the onset."""
    over_change: float
    """The log-likelihood by which the law beats steps and changes of rate."""
    over_parabola: float
    """The same against a constant acceleration."""
    over_cycle: float
    """The same against steady movement with a cycle of any period."""


class _Trials(NamedTuple):
    """Laws that were tried. Each field has the shape (onsets, exponents, times left)."""

    score: Floats
    log_left: Floats
    log_cell: Floats
    """The log of the share of the prior that the trial stands for."""
    onset_age: Floats
    velocity: Floats
    speed_up: Floats


def _law(ages: Floats, left: Floats, exponent: Floats) -> Floats:
    """∫(1 + age/left)^−p d(age): the way back from now, at a present speed of 1."""
    bend = np.where(exponent == 1, 1e-12, 1 - exponent)
    return np.expm1(bend * np.log1p(ages / left)) * (left / bend)


def _window(moves: Moves) -> tuple[int, float]:
    """The number of moves over which the law alone most outdoes steady movement, and its gain there."""
    steady = moves.scores_by_window(moves.nodes[None])
    log_left, reach = np.linspace(np.log(moves.ages[1] / 4), np.log(2 * moves.ages[-1]), 24, retstep=True)
    log_left, exponents = np.tile(log_left, len(_SCOUTS)), _SCOUTS.repeat(len(log_left))
    for _ in range(2):
        paths = _law(moves.nodes, np.exp(log_left)[:, None], exponents[:, None])
        gains = (moves.scores_by_window(paths) - steady)[:, FEWEST - 1 :]
        best, longer = np.unravel_index(gains.argmax(), gains.shape)
        log_left, exponents = log_left[best] + reach * _GRID, exponents[best].repeat(len(_GRID))
    return FEWEST + int(longer), float(gains.max())


def _try(moves: Moves, kind: int, onset: Floats, exponent: Floats, left: Floats) -> tuple[Floats, ...]:
    """The score, velocity and speed-up of each law, for each kind of noise. The arguments are columns."""
    before, at_onset = moves.beyond(onset), (1 + onset / left) ** -exponent
    law = _law(moves.nodes - before, left, exponent)
    if kind in (SMOOTH, BESIDE):
        law += at_onset * before
    if kind == SMOOTH:
        fit = moves.fit(law)
        return fit.score, -fit.last, np.broadcast_to(1 / at_onset.T, fit.score.shape)
    fit = moves.fit(law, before if kind == SUDDEN else moves.nodes)
    then, creep = fit.first * at_onset.T, 0.0 if kind == SUDDEN else fit.last
    # Occam's factor for the creep's own speed, which may be anything up to about the law's at the onset.
    score = fit.score - np.log(np.hypot(1, np.hypot(then, fit.last) / fit.last_sigma))
    score = np.where(creep * then < 0, score - 1e3, score)
    return score, -(fit.first + creep), (fit.first + creep) / (then + creep)


def _search(moves: Moves, kind: int, log_onsets: Floats, exponents: Floats) -> _Trials:
    """For each onset and exponent, a grid of times left that has closed in on the best."""
    shape, count = (len(log_onsets), len(exponents), len(_GRID)), len(moves.ages) - 1
    onset = np.broadcast_to(np.exp(log_onsets)[:, None, None], shape)
    exponent = np.broadcast_to(exponents[:, None], shape)
    low, high = np.log(onset[..., :1] / 1000), np.log(8 * onset[..., :1])
    first, last, noise = low, high, 0
    for _ in range(4):
        log_left, spacing = (first + last + (last - first) * _GRID) / 2, (last - first) / (len(_GRID) - 1)
        laws = [column.reshape(-1, 1) for column in (onset, exponent, np.exp(log_left))]
        tried = _try(moves.newest(count, noise), kind, *laws)
        score, velocity, speed_up = (column.reshape(shape) for column in tried)
        likely = score >= score.max(axis=2, keepdims=True) - _LIKELY
        first = np.maximum(np.where(likely, log_left, np.inf).min(axis=2, keepdims=True) - spacing, low)
        last = np.minimum(np.where(likely, log_left, -np.inf).max(axis=2, keepdims=True) + spacing, high)
        noise = int(_try(moves, kind, *(column[[score.argmax()]] for column in laws))[0].argmax())
    cell = _KIND_PRIORS[kind] * spacing * (log_onsets[1] - log_onsets[0])
    return _Trials(score, log_left, np.broadcast_to(np.log(cell), shape), onset, velocity, speed_up)


def _scout(moves: Moves, kind: int) -> tuple[float, Floats]:
    """The best score on a coarse grid, and a finer grid of the log ages at which the onset is likely."""
    oldest = moves.nodes[-1] * 1.02
    low, high = np.log(max(moves.ages[FEWEST - 1], oldest / 25)), np.log(oldest)
    log_onsets, spacing = np.linspace(low, high, 12, retstep=True)
    for count, margin in ((9, 1.0), (5, 0.5)):
        scores = _search(moves, kind, log_onsets, _SCOUTS).score.max(axis=(1, 2))
        likely = log_onsets[scores >= scores.max() - _LIKELY]
        reach = margin * spacing
        first, last = max(likely[0] - reach, low), min(likely[-1] + reach, high)
        log_onsets, spacing = np.linspace(first, last, count, retstep=True)
    return scores.max(), log_onsets


def _quantile(values: Floats, mass: Floats, share: float) -> float:
    order = values.argsort(axis=None)
    shares = mass.ravel()[order] / mass.sum()
    return float(np.interp(share, shares.cumsum() - shares / 2, values.ravel()[order]))


def fit_failure(blocks: Blocks, *, day: float = 1.0, least_gain: float = 0.0) -> Failure | None:
    """None if the law gains too little on steady movement, or is far behind a rival.

    `day` is the length of a day in the unit of the times.

    >>> days = np.arange(8.0, -1, -1)
    >>> round(fit_failure(Blocks(days, -10 * np.log(1 - days / 10), np.ones(9), np.zeros(9))).time, 1)
    10.0
    """
    if len(blocks.times) <= FEWEST:
        return None
    moves = Moves(blocks, day)
    window, gain = _window(moves)
    if not gain > least_gain:
        return None
    moves = moves.newest(int(np.count_nonzero(moves.ages[1:] <= _CONTEXT * moves.ages[window])))
    rivals, (scores, onsets) = (
        rival_scores(moves),
        zip(*(_scout(moves, kind) for kind in _KINDS), strict=True),
    )
    if max(scores) < max(rivals) - _HOPELESS:
        return None
    searches = [_search(moves, kind, onsets[kind], _EXPONENTS) for kind in _KINDS]
    trials = _Trials(*map(np.concatenate, zip(*searches, strict=True)))
    best, now = trials.score.max(), blocks.times[0]
    leaning = np.exp(trials.score - best + trials.log_cell) * _LEANING[:, None]
    open_minded = np.exp(_TEMPER * (trials.score - best) + trials.log_cell) * _OPEN_MINDED[:, None]
    left = _quantile(trials.log_left, leaning, 0.5)
    # Each exponent stands for those around it, and the time left is about proportional to the exponent.
    slack = _LEAST_SLACK + np.log(_EXPONENT_RATIO) / 2 * leaning[:, ~_CLASSICAL].sum() / leaning.sum()
    soonest = min(_quantile(trials.log_left, open_minded, (1 - _COVER) / 2), left) - slack
    furthest = max(_quantile(trials.log_left, open_minded, (1 + _COVER) / 2), left) + slack
    time, earliest, latest = (now + np.exp([left, soonest, furthest])).tolist()
    over_change, over_parabola, over_cycle = (best - np.array(rivals)).tolist()
    return Failure(
        time=time,
        earliest=earliest,
        latest=latest,
        onset=float(now - min(_quantile(trials.onset_age, leaning, 0.5), moves.nodes[-1])),
        velocity=_quantile(trials.velocity, leaning, 0.5),
        speed_up=_quantile(trials.speed_up, leaning, 0.5),
        over_change=over_change,
        over_parabola=over_parabola,
        over_cycle=over_cycle,
    )
