"""Entries of a sparse matrix's inverse by Takahashi's recurrence, at about the cost of its factorisation."""

import numpy as np
from scipy import sparse

from stillmark.arrays import Floats, Ints
from stillmark.compiled import kernel


def inverse_products(
    lower: sparse.sparray, pivots: Floats, left: sparse.csr_array, right: sparse.csr_array
) -> Floats:
    """The diagonal of left·Z·right', where Z is the inverse of lower·diag(pivots)·lower'."""
    size = len(pivots)
    pairs = abs(left).T @ abs(right)
    wanted = sparse.csr_array(abs(lower) + pairs + pairs.T)
    graph = _parts(wanted)[:2]
    counts = np.zeros(size, np.int64)
    _close_pattern(*graph, counts, counts[:0], np.empty((2, size), np.int64))
    starts = np.concatenate([[0], counts.cumsum()])
    rows = np.empty(starts[-1], np.int64)
    _close_pattern(*graph, starts[:-1].copy(), rows, np.empty((2, size), np.int64))

    inverse, found = np.zeros(len(rows)), np.zeros(left.shape[0])
    _invert(*_parts(sparse.csc_array(lower)), pivots, starts, rows, inverse, np.zeros((2, size)))
    _sum_products(*_parts(left), *_parts(right), starts, rows, inverse, found)
    return found


def _parts(matrix: sparse.sparray) -> tuple[Ints, Ints, Floats]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data


@kernel
def _close_pattern(starts: Ints, columns: Ints, ends: Ints, rows: Ints, scratch: Ints) -> None:
    """List, column by column, the fill that elimination gives a pattern. With no room in `rows`, only count."""
    parent, visited = scratch[0], scratch[1]
    for i in range(len(ends)):
        parent[i] = visited[i] = -1
        for p in range(starts[i] - 1, starts[i + 1]):
            j = i if p < starts[i] else columns[p]  # the diagonal first
            while j <= i and visited[j] != i:
                visited[j] = i
                if len(rows):
                    rows[ends[j]] = i
                ends[j] += 1
                if j < i:
                    if parent[j] < 0:
                        parent[j] = i
                    j = parent[j]


@kernel
def _invert(
    l_starts: Ints, l_rows: Ints, L: Floats, D: Floats, starts: Ints, rows: Ints, Z: Floats, scratch: Floats
) -> None:
    """Z[i, j] = δ/D[j] − Σ Z[i, k]·L[k, j] over k > j, from the last column to the first."""
    column, total = scratch[0], scratch[1]
    for j in range(len(D) - 1, -1, -1):
        below, end = starts[j] + 1, starts[j + 1]
        for p in range(l_starts[j], l_starts[j + 1]):
            column[l_rows[p]] = L[p]
        for p in range(below, end):
            total[rows[p]] = 0.0
        for p in range(below, end):
            k = rows[p]
            # Column k's rows include the rest of column j's. On any others, `column` is zero.
            factor, dot = column[k], Z[starts[k]] * column[k]
            for q in range(np.uint64(starts[k] + 1), np.uint64(starts[k + 1])):
                i = np.uint64(rows[q])
                total[i] += Z[q] * factor
                dot += Z[q] * column[i]
            total[k] += dot
        Z[starts[j]] = 1 / D[j]
        for p in range(below, end):
            Z[p] = -total[rows[p]]
            Z[starts[j]] -= Z[p] * column[rows[p]]
        for p in range(starts[j], end):
            column[rows[p]] = 0.0


@kernel
def _sum_products(
    a_starts: Ints,
    a_columns: Ints,
    A: Floats,
    b_starts: Ints,
    b_columns: Ints,
    B: Floats,
    starts: Ints,
    rows: Ints,
    Z: Floats,
    found: Floats,
) -> None:
    for r in range(len(found)):
        for p in range(a_starts[r], a_starts[r + 1]):
            for q in range(b_starts[r], b_starts[r + 1]):
                i, j = max(a_columns[p], b_columns[q]), min(a_columns[p], b_columns[q])
                low, high = starts[j], starts[j + 1] - 1
                while low < high:
                    middle = (low + high) >> 1
                    if rows[middle] < i:
                        low = middle + 1
                    else:
                        high = middle
                found[r] += A[p] * B[q] * Z[low]
