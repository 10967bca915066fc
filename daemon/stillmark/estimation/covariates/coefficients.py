"""Solves the normal equations, choosing the model of the drift and the size of each term by marginal likelihood."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.estimation.covariates.drift import Bank
from stillmark.estimation.covariates.parameters import (
    DIFFUSE_PRIOR,
    FAMILY_WEIGHT,
    FIRST_PRIOR,
    LEAST_PRIOR,
    PRIOR_ROUNDS,
)
from stillmark.estimation.covariates.terms import FAMILY, LOAD, MEAN


class Solution(NamedTuple):
    model: int
    coefficients: Floats
    triangle: Floats
    """[R | z] of the equations and the priors, from which recursive least squares goes on."""
    variances: Floats
    priors: Floats
    """Of each term's effect over its range. Like the variances, they are in units of the noise's."""


def solve(bank: Bank, count: int, terms: Ints, scales: Floats, priors: Floats, reach: float) -> Solution:
    """Improve on `priors` by the fixed point of MacKay (1992). `reach` is the readings' range, squared.

    A term whose scale is 0 has never varied. Its coefficient is 0, and nothing about it grows with time.
    """
    columns = len(scales) + 1
    normal = np.empty((len(bank.products), columns, columns))
    below, across = np.tril_indices(columns)
    normal[:, below, across] = normal[:, across, below] = bank.products
    units = np.divide(1, scales, out=np.full(len(scales), 1e-80), where=scales > 0)
    freedom = max(count - 1, 1)
    # Huge means of opposite signs can mimic a noisy load's quick changes, at the cost of a wandering drift.
    most = np.where(terms[:, MEAN] > 0, max(reach, FIRST_PRIOR), DIFFUSE_PRIOR)

    matrices, sides = _with_prior(normal, units * np.sqrt(priors))
    explained = np.einsum("ki,ki->k", sides, np.linalg.solve(matrices, sides[:, :, None])[:, :, 0])
    deviance = freedom * np.log(_unexplained(normal[:, -1, -1], explained))
    model = int(np.argmin(deviance + np.linalg.slogdet(matrices).logabsdet + bank.log_variances))

    for left in range(PRIOR_ROUNDS, -1, -1):
        sigmas = units * np.sqrt(priors)
        matrix, side = _with_prior(normal[model], sigmas)
        covariance = np.linalg.inv(matrix)
        mean = np.linalg.solve(matrix, side)
        if left:
            noise = _unexplained(normal[model, -1, -1], side @ mean) / freedom
            resized = _resized(priors, priors * mean**2 / noise, 1 - covariance.diagonal(), terms[:, FAMILY])
            priors = np.where(
                terms[:, FAMILY] <= terms[:, LOAD].max(), DIFFUSE_PRIOR, np.minimum(resized, most)
            )
    root = np.linalg.cholesky(matrix).T
    triangle = np.column_stack([root / sigmas, root @ mean])
    return Solution(model, sigmas * mean, triangle, covariance.diagonal() * sigmas**2, priors)


def _with_prior(normal: Floats, sigmas: Floats) -> tuple[Floats, Floats]:
    """The equations for coefficients counted in their prior sigmas, which are never singular."""
    matrix = normal[..., :-1, :-1] * np.outer(sigmas, sigmas)
    return matrix * (1 + 1e-11 * np.eye(len(sigmas))) + np.eye(len(sigmas)), normal[..., -1, :-1] * sigmas


def _unexplained(total: Floats, explained: Floats) -> Floats:
    return np.maximum(total - explained, 1e-12 * total) + 1e-200


def _resized(priors: Floats, squares: Floats, determined: Floats, families: Ints) -> Floats:
    """v = Σβ²/Σγ, where γ is how far the data determine β. Sizes of which the data say nothing stay."""
    determined = np.maximum(determined, 0)
    shared = np.bincount(families, squares + 0.01 * priors) / (
        np.bincount(families, determined + 0.01) + 1e-300
    )
    return np.clip(
        (squares + FAMILY_WEIGHT * shared[families]) / (determined + FAMILY_WEIGHT),
        LEAST_PRIOR,
        DIFFUSE_PRIOR,
    )
