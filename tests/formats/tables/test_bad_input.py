"""A fault costs its cell or its row. A file that is ambiguous is refused, with the cause."""

import gzip
import json
import random
from contextlib import suppress

import pytest

from stillmark.errors import InputError
from stillmark.formats.tables import read_table
from tests.formats.helpers import PAYLOADS, at, read, saved
from tests.formats.tables.clean import CASES, CLEAN, ROWS, german, table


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


def test_columns_that_are_left_out_are_named(tmp_path, caplog):
    read(saved(tmp_path, "time,record,gap,sigma,note,empty\n2024-01-01,1,0.5,0.1,wet,\n"))
    assert caplog.messages == ["Columns not read as channels: 'record', 'note'."]


def test_formats_that_are_not_read_are_named(tmp_path):
    for path, words in [
        (CASES / "levelogger.xle", "XML: export CSV"),
        (CASES / "tob3_like.dat", "convert it to TOA5"),
        (saved(tmp_path, gzip.compress(table().encode())), "unpack it"),
    ]:
        with pytest.raises(InputError, match=f"does not read.*{words}"):
            read(path)
