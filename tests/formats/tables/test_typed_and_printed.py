"""Tables from other countries' spreadsheets, with merged cells, or lined up with spaces."""

from datetime import date, timedelta

import pytest
import xlsxwriter

from stillmark.errors import InputError
from tests.formats.helpers import at, read, saved


@pytest.mark.parametrize(
    "cell",
    [
        "Mi, 20.03.2024 14:30",
        "Wed 20/03/2024 14:30",
        "Mittwoch, 20. März 2024 14:30 Uhr",
        "mercredi 20 mars 2024 à 14h30",
        "miércoles, 20 de marzo de 2024 14:30",
        "20/03/2024 02:30:00 p.\u00a0m.",
        "20-mrt-24 14:30",
        "20 марта 2024 14:30",
        "20.3.2024 klo 14.30",
        "20/3/2024 2:30:00 μμ",
        "2024-03-20 오후 2:30:00",
        "2024/3/20 下午 02:30:00",
        "2024年3月20日 14时30分",
        "Mar 20, 2024 @ 14:30:00.000",
        "Wed Mar 20 2024 15:30:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_a_date_as_its_country_writes_it(tmp_path, cell):
    assert read(saved(tmp_path, f"time;a\n{cell};1\n")).readings == [("a", at("2024-03-20T14:30Z"), 1)]


def test_a_weekday_does_not_settle_the_order(tmp_path):
    with pytest.raises(InputError, match="day-first or month-first"):
        read(saved(tmp_path, "time;a\nThu 01/02/2024 14:30;1\nFri 02/02/2024 14:30;2\n"))


@pytest.mark.parametrize("word", ["Marker", "Setzung", "Temp", "Despl", "Sett"])
def test_a_header_that_begins_like_a_month_is_a_channel(tmp_path, word):
    path = saved(tmp_path, f"Date,{word} 2001,{word} 2002\n2024-03-20,1.5,2.5\n2024-03-21,1.6,2.6\n")
    assert read(path).names == [f"{word} 2001", f"{word} 2002"]


def test_a_time_of_day_on_the_day_zero_of_a_database(tmp_path):
    path = saved(tmp_path, "ReadDate,ReadTime,a\n3/20/2024 0:00:00,12/30/1899 14:30:00,1\n")
    assert read(path).times == [at("2024-03-20T14:30Z")]


def test_a_danish_time_of_day_is_no_channel(tmp_path):
    path = saved(tmp_path, "Dato;Tid;a\n20-03-2024;14.30;1\n21-03-2024;09.10;2\n22-03-2024;11.20;3\n")
    with pytest.raises(InputError, match="'Tid' is no time of day"):
        read(path)
    assert read(path, time_columns={"date": 1, "time": 2}).times[0] == at("2024-03-20T14:30Z")


@pytest.mark.parametrize(
    ("cell", "value"), [("1'234.5", 1234.5), ("1’234.5", 1234.5), ("+ 12.5", 12.5), ("-  0.5", -0.5)]
)
def test_a_whole_column_of_untidy_numbers(tmp_path, cell, value):
    path = saved(tmp_path, f"time;a;b\n2024-03-20;1.5;{cell}\n2024-03-21;1.5;{cell}\n")
    assert read(path).values == [1.5, 1.5, value, value]


def workbook(folder, dates):
    with xlsxwriter.Workbook(folder / "a.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["Date", *dates])
        sheet.write_column(0, 1, ["a", *(i / 8 for i in range(len(dates)))])
    return folder / "a.xlsx"


def test_dates_that_a_spreadsheet_half_swapped_are_refused(tmp_path):
    days = [date(2024, 2, 20) + timedelta(3 * i) for i in range(20)]
    swapped = [d.replace(day=d.month, month=d.day) if d.day <= 12 else f"{d:%d/%m/%Y}" for d in days]
    with pytest.raises(InputError, match="swapped day and month"):
        read(workbook(tmp_path, swapped))
    assert len(read(workbook(tmp_path, [d if d.day <= 12 else f"{d:%d/%m/%Y}" for d in days])).times) == 20


@pytest.mark.parametrize(
    "text",
    [
        "Date,Point,dz\n2024-03-20,A,1\n,B,3\n2024-03-21,A,2\n,B,4\n",
        "Point,Date,dz\nA,2024-03-20,1\n,2024-03-21,2\nB,2024-03-20,3\n,2024-03-21,4\n",
    ],
)
def test_a_merged_cell_serves_its_rows(tmp_path, text):
    result = read(saved(tmp_path, text))
    assert (result.names, result.values, result.rejects) == (["A/dz", "B/dz"], [1, 2, 3, 4], [])
    assert result.times == [at("2024-03-20T00:00Z"), at("2024-03-21T00:00Z")] * 2


def test_a_date_serves_its_rows_only_until_midnight(tmp_path):
    text = "Date,Time,a\n2024-03-20,08:00,1\n,{},2\n2024-03-22,08:00,3\n,20:00,4\n"
    assert read(saved(tmp_path, text.format("20:00"))).times[1] == at("2024-03-20T20:00Z")
    assert read(saved(tmp_path, text.format("02:00"))).values == [1, 3]


def test_a_forgotten_date_is_not_filled_in(tmp_path):
    result = read(saved(tmp_path, "Date,Point,dz\n2024-03-20,A,1\n,B,3\n,A,2\n,B,4\n"))
    assert (result.values, len(result.rejects)) == ([1], 3)


@pytest.mark.parametrize("blank", [(), (2,), (1, 2, 3, 4), range(5)])
def test_columns_lined_up_with_spaces_keep_their_names_and_cells(tmp_path, blank):
    lines = [
        "Date        Time     Crack A    Tilt B    Water level",
        f"{'(mm)':>28}{'(mrad)':>10}{'(m)':>15}",
    ]
    lines += [f"2024-03-2{i}  14:30 {'' if i in blank else 1.5:>10}{2.5:>10}{3.5:>15}" for i in range(5)]
    result = read(saved(tmp_path, "\n".join(lines) + "\n"))
    cracks = [("Crack A", 1.5)] * (5 - len(blank))
    expected = cracks + [("Tilt B", 2.5)] * 5 + [("Water level", 3.5)] * 5
    assert [(name, value) for name, _, value in result.readings] == expected
    assert (result.units["Tilt B"], result.units["Water level"]) == ("mrad", "m")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Date       Time   a        b   remark", ["a", "b"]),
        ("Date Time       Point 1  Point 2", ["Point 1", "Point 2"]),
    ],
)
def test_words_are_one_name_only_over_one_column(tmp_path, header, names):
    rows = "2024-03-20 14:30  1.5      2.5\n2024-03-21 14:30  1.5      2.5\n"
    result = read(saved(tmp_path, f"{header}\n{rows}"))
    assert (result.names, result.values) == (names, [1.5, 1.5, 2.5, 2.5])


def test_the_annotations_of_influxdb_are_no_header(tmp_path):
    text = (
        "#group,false,false,false,false,true\n#datatype,string,long,dateTime:RFC3339,double,string\n"
        "#default,_result,,,,\n,result,table,_time,_value,_field\n"
        ",,0,2024-03-20T14:30:00Z,1.5,crack\n,,1,2024-03-20T14:30:00Z,2.5,tilt\n"
    )
    assert read(saved(tmp_path, text)).names == ["crack", "tilt"]


def test_the_label_of_a_row_of_units_is_no_zone(tmp_path):
    assert read(saved(tmp_path, "Date,a,b\nUnit,mm,m\n2024-03-20,1,2\n")).units == {"a": "mm", "b": "m"}


@pytest.mark.parametrize("number", ["13.168", "13"])
@pytest.mark.parametrize("marked", [1, 5])
def test_a_quality_mark_is_a_reject_and_no_unit(tmp_path, number, marked):
    rows = "".join(f"2024-03-2{i},{number}{'*' * (i < marked)},1.5\n" for i in range(6))
    result = read(saved(tmp_path, f"date,a,b\n{rows}"))
    assert (len(result.values), result.units.get("a", "")) == (12 - marked, "")
    assert ["the mark '*'" in reject.detail for reject in result.rejects] == [True] * marked


def test_a_fortran_exponent_is_no_unit(tmp_path):
    assert read(saved(tmp_path, "date,a\n2024-03-20,1.5D-03\n2024-03-21,2.5D-03\n")).values == [
        0.0015,
        0.0025,
    ]


def test_a_sigma_is_converted_to_the_unit_of_its_reading(tmp_path):
    assert read(saved(tmp_path, "date,east (m),sigma east (mm)\n2024-03-20,12.5,2\n")).sigmas == [0.002]


def test_the_line_under_a_markdown_header_is_no_part_of_the_names(tmp_path):
    text = "| date | a | b |\n|---|---:|---:|\n| 2024-03-20 | 1.5 | 2.5 |\n"
    assert read(saved(tmp_path, text)).names == ["a", "b"]
