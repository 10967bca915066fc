import pytest

from stillmark.config.sources import DEFAULT_SOURCE, FileSettings
from stillmark.formats.files import read_files
from stillmark.formats.messages import Decoder
from stillmark.formats.units import conversion, in_known_units
from stillmark.readings import Message
from tests.formats.helpers import NOW, Result, saved


@pytest.mark.parametrize(
    ("value", "unit", "wanted", "result"),
    [
        (1, "inches", "mm", 25.4),
        (1, "MPa", "kPa", 1000),
        (14.6959488, "PSI", "hPa", 1013.25),
        (212, "°F", "Celsius", 100),
        (0, "℃", "K", 273.15),
        (100, "gon", "°", 90),
        (5, "µm", "Millimeters", 0.005),
    ],
)
def test_conversions(value, unit, wanted, result):
    factor, offset = conversion(unit, wanted)
    assert value * factor + offset == pytest.approx(result)


def test_each_message_is_converted_from_its_own_unit():
    payloads = [
        b'{"time": %d, "value": %s, "unit": "%s", "sigma": 0.001}' % entry
        for entry in [(1, b"9", b"Hz"), (2, b"0.0122", b"m"), (3, b"12.3", b"mm")]
    ]
    batch = Decoder([DEFAULT_SOURCE], {}).decode([Message("sensors/a", payload, NOW) for payload in payloads])
    result = Result([in_known_units(batch, lambda name, stated: "mm")])
    assert (result.values, result.sigmas, result.units) == ([12.2, 12.3], [1, 0.001], {"a": "mm"})
    assert result.reasons == ["other_unit"]


def test_columns_of_units(tmp_path):
    text = "time,gap,unit,T,T unit\n2024-01-01,12.1,mm,10,C\n2024-01-02,0.0122,m,50,F\n2024-01-03,12.3,,9,C\n"
    batches = read_files([saved(tmp_path, text)], FileSettings(station="s"), {})
    result = Result([in_known_units(batch, lambda name, stated: stated) for batch in batches])
    assert (result.values, result.units) == ([10, 10, 9, 12.1, 12.2, 12.3], {"s/gap": "mm", "s/T": "C"})
