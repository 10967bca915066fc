"""Turns what a caller gives into checked arrays, or says plainly what is wrong with it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Bools, Floats
from stillmark.errors import InputError


class Problem(NamedTuple):
    """A linear model's rows, the incomplete ones included."""

    design: Floats
    observed: Floats
    used: Bools
    """False where the row holds a NaN. Such a row counts as absent."""

    def complete(self) -> tuple[Floats, Floats]:
        """The design and the observations without the absent rows."""
        if self.used.all():
            return self.design, self.observed
        return self.design[self.used], self.observed[self.used]

    def spread(self, values: Floats, absent: float = np.nan) -> Floats:
        """Put one value for each used row back among all the rows."""
        everywhere = np.full(len(self.used), absent)
        everywhere[self.used] = values
        return everywhere


def linear_problem(design: ArrayLike, observed: ArrayLike) -> Problem:
    """Check shapes and mark missing values. A flat design is one column."""
    a, y = as_table(design, "the design matrix"), as_vector(observed, "the observations")
    if len(a) != len(y):
        hint = "; transpose it" if a.shape[1] == len(y) else ""
        raise InputError(f"the design matrix has {len(a)} rows but there are {len(y)} observations{hint}")
    used = ~np.isnan(y)
    if np.isnan(a).any():
        used &= ~np.isnan(a).any(axis=1)
    return Problem(a, y, used)


def require_rows(rows: int, needed: int, purpose: str) -> None:
    if rows < needed:
        raise InputError(f"too few rows: {purpose} needs at least {needed} complete rows, not {rows}")


def as_numbers(values: Any, name: str) -> Floats:
    """Floats in which NaN stands for None, masked and missing values. Infinities are refused."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        elif hasattr(values, "iloc"):  # only pandas can turn its own NA into NaN
            values = values.to_numpy(na_value=np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"found {array.dtype}")
        numbers = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers, in rows of equal length ({error})") from None
    if np.isinf(numbers).any():
        row = np.argwhere(np.isinf(np.atleast_1d(numbers)))[0, 0]
        raise InputError(f"there is an infinite value in {name}, at index {row}")
    return numbers


def as_vector(values: ArrayLike, name: str) -> Floats:
    numbers = as_numbers(values, name)
    if numbers.ndim == 2 and numbers.shape[1] == 1:
        return numbers[:, 0]
    if numbers.ndim != 1:
        raise InputError(f"{name} must be one column of numbers, not of shape {numbers.shape}")
    return numbers


def as_table(values: ArrayLike, name: str) -> Floats:
    numbers = as_numbers(values, name)
    if numbers.ndim not in (1, 2):
        raise InputError(f"{name} must have rows and columns, not the shape {numbers.shape}")
    return numbers[:, None] if numbers.ndim == 1 else numbers


def one_each(values: ArrayLike, count: int, name: str) -> Floats:
    """One number for each of `count` things, from as many numbers or from a single one."""
    numbers = as_numbers(values, name)
    if numbers.ndim == 0:
        return np.full(count, numbers)
    if numbers.shape not in ((count,), (count, 1)):
        raise InputError(f"{name} must be one number or {count} numbers, not of shape {numbers.shape}")
    return numbers.reshape(count)


def positive(value: float, name: str) -> float:
    if np.ndim(value):
        raise InputError(f"{name} must be one number; for rows of unequal precision, give weights")
    if not 0 < value < np.inf:
        raise InputError(f"{name} must be a positive number, not {value}")
    return float(value)


def choice(given: str, options: Iterable[str], name: str) -> str:
    """One of the options, whatever its letter case and separators."""
    by_letters = {"".join(filter(str.isalnum, option)): option for option in options}
    if (found := by_letters.get("".join(filter(str.isalnum, str(given).lower())))) is None:
        raise InputError(f"there is no {name} {given!r}; choose from {', '.join(by_letters.values())}")
    return found


def cholesky_factor(matrix: Floats, size: int, name: str) -> Floats:
    """The lower triangle L with L·L' = matrix."""
    if matrix.shape != (size, size):
        raise InputError(f"{name} must be {size} by {size}, not of shape {matrix.shape}")
    scales = np.sqrt(np.abs(np.diag(matrix)))
    if not (np.abs(matrix - matrix.T) <= 1e-6 * np.outer(scales, scales)).all():
        raise InputError(f"{name} must be symmetric, with no missing entries")
    try:
        return np.linalg.cholesky(matrix).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} must be positive definite") from None


def row_weights(problem: Problem, weights: ArrayLike | None) -> tuple[Problem, Floats]:
    """The weights of the used rows, and the problem without its rows of zero or missing weight."""
    if weights is None:
        return problem, np.ones(np.count_nonzero(problem.used))
    each = one_each(weights, len(problem.used), "the weights")
    if (each < 0).any():
        raise InputError(f"weights cannot be negative, as that at index {np.argmax(each < 0)} is")
    used = problem.used & (each > 0)
    return problem._replace(used=used), each[used]
