"""Learns by EM how a group of channels moves together, and infers each from the others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.batch.gaps.table import checked_table, standardised, without_spikes
from stillmark.estimation.statespace.series import Model, run_filter, run_smoother

_MOST_PERSISTENT = 1 - 1e-6
_LEAST_NOISE = 1e-8
"""As a share of the channel's step variance."""
_MOST_CELLS = 50_000_000
"""Epochs times channels squared. The smoother keeps four arrays of that size."""
_TOLERANCE = 2e-5
"""EM stops when a cycle gains less log-likelihood than this for each reading."""


class GroupState(NamedTuple):
    """The channels' noise-free values, as far as they are known."""

    values: Floats
    covariance: Floats

    @property
    def sigmas(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))


@dataclass(frozen=True, eq=False)
class GroupModel:
    """x ← mean + φ·(x − mean) + w from each epoch to the next, and readings y = x + e."""

    mean: Floats
    persistence: float
    """φ, from 0 to just under 1."""
    step_covariance: Floats
    """Q, the covariance of w. Its correlations let one channel speak for another."""
    noise_variances: Floats
    """Of e."""

    def start(self) -> GroupState:
        """What is known before any reading."""
        return GroupState(self.mean.copy(), self.step_covariance / (1 - self.persistence**2))

    def step(self, state: GroupState, row: ArrayLike, epochs: float = 1.0) -> GroupState:
        """The state `epochs` later (any number from 0 up), given the readings there. NaN is no reading."""
        readings = np.asarray(row, dtype=np.float64)
        if readings.shape != self.mean.shape or not epochs >= 0:
            raise InputError(f"a step takes {len(self.mean)} readings, and cannot go back in time")
        # A channel that never varies has nothing to learn from a reading.
        readings = np.where(self.noise_variances > 0, readings - self.mean, np.nan)
        filtered = run_filter(self.over(epochs), state.values - self.mean, state.covariance, readings[None])
        return GroupState(filtered.states[0] + self.mean, filtered.covariances[0])

    def over(self, epochs: float) -> Model:
        """The model of x − mean, for steps of this length."""
        phi, identity = self.persistence**epochs, np.eye(len(self.mean))
        share = (1 - phi**2) / (1 - self.persistence**2)
        return Model(phi * identity, share * self.step_covariance, identity, self.noise_variances)


class Smoothed(NamedTuple):
    """The E-step: each epoch's state given all readings, and the sums that the M-step needs."""

    states: Floats
    variances: Floats
    log_likelihood: float
    state_squares: Floats
    """Σ E[x·x'] over the epochs that a step leaves."""
    step_by_state: Floats
    """Q⁻¹·Σ E[w·x']."""
    step_squares: Floats
    """Σ E[w·w']."""


def learn_group(table: ArrayLike, *, rounds: int = 90) -> GroupModel:
    """Learn a group's model from evenly spaced epochs (rows) of its channels (columns). NaN is missing.

    >>> walk = np.random.default_rng(0).normal(size=300).cumsum()
    >>> model = learn_group(np.column_stack([walk, 100 - 2 * walk]))
    >>> state = model.step(model.start(), [3.0, np.nan])
    >>> round(state.values[1])
    94
    """
    values = checked_table(table)
    if values.size * values.shape[1] > _MOST_CELLS:
        raise InputError(
            f"{len(values)} epochs of {values.shape[1]} channels are too many to learn at once: epochs times "
            f"channels squared may reach {_MOST_CELLS:,}; split the channels or the record"
        )
    standard, scales, mean, varies = standardised(without_spikes(values))
    persistence, q, noise = 0.0, np.zeros((len(mean), len(mean))), np.zeros(len(mean))
    if varies.any():
        learned = _maximise_likelihood(standard, rounds)
        persistence, noise[varies] = learned.persistence, learned.noise_variances * scales**2
        q[np.ix_(varies, varies)] = learned.step_covariance * np.outer(scales, scales)
    return GroupModel(mean, persistence, q, noise)


