"""Whatever is part of a reading's time is used, or stops the run with the setting that settles it."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from stillmark.errors import InputError
from stillmark.formats.tables import read_table
from tests.formats.helpers import at, read, saved
from tests.formats.tables.clean import CLEAN, ROWS, START, table

TIMES = {
    "clock first": table("%H:%M %d/%m/%Y"),
    "ctime": table("%a %b %d %H:%M:%S UTC %Y"),
    "no separators": table("%d%b%Y:%H:%M:%S"),
    "file name": table("%Y-%m-%d_%H-%M-%S"),
    "hour alone": table("%Y-%m-%d %H"),
    "compact hour": table("%Y%m%d%H"),
    "named zone": table("%Y-%m-%dT%H:%M:%S+00:00[Europe/London]"),
    "hhmm": table(lambda t: f"{t:%F},{t.hour * 100}", header="Date,Time,gap,level"),
    "hhmmss": table("%Y%m%d,%H%M%S", header="Date,Time,gap,level"),
    "hhmm before a compact date": table("%H%M,%Y%m%d", header="Time,Date,gap,level"),
    "calendar and hhmm": table("%Y,%m,%d,%H%M", header="year,month,day,time,gap,level"),
    "dotted clock": table("%d.%m.%Y,%H.%M.%S", header="Datum,Zeit,gap,level"),
    "hour and minute": table("%F,%H,%M", header="Date,Hour,Minute,gap,level"),
    "fraction of a day": table(lambda t: f"{t:%F},{t.hour / 24:.6f}", header="Date,Time,gap,level"),
    "midnight and clock": table("%m/%d/%Y 12:00:00 AM,%H:%M", header="Date,Time,gap,level"),
    "day and Unix time": table(lambda t: f"{t:%F},{t.timestamp():.0f}", header="date,timestamp,gap,level"),
    "zone column": table(
        lambda t: f"{t.astimezone(ZoneInfo('America/New_York')):%F %R,%Z}", header="datetime,tz_cd,gap,level"
    ),
    "another date first": table("2020-01-01,%F %T", header="installed,measured_at,gap,level"),
    "UTC and local": table(
        lambda t: f"{t:%F %T},{t + timedelta(hours=1):%F %T}", header="Time (UTC),Time (local),gap,level"
    ),
    "keys with gaps": table(lambda t: f"{(t - START) // timedelta(hours=1)},{t}", header="id,time,gap,level"),
}


@pytest.mark.parametrize("spelling", TIMES)
def test_the_time_of_day_is_never_lost(tmp_path, spelling):
    result = read(saved(tmp_path, TIMES[spelling]))
    assert (result.readings, result.rejects) == (CLEAN, [])


def test_a_humidity_is_no_hour_and_a_minimum_no_minute(tmp_path):
    assert read(saved(tmp_path, "Date,HR\n2024-01-01,65\n2024-01-02,71\n")).values == [65, 71]
    result = read(saved(tmp_path, "Date,Hour,Min,Max\n2024-01-01,3,5,7\n2024-01-01,24,6,8\n"))
    assert result.names == ["Max", "Min"]
    assert result.times[:2] == [at("2024-01-01T03:00Z"), at("2024-01-02T00:00Z")]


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


@pytest.mark.parametrize(("first", "kept"), [("2000-01-01 00:10", 0), ("1970-01-01", 0), ("2000-06-13", 1)])
def test_a_reset_clock_is_told_from_an_old_survey(tmp_path, first, kept):
    result = read(saved(tmp_path, table(header=f"time,gap,level\n{first},1,2")))
    assert (len(result.readings), len(result.rejects)) == (len(CLEAN) + 2 * kept, 1 - kept)


def at_hours(hours, spelling, header="time", sensors=("",)):
    rows = (f"{START + timedelta(hours=h):{spelling}},{s}{h}.5\n" for s in sensors for h in hours)
    return f"{header},x\n" + "".join(rows)


@pytest.mark.parametrize(
    "text",
    [
        at_hours(range(9, 16), "%F %I:%M"),
        at_hours(range(15, 8, -1), "%F %I:%M"),
        at_hours(range(5), "%F,%I:%M:%S", "Date,Time"),
        at_hours([9, 15, 33, 39], "%d.%m.%Y %I:%M"),
        at_hours([9, 38, 58, 87, 107, 136], "%F %I:%M"),
        at_hours(range(100), "%FT%I:%M:%SZ"),
        at_hours(range(30), "%Y,%m,%d,%I", "year,month,day,hour"),
        at_hours(range(10, 15), "%F %I:%M", "time,sensor", ("A,", "B,")),
    ],
    ids=["noon", "backwards", "midnight", "twice a day", "once a day", "ISO", "column", "long"],
)
def test_a_twelve_hour_clock_without_am_and_pm_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"without AM and PM.*`clock"):
        read(saved(tmp_path, text))
    assert read(saved(tmp_path, text), clock="24h").readings


@pytest.mark.parametrize(
    ("hours", "spelling"),
    [
        (range(1, 13), "%F %H:%M"),
        (range(12, 0, -1), "%F %H:%M"),
        ([8, 3, 11, 5, 1, 9, 2, 12, 6], "%F %H:%M"),
        ([24 * day + 7 + day % 6 for day in range(20)], "%F %H:%M"),
        ([24 * day + 1 + day % 9 for day in range(20)], "%FT%H:%MZ"),
        ([24 * day + 1 + day % 11 for day in range(20)], "%F %I:%M %p"),
        ([24 * day + hour for day in range(5) for hour in range(4, 13)], "%F %H:%M"),
        ([24 * day + hour for day in range(5) for hour in range(1, 11, 2)], "%F %H:%M"),
    ],
    ids=["one morning", "backwards", "shuffled", "every morning", "Asia", "AM", "early shift", "nights"],
)
def test_mornings_need_no_setting(tmp_path, hours, spelling):
    result = read(saved(tmp_path, at_hours(hours, spelling, "time,sensor", ("A,", "B,"))))
    assert result.times == 2 * [at(f"{START + timedelta(hours=h)}") for h in sorted(hours)]


@pytest.mark.parametrize(
    ("header", "part", "seconds"),
    [("ms", "millisecond", 0.025), ("Time (ms)", "millisecond", 0.025), ("sec", "second", 25)],
)
def test_a_part_of_the_time_after_the_readings_needs_the_setting(tmp_path, header, part, seconds):
    path = saved(tmp_path, f"Date,x,{header}\n2024-05-01 10:00,1.5,25\n2024-05-01 10:01,1.6,50\n")
    with pytest.raises(InputError, match=r"may be part of the time.*`time_columns`"):
        read(path)
    first = read(path, time_columns={"date": 1, part: 3}).readings[0]
    assert first == ("x", at("2024-05-01T10:00") + seconds * 1e6, 1.5)


@pytest.mark.parametrize(
    ("header", "cell"), [("mS", 25), ("m/s", 25), ("US", 25), ("ms", 2.5), ("Delay (ms)", 25)]
)
def test_readings_that_are_no_milliseconds(tmp_path, header, cell):
    assert read(saved(tmp_path, f"time,x,{header}\n2024-05-01 10:00,1.5,{cell}\n")).names == sorted(
        [header, "x"]
    )


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 1000)])
def test_seconds_since_1904_need_the_setting(tmp_path, unit, per_second):
    path = saved(tmp_path, table(lambda t: f"{(t.timestamp() + 2_082_844_800) * per_second:.3f}"))
    with pytest.raises(InputError, match="LabVIEW"):
        read(path)
    assert read(path, time_unit=unit, time_origin="1904-01-01T00:00:00Z").readings == CLEAN


@pytest.mark.parametrize("before_1970", [62_135_596_800, 11_644_473_600])
def test_ticks_are_no_nanoseconds(tmp_path, before_1970):
    with pytest.raises(InputError, match="ticks"):
        read(saved(tmp_path, table(lambda t: (int(t.timestamp()) + before_1970) * 10**7)))


def test_milliseconds_anywhere_that_put_the_rows_in_order(tmp_path):
    text = "x,ms,time\n" + "".join(f"1.5,{i % 4 * 250},2024-05-01 10:00:0{i // 4}\n" for i in range(12))
    assert read(saved(tmp_path, text)).times == [at("2024-05-01T10:00") + i * 250_000 for i in range(12)]
