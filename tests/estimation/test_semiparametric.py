import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator, make_smoothing_spline
from scipy.optimize import least_squares as optimise

from stillmark import InputError, kernel_fit, nonlinear_fit, semiparametric_fit, two_stage_fit
from stillmark.estimation.batch.semiparametric import CRITERIA
from tests.estimation.protocols import SEMIPARAMETRIC_TRUTH, semiparametric_case

N = 50


@pytest.fixture
def uneven():
    rng = np.random.default_rng(0)
    t, design = rng.uniform(0.5, 1.5, N).cumsum(), rng.normal(size=(N, 2))
    return design, design @ [2, -1] + np.sin(t / 5) + rng.normal(0, 0.2, N), t, rng.uniform(2, 8, N)


def penalty_matrix(name, t):
    """R, written out in full."""
    h, first, apart = np.diff(t), np.diff(np.eye(N), axis=0), np.abs(t - t[:, None])
    if name == "spline":
        second = np.diff(first / h[:, None], axis=0)
        band = np.diag((h[:-1] + h[1:]) / 3) + np.diag(h[1:-1] / 6, 1) + np.diag(h[1:-1] / 6, -1)
        return second.T @ np.linalg.solve(band, second)
    if name == "difference":
        return first.T @ (first / h[:, None])
    if name == "second-difference":
        return np.diff(first, axis=0).T @ np.diff(first, axis=0)
    if name == "ar1":
        return np.linalg.inv(0.8 ** (apart / np.median(h)) / (1 - 0.8**2))
    x = 2 * apart / 3
    return np.linalg.inv(np.where(x < 1, 1 - 1.5 * x**2 + 0.75 * x**3, np.maximum(2 - x, 0) ** 3 / 4))


def normal_equations(design, y, weights, penalty, constraint=None):
    """[X, S], its cofactors and the trace of the hat matrix, with S orthogonal to the constraint."""
    p, joint = design.shape[1], np.column_stack([design, np.eye(N)])
    normal = joint.T * weights @ joint
    normal[p:, p:] += penalty
    free = np.eye(p + N)
    if constraint is not None:
        free = np.linalg.svd(np.column_stack([np.zeros((len(constraint), p)), constraint * weights]))[2]
        free = free[len(constraint) :].T
    cofactors = free @ np.linalg.inv(free.T @ normal @ free) @ free.T
    solver = cofactors @ joint.T * weights
    return solver @ y, cofactors, np.trace(joint @ solver)


def assert_same(fit, solution, cofactors, freedom):
    assert_allclose([*fit.coefficients, *fit.smooth], solution, atol=1e-8)
    assert_allclose([*fit.sigmas, *fit.smooth_sigmas], fit.sigma0 * np.sqrt(np.diag(cofactors)), rtol=1e-7)
    assert fit.degrees_of_freedom == pytest.approx(freedom)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("spline", {}),
        ("difference", {}),
        ("second-difference", {}),
        ("ar1", {"correlation": 0.8}),
        ("distance", {"reach": 3}),
    ],
)
def test_matches_the_full_normal_equations(uneven, name, options):
    design, y, t, weights = uneven
    fit = semiparametric_fit(design, y, t, penalty=name, smoothing=7, weights=weights, **options)
    assert_same(fit, *normal_equations(design, y, weights, 7 * penalty_matrix(name, t)))
    chosen = semiparametric_fit(design, y, t, penalty=name)
    assert_allclose(chosen.coefficients, [2, -1], atol=0.1)


@pytest.mark.parametrize("shared", [1, 2])
def test_terms_that_the_penalty_leaves_free_go_to_the_coefficients(uneven, shared):
    design, y, t, weights = uneven
    terms, odd = np.array([np.ones(N), t]), np.arange(N) % 2
    design = np.column_stack([odd, design, 1 - odd, *terms[1:shared]])
    fit = semiparametric_fit(design, y, t, smoothing=7, weights=weights)
    assert_same(fit, *normal_equations(design, y, weights, 7 * penalty_matrix("spline", t), terms[:shared]))


def test_matches_scipys_smoothers(uneven):
    _, y, t, weights = uneven
    fit = semiparametric_fit(None, y, t, smoothing=3, weights=weights)
    assert_allclose(fit.smooth, make_smoothing_spline(t, y, weights, lam=3)(t), atol=1e-9)
    points = np.random.default_rng(1).uniform(0, 40, (N, 2))
    fit = semiparametric_fit(None, y, points + 5e6, smoothing=3, weights=weights)
    assert_allclose(fit.smooth, RBFInterpolator(points, y, smoothing=3 / weights)(points), atol=1e-7)


