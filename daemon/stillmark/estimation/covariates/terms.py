"""The regressors: powers and moving means of each load, products of two loads, and the seasons."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import piece
from stillmark.estimation.covariates.loads import AS_READ, CLEANED, lapse_error, value_error
from stillmark.estimation.covariates.parameters import INTERACTING, MEAN_SPANS, MEANS, POLYNOMIAL_MARGIN

LOAD, MEAN, POWER, TIMES_LOAD, FAMILY = range(5)
"""A term is (a load's value or its MEANth mean)^POWER, times another load's value. −1 is no load.

A term with no load is the harmonic of the year with POWER cycles: the sine if MEAN is 0, or else the cosine.
The terms of a family share the size that is expected of their coefficients.
"""
_YEAR = 365.25 * 86_400e6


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
    automatic = [j for j, load in enumerate(loads) if load.means is None][:INTERACTING]
    for j, other in permutations(automatic, 2):
        families.append([(j, k, 1, other) for k in (0, 1, 3, 5, 7) if k or j < other])
    if preset or automatic:
        families.append([(-1, phase, cycles, -1) for cycles in (1, 2) for phase in (0, 1)])
    return np.array([(*term, f) for f, family in enumerate(families) for term in family], np.int64)


def term_scales(terms: Ints, loads: Rows, span: float, *, preset: bool) -> Floats:
    """The size of each term, or 0 for one so slow that `span` cannot yet tell it from the drift."""
    widths = np.append(loads["scale"], 1.0)
    means = MEAN_SPANS * loads["time_constants"][terms[:, LOAD], terms[:, MEAN]]
    needed = np.where(terms[:, LOAD] >= 0, means, 0.0 if preset else 2 * _YEAR)
    return widths[terms[:, LOAD]] ** terms[:, POWER] * widths[terms[:, TIMES_LOAD]] * (span >= needed)


@piece
def _power(value: float, power: int, low: float, high: float) -> float:
    """Well outside the range learned from it goes on along its tangent, since a polynomial soon runs wild."""
    margin = POLYNOMIAL_MARGIN * (high - low)
    inside, lower_power = min(max(value, low - margin), high + margin) if low <= high else value, 1.0
    for _ in range(power - 1):
        lower_power *= inside
    return lower_power * (inside + power * (value - inside))


@piece
def fill_regressors(row: Floats, terms: Ints, loads: Rows, time: float, as_read: int) -> None:
    """From the cleaned memories, except for the load numbered `as_read`."""
    for i in range(len(terms)):
        j, other = terms[i, LOAD], terms[i, TIMES_LOAD]
        if j < 0:
            row[i] = np.sin(2 * np.pi * (terms[i, POWER] * time / _YEAR + terms[i, MEAN] / 4))
            continue
        load, power = loads[j], terms[i, POWER]
        value = load["memory"][AS_READ if j == as_read else CLEANED, terms[i, MEAN]]
        row[i] = value if power == 1 else _power(value, power, load["low"], load["high"])
        if other >= 0:
            row[i] *= loads[other]["memory"][AS_READ if other == as_read else CLEANED, 0]


@piece
def effect_errors(
    terms: Ints, loads: Rows, coefficients: Floats, variances: Floats, noise: float, time: float
) -> tuple[float, float, float]:
    """Variances of the effect: for want of the covariates' readings, from doubts of the latest, and as usual."""
    lost, doubted, usual = 0.0, 0.0, 0.0
    for j in range(len(loads)):
        # The means of one load lack the same readings, so their errors add before they are squared.
        load, error, gain, lasting = loads[j], 0.0, 0.0, 0.0
        for i in range(len(terms)):
            if terms[i, LOAD] == j and terms[i, POWER] == 1 and terms[i, TIMES_LOAD] < 0:
                k = terms[i, MEAN]
                lasting += coefficients[i]
                error += coefficients[i] * lapse_error(load, k, time)
                gain += coefficients[i] * (
                    min(load["interval"] / load["time_constants"][k], 0.5) if k else 1.0
                )
        # An effect that is not yet known may be large.
        lost += error * error
        doubted += (gain * gain + variances[j] * noise) * value_error(load, time) ** 2
        usual += max(gain * gain, lasting * lasting) * (
            load["noise"] ** 2 + load["stride"] ** 2 * load["usual_age"] / load["interval"]
        )
    return lost, doubted, usual
