"""Sparse normal equations: the weight matrix, one factorisation, and the parts of the inverse that we need."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from stillmark.arrays import Floats, Ints
from stillmark.errors import InputError

MAX_CORRELATED = 5000
"""Observations in one chain of correlations. Their weight matrix is full."""
_SMALL = 400
"""Up to this many unknowns the whole inverse costs less than loading the compiled code."""


def weight_matrix(covariance: sparse.csr_array, weights: Floats) -> sparse.csr_array:
    """The covariance matrix's inverse, after each variance has been divided by its weight."""
    variances = covariance.diagonal() / weights
    if covariance.nnz == len(weights):
        return sparse.diags_array(1 / variances, format="csr")
    labels = connected_components(covariance, directed=False)[1]
    sizes = np.bincount(labels)[labels]
    if sizes.max() > MAX_CORRELATED:
        raise InputError(f"{sizes.max()} observations are correlated as one; the limit is {MAX_CORRELATED}")
    order, parts = np.argsort(labels, kind="stable"), []
    for size in np.unique(sizes):
        members = order[sizes[order] == size].reshape(-1, size)
        rows, columns = np.repeat(members, size, axis=1).ravel(), np.tile(members, size).ravel()
        blocks = np.where(rows == columns, variances[rows], covariance[rows, columns])
        parts.append((np.linalg.inv(blocks.reshape(-1, size, size)).ravel(), rows, columns))
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=covariance.shape)


class Factor:
    """A normal matrix N as L·D·L', in an order that keeps L sparse.

    Where N is singular, `pins` names as many unknowns as it lacks in rank. They are held, which makes the
    inverse Q a generalised one. `ridge` is added to the diagonal, as a share of it.
    """

    def __init__(self, normal: sparse.sparray, pins: Ints, *, ridge: float = 0.0) -> None:
        diagonal = normal.diagonal()
        self._scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        extra = ridge + np.bincount(pins, minlength=len(diagonal))
        matrix = sparse.csc_array(normal + sparse.diags_array(extra / self._scale**2))
        matrix.data *= self._scale[matrix.indices] * np.repeat(self._scale, np.diff(matrix.indptr))
        self._lu = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})

    @cached_property
    def pivots(self) -> Floats:
        """The share of each unknown's weight that is left once those before it are eliminated."""
        return self._lu.U.diagonal()[self._lu.perm_c]

    def solve(self, right: Floats) -> Floats:
        """Q·right, for a vector or for each column of a matrix."""
        scale = self._scale if right.ndim == 1 else self._scale[:, None]
        return scale * self._lu.solve(scale * right)

    def unit_responses(self, unknowns: Ints) -> Floats:
        """Those columns of Q."""
        units = np.zeros((len(self._scale), len(unknowns)))
        units[unknowns, np.arange(len(unknowns))] = 1
        return self.solve(units)

    def products(self, left: sparse.csr_array, right: sparse.csr_array) -> Floats:
        """The diagonal of left·Q·right', without the rest of it and without the whole of Q."""
        size = len(self._scale)
        if size <= _SMALL:
            return right.multiply(left @ self.unit_responses(np.arange(size))).sum(axis=1)
        from stillmark.survey.solver.selected_inverse import inverse_products

        order = self._lu.perm_c
        reorder = sparse.csr_array((self._scale, order, np.arange(size + 1)), shape=(size, size))
        return inverse_products(self._lu.L, self._lu.U.diagonal(), left @ reorder, right @ reorder)
