"""What is left of a line that was cut off is never a reading."""

import random

import pytest

from stillmark.formats.tables import read_table
from tests.formats.helpers import read, saved
from tests.formats.tables.clean import CLEAN, table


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


def test_a_line_cut_by_a_power_failure(tmp_path):
    lines = table().splitlines()
    lines[9] = lines[9].rpartition(",")[0][:-3]
    result = read(saved(tmp_path, "\n".join(lines) + "\n"))
    assert (set(result.readings) < set(CLEAN), result.reasons) == (True, ["malformed"])


def test_a_table_typed_by_hand_may_end_in_a_short_row(tmp_path):
    assert read_table(saved(tmp_path, "kind,value,sigma\na,0.502,1\nb,0.499,1\nc,0.501,2\nd,0.5")).height == 4


@pytest.mark.parametrize("decimals", [0, 1, 3])
def test_a_cut_among_scattered_numbers_loses_no_digit_before_the_point(tmp_path, decimals):
    chance = random.Random(decimals)
    for _ in range(20):
        cells = [f"{round(10 ** chance.uniform(1, 4), decimals):g}" for _ in range(20)]
        text = "time,x" + "".join(f"\n2024-05-{10 + i},{cell}" for i, cell in enumerate(cells))
        whole = cells[-1].partition(".")[0]
        for kept in {whole[:length] for length in range(1, len(whole))} - set(cells):
            result = read(saved(tmp_path, text.removesuffix(cells[-1]) + kept))
            assert (len(result.values), result.reasons) == (19, ["malformed"]), (cells, kept)


@pytest.mark.parametrize(
    "cells",
    [
        "98 101 100 97 99",
        "0 0 0.2 12 0 0",
        "8450.1 12.25 730 7.5",
        "1 2 3 4 5 6",
        "11.2 11.5 11.7 11.9 12",
        "0 0.5 1.2 2.5 4.1 30",
    ],
)
def test_a_last_number_that_shows_itself_whole_needs_no_line_end(tmp_path, cells):
    text = "time,x" + "".join(f"\n2024-05-{10 + i},{cell}" for i, cell in enumerate(cells.split()))
    assert read(saved(tmp_path, text)).values == list(map(float, cells.split()))
