"""Adjustment of invented surveys, against their truth and against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from stillmark.errors import InputError
from stillmark.estimation.weight_names import NAMES
from stillmark.survey.adjustment import adjust
from stillmark.survey.field_book import FieldBook
from stillmark.survey.network import Kind, Role
from stillmark.survey.solver.equations import linearise, starting_unknowns
from tests.survey.simulation import POLAR, REFERENCES, SITE, Survey, grid, site

EVERY_KIND = (*POLAR, "angle", "azimuth", "distance", "dh")


def spoiled(network, errors):
    """Errors are added to the observations with these descriptions. NaN takes one away."""
    rows, names = network.observations.copy(), descriptions(network)
    for name, error in errors.items():
        rows["value"][names.index(name)] += error
    return replace(network, observations=rows)


def descriptions(network):
    return [network.describe(index) for index in range(len(network.observations))]


def blunders(result):
    return {result.network.describe(fault.culprit) for fault in result.blunders}


def levelling(heights, legs, sigma=0.001):
    book = FieldBook()
    for station, target, rise, *length in legs:
        book.observe(Kind.HEIGHT_DIFFERENCE, station, target, rise, sigma=sigma * np.sqrt(*length or [1]))
        for name in (station, target):
            book.point(
                name, z=heights.get(name, np.nan), height=Role.FIXED if name in heights else Role.ADJUSTED
            )
    return book.network()


def test_the_levelling_example_of_lin_song_and_jin():
    legs = [("A", "C", -1.004, 2), ("C", "D", 1.516, 1), ("B", "D", 2.512, 2), ("C", "D", 1.520, 1.5)]
    heights = {"A": 12.013, "B": 10.013}
    assert adjust(levelling(heights, legs)).coordinates[1:3, 2] == pytest.approx(
        [11.008304, 12.525696], abs=1e-6
    )
    incomplete = adjust(levelling(heights, legs[::2]))
    assert incomplete.coordinates[[1, 3], 2] == pytest.approx([11.009, 12.525])
    assert (incomplete.redundancy, incomplete.sigma0, incomplete.global_test) == (0, 0, None)


@pytest.mark.parametrize("clockwise", [True, False])
@pytest.mark.parametrize("axes", ["ne", "sw", "es", "wn", "en", "nw", "se", "ws"])
def test_every_kind_in_every_system_of_axes(axes, clockwise):
    survey = Survey(SITE, axes=axes, clockwise=clockwise, noise=0).declare(["S1"], fix="xyz")
    survey.declare(list(SITE)[1:], "", adj="xyz")
    for station in ("S1", "S2"):
        survey.station(station, [name for name in SITE if name != station], EVERY_KIND, 1.55, 1.3)
    assert np.abs(survey.errors(adjust(survey.network()))).max() < 1e-6


def test_the_jacobian_matches_differences():
    network = Survey(SITE).declare(SITE, adj="xyz").station("S1", REFERENCES, EVERY_KIND, 1.5).network()
    chosen = np.arange(len(network.observations))
    start = starting_unknowns(network, chosen, network.coordinates)
    slopes = [
        linearise(network, chosen, start - step).misclosures
        - linearise(network, chosen, start + step).misclosures
        for step in 1e-4 * np.eye(len(start))
    ]
    jacobian = linearise(network, chosen, start).jacobian.toarray()
    np.testing.assert_allclose(jacobian, np.transpose(slopes) / 2e-4, atol=1e-8)


@pytest.mark.parametrize("size", [4, 12], ids=["whole inverse", "selected inverse"])
@pytest.mark.parametrize("role", [{"fix": "xyz"}, {"adj": "XYZ"}], ids=["fixed", "free"])
def test_precision_and_reliability_match_dense_algebra(size, role):
    network = grid(size, size, POLAR, role=role).network()
    neighbours = (
        0.3 * (network.sigmas[1:] * network.sigmas[:-1]) * (np.arange(len(network.sigmas) - 1) % 3 > 0)
    )
    covariance = sparse.csr_array(network.covariance + sparse.diags_array([neighbours] * 2, offsets=[1, -1]))
    result = adjust(replace(network, covariance=covariance), "least-squares")

    solution, layout = result.solution, result.solution.layout
    A, P = solution.design.toarray(), np.linalg.inv(covariance.toarray())
    N, defect = A.T @ P @ A, len(layout.pins)
    conditions = np.linalg.eigh(N)[1][:, :defect] * layout.datum[:, None] * 1e6
    bordered = np.block([[N, conditions], [conditions.T, np.zeros((defect, defect))]])
    Q = np.linalg.inv(bordered)[: len(N), : len(N)]
    QvP = np.eye(len(A)) - A @ Q @ (A.T @ P)
    tests = np.sqrt((P * QvP.T).sum(axis=1))

    assert defect == (4 if "adj" in role else 0)
    assert np.abs(conditions.T @ (solution.unknowns - layout.start)[layout.columns]).max(initial=0) < 0.1
    count = result.adjusted.sum()
    blocks = [Q[i : i + 3, i : i + 3] for i in range(0, count, 3)]
    np.testing.assert_allclose(result.covariances[result.adjusted[:, 0]], blocks, atol=1e-12)
    np.testing.assert_allclose(result.redundancy_numbers, np.diag(QvP), atol=1e-6)
    np.testing.assert_allclose(result.normalised_residuals, P @ result.residuals / tests, atol=1e-5)
    np.testing.assert_allclose(result.detectable_errors, 4.1322 / tests, rtol=1e-4)


def test_an_ellipse_lies_along_a_sight_whose_distance_is_its_weakest_part():
    result = adjust(site(stations=("S1",), axes="en").network())
    major, minor, bearing = result.ellipses[result.network.names.index("P1")]
    assert major > 2 * minor
    assert np.degrees(bearing) == pytest.approx(90 + np.degrees(np.arctan2(15, 55)), abs=3)


@pytest.mark.parametrize(
    ("kinds", "role", "defect"),
    [
        (("dh",), "Z", 1),
        (("azimuth", "distance"), "XY", 2),
        (("distance",), "XY", 3),
        (("angle",), "XY", 4),
        (("direction", "z-angle"), "XYZ", 5),
    ],
)
def test_datum_defects(kinds, role, defect):
    survey = grid(4, 4, kinds, role={"adj": role})
    result = adjust(survey.network())
    assert len(result.solution.layout.pins) == defect
    assert result.redundancy_numbers.sum() == pytest.approx(result.redundancy)
    assert np.nanmax(np.abs(survey.errors(result))) < 0.003


def test_a_very_long_free_strip_keeps_its_turn_as_a_defect():
    assert len(adjust(grid(2, 700, role={"adj": "XY"}).network()).solution.layout.pins) == 3


def test_with_no_datum_named_all_the_given_points_move_least():
    result = adjust(grid(3, 3, role={"adj": "xy"}).network())
    assert np.abs((result.coordinates - result.network.coordinates)[:, :2].sum(axis=0)).max() < 1e-8


def test_a_very_precise_azimuth_is_no_defect():
    survey = Survey(SITE).declare(["S1"], fix="xy").declare(["S2", "P1"], off=0.1, adj="xy")
    survey.station("S1", ["S2", "P1"], ("direction", "distance")).station("S2", ["P1"], ("distance",))
    survey.lines.append(
        f'<obs><azimuth from="S1" to="S2" val="{survey.true_value("azimuth", "S1", "S2")}" stdev="1e-4"/></obs>'
    )
    assert np.nanmax(np.abs(survey.errors(adjust(survey.network())))) < 0.003


@pytest.mark.parametrize(
    "kinds",
    [
        ("direction",),
        ("angle",),
        ("angle", "distance"),
        ("azimuth",),
        ("direction", "z-angle"),
        POLAR,
        ("dh",),
    ],
)
def test_missing_coordinates_are_computed_though_no_fixed_point_sees_another(kinds):
    survey = grid(5, 5, kinds, given="")
    result = adjust(survey.network())
    assert not result.unfixed
    assert np.nanmax(np.abs(survey.errors(result))) < 0.005


@pytest.mark.parametrize(
    ("kinds", "targets", "axes"),
    [
        (("direction",), 3, "xy"),
        (("angle",), 3, "xy"),
        (("distance",), 3, "xy"),
        (("s-distance",), 5, "xyz"),
        (POLAR, 2, "xyz"),
    ],
    ids=["resection", "by angles", "arcs", "spheres", "free station"],
)
def test_a_station_finds_its_place(kinds, targets, axes):
    survey = Survey(SITE, noise=0).declare(REFERENCES, fix="xyz").declare(["S1"], "", adj=axes)
    result = adjust(survey.station("S1", REFERENCES[:targets], kinds).network())
    assert np.abs(survey.errors(result)[-1, : len(axes)]).max() < 1e-4


def test_a_free_network_needs_no_coordinates_at_all():
    survey = Survey(SITE).declare(SITE, "", adj="xyz")
    result = adjust(survey.station("S1", list(SITE)[1:]).station("S2", list(SITE)[2:]).network())
    span = np.linalg.norm(result.coordinates[2] - result.coordinates[4])
    assert span == pytest.approx(np.linalg.norm(np.subtract(SITE["R1"], SITE["R3"])), abs=0.003)


def test_of_two_mirror_solutions_neither_is_guessed():
    survey = Survey(SITE).declare(REFERENCES, fix="xy").declare(["S1", "S2"], "", adj="xy")
    survey.station("S1", REFERENCES[:2], ("distance",)).station("S2", REFERENCES, ("distance",))
    assert adjust(survey.network()).unfixed == {"S1": "xy"}


def test_coordinates_that_are_metres_off_cost_no_observation():
    survey = Survey(SITE).declare(REFERENCES, fix="xyz").declare(["S1", "S2", "P1"], off=8, adj="xyz")
    network = survey.station("S1", [*REFERENCES, "P1"]).station("S2", [*REFERENCES, "P1"]).network()
    for method in ("robust", "least-squares"):
        result = adjust(network, method)
        assert (result.faults, np.abs(survey.errors(result)).max() < 0.002) == ([], True)


@pytest.mark.parametrize("role", [{"fix": "xyz"}, {"adj": "XYZ"}], ids=["fixed", "free"])
def test_points_that_lack_observations_are_named_and_the_rest_is_solved(role):
    survey = site(stations=("S1",), role=role)
    survey.lines = [
        line.replace('adj="xyz"', 'adj="XYZ"') if "adj" in role else line for line in survey.lines
    ]
    lost = {"slope distance from S1 to P1": np.nan, "zenith angle from S1 to P3": np.nan}
    result = adjust(spoiled(survey.network(), lost))
    assert result.unfixed == {"P1": "xyz", "P3": "xyz"}
    assert set(result.left_out.values()) == {"point P1 cannot be fixed", "point P3 cannot be fixed"}
    assert np.nanmax(np.abs(survey.errors(result))) < 0.003


def test_a_datum_does_not_hide_a_part_that_swings():
    points = SITE | {"T1": (900, 1900, 100), "T2": (880, 1940, 100)}
    survey = Survey(points).declare(points, adj="XY").station("T1", ["T2", "R1"], ("distance",))
    survey.station("T2", ["R1"], ("distance",))
    for station in ("S1", "S2"):
        survey.station(station, list(SITE)[2:], ("direction", "distance"))
    assert adjust(survey.network()).unfixed == {"T1": "xy", "T2": "xy"}


def test_a_free_network_may_be_mostly_levelling():
    survey = grid(5, 5, ("dh",), role={"adj": "Z"})
    survey.points |= SITE
    survey.declare(["S1", "R1", "R2"], adj="XYZ").station("S1", ["R1", "R2"]).station("R1", ["0.0"], ("dh",))
    result = adjust(survey.network())
    assert (result.unfixed, len(result.solution.layout.pins)) == ({}, 4)


def test_a_point_whose_spheres_do_not_meet_does_not_cost_the_others():
    survey = site()
    survey.points["T"] = np.mean([SITE["R1"], SITE["R2"], SITE["R3"]], axis=0) + np.array([0, 0, 0.5])
    survey.declare("T", adj="xyz").station("T", REFERENCES[:3], ("s-distance",))
    result = adjust(spoiled(survey.network(), {"slope distance from T to R1": -0.1}))
    assert result.unfixed == {"T": "xyz"}
    assert np.nanmax(np.abs(survey.errors(result))) < 0.003


def test_a_line_that_reaches_no_benchmark_is_named():
    assert adjust(levelling({"A": 1}, [("A", "B", 1), ("C", "D", 1)])).unfixed == {"C": "z", "D": "z"}
    with pytest.raises(InputError, match="cannot fix S1"):
        adjust(
            Survey(SITE).declare(["R1"], fix="xy").declare(["S1"], adj="xy").station("S1", ["R1"]).network()
        )


@pytest.mark.parametrize("size", [0.02, 3.0, 500.0])
def test_blunders_are_named_and_do_not_bend_the_network(size):
    errors = {
        "slope distance from S1 to R3": size,
        "slope distance from S2 to P2": size,
        "direction from S1 to R1": min(size / 80, 2),
    }
    network = site().network()
    result = adjust(spoiled(network, errors))
    assert (blunders(result), result.moved) == (set(errors), [])
    without = adjust(spoiled(network, dict.fromkeys(errors, np.nan)), "least-squares")
    np.testing.assert_allclose(result.coordinates, without.coordinates, atol=1e-6, rtol=0)
    assert -result.residuals[descriptions(network).index("slope distance from S1 to R3")] == pytest.approx(
        size, abs=0.004
    )


def test_many_equal_blunders_do_not_mask_each_other():
    network = grid(8, 8).network()
    rows, bad = network.observations.copy(), np.arange(7, 640, 23)
    rows["value"][bad] += 15 * network.sigmas[bad]
    assert {fault.culprit for fault in adjust(replace(network, observations=rows)).faults} == set(bad)


def test_sigmas_stated_far_too_small_make_no_blunders():
    results = [adjust(site(seed, noise=5).network()) for seed in range(20)]
    assert sum(bool(result.faults) for result in results) <= 1
    assert not any(result.global_test.passed for result in results)


def test_legs_in_series_share_a_blunder_that_none_can_be_blamed_for():
    loops = [("A", "B", 1), ("B", "C", 1), ("A", "C", 2)] * 3
    result = adjust(levelling({"A": 0}, [*loops, ("B", "M", 0.5), ("M", "C", 0.6)]))
    (fault,) = result.faults
    assert {fault.culprit, *fault.ties} == {9, 10}
    assert result.coordinates[:3, 2] == pytest.approx([0, 1, 2], abs=1e-4)
    assert result.sigmas[3, 2] > 0.01 * result.global_test.ratio


def test_least_squares_drops_only_what_exceeds_the_files_tolerance():
    errors = {"slope distance from S1 to R3": 25.0, "slope distance from S2 to R1": 0.05}
    assert blunders(adjust(spoiled(site().network(), errors), "least-squares")) == {
        "slope distance from S1 to R3"
    }


@pytest.mark.parametrize("move", [(0.012, 0.008, -0.006), (2, -3, 1)])
def test_a_fixed_point_that_moved_is_freed(move):
    survey = site(moves={"R2": move})
    result = adjust(survey.network())
    assert [(fault.is_point, result.network.names[fault.culprit]) for fault in result.faults] == [
        (True, "R2")
    ]
    assert np.abs(survey.errors(result)).max() < 0.002


def test_of_two_benchmarks_that_disagree_neither_is_chosen():
    result = adjust(levelling({"A": 0, "B": 2.05}, [("A", "C", 1), ("C", "B", 1)] * 4))
    (fault,) = result.faults
    assert (fault.is_point, {fault.culprit, *fault.ties}) == (True, {0, 2})
    assert result.adjusted.sum() == 1


@pytest.mark.parametrize("method", NAMES)
def test_each_weight_function_resists_a_blunder(method):
    survey = site()
    result = adjust(spoiled(survey.network(), {"slope distance from S1 to P2": 0.1}), method)
    assert blunders(result) == {"slope distance from S1 to P2"}
    assert np.abs(survey.errors(result)).max() < 0.003


def weak_survey(seed):
    """Distances from known points that lie almost on one line."""
    random = np.random.default_rng(seed)
    known = {
        f"K{i}": np.add((x, 10, 0), random.uniform(-0.02, 0.02, 3)) for i, x in enumerate(range(-30, 100, 14))
    }
    survey = Survey(known | {"U": (68, -26, 9), "V": (14, 41, -11)}, seed).declare(known, fix="xyz")
    survey.declare("UV", off=0.04, adj="xyz")
    return survey.station("U", known, ("s-distance",)).station("V", known, ("s-distance",))


def test_prior_bounds_steady_weak_geometry_and_their_limits_hold_the_truth():
    plain, steadied = [], []
    for survey in map(weak_survey, range(10)):
        network = survey.network()
        result = adjust(replace(network, bounds=np.full_like(network.bounds, 0.05)))
        plain.append(np.abs(survey.errors(adjust(network))).max())
        steadied.append(np.abs(survey.errors(result)).max())
        truth = np.array([survey.in_axes(name) for name in "UV"])
        assert (result.limits[-2:, :, 0] <= truth).all()
        assert (truth <= result.limits[-2:, :, 1]).all()
    assert np.mean(steadied) < 0.035 < np.mean(plain) / 10


def test_bounds_that_the_observations_refute_are_refused():
    network = site(moves={"P2": (0.05, 0, 0)}).network()
    for method in ("robust", "least-squares"):
        with pytest.raises(InputError, match="point P2"):
            adjust(replace(network, bounds=np.full_like(network.bounds, 0.01)), method)


def test_refusals_name_their_cause():
    with pytest.raises(InputError, match="no method 'best'"):
        adjust(site().network(), "best")
    twins = (
        Survey(SITE)
        .declare(["R1", "R2"], fix="xy")
        .declare(["S1"], adj="xy")
        .station("S1", ["R1", "R2"])
        .network()
    )
    twins.coordinates[2] = twins.coordinates[0]
    with pytest.raises(InputError, match="direction from S1 to R1 joins points with the same x and y"):
        adjust(twins)
