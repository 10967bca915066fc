import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.robust import norms

from stillmark import InputError, robust_weights
from stillmark.estimation.weights import NAMES, weight_function

U = np.linspace(-9, 9, 200)


@pytest.mark.parametrize(
    ("name", "norm"),
    [
        ("huber", norms.HuberT()),
        ("tukey", norms.TukeyBiweight(4.6851)),
        ("hampel", norms.Hampel(1.5, 3, 6)),
        ("andrews", norms.AndrewWave()),
    ],
)
def test_matches_statsmodels(name, norm):
    assert_allclose(robust_weights(name, U), norm.weights(U), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "at_two"),
    {
        "l1": 0.5,
        "l1-l2": 0.57735,
        "welsch": 0.63824,
        "danish": 0.45943,
        "fair": 0.41173,
        "geman-mcclure": 0.04,
        "igg": 0.75,
        "igg3": 1 / 3,
        "cauchy": 0.58711,
    }.items(),
)
def test_worked_values(name, at_two):
    assert robust_weights(name, -2) == pytest.approx(at_two, abs=2e-5)


@pytest.mark.parametrize("name", NAMES)
def test_weights_never_rise_and_redescending_ones_let_go(name):
    weights = robust_weights(name, [0, *np.geomspace(0.01, 1e6, 300), np.inf])
    assert np.isfinite(weights).all()
    assert (np.diff(weights) <= 0).all()
    assert weights[-1] == 0
    assert (weights[-2] * 1e6 < 0.01) == weight_function(name).redescends


def test_spellings_and_constants():
    spelled = ["Huber", "IGG-III", "igg_3", "Geman–McClure", "GM", "L1L2", " bisquare"]
    expected = ["huber", "igg3", "igg3", "geman-mcclure", "geman-mcclure", "l1-l2", "tukey"]
    assert [weight_function(name).name for name in spelled] == expected
    assert robust_weights(weight_function("huber", 2), 4) == 0.5
    for arguments, message in [
        (("hub",), "choose from"),
        (("igg", 2), "takes 2"),
        (("igg", (3, 2)), "increasing"),
    ]:
        with pytest.raises(InputError, match=message):
            weight_function(*arguments)


def test_names_and_least_squares_load_no_compiler():
    code = "import sys, stillmark, stillmark.estimation.weight_names; stillmark.least_squares; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "scipy"} & set(loaded.split())
