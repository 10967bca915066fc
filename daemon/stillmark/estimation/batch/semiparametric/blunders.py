"""The robust weights of a semiparametric fit."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillmark.arrays import Bools, Floats
from stillmark.errors import InputError
from stillmark.estimation.batch.noise import GATE, clean_scatter
from stillmark.estimation.batch.robust.fit import robust_fit
from stillmark.estimation.batch.semiparametric.rows import OrderedRows
from stillmark.estimation.batch.semiparametric.thin_plate import nearest_points
from stillmark.estimation.weights import WeightFunction, robust_weights

LEAST_WEIGHT = 1e-8
_SHORTEST_MOVEMENT = 4
_NEIGHBOURS = 5
"""On each side of a row, for the running median."""


def first_fit(rows: OrderedRows) -> Floats:
    """Rough fitted values that blunders cannot reach: a robust linear fit, and local medians of the rest."""
    trends = rows.places - rows.places.mean(axis=0)
    for extra in (
        np.column_stack([np.ones(len(trends)), trends]),
        np.ones((len(trends), 1)),
        trends,
        trends[:, :0],
    ):
        try:
            linear = robust_fit(
                np.column_stack([rows.design, extra]), rows.observed, weights=rows.weights
            ).fitted
            break
        except InputError:  # the design holds that term already
            linear = np.full(len(trends), np.median(rows.observed))
    if rows.places.shape[1] > 1:
        nearest = nearest_points(rows.places, 2 * _NEIGHBOURS)
        return linear + np.median((rows.observed - linear)[nearest], axis=1)
    # Each row is left out of its own median, or its residual would too often be exactly zero.
    padded = np.pad(rows.observed - linear, _NEIGHBOURS, mode="reflect")
    windows = np.delete(sliding_window_view(padded, 2 * _NEIGHBOURS + 1), _NEIGHBOURS, axis=1)
    return linear + np.median(windows, axis=1)


class Weighting(NamedTuple):
    weights: Floats
    """From 1 down to LEAST_WEIGHT."""
    observed: Floats
    """With each rejected value replaced by its fitted one, so that its size no longer matters."""
    effective_rows: float
    """How many rows' worth of noise the weights leave. Counting all would make the noise seem less."""


def reweigh(
    function: WeightFunction,
    observed: Floats,
    fitted: Floats,
    standard: Floats,
    floor: float,
    moving: Bools | None,
) -> Weighting:
    """`standard` holds residuals of equal variance.

    For a series, `moving` marks the rows that show real movement. They keep full weight, and more are marked.
    """
    sizes = standard / max(clean_scatter(standard, 0, floor)[0], floor)
    if moving is not None:
        _mark_movement(sizes, moving)
        sizes[moving] = 1
    # L1's weights have no upper limit, and would pin the smooth term to single rows.
    weights = np.minimum(robust_weights(function, sizes), 1)
    kept = weights > LEAST_WEIGHT
    count = np.clip(weights[kept] @ sizes[kept] ** 2, weights.sum() / 2, len(weights))
    return Weighting(np.maximum(weights, LEAST_WEIGHT), np.where(kept, observed, fitted), float(count))


def _mark_movement(sizes: Floats, moving: Bools) -> None:
    """Blunders leap away from the fit. A run of misses that builds up gradually is the structure moving."""
    sides = np.sign(sizes) * (np.abs(sizes) > GATE)
    edges = np.flatnonzero(np.diff(sides, prepend=0, append=0))
    runs = np.flatnonzero((np.diff(edges) >= _SHORTEST_MOVEMENT) & (sides[edges[:-1]] != 0))
    for first, end in zip(edges[runs], edges[runs + 1], strict=True):
        growth = np.log(np.abs(sizes[first:end]))
        steps, rise = np.abs(np.diff(growth)), growth.max() - min(growth[0], growth[-1])
        gradual = rise > np.log(2) and steps.max() < min(0.75 * rise, np.log(8))
        # Beside a sharp movement the fit overshoots, and leaves a lesser run of its own making.
        around = slice(max(first - 2 * _NEIGHBOURS, 0), end + 2 * _NEIGHBOURS)
        if gradual or np.abs(sizes[first:end]).max() < np.abs(sizes[around][moving[around]]).max(initial=0):
            moving[first:end] = True
