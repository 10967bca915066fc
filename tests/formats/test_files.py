import json
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
import xlsxwriter

from stillmark.errors import InputError
from stillmark.formats.tables import read_table
from stillmark.formats.tabular import delimited
from stillmark.times import micros
from tests.formats.helpers import PAYLOADS, at, read, saved
from tests.outside import outside

START = datetime(2024, 3, 8, tzinfo=UTC)
ROWS = [(START + timedelta(hours=7 * i), round(-1.25 + 0.37 * i, 2), 1470.5 + i) for i in range(30)]
CLEAN = sorted(
    (name, micros(t), v) for t, *values in ROWS for name, v in zip(("gap", "level"), values, strict=True)
)


def table(stamp="%Y-%m-%d %H:%M:%S", separator=",", number=str, header="time,gap,level", rows=ROWS):
    def time(t):
        return t.strftime(stamp) if isinstance(stamp, str) else str(stamp(t))

    lines = [
        header.replace(",", separator),
        *(separator.join([time(t), *map(number, vs)]) for t, *vs in rows),
    ]
    return "\n".join(lines) + "\n"


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "semicolons and decimal commas": table("%d.%m.%Y %H:%M", ";", german),
    "tabs": table(separator="\t"),
    "spaces": table(separator=" "),
    "byte-order mark and CRLF": "\ufeff" + table().replace("\n", "\r\n"),
    "CR": table().replace("\n", "\r"),
    "title": "Dam 3, gallery\nExported,2024-05-01,\n\n" + table(),
    "sep line": "sep=;\n" + table(separator=";"),
    "comments": "# site 4, 2024\n" + table() + "# end, of, the, file\n",
    "units row": table(header="time,gap,level\n,mm,m"),
    "empty rows": table().replace("\n", "\n\n,,\n"),
    "quoted thousands": table(number=lambda v: f'"{v:,.2f}"'),
    "units in cells": table(number=lambda v: f"{v} mm".replace("-", "−")),
    "backwards": table(rows=ROWS[::-1]),
    "day first": table("%d/%m/%Y %H:%M"),
    "month first": table("%m/%d/%y %I:%M %p"),
    "month names": table('"%b %d, %Y %H:%M"'),
    "compact": table("%Y%m%dT%H%M%SZ"),
    "compact number": table("%Y%m%d%H%M%S"),
    "two columns": table("%d-%b-%Y,%H:%M", header="Date,Time,gap,level"),
    "calendar columns": table("%Y,%m,%d,%H", header="year,month,day,hour,gap,level"),
    "offsets": table(lambda t: t.astimezone(ZoneInfo("America/New_York")).isoformat()),
    "zone in header": table(lambda t: f"{t + timedelta(hours=1):%F %T}", header="Time (UTC+1),gap,level"),
    "milliseconds": table(lambda t: micros(t) // 1000),
    "nanoseconds": table(lambda t: micros(t) * 1000),
    "spreadsheet days": table(lambda t: f"{t.timestamp() / 86400 + 25569:.5f}"),
    "record and note": table(
        lambda t: f'{(t - START) // timedelta(hours=7)},"a,\nb",{t}', header="No,note,time,gap,level"
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, spelling):
    result = read(saved(tmp_path, SPELLINGS[spelling]))
    assert (result.readings, result.rejects) == (CLEAN, [])


@pytest.mark.parametrize("spelling", ["record and note", "day first", "empty rows"])
def test_the_size_of_a_block_changes_nothing(tmp_path, monkeypatch, spelling):
    monkeypatch.setattr(delimited, "BLOCK", 150)
    assert read(saved(tmp_path, SPELLINGS[spelling])).readings == CLEAN


def test_workbooks_parquet_and_json(tmp_path):
    exact = [(START, 0.1 + 0.2, 1.2345678901234e-7), *ROWS[1:]]
    frame = pl.DataFrame(exact, ["time", "gap", "level"], orient="row")
    wanted = read(saved(tmp_path, table(rows=exact))).readings
    frame.write_parquet(tmp_path / "[a].parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_json(tmp_path / "a.json")
    with xlsxwriter.Workbook(
        tmp_path / "a.xlsx", {"default_date_format": "d/m/yy h:mm", "remove_timezone": True}
    ) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Dam 3")
        for index, row in enumerate([frame.columns, *exact], 2):
            sheet.write_row(index, 1, row)
    for name in ("[a].parquet", "a.jsonl", "a.json", "a.xlsx"):
        result = read(tmp_path / name)
        assert [r[:2] for r in result.readings] == [r[:2] for r in wanted]
        assert result.values == pytest.approx([r[2] for r in wanted], rel=1e-15, abs=0)


def test_long_tables_keep_names_values_and_sigmas(tmp_path):
    text = "time,channel,value,sigma\n2024-01-01T00:00:00Z,007,0.30000000000000004,0.1\n"
    text += "2024-01-01T01:00:00.25+01:00,007,1e-3,\n2024-01-01 00:00:01,8,2,0\n"
    result, start = read(saved(tmp_path, text)), at("2024-01-01")
    assert result.readings == [
        ("007", start, 0.1 + 0.2),
        ("007", start + 250_000, 1e-3),
        ("8", start + 10**6, 2),
    ]
    assert result.sigmas == pytest.approx([0.1, float("nan"), float("nan")], nan_ok=True)


def test_estimates_read_back_as_their_readings(tmp_path):
    text = "time,channel,value,estimate,sigma,rate,weight,flags\n2024-01-01T00:00:00Z,a/b,1.5,1.4,0.1,0,1,warming_up\n"
    result = read(saved(tmp_path, text))
    assert (result.readings, str(result.sigmas)) == ([("a/b", at("2024-01-01"), 1.5)], "[nan]")


@pytest.mark.parametrize("header", ["station", "Piezometer", "Ort"])
def test_a_column_of_stations_keeps_them_apart(tmp_path, header):
    text = f"time,{header},east\n" + "".join(f"{t},{name},{v}\n" for name in "AB" for t, v, _ in ROWS)
    assert read(saved(tmp_path, text)).names == ["A/east", "B/east"]


@pytest.mark.parametrize(
    ("row", "lost", "reason"),
    [
        ("{time},oops,{level}", 1, "not_a_number"),
        ("{time},NaN,{level}", 1, "not_a_number"),
        ('{time},"1.5,{level}', 0, None),
        ("{time},1e308,{level}", 1, "out_of_range"),
        ("{time},1,5,{level}", 2, "malformed"),
        ("2024-02-30 00:00:00,1,{level}", 2, "bad_time"),
        (",1,{level}", 2, "bad_time"),
    ],
)
@pytest.mark.parametrize("line", [2, 9, 31])
def test_a_bad_cell_costs_only_itself_and_names_its_line(tmp_path, row, lost, reason, line):
    lines = table().splitlines()
    time, _, level = lines[line - 1].split(",")
    lines[line - 1] = row.format(time=time, level=level)
    path = saved(tmp_path, "\n".join(lines))
    result = read(path)
    assert len(result.readings) == len(CLEAN) - lost
    assert [(r.reason, r.source) for r in result.rejects] == (
        [(reason, f"{path}, line {line}")] if reason else []
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            table("%d/%m/%Y %H:%M", rows=ROWS[:9]),
            "08/03/2024 could be day-first or month-first.*--date-order",
        ),
        (table("%y-%m-%d %H:%M"), "--date-order"),
        ("time\tv\n1\t1,234\n2\t2,345\n", "set `decimal`"),
        ("time,v\n60000.5,1\n60001.5,2\n", "set `time_unit`"),
        ("a,b\n5,1\n2,2\n7,1\n", "no column of times"),
        (table(header="time,gap,gap"), "two columns called 'gap'"),
        (table() + "time,level,gap\n" + table(header=""), "another table"),
        (table(header="time,°C,b").encode("cp1252"), "set `encoding`"),
        (table().encode("utf-16"), "set `encoding`"),
        ("time,v\n2024-01-01,1,5\n2024-01-02,1,7\n", "more cells than the header"),
        ("time,value\n", "no rows"),
        ("time,channel,value\n2024-01-01,a,\n", "no readings"),
        ("", "empty"),
        (b"PK\x03\x04broken", "no readable workbook"),
        (b"PAR1broken", "no readable Parquet"),
    ],
    ids=range(15),
)
def test_an_ambiguous_or_unreadable_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, text))


