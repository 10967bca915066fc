"""Times written as numbers: Unix times, day counts and decimal years."""

import re

import numpy as np
import polars as pl

from stillmark.arrays import Floats, Ints
from stillmark.formats.checks import EARLIEST, LATEST
from stillmark.formats.clocks import GPS_EPOCH, MJD_EPOCH, NANOSECONDS, from_calendar, from_gps, unix_scale
from stillmark.formats.tabular.numbers import plain_numbers
from stillmark.times import DAY, SECOND

UNIX_UNITS = ("unix", *NANOSECONDS)
DAY_ZERO = {"excel": -25_569 * DAY, "mjd": MJD_EPOCH, "jd": -2_440_587.5 * DAY, "matlab": -719_529 * DAY}
ORIGIN_YEARS = {"unix": (1970,), "excel": (1899, 1900), "mjd": (1858,)}
WEEK_SECONDS = 604_800
_USUAL_RANGES = {
    "year": (1900, 2100),
    "excel": (15_000, 51_500),  # 1941 to 2040; a modified Julian day since 2000 lies above.
    "matlab": (693_000, 767_000),
    "jd": (2_415_000, 2_488_000),
}
_FAR_AHEAD = 2.8e9
"""Unix seconds in 2058. Seconds since 1904 passed it in 1992."""
_TICKS = {".NET": (6.3e17, 6.5e17), "Windows": (1.26e17, 1.42e17)}
"""Their counts of 100 ns since the years 1 and 1601. As Unix nanoseconds, each range is a few months long ago."""


def other_epoch(numbers: Floats) -> str | None:
    """For numbers that would pass for Unix times: what they more likely count, and the fix."""
    usual = float(np.median(numbers))
    for system, (low, high) in _TICKS.items():
        if low < usual < high:
            return (
                f'For {system} ticks, export dates instead; otherwise set `time_unit` under [files] to "ns"'
            )
    if usual * unix_scale(usual, None) > _FAR_AHEAD * 1e9:
        return (
            "Under [files], say what it counts with `time_unit` and `time_origin`: "
            'for LabVIEW, "s" and 1904-01-01T00:00:00Z'
        )
    return None


def why_no_count(header: str, cells: list[str], unit: str) -> str | None:
    """For numbers that would pass for a count of the `unit`: what else they may be."""
    if unit == "unix" and header in ("date", "datum", "fecha") and np.median(plain_numbers(cells)) < 1e8:
        return "be a date without separators"
    if unit == "year" and all(re.fullmatch(r"\d{4}[.,](0[1-9]|1[0-2]?)", cell) for cell in cells):
        return "be a year and a month" if len(set(cells)) > 2 else None
    if len(set(cells)) < len(cells) and all(re.fullmatch(r"\d[.,]\d{1,5}E\+\d\d", cell) for cell in cells):
        return "have lost its digits in a spreadsheet"
    return None


def guess_unit(header: str, numbers: Floats) -> str | None:
    """What the numbers count: "unix", "compact" for yyyymmdd, "ordinal" for yyyyddd, or a `time_unit`.

    None if they do not tell.
    """
    low, high = np.quantile(numbers, [0.02, 0.98], method="nearest")
    if "mjd" in header:
        return "mjd"
    for unit, (start, end) in _USUAL_RANGES.items():
        if start <= low and high <= end:
            return unit
    if low > 1_950_000 and high < 2_100_000 and np.isin(numbers % 1000, range(1, 367)).mean() > 0.95:
        return "ordinal"
    for scale in (1, 100, 10**4, 10**6):
        days, clock = np.divmod(numbers[(numbers >= low) & (numbers <= high)], scale)
        if days.min() > 19e6 and days.max() < 21e6 and (scale == 1 or clock.max() <= 0.24 * scale):
            whole = days.astype(np.int64)
            if (from_calendar(whole // 10_000, whole // 100 % 100, whole % 100) < LATEST).all():
                return "compact"
    return None if low > 40_000 and high < 80_000 else "unix"


def from_serials(cells: pl.Series, numbers: Floats, unit: str, decimals: int) -> Ints:
    """`numbers` are the cells' values, printed to `decimals` places. LATEST for a bad cell."""
    with np.errstate(invalid="ignore", over="ignore"):
        if unit in DAY_ZERO:
            times = _snapped((numbers + DAY_ZERO[unit] / DAY) * DAY, DAY * 10.0**-decimals)
        elif unit == "year":
            year = np.nan_to_num(numbers).clip(0, 9999).astype(np.int64)
            start, end = (from_calendar(year + k, np.ones_like(year), np.ones_like(year)) for k in (0, 1))
            times = _snapped((numbers - year) * (end - start) + start.astype(float), 0)
        else:
            return _from_unix(cells, numbers, unit)
        return _bounded(times)


def from_gps_week(weeks: Floats, seconds: Floats) -> Ints:
    """In UTC. LATEST for a bad cell."""
    seconds = np.where((seconds >= 0) & (seconds <= WEEK_SECONDS), seconds, np.nan)
    times = _bounded(GPS_EPOCH + weeks * WEEK_SECONDS * SECOND + np.rint(seconds * SECOND))
    return np.where(times < LATEST, from_gps(times), LATEST)


def _from_unix(cells: pl.Series, numbers: Floats, unit: str) -> Ints:
    scale = unix_scale(np.abs(numbers), None if unit == "unix" else unit)
    times = _bounded(np.rint(numbers * np.divide(scale, 1000)))
    if np.any(scale == 1):  # Nanoseconds have more digits than a float.
        exact = cells.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        times = np.where((scale == 1) & (exact != 0) & (times < LATEST), exact // 1000, times)
    return times


def _snapped(times: Floats, resolution: float) -> Floats:
    """The roundest time that the printed digits allow: 0.0417 of a day is 01:00, not 01:00:02.88."""
    result = np.round(times / 1000) * 1000
    for step in (SECOND, 60 * SECOND):
        rounded = np.round(times / step) * step
        result = np.where(np.abs(rounded - times) <= 0.501 * resolution, rounded, result)
    return result


def _bounded(times: Floats) -> Ints:
    return np.where((times >= EARLIEST) & (times < LATEST), times, LATEST).astype(np.int64)
