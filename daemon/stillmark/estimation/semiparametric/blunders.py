"""The robust weights of a semiparametric fit."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.noise import clean_scatter
from stillmark.estimation.robust.fit import robust_fit
from stillmark.estimation.semiparametric.rows import OrderedRows
from stillmark.estimation.weights import WeightFunction, robust_weights

LEAST_TRUST = 1e-8
_NEIGHBOURS = 5
"""On each side of a row, for the running median."""


def first_fit(rows: OrderedRows) -> Floats:
    """Rough fitted values that blunders cannot reach: a robust linear fit, and a running median of the rest."""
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
        return linear
    # Each row is left out of its own median, or its residual would too often be exactly zero.
    padded = np.pad(rows.observed - linear, _NEIGHBOURS, mode="reflect")
    windows = np.delete(sliding_window_view(padded, 2 * _NEIGHBOURS + 1), _NEIGHBOURS, axis=1)
    return linear + np.median(windows, axis=1)


class Trust(NamedTuple):
    weights: Floats
    """From 1 down to LEAST_TRUST."""
    observed: Floats
    """With each rejected value replaced by its fitted one, so that its size no longer matters."""
    count: float
    """How many rows' worth of noise the weights leave. Counting all would make the noise seem less."""


def reweigh(
    function: WeightFunction, observed: Floats, fitted: Floats, standard: Floats, floor: float
) -> Trust:
    """`standard` holds residuals of equal variance."""
    sizes = standard / max(clean_scatter(standard, 0, floor)[0], floor)
    # L1's weights have no upper limit, and would pin the smooth term to single rows.
    weights = np.minimum(robust_weights(function, sizes), 1)
    trusted = weights > LEAST_TRUST
    count = np.clip(weights[trusted] @ sizes[trusted] ** 2, weights.sum() / 2, len(weights))
    return Trust(np.maximum(weights, LEAST_TRUST), np.where(trusted, observed, fitted), float(count))