def test_options_settle_ambiguity(tmp_path):
    path = saved(tmp_path, "Zeit\tT (°C)\n01/02/2024\t1,234\n".encode("utf-16"))
    result = read(
        path, encoding="utf-16", date_order="month-first", decimal=",", timezone="+01:00", station="s"
    )
    assert (result.readings, result.units) == (
        [("s/T (°C)", at("2024-01-01T23:00Z"), 1.234)],
        {"s/T (°C)": "°C"},
    )


@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_repeated_hour_follows_the_order_of_the_rows(tmp_path, minutes, direction):
    moments = [datetime(2026, 10, 24, 21, tzinfo=UTC) + timedelta(minutes=minutes * i) for i in range(20)]
    rows = [
        f"{t.astimezone(ZoneInfo('Europe/Zurich')):%F %T},{c},{i}\n"
        for i, t in enumerate(moments)
        for c in "ab"
    ]
    result = read(
        saved(tmp_path, "time,channel,value\n" + "".join(rows[::direction])), timezone="Europe/Zurich"
    )
    assert result.readings == [(c, micros(t), i) for c in "ab" for i, t in enumerate(moments)]


def test_the_missing_hour(tmp_path):
    result = read(
        saved(tmp_path, "time,v\n2026-03-29 02:30,1\n2026-03-29 03:30,2\n"), timezone="Europe/Zurich"
    )
    assert (result.times, result.reasons) == ([at("2026-03-29T01:30Z")], ["bad_time"])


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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["table", "json", "campbell_toa5.dat", "rtklib_enu.pos", "nmea_gga_gst.txt"])
def test_no_bytes_raise_anything_but_an_input_error(tmp_path, name):
    rng, readable = random.Random(name), 0
    samples = {
        "table": table("%d.%m.%Y %H:%M", ";", german, rows=ROWS[:4]),
        "json": "".join(
            json.dumps({"time": str(t), "channel": "a", "value": v}) + "\n" for t, v, _ in ROWS[:3]
        ),
    }
    original = samples[name].encode() if name in samples else (PAYLOADS / name).read_bytes()
    for _ in range(50):
        text = bytearray(original)
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(text) + 1)
            piece = rng.choice([b'"', b"\n", b",", b";", b"", b"9" * 30, b"\0", b"*", b" ", rng.randbytes(2)])
            text[start : start + rng.choice([0, 1, 5, 40])] = piece
        with suppress(InputError):
            readable += bool(read(saved(tmp_path, bytes(text)), date="2026-03-14").readings)
        with suppress(InputError):
            read_table(tmp_path / "table.csv")
    assert readable > 10


