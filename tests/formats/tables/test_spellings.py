"""A table gives the same readings however it is saved."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
import xlsxwriter

from stillmark.errors import InputError
from stillmark.formats.tables import read_table
from stillmark.formats.tabular import delimited
from stillmark.times import micros
from tests.formats.helpers import at, read, saved
from tests.formats.tables.clean import CLEAN, ROWS, START, german, table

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


def test_names_in_another_encoding_do_not_run_together(tmp_path):
    path = saved(
        tmp_path, "time,channel,value\n2024-01-01,ä,1\n2024-01-02,ö,2\n2024-01-03,a,3\n".encode("cp1252")
    )
    result = read(path)
    assert result.names == ["a"]
    assert ["`encoding`" in reject.detail for reject in result.rejects] == [True, True]
    assert read(path, encoding="cp1252").names == ["a", "ä", "ö"]


def test_a_unit_in_full_width_brackets(tmp_path):
    assert read(saved(tmp_path, table(header="time,gap（mm）,level"))).units["gap（mm）"] == "mm"
