"""Stations' ways of telling the time: Unix numbers, local clocks that repeat an hour, and GPS time."""

from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

import numpy as np

from stillmark.arrays import Ints
from stillmark.config.sources import zone
from stillmark.formats.checks import EARLIEST, LATEST, OUTSIDE_THE_YEARS
from stillmark.times import DAY, SECOND, micros, to_datetime

HOUR = 3600 * SECOND
GPS_EPOCH = micros(datetime(1980, 1, 6, tzinfo=UTC))
MJD_EPOCH = -40_587 * DAY
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
UNIT_LIMITS = {"s": 1e11, "ms": 1e14, "us": 1e17}
"""A Unix number is in the first unit whose limit it is under: right for every date from March 1973 on."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def from_unix(number: float, unit: str | None = None) -> int:
    """
    >>> from_unix(1798884000.25) == from_unix(1798884000250) == from_unix(1798884000250000999)
    True
    """
    size = abs(number)
    if unit is None:
        unit = (
            "s"
            if size < UNIT_LIMITS["s"]
            else next((u for u, top in UNIT_LIMITS.items() if size < top), "ns")
        )
    if size < 1e20:
        scale = NANOSECONDS[unit]
        time = number * scale // 1000 if isinstance(number, int) else round(number * (scale / 1000))
        if EARLIEST <= time < LATEST:
            return time
    raise ValueError(OUTSIDE_THE_YEARS)


def from_gps(times: Ints) -> Ints:
    """UTC from times read off a GPS clock, which takes no leap seconds."""
    return times - np.searchsorted(_leaps(), times, side="right") * SECOND


@cache
def _leaps() -> Ints:
    """What a GPS clock showed as each leap second since its start ended."""
    table = files("tzdata.zoneinfo").joinpath("leapseconds").read_text("utf-8")
    entries = (line.split() for line in table.splitlines() if line.startswith("Leap"))
    days = (datetime(int(e[1]), MONTHS.index(e[2].lower()) + 1, int(e[3]), tzinfo=UTC) for e in entries)
    midnights = [micros(day) + DAY for day in days if micros(day) > GPS_EPOCH]
    return np.array(midnights) + np.arange(1, len(midnights) + 1) * SECOND


def from_calendar(year: Ints, month: Ints, day: Ints) -> Ints:
    """Midnight of each date; LATEST for one that no calendar has."""
    first = (np.clip(year, 0, 9999) - 1970) * 12 + np.clip(month, 1, 12) - 1
    start, end = ((first + k).astype("M8[M]").astype("M8[D]").astype(np.int64) for k in (0, 1))
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(real, (start + day - 1) * DAY, LATEST)


def passes(local: int, timezone: str) -> tuple[int, int]:
    """The first and the last moment at which the zone's clocks showed `local`.

    They differ in the hour that autumn repeats. In the hour that spring skips, the first is the later.
    """
    shown = to_datetime(local).replace(tzinfo=zone(timezone))
    return micros(shown), micros(shown.replace(fold=1))


def skipped(timezone: str) -> str:
    return f"clocks in {timezone} skipped that time: for a logger without summer time, give its offset as the zone"


def has_turned_back(local: int, previous: int | None, turned_before: bool) -> bool:
    """Whether a time in the repeated hour is of its second pass, given the series' previous time in one."""
    if previous is None or abs(local - previous) > 2 * HOUR:
        return False
    return turned_before or local <= previous
