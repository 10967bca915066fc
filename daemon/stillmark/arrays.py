"""Names for the array types in signatures, and a few operations that NumPy lacks."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Rows = NDArray[np.void]
"""A structured array: one named record to a row."""
Record = Any
"""One element of a structured array. Inside a kernel its fields are attributes."""


def runs(labels: NDArray[Any]) -> list[tuple[int, int, int]]:
    """The label, start and stop of each run of equal labels.

    >>> runs(np.array([7, 7, 2]))
    [(7, 0, 2), (2, 2, 3)]
    """
    if not len(labels):
        return []
    starts = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()]
    return list(zip(labels[starts].tolist(), starts, [*starts[1:], len(labels)], strict=True))


def or_zero(numbers: Floats) -> Floats:
    """0 in place of NaN. On a few numbers, `np.nan_to_num` takes five times as long."""
    return np.where(np.isnan(numbers), 0.0, numbers)


def grown(table: NDArray[Any], length: int, blank: Any) -> NDArray[Any]:
    """The table with at least `length` rows. It doubles, so growing row by row takes linear time."""
    if length <= len(table):
        return table
    larger = np.empty((max(length, 2 * len(table)), *table.shape[1:]), table.dtype)
    larger[: len(table)], larger[len(table) :] = table, blank
    return larger


def joined(parts: Sequence[Rows], dtype: np.dtype[np.void]) -> Rows:
    """Concatenates as bytes: NumPy would compare the fields of every part, and copy them one by one."""
    return np.frombuffer(
        bytearray().join(np.ascontiguousarray(part).view(np.uint8).data for part in parts), dtype
    )


def gathered(parts: Iterable[Rows], dtype: np.dtype[np.void], size: int) -> Iterator[Rows]:
    """The parts, joined into arrays of about `size` rows."""
    held, count = [], 0
    for part in parts:
        held.append(part)
        count += len(part)
        if count >= size:
            yield joined(held, dtype) if held[1:] else part
            held, count = [], 0
    if count:
        yield joined(held, dtype)
