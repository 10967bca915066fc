import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from stillmark import InputError, least_squares
from tests.estimation import nist, protocols
from tests.outside import outside


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(30), rng.normal(size=(30, 2))])
    covariance = 0.7 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
    return design, design @ [1, 2, 3] + rng.normal(size=30), covariance


@pytest.mark.parametrize("name", nist.NAMES)
def test_certified_values(name):
    design, y, coefficients, sigmas = nist.read_certified(outside(f"nist/{name}.dat"))
    fit = least_squares(design, y)
    # Rounding Filip's powers to doubles already moves the exact solution in its eighth digit.
    wanted = 7.5 if name == "Filip" else nist.best_of_scipy(design, y, coefficients) - 0.3
    assert nist.digits(fit.coefficients, coefficients) >= wanted
    assert_allclose(fit.sigmas, sigmas, rtol=1e-6, atol=1e-12 * (name == "Wampler1"))


def test_levelling_network_of_the_paper():
    assert_allclose(least_squares(*protocols.levelling()).coefficients, [11.008304, 12.525696], atol=1e-6)


@pytest.mark.parametrize("absent", [[], [3, 17]])
@pytest.mark.parametrize("form", ["weights", "covariance"])
@pytest.mark.parametrize("correlated", [False, True])
def test_matches_generalised_least_squares(problem, correlated, form, absent):
    design, y, covariance = problem
    if not correlated:
        covariance = np.diag(np.linspace(1, 9, 30))
    kept = np.delete(np.arange(30), absent)
    expected = sm.GLS(y[kept], design[kept], covariance[np.ix_(kept, kept)]).fit()
    y[absent] = np.nan
    given = covariance if form == "covariance" else np.linalg.inv(covariance)
    fit = least_squares(design, y, **{form: given if correlated else np.diag(given)})
    assert_allclose(fit.coefficients, expected.params)
    assert_allclose(fit.covariance, expected.cov_params())
    assert fit.redundancy == expected.df_resid


def test_tall_problem_matches_numpy():
    rng = np.random.default_rng(1)
    design, y = rng.normal(size=(20_001, 3)), rng.normal(size=20_001)
    assert_allclose(least_squares(design, y).coefficients, np.linalg.lstsq(design, y)[0])


def test_leverages_and_suspects(problem):
    design, y, _ = problem
    y[7] += 9
    fit = least_squares(design, y)
    assert_allclose(fit.leverages, sm.OLS(y, design).fit().get_influence().hat_matrix_diag)
    assert fit.suspects.tolist() == [7]
    assert least_squares(design, design @ [1, 2, 3]).suspects.size == 0


def test_no_spare_row_leaves_sigmas_unknown_unless_sigma_is_given():
    assert np.isnan(least_squares(np.eye(2), [1, 2]).sigmas).all()
    assert_allclose(least_squares(np.eye(2), [1, 2], sigma=0.5).sigmas, 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": -np.ones(30)}, "negative"),
        ({"weights": np.ones(29)}, "30 numbers"),
        ({"covariance": np.ones((30, 30))}, "positive definite"),
        ({"covariance": np.triu(np.ones((30, 30)))}, "symmetric"),
        ({"covariance": np.zeros(30)}, "positive"),
        ({"weights": 1, "covariance": 1}, "not both"),
        ({"sigma": 0}, "positive"),
    ],
)
def test_refuses_bad_weights(problem, options, message):
    with pytest.raises(InputError, match=message):
        least_squares(*problem[:2], **options)


def test_a_sigma_for_each_row_is_pointed_to_weights():
    with pytest.raises(InputError, match=r"sigma must be one number.*weights"):
        least_squares(np.ones(3), [1, 2, 3], sigma=np.ones(3))
