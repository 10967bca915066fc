import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar

from stillmark import Ellipsoid, InputError, bounded_fit, ellipsoid_fit, least_squares
from tests.estimation.protocols import NETWORK_TRUTH, PAPER_BOX, network_design

DESIGN = network_design()


def observations(seed):
    return DESIGN @ NETWORK_TRUTH + np.random.default_rng(seed).normal(0, 0.01, 33)


def test_error_on_the_ill_conditioned_network():
    fits = [bounded_fit(DESIGN, observations(seed), 0.02, *PAPER_BOX) for seed in range(200)]
    assert np.mean([np.linalg.norm(fit.coefficients - NETWORK_TRUTH) for fit in fits]) <= 0.030
    assert all(fit.ellipsoid.contains(NETWORK_TRUTH) for fit in fits)


def test_estimators_match_the_papers_equations():
    y, prior, errors = observations(0), Ellipsoid.around_intervals(*PAPER_BOX), 33 * 0.02**2
    n, b, q, c = DESIGN.T @ DESIGN / errors, DESIGN.T @ y / errors, np.linalg.inv(prior.shape), prior.centre

    def outer(rho):
        inverse = np.linalg.inv((1 - rho) * q + rho * n)
        x = inverse @ ((1 - rho) * q @ c + rho * b)
        return x, (
            1 - (1 - rho) * (x - c) @ q @ (x - c) - rho * np.sum((y - DESIGN @ x) ** 2) / errors
        ) * inverse

    def fit(method):
        return bounded_fit(DESIGN, y, 0.02, *PAPER_BOX, method=method)

    centre, shape = outer(minimize_scalar(lambda rho: np.trace(outer(rho)[1]), bounds=(0, 1)).x)
    assert_allclose(fit("centre").coefficients, centre, atol=1e-5)
    assert_allclose(fit("centre").ellipsoid.shape, shape, atol=2e-5)
    pull = 9 * np.linalg.inv(shape)
    assert_allclose(fit("shrunk").coefficients, np.linalg.solve(n + pull, b + pull @ centre), atol=1e-5)

    for method, middle, metric in [("constrained", c, q), ("shrunk-constrained", centre, pull / 9)]:
        inside = {"type": "ineq", "fun": lambda x, m=middle, w=metric: 1 - (x - m) @ w @ (x - m)}
        best = minimize(lambda x: x @ n @ x - 2 * b @ x, middle, constraints=inside, tol=1e-13)
        assert_allclose(fit(method).coefficients, best.x, atol=5e-4)

    same = ellipsoid_fit(DESIGN, y, errors * np.eye(33), prior, method="centre")
    assert_allclose(same.coefficients, fit("centre").coefficients)
    assert [fit(method).admissible for method in ("shrunk", "shrunk-constrained")] == [True, False]
    assert not bounded_fit(DESIGN, y, 0.02, *PAPER_BOX, method="shrunk", multiplier=8).admissible


@pytest.mark.parametrize("seed", range(60))
def test_limits_hold_whenever_the_bounds_do(seed):
    """Errors and parameters sit on their bounds, in any units, and there may be too few rows."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, 12), rng.integers(1, 5)
    widths, bounds = 10 ** rng.uniform(-3, 3, p) * (rng.random(p) > 0.1), 10 ** rng.uniform(-3, 0, n)
    design, middle = rng.normal(size=(n, p)), rng.normal(0, 100, p)
    truth = middle + widths * rng.choice([-1, 1, 0.3], p)
    fit = bounded_fit(
        design, design @ truth + bounds * rng.choice([-1, 1], n), bounds, middle - widths, middle + widths
    )
    assert (fit.lower - 1e-7 <= truth).all()
    assert (truth <= fit.upper + 1e-7).all()
    assert (np.abs(fit.coefficients - middle) <= widths + 1e-12).all()


@pytest.mark.parametrize("width", [0.03, 1e9])
def test_plentiful_data_outweigh_the_prior(width):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(2000, 2))
    y = design @ [0.02, -0.01] + rng.uniform(-0.05, 0.05, 2000)
    assert_allclose(
        bounded_fit(design, y, 0.05, -width, width).coefficients,
        least_squares(design, y).coefficients,
        atol=1e-4,
    )


def test_inconsistent_bounds_are_refused():
    design = np.tile(np.eye(4), (3, 1))
    for y, bound, lower, upper, message in [
        (np.arange(12), 0.1, -100, 100, "inconsistent with the data"),
        (design @ [1.5, 0, 0, 0], 0.01, -1, 1, "inconsistent with the data"),
        (np.zeros(12), 0.1, 1, -1, "lower 1 is above upper -1"),
        (np.zeros(12), 0, -1, 1, "must be positive"),
        (np.zeros(12), 0.1, None, 1, "needs a lower and an upper"),
        (np.zeros(12), 0.1, [0, 0], 1, "4 numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            bounded_fit(design, y, bound, lower, upper)