def smooth(model: GroupModel, table: Floats) -> Smoothed:
    """The E-step, on a table from which the model's mean has been taken."""
    (epochs, channels), phi, q = table.shape, model.persistence, model.step_covariance
    filtered = run_filter(stepping := model.over(1), np.zeros(channels), model.start().covariance, table)
    (states, p, updates, log_likelihood), (r, n) = filtered, run_smoother(stepping, filtered)

    # With the filtered x and P: x̂ = x + φ·P·r, V = P − φ²·P·N·P and Cov(w, x) = −φ·Q·N·P.
    states += phi * np.einsum("tij,tj->ti", p, r)
    n_p = np.matmul(n, p, out=updates[:, :, :channels])
    variances = np.einsum("tii->ti", p) - phi**2 * np.einsum("tki,tki->ti", p, n_p)
    p_n_p = p.reshape(-1, channels).T @ n_p.reshape(-1, channels)
    return Smoothed(
        states,
        np.maximum(variances, 0),
        log_likelihood,
        state_squares=states[:-1].T @ states[:-1] + p[:-1].sum(axis=0) - phi**2 * p_n_p,
        step_by_state=r.T @ states - phi * n_p.sum(axis=0),
        step_squares=(epochs - 1) * q + q @ (r.T @ r - n.sum(axis=0)) @ q,
    )


def _em_round(model: GroupModel, table: Floats) -> tuple[GroupModel, float]:
    """The next model, and the log-likelihood of the given one."""
    seen, q, epochs = smooth(model, table), model.step_covariance, len(table)
    # φ = tr(Q⁻¹·S10)/tr(Q⁻¹·S00), written as a change from the present φ.
    change = np.trace(seen.step_by_state) / np.trace(np.linalg.solve(q, seen.state_squares))
    phi = float(np.clip(model.persistence + change, 0, _MOST_PERSISTENT))
    change, cross = phi - model.persistence, q @ seen.step_by_state
    squares = seen.step_squares - change * (cross + cross.T) + change**2 * seen.state_squares
    # A tenth of an epoch of independent steps keeps Q invertible when channels repeat each other.
    squares = (squares + squares.T) / 2 + 0.1 * np.diag(np.diag(squares)) / epochs
    q = squares / (epochs - 1)
    noise = np.nanmean((table - seen.states) ** 2 + seen.variances, axis=0)
    return GroupModel(model.mean, phi, q, np.maximum(noise, _LEAST_NOISE * np.diag(q))), seen.log_likelihood


def _maximise_likelihood(table: Floats, rounds: int) -> GroupModel:
    """EM in cycles of three rounds. The third starts from a leap along the path of the first two."""
    model, reached, longest = _first_guess(table), -np.inf, 4.0
    enough = _TOLERANCE * np.count_nonzero(~np.isnan(table))
    for _ in range(max(1, rounds // 3)):
        first, _ = _em_round(model, table)
        second, likelihood = _em_round(first, table)
        if likelihood - reached < enough:
            return second
        origin, middle, end = _pack(model), _pack(first), _pack(second)
        step, bend = middle - origin, end - 2 * middle + origin
        leap = np.clip(np.linalg.norm(step) / (np.linalg.norm(bend) + 1e-300), 1, longest)
        target = origin + 2 * leap * step + leap**2 * bend
        third, after_leap = _em_round(_unpack(np.clip(target, end - 3, end + 3), model.mean), table)
        model, longest = (third, longest * 2) if after_leap >= likelihood else (second, max(2.0, leap / 4))
        reached = likelihood
    return model


def _pack(model: GroupModel) -> Floats:
    """Coordinates in which every point is a valid model."""
    values, vectors = np.linalg.eigh(model.step_covariance)
    log_q = vectors * np.log(np.maximum(values, 1e-14 * values[-1])) @ vectors.T
    return np.concatenate([[np.log(1 - model.persistence)], np.log(model.noise_variances), log_q.ravel()])


def _unpack(packed: Floats, mean: Floats) -> GroupModel:
    channels = len(mean)
    values, vectors = np.linalg.eigh(packed[1 + channels :].reshape(channels, channels))
    q = vectors * np.exp(np.maximum(values, values[-1] - 25)) @ vectors.T
    phi = float(np.clip(1 - np.exp(packed[0]), 0, _MOST_PERSISTENT))
    return GroupModel(mean, phi, (q + q.T) / 2, np.exp(packed[1 : 1 + channels]))


def _first_guess(table: Floats) -> GroupModel:
    """Shares the scatter between neighbouring readings of each channel between its steps and its noise."""
    steps = np.empty(table.shape[1])
    for j, column in enumerate(table.T):
        seen = np.flatnonzero(~np.isnan(column))
        steps[j] = np.mean(np.diff(column[seen]) ** 2 / np.diff(seen))
    phi = float(np.clip(1 - steps.min() / 4, 0.5, _MOST_PERSISTENT))
    return GroupModel(np.zeros(len(steps)), phi, np.diag(steps / 2), steps / 4)
