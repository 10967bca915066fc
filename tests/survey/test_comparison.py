import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.survey.comparison import compare
from tests.survey.simulation import REFERENCES, SITE, Survey, grid, site


def named(comparison, points):
    return {comparison.first.network.names[point] for point in np.flatnonzero(points)}


@pytest.mark.parametrize("role", [{"fix": "xyz"}, {"adj": "XYZ"}], ids=["fixed", "free"])
@pytest.mark.parametrize("stations", [("S1",), ("S1", "S2")])
def test_moved_references_are_told_from_the_rest(stations, role):
    moves = {"R2": (0.010, 0.005, -0.008), "R3": (0.010, 0.005, -0.008), "P1": (0, 0.003, -0.006)}
    comparison = compare(site(1, None, stations, role).network(), site(2, moves, stations, role).network())
    assert named(comparison, comparison.moved) == {"R2", "R3"}
    assert named(comparison, comparison.stable) == {"R1", "R4", "R5"}
    assert comparison.congruence < 1e-4
    assert "P1" in named(comparison, comparison.significant)
    truth = [moves.get(name, (0, 0, 0)) for name in comparison.first.network.names]
    assert (np.abs(comparison.shifts.sizes - truth) < 4 * comparison.shifts.sigmas).all()


def test_errors_in_the_fixed_coordinates_are_not_movement():
    first, second = site(1).network(), site(2).network()
    for network in (first, second):
        network.coordinates[0] += 0.03
    comparison = compare(first, second)
    assert named(comparison, comparison.stable) == set(REFERENCES)


def test_still_points_are_significant_as_often_as_the_confidence_says():
    comparisons = [compare(site(seed).network(), site(seed + 100).network()) for seed in range(40)]
    assert 0.01 < np.mean([comparison.significant[5:] for comparison in comparisons]) < 0.1
    assert sum(comparison.moved.any() for comparison in comparisons) <= 1


def test_each_epoch_may_have_its_own_frame_and_points():
    turned = {
        name: (5000 - east, north, height + 7) for name, (north, east, height) in SITE.items() if name != "P3"
    }
    later = (
        Survey(turned, 5)
        .declare(turned, adj="XYZ")
        .station("S1", list(turned)[2:])
        .station("S2", list(turned)[2:])
    )
    comparison = compare(site().network(), later.network())
    assert np.nanmax(np.abs(comparison.shifts.sizes)) < 0.004
    assert named(comparison, np.isnan(comparison.chances)) == {"P3"}


def test_a_benchmark_that_sank():
    first, second = grid(3, 3, ("dh",)).network(), grid(3, 3, ("dh",)).network()
    rows, sunk = second.observations, second.names.index("0.0")
    rows["value"] += 0.01 * (1.0 * (rows["station"] == sunk) - (rows["target"] == sunk))
    comparison = compare(first, second)
    assert named(comparison, comparison.significant) == {"0.0"}
    assert comparison.shifts.sizes[sunk, 2] == pytest.approx(-0.01)
    between_two = compare(first, second, reference=["0.0", "2.2"])
    assert named(between_two, between_two.undecided) == {"0.0", "2.2"}


def test_fixed_points_stay_fixed_where_the_observations_need_them():
    def resection(seed, move):
        survey = Survey(SITE, seed).declare(REFERENCES, fix="xy").declare(["S1"], adj="xy")
        survey.points = SITE | {"S1": np.add(SITE["S1"], move)}
        return survey.station("S1", REFERENCES, ("direction",)).network()

    comparison = compare(resection(1, 0), resection(2, (0.02, 0, 0)))
    assert named(comparison, comparison.significant) == {"S1"}
    assert comparison.shifts.sizes[-1, :2] == pytest.approx([0.02, 0], abs=0.002)


def test_refusals():
    with pytest.raises(InputError, match="R9 is not in both"):
        compare(site().network(), site().network(), reference=["R9"])
    with pytest.raises(InputError, match="same axes"):
        compare(site().network(), site(axes="en").network())
    with pytest.raises(InputError, match="no point in common"):
        compare(site().network(), grid(2, 2).network())
