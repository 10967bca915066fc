"""Puts a problem's rows in time order, and results back in the caller's order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats, Ints
from stillmark.errors import InputError
from stillmark.estimation.problem import as_table, as_vector, linear_problem, row_weights


class OrderedRows(NamedTuple):
    """The complete rows."""

    design: Floats
    observed: Floats
    places: Floats
    """One column of times, rising, or two of plane coordinates."""
    weights: Floats
    order: Ints
    """The caller's index of each."""
    all_design: Floats
    all_observed: Floats
    all_places: Floats

    def spread(self, values: Floats, absent: float = np.nan) -> Floats:
        everywhere = np.full(len(self.all_observed), absent)
        everywhere[self.order] = values
        return everywhere

    def spread_smooth(self, values: Floats) -> Floats:
        """As `spread`, but an absent row within the record gets a value interpolated in time."""
        everywhere = self.spread(values)
        if self.places.shape[1] == 1 and (absent := np.isnan(everywhere)).any():
            times = self.all_places[absent, 0]
            everywhere[absent] = np.interp(times, self.places[:, 0], values, left=np.nan, right=np.nan)
        return everywhere


def ordered_rows(
    design: ArrayLike | None, observed: ArrayLike, t: Any, weights: ArrayLike | None
) -> OrderedRows:
    if design is None:
        design = np.empty((len(as_vector(observed, "the observations")), 0))
    problem, places = linear_problem(design, observed), as_table(_days_if_dates(t), "t")
    if len(places) != len(problem.used) or places.shape[1] not in (1, 2):
        raise InputError(
            f"t must hold a time, or two coordinates, for each of the {len(problem.used)} rows, "
            f"but its shape is {places.shape}"
        )
    problem, each = row_weights(problem._replace(used=problem.used & ~np.isnan(places).any(axis=1)), weights)
    used = np.flatnonzero(problem.used)
    rising = np.argsort(places[used, 0], kind="stable")
    order = used[rising]
    a, y = problem.design, problem.observed
    return OrderedRows(a[order], y[order], places[order], each[rising], order, a, y, places)


def _days_if_dates(t: Any) -> Any:
    try:
        values = np.asarray(t)
    except ValueError:
        return t
    if values.dtype.kind == "O" and values.ndim == 1 and len(values) and hasattr(values[0], "toordinal"):
        values = np.array([moment - values[0] for moment in values], dtype="timedelta64[us]")
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return values / np.timedelta64(1, "D") if values.dtype.kind == "m" else t
