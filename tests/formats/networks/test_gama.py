import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.formats.networks import read_network
from stillmark.formats.networks.gama import parse_gama
from stillmark.survey.adjustment import adjust
from stillmark.survey.network import ARCSECOND, CC, DEGREE, GON, Role
from tests.survey.simulation import document, site

POINTS = '<point id="A" x="0" y="0" z="0" fix="xyz"/><point id="B" x="30" y="40" z="1" adj="xyz"/>\n'
DISTANCE = '<obs from="A"><distance to="B" val="50" stdev="1"/></obs>'


def parse(body, **parts):
    return parse_gama(document(POINTS + body, **parts).encode())


def test_defaults():
    network = parse(DISTANCE, parameters="")
    assert (network.axes, network.clockwise, network.scale_by_fit) == ("ne", True, True)
    assert (network.sigma_apriori, network.confidence, network.tolerance) == (10, 0.95, 1)


def test_implicit_sigmas_take_the_unit_of_their_value():
    network = parse(
        """<obs from="A" orientation="12"><distance to="B" val="4000"/><s-distance to="B" val="1000"/>
        <direction to="B" val=" 63.9347 "/><direction to="B" val="57-32-28.428" extern="7"/>
        <z-angle to="B" val="99"/><azimuth to="B" val="-0-30-00"/></obs>
        <height-differences><dh from="A" to="B" val="1" dist="4"/><dh from="A" to="B" val="1" dist="4" stdev="1"/>
        </height-differences>""",
        parameters='sigma-apr="3"',
        implicit='distance-stdev="5 3 0.5" direction-stdev="10" zenith-angle-stdev="7" azimuth-stdev="2"',
    )
    assert network.sigmas == pytest.approx(
        [0.011, 0.008, 10 * CC, 10 * ARCSECOND, 7 * CC, 2 * ARCSECOND, 0.006, 0.001]
    )
    assert network.observations["value"][2:6] == pytest.approx(
        [63.9347 * GON, 63.9347 * GON, 99 * GON, -DEGREE / 2]
    )


def test_a_band_matrix_in_mixed_units():
    network = parse(
        """<obs from="A"><distance to="B" val="50"/><direction to="B" val="1-00-00"/><z-angle to="B" val="99"/>
        <cov-mat dim="3" band="1">4 1  9 -2  16</cov-mat></obs>"""
    )
    units = np.array([1e-3, ARCSECOND, CC])
    np.testing.assert_allclose(
        network.covariance.toarray() / np.outer(units, units), [[4, 1, 0], [1, 9, -2], [0, -2, 16]]
    )


def test_vectors_and_coordinates_combine_by_their_covariances():
    result = adjust(
        parse(
            """<vectors><vec from="A" to="B" dx="30.003" dy="40" dz="1.5" from_dh="1" to_dh="1.5"/>
            <cov-mat dim="3" band="2">2 1 0 2 0 1</cov-mat></vectors>
            <coordinates><point id="B" y="40" x="30"/><point id="C" z="7" adj="z"/>
            <cov-mat dim="3" band="0">1 1 1</cov-mat></coordinates>""",
            network='axes-xy="en"',
        )
    )
    shift = np.linalg.solve([[3, 1], [1, 3]], [0.003, 0])
    assert result.coordinates[1] == pytest.approx([30 + shift[0], 40 + shift[1], 1], abs=1e-9)
    assert result.coordinates[2, 2] == 7


def test_repeated_points_add_up_and_fix_beats_adj():
    network = parse('<point id=" C " z="5" fix="Z" adj="XYz"/><point id="C" x="1" y="2"/>' + DISTANCE)
    assert network.coordinates[2].tolist() == [1, 2, 5]
    assert network.roles[2].tolist() == [Role.DATUM, Role.DATUM, Role.FIXED]


def test_each_obs_element_is_a_set_of_its_own():
    network = parse('<obs from="A"><direction to="B" val="0" stdev="1"/></obs>' * 2)
    assert network.observations["set"].tolist() == [0, 1]


def test_a_zenith_angle_in_the_second_face_gives_a_height_between_given_positions():
    body = """<point id="C" x="100" y="0" adj="z"/>
        <obs from="A"><z-angle to="C" val="50" stdev="1"/><z-angle to="C" val="350" stdev="1"/></obs>"""
    result = adjust(parse(body))
    assert (result.coordinates[2, 2], result.redundancy) == (pytest.approx(100), 1)


def test_an_observation_of_an_undeclared_point_is_named_and_left_out():
    survey = site()
    survey.lines.append('<obs from="S1"><distance to="P9" val="5" stdev="1"/></obs>')
    assert adjust(survey.network()).left_out == {48: "point P9 is not declared as fixed or adjusted"}


