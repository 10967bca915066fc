"""Prepares a table of epochs by channels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Bools, Floats
from stillmark.errors import InputError
from stillmark.estimation.problem import as_table
from stillmark.estimation.statistics import robust_sigma

FEWEST_READINGS = 2
_SPIKE = 8.0
"""In standard deviations of the steps between a channel's readings."""


class Standardised(NamedTuple):
    values: Floats
    """The channels that vary, with mean 0 and standard deviation 1."""
    scales: Floats
    """Of those channels."""
    mean: Floats
    varies: Bools


def standardised(values: Floats) -> Standardised:
    highest = np.nanmax(values, axis=0)
    varies = highest > np.nanmin(values, axis=0)
    mean, scales = np.where(varies, np.nanmean(values, axis=0), highest), np.nanstd(values, axis=0)[varies]
    return Standardised(np.ascontiguousarray((values - mean)[:, varies] / scales), scales, mean, varies)


def checked_table(table: ArrayLike) -> Floats:
    values = as_table(table, "the table")
    if values.size == 0:
        raise InputError("the table is empty")
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    if counts.min() < FEWEST_READINGS:
        raise InputError(
            f"column {counts.argmin()} has too few readings ({counts.min()}) to learn from; leave it out"
        )
    return values


def without_spikes(values: Floats) -> Floats:
    """Blank each reading that leaps away from both its neighbours while no other channel does."""
    leaps = np.zeros(values.shape)
    for j, column in enumerate(values.T):
        seen = np.flatnonzero(~np.isnan(column))
        steps = np.diff(column[seen]) / np.sqrt(np.diff(seen))
        steps -= np.median(steps)
        if len(steps) >= 20 and (usual := robust_sigma(steps)) > 1e-9 * np.abs(steps).max():
            there, back = steps[:-1] / usual, steps[1:] / usual
            leaps[seen[1:-1], j] = np.where(there * back < 0, np.minimum(np.abs(there), np.abs(back)), 0)
    alone = np.count_nonzero(leaps > _SPIKE / 2, axis=1) == 1
    return np.where((leaps > _SPIKE) & alone[:, None], np.nan, values)


def clear_drifts(values: Floats) -> Floats:
    """Each channel's change in an epoch, where that is too steady for a random walk; otherwise 0."""
    drifts = np.zeros(values.shape[1])
    for j, column in enumerate(values.T):
        seen = np.flatnonzero(~np.isnan(column))
        change, span = column[seen[-1]] - column[seen[0]], seen[-1] - seen[0]
        wander = np.linalg.norm(np.diff(column[seen]) - change / span * np.diff(seen))
        # A few readings can line up by chance, so more is asked of them.
        if len(seen) > 2 and abs(change) > (5 + 100 / (len(seen) - 2) ** 2) * wander:
            drifts[j] = change / span
    return drifts
