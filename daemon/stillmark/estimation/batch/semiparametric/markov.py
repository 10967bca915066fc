"""Penalties on series, in O(n): each is a signal with a state of (value, slope), run through a Kalman filter.

The banded normal equations are O(n) too, but their condition grows as the fourth power of the number of
rows that the smoother spans. The filter stays accurate at a million rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import inlined, kernel
from stillmark.estimation.batch.semiparametric.signal import Whitened
from stillmark.estimation.statespace.components import gauss_markov, trend_noise
from stillmark.estimation.statespace.kalman import predict, smooth_predict, smooth_update, update
from stillmark.estimation.statistics import usual_interval

_VALUE = (1.0, 0.0)
"""The design: a row reads the signal's value."""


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
    steps = np.column_stack([np.ones(len(t)), h, *trend_noise(h, 0.0, 1.0)])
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
    variance, time_constant = 1 / (1 - correlation**2), -usual_interval(t) / math.log(correlation)
    steps = _without_slope(*gauss_markov(np.diff(t, prepend=-np.inf), time_constant, variance))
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


@inlined
def _flush(x: Floats) -> None:
    """Arithmetic on numbers that have decayed below 1e-308 is a hundred times slower."""
    for i in range(2):
        for k in range(x.shape[1]):
            x[i, k] = x[i, k] if abs(x[i, k]) > 1e-150 else 0.0


@kernel
def _forward(
    steps: Floats, variances: Floats, scale: float, columns: Floats, white: Floats, gains: Floats
) -> float:
    """Fill the standardised innovations, and for each row the gain and F. Returns Σ log F."""
    count, log_determinant = len(columns), 0.0
    x, p, v, scratch = np.zeros((2, count)), np.zeros((2, 2)), np.empty(count), np.empty((2, count + 2))
    for i in range(variances.size):
        q00, q01, q11 = scale * steps[i, 2], scale * steps[i, 3], scale * steps[i, 4]
        predict(x, p, ((steps[i, 0], steps[i, 1]), (0.0, 1.0)), ((q00, q01), (q01, q11)), scratch)
        gains[i, 2] = update(x, p, _VALUE, variances[i], columns[:, i], v, gains[i])
        log_determinant += math.log(gains[i, 2])
        root = 1 / math.sqrt(gains[i, 2])
        for k in range(count):
            white[k, i] = v[k] * root
        _flush(x)
    return log_determinant


@kernel
def _backward(steps: Floats, gains: Floats, white: Floats, solved: Floats, diagonal: Floats) -> None:
    """The smoother's u is V⁻¹ times a column, and its D the diagonal of V⁻¹."""
    count = len(white)
    r, n, v, scratch = np.zeros((2, count)), np.zeros((2, 2)), np.empty(count), np.empty((2, count + 2))
    for i in range(diagonal.size - 1, -1, -1):
        root = math.sqrt(gains[i, 2])
        for k in range(count):
            v[k] = white[k, i] * root
        diagonal[i] = smooth_update(r, n, _VALUE, gains[i, 2], v, gains[i], scratch)
        for k in range(count):
            solved[k, i] = v[k]
        smooth_predict(r, n, ((steps[i, 0], steps[i, 1]), (0.0, 1.0)), scratch)
        _flush(r)
