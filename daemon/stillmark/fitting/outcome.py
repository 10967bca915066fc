"""What a run of `stillmark fit` found, ready to print or draw."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from stillmark.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Coefficient:
    name: str
    value: float
    sigma: float
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Outcome:
    """Arrays have one entry for each row of the table."""

    response: str
    method: str
    lines: Ints
    axis: pl.Series | None
    observed: Floats
    fitted: Floats
    coefficients: list[Coefficient] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    """sigma0, the redundancy, and whatever else the method reports."""
    suspects: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    series: dict[str, Floats] = field(default_factory=dict)
    """Any of weight, smooth, smooth_sigma, and the sigma of a filled value."""
    notes: list[str] = field(default_factory=list)

    @property
    def residuals(self) -> Floats:
        return self.observed - self.fitted

    @property
    def used(self) -> Bools:
        return ~np.isnan(self.residuals)

    @property
    def filled(self) -> Ints:
        """The rows whose response was inferred from other channels."""
        return np.flatnonzero(np.isnan(self.observed) & ("sigma" in self.series))
