"""For few rows: average the fits over every guess at which rows are blunders, each by its probability.

A guess G adds a shift δ ~ N(0, σ²·(v·I + s·11')) to its rows: v is each blunder's own variance, and s that
of a shift they share. With M = I − H, the residuals r of least squares, and C = M_GG + I/v, everything about
G follows from the Cholesky factor of C. Guesses are visited depth first, so each adds one row to that factor.
"""

import math
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import kernel, piece

MOST_DOUBTS = 14
"""Only so many rows, the first ones, are guessed about."""

# Kinds of blunder: own variance v, shared variance s, prior weight of the kind, prior odds of each row.
# They are: moderate and unrelated; large; and alike, as after a wrong prism constant or a knocked mount.
_KINDS_UNKNOWN_SIGMA = np.array([[1e2, 0, 1, 0.19], [1e4, 0, 1, 0.22], [1, 1e2, 0.55, 0.19]])
_KINDS_KNOWN_SIGMA = np.array([[5e1, 0, 1, 0.15], [1e4, 0, 1, 0.15], [1, 5e1, 0.55, 0.15]])


class Average(NamedTuple):
    coefficients: Floats
    disagreement: Floats
    """The covariance of the coefficients between the guesses."""
    probabilities: Floats
    """That each row is a blunder."""
    scatter: float


def average_subsets(design: Floats, observed: Floats, sigma: float | None, floor: float) -> Average:
    """The design has full rank. `floor` is half the readings' resolution."""
    n, p = design.shape
    basis, triangle = np.linalg.qr(design)
    solver, maker = np.linalg.solve(triangle, basis.T), np.eye(n) - basis @ basis.T
    plain = solver @ observed
    residuals = maker @ (observed - design @ plain)
    unit = sigma or max(float(np.linalg.norm(residuals)), floor)
    kinds = _KINDS_UNKNOWN_SIGMA if sigma is None else _KINDS_KNOWN_SIGMA
    doubts = min(n, MOST_DOUBTS)
    most = min(max(4, (n - p + 1) // 2), n - p, (n - 1) // 2, doubts)
    sums, products = np.zeros((3, doubts)), np.zeros((doubts, doubts))
    room = np.empty(most, np.int64), np.empty((most, most)), np.empty((3, most))
    # Rounded readings can agree exactly by chance, so no guess is credited with less than the rounding error.
    residuals, rounding = residuals / unit, (n - p) * (floor / unit) ** 2 / 3
    squares, known = float(residuals @ residuals) + rounding, sigma is not None
    total = _visit(maker, residuals[:doubts], squares, kinds, n - p, known, sums, products, *room)
    shifts, solver = sums[0] / total, unit * solver[:, :doubts]
    spread = (
        products / total - np.outer(shifts, shifts) + np.diag(1e-12 * shifts**2)
    )  # stays positive if rounded
    return Average(
        coefficients=plain - solver @ shifts,
        disagreement=solver @ spread @ solver.T,
        probabilities=np.append(sums[1] / total, np.zeros(n - doubts)),
        scatter=unit * math.sqrt(max(sums[2, 0] / total - rounding, rounding) / (n - p)),
    )


@kernel
def _visit(
    maker: Floats,
    residuals: Floats,
    squares: float,
    kinds: Floats,
    redundancy: int,
    known: bool,
    sums: Floats,
    products: Floats,
    guess: Ints,
    factor: Floats,
    vectors: Floats,
) -> float:
    """Sum, with each guess's weight: δ, membership and squares in `sums`, and δ·δ'. Returns the total weight."""
    n, total = residuals.size, 0.0
    z, w, shifts = vectors[0], vectors[1], vectors[2]  # L⁻¹r, L⁻¹1 and δ
    for kind in range(len(kinds)):
        total += kinds[kind, 2]
    reference, sums[2, 0] = _log_likelihood(squares, redundancy, known), total * squares
    for kind in range(len(kinds)):
        ridge, shared, last = 1 / kinds[kind, 0], kinds[kind, 1], 0
        guess[0] = -1
        while last >= 0:
            guess[last] += 1
            if guess[last] == n:
                last -= 1
                continue
            _extend(maker, residuals, ridge, guess, last, factor, z, w)
            prior, left, ww, wz = kinds[kind, 2], squares, 0.0, 0.0
            for k in range(last + 1):
                prior *= kinds[kind, 3] * math.sqrt(ridge) / factor[k, k]
                left, ww, wz = left - z[k] * z[k], ww + w[k] * w[k], wz + w[k] * z[k]
            widening = 1 + shared * ridge * (last + 1 - ridge * ww)
            common = shared * ridge * wz / widening
            left -= common * ridge * wz
            level = _log_likelihood(left, redundancy, known)
            if level > reference + 100:  # keeps the weights from overflowing
                total *= _rescale(sums, products, math.exp(reference - level))
                reference = level
            weight = prior / math.sqrt(widening) * math.exp(level - reference)
            if weight > 1e-8 * total:
                total += weight
                sums[2, 0] += weight * left
                _add_shifts(weight, ridge * common, guess, last, factor, z, w, shifts, sums, products)
            if last + 1 < guess.size:
                guess[last + 1] = guess[last]
                last += 1
    return total


@piece
def _log_likelihood(squares: float, redundancy: int, known: bool) -> float:
    return -squares / 2 if known else -redundancy / 2 * math.log(squares)


@piece
def _extend(
    maker: Floats,
    residuals: Floats,
    ridge: float,
    guess: Ints,
    last: int,
    factor: Floats,
    z: Floats,
    w: Floats,
) -> None:
    row = guess[last]
    diagonal, residual, one = maker[row, row] + ridge, residuals[row], 1.0
    for j in range(last):
        entry = maker[row, guess[j]]
        for k in range(j):
            entry -= factor[last, k] * factor[j, k]
        factor[last, j] = entry = entry / factor[j, j]
        diagonal, residual, one = diagonal - entry * entry, residual - entry * z[j], one - entry * w[j]
    factor[last, last] = root = math.sqrt(diagonal)
    z[last], w[last] = residual / root, one / root


@piece
def _add_shifts(
    weight: float,
    pull: float,
    guess: Ints,
    last: int,
    factor: Floats,
    z: Floats,
    w: Floats,
    shifts: Floats,
    sums: Floats,
    products: Floats,
) -> None:
    """δ = C⁻¹·(r + pull·1), where the pull comes from the shared shift."""
    for j in range(last, -1, -1):
        shift = z[j] + pull * w[j]
        for k in range(j + 1, last + 1):
            shift -= factor[k, j] * shifts[k]
        shifts[j] = shift / factor[j, j]
    for j in range(last + 1):
        sums[0, guess[j]] += weight * shifts[j]
        sums[1, guess[j]] += weight
        for k in range(last + 1):
            products[guess[j], guess[k]] += weight * shifts[j] * shifts[k]


@piece
def _rescale(sums: Floats, products: Floats, factor: float) -> float:
    for i in range(len(products)):
        for j in range(len(sums)):
            sums[j, i] *= factor
        for j in range(len(products)):
            products[j, i] *= factor
    return factor
