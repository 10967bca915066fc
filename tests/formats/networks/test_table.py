import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.formats.networks import read_network
from stillmark.survey.adjustment import adjust
from stillmark.survey.network import ARCSECOND, Role

LEVELLING = """kind,from,to,value,length,height
fixed,A,,,,12.013
fixed,B,,,,10.013
height_difference,A,C,-1.004,2,
height_difference,C,D,1.516,1,
height_difference,B,D,2.512,2,
height_difference,C,D,1.520,1.5,
"""
POLAR = """kind,from,to,value,unit,sigma,east,north,height,instrument_height,target_height
fixed,01,,,,,100,200,10,,
fixed,02,,,,,100,300,10,,
direction,01,02,10,deg,1,,,,,
direction,01,03,100,deg,1,,,,,
slope_distance,01,03,50,m,1,,,,1.5,0.5
zenith_angle,01,03,100,gon,3,,,,1.5,0.5
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "net.csv").write_text(text, encoding="utf-8")
        return read_network(tmp_path / "net.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        LEVELLING,
        LEVELLING.replace(",", ";").replace(".", ","),
        LEVELLING.upper().replace("_", " ").replace(",", "\t"),
        "\ufeffLevelling of 2 January\n\n" + LEVELLING.replace("\n", "\r\n\r\n"),
        LEVELLING.replace("\n", ",dry\n").replace("dry", "Remarks", 1),
    ],
)
def test_levelling_as_people_save_it(read, text):
    assert adjust(read(text)).coordinates[2:, 2] == pytest.approx([11.008304, 12.525696], abs=1e-6)


@pytest.mark.parametrize("text", [POLAR, POLAR.replace("100,deg", "100-00-00.0,")])
def test_a_polar_point_with_heights(read, text):
    network = read(text)
    assert network.names == ("01", "02", "03")
    assert network.sigmas[:2] == pytest.approx([ARCSECOND] * 2)
    assert adjust(network).coordinates[2] == pytest.approx([150, 200, 11])


def test_vectors_positions_and_bounds(read):
    network = read(
        "kind,from,to,x,y,z,sigma,sigma_z,corr_xz,bound\n"
        "position,A,,1,2,3,1,,,\nvector,A,B,10,20,30,2,5,0.5,\ndatum,B,,11,22,33,,,,0.1\n"
    )
    np.testing.assert_allclose(network.covariance.toarray()[3:, 3:] * 1e6, [[4, 0, 5], [0, 4, 0], [5, 0, 25]])
    assert network.roles[:, 0].tolist() == [Role.ADJUSTED, Role.DATUM]
    assert network.bounds[1].tolist() == [0.1] * 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("10,deg", "10,", "line 4: an angle needs gon or deg"),
        ("50,m", "50,ft", "line 6: lengths must be in m"),
        ("slope_distance", "range", "line 6: there is no kind 'range'"),
        ("east,north", "x,y", "name the columns east and north"),
        ("target_height", "target_hieght", "no column 'target_hieght'"),
        ("50,m,1", "50,m,", "line 6: the slope distance from 01 to 03 has no standard deviation"),
        ("direction,01,03", "direction,01,", "line 5: the row needs a value in the column to"),
        ("100,300,10", ",,", "line 3: point 02 needs coordinates"),
        ("100,200,10", ",,n/a", "point 01 needs coordinates"),
    ],
)
def test_refusals_name_the_fault(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(POLAR.replace(old, new))
