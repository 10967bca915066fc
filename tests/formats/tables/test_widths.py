"""Headers and rows that differ in width."""

import pytest

from stillmark.errors import InputError
from tests.formats.helpers import read, saved


def table(folder, header, *rows):
    lines = [f"2024-03-{13 + i}{rows[i % len(rows)]}" for i in range(6)]
    return saved(folder, "\n".join([header, *lines, ""]))


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("date Crack A Tilt B", [" 1.5 2.5"]),
        ("date Crack A Tilt B", ["    1.5    2.5"]),
        ("date Crack A Tilt B", [" 1.5 2.5", " 1.5 2.5", " 1.5 2.5 sensor cleaned"]),
        ("# date crack mm tilt mrad", [" 1.5 2.5"]),
        ("date time Crack A Tilt", [" 14:30 1.5 2.5"]),
        ("date Tilt Crack A", [" 14:30 1.5 2.5"]),
        ("Readings of the north wall", [" 1.5 2.5"]),
        ("date a b", [" 1.5 mm 2.5 mm"]),
    ],
)
def test_words_that_do_not_match_the_cells_are_refused(tmp_path, header, rows):
    with pytest.raises(InputError, match="header's words do not match"):
        read(table(tmp_path, header, *rows))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('date "Crack A" "Tilt B"', " 1.5 2.5"),
        ('date "Crack A" "Tilt B" remark', " 14:30 1.5 2.5 fine"),
        ('date "Crack A" "Tilt B" remark', " 1.5 2.5"),
        ('date time "Crack A" "Tilt B"', "T14:30 1.5 2.5"),
        ("Date,Time,Crack A,Tilt B", " 14:30,1.5,2.5"),
        ("date        Crack A  Tilt B  Spare", "      1.5     2.5"),
    ],
)
def test_each_reading_keeps_its_name(tmp_path, header, row):
    readings = read(table(tmp_path, header, row)).readings
    assert {(name, value) for name, _, value in readings} == {("Crack A", 1.5), ("Tilt B", 2.5)}


def test_a_short_row_between_single_spaces_is_a_reject(tmp_path):
    result = read(table(tmp_path, "date a b", " 1.5 2.5", " 1.5 2.5", " 2.5", " 1.5 2.5"))
    assert result.values == [1.5] * 5 + [2.5] * 5
    assert ["fewer cells" in reject.detail for reject in result.rejects] == [True]
