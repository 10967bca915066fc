"""What every fit returns."""

from dataclasses import dataclass, field

import numpy as np

from stillmark.arrays import Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """Estimates with their uncertainty. Arrays over rows keep the length and order of the input."""

    coefficients: Floats
    """One for each column of the design."""
    covariance: Floats = field(repr=False)
    """Of the coefficients."""
    fitted: Floats = field(repr=False)
    residuals: Floats = field(repr=False)
    """Observed minus fitted; NaN where the observation is missing."""
    sigma0: float
    """The standard deviation of an observation of weight 1. NaN if no row is spare to tell it."""
    redundancy: float
    """Rows that count, less the parameters they determine."""

    @property
    def sigmas(self) -> Floats:
        """The coefficients' standard deviations."""
        return np.sqrt(np.diag(self.covariance))
