"""Fills the holes in a table of channels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Bools, Floats
from stillmark.estimation.batch.gaps.state_space import GroupModel, learn_group, smooth
from stillmark.estimation.batch.gaps.static import fill_static
from stillmark.estimation.batch.gaps.table import (
    Standardised,
    checked_table,
    clear_drifts,
    standardised,
    without_spikes,
)
from stillmark.estimation.problem import choice

_FEW_EPOCHS_PER_CHANNEL = 3


@dataclass(frozen=True, eq=False)
class FilledTable:
    """`values`, `sigmas` and `inferred` have the shape of the input."""

    values: Floats
    """The readings, untouched, and an estimate in each gap."""
    sigmas: Floats
    """How far the lost reading may lie from the estimate, its noise included. Zero for a reading."""
    inferred: Bools
    model: GroupModel | None
    """What the state-space method learned, of the channels less their drifts."""
    drifts: Floats
    """For each channel, the steady change in an epoch that was taken out first, or 0."""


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
    values = checked_table(table)
    missing, model, drifts = np.isnan(values), None, np.zeros(values.shape[1])
    if choice(method, ("state-space", "static"), "way to fill gaps") == "static":
        estimates, variances = _from_varying(values, fill_static)
    else:
        drifts = clear_drifts(without_spikes(values))
        lines = np.outer(np.arange(len(values)), drifts)
        model = learn_group(values - lines)
        if len(values) <= _FEW_EPOCHS_PER_CHANNEL * values.shape[1]:
            model = _shrunk(model, len(values) - 1)
        estimates, variances = _from_varying(without_spikes(values - lines), partial(_smoothed, model))
        estimates += lines
    shape = np.shape(table)
    return FilledTable(
        values=np.where(missing, estimates, values).reshape(shape),
        sigmas=np.where(missing, np.sqrt(np.maximum(variances, 0)), 0.0).reshape(shape),
        inferred=missing.reshape(shape),
        model=model,
        drifts=drifts,
    )


def _shrunk(model: GroupModel, steps: int) -> GroupModel:
    """Few steps show correlations by chance. Take off the share that their sampling variance explains."""
    q = model.step_covariance
    scales = np.outer(np.sqrt(q.diagonal()), np.sqrt(q.diagonal()))
    pairs = np.triu(scales, 1) > 0
    squares = (q[pairs] / scales[pairs]) ** 2
    chance = np.sum((1 - squares) ** 2) / steps
    share = chance / squares.sum() if chance < squares.sum() else 1.0
    return replace(model, step_covariance=(1 - share) * q + share * np.diag(q.diagonal()))


def _from_varying(
    values: Floats, fill: Callable[[Standardised], tuple[Floats, Floats]]
) -> tuple[Floats, Floats]:
    """Estimates and their variances. A channel that never varies keeps its one value."""
    table = standardised(values)
    estimates, variances = np.tile(table.mean, (len(values), 1)), np.zeros(values.shape)
    if table.varies.any() and np.isnan(values).any():
        expected, doubt = fill(table)
        estimates[:, table.varies] += table.scales * expected
        variances[:, table.varies] = table.scales**2 * doubt
    return estimates, variances


def _smoothed(model: GroupModel, table: Standardised) -> tuple[Floats, Floats]:
    varies, scales = table.varies, table.scales
    q = np.ascontiguousarray(model.step_covariance[np.ix_(varies, varies)] / np.outer(scales, scales))
    noise = model.noise_variances[varies] / scales**2
    seen = smooth(GroupModel(np.zeros(len(scales)), model.persistence, q, noise), table.values)
    return seen.states, seen.variances + noise
