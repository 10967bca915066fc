"""Fills the response's empty cells from the other columns and from its own neighbours."""

import numpy as np
import polars as pl

import stillmark
from stillmark.arrays import Ints
from stillmark.errors import InputError
from stillmark.estimation.statistics import usual_interval
from stillmark.fitting.outcome import Outcome
from stillmark.fitting.request import Request
from stillmark.fitting.terms import LINE, Table, Term, build_terms, numbers

_MOST_EPOCHS_A_ROW = 50


def fill_response(table: Table, request: Request) -> Outcome:
    response, axis = table.column(request.response), table.axis(request)
    if request.predictors:
        others = build_terms(table, request)[request.intercept :]
    else:
        others = [Term(column.name, numbers(column)) for column in table.other_numbers(request)]
    epochs = np.arange(len(response)) if axis is None else _epochs(axis, table.frame[LINE])
    grid = np.full((epochs.max() + 1, 1 + len(others)), np.nan)
    grid[epochs] = np.column_stack([numbers(response), *(term.values for term in others)])
    for name, column in zip([response.name, *(term.name for term in others)], grid.T, strict=True):
        if np.count_nonzero(~np.isnan(column)) < 2:
            raise InputError(f"column {name!r} has too few readings to learn from")
    filled = stillmark.fill_gaps(grid)
    helpers = ", ".join(repr(term.name) for term in others) or "no other column"
    return Outcome(
        response=response.name,
        method="EM gap filling",
        lines=table.frame[LINE].to_numpy(),
        axis=axis,
        observed=numbers(response),
        fitted=filled.values[epochs, 0],
        series={"sigma": filled.sigmas[epochs, 0]},
        notes=[f"inferred from neighbouring readings and from {helpers}"],
    )


def _epochs(axis: pl.Series, lines: pl.Series) -> Ints:
    """Each row's place on an even grid, on which a stretch with no rows is a gap too."""
    t = numbers(axis)
    if np.isnan(t).any():
        raise InputError(f"line {lines[int(np.argmax(np.isnan(t)))]} has no {axis.name!r}")
    order = np.argsort(t, kind="stable")
    steps = np.diff(t[order])
    if not steps.all():
        repeat = int(order[np.argmin(steps) + 1])
        raise InputError(f"line {lines[repeat]} repeats a time; filling gaps needs one row for each epoch")
    counts = np.maximum(np.rint(steps / usual_interval(t[order])), 1)
    if counts.sum() > _MOST_EPOCHS_A_ROW * len(t):
        late = int(order[np.argmax(counts) + 1])
        raise InputError(
            f"line {lines[late]} comes {counts.max():,.0f} usual steps after the row before; split the table there"
        )
    epochs = np.zeros(len(t), np.int64)
    epochs[order[1:]] = counts.cumsum()
    return epochs
