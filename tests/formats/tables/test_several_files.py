"""Which files are one history."""

import pytest

from stillmark.errors import InputError
from tests.formats.helpers import PAYLOADS, read, saved
from tests.formats.tables.clean import ROWS, table

OTHER = [(t, a + 1, b + 1) for t, a, b in ROWS]


@pytest.mark.parametrize(
    ("files", "stations"),
    [
        ({"log_2024-03.csv": ROWS[:5], "log_2024-04.csv": ROWS[25:]}, [""]),
        ({"b.csv": ROWS[15:], "a.csv": ROWS[:15]}, [""]),
        ({"first.csv": ROWS[:20], "download.csv": ROWS[10:]}, [""]),
        ({"north.csv": ROWS, "south.csv": OTHER}, ["north/", "south/"]),
        ({"P1.csv": ROWS[:15], "P2.csv": OTHER[15:]}, ["P1/", "P2/"]),
        ({"piezo_1.csv": ROWS[::2], "piezo_2.csv": OTHER[1::2]}, ["piezo_1/", "piezo_2/"]),
        (
            {"x/jan.csv": ROWS[:9], "x/feb.csv": ROWS[9:], "y/jan.csv": OTHER[:9], "y/feb.csv": OTHER[9:]},
            ["x/", "y/"],
        ),
        (
            {
                f"p_{n}_2024-0{k + 1}.csv": rows[15 * k : 15 * k + 15]
                for n, rows in ((1, ROWS), (2, OTHER))
                for k in (0, 1)
            },
            ["p_1/", "p_2/"],
        ),
    ],
)
def test_several_files(tmp_path, files, stations):
    result = read(*(saved(tmp_path, table(rows=rows), name) for name, rows in files.items()))
    assert result.names == [station + name for station in stations for name in ("gap", "level")]
    assert len(result.readings) == 2 * sum(map(len, files.values()))


def test_a_later_import_of_another_station_does_not_run_on_in_the_same_channels(tmp_path):
    memory, original = {}, PAYLOADS / "campbell_toa5.dat"
    other = saved(tmp_path, original.read_text().replace("Toe", "Crest"))
    assert read(original, memory=memory).readings == read(original, memory=memory).readings
    with pytest.raises(InputError, match="holds readings of Toe/Hourly"):
        read(other, memory=memory)
    assert read(other, memory=memory, station="crest").names == ["crest/Tilt(1,1)", "crest/Weir"]


def test_files_of_two_serial_numbers_stay_apart(tmp_path):
    halves = ("a.csv", 1, ROWS[:15]), ("b.csv", 2, ROWS[15:])
    paths = [saved(tmp_path, f"Serial_number:\n{n}\n" + table(rows=rows), name) for name, n, rows in halves]
    assert read(*paths).names == ["a/gap", "a/level", "b/gap", "b/level"]
