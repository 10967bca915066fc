"""Checks a table of epochs by channels."""

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.problem import as_table

FEWEST_READINGS = 2


def checked_table(table: ArrayLike) -> Floats:
    values = as_table(table, "the table")
    if values.size == 0:
        raise InputError("the table is empty")
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    if counts.min() < FEWEST_READINGS:
        raise InputError(
            f"column {counts.argmin()} has too few readings ({counts.min()}) to learn how it moves; leave it out"
        )
    return values
