"""Times that are counted in days or weeks, and numbers that only pass for times."""

import pytest

from stillmark.errors import InputError
from tests.formats.helpers import at, read, saved
from tests.formats.tables.clean import CLEAN, table


@pytest.mark.parametrize(
    "text",
    [
        table("%Y-%jT%H:%M:%SZ"),
        table("%Y-%j %H:%M"),
        table("%Y-%j,%H:%M", header="date,time,gap,level"),
        table("%Y%j,%H:%M", header="date,time,gap,level"),
    ],
)
def test_ordinal_dates(tmp_path, text):
    assert read(saved(tmp_path, text)).readings == CLEAN


def test_a_day_that_the_year_lacks_is_a_reject(tmp_path):
    result = read(saved(tmp_path, "date,a\n2023-365,1\n2023-366,2\n2024-366,3\n"))
    assert (result.times, len(result.rejects)) == ([at("2023-12-31T00:00Z"), at("2024-12-31T00:00Z")], 1)


def test_a_point_may_be_named_like_an_ordinal_date(tmp_path):
    text = "date,point,value\n2024-03-20,2024-001,1\n2024-03-20,2024-002,2\n"
    assert read(saved(tmp_path, text)).names == ["2024-001", "2024-002"]


@pytest.mark.parametrize("header", ["week,sow", "GPS Week,GPS Seconds", "GPSWeek,GPSTime", "WN,Time (s)"])
def test_gps_week_and_seconds(tmp_path, header):
    """Week 2048 began on 7 April 2019, when GPS time was 18 seconds ahead."""
    result = read(saved(tmp_path, f"{header},a\n2048,18.5,1\n2049,3618,2\n"), timezone="Asia/Tokyo")
    assert result.readings == [("a", at("2019-04-07T00:00:00.5Z"), 1), ("a", at("2019-04-14T01:00Z"), 2)]


def test_a_gps_week_is_no_year(tmp_path):
    with pytest.raises(InputError, match="GPS week"):
        read(saved(tmp_path, "week,tow (ms),a\n2048,1000,1\n2049,1000,2\n"))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("24031{}", "without separators"),
        ("1{}032024", "without separators"),
        ("0{}.2024", "without separators"),
        ("2024.0{}", "a year and a month"),
        ("1.71E+12", "lost its digits"),
        ("2024-03-1{} 08:00-09:00", "a period"),
    ],
)
def test_what_only_passes_for_a_time_is_refused(tmp_path, cell, cause):
    rows = "".join(f"{cell.format(i)},{i}.5\n" for i in range(3, 8))
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, f"Date,a\n{rows}"))