def test_doctype_namespace_and_encoding():
    text = (
        '<?xml version="1.0" encoding="iso-8859-2"?><!DOCTYPE gama-local SYSTEM "gama-local.dtd">'
        + document(POINTS + DISTANCE)
        .replace(
            "<gama-local>",
            '<gama-local xmlns="http://www.gnu.org/software/gama/gama-local" version="2.0" '
            'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="gama-local.xsd">',
        )
        .replace('"B"', '"Kříž &amp; 1"')
    )
    assert parse_gama(text.encode("iso-8859-2")).names == ("A", "Kříž & 1")


@pytest.mark.parametrize(
    ("declaration", "use"),
    [
        ('[<!ENTITY e "50">]', ('val="50"', 'val="&e;"')),
        ('[<!ENTITY e SYSTEM "beside.txt">]', ("<parameters", "<description>&e;</description><parameters")),
        ('SYSTEM "gama-local.dtd"', ("<parameters", "<description>&e;</description><parameters")),
        ('SYSTEM "gama-local.dtd"', ('val="50"', 'val="5&e;0"')),
    ],
)
def test_entities_are_not_expanded(declaration, use):
    with pytest.raises(InputError, match="entities are not expanded"):
        parse_gama(f"<!DOCTYPE gama-local {declaration}>{document(POINTS + DISTANCE).replace(*use)}".encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<distance", "<gravity", "line 4: <gravity> is not supported inside <obs>"),
        ("stdev=", "sigma=", "line 4: <distance> has no attribute 'sigma'"),
        (' stdev="1"', "", "line 4: the distance from A to B has no standard deviation"),
        ('stdev="1"', 'stdev="0"', "distance from A to B needs a standard deviation above zero"),
        ('stdev="1"', 'stdev="1e300"', "that no instrument has"),
        ('val="50"', 'val="5O"', "distance from A to B is '5O'"),
        ('val="50"', 'val="nan"', "not a number"),
        ('val="50"', 'val="-5"', "distance from A to B must be above zero"),
        ('to="B"', 'to="A"', "joins a point to itself"),
        (' from="A"', "", "needs the attribute 'from'"),
        (' y="40"', "", "point B needs both x and y"),
        ('x="0" y="0" ', "", "point A is fixed, but its x is not given"),
        ('adj="xyz"', 'adj="xz"', "adj of B is 'xz'"),
        ("</obs>", "stray</obs>", "cannot hold the text 'stray'"),
        ("</obs>", '<cov-mat dim="2" band="0">1 1</cov-mat></obs>', "follows 1 observations"),
        ("</obs>", '<cov-mat dim="1" band="0">1 1</cov-mat></obs>', "holds 2 numbers"),
        (
            "</obs>",
            '<cov-mat dim="1" band="0">-1</cov-mat></obs>',
            "line 4: the covariance matrix is not positive",
        ),
        ("</obs>", '<azimuth to="B" val="1-75-00"/></obs>', "more than 60 minutes"),
        ("</obs>", "", "not well-formed XML"),
        (DISTANCE, "", "no observations"),
        ("<network ", '<network axes-xy="nn"', "axes-xy of <network> is 'nn'"),
        ('sigma-apr="1"', 'conf-pr="95"', "conf-pr between 0 and 1"),
        ("gama-local>", "gama-local-adjustment>", "a network starts with <gama-local>"),
    ],
)
def test_refusals_name_the_fault(tmp_path, old, new, message):
    (path := tmp_path / "net.gkf").write_text(document(POINTS + DISTANCE).replace(old, new))
    with pytest.raises(InputError, match=f"net.gkf: .*{message}"):
        read_network(path)


def test_a_reduction_to_the_ellipsoid_is_refused_where_it_would_matter():
    assert parse(DISTANCE, parameters='latitude="50" ellipsoid="wgs84"').names == ("A", "B")
    with pytest.raises(InputError, match="ellipsoid"):
        parse('<obs from="A"><z-angle to="B" val="99" stdev="1"/></obs>', parameters='latitude="50"')


def test_gamas_own_name_for_a_code_page():
    text = """<?xml version="1.0" encoding="cp-1250"?><gama-local><network><points-observations>
        <point id="Říp" z="1" fix="z"/><point id="B" adj="z"/>
        <height-differences><dh from="Říp" to="B" val="1" stdev="1"/></height-differences>
        </points-observations></network></gama-local>"""
    assert parse_gama(text.encode("cp1250")).names == ("Říp", "B")
