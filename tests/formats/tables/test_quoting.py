"""Tables that have passed through a spreadsheet, or were written for one."""

import pytest
import xlsxwriter

from stillmark.errors import InputError
from stillmark.formats.tabular import delimited
from tests.formats.helpers import read, saved
from tests.formats.tables.clean import CLEAN, german, table


def one_cell(text, end=""):
    return "".join('"' + line.replace('"', '""') + f'"{end}\r\n' for line in text.splitlines())


SAVED = {
    "lines": one_cell(table()),
    "lines with quotes and empty cells": one_cell(table(number='"{}"'.format), ";;"),
    "lines under a bare header": "time;gap;level\n"
    + one_cell(table(separator=";", number=german)).split("\n", 1)[1],
    "formulas": table('="%F %T"', number='="{}"'.format, header='="time",="gap",="level"'),
    "quoted formulas": table(number='"=""{}"""'.format),
    "formulas in lines": one_cell(table(number='="{}"'.format)),
}


@pytest.mark.parametrize("block", [delimited.BLOCK, 150])
@pytest.mark.parametrize("way", SAVED)
def test_added_quotes_change_nothing(tmp_path, monkeypatch, way, block):
    monkeypatch.setattr(delimited, "BLOCK", block)
    result = read(saved(tmp_path, SAVED[way]))
    assert (result.readings, result.rejects) == (CLEAN, [])


def test_a_quoted_date_before_empty_cells_is_no_line(tmp_path):
    text = "date,a\n" + "".join(f'"Mar {day}, 2024",{"1.5" * (day == 1)}\n' for day in range(1, 9))
    result = read(saved(tmp_path, text))
    assert (result.values, result.rejects) == ([1.5], [])


def test_a_workbook_with_each_line_in_one_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, table().splitlines())
    with pytest.raises(InputError, match="in one cell"):
        read(tmp_path / "a.xlsx")
