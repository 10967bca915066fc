"""Several tables on one sheet."""

from datetime import timedelta

import pytest
import xlsxwriter

from stillmark.errors import InputError
from tests.formats.helpers import read, saved
from tests.formats.tables.clean import CLEAN, ROWS, table


def side_by_side(header, stamp, gap=""):
    rows = (f"{t:{stamp}},{a},{gap}{t + timedelta(minutes=5):{stamp}},{b}\n" for t, a, b in ROWS)
    return f"{header}\n{''.join(rows)}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (side_by_side("Time,A,Time,B", "%F %T"), "its own times"),
        (side_by_side("S1,,S2,\nTime,Value,Time,Value", "%F %T"), "times in both"),
        (side_by_side("S1,,,S2,,\nDate,Time,Value,Date,Time,Value", "%F,%T"), "times in both"),
        (side_by_side("Time A,Value A,,Time B,Value B", "%F %T", ","), "times in both"),
        (side_by_side("t1,A,t2,B", "%s"), "times in both"),
    ],
)
def test_sensors_with_their_own_times_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, text))


def test_the_time_of_a_maximum_is_no_rival(tmp_path):
    assert read(saved(tmp_path, side_by_side("Time,gap,Time of max,level", "%F %T"))).readings == CLEAN


def other_sensor(**later):
    return table(rows=[(t + timedelta(**later), a + 50, b) for t, a, b in ROWS])


@pytest.mark.parametrize(
    "text",
    [
        f"North wall\n{table()}\nSouth wall\n{other_sensor()}",
        f"North wall\n{table()}\nSouth wall\n{other_sensor(days=100)}",
        f"1001\n{table()}\n1002\n{other_sensor(minutes=5)}",
        table() + other_sensor(minutes=5),
        table() + other_sensor(minutes=5).replace("time,gap,level", "South wall,,"),
    ],
)
def test_stacked_sensors_are_refused(tmp_path, text):
    with pytest.raises(InputError, match="another sensor's block"):
        read(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("March 2024", "April 2024"),
        ("Exported 2024-04-01", "Exported 2024-05-01"),
        ("Wall", "End of data\nWall"),
    ],
)
def test_joined_exports_are_one_history(tmp_path, first, second):
    text = f"{first}\n{table(rows=ROWS[:20])}{second}\n{table(rows=ROWS[5:])}"
    assert sorted(set(read(saved(tmp_path, text)).readings)) == CLEAN


def beside(folder, top, rows):
    with xlsxwriter.Workbook(folder / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for index, line in enumerate(table().splitlines()):
            sheet.write_row(index, 0, line.split(","))
        for index, row in enumerate(rows, top):
            sheet.write_row(index, 4, row)
    return read(folder / "a.xlsx")


@pytest.mark.parametrize(
    ("top", "rows"),
    [
        (0, [["Summary"], ["Max", 9.5], ["Min", -1.25]]),
        (0, [["Statistic", "Value"], ["Highest", 9.5], ["Lowest", -1.25]]),
        (3, [["Alarm limit", 12], ["Installed", "2020-01-15"]]),
        (0, [["Mean", "Max"], [4.1, 9.5]]),
    ],
)
def test_a_summary_beside_the_table_is_left_out(tmp_path, caplog, top, rows):
    assert beside(tmp_path, top, rows).readings == CLEAN
    assert "not read as channels" in caplog.text


def test_a_sensor_that_failed_early_is_no_summary(tmp_path):
    assert beside(tmp_path, 0, [["tilt"], [0.5], [0.6]]).names == ["gap", "level", "tilt"]
