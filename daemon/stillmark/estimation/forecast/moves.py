"""How well a path explains a record, by generalised least squares on the moves between its blocks.

The noise is white, plus a random walk and a daily cycle, in shares chosen by likelihood.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.estimation.forecast.trace import Blocks

_WANDER = np.array([0.0, *np.geomspace(0.3, 1e5, 7)])
"""Variance of the random walk over the whole record, against that of the fullest block's mean."""
_EXACT = 1e-9
"""A fit that leaves less than this share of the squared moves is as good as exact."""
_TINY = 1e-300


class Fitted(NamedTuple):
    """Each has a first axis for the kinds of noise."""

    score: Floats
    """The log-likelihood, with the noise's scale at its best."""
    first: Floats
    last: Floats
    """The multiples of the first and the last path. The first is right only for one path or two."""
    last_sigma: Floats


class Moves:
    """A path is a function of age, given at `nodes`: two ages for each block, whose mean stands for the block's."""

    def __init__(self, blocks: Blocks, day: float) -> None:
        self.ages = ages = blocks.times[0] - blocks.times
        self.nodes = (ages[:, None] + blocks.spreads[:, None] * [-1, 1]).ravel()
        self._reaches = np.repeat(blocks.spreads, 2) * np.sqrt(0.75) + _TINY
        counts, between = blocks.counts, np.diff(np.eye(len(ages)), axis=0)
        white = between * (counts.max() / counts) @ between.T
        noise = white + _WANDER[:, None, None] * np.diag(np.diff(ages) / ages[-1])
        if 4 * ages[-1] / counts.sum() < day < ages[-1] / 2:
            # What a block's mean keeps of a daily cycle, whose size and phase are unknown.
            spans = counts * blocks.spreads * np.sqrt(12 / np.maximum(counts**2 - 1, 1))
            kept = between @ (np.sinc(spans / day) * np.exp(2j * np.pi * ages / day))
            cycle = 1e3 * counts.max() * np.outer(kept, kept.conj()).real
            noise = np.concatenate([noise, noise[::2] + cycle])
        # The factor is triangular, so its first rows whiten any number of the newest moves by themselves.
        root = np.linalg.cholesky(noise)
        self._whiten = np.swapaxes(np.linalg.inv(root) @ between, 1, 2)
        self._log_roots = np.log(np.einsum("qii->qi", root)).cumsum(axis=1)[:, None, :]
        self._moves = (blocks.values[None] - blocks.values[0]) @ self._whiten

    def newest(self, count: int, noise: int | None = None) -> Self:
        """Only that many moves, and only one kind of noise if it is given."""
        part, kinds = copy(self), slice(None) if noise is None else slice(noise, noise + 1)
        part.ages, part.nodes = self.ages[: count + 1], self.nodes[: 2 * count + 2]
        part._reaches = self._reaches[: 2 * count + 2]
        part._whiten = self._whiten[kinds, : count + 1, :count]
        part._log_roots, part._moves = self._log_roots[kinds, :, :count], self._moves[kinds, :, :count]
        return part

    def beyond(self, ages: Floats) -> Floats:
        """By how much each node is older than each of a column of ages, as a mean over its half of the block."""
        excess = self.nodes - ages
        corner = np.maximum(self._reaches - np.abs(excess), 0)
        return np.maximum(excess, 0) + corner * corner / (4 * self._reaches)

    def scores_by_window(self, paths: Floats) -> Floats:
        """Log-likelihood of a multiple of each path, over the newest 1, 2, ... moves."""
        x = self._whitened(paths)
        explained = (x * self._moves).cumsum(axis=2) ** 2 / (x * x).cumsum(axis=2)
        return self._score(explained, np.arange(x.shape[2]))[0].max(axis=0)

    def fit(self, *paths: Floats) -> Fitted:
        """Fit sums of multiples of the paths. They broadcast to (sums, nodes), and each gives (kinds, sums)."""
        done: list[tuple[Floats, Floats, Floats]] = []
        overlap = np.zeros(1)
        for path in paths:
            x = self._whitened(np.atleast_2d(path))
            floor = 1e-20 * np.vecdot(x, x) + _TINY
            for earlier, square, _ in done:
                overlap = np.vecdot(x, earlier) / square
                x = x - overlap[..., None] * earlier
            square = np.vecdot(x, x) + floor
            done.append((x, square, np.vecdot(x, self._moves) / square))
        explained = np.asarray(sum(square * multiple**2 for _, square, multiple in done))
        score, noise = self._score(explained[..., None], np.array([len(self.ages) - 2]))
        _, square, last = done[-1]
        return Fitted(
            score[..., 0], done[0][2] - overlap * last, last, np.sqrt(noise[..., 0]) / np.sqrt(square)
        )

    def _whitened(self, paths: Floats) -> Floats:
        return (paths[:, ::2] + paths[:, 1::2]) @ (self._whiten / 2)

    def _score(self, explained: Floats, last: Ints) -> tuple[Floats, Floats]:
        """And the noise's variance. Two moves go to fitting the law."""
        total, n = (self._moves**2).cumsum(axis=2)[:, :, last], last + 1
        unexplained = np.maximum(total - explained, _EXACT * total) + _TINY
        return (n - 2) * (-0.5 * np.log(unexplained) - self._log_roots[:, :, last] / n), unexplained / n
