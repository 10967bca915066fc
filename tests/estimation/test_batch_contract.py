"""What every batch estimator promises."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stillmark
from stillmark import InputError

FITS = {
    "least squares": lambda a, y, t: stillmark.least_squares(a, y),
    "robust": lambda a, y, t: stillmark.robust_fit(a, y),
    "huber": lambda a, y, t: stillmark.robust_fit(a, y, "huber"),
    "semiparametric": stillmark.semiparametric_fit,
    "robust semiparametric": lambda a, y, t: stillmark.semiparametric_fit(a, y, t, robust=True),
    "kernel": stillmark.kernel_fit,
    "two-stage": stillmark.two_stage_fit,
    "bounded": lambda a, y, t: stillmark.bounded_fit(a, y, error_bound=0.3, lower=-10, upper=10),
}
UNBOUNDED = [name for name in FITS if name != "bounded"]
TRUTH = np.array([5.0, 2, -1])
every_fit = pytest.mark.parametrize("name", FITS)


def case(seed=0, n=60):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    return design, design @ TRUTH + rng.uniform(-0.3, 0.3, n), np.arange(n, dtype=float)


@every_fit
def test_lists_columns_and_pandas_give_the_same(name):
    a, y, t = case()
    for array in (a, y, t):
        array.flags.writeable = False
    expected = FITS[name](a, y, t)
    assert_allclose(expected.fitted + expected.residuals, y)
    assert np.linalg.eigvalsh(expected.covariance).min() > 0
    for form in (
        (a.tolist(), y.tolist(), t.tolist()),
        (np.asfortranarray(a), y[:, None], t[:, None].astype(int)),
        (pd.DataFrame(a), pd.Series(y, index=t[::-1], dtype="Float64"), pd.Series(t)),
    ):
        assert_allclose(FITS[name](*form).coefficients, expected.coefficients, rtol=1e-6)
    assert FITS[name](a[:, 1], a[:, 1] + y - a @ TRUTH, t).coefficients == pytest.approx([1], abs=0.1)


@every_fit
def test_a_row_with_a_missing_value_is_absent(name):
    a, y, t = case()
    expected = FITS[name](*(np.delete(each, [4, 9], axis=0) for each in (a, y, t)))
    y[4], a[9, 1] = np.nan, np.nan
    for observed in (y, pd.Series(y).convert_dtypes(), np.ma.masked_equal(np.nan_to_num(y), 0)):
        fit = FITS[name](a, observed, t)
        assert_allclose(fit.coefficients, expected.coefficients)
        assert_array_equal(np.flatnonzero(np.isnan(fit.residuals)), [4, 9])
        assert np.isfinite(fit.fitted[4])


@pytest.mark.parametrize("name", UNBOUNDED)
@pytest.mark.parametrize("n", [12, 60])
def test_units_and_offsets_do_not_matter(name, n):
    a, y, t = case(n=n)
    expected, units = FITS[name](a, y, t), np.array([1, 1e-7, 1e8])
    fit = FITS[name](a * units, 6e6 + 1e-2 * y, 1.7e9 + 3600 * t)
    assert_allclose((fit.coefficients - [6e6, 0, 0]) * units * 100, expected.coefficients, atol=2e-3)
    assert_allclose(fit.sigmas * units * 100, expected.sigmas, rtol=0.02)


@pytest.mark.parametrize("name", UNBOUNDED)
@pytest.mark.parametrize("truth", [TRUTH, 0 * TRUTH])
def test_exact_fit(name, truth):
    a, _, t = case()
    fit = FITS[name](a, a @ truth, t)
    assert_allclose(fit.coefficients, truth, atol=1e-10)
    assert fit.sigmas.max() < 1e-10
    assert fit.suspects.size == 0


@every_fit
def test_intervals_cover_the_truth(name):
    fits = [FITS[name](*case(seed)) for seed in range(60)]
    assert 0.88 <= np.mean([np.abs(fit.coefficients - TRUTH) < 1.96 * fit.sigmas for fit in fits]) <= 0.99


@every_fit
def test_refuses_bad_arrays(name):
    a, y, t = case()
    for arguments, message in [
        ((a.T, y, t), "transpose"),
        ((a, y[1:], t), "60 rows but there are 59"),
        ((a, np.c_[y, y], t), "one column"),
        ((a, ["high"] * 60, t), "real numbers"),
        ((a, np.where(t == 7, np.inf, y), t), "infinite value in the observations, at index 7"),
        ((a, y * np.nan, t), "too few rows"),
        ((a[:0], y[:0], t[:0]), "too few rows"),
    ]:
        with pytest.raises(InputError, match=message):
            FITS[name](*arguments)


@pytest.mark.parametrize("name", UNBOUNDED)
def test_refuses_what_the_rows_cannot_determine(name):
    a, y, t = case()
    with pytest.raises(InputError, match="columns 0, 1, 3 are linearly dependent"):
        FITS[name](np.c_[a, 0.1 + 3 * a[:, 1]], y, t)
    with pytest.raises(InputError, match="column 3 is zero"):
        FITS[name](np.c_[a, 0 * y], y, t)
    with pytest.raises(InputError, match="too few rows"):
        FITS[name](a[:2], y[:2], t[:2])
