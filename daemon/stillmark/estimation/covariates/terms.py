"""The regressors: powers and moving means of each load, products of two loads, and the seasons."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import piece
from stillmark.estimation.covariates.loads import (
    AS_READ,
    CLEANED,
    HIGH,
    LEARNED,
    LOW,
    MEANS,
    SCALE,
    TIME_CONSTANTS,
)

LOAD, MEAN, POWER, TIMES_LOAD, FAMILY = range(5)
"""A term is (a load's value or its MEANth mean)^POWER, times another load's value. −1 is no load.

A term with no load is the harmonic of the year with POWER cycles: the sine if MEAN is 0, or else the cosine.
The terms of a family share the size that is expected of their coefficients.
"""
_YEAR = 365.25 * 86_400e6
_MARGIN = 0.1
_SPANS = 3.0
"""A mean joins the model once the record is this many of its time constants long."""
_INTERACTING = 3
"""Products are formed among this many automatic loads, since their number grows as the square."""


class LoadTerms(NamedTuple):
    powers: int = 4
    means: list[float] | None = None
    """Time constants in microseconds; None for the automatic ones."""


def list_terms(loads: Sequence[LoadTerms], *, preset: bool) -> Ints:
    """One row for each term. The first rows are the loads' plain values, in order."""
    families = [[(j, 0, 1, -1)] for j in range(len(loads))]
    for j, (powers, means) in enumerate(loads):
        families.append([(j, 0, power, -1) for power in range(2, powers + 1)])
        families.append([(j, 1 + k, 1, -1) for k in range(MEANS if means is None else len(means))])
    automatic = [j for j, load in enumerate(loads) if load.means is None][:_INTERACTING]
    for j, other in permutations(automatic, 2):
        families.append([(j, k, 1, other) for k in (0, 1, 3, 5, 7) if k or j < other])
    if preset or automatic:
        families.append([(-1, phase, cycles, -1) for cycles in (1, 2) for phase in (0, 1)])
    return np.array([(*term, f) for f, family in enumerate(families) for term in family], np.int64)


def term_scales(terms: Ints, loads: Floats, span: float, *, preset: bool) -> Floats:
    """The size of each term, or 0 for one so slow that `span` cannot yet tell it from the drift."""
    widths = np.append(loads[:, LEARNED, SCALE], 1.0)
    means = _SPANS * loads[terms[:, LOAD], TIME_CONSTANTS, terms[:, MEAN]]
    needed = np.where(terms[:, LOAD] >= 0, means, 0.0 if preset else 2 * _YEAR)
    return widths[terms[:, LOAD]] ** terms[:, POWER] * widths[terms[:, TIMES_LOAD]] * (span >= needed)


@piece
def _power(value: float, power: int, low: float, high: float) -> float:
    """Well outside the range learned from it goes on along its tangent, since a polynomial soon runs wild."""
    margin = _MARGIN * (high - low)
    inside, lower_power = min(max(value, low - margin), high + margin) if low <= high else value, 1.0
    for _ in range(power - 1):
        lower_power *= inside
    return lower_power * (inside + power * (value - inside))


@piece
def fill_regressors(row: Floats, terms: Ints, loads: Floats, time: float, as_read: int) -> None:
    """From the cleaned memories, except for the load numbered `as_read`."""
    for i in range(len(terms)):
        j, other = terms[i, LOAD], terms[i, TIMES_LOAD]
        if j < 0:
            row[i] = np.sin(2 * np.pi * (terms[i, POWER] * time / _YEAR + terms[i, MEAN] / 4))
            continue
        value, power = loads[j, AS_READ if j == as_read else CLEANED, terms[i, MEAN]], terms[i, POWER]
        row[i] = (
            value if power == 1 else _power(value, power, loads[j, LEARNED, LOW], loads[j, LEARNED, HIGH])
        )
        if other >= 0:
            row[i] *= loads[other, AS_READ if other == as_read else CLEANED, 0]