def test_thin_plate_separates_a_surface():
    rng = np.random.default_rng(2)
    points, load = rng.uniform(0, 100, (200, 2)), rng.normal(size=200)
    surface = np.sin(points[:, 0] / 20) * np.cos(points[:, 1] / 30)
    fit = semiparametric_fit(load, 2 * load + surface + rng.normal(0, 0.1, 200), points)
    assert fit.coefficients == pytest.approx([2], abs=0.03)
    assert np.std(fit.smooth - surface) < 0.06


@pytest.mark.parametrize("noise", [0.002, 0.05])
def test_robust_thin_plate_keeps_the_surface(noise):
    rng = np.random.default_rng(1)
    points = rng.random((150, 2))
    y = np.sin(4 * points[:, 0]) + rng.normal(0, noise, 150) + 5 * (np.arange(150) % 15 == 0)
    assert semiparametric_fit(None, y, points, robust=True).suspects.tolist() == list(range(0, 150, 15))


def test_chosen_smoothing_meets_its_criterion(uneven):
    design, y, t, _ = uneven
    fit = semiparametric_fit(design, y, t)
    roughness = fit.smooth @ penalty_matrix("spline", t) @ fit.smooth
    assert fit.smoothing == pytest.approx(
        fit.sigma0**2 / (roughness / (fit.degrees_of_freedom - 4)), rel=0.03
    )

    def score(smoothing):
        fit = semiparametric_fit(design, y, t, smoothing=smoothing)
        return fit.sigma0**2 / fit.redundancy

    assert score("gcv") <= 1.0001 * min(map(score, np.geomspace(0.1, 1e5, 60)))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_protocol(criterion):
    cases = [semiparametric_case(seed) for seed in range(100)]
    fits = [semiparametric_fit(*case[:3], smoothing=criterion) for case in cases]
    assert np.sqrt(np.mean([np.sum((fit.coefficients - SEMIPARAMETRIC_TRUTH) ** 2) for fit in fits])) < 0.056
    assert np.std([fit.smooth - case[3] for fit, case in zip(fits, cases, strict=True)]) < 0.145


@pytest.mark.parametrize("estimator", [semiparametric_fit, kernel_fit])
def test_order_repeats_and_dates(estimator):
    design, y, t, _ = semiparametric_case(0)
    days, order = np.round(t * 60), np.random.default_rng(0).permutation(200)
    expected, dates = estimator(design, y, days), pd.to_datetime(days[order], unit="D")
    assert np.ptp(expected.smooth[days == 30]) < 1e-9
    for times in (days[order], dates.to_numpy(), pd.Series(dates.tz_localize("UTC")), list(dates.date)):
        assert_allclose(estimator(design[order], y[order], times).smooth, expected.smooth[order], atol=1e-6)


def test_long_series_stays_accurate():
    design, y, t, smooth = semiparametric_case(0, n=100_000)
    fit = semiparametric_fit(design, y + 1e4 * t, t)
    assert np.std(fit.smooth - smooth - 1e4 * t) < 0.015
    assert_allclose(fit.coefficients, SEMIPARAMETRIC_TRUTH, atol=0.005)


@pytest.mark.parametrize("size", [6, 1e30])
@pytest.mark.parametrize("name", [True, "igg3"])
def test_robust_variant(size, name):
    design, y, t, smooth = semiparametric_case(1)
    bad = np.flatnonzero(np.random.default_rng(0).random(200) < 0.2)
    y[bad] += size
    fit = semiparametric_fit(design, y, t, robust=name)
    assert fit.suspects.tolist() == bad.tolist()
    assert np.std(fit.smooth - smooth) < 0.22
    assert fit.sigma0 == pytest.approx(0.5, abs=0.08)


def test_robust_variant_follows_a_real_step():
    design, y, t, smooth = semiparametric_case(1)
    fit = semiparametric_fit(design, y + 30 * (t > 0.6), t, robust=True)
    assert np.abs(fit.smooth - smooth - 30 * (t > 0.6))[np.abs(t - 0.6) > 0.04].max() < 1.5
    assert len(fit.suspects) < 16


@pytest.mark.parametrize("noise", [0, 1e-6, 1e-4])
@pytest.mark.parametrize("robust", [False, True])
def test_a_bend_in_a_quiet_record_is_no_blunder(noise, robust):
    design, _, t, smooth = semiparametric_case(0)
    y = design @ SEMIPARAMETRIC_TRUTH + smooth + np.random.default_rng(1).normal(0, noise, 200)
    y[77] += robust
    fit = semiparametric_fit(design, y, t, robust=robust)
    assert fit.suspects.tolist() == [77] * robust
    assert np.abs(fit.smooth - smooth).max() < 0.01


