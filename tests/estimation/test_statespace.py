import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

from stillmark.estimation.statespace.components import gauss_markov, trend_noise
from stillmark.estimation.statespace.series import Model, run_filter, run_smoother


@pytest.mark.parametrize(("states", "channels"), [(1, 1), (3, 1), (2, 4), (5, 3)])
def test_filter_and_smoother_equal_statsmodels(states, channels):
    rng = np.random.default_rng(states)
    t, root, z = (rng.normal(size=(rows, states)) for rows in (states, states, channels))
    t[0, 1:] = z[0, 1::2] = 0
    model = Model(0.95 * t / abs(np.linalg.eigvals(t)).max(), root @ root.T, z, rng.uniform(0.1, 2, channels))
    table, start, covariance = rng.normal(size=(60, channels)), rng.normal(size=states), 3 * np.eye(states)
    table[rng.random(table.shape) < 0.2] = table[7] = np.nan
    t = model.transition

    peer = KalmanSmoother(channels, states, tolerance=0)
    peer.bind(table.copy())
    peer["transition"], peer["state_cov"], peer["selection"] = t, model.process_noise, np.eye(states)
    peer["design"], peer["obs_cov"] = z, np.diag(model.noise)
    peer.initialize_known(t @ start, t @ covariance @ t.T + model.process_noise)
    expected = peer.smooth()

    filtered = run_filter(model, start, covariance, table)
    r, n = run_smoother(model, filtered)
    x, p = filtered.states, filtered.covariances
    assert filtered.log_likelihood == pytest.approx(expected.llf_obs.sum())
    for ours, theirs in [
        (x, expected.filtered_state),
        (p, expected.filtered_state_cov),
        (x + np.einsum("tij,tj->ti", p @ t.T, r), expected.smoothed_state),
        (p - p @ t.T @ n @ t @ p, expected.smoothed_state_cov),
        (r @ model.process_noise, expected.smoothed_state_disturbance),
    ]:
        assert_allclose(ours, theirs.T, atol=1e-9)


def van_loan(drift, diffusion, step):
    """T and Q of dx = drift·x·dt + dw, from one matrix exponential."""
    m = len(drift)
    blocks = expm(step * np.block([[-drift, diffusion], [np.zeros((m, m)), drift.T]]))
    return blocks[m:, m:].T, blocks[m:, m:].T @ blocks[:m, m:]


@pytest.mark.parametrize("step", [0.01, 1.0, 7.5])
def test_components_are_their_continuous_processes(step):
    _, q = van_loan(np.array([[0.0, 1], [0, 0]]), np.diag([0.3, 0.02]), step)
    assert_allclose(trend_noise(step, 0.3, 0.02), q[np.triu_indices(2)])
    t, q = van_loan(np.array([[-1 / 4]]), np.array([[2 * 5 / 4]]), step)
    assert_allclose(gauss_markov(step, 4.0, 5.0), (t.item(), q.item()))
