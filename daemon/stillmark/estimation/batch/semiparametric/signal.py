"""What the solver needs to know of a penalty.

The penalty α·S'RS is the same as a signal of covariance K/α, where K is a generalised inverse of R. With
the noise variances D, the observations then have the covariance V = D + K/α, and X is estimated under it.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from stillmark.arrays import Floats


class Whitened(NamedTuple):
    columns: Floats
    """L⁻¹ times each given column, where V = L·L'. Like those, they are stored as rows."""
    log_determinant: float
    """Of V."""
    finish: Callable[[], tuple[Floats, Floats]]
    """Gives V⁻¹ times each column, and the diagonal of V⁻¹."""


class Signal(Protocol):
    free: Floats
    """The terms that cost no penalty, as columns."""
    unit: float
    """The caller's α for an α of 1 here, where t is scaled to a span of 1."""
    limits: tuple[float, float]
    """At unit weights, α from nearly interpolating to nearly nothing but the free terms."""

    def whiten(self, columns: Floats, variances: Floats, alpha: float) -> Whitened: ...
