"""The ways in which a signal may move. Every model has three states: signal, rate and a third.

    signal' = signal + rate·Δ + f₀·third + noise        third = acceleration:  f = (Δ²/2, Δ, 1)
    rate'   =          rate   + f₁·third + noise        third = wander:        f = (φ − 1, 0, φ)
    third'  =                   f₂·third + noise                               φ = exp(−Δ·fade)

Wander is a part of the signal that keeps returning to zero, as a monument's does. Variances here are in
units of the reading's own, and time is in ticks, the channel's usual interval. So no unit is assumed.
"""

from typing import NamedTuple

import numpy as np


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


def _walk(drive: float) -> Model:
    return Model(0.01, signal_drive=drive)


def _wander(variance: float, memory: float, walk: float) -> Model:
    return Model(0.01, signal_drive=walk, third_drive=variance, fade=1 / memory)


def _curve(memory: float) -> Model:
    """A smooth path, which the filter follows by looking back about `memory` readings."""
    return Model(0.003, rate_drive=memory**-4, third_drive=0.3 * memory**-6)


_CURVES = [_curve(memory) for memory in (200, 60, 20, 8, 3.2, 1.3, 0.4)]
MODELS = (
    Model(1.0),  # still
    Model(0.1),  # a straight line
    *(_walk(drive) for drive in (5e-4, 8e-3, 0.09, 1.0, 30.0)),
    _wander(0.6, 8, 0.006),
    _wander(1.5, 2, 0.003),
    _wander(0.5, 20, 0.0),
    _wander(12.0, 10, 0.0),
    *_CURVES,
)
STILL, LINE = 0, 1
FIRST_CURVE = len(MODELS) - len(_CURVES)
PRIOR, SIGNAL_DRIVE, RATE_DRIVE, THIRD_DRIVE, FADE = np.array(MODELS).T.copy()
