"""Filter and smoother for x ← φ·x + w, y = x + e, where any entries of y may be missing.

Readings are taken in one at a time, and the smoother works on disturbances, so no matrix is inverted.
"""

import math

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import kernel, piece


@piece
def _predict(x: Floats, p: Floats, phi: float, q: Floats, share: float) -> None:
    for i in range(x.size):
        x[i] *= phi
        for j in range(x.size):
            p[i, j] = phi * phi * p[i, j] + share * q[i, j]


@piece
def _take_reading(
    x: Floats, p: Floats, j: int, value: float, noise: float, gain: Floats
) -> tuple[float, float]:
    """Returns the innovation and its variance, and leaves the Kalman gain in `gain`."""
    innovation, variance = value - x[j], p[j, j] + noise
    for i in range(x.size):
        gain[i] = p[j, i] / variance
    for i in range(x.size):
        x[i] += gain[i] * innovation
        for k in range(x.size):
            p[i, k] -= gain[i] * gain[k] * variance
    return innovation, variance


@kernel
def filter_step(
    x: Floats, p: Floats, row: Floats, phi: float, q: Floats, share: float, noise: Floats
) -> None:
    """Move the state (x, P) on by x ← φ·x, P ← φ²·P + share·Q, and take in the row's readings. In place."""
    gain = np.empty(x.size)
    _predict(x, p, phi, q, share)
    for j in range(x.size):
        if not math.isnan(row[j]) and p[j, j] + noise[j] > 0:
            _take_reading(x, p, j, row[j], noise[j], gain)


@kernel
def filter_table(
    table: Floats,
    phi: float,
    q: Floats,
    noise: Floats,
    x: Floats,
    p: Floats,
    states: Floats,
    covariances: Floats,
    updates: Floats,
) -> float:
    """Filter from the state (x, P), and return the log-likelihood, less its constant.

    `updates[t, j]` keeps what the smoother needs of each reading: its gain, innovation and variance.
    """
    epochs, channels = table.shape
    deviance = 0.0
    for t in range(epochs):
        _predict(x, p, phi, q, 1.0)
        for j in range(channels):
            if not math.isnan(table[t, j]):
                innovation, variance = _take_reading(x, p, j, table[t, j], noise[j], updates[t, j])
                updates[t, j, channels], updates[t, j, channels + 1] = innovation, variance
                deviance += math.log(variance) + innovation * innovation / variance
        for i in range(channels):
            states[t, i] = x[i]
            for j in range(channels):
                covariances[t, i, j] = p[i, j]
    return -deviance / 2


@kernel
def smooth_backward(table: Floats, phi: float, updates: Floats, pulls: Floats, firmness: Floats) -> None:
    """Fill r (`pulls`) and N (`firmness`): what all later readings say about the step after each epoch.

    Both arrays come zeroed. That step's disturbance has the mean Q·r and the covariance Q − Q·N·Q.
    """
    epochs, channels = table.shape
    for t in range(epochs - 1, 0, -1):
        r, n = pulls[t - 1], firmness[t - 1]
        for i in range(channels):
            r[i] = phi * pulls[t, i]
            for k in range(channels):
                n[i, k] = phi * phi * firmness[t, i, k]
        for j in range(channels - 1, -1, -1):
            if not math.isnan(table[t, j]):
                _undo_reading(r, n, j, updates[t, j])


@piece
def _undo_reading(r: Floats, n: Floats, j: int, update: Floats) -> None:
    """r ← e·v/F + L'·r and N ← e·e'/F + L'·N·L, where L = I − K·e' and e picks channel j."""
    channels = r.size
    innovation, variance = update[channels], update[channels + 1]
    along, both_sides, corner = 0.0, 0.0, n[j, j]
    for i in range(channels):
        product = 0.0
        for k in range(channels):
            product += n[i, k] * update[k]
        along += update[i] * r[i]
        both_sides += update[i] * product
        if i == j:
            corner -= 2 * product
        else:
            n[i, j] -= product
    for i in range(channels):
        n[j, i] = n[i, j]
    n[j, j] = corner + both_sides + 1 / variance
    r[j] += innovation / variance - along
