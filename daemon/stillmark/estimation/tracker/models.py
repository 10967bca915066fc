"""The ways in which a signal may move. Every model has three states: signal, rate and a third.

    signal' = signal + rate·Δ + f₀·third + noise        third = acceleration:  f = (Δ²/2, Δ, 1)
    rate'   =          rate   + f₁·third + noise        third = wander:        f = (φ − 1, 0, φ)
    third'  =                   f₂·third + noise                               φ = exp(−Δ·fade)

Wander is a part of the signal that keeps returning to zero, as a monument's does. Variances here are in
units of the reading's own, and time is in ticks, the channel's usual interval. So no unit is assumed.
"""

from typing import NamedTuple

import numpy as np

PRECISION = 1e-13
"""Noise below this share of the signal is the arithmetic's own."""


class Model(NamedTuple):
    prior: float
    """Its weight at the first reading."""
    signal_drive: float = 0.0
    """The variance that a tick adds to the signal."""
    rate_drive: float = 0.0
    third_drive: float = 0.0
    """Likewise for an acceleration. For wander, its whole variance."""
    fade: float = 0.0
    """One over the wander's memory; 0 if the third state is an acceleration."""
    alpha: float = 0.0
    """The exponent of the creep law, acceleration ∝ rateᵅ; 0 for none."""


def _walk(drive: float) -> Model:
    return Model(0.01, signal_drive=drive)


def _wander(variance: float, memory: float, walk: float) -> Model:
    return Model(0.003, signal_drive=walk, third_drive=variance, fade=1 / memory)


def _curve(memory: float, prior: float = 0.003, alpha: float = 0.0) -> Model:
    """A smooth path, which the filter follows by looking back about `memory` readings."""
    return Model(prior, rate_drive=1.5 * memory**-4, third_drive=0.3 * memory**-6, alpha=alpha)


_STEADY = (
    Model(1.0),  # still
    Model(0.02, signal_drive=8e-4),  # a slow walk with no rate
    Model(0.1),  # a straight line
    *(_walk(drive) for drive in (8e-4, 0.01, 0.09, 1.0, 30.0)),
    _wander(0.6, 8, 0.006),
    _wander(1.5, 2, 0.003),
    _wander(12.0, 10, 0.0),
)
_ACCELERATING = (
    *(_curve(memory) for memory in (90, 24, 7, 2.3, 0.7)),
    _curve(600, 0.025, alpha=1),  # exponential: settling, or running away
    _curve(600, 0.025, alpha=2),  # logarithmic: afterslip, or a slope whose inverse rate falls to zero
)
MODELS = _STEADY + _ACCELERATING
STILL, LINE, FIRST_ROUGH, FIRST_CURVE = 0, 2, 4, len(_STEADY)
"""The models before LINE have no rate. Each has a twin, LINE places on, that differs only in having one."""
PRIOR, SIGNAL_DRIVE, RATE_DRIVE, THIRD_DRIVE, FADE, ALPHA = np.array(MODELS).T.copy()
