"""Whatever could change a reading's time or identity is used, or stops the run with the setting that settles it."""

import csv
import gzip
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import xlsxwriter

from stillmark.errors import InputError
from stillmark.formats.networks.table import read_network_table
from stillmark.formats.tables import read_table
from tests.formats.helpers import at, read, saved
from tests.formats.test_files import CLEAN, ROWS, table

CASES = Path(__file__).parent / "cases"
with (CASES / "cases.tsv").open(encoding="utf-8") as file:
    ANSWERS = {row["file"]: row for row in csv.DictReader(file, delimiter="\t") if row["channels"]}


@pytest.mark.parametrize("name", ANSWERS)
def test_each_case_gives_its_answer(name):
    result, answer = read(CASES / name), ANSWERS[name]
    assert (len(result.names), len(result.readings)) == (int(answer["channels"]), int(answer["readings"]))
    assert min(result.times) == at(answer["first_time"])
    assert (at(answer["first_time"]), float(answer["first_value"])) in [row[1:] for row in result.readings]
    assert len(result.rejects) == {"toa5_cut_last_line.dat": 1, "clock_reset_1970.csv": 2}.get(name, 0)


def local(zone, spelling="%F %T"):
    return lambda time: time.astimezone(ZoneInfo(zone)).strftime(spelling)


NEW_YORK, PLUS_ONE = local("America/New_York"), local("Etc/GMT-1")
SAME = {
    "abbreviation in the header": table(PLUS_ONE, header="Zeit [MEZ],gap,level"),
    "abbreviation without brackets": table(local("Asia/Tokyo"), header="time_jst,gap,level"),
    "decimal hours": table(local("Asia/Kolkata"), header="Time (UTC+5.5),gap,level"),
    "hours with their unit": table(PLUS_ONE, header="Zeit UTC+1h,gap,level"),
    "offset after an underscore": table(PLUS_ONE, header="time_+0100,gap,level"),
    "zone in small letters": "# timestamps in cet\n" + table(PLUS_ONE),
    "UTC before a date": "Start time UTC 13/05/2024\n" + table(),
    "weekdays": table("%F %T,%a", header="time,Day of week,gap,level"),
    "French offset": table(PLUS_ONE, header="Date (TU+1),gap,level"),
    "column of offsets": table(local("America/New_York", "%F %T,%z"), header="time,offset,gap,level"),
    "a wall is no zone": "# WEST wall time series\n" + table(),
    "a borehole is no zone": "# Borehole BST-4\n# LVDT readings on the local grid against time\n" + table(),
    "a note below that agrees": table() + "# All times in UTC\n",
    "time of upload": table(
        lambda t: f"{t + timedelta(days=3):%F %T},{t:%F %T}", header="Received,Taken,gap,level"
    ),
    "half an hour": table(local("Asia/Kolkata"), header="Time (+05:30),gap,level"),
    "GMT offset": table(local("Etc/GMT+7"), header="Date Time GMT-07:00,gap,level"),
    "zone over the clock": table(
        local("America/New_York", "%F,%T"), header="Date,Time (America/New_York),gap,level"
    ),
    "zone among the units": table(PLUS_ONE, header="time,gap,level\nCET,mm,m"),
    "zone in a comment": "# All times in UTC+1\n" + table(PLUS_ONE),
    "zone under its label": "Time zone:\nAmerica/New_York\n" + table(NEW_YORK),
    "offset in hours": "UTC offset (h),+1\n\n" + table(PLUS_ONE),
    "zone in a table above": "lat,utc_offset_seconds,timezone,abbreviation\n40.7,-14400,America/New_York,EDT\n\n"
    + table(NEW_YORK),
    "label without a zone": "Timezone,\nSite,WEST wall\n" + table(),
    "export's date in UTC": "Exported 2024-05-01 10:00 UTC\n" + table(),
    "zone of no account": "Exported 2024-05-01 10:00 CEST\n" + table("%FT%TZ"),
    "column of names": table(local("America/New_York", "%F %T,America/New_York"), header="time,tz,gap,level"),
    "column of hours": table(
        lambda t: f"{NEW_YORK(t)},{int(local('America/New_York', '%z')(t)) // 100}",
        header="time,utc_offset,gap,level",
    ),
    "zones under any header": table(local("America/New_York", "%F,%H%M,%Z"), header="date,time,x,gap,level"),
    "UTC after local": table(lambda t: f"{PLUS_ONE(t)},{t:%F %T}", header="Local time,Time (UTC),gap,level"),
    "AM and PM without a header": table("%F %I:%M,%p", header="time,,gap,level"),
    "AM and PM after hours": table("%Y,%m,%d,%I,%p", header="Year,Month,Day,Hour,Half,gap,level"),
    "day of the year": table("%Y,%j,%-H%M", header="Year_RTM,Day_RTM,Hour_Minute_RTM,gap,level"),
    "day of the year and hour": table("%Y,%j,%H", header="year,julian day,hour,gap,level"),
    "hhmm with a point": table("%Y,%j,%-H%M.0", header="Year,DOY,Time,gap,level"),
    "decimal day": table(lambda t: f"{t:%Y},{int(f'{t:%j}') + t.hour / 24:.7f}", header="year,doy,gap,level"),
    "letters": table("%y %m %d %H %M", " ", header="#YYYY,MM,DD,hh,mm,gap,level"),
    "German calendar": table("%d,%b,%Y,%H:%M", header="Tag,Monat,Jahr,Zeit,gap,level"),
    "order in the header": table("%m.%d.%Y %H:%M", header="Date (mm.dd.yyyy),gap,level"),
    "rows that describe": table(header="Timestamp,gap,level\nwhen read,joint opening,water\n,mm,m\n,Smp,Smp"),
    "a wider table above": "a,b,c,d,e\nx,1,2,3,4\n\n" + table(),
    "joined files": "Serial: 7\n" + table(rows=ROWS[:9]) + "Serial: 7\n" + table(rows=ROWS[9:]),
    "numbered site": table("%F %T,0042,17", header="time,Ort,Filter No,gap,level"),
    "remarks": table(
        lambda t: f"{t:%F %T},{'AB' if t.hour % 2 else 'CD'},{'wet' if t.day < 12 else 'dry'}",
        header="time,Observer,Ground,gap,level",
    ),
    "no last line end": table().rstrip(),
}


