"""Fills the holes in a table of channels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Bools, Floats
from stillmark.estimation.gaps.state_space import GroupModel, learn_group, smooth
from stillmark.estimation.gaps.static import fill_static
from stillmark.estimation.gaps.table import checked_table
from stillmark.estimation.problem import choice


@dataclass(frozen=True, eq=False)
class FilledTable:
    """All arrays have the shape of the input."""

    values: Floats
    """The readings, untouched, and an estimate in each gap."""
    sigmas: Floats
    """How far the lost reading may lie from the estimate, its noise included. Zero for a reading."""
    inferred: Bools
    model: GroupModel | None
    """What the state-space method learned."""


def fill_gaps(table: ArrayLike, /, *, method: str = "state-space") -> FilledTable:
    """Estimate missing readings from each channel's neighbours in time and from the other channels.

    Args:
        table: Evenly spaced epochs in rows, channels of any units in columns, NaN where a reading is missing.
        method: `state-space`, or `static` for rows that have no order.

    >>> a = np.sin(np.arange(200) / 5)
    >>> b = 50 + 10 * a
    >>> b[100:130] = np.nan
    >>> filled = fill_gaps(np.column_stack([a, b]))
    >>> bool(np.abs(filled.values[:, 1] - (50 + 10 * a)).max() < 0.1), int(filled.inferred.sum())
    (True, 30)
    """
    method, values = choice(method, ("state-space", "static"), "way to fill gaps"), checked_table(table)
    missing, model = np.isnan(values), None
    # A channel that never varies keeps its one value.
    estimates, variances = np.tile(np.nanmax(values, axis=0), (len(values), 1)), np.zeros(values.shape)
    varies = estimates[0] > np.nanmin(values, axis=0)
    if method == "state-space":
        model = learn_group(values)
    if varies.any() and missing.any():
        mean, scales = np.nanmean(values[:, varies], axis=0), np.nanstd(values[:, varies], axis=0)
        standard = np.ascontiguousarray((values[:, varies] - mean) / scales)
        expected, doubt = (
            fill_static(standard) if model is None else _smoothed(model, varies, scales, standard)
        )
        estimates[:, varies], variances[:, varies] = mean + scales * expected, scales**2 * doubt
    shape = np.shape(table)
    return FilledTable(
        values=np.where(missing, estimates, values).reshape(shape),
        sigmas=np.where(missing, np.sqrt(np.maximum(variances, 0)), 0.0).reshape(shape),
        inferred=missing.reshape(shape),
        model=model,
    )


def _smoothed(model: GroupModel, varies: Bools, scales: Floats, standard: Floats) -> tuple[Floats, Floats]:
    q = np.ascontiguousarray(model.step_covariance[np.ix_(varies, varies)] / np.outer(scales, scales))
    noise = model.noise_variances[varies] / scales**2
    seen = smooth(GroupModel(np.zeros(len(scales)), model.persistence, q, noise), standard)
    return seen.states, seen.variances + noise
