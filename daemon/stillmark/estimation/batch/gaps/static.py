"""EM for rows that are independent draws from one normal distribution."""

import numpy as np

from stillmark.arrays import Floats
from stillmark.estimation.batch.gaps.table import Standardised

_MOST_ROUNDS = 200


def fill_static(standard: Standardised) -> tuple[Floats, Floats]:
    """The expected table and its variances."""
    table, missing = standard.values, np.isnan(standard.values)
    patterns, kinds, counts = np.unique(missing, axis=0, return_inverse=True, return_counts=True)
    groups = np.split(np.argsort(kinds.ravel()), np.cumsum(counts)[:-1])
    filled, variances = np.where(missing, 0.0, table), np.zeros(table.shape)
    mean, covariance = np.zeros(table.shape[1]), np.eye(table.shape[1])
    for _ in range(_MOST_ROUNDS):
        before, doubt = filled.copy(), 1e-9 * len(table) * np.eye(len(mean))
        for lost, rows in zip(patterns, groups, strict=True):
            # ŷ_m = μ_m + C_mo·C_oo⁻¹·(y_o − μ_o)
            cross = covariance[np.ix_(~lost, lost)]
            slopes = np.linalg.solve(covariance[np.ix_(~lost, ~lost)], cross)
            left = covariance[np.ix_(lost, lost)] - cross.T @ slopes
            filled[np.ix_(rows, lost)] = mean[lost] + (table[np.ix_(rows, ~lost)] - mean[~lost]) @ slopes
            variances[np.ix_(rows, lost)] = np.diag(left)
            doubt[np.ix_(lost, lost)] += len(rows) * left
        mean = filled.mean(axis=0)
        previous, covariance = covariance, ((filled - mean).T @ (filled - mean) + doubt) / len(table)
        if max(np.abs(filled - before).max(), np.abs(covariance - previous).max()) < 1e-5:
            break
    return filled, variances
