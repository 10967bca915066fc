"""The base models: the ways in which a signal may move. Each has three states, x = (signal, rate, x₂).

    signal' = signal + rate·Δ + f₀·x₂ + noise        x₂ an acceleration:        f = (Δ²/2, Δ, 1)
    rate'   =          rate   + f₁·x₂ + noise        x₂ a Gauss-Markov wander:  f = (φ − 1, 0, φ)
    x₂'     =                   f₂·x₂ + noise                                   φ = exp(−Δ·decay)

Variances are in units of a reading's own, and time is in ticks, the channel's mean interval. So no unit is assumed.
Each family is a geometric grid over its memory: a filter's error changes little between neighbours on it.
"""

from typing import NamedTuple

import numpy as np


class Model(NamedTuple):
    prior: float
    """Its probability at the first reading, but for a common factor."""
    signal_noise: float = 0.0
    """Process noise: the variance that a tick adds to the signal."""
    rate_noise: float = 0.0
    x2_noise: float = 0.0
    """Likewise for an acceleration. For wander, its whole variance."""
    decay: float = 0.0
    """One over the wander's memory; 0 if x₂ is an acceleration."""
    alpha: float = 0.0
    """The exponent of Voight's law, acceleration ∝ rateᵅ; 0 for none."""


def _walk(variance: float) -> Model:
    return Model(0.01, signal_noise=variance)


def _wander(variance: float, memory: float, walk: float) -> Model:
    return Model(0.003, signal_noise=walk, x2_noise=variance, decay=1 / memory)


def _curve(memory: float, prior: float = 0.003, alpha: float = 0.0) -> Model:
    """A smooth path, which the filter follows by looking back about `memory` readings."""
    return Model(prior, rate_noise=1.5 * memory**-4, x2_noise=0.3 * memory**-6, alpha=alpha)


_STEADY = (
    Model(1.0),  # still
    Model(0.02, signal_noise=8e-4),  # a slow walk with no rate
    Model(0.1),  # a straight line
    *(_walk(variance) for variance in (8e-4, 0.01, 0.09, 1.0, 30.0)),
    _wander(0.6, 8, 0.006),
    _wander(1.5, 2, 0.003),
    _wander(12.0, 10, 0.0),
    _wander(6.0, 1.5, 0.001),
)
_ACCELERATING = (
    *(_curve(memory) for memory in (90, 24, 7, 2.3, 0.7)),
    _curve(600, 0.025, alpha=1),  # exponential: settling, or running away
    _curve(600, 0.025, alpha=2),  # logarithmic: afterslip, or a slope whose inverse rate falls to zero
)
MODELS = (*_STEADY, *_ACCELERATING, Model(0.0))
STILL, LINE, FIRST_ROUGH, FIRST_CURVE, LURCH = 0, 2, 4, len(_STEADY), len(MODELS) - 1
"""The models before LINE have no rate. Each has a twin, LINE places on, that differs only in having one.
The process noise of the last, LURCH, grows with its rate: see `lurches`."""
PRIOR, SIGNAL_NOISE, RATE_NOISE, X2_NOISE, DECAY, ALPHA = np.array(MODELS).T.copy()
ACCELERATES = np.array([model in _ACCELERATING for model in MODELS])
