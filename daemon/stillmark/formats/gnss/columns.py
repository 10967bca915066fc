"""Lines of numbers between spaces."""

from collections.abc import Sequence

import numpy as np

from stillmark.arrays import Floats


def numeric_columns(lines: Sequence[str], columns: Sequence[int]) -> Floats:
    """One row for each line. A line that lacks one of the numbers is all NaN."""
    if not any(len(line.strip()) > 2 * max(columns) for line in lines):
        return np.full((len(lines), len(columns)), np.nan)
    try:
        numbers = np.loadtxt(lines, usecols=columns, comments=None, ndmin=2)
        if len(numbers) == len(lines):
            return np.where(np.abs(numbers) < 1e15, numbers, np.nan)
    except ValueError:
        pass
    if len(lines) == 1:
        return np.full((1, len(columns)), np.nan)
    step = -(-len(lines) // 16)
    return np.concatenate(
        [numeric_columns(lines[at : at + step], columns) for at in range(0, len(lines), step)]
    )
