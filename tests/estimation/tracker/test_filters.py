"""The bank's vectorised filters against the general Kalman recursion, which is held to statsmodels."""

import numpy as np
import pytest
from scipy.linalg import expm

from stillmark.compiled import kernel
from stillmark.estimation.statespace.series import Model, run_filter
from stillmark.estimation.tracker.filters import predict, update, weigh
from stillmark.estimation.tracker.models import LURCH, MODELS
from stillmark.estimation.tracker.state import CHANNEL, WORK
from tests.estimation.tracker.records import noise

DAYS, TICK, NOISE = 0.3, 0.2, 4.0


@kernel
def run_bank(channels, works, values):
    bank, work = channels[0].bank, works[0]
    for value in values:
        work.value = value
        predict(bank, work)
        weigh(bank, channels[0].learned, work)
        update(bank, work)


def discretised(model):
    """T and Q from the model in continuous time, by Van Loan's (1978) method."""
    drift, into = np.zeros((3, 3)), np.eye(3)
    drift[0, 1] = 1
    densities = [model.signal_noise / TICK, model.rate_noise / TICK**3, model.x2_noise / TICK**5]
    if model.decay:  # the wander is a part of the signal
        drift[[0, 2], 2], into[0, 2] = -model.decay / TICK, 1
        densities[2] = 2 * model.x2_noise * model.decay / TICK
    else:
        drift[1, 2] = 1
    both = expm(DAYS * np.block([[-drift, NOISE * into * densities @ into.T], [np.zeros((3, 3)), drift.T]]))
    return both[3:, 3:].T.copy(), both[3:, 3:].T @ both[:3, 3:]


@pytest.mark.parametrize("index", [i for i in range(LURCH) if not MODELS[i].alpha])
def test_each_linear_model(index):
    values = 2 * noise(30) + 0.1 * np.arange(30)
    channels, works = np.zeros(1, CHANNEL), np.zeros(1, WORK)
    bank = channels["bank"]
    bank["model"], bank["weight"], bank["noise"], bank["noise_count"] = index, 1, NOISE, 1
    bank["p00"] = bank["p11"] = bank["p22"] = 9
    works["days"], works["ticks"], works["variance"], works["usual_variance"] = DAYS, DAYS / TICK, 1, 1
    channels["learned"]["blunder_width"] = 1  # with no blunders, and no learning of the noise
    run_bank(channels, works, values)

    general = Model(*discretised(MODELS[index]), np.eye(1, 3), np.array([NOISE]))
    filtered = run_filter(general, np.zeros(3), 9 * np.eye(3), values[:, None])
    tolerance = 0.03 if MODELS[index].decay else 1e-8  # the wander's decay is a rational approximation
    ours = [bank[name][0, 0] for name in ("signal", "rate", "x2", "p00", "p01", "p02", "p11", "p12", "p22")]
    theirs = [*filtered.states[-1], *filtered.covariances[-1][np.triu_indices(3)]]
    assert ours == pytest.approx(theirs, rel=tolerance, abs=tolerance)
