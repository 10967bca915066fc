"""The time of failure, from the law that the inverse-velocity method rests on.

Speed grows as (time left)^−p. With p = 1 the inverse velocity falls on a straight line, which meets zero at
failure. The law is fitted to the movement between readings, not to noisy inverse velocities, by generalised
least squares under white noise plus a random walk and a daily cycle, whose shares are chosen by likelihood.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints

FEWEST = 6
"""Moves between readings that a fit needs."""
_WANDER = np.array([0.0, *np.geomspace(0.3, 1e5, 7)])
"""Variance of the random walk over the whole record, against that of the longest block's mean."""
_EXPONENTS: Floats = np.power(1.08, np.arange(-4.0, 12))
"""From 0.73 to 2.3."""
_CLASSICAL = _EXPONENTS == 1
_PRIORS = np.array([np.where(_CLASSICAL, share, (1 - share) / (len(_EXPONENTS) - 1)) for share in (0.7, 0.1)])
"""The forecast leans on p = 1, as field records do. Its interval hardly relies on that."""
_GRID = np.linspace(-1, 1, 17)
_EXACT = 1e-9
"""A fit that leaves less than this share of the squared moves is as good as exact."""
_COVER = 0.95


class Failure(NamedTuple):
    """Times are in the unit of those given."""

    time: float
    earliest: float
    latest: float
    onset: float
    velocity: float
    speed_up: float
    """The speed now over the speed at the onset."""
    evidence: float
    """The log-likelihood by which the law beats a step, a change of rate and a steady acceleration."""
    over_curve: float
    """The same against a cubic, which follows any part of a cycle."""


class _Moves:
    """The moves between neighbouring readings, newest first, and their whitening for each share of wander."""

    def __init__(self, ages: Floats, values: Floats, counts: Floats, day: float) -> None:
        self.ages, between = ages, np.diff(np.eye(len(ages)), axis=0)
        white = between * (counts.max() / counts) @ between.T
        noise = white + _WANDER[:, None, None] * np.diag(np.diff(ages) / ages[-1])
        interval = ages[-1] / counts.sum()
        if 4 * interval < day < ages[-1] / 2:
            # What a block's mean keeps of a daily cycle, whose size and phase are unknown.
            kept = np.sinc(counts * interval / day) * np.exp(2j * np.pi * ages / day)
            cycle = 1e3 * counts.max() * np.outer(between @ kept, between @ kept.conj()).real
            noise = np.concatenate([noise, noise[::2] + cycle])
        # The factor is triangular, so its first rows whiten any number of the newest moves by themselves.
        root = np.linalg.cholesky(noise)
        self._whiten = np.swapaxes(np.linalg.inv(root) @ between, 1, 2)
        self._log_roots = np.log(np.einsum("qii->qi", root)).cumsum(axis=1)[:, None, :]
        self._moves = self.whitened(values[None] - values[0])
        self._squares = (self._moves**2).cumsum(axis=2)

    def whitened(self, paths: Floats) -> Floats:
        """From shape (paths, n + 1) to (shares of wander, paths, n), for the newest n moves."""
        return paths @ self._whiten[:, : paths.shape[1], : paths.shape[1] - 1]

    def scores_by_window(self, paths: Floats) -> Floats:
        """Log-likelihood of a multiple of each path, over the newest 1, 2, ... moves."""
        x = self.whitened(paths)
        explained = (x * self._moves).cumsum(axis=2) ** 2 / (x * x).cumsum(axis=2)
        return self._score(explained, np.arange(x.shape[2]))

    def scores(self, paths: Floats, beside: Floats | None = None) -> Floats:
        """Log-likelihood of a multiple of each path, with any multiples of the paths `beside` it."""
        x = self.whitened(paths)
        y, explained = self._moves[:, :, : x.shape[2]], 0.0
        if beside is not None:
            basis = np.linalg.qr(np.swapaxes(self.whitened(beside), 1, 2)).Q
            x = x - x @ basis @ np.swapaxes(basis, 1, 2)
            explained = ((y @ basis) ** 2).sum(axis=2)
        explained = explained + (x * y).sum(axis=2) ** 2 / ((x * x).sum(axis=2) + 1e-300)
        return self._score(explained[:, :, None], np.array([x.shape[2] - 1]))[:, 0]

    def _score(self, explained: Floats, last: Ints) -> Floats:
        """With the noise's scale and share of wander at their best. Two moves go to fitting the law."""
        total, n = self._squares[:, :, last], last + 1
        unexplained = np.maximum(total - explained, _EXACT * total) + 1e-300
        return ((n - 2) * (-0.5 * np.log(unexplained) - self._log_roots[:, :, last] / n)).max(axis=0)


def _law(ages: Floats, log_left: Floats, exponents: Floats) -> Floats:
    """∫(1 + age/left)^−p d(age/left), for each exponent p (a row of `log_left`) and time left: a path to a row."""
    growth = np.log1p(ages / np.exp(log_left)[:, :, None])
    bend = np.where(exponents == 1, 1e-12, 1 - exponents)[:, None, None]
    return (np.expm1(bend * growth) / bend).reshape(-1, len(ages))