@pytest.mark.parametrize("layout", SAME)
def test_what_a_table_says_of_its_times_is_used(tmp_path, layout):
    result = read(saved(tmp_path, SAME[layout]))
    assert (result.readings, result.rejects) == (CLEAN, [])


@pytest.mark.parametrize(
    "text",
    [
        table(NEW_YORK, header="Local time,gap,level"),
        table(NEW_YORK, header="Time (ET),gap,level"),
        table(NEW_YORK, header="time_LST,gap,level"),
        "Time zone: Eastern Standard Time\n" + table(NEW_YORK),
        "Time zone,(UTC-05:00) Eastern\n" + table(NEW_YORK),
        "Time zone: UTC-5\nDaylight saving: on\n" + table(NEW_YORK),
        "Launched 2024-03-07 10:00:00 GMT-05:00\n" + table(NEW_YORK),
        table(local("America/New_York", "%F %T,ET"), header="time,tz,gap,level"),
        table(local("America/New_York", "%F %T,no"), header="time,DST,gap,level"),
        table(NEW_YORK, header="Time (-5),gap,level"),
        table(NEW_YORK, header="time (america/new york),gap,level"),
        table(NEW_YORK, header="Time (New York),gap,level"),
        table(NEW_YORK, header="time_utc_minus_5,gap,level"),
        "# All times are Boston time\n" + table(NEW_YORK),
        table(NEW_YORK) + "\nAll times are in EST\n",
        table(NEW_YORK) + "# Time zone: America/New_York\n",
        table(NEW_YORK, header="time,gap,level,Level (EDT)"),
        table(local("America/New_York", "%F %T,Eastern Standard Time"), header="time,x,gap,level"),
    ],
    ids=range(18),
)
def test_a_zone_in_doubt_needs_the_setting(tmp_path, text):
    with pytest.raises(InputError, match="--timezone"):
        read(saved(tmp_path, text))
    assert read(saved(tmp_path, text), timezone="America/New_York").readings == CLEAN


def test_the_setting_can_give_an_abbreviation_its_summer_time(tmp_path):
    path = saved(tmp_path, table(NEW_YORK, header="Time (EST),gap,level"))
    assert read(path, timezone="America/New_York").readings == CLEAN
    assert read(path, timezone="Europe/Zurich").times == read(path).times != [row[1] for row in CLEAN]


def test_seconds_and_milliseconds_but_not_a_speed(tmp_path):
    result = read(saved(tmp_path, "time,sec,msec,m/s\n2024-01-01 10:00,5,250,3\n2024-01-01 10:00,35,0,4\n"))
    assert result.readings == [
        ("m/s", at("2024-01-01T10:00:05.25"), 3),
        ("m/s", at("2024-01-01T10:00:35"), 4),
    ]


@pytest.mark.parametrize("header", ["Date,Hour,mm", "Date,Time,min", "Date,Time,H"])
def test_a_reading_is_no_part_of_the_time(tmp_path, header):
    assert read(saved(tmp_path, f"{header}\n2024-01-01,1,3\n2024-01-01,2,0\n")).values == [3, 0]


