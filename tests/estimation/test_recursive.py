import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stillmark import InputError, RecursiveLeastSquares, least_squares
from tests.estimation import nist
from tests.outside import outside


@pytest.fixture
def stream():
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.ones(300), rng.normal(size=(300, 2)) * [1e-5, 1e4]])
    return rows, rows @ [1, 2e5, 3e-4] + rng.normal(size=300), rng.uniform(0.5, 2, 300)


@pytest.mark.parametrize("forgetting", [1, 0.99, 0.8])
def test_equals_the_batch_solution(stream, forgetting):
    rows, values, weights = stream
    rls = RecursiveLeastSquares(3, forgetting=forgetting)
    rls.update_many(*stream)
    batch = least_squares(rows, values, weights * forgetting ** np.arange(300.0)[::-1])
    assert_allclose(rls.coefficients, batch.coefficients, rtol=1e-10)
    assert_allclose(rls.covariance / rls.sigma0**2, batch.covariance / batch.sigma0**2, rtol=1e-9)
    assert rls.sigma0 == pytest.approx(
        batch.sigma0 if forgetting == 1 else 1.1, rel=1e-9 + 3 * (1 - forgetting) ** 0.5
    )


@pytest.mark.parametrize(("name", "wanted"), [("Longley", 10), ("Filip", 6.5), ("Pontius", 11)])
def test_certified_values(name, wanted):
    design, y, certified, _ = nist.read_certified(outside(f"nist/{name}.dat"))
    rls = RecursiveLeastSquares(len(certified))
    rls.update_many(design, y)
    assert nist.digits(rls.coefficients, certified) > wanted


def test_splits_saving_and_missing_rows_change_nothing(stream):
    whole, parts = RecursiveLeastSquares(3, forgetting=0.95), RecursiveLeastSquares(3, forgetting=0.95)
    errors = whole.update_many(*stream)
    for i, (row, value, weight) in enumerate(zip(*stream, strict=True)):
        assert parts.update(row.tolist(), value, weight) == errors[i]
        assert np.isnan(parts.update(row, None))
        parts = RecursiveLeastSquares.restore(parts.save())
    assert_array_equal(parts.coefficients, whole.coefficients)
    assert parts.count == 300


@pytest.mark.parametrize("still", [0.0, 3.7])
def test_a_regressor_that_stands_still_does_not_wind_up(still):
    rng, rls = np.random.default_rng(1), RecursiveLeastSquares(2, forgetting=0.99)

    def feed(x, slope):
        rls.update_many(np.column_stack([np.ones(len(x)), x]), 1 + slope * x + rng.normal(0, 0.1, len(x)))

    feed(rng.normal(size=500), 2)
    before = rls.sigmas[1]
    feed(np.full(100_000, still), 2)
    assert rls.sigmas[1] < 200 * before
    assert rls.coefficients[1] == pytest.approx(2, abs=0.1)
    feed(rng.normal(size=1000), -1)
    assert rls.coefficients[1] == pytest.approx(-1, abs=0.05)


def test_one_wild_row_is_forgotten():
    rng, rls = np.random.default_rng(2), RecursiveLeastSquares(2, forgetting=0.95)
    for wild in (0, 200):
        rows = np.column_stack([np.ones(1500), rng.normal(size=1500)])
        values = rows @ [1, 2 + wild]
        rows[wild, 1] = 999_999
        rls.update_many(rows, values)
        assert_allclose(rls.coefficients, [1, 2 + wild], atol=1e-6)


def test_undetermined_coefficients_stay_finite():
    rls = RecursiveLeastSquares(2)
    assert rls.coefficients.tolist() == [0, 0]
    for value in np.random.default_rng(3).normal(5, 1, 2000):
        rls.update([0.3, 0.7], value)
    assert rls.predict([0.3, 0.7]) == pytest.approx(5, abs=0.1)
    assert rls.coefficients[1] == 0
    assert np.isinf(rls.sigmas).all()


def test_bad_input_is_refused_and_changes_nothing():
    rls = RecursiveLeastSquares(1)
    rls.update(1, 20)
    for arguments in [([1, 2], 3), ([1], np.inf), ([np.inf], 1), (["x"], 1), ([1], 1, -1)]:
        with pytest.raises(InputError):
            rls.update(*arguments)
    assert rls.coefficients.tolist() == [20]
    with pytest.raises(InputError, match="forgetting"):
        RecursiveLeastSquares(1, forgetting=1.1)
