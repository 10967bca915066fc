"""Prior bounds on coordinates, which steady a network whose geometry is weak.

While the network is solved and screened, a bound of ±h is an observed coordinate with the variance h²/3.
The ellipsoid estimator then keeps the result within the bounds, and limits where the truth can lie.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse, special

from stillmark.arrays import Bools, Floats
from stillmark.errors import InputError
from stillmark.survey.network import ENDS, OBSERVATION, PRIOR, Kind, Network, Role
from stillmark.survey.solver.solution import Solution

MAX_BOUNDED_SIZE = 20_000_000
"""Observations times unknowns. The ellipsoid estimator is dense."""
_ERRORS_EXCEED = 1e-4


class BoundsBroken(InputError):
    """The observations put a point outside its prior bounds."""


def bounded(network: Network) -> Bools:
    return np.isfinite(network.bounds + network.coordinates) & (network.roles >= Role.ADJUSTED)


def with_priors(network: Network) -> Network:
    points, axes = np.nonzero(bounded(network))
    if not len(points):
        return network
    rows = np.zeros(len(points), OBSERVATION)
    rows["kind"], rows["value"], rows["set"], rows["line"] = (
        Kind.X + axes,
        network.coordinates[points, axes],
        -1,
        PRIOR,
    )
    for end in ENDS:
        rows[end] = points
    variances = sparse.diags_array(network.bounds[points, axes] ** 2 / 3)
    covariance = sparse.block_diag([network.covariance, variances], format="csr")
    return replace(network, observations=np.concatenate([network.observations, rows]), covariance=covariance)


def within_bounds(solution: Solution) -> tuple[Floats, Floats]:
    """The coordinates, and (points, 3, 2) limits that hold the true ones if the bounds and sigmas are true."""
    from stillmark.estimation.batch.bounded import bounded_fit

    network, (chosen, columns, *_) = solution.network, solution.layout
    coordinates, limits = solution.coordinates, np.full((len(network.names), 3, 2), np.nan)
    if len(chosen) * len(columns) > MAX_BOUNDED_SIZE:
        raise InputError(
            f"{len(columns)} unknowns are too many for prior bounds: adjust a part of the network"
        )
    real = np.flatnonzero(network.observations["line"][chosen] != PRIOR)
    held = np.isin(columns, np.flatnonzero(bounded(network)))
    if not len(real) or not held.any():
        return coordinates, limits
    root = linalg.cholesky(solution.weight[real][:, real].toarray())
    design, observed = root @ solution.design[real].toarray(), -root @ solution.residuals[real]
    # Orientations and unbounded points are projected out, and follow the bounded ones afterwards.
    follow = np.linalg.pinv(design[:, ~held], rcond=1e-10)
    reduced = design[:, held] - design[:, ~held] @ (follow @ design[:, held])

    at = columns[held]
    centre, reach = (network.coordinates - coordinates).flat[at], network.bounds.flat[at]
    # Errors spread evenly over ±√3 have unit variance. A few observations need more room than that.
    error_bound = np.sqrt(max(3, special.chdtri(len(real), _ERRORS_EXCEED) / len(real)))
    try:
        fit = bounded_fit(reduced, observed, error_bound, centre - reach, centre + reach)
    except InputError:
        raise broken(network, at[np.argmax(np.abs(centre) / reach)] // 3) from None
    limits.reshape(-1, 2)[at] = coordinates.flat[at][:, None] + np.column_stack([fit.lower, fit.upper])
    change = np.zeros(len(solution.unknowns))
    change[at], change[columns[~held]] = fit.coefficients, -follow @ (design[:, held] @ fit.coefficients)
    return coordinates + change[: coordinates.size].reshape(-1, 3), limits


def broken(network: Network, point: int) -> BoundsBroken:
    return BoundsBroken(
        f"the observations do not fit within their sigmas and the prior bounds, of which point "
        f"{network.names[point]} strains its own most: widen the bounds, or check the sigmas"
    )