@pytest.mark.parametrize(
    ("text", "cause", "settings"),
    [
        (
            "Year,DOY,Seconds,x\n2024,122,36000,1\n",
            "time of day",
            {"time_columns": {"year": 1, "day_of_year": 2, "second": 3}},
        ),
        (
            "Start: 2024-05-01 09:59\nt,x\n60,1\n120,2\n",
            "from a start",
            {"time_origin": "2024-05-01T09:59Z", "time_unit": "s"},
        ),
    ],
)
def test_counted_seconds_need_a_setting(tmp_path, text, cause, settings):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, text))
    assert read(saved(tmp_path, text), **settings).readings[0] == ("x", at("2024-05-01T10:00"), 1)


@pytest.mark.parametrize(
    "header", ["GPS seconds,x", "time (seconds since 1990-01-01),x", "time,x\ns since 2000,mm"]
)
def test_seconds_from_another_origin_are_no_unix_time(tmp_path, header):
    rows = "\n1084435200,1\n1084435260,2\n"
    with pytest.raises(InputError, match="`time_origin`"):
        read(saved(tmp_path, header + rows))
    assert read(saved(tmp_path, "time (seconds since 1970-01-01),x" + rows)).times[0] == at("2004-05-13T08")


@pytest.mark.parametrize(
    "text", ["Date,06:00,18:00\n2024-01-15,1.5,2\n", "Year,Month,day 1,1,2\n2024,1,0.5,1.5,2\n"]
)
def test_headers_that_are_part_of_the_time_are_no_channels(tmp_path, text):
    with pytest.raises(InputError, match="part of the time"):
        read(saved(tmp_path, text))


def test_an_hour_beside_a_whole_time_is_not_added_again(tmp_path):
    times = [ROWS[0][0] + timedelta(hours=i) for i in range(23_500)]
    result = read(saved(tmp_path, "time,hour,x\n" + "".join(f"{t:%F %T},{t.hour},1.5\n" for t in times)))
    assert result.times == [at(t.isoformat()) for t in times]


def test_an_odd_time_of_day_is_never_taken_for_unix_seconds(tmp_path):
    text = "Year,DOY,Time,x\n2024,122,1000,1\n2024,122,1100,2\n"
    assert read(saved(tmp_path, text + "Total,244,12100,3\n")).times == [
        at("2024-05-01T10"),
        at("2024-05-01T11"),
    ]
    with pytest.raises(InputError, match="no time of day"):
        read(saved(tmp_path, text.replace("1100", "1199")))


def test_months(tmp_path):
    assert read(saved(tmp_path, "year,month,h\n2023,12,1\n2024,1,2\n")).times == [
        at("2023-12-01"),
        at("2024-01-01"),
    ]


def test_a_table_for_a_fit_has_the_same_times(tmp_path):
    path = saved(tmp_path, "Date,Time (CET),AM/PM,y\n2024-01-15,02:00,PM,1\n2024-01-16,12:30,AM,2\n")
    assert read_table(path)["Date"].dt.epoch("us").to_list() == [
        at("2024-01-15T13:00"),
        at("2024-01-15T23:30"),
    ]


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


def sensors(header, labels, apart=timedelta(minutes=1), offset=0.0):
    return f"time,{header},x\n" + "".join(
        f"{t + k * apart:%F %T},{label},{v + k * offset:.2f}\n"
        for t, v, _ in ROWS
        for k, label in enumerate(labels)
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (sensors("S/N", [1001, 1002]), ["1001/x", "1002/x"]),
        (sensors("Depth (m)", ["0.50", "1.00", "1.50"]), ["0.5/x", "1.5/x", "1/x"]),
        (
            sensors("Hole,Depth", ["a,10", "a,20", "b,10", "b,20"], timedelta()),
            ["a/10/x", "a/20/x", "b/10/x", "b/20/x"],
        ),
        (
            sensors("Rohr,Lage", ["a,o", "a,u", "b,o", "b,u"], timedelta()),
            ["a/o/x", "a/u/x", "b/o/x", "b/u/x"],
        ),
        (table(header="time,EC (uS/cm),Wall (WEST)"), ["EC (uS/cm)", "Wall (WEST)"]),
        (table(header="time,Depth (m),x"), ["Depth (m)", "x"]),
        (table(header="time,North\u00a0 pier ,x\u200b"), ["North pier", "x"]),
    ],
    ids=range(7),
)
def test_columns_that_tell_sensors_apart(tmp_path, text, names):
    assert read(saved(tmp_path, text)).names == names


