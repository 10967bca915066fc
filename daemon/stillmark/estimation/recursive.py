"""Recursive least squares in square-root information form."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.compiled import kernel, piece
from stillmark.errors import InputError
from stillmark.estimation.problem import as_numbers, linear_problem, one_each

_FLOOR = 0.01
"""Forgetting stops where a direction's sigma has grown to 1/_FLOOR times its best."""
_SQUARES, _WEIGHT, _COUNT = range(3)


class RecursiveLeastSquares:
    """Least squares that takes one row at a time, in constant time and memory.

    The state is the triangle [R | z] of the rows so far, updated by Givens rotations. It needs no starting
    guess, and without forgetting it equals the batch solution. With forgetting, a row k readings old has
    the weight `forgetting`ᵏ. What new rows no longer tell is forgotten only down to a floor, so a regressor
    that stands still cannot wind the covariance up.

    >>> rls = RecursiveLeastSquares(2)
    >>> for t, value in enumerate([1.0, 3.0, 5.0]):
    ...     _ = rls.update([1, t], value)
    >>> rls.coefficients.round(9).tolist(), round(rls.predict([1, 10]), 9)
    ([1.0, 2.0], 21.0)
    """

    def __init__(self, n_parameters: int, *, forgetting: float = 1.0) -> None:
        if not isinstance(n_parameters, int | np.integer) or n_parameters < 1:
            raise InputError(f"n_parameters must be a whole number from 1 up, not {n_parameters!r}")
        if not 0 < forgetting <= 1:
            raise InputError(f"forgetting must be above 0 and at most 1, not {forgetting}")
        self.n_parameters, self.forgetting = int(n_parameters), float(forgetting)
        self._state = self._triangle, _, self._solution, self._totals = new_state(self.n_parameters)

    def update(self, row: ArrayLike, value: float, weight: float = 1.0) -> float:
        """Take in one observation, and return it less its prediction. A row with a NaN counts as absent."""
        try:
            regressors, value = np.array(row, dtype=np.float64).reshape(self.n_parameters), float(value)
        except (TypeError, ValueError):
            regressors, value = self._regressors(row), float(one_each(value, 1, "the value")[0])
        error = add_row(regressors, value, float(weight), self.forgetting, *self._state)
        if error == math.inf:
            raise InputError("the row and the value must be finite, and the weight finite and not negative")
        return error

    def update_many(self, rows: ArrayLike, values: ArrayLike, weights: ArrayLike = 1.0) -> Floats:
        """As `update` on each row in turn. Bad input changes nothing."""
        design, observed, _ = linear_problem(rows, values)
        each, errors = one_each(weights, len(observed), "the weights").copy(), observed.copy()
        if design.shape[1] != self.n_parameters:
            raise InputError(f"each row must hold {self.n_parameters} numbers, not {design.shape[1]}")
        if (each < 0).any():
            raise InputError("weights cannot be negative")
        _update_many(np.array(design, order="C"), errors, each, self.forgetting, *self._state)
        return errors

    def predict(self, row: ArrayLike) -> float:
        return float(self._regressors(row) @ self._solution)

    @property
    def coefficients(self) -> Floats:
        """One that the rows do not determine yet is 0."""
        return self._solution.copy()

    @property
    def count(self) -> int:
        """The rows taken in."""
        return int(self._totals[_COUNT])

    @property
    def sigma0(self) -> float:
        """The standard deviation of an observation of weight 1. NaN until a row is spare to tell it."""
        squares, weight = self._totals[_SQUARES], self._totals[_WEIGHT]
        return math.sqrt(squares / weight) if weight > 0 else math.nan

    @property
    def covariance(self) -> Floats:
        """sigma0²·(A'WA)⁻¹, with the forgetting in W. Infinite until the rows determine every coefficient."""
        if not self._triangle.diagonal().all():
            return np.full((self.n_parameters, self.n_parameters), np.inf)
        root = self.sigma0 * np.linalg.inv(self._triangle[:, :-1])
        return root @ root.T

    @property
    def sigmas(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def save(self) -> dict[str, Floats]:
        """The state as named arrays, fit for `numpy.savez`."""
        arrays = (np.array([1.0, self.forgetting]), *self._state)
        return {name: array.copy() for name, array in zip(_SAVED, arrays, strict=True)}

    @classmethod
    def restore(cls, saved: Mapping[str, Floats]) -> "RecursiveLeastSquares":
        if set(saved) != set(_SAVED) or saved["version_and_forgetting"][0] != 1:
            raise InputError("these arrays were not saved by this version of RecursiveLeastSquares")
        restored = cls(len(saved["solution"]), forgetting=saved["version_and_forgetting"][1])
        for name, array in zip(_SAVED[1:], restored._state, strict=True):
            array[:] = saved[name]
        return restored

    def _regressors(self, row: ArrayLike) -> Floats:
        regressors = as_numbers(row, "the row").flatten()
        if len(regressors) != self.n_parameters:
            raise InputError(f"the row must hold {self.n_parameters} numbers, not {len(regressors)}")
        return regressors


_SAVED = ("version_and_forgetting", "triangle", "floors", "solution", "totals")


def new_state(size: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The last four arguments of `add_row`, before any row."""
    return np.zeros((size, size + 1)), np.zeros(size), np.zeros(size), np.zeros(3)


@piece
def leverage(r: Floats, row: Floats, scratch: Floats) -> float:
    """row·(A'WA)⁻¹·row: the variance of a prediction, over that of an observation of weight 1."""
    for j in range(len(r)):
        scratch[j] = row[j]
    total = 0.0
    for j in range(len(r)):
        solved = scratch[j] / r[j, j]
        total += solved * solved
        for k in range(j + 1, len(r)):
            scratch[k] -= solved * r[j, k]
    return total


@kernel
def add_row(
    row: Floats,
    value: float,
    weight: float,
    forgetting: float,
    r: Floats,
    floors: Floats,
    x: Floats,
    totals: Floats,
) -> float:
    """Returns the prediction error: NaN for an absent row, and infinity for a refused one. Overwrites `row`."""
    p, error, finite = x.size, value, not (math.isinf(value) or math.isinf(weight) or weight < 0)
    for j in range(p):
        error -= row[j] * x[j]
        finite = finite and not math.isinf(row[j])
    if not finite:
        return math.inf
    if math.isnan(error) or not weight > 0:
        return error

    if forgetting < 1:
        _forget(r, floors, math.sqrt(forgetting))
    # The rotations are applied to the unweighted row; `root` carries its weight.
    root, kept = math.sqrt(weight), 1.0
    for j in range(p):
        if r[j, j] == 0 and abs(row[j]) * root <= 1e-13 * _largest_above(r, j):
            continue  # only rounding is left of this regressor
        length = math.hypot(r[j, j], root * row[j])
        c, s = r[j, j] / length, root * row[j] / length
        if s * s >= 0.3 * (1 - forgetting):
            # The floor starts low and at most doubles, so that one wild row cannot raise it out of reach.
            floors[j] = max(floors[j], min(_FLOOR * length, 2 * floors[j] if floors[j] else 1e-8 * length))
        r[j, j], kept = length, kept * c * c
        for k in range(j + 1, p):
            r[j, k], row[k] = c * r[j, k] + s * root * row[k], c * row[k] - s * r[j, k] / root
        r[j, p], value = c * r[j, p] + s * root * value, c * value - s * r[j, p] / root
    totals[_SQUARES] = forgetting * totals[_SQUARES] + weight * value * value
    totals[_WEIGHT] = forgetting * totals[_WEIGHT] + (kept > 0)
    totals[_COUNT] += 1

    for j in range(p - 1, -1, -1):
        total = r[j, p]
        for k in range(j + 1, p):
            total -= r[j, k] * x[k]
        x[j] = total / r[j, j] if r[j, j] > 0 else 0.0
    return error


@piece
def _forget(r: Floats, floors: Floats, fade: float) -> None:
    """Scaling a row of [R | z] leaves the solution alone, so each may stop fading at its own floor."""
    for j in range(floors.size):
        if fade * r[j, j] >= floors[j]:
            for k in range(j, floors.size + 1):
                r[j, k] *= fade


@piece
def _largest_above(r: Floats, j: int) -> float:
    largest = 0.0
    for k in range(j):
        largest = max(largest, abs(r[k, j]))
    return largest


@kernel
def _update_many(
    rows: Floats,
    values: Floats,
    weights: Floats,
    forgetting: float,
    r: Floats,
    floors: Floats,
    x: Floats,
    totals: Floats,
) -> None:
    """Replaces each value by its prediction error."""
    for i in range(values.size):
        values[i] = add_row(rows[i], values[i], weights[i], forgetting, r, floors, x, totals)
