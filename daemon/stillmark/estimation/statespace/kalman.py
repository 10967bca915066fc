"""The Kalman filter and smoother, for the model

    x ← T·x + w,  Cov(w) = Q        y = z·x + e,  Var(e) = h

Readings are taken one at a time, and the smoother works on disturbances, so no matrix is inverted. The
recursions are those of Durbin and Koopman, Time Series Analysis by State Space Methods, chapters 4 and 6.

The state `x` is m by k: k series that follow one model share the covariance P, so a regression's columns are
filtered together. All steps work in place, and skip the zeros of T and z. For a small model, pass T, Q and z as
tuples: the compiler then unrolls the loops.
"""

from typing import Any, TypeAlias

from stillmark.arrays import Floats
from stillmark.compiled import inlined

Vector: TypeAlias = Any
Matrix: TypeAlias = Any
"""An array, or a tuple (of tuples)."""


@inlined
def predict(x: Floats, p: Floats, t: Matrix, q: Matrix, scratch: Floats) -> None:
    """x ← T·x and P ← T·P·T' + Q. `scratch` is m by at least m and k."""
    _transform(x, p, t, False, scratch)
    for i in range(len(t)):
        for j in range(len(t)):
            p[i, j] += q[i][j]


@inlined
def innovate(x: Floats, p: Floats, z: Vector, h: float, y: Floats, v: Floats, gain: Floats) -> float:
    """Fill the innovations v = y − z·x and the gain K = P·z/F. Returns their variance, F = z·P·z + h."""
    for k in range(x.shape[1]):
        v[k] = y[k]
    for i in range(len(z)):
        gain[i] = 0.0
    for j in range(len(z)):
        if z[j]:
            for k in range(x.shape[1]):
                v[k] -= z[j] * x[j, k]
            for i in range(len(z)):
                gain[i] += z[j] * p[j, i]
    variance = h
    for i in range(len(z)):
        variance += z[i] * gain[i]
    for i in range(len(z)):
        gain[i] /= variance
    return variance


@inlined
def update(x: Floats, p: Floats, z: Vector, h: float, y: Floats, v: Floats, gain: Floats) -> float:
    """As `innovate`, and then x ← x + K·v and P ← P − K·F·K'."""
    variance = innovate(x, p, z, h, y, v, gain)
    for i in range(len(z)):
        for k in range(x.shape[1]):
            x[i, k] += gain[i] * v[k]
        for j in range(len(z)):
            p[i, j] -= gain[i] * gain[j] * variance
    return variance


@inlined
def smooth_update(
    r: Floats, n: Floats, z: Vector, variance: float, v: Floats, gain: Floats, scratch: Floats
) -> float:
    """Go back over an update. r (m by k) and N sum what later readings say, and start as zeros.

    v becomes u = v/F − K·r, and D = 1/F + K·N·K is returned: the reading's error has the mean h·u and the
    variance h − h²·D. Then r ← r + z·u and N ← N − z·(N·K)' − (N·K)·z' + z·D·z'.
    """
    d = 1 / variance
    for k in range(r.shape[1]):
        v[k] /= variance
    for i in range(len(z)):
        total = 0.0
        for j in range(len(z)):
            total += n[i, j] * gain[j]
        scratch[0, i] = total
        d += gain[i] * total
        for k in range(r.shape[1]):
            v[k] -= gain[i] * r[i, k]
    for i in range(len(z)):
        if z[i]:
            for k in range(r.shape[1]):
                r[i, k] += z[i] * v[k]
            for j in range(len(z)):
                half = z[i] * (z[j] * d / 2 - scratch[0, j])
                n[i, j] += half
                n[j, i] += half
    return d


@inlined
def smooth_predict(r: Floats, n: Floats, t: Matrix, scratch: Floats) -> None:
    """Go back over a prediction: r ← T'·r and N ← T'·N·T.

    Before it, the disturbance w has the mean Q·r and the covariance Q − Q·N·Q. After it, the state that was
    filtered as (x, P) has the mean x + P·r and the covariance P − P·N·P.
    """
    _transform(r, n, t, True, scratch)


@inlined
def _transform(x: Floats, p: Floats, t: Matrix, transposed: bool, scratch: Floats) -> None:
    """x ← A·x and P ← A·P·A', where A is T or T'."""
    _multiply(t, transposed, x, x.shape[1], scratch)
    for i in range(len(t)):
        for k in range(x.shape[1]):
            x[i, k] = scratch[i, k]
    for _ in range(2):
        _multiply(t, transposed, p, len(t), scratch)
        for i in range(len(t)):
            for j in range(len(t)):
                p[j, i] = scratch[i, j]


@inlined
def _multiply(t: Matrix, transposed: bool, x: Floats, columns: int, product: Floats) -> None:
    for i in range(len(t)):
        for k in range(columns):
            product[i, k] = 0.0
        for j in range(len(t)):
            factor = t[j][i] if transposed else t[i][j]
            if factor:
                for k in range(columns):
                    product[i, k] += factor * x[j, k]