@pytest.mark.parametrize(
    "text",
    [
        sensors("Tube", ["upper", "lower"]),
        sensors("Tube", ["T1", "T2", "T2"]),
        sensors("Tube", ["upper", "lower", "lower", "upper", "upper"], offset=0)
        .replace("lower,", "lower,10")
        .replace("10-", "-10"),
        sensors("Tube", [11, 12], offset=5),
        sensors("Tube", [2.5, 5.0], timedelta(), 1),
    ],
    ids=range(5),
)
def test_a_column_that_may_tell_sensors_apart_needs_the_setting(tmp_path, text):
    with pytest.raises(InputError, match=r"'Tube'.*`channel_columns`"):
        read(saved(tmp_path, text))
    assert len(read(saved(tmp_path, text), channel_columns=["tube"]).names) == 2


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Kanal", ["1"] * 5, ["2"] * 5),
        ("Depth", ["5.0"] * 5, ["7.5"] * 5),
        ("Ort", ["Nord", *[""] * 4], ["Ost", *[""] * 4]),
    ],
)
def test_sensors_in_blocks_need_the_setting(tmp_path, header, first, second):
    rows = [f"2024-05-{10 + i},{label},{i // 5 * 30 + i / 100}\n" for i, label in enumerate(first + second)]
    with pytest.raises(InputError, match=rf"'{header}'.*`channel_columns`"):
        read(saved(tmp_path, f"time,{header},x\n" + "".join(rows)))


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


def test_a_channel_with_two_axes_needs_the_setting(tmp_path):
    rows = [f"2024-05-13 08:{i:02},T1,{'XY'[i % 2]},{i % 2 + i / 100}\n" for i in range(10)]
    path = saved(tmp_path, "time,channel,axis,value\n" + "".join(rows))
    with pytest.raises(InputError, match="'axis' may tell"):
        read(path)
    assert read(path, channel_columns=["channel", "axis"]).names == ["T1/X", "T1/Y"]


def test_other_units_further_down_stop_the_run(tmp_path):
    text = table(header="time,gap,level\n,mm,m") + table(header="time,gap,level\n,m,m")
    with pytest.raises(InputError, match="other units"):
        read(saved(tmp_path, text))


def test_files_of_two_serial_numbers_stay_apart(tmp_path):
    halves = ("a.csv", 1, ROWS[:15]), ("b.csv", 2, ROWS[15:])
    paths = [saved(tmp_path, f"Serial_number:\n{n}\n" + table(rows=rows), name) for name, n, rows in halves]
    assert read(*paths).names == ["a/gap", "a/level", "b/gap", "b/level"]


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


def test_a_file_cut_anywhere_in_its_last_line_gives_no_wrong_reading(tmp_path):
    text = table(number="{:.2f}".format)
    for lost in range(2, len(text.splitlines()[-1]) + 1):
        result = read(saved(tmp_path, text[:-lost]))
        assert set(result.readings) <= set(CLEAN), text[:-lost][-30:]
        assert (len(result.readings), len(result.rejects)) == (len(CLEAN) - 2, 1), text[:-lost][-30:]


@pytest.mark.parametrize(
    ("cells", "kept"),
    [("0.5 1 0.875 0.881 0", 4), ("-10.5 -9.75 -10 -9 -1", 4), ("12.5 12 12.75 12.53 12.5", 5)],
)
def test_a_cut_among_numbers_of_any_length(tmp_path, cells, kept):
    text = "time,x" + "".join(f"\n2024-05-{10 + i},{cell}" for i, cell in enumerate(cells.split()))
    result = read(saved(tmp_path, text))
    assert (len(result.readings), len(result.rejects)) == (kept, 5 - kept)


@pytest.mark.parametrize(("first", "kept"), [("2000-01-01 00:10", 0), ("1970-01-01", 0), ("2000-06-13", 1)])
def test_a_reset_clock_is_told_from_an_old_survey(tmp_path, first, kept):
    result = read(saved(tmp_path, table(header=f"time,gap,level\n{first},1,2")))
    assert (len(result.readings), len(result.rejects)) == (len(CLEAN) + 2 * kept, 1 - kept)


def test_formats_that_are_not_read_are_named(tmp_path):
    for path, words in [
        (CASES / "levelogger.xle", "XML: export CSV"),
        (CASES / "tob3_like.dat", "convert it to TOA5"),
        (saved(tmp_path, gzip.compress(table().encode())), "unpack it"),
    ]:
        with pytest.raises(InputError, match=f"does not read.*{words}"):
            read(path)


def test_a_point_in_another_letter_case():
    with pytest.raises(InputError, match="line 6: p1 and P1 differ only in letter case"):
        read_network_table(CASES / "network_name_case.csv")


def test_a_line_cut_by_a_power_failure(tmp_path):
    lines = table().splitlines()
    lines[9] = lines[9].rpartition(",")[0][:-3]
    result = read(saved(tmp_path, "\n".join(lines) + "\n"))
    assert (set(result.readings) < set(CLEAN), result.reasons) == (True, ["malformed"])


def test_a_table_typed_by_hand_may_end_in_a_short_row(tmp_path):
    assert read_table(saved(tmp_path, "kind,value,sigma\na,0.502,1\nb,0.499,1\nc,0.501,2\nd,0.5")).height == 4