def _window(moves: _Moves) -> tuple[int, float]:
    """The number of moves over which the law most outdoes steady movement, and its gain there."""
    ages, exponents = moves.ages, np.array([1.0, 1.7])
    steady = moves.scores_by_window(ages[None])
    low, high = np.log(ages[1] / 4), np.log(2 * ages[-1])
    log_left = np.tile(np.linspace(low, high, 24), (2, 1))
    reach = (high - low) / 23
    for _ in range(2):
        gains = (moves.scores_by_window(_law(ages, log_left, exponents)) - steady)[:, FEWEST - 1 :]
        path, longer = np.unravel_index(gains.argmax(), gains.shape)
        row = path // log_left.shape[1]
        log_left, exponents = log_left.ravel()[path] + reach * _GRID[None], exponents[row : row + 1]
    return FEWEST + int(longer), float(gains.max())


def _posterior(moves: _Moves, ages: Floats) -> tuple[Floats, Floats, Floats]:
    """For each exponent, a grid of log times left that has closed in on the best; its scores; its spacing."""
    low, high = np.log(ages[1] / 4), np.log(8 * ages[-1])
    centre, reach = np.full(len(_EXPONENTS), (low + high) / 2), np.full(len(_EXPONENTS), (high - low) / 2)
    for _ in range(4):
        log_left = centre[:, None] + reach[:, None] * _GRID
        scores = moves.scores(_law(ages, log_left, _EXPONENTS)).reshape(log_left.shape)
        spacing, likely = reach * (_GRID[1] - _GRID[0]), scores > scores.max(axis=1, keepdims=True) - 7
        first = np.maximum(np.where(likely, log_left, np.inf).min(axis=1) - spacing, low)
        last = np.minimum(np.where(likely, log_left, -np.inf).max(axis=1) + spacing, high)
        centre, reach = (first + last) / 2, (last - first) / 2
    return log_left, scores, spacing


def _quantile(log_left: Floats, mass: Floats, share: float) -> float:
    order = log_left.argsort(axis=None)
    shares = mass.ravel()[order] / mass.sum()
    return float(np.exp(np.interp(share, shares.cumsum() - shares / 2, log_left.ravel()[order])))


def _rivals(moves: _Moves, ages: Floats) -> tuple[float, float]:
    """The best score of steady movement with one step, kink or start of acceleration; and a cubic's."""
    age = ages / ages[-1]
    since = np.maximum(np.concatenate([age[1:], (age[1:] + age[:-1]) / 2])[:, None] - age, 0)
    changes = np.concatenate([since[: len(age) - 1] > 0, since[np.any(since == 0, axis=1)], since**2])
    changes = changes[np.ptp(changes - changes[:, :1] * (1 - age), axis=1) > 1e-9]
    cubic = moves.scores(age[None] ** 3, np.array([age, age**2]))
    return float(moves.scores(changes, age[None]).max()), float(cubic[0])


def fit_failure(
    times: Floats, values: Floats, counts: Floats, *, day: float = 1.0, least_gain: float = 0.0
) -> Failure | None:
    """Fit the law from the onset that suits it best. None if it gains too little on steady movement.

    The three arrays have shape (n,), newest first. Each value is the mean of `counts` readings.
    `day` is the length of a day in the unit of the times.

    >>> days = np.arange(8.0, -1, -1)
    >>> round(fit_failure(days, -10 * np.log(1 - days / 10), np.ones(9)).time, 2)
    10.0
    """
    if len(times) <= FEWEST:
        return None
    moves = _Moves(times[0] - times, values, counts, day)
    window, gain = _window(moves)
    if not gain > least_gain:
        return None
    onset = times[window]
    # The oldest block may straddle the onset, unless it is the start of the record.
    ages = moves.ages[: window + (window == len(times) - 1 or window == FEWEST)]
    log_left, scores, spacing = _posterior(moves, ages)
    likelihood = np.exp(scores - scores.max()) * spacing[:, None]
    leaning, open_minded = likelihood * _PRIORS[:, :, None]
    left = _quantile(log_left, leaning, 0.5)
    soonest = min(_quantile(log_left, open_minded, (1 - _COVER) / 2), left)
    furthest = max(_quantile(log_left, open_minded, (1 + _COVER) / 2), left)
    exponent = _EXPONENTS[[leaning.sum(axis=1).argmax()]]
    speed_up = (1 + ages[-1] / left) ** exponent[0]
    velocity = (values[0] - values[len(ages) - 1]) / (left * _law(ages, np.log([[left]]), exponent)[0, -1])
    now, (change, curve) = times[0], _rivals(moves, ages)
    return Failure(
        time=float(now + left),
        earliest=float(now + soonest),
        latest=float(now + furthest),
        onset=float(onset),
        velocity=float(velocity),
        speed_up=float(speed_up),
        evidence=float(scores.max() - change),
        over_curve=float(scores.max() - curve),
    )
