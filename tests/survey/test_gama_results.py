"""Textbook networks and a real tunnel, against GNU Gama's own results."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from stillmark.formats.networks import read_network
from stillmark.survey.adjustment import adjust
from stillmark.survey.comparison import compare
from stillmark.survey.network import Kind
from tests.outside import outside

TUNNEL = ["real/2020-barta-phase_0-1TK", "real/2020-barta-phase_1-1TK"]
WITH_A_BLUNDER = "2D/Ghilani21_10_DistanceAngle_fix"
GNSS = "3D/Ghilani_GNSS_Baselines"
NETWORKS = [
    *("1D/Baumann_Height_fix", "1D/Ghilani12_6_Height_fix", "1D/Niemeier_Height_free"),
    *("2D/Benning83_DistanceDirection_fix", "2D/Benning85", "2D/Ghilani14_5_Distance_fix", WITH_A_BLUNDER),
    *("2D/Grossmann_Direction_fix", "2D/StrangBorre_Distance_free"),
    *("3D/Baumann23_3_4_fix", GNSS, "3D/Wolf_3D_DistanceVerticalAngle_fix", *TUNNEL),
]


def network(name):
    return read_network(outside(f"networks/{name}.gkf"))


def gama_variances(matrix):
    size, band = (int(matrix.findtext(f"{{*}}{key}")) for key in ("dim", "band"))
    lengths = np.minimum(band + 1, size - np.arange(size))
    return np.array([float(entry.text) for entry in matrix.findall("{*}flt")])[lengths.cumsum() - lengths]


@pytest.mark.parametrize("name", NETWORKS)
def test_least_squares_agrees_with_gama(name):
    result, gama = adjust(network(name), "least-squares"), ElementTree.parse(outside(f"networks/{name}.xml"))
    at, expected = [], []
    for point in gama.find(".//{*}adjusted"):
        for coordinate in point[1:]:
            at.append(3 * result.network.names.index(point[0].text) + "xyz".index(coordinate.tag[-1].lower()))
            expected.append(float(coordinate.text))
    assert len(at) == result.adjusted.sum()
    # Gama mirrors y in this file's axes without mirroring the covariances, which costs it 0.04 mm.
    assert result.coordinates.flat[at] == pytest.approx(expected, abs=1e-4 if name == GNSS else 1e-6, rel=0)
    sigma0 = float(gama.findtext(".//{*}aposteriori"))
    assert result.sigma0 == pytest.approx(sigma0, rel=1e-3 if name == GNSS else 1e-5)
    assert result.redundancy == int(gama.findtext(".//{*}degrees-of-freedom"))
    assert len(result.solution.layout.pins) == int(gama.findtext(".//{*}defect"))
    variances = gama_variances(gama.find(".//{*}cov-mat"))[: len(at)]
    assert 1000 * result.sigmas.flat[at] == pytest.approx(np.sqrt(variances), rel=2e-3)
    if result.network.scale_by_fit:
        limits = [float(gama.findtext(f".//{{*}}{key}")) for key in ("lower", "upper")]
        assert result.global_test[1:] == pytest.approx(limits, abs=2e-3)


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != WITH_A_BLUNDER])
def test_the_default_leaves_a_clean_network_at_the_classical_result(name):
    robust, classical = adjust(network(name)), adjust(network(name), "least-squares")
    np.testing.assert_allclose(robust.coordinates, classical.coordinates, atol=1e-7, rtol=0)
    assert robust.faults == []


def test_the_textbook_blunder_is_named():
    result = adjust(network(WITH_A_BLUNDER))
    assert [result.network.describe(fault.culprit) for fault in result.blunders] == ["angle at D from A to B"]
    assert result.global_test.passed


@pytest.mark.parametrize("name", TUNNEL)
def test_ten_millimetres_in_any_well_checked_tunnel_distance(name):
    clean = adjust(tunnel := network(name))
    distances = (tunnel.observations["kind"] == Kind.SLOPE_DISTANCE) & (clean.redundancy_numbers > 0.5)
    assert distances.sum() >= 20
    for index in np.flatnonzero(distances):
        rows = tunnel.observations.copy()
        rows["value"][index] += 0.010
        result = adjust(replace(tunnel, observations=rows))
        assert [fault.culprit for fault in result.faults] == [index]
        assert np.linalg.norm(result.coordinates - clean.coordinates, axis=1).max() < 0.0005


def test_the_tunnel_held_still_between_its_epochs():
    comparison = compare(*map(network, TUNNEL))
    names = np.array(comparison.first.network.names)
    assert names[comparison.stable].tolist() == ["201", "202", "203", "204", "211", "212", "213", "214"]
    assert names[comparison.significant].tolist() == ["4901", "4902"]  # the stations, set up anew