def test_a_later_import_of_another_station_does_not_run_on_in_the_same_channels(tmp_path):
    memory, original = {}, PAYLOADS / "campbell_toa5.dat"
    other = saved(tmp_path, original.read_text().replace("Toe", "Crest"))
    assert read(original, memory=memory).readings == read(original, memory=memory).readings
    with pytest.raises(InputError, match="holds readings of Toe/Hourly"):
        read(other, memory=memory)
    assert read(other, memory=memory, station="crest").names == ["crest/Tilt(1,1)", "crest/Weir"]


def test_read_table(tmp_path):
    path = saved(tmp_path, "Survey\n\nPoint;Date;x;note\n007;13.01.2024;1,5;a\n\n8;14.01.2024;n/a;\n")
    assert read_table(path, text=["point"], line_column="line").rows() == [
        ("007", datetime.fromisoformat("2024-01-13"), 1.5, "a", 4),
        ("8", datetime.fromisoformat("2024-01-14"), None, None, 6),
    ]
    path = saved(tmp_path, "x,y\n1,2\n2,oops\n3,4\n")
    with pytest.raises(InputError, match="line 3: 'oops' in column 'y'"):
        read_table(path)
    rejects = []
    assert (read_table(path, on_reject=rejects.append)["y"].to_list(), len(rejects)) == ([2, None, 4], 1)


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


@pytest.mark.parametrize("first", ["height_difference,A,C,", "fixed,A,,n/a"])
def test_a_first_row_without_numbers_is_not_taken_for_units(tmp_path, first):
    (tmp_path / "table.csv").write_text(f"kind,from,to,value\n{first}\ndistance,A,B,1.5\ndistance,B,C,2.5\n")
    assert read_table(tmp_path / "table.csv").height == 3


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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Date,Time,gap\n2024-01-01,7200,1\n2024-01-01,10800,2\n2024-01-01,39600,2\n", "no time of day"),
        ("time 1,a,time 2,b\n2024-01-01,1,2024-02-01,2\n2024-01-02,1,2024-02-02,2\n", "times in both"),
        ("time a,a,time b,b\n2024-01-01,1,2024-02-01,2\n2024-01-02,1,2024-02-02,2\n", "times in both"),
        (
            "time;a\n" + "".join(f"2024-01-{i + 1:02};{996 + i:,}\n" for i in range(9)),
            "fraction or thousands",
        ),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, text))


@pytest.mark.parametrize("name", ["reading", "count", "N"])
def test_an_exact_ramp_is_no_record_number(tmp_path, name):
    text = f"time,{name}\n" + "".join(f"{t},{i}\n" for i, (t, *_) in enumerate(ROWS))
    assert read(saved(tmp_path, text)).values == list(range(len(ROWS)))


@pytest.mark.parametrize(("name", "ids"), [("point", [101, 102, 102, 101, 102]), ("sensor", ["1.1", "1.2"])])
def test_numbered_points_that_are_read_in_turn_stay_apart(tmp_path, name, ids):
    text = f"time,{name},dx\n" + "".join(f"{t},{ids[i % len(ids)]},{v}\n" for i, (t, v, _) in enumerate(ROWS))
    assert read(saved(tmp_path, text)).names == [f"{label}/dx" for label in sorted(set(ids))]


def test_names_in_another_encoding_do_not_run_together(tmp_path):
    path = saved(
        tmp_path, "time,channel,value\n2024-01-01,ä,1\n2024-01-02,ö,2\n2024-01-03,a,3\n".encode("cp1252")
    )
    result = read(path)
    assert result.names == ["a"]
    assert ["`encoding`" in reject.detail for reject in result.rejects] == [True, True]
    assert read(path, encoding="cp1252").names == ["a", "ä", "ö"]


def test_columns_that_are_left_out_are_named(tmp_path, caplog):
    read(saved(tmp_path, "time,record,gap,sigma,note,empty\n2024-01-01,1,0.5,0.1,wet,\n"))
    assert caplog.messages == ["Columns not read as channels: 'record', 'note'."]


def test_one_round_of_numbered_sensors(tmp_path):
    text = "time,id,value\n" + "".join(f"2024-01-01,{i},0.5\n" for i in range(1, 6))
    assert read(saved(tmp_path, text)).names == list("12345")
