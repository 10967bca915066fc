"""Penalties on series, in O(n): each is a signal with a state of (value, slope), run through a Kalman filter.

The banded normal equations are O(n) too, but their condition grows as the fourth power of the number of
rows that the smoother spans. The filter stays accurate at a million rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import kernel, piece
from stillmark.estimation.batch.semiparametric.signal import Whitened
from stillmark.estimation.statistics import usual_interval


@dataclass(eq=False)
class MarkovSignal:
    steps: Floats
    """For the step into each row: (a, b) of the transition [[a, b], [0, 1]], and Q₀₀, Q₀₁ and Q₁₁."""
    free: Floats
    unit: float
    limits: tuple[float, float]

    def whiten(self, columns: Floats, variances: Floats, alpha: float) -> Whitened:
        white, gains = np.empty(columns.shape), np.empty((len(variances), 3))
        log_determinant = _forward(self.steps, variances, 1 / alpha, columns, white, gains)

        def finish() -> tuple[Floats, Floats]:
            solved, diagonal = np.empty(columns.shape), np.empty(len(variances))
            _backward(self.steps, gains, white, solved, diagonal)
            return solved, diagonal

        return Whitened(white, log_determinant, finish)


def spline(t: Floats) -> MarkovSignal:
    """∫S''² dt: the natural cubic spline, an integrated random walk."""
    u, h, span = _scaled(t)
    steps = np.column_stack([np.ones(len(t)), h, h**3 / 3, h**2 / 2, h])
    return MarkovSignal(steps, np.column_stack([np.ones(len(t)), u - 0.5]), span**3, _limits(h, 3))


def difference(t: Floats) -> MarkovSignal:
    """Σ(ΔS)²/Δt: a random walk."""
    _, h, span = _scaled(t)
    return MarkovSignal(_without_slope(np.ones(len(t)), h), np.ones((len(t), 1)), span, _limits(h, 1))


def second_difference(t: Floats) -> MarkovSignal:
    """Σ(Δ²S)² over successive distinct times, whatever their spacing."""
    u, h, span = _scaled(np.cumsum(np.diff(t, prepend=t[0]) > 0).astype(np.float64))
    steps = np.column_stack([np.ones(len(t)), h, h**3, h**2, h])
    return MarkovSignal(steps, np.column_stack([np.ones(len(t)), u - 0.5]), span**3, _limits(h, 3))


def autoregression(t: Floats, correlation: float) -> MarkovSignal:
    """A stationary AR(1) signal with this correlation across the median step, and unit innovations there."""
    kept = correlation ** (np.diff(t, prepend=-np.inf) / usual_interval(t))
    variance = 1 / (1 - correlation**2)
    steps = _without_slope(kept, variance * (1 - kept**2))
    return MarkovSignal(steps, np.empty((len(t), 0)), 1.0, (1e-4, 1e3 * variance * len(t)))


def _scaled(t: Floats) -> tuple[Floats, Floats, float]:
    span = float(t[-1] - t[0])
    return (t - t[0]) / span, np.diff(t, prepend=t[0]) / span, span


def _limits(h: Floats, power: int) -> tuple[float, float]:
    return 1e-4 * float(np.median(h[h > 0])) ** power, 10.0 ** (4 - power) * len(h)


def _without_slope(kept: Floats, variances: Floats) -> Floats:
    steps = np.zeros((len(kept), 5))
    steps[:, 0], steps[:, 2] = kept, variances
    return steps


@piece
def _flushed(x: float) -> float:
    """Arithmetic on numbers that have decayed below 1e-308 is a hundred times slower."""
    return x if abs(x) > 1e-150 else 0.0


@kernel
def _forward(
    steps: Floats, variances: Floats, scale: float, columns: Floats, white: Floats, gains: Floats
) -> float:
    """Fill the standardised innovations, and for each row the gain and 1/√F. Returns Σ log F."""
    values, slopes = np.zeros(len(columns)), np.zeros(len(columns))
    p00 = p01 = p11 = log_determinant = 0.0
    for i in range(variances.size):
        a, b = steps[i, 0], steps[i, 1]
        p00 = a * a * p00 + 2 * a * b * p01 + b * b * p11 + scale * steps[i, 2]
        p01 = a * p01 + b * p11 + scale * steps[i, 3]
        p11 += scale * steps[i, 4]
        precision = 1 / (p00 + variances[i])
        k0, k1, root = p00 * precision, p01 * precision, math.sqrt(precision)
        gains[i, 0], gains[i, 1], gains[i, 2] = k0, k1, root
        log_determinant -= math.log(precision)
        p00, p01, p11 = k0 * variances[i], k1 * variances[i], max(p11 - k1 * p01, 0.0)
        for j in range(len(columns)):
            predicted = a * values[j] + b * slopes[j]
            innovation = columns[j, i] - predicted
            white[j, i] = innovation * root
            values[j], slopes[j] = (
                _flushed(predicted + k0 * innovation),
                _flushed(slopes[j] + k1 * innovation),
            )
    return log_determinant


@kernel
def _backward(steps: Floats, gains: Floats, white: Floats, solved: Floats, diagonal: Floats) -> None:
    """The disturbance smoother: u = v/F − K'·r is V⁻¹ times a column, and 1/F + K'·N·K the diagonal of V⁻¹."""
    r0, r1 = np.zeros(len(white)), np.zeros(len(white))
    n00 = n01 = n11 = 0.0
    for i in range(diagonal.size - 1, -1, -1):
        a, b, k0, k1, root = steps[i, 0], steps[i, 1], gains[i, 0], gains[i, 1], gains[i, 2]
        for j in range(len(white)):
            solved[j, i] = u = white[j, i] * root - k0 * r0[j] - k1 * r1[j]
            r0[j], r1[j] = _flushed(a * (r0[j] + u)), _flushed(b * (r0[j] + u) + r1[j])
        nk0, nk1 = n00 * k0 + n01 * k1, n01 * k0 + n11 * k1
        diagonal[i] = root * root + k0 * nk0 + k1 * nk1
        n00, n01 = n00 - 2 * nk0 + diagonal[i], n01 - nk1
        n00, n01, n11 = a * a * n00, a * (b * n00 + n01), b * b * n00 + 2 * b * n01 + n11
