"""The part of a residual that is real effect, which the covariates' latest readings misstate.

A covariate that is noisy, or was read a little earlier, misstates the effect, and its next readings make that
good. The sensor's own noise foretells nothing. So the covariance of a residual with the effect's next change
measures the variance of the effect's error.
"""

import numpy as np

from stillmark.compiled import piece
from stillmark.estimation.covariates.loads import Record
from stillmark.estimation.covariates.parameters import EFFECT_MEMORY

SUMS = np.dtype([(name, "f8") for name in ("residual", "squares", "products", "squared_products")])
"""The last residual, and fading sums."""


@piece
def error_share(sums: Record, residual: float, change: float, most: float) -> tuple[float, float]:
    """The share of this residual that is effect, and the share of the noise's variance that remains as error.

    `change` is the effect's since the last residual. Only a clear share moves the estimate, but sigma allows for
    as much as may be there: up to `most`, which the covariates' own noise and age could cause.
    """
    product, kept = sums.residual * change, 1 - 1 / EFFECT_MEMORY
    sums.squares = kept * sums.squares + sums.residual**2
    sums.products = kept * sums.products + product
    sums.squared_products = kept**2 * sums.squared_products + product**2
    sums.residual = residual
    if not sums.squares > 0:
        return 0.0, 0.0
    found, sigma = sums.products / sums.squares, np.sqrt(sums.squared_products) / sums.squares
    share = min(found, 0.9) if found > 3 * sigma else 0.0
    # Were the share exact, share·(1 − share) of the variance would remain, which is a quarter at most.
    return share, min(max(share, min(2 * (max(found, 0.0) + sigma), most)), 0.3)
