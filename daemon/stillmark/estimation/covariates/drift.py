"""A bank of models of the drift, each of which filters the reading and every regressor alike.

The reading's innovations are regressed on the regressors'. That is generalised least squares,
β = (B'WB)⁻¹B'WL, with W applied by the augmented Kalman filter (Durbin and Koopman, section 6.2.3) and the
normal equations summed as readings come. Variances are in units of the noise's, and time in mean intervals.
"""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece
from stillmark.estimation.covariates.parameters import (
    DIFFUSE_LEVEL,
    DIFFUSE_SLOPE,
    DRIFT_MODELS,
    SLOPE_RESTART,
)
from stillmark.estimation.statespace import kalman
from stillmark.estimation.statespace.components import gauss_markov, trend_noise

LEVEL, SLOPE, TRANSIENT = range(3)
"""The states: a local linear trend, and an AR(1) term for movement that comes back."""
DESIGN = (1.0, 0.0, 1.0)


class Bank(NamedTuple):
    """The first axis is the model. The last of the columns is the reading, and the others are the regressors."""

    covariances: Floats
    states: Floats
    """(models, 3, columns)"""
    products: Floats
    """The lower triangle of the normal equations, row by row."""
    log_variances: Floats
    """Σ log F."""


def new_bank(columns: int) -> Bank:
    count = len(DRIFT_MODELS)
    return Bank(
        np.array([np.diag([DIFFUSE_LEVEL, DIFFUSE_SLOPE, variance]) for variance in DRIFT_MODELS[:, 2]]),
        np.zeros((count, 3, columns)),
        np.zeros((count, columns * (columns + 1) // 2)),
        np.zeros(count),
    )


@piece
def predict(bank: Bank, step: float, scratch: Floats) -> None:
    for m in range(len(DRIFT_MODELS)):
        q00, q01, q11 = trend_noise(step, DRIFT_MODELS[m, 0], DRIFT_MODELS[m, 1])
        kept, q22 = gauss_markov(step, DRIFT_MODELS[m, 3], DRIFT_MODELS[m, 2])
        t = ((1.0, step, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, kept))
        q = ((q00, q01, 0.0), (q01, q11, 0.0), (0.0, 0.0, q22))
        kalman.predict(bank.states[m], bank.covariances[m], t, q, scratch)


@piece
def update(bank: Bank, row: Floats, learning: bool, scratch: Floats) -> None:
    innovations, gain = scratch[0], scratch[1]
    for m in range(len(DRIFT_MODELS)):
        variance = kalman.update(bank.states[m], bank.covariances[m], DESIGN, 1.0, row, innovations, gain)
        if learning:
            bank.log_variances[m] += np.log(variance)
            for i in range(len(row)):
                line, weighted = bank.products[m, i * (i + 1) // 2 :], innovations[i] / variance
                for j in range(i + 1):
                    line[j] += weighted * innovations[j]


@piece
def restart(bank: Bank, variance: float) -> None:
    """An intervention: the level has moved by an unknown amount, and the slope may have changed."""
    for m in range(len(DRIFT_MODELS)):
        bank.covariances[m, LEVEL, LEVEL] += min(variance, DIFFUSE_LEVEL)
        bank.covariances[m, SLOPE, SLOPE] += SLOPE_RESTART
