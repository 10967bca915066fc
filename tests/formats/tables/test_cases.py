"""Files with known answers: small invented ones, and real ones."""

import csv

import pytest

from stillmark.errors import InputError
from stillmark.formats.networks.table import read_network_table
from tests.formats.helpers import at, read
from tests.formats.tables.clean import CASES
from tests.outside import outside


@pytest.mark.parametrize(
    ("name", "channel", "count", "start", "first"),
    [
        ("loggers/toa5/Station_Daily.dat", "WaterLvl_Min", 56, "2014-04-11", 0.559),
        ("loggers/toa5/TestLogger_Hourly_1.dat", "AirT_C(42)", 3, "2021-06-18T21:00", 26.29),
        ("loggers/toa5/test_raw_SlimTableMem1.txt", "Temperature_Avg", 1151, "2019-05-26T12:00", -2.071),
        ("loggers/toa5/test_raw_DataTable2.txt", "Pressure_L", 11163, "2022-05-16T12:30", 1018),
        ("gnss/pbo/position.P094.cwu.nam14.csv", "North (mm)", 6390, "2006-11-22", 0),
        (
            "gnss/spotgins/SPOTGINS_CONZ00CHL.enu_East.sari",
            "Data[2]",
            3955,
            "2002-06-21T12:19:35.4",
            2.734861,
        ),
        ("structures/Example_DISP_INTERVENTION.csv", "DISP", 17095, "2013-08-01", 25.725783),
    ],
)
def test_real_files(name, channel, count, start, first):
    result = read(outside(name))
    rows = [row for row in result.readings if row[0] == channel]
    assert (len(rows), rows[0][1:]) == (
        count,
        (pytest.approx(at(start), abs=10**8 * ("sari" in name)), first),
    )
    assert "RECORD" not in result.names


def test_a_real_workbook_equals_its_csv():
    workbook = read(outside("structures/ThemeA_data_fmt03.xlsx"))
    assert workbook.readings == read(outside("structures/icold2022_themeA.derived.csv")).readings
    assert len(workbook.names) == 10


def test_real_stations_given_together_stay_apart():
    paths = [*outside("gnss/pbo").glob("*P09*.csv"), *outside("gnss/japan").glob("J[14]*.csv")]
    assert read(*paths).names == [
        *(f"{station}/{axis}" for station in ("J188", "J490") for axis in ("lat", "lon", "ver")),
        *(
            f"position.{station}.cwu.nam14/{axis} (mm)"
            for station in ("P092", "P094")
            for axis in ("East", "North")
        ),
    ]


with (CASES / "cases.tsv").open(encoding="utf-8") as file:
    ANSWERS = {row["file"]: row for row in csv.DictReader(file, delimiter="\t") if row["channels"]}


@pytest.mark.parametrize("name", ANSWERS)
def test_each_case_gives_its_answer(name):
    result, answer = read(CASES / name), ANSWERS[name]
    assert (len(result.names), len(result.readings)) == (int(answer["channels"]), int(answer["readings"]))
    assert min(result.times) == at(answer["first_time"])
    assert (at(answer["first_time"]), float(answer["first_value"])) in [row[1:] for row in result.readings]
    assert len(result.rejects) == {"toa5_cut_last_line.dat": 1, "clock_reset_1970.csv": 2}.get(name, 0)


def test_a_point_in_another_letter_case():
    with pytest.raises(InputError, match="line 6: p1 and P1 differ only in letter case"):
        read_network_table(CASES / "network_name_case.csv")
