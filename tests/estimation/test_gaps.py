import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from stillmark import InputError, em_least_squares, fill_gaps, learn_group
from stillmark.estimation.batch.gaps.state_space import GroupModel, smooth
from tests.estimation.protocols import gap_error, gappy_channels, interpolated, levelling


@pytest.mark.parametrize("start", [None, [0, 0], [100, -50]])
def test_levelling_reaches_least_squares_on_the_observed_legs(start):
    design, y, weights = levelling()
    y[[1, 3]] = np.nan
    fit = em_least_squares(design, y, weights, start=start)
    assert fit.converged
    assert_allclose(fit.coefficients, [11.009, 12.525], atol=1e-8)
    assert_allclose(fit.values[[1, 3]], 1.516, atol=1e-8)
    assert fit.redundancy == 0


def test_filter_and_smoother_match_conditioning_on_the_whole_record():
    table = gappy_channels(0, gap=2, epochs=12, channels=3)[1]
    table[5] = np.nan
    q, noise = np.array([[1, 0.6, -0.2], [0.6, 2, 0.3], [-0.2, 0.3, 1]]), np.array([0.1, 0.5, 0.2])
    model, seen = GroupModel(np.zeros(3), 0.8, q, noise), ~np.isnan(table.ravel())
    prior = np.kron(0.8 ** np.abs(np.arange(12) - np.arange(12)[:, None]), q / (1 - 0.8**2))
    readings = (prior + np.diag(np.tile(noise, 12)))[np.ix_(seen, seen)]
    gain = prior[:, seen] @ np.linalg.inv(readings)
    mean, covariance = gain @ table.ravel()[seen], prior - gain @ prior[seen]
    found = smooth(model, table)
    assert_allclose(found.states.ravel(), mean)
    assert_allclose(found.variances.ravel(), np.diag(covariance))
    assert found.log_likelihood == pytest.approx(
        multivariate_normal(cov=readings).logpdf(table.ravel()[seen])
    )

    moments = (covariance + np.outer(mean, mean)).reshape(12, 3, 12, 3)
    s00, s10, s11 = (sum(moments[t + i, :, t + j] for t in range(11)) for i, j in [(0, 0), (1, 0), (1, 1)])
    assert_allclose(found.state_squares, s00)
    assert_allclose(q @ found.step_by_state, s10 - 0.8 * s00)
    assert_allclose(found.step_squares, s11 - 0.8 * (s10 + s10.T) + 0.64 * s00)

    state = model.start()
    for t in np.delete(np.arange(12), 5):
        state = model.step(state, table[t], epochs=2 if t == 6 else 1)
    assert_allclose(state.values, mean[-3:])
    assert_allclose(state.covariance, covariance[-3:, -3:])


def test_learns_the_true_model():
    model = learn_group(gappy_channels(0, epochs=6000)[1])
    assert model.persistence == pytest.approx(0.95, abs=0.01)
    assert_allclose(model.step_covariance, 0.9 + 0.1 * np.eye(4), atol=0.07)
    assert_allclose(model.noise_variances, 0.09, atol=0.02)


@pytest.mark.parametrize(("method", "share"), [("state-space", 0.5), ("static", 0.65)])
def test_protocol(method, share):
    ours, plain, cover = [], [], []
    for readings, table in map(gappy_channels, range(6)):
        filled = fill_gaps(table, method=method)
        assert_array_equal(filled.values[~filled.inferred], readings[~filled.inferred])
        ours.append(gap_error(filled.values, readings, table))
        plain.append(gap_error(interpolated(table), readings, table))
        cover.append(np.mean((np.abs(filled.values - readings) < 1.96 * filled.sigmas)[filled.inferred]))
    assert np.mean(ours) < share * np.mean(plain)
    assert 0.9 < np.mean(cover) < 0.98


def test_units_offsets_and_containers_do_not_matter():
    table, units, offsets = gappy_channels(1)[1], np.array([1e-7, -1, 1e3, 1e8]), np.array([0, 6e6, 0, 1e9])
    expected = fill_gaps(table).values
    assert_allclose((fill_gaps(table * units + offsets).values - offsets) / units, expected, atol=1e-3)
    for form in (pd.DataFrame(table).convert_dtypes(), np.where(np.isnan(table), None, table).tolist()):
        assert_allclose(fill_gaps(form).values, expected)
    assert fill_gaps(table[:, 0]).values.shape == (1000,)


def test_trends_spikes_and_empty_rows():
    readings, table = gappy_channels(1)
    table[400:410] = np.nan
    trends = np.outer(np.arange(1000), [0.5, -0.3, 0, 20])
    spikes = 500 * (np.random.default_rng(0).random(table.shape) < 0.003)
    filled = fill_gaps(table + trends + spikes)
    assert gap_error(filled.values - trends, readings, table) < 0.55 * gap_error(
        interpolated(table), readings, table
    )


def test_unrelated_channels_do_no_harm():
    cases = [gappy_channels(seed, correlation=0) for seed in range(8)]
    ours = np.mean([gap_error(fill_gaps(table).values, readings, table) for readings, table in cases])
    assert ours < np.mean([gap_error(interpolated(table), readings, table) for readings, table in cases])


@pytest.mark.parametrize("method", ["state-space", "static"])
def test_constant_and_repeated_channels(method):
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    complete = np.column_stack([walk, walk, np.full(200, 0.1)])
    table = complete.copy()
    table[50:80, 1:] = np.nan
    assert_allclose(fill_gaps(table, method=method).values, complete, atol=0.02)


@pytest.mark.parametrize("seed", range(40))
def test_tiny_tables_give_finite_answers(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 3, (rng.integers(3, 9), rng.integers(1, 7))) * 0.1
    table[2:][rng.random(table[2:].shape) < 0.5] = np.nan
    filled = fill_gaps(rng.permutation(table))
    assert np.isfinite([filled.values, filled.sigmas]).all()
    assert np.abs(filled.values).max() < 2


def test_refusals():
    for table, message in [
        ([], "empty"),
        ([[1, np.nan], [2, np.nan]], "column 1 has too few"),
        ([[1], [2, 3]], "equal length"),
    ]:
        with pytest.raises(InputError, match=message):
            fill_gaps(table)


def test_chance_correlations_of_a_short_wide_table_are_not_trusted():
    rng = np.random.default_rng(0)
    truth, lost = rng.normal(size=(30, 20)).cumsum(axis=0), rng.random((30, 20)) < 0.12
    filled = fill_gaps(np.where(lost, np.nan, truth))
    assert np.mean(np.abs(filled.values - truth)[lost] < 2 * filled.sigmas[lost]) > 0.85
