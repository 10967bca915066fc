"""Where the header is, and tables of other shapes."""

from datetime import timedelta

import pytest
import xlsxwriter

from stillmark.errors import InputError
from stillmark.formats.tables import read_table
from tests.formats.helpers import at, read, saved
from tests.formats.tables.clean import CASES, CLEAN, ROWS, table


@pytest.mark.parametrize("first", ["height_difference,A,C,", "fixed,A,,n/a"])
def test_a_first_row_without_numbers_is_not_taken_for_units(tmp_path, first):
    (tmp_path / "table.csv").write_text(f"kind,from,to,value\n{first}\ndistance,A,B,1.5\ndistance,B,C,2.5\n")
    assert read_table(tmp_path / "table.csv").height == 3


def test_settings_say_where_everything_is(tmp_path):
    columns = {"year": 2, "day_of_year": 3, "hhmm": 4}
    with pytest.raises(InputError, match="`time_columns`"):
        read(CASES / "mixed_array.dat")
    result = read(CASES / "mixed_array.dat", time_columns=columns, channel_columns=[1], ignore_columns=[5])
    assert result.readings[:2] == [
        ("101/column 6", at(f"2024-05-01T0{h}:00"), v) for h, v in ((1, 8450.1), (2, 8450.2))
    ]
    text = "a,b\n" + "".join(f"2020-01-{day:02},1\n" for day in range(1, 20)) + "\n" + table()
    with pytest.raises(InputError, match="`header_line`"):
        read(saved(tmp_path, text))
    assert read(saved(tmp_path, text), header_line=22).readings == CLEAN
    with pytest.raises(InputError, match="no column 'probe', which `channel_columns` names"):
        read(saved(tmp_path, table()), channel_columns=["probe"])


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("Sensor A\n{}", "Sensor B\n{}", "another title"),
        ("# PZ-1\n{}", "# PZ-2\n{}", "another title"),
        ("Sensor: A\n{}", "Sensor: B\n{}", "another sensor"),
        ("Timezone,UTC\n{}", "Timezone,CET\n{}", "another timezone"),
        ("{}", "Date,other,thing\n", "another table"),
    ],
)
def test_a_line_that_changes_the_rows_below_stops_the_run(tmp_path, first, second, cause):
    text = first.format(table(rows=ROWS[:20])) + second.format(table(rows=ROWS[20:]))
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, text))


def test_other_units_further_down_stop_the_run(tmp_path):
    text = table(header="time,gap,level\n,mm,m") + table(header="time,gap,level\n,m,m")
    with pytest.raises(InputError, match="other units"):
        read(saved(tmp_path, text))


BY_DATE = [("P1", at("2024-01-15"), 1.5), ("P1", at("2024-02-15"), 1.25), ("P2", at("2024-01-15"), 2.5)]


@pytest.mark.parametrize(
    "text",
    [
        "Levelling\n\nPunkt;15.01.2024;15.02.2024\nP1;1,5;1,25\nP2;2,5;\n",
        "pid,lat,lon,velocity,20240115,20240215\nP1,46.1,8.2,-3.1,1.5,1.25\nP2,46.2,8.3,0.4,2.5,\n",
        "CODE,HEIGHT,D_20240115,D_20240215\nP1,400,1.5,1.25\nP2,410,2.5,\n",
        ",15 Jan 2024,15 Feb 2024,Remark\nP1,1.5,1.25,\nP2,2.5,,gone\n",
    ],
    ids=range(4),
)
def test_a_column_for_each_date(tmp_path, text):
    result = read(saved(tmp_path, text))
    assert (result.readings, result.rejects) == (BY_DATE, [])


def test_a_workbook_with_a_column_for_each_date(tmp_path):
    days = [ROWS[0][0].replace(tzinfo=None) + timedelta(days=k) for k in range(2)]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["Depth (m)", *days], [0.5, 1, 2], [1, 3, 4]]):
            sheet.write_row(index, 0, row)
    result = read(tmp_path / "a.xlsx")
    assert (result.names, result.values, result.times[1]) == (["0.5", "1"], [1, 2, 3, 4], at("2024-03-09"))