@pytest.mark.parametrize("noise", [0.01, 0.1, 0.3])
def test_a_collapse_is_not_rejected_as_blunders(noise):
    t = np.linspace(0, 9.9, 300)
    movement = -10 * np.log(1 - t / 10)
    fit = semiparametric_fit(None, movement + np.random.default_rng(0).normal(0, noise, 300), t, robust=True)
    assert fit.smooth[-1] > 0.95 * movement[-1]


def test_nonlinear_variant_matches_a_general_optimiser(uneven):
    design, noise, t, _ = uneven
    level, root = np.abs(design[:, 0]), np.diff(np.eye(N), axis=0) / np.sqrt(np.diff(t))[:, None]

    def model(x):
        return x[0] * np.exp(x[1] * level)

    y = model([3, 0.8]) + noise - design @ [2, -1]
    fit = nonlinear_fit(model, y, t, [1, 3], penalty="difference", smoothing=4)
    best = optimise(
        lambda z: [*(model(z) + z[2:] - y), *(2 * root @ z[2:])], [3, 0.8, *[0] * N], xtol=1e-14, ftol=1e-14
    )
    assert fit.converged
    assert_allclose([*fit.coefficients, *fit.smooth], best.x, atol=1e-4)
    assert_allclose(fit.fitted, model(fit.coefficients) + fit.smooth)


def test_nonlinear_model_may_hold_a_constant():
    design, y, t, _ = semiparametric_case(0)
    design = np.column_stack([np.ones(200), design])
    fit = nonlinear_fit(lambda x: design @ x**3, y + 8, t, [1, 1, -2])
    assert fit.converged
    assert_allclose(fit.coefficients**3, semiparametric_fit(design, y + 8, t).coefficients, atol=1e-4)


def test_quasi_likelihood_solves_its_equations():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 400)
    load = rng.uniform(0, 10, 400)
    counts = rng.poisson(4 * load + 6 + 4 * np.sin(6 * t))
    fit = semiparametric_fit(load, counts, t, variance=lambda mean: mean)
    assert fit.converged
    assert abs(load @ (fit.residuals / fit.fitted)) < 0.01
    assert (fit.coefficients[0], fit.sigma0) == pytest.approx((4, 1), abs=0.15)


def test_kernel_estimators_match_their_matrices(uneven):
    design, y, t, _ = uneven
    kernel = np.maximum(0, 1 - ((t - t[:, None]) / 4) ** 2)
    kernel /= kernel.sum(axis=1, keepdims=True)
    solver = np.linalg.pinv(design - kernel @ design) @ (np.eye(N) - kernel)
    fit = kernel_fit(design, y, t, bandwidth=4)
    assert_allclose(fit.coefficients, solver @ y)
    assert_allclose(fit.smooth, kernel @ (y - design @ solver @ y), atol=1e-12)
    assert_allclose(fit.covariance, fit.sigma0**2 * solver @ solver.T)

    design = np.column_stack([design, np.ones(N)])
    smooth = kernel @ (y - design @ np.linalg.lstsq(design, y)[0])
    assert_allclose(
        two_stage_fit(design, y, t, bandwidth=4).coefficients[:2], np.linalg.lstsq(design, y - smooth)[0][:2]
    )


def test_refusals(uneven):
    design, y, t, _ = uneven
    for times, options, message in [
        (t[1:], {}, "each of the 50 rows"),
        (0 * t, {}, "same in every row"),
        (t, {"penalty": "thin-plate"}, "two columns"),
        (np.c_[t, 2 * t], {}, "one line"),
        (t, {"penalty": "cubic"}, "choose from"),
        (t, {"smoothing": 0}, "positive"),
        (t, {"reach": 2}, "goes with"),
        (t, {"penalty": "ar1", "correlation": 1}, "between 0 and 1"),
    ]:
        with pytest.raises(InputError, match=message):
            semiparametric_fit(design, y, times, **options)
    with pytest.raises(InputError, match="nothing to average"):
        kernel_fit(design, y, t, bandwidth=0.1)


@pytest.mark.parametrize("fit", [semiparametric_fit, kernel_fit, two_stage_fit])
def test_an_offset_does_not_pass_for_a_trend(uneven, fit):
    design, y, t, _ = uneven
    bare = fit(np.column_stack([t, design]), y + 1000, t)
    full = fit(np.column_stack([np.ones(N), t, design]), y + 1000, t)
    assert_allclose(bare.coefficients, full.coefficients[1:], rtol=1e-5)
    assert_allclose(bare.sigmas, full.sigmas[1:], rtol=1e-4)
    assert_allclose(bare.smooth, full.smooth + full.coefficients[0], rtol=1e-6)
