"""What a semiparametric fit returns."""

from dataclasses import dataclass, field

from stillmark.arrays import Floats, Ints
from stillmark.estimation.batch.results import Fit


@dataclass(frozen=True, eq=False)
class SemiparametricFit(Fit):
    """`fitted` is the parametric part plus `smooth`."""

    smooth: Floats = field(repr=False)
    """S at each row. Where the design could explain a constant or a trend, S is left none."""
    smooth_sigmas: Floats = field(repr=False)
    smoothing: float
    """α for a penalty, or the bandwidth for a kernel."""
    degrees_of_freedom: float
    """The trace of the hat matrix: the parameters, and what the smooth term is worth in parameters."""
    weights: Floats = field(repr=False)
    """The robust weights, from 1 down to 0. An absent row has 0."""
    suspects: Ints
    """The indices of the rows whose residuals noise cannot explain."""
    converged: bool = True
