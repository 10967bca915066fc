"""Filters and smooths a whole table under a model that does not change with time."""

import math
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import inlined, kernel
from stillmark.estimation.statespace.kalman import predict, smooth_predict, smooth_update, update


class Model(NamedTuple):
    """For m states and c channels. The arrays are C-ordered."""

    transition: Floats
    """T, m by m."""
    process_noise: Floats
    """Q, m by m."""
    design: Floats
    """c by m: the z of each channel."""
    noise: Floats
    """The h of each channel."""


class Filtered(NamedTuple):
    """Each array has a row for each epoch."""

    states: Floats
    covariances: Floats
    updates: Floats
    """For each channel, its gain K followed by v and F. F is 0 where there was no reading."""
    log_likelihood: float


def run_filter(model: Model, state: Floats, covariance: Floats, table: Floats) -> Filtered:
    """From the state one step before the table's first row. Rows are epochs, and NaN is no reading.

    >>> walk = Model(np.eye(1), np.eye(1), np.eye(1), np.array([2.0]))
    >>> run_filter(walk, np.zeros(1), np.eye(1), np.array([[6.0], [np.nan]])).states.tolist()
    [[3.0], [3.0]]
    """
    (epochs, channels), m = table.shape, len(state)
    arrays = np.empty((epochs, m)), np.empty((epochs, m, m)), np.zeros((epochs, channels, m + 2))
    x, p = np.array(state, float).reshape(m, 1), np.array(covariance, float, order="C")
    return Filtered(*arrays, _forward(*model, x, p, table.reshape(epochs, channels, 1).copy(), *arrays))


def run_smoother(model: Model, filtered: Filtered) -> tuple[Floats, Floats]:
    """For each epoch, r and N: what all later readings say of the step after it. See `smooth_predict`."""
    r, n = np.zeros(filtered.states.shape), np.zeros(filtered.covariances.shape)
    _backward(model.transition, model.design, filtered.updates, r, n)
    return r, n


@kernel
def _forward(
    t: Floats, q: Floats, design: Floats, noise: Floats, x: Floats, p: Floats, table: Floats,
    states: Floats, covariances: Floats, updates: Floats,
) -> float:  # fmt: skip
    m, scratch, v, deviance = len(p), np.empty(p.shape), np.empty(1), 0.0
    for epoch in range(len(table)):
        predict(x, p, t, q, scratch)
        for j in range(len(design)):
            if not math.isnan(table[epoch, j, 0]):
                variance = update(x, p, design[j], noise[j], table[epoch, j], v, updates[epoch, j])
                updates[epoch, j, m], updates[epoch, j, m + 1] = v[0], variance
                deviance += math.log(2 * math.pi * variance) + v[0] * v[0] / variance
        _keep(x, p, states[epoch], covariances[epoch])
    return -deviance / 2


@kernel
def _backward(t: Floats, design: Floats, updates: Floats, all_r: Floats, all_n: Floats) -> None:
    m = len(t)
    r, n, scratch, v = np.zeros((m, 1)), np.zeros((m, m)), np.empty((m, m)), np.empty(1)
    for epoch in range(len(updates) - 1, 0, -1):
        for j in range(len(design) - 1, -1, -1):
            v[0], variance = updates[epoch, j, m], updates[epoch, j, m + 1]
            if variance:
                smooth_update(r, n, design[j], variance, v, updates[epoch, j], scratch)
        _keep(r, n, all_r[epoch - 1], all_n[epoch - 1])
        smooth_predict(r, n, t, scratch)


@inlined
def _keep(x: Floats, p: Floats, kept_x: Floats, kept_p: Floats) -> None:
    for i in range(len(p)):
        kept_x[i] = x[i, 0]
        for j in range(len(p)):
            kept_p[i, j] = p[i, j]
