from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from stillmark import InputError, least_squares, robust_fit
from stillmark.estimation.batch.robust import subsets
from stillmark.estimation.weights import NAMES
from tests.estimation import protocols


def case(n, p, seed=0):
    rng = np.random.default_rng(seed)
    design, truth = np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))]), rng.normal(0, 3, p)
    return design, design @ truth + rng.normal(size=n), truth


@pytest.mark.parametrize(
    ("name", "norm"),
    [
        ("huber", sm.robust.norms.HuberT()),
        ("tukey", sm.robust.norms.TukeyBiweight(4.6851)),
        ("hampel", sm.robust.norms.Hampel(1.5, 3, 6)),
        ("andrews", sm.robust.norms.AndrewWave()),
    ],
)
def test_matches_statsmodels(name, norm):
    design, y, _ = case(200, 4)
    y[:20] += 10
    fit, expected = robust_fit(design, y, name), sm.RLM(y, design, norm).fit()
    assert_allclose(fit.coefficients, expected.params, atol=1e-4)
    assert fit.converged


def test_l1_matches_a_linear_programme():
    design, y, _ = case(51, 3)
    least = -linprog(-y, A_eq=design.T, b_eq=np.zeros(3), bounds=(-1, 1)).fun
    assert np.abs(robust_fit(design, y, "l1").residuals).sum() == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("name", ["auto", *NAMES])
@pytest.mark.parametrize("options", [{}, {"sigma": 1}, {"scale": "posterior"}])
def test_every_method_finds_the_blunders(name, options):
    design, y, truth = case(100, 3)
    y[[5, 50, 70]] += [30, -1e3, 12]
    fit = robust_fit(design, y, name, **options)
    assert_allclose(fit.coefficients, truth, atol=0.6)
    assert fit.suspects.tolist() == [5, 50, 70]
    assert fit.sigma0 == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("sigma", [None, 0.8])
def test_subset_average_equals_the_plain_sum_over_guesses(sigma):
    design, y, _ = case(9, 2)
    y[[1, 4]] += 6
    total, weighted = 0, 0
    for own, shared, prior, odds in subsets._KINDS_KNOWN_SIGMA if sigma else subsets._KINDS_UNKNOWN_SIGMA:
        for guess in (rows for size in range(5) for rows in combinations(range(9), size)):
            member = np.isin(np.arange(9), guess)
            covariance = np.diag(1 + own * member) + shared * np.outer(member, member)
            fit = least_squares(design, y, covariance=covariance)
            squares = fit.sigma0**2 * 7
            volume = np.linalg.det(covariance) * np.linalg.det(design.T @ np.linalg.solve(covariance, design))
            likelihood = np.exp(-squares / 2 / sigma**2) if sigma else squares**-3.5
            weight = prior * odds ** len(guess) * likelihood / np.sqrt(volume)
            total, weighted = total + weight, weighted + weight * fit.coefficients
    assert_allclose(subsets.average_subsets(design, y, sigma, 0).coefficients, weighted / total, atol=1e-5)


@pytest.mark.parametrize(("size", "least"), [(10, 62), (5, 23), (0, -10)])
def test_gain_on_the_papers_protocol(size, least):
    assert protocols.robust_gain(lambda a, y: robust_fit(a, y).fitted, 2, size, trials=80) > least


def shifted(design, y, bad):
    y[bad] += 10


def absurd_values(design, y, bad):
    y[bad] = np.geomspace(100, 1e37, len(y[bad]))


def leverage_cluster(design, y, bad):
    design[bad, 1] += 15


def absurd_regressors(design, y, bad):
    design[bad, 1:] = 1e30


@pytest.mark.parametrize(("n", "p"), [(30, 2), (200, 4), (600, 15), (20_000, 4)])
@pytest.mark.parametrize("spoil", [shifted, absurd_values, leverage_cluster, absurd_regressors])
def test_withstands_two_bad_rows_in_five(n, p, spoil):
    design, y, truth = case(n, p, seed=3)
    y += design[:, 1] * (2 - truth[1])
    bad = np.arange(n) < 0.4 * n
    spoil(design, y, bad)
    fit, clean = robust_fit(design, y), least_squares(design[~bad], y[~bad])
    assert (np.abs(fit.coefficients - clean.coefficients) < 2 * clean.sigmas).all()
    assert np.isin(np.flatnonzero(bad), fit.suspects).all()


def test_good_leverage_points_are_kept():
    design, y, truth = case(200, 3)
    y[:20] += 50 * truth[1]
    design[:20, 1] += 50
    assert_allclose(robust_fit(design, y).sigmas, least_squares(design, y).sigmas, rtol=0.1)


@pytest.mark.parametrize("n", [25, 300, 30_000])
def test_a_coefficient_that_few_rows_bear_on(n):
    design, y, _ = case(n, 3)
    step = np.arange(n) >= n - 5
    y += 50 * step
    y[-2] += 40
    fit = robust_fit(np.column_stack([design, step]), y)
    assert fit.coefficients[-1] == pytest.approx(50, abs=1.5)
    assert n - 2 in fit.suspects


@pytest.mark.parametrize("n", [9, 100])
def test_an_exact_majority_is_fitted_exactly(n):
    t = np.arange(n)
    fit = robust_fit(np.column_stack([np.ones(n), t]), 1 + 2 * t + 40 * (t % 3 == 1))
    assert_allclose(fit.coefficients, [1, 2], atol=1e-9)
    assert fit.suspects.tolist() == t[1::3].tolist()


def test_one_count_of_a_coarse_logger_is_noise():
    y = np.round(np.random.default_rng(0).normal(2.5, 0.004, 400), 2)
    y[9] = 3.5
    fit = robust_fit(np.ones(400), y)
    assert fit.suspects.tolist() == [9]
    assert fit.sigma0 > 0.003


def test_ill_conditioned_polynomial():
    t = np.linspace(2000, 2012, 300)
    truth = np.sin(t / 3)
    y = truth + np.random.default_rng(0).normal(0, 0.05, 300) + 5 * (np.arange(300) % 5 == 0)
    assert np.abs(robust_fit(np.vander(t, 4), y).fitted - truth).max() < 0.2


def test_weights_tell_a_blunder_from_a_poor_reading():
    design, y, _ = case(80, 2)
    y[[3, 4]] += 20
    assert robust_fit(design, y, weights=np.where(np.arange(80) == 3, 1 / 400, 1)).suspects.tolist() == [4]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(-3, 3), st.sampled_from([0, 0.1, 1, -2.5, 7, 1e9])), min_size=3, max_size=50
    ),
    st.sampled_from(["auto", "auto", "auto", *NAMES]),
    st.sampled_from([None, None, 1e-3, 10]),
)
def test_ties_give_a_finite_fit_or_a_plain_refusal(points, name, sigma):
    x, y = np.array(points).T
    design = np.column_stack([np.ones(len(x)), x])
    if np.ptp(x) == 0:
        with pytest.raises(InputError, match="rank deficient"):
            robust_fit(design, y, name, sigma)
    else:
        # A hard weight function may reject every row, if it is told that there is next to no noise.
        fit = robust_fit(design, y, name, None if name != "auto" and sigma == 1e-3 else sigma)
        assert np.isfinite([*fit.coefficients, *fit.sigmas, *fit.weights]).all()


def test_refuses_bad_options():
    design, y, _ = case(20, 2)
    for options in [{"method": "best"}, {"sigma": -1}, {"constants": 2}, {"scale": "iqr"}, {"start": "zero"}]:
        with pytest.raises(InputError):
            robust_fit(design, y, **options)
