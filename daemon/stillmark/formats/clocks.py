"""Stations' ways of telling the time: Unix numbers, local clocks that repeat an hour, and GPS time."""

from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.config.sources import GPS, zone
from stillmark.formats.checks import EARLIEST, LATEST, OUTSIDE_THE_YEARS
from stillmark.times import DAY, HOUR, SECOND, micros, to_datetime

GPS_EPOCH = micros(datetime(1980, 1, 6, tzinfo=UTC))
MJD_EPOCH = -40_587 * DAY
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
RESET = "years before the other rows, where clocks start: the logger's clock was reset"
_CLOCK_STARTS = [micros(datetime(year, 1, 1, tzinfo=UTC)) for year in (1900, 1904, 1970, 1980, 1990, 2000)]


def unix_scale(size: float | Floats, unit: str | None) -> Any:
    """Nanoseconds in the unit of a Unix number, or of each. Its size tells it for every date from March 1973 on."""
    return NANOSECONDS[unit] if unit else 1000 ** (1 * (size < 1e11) + (size < 1e14) + (size < 1e17))


def from_unix(number: float, unit: str | None = None) -> int:
    """
    >>> from_unix(1798884000.25) == from_unix(1798884000250) == from_unix(1798884000250000999)
    True
    """
    if (size := abs(number)) < 1e20:
        scale = unix_scale(size, unit)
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


def after_reset(times: Ints) -> Ints:
    """The rows that lie in the first year of a clock that has lost its setting, far from all the others."""
    year = 366 * DAY
    if times.min(initial=LATEST) >= _CLOCK_STARTS[-1] + year:
        return np.empty(0, np.int64)
    from stillmark.estimation.statistics import usual_interval  # It loads numba, which readers do without.

    reset = np.zeros(len(times), bool)
    for start in reversed(_CLOCK_STARTS):
        early = (times >= start - 2 * DAY) & (times < start + year)
        if (
            not early.any()
            or len(later := np.unique(times[~reset & (times >= start + year) & (times < LATEST)])) < 2
        ):
            continue
        is_far = later[0] - times[early].max() > max(2 * year, 20 * usual_interval(later))
        # An old first survey is neither dated at New Year, nor listed after later rows of a table in time order.
        first = int(np.argmax(early))
        is_out_of_turn = first > 1 and times[0] < times[first - 1] < LATEST and times[0] > times[first]
        if is_far and (times[early].min() < start + 2 * DAY or is_out_of_turn):
            reset |= early
    return np.flatnonzero(reset)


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


class LocalClock:
    """Turns a file's local times into UTC. The order of the rows tells the repeated hour's passes apart."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._last: dict[int, tuple[int, bool]] = {}

    def to_utc(self, local: Ints, series: Ints) -> tuple[Ints, dict[int, str]]:
        if self.name == GPS:
            return from_gps(local), {}
        if (fixed := zone(self.name).utcoffset(None)) is not None:
            return local - round(fixed.total_seconds()) * SECOND, {}
        days, day_of_row = np.unique(local // DAY * DAY, return_inverse=True)
        before, after = (
            np.array([edge - passes(edge, self.name)[0] for edge in (days + margin).tolist()])
            for margin in (-3 * HOUR, DAY + 3 * HOUR)
        )
        times, causes = local - before[day_of_row], {}
        near_a_change = np.flatnonzero((before != after)[day_of_row]).tolist()
        direction = _direction(local, series) if near_a_change else 0
        for row in near_a_change:
            first, second = passes(int(local[row]), self.name)
            if first > second:
                times[row], causes[row] = LATEST, skipped(self.name)
            elif first == second:
                times[row] = first
            elif not direction:
                times[row] = LATEST
                causes[row] = (
                    f"clocks in {self.name} showed that time twice, and the rows are in no order to tell which"
                )
            else:
                position, key = direction * int(local[row]), int(series[row])
                turned = has_turned_back(position, *self._last.get(key, (None, False)))
                self._last[key] = position, turned
                times[row] = second if turned == (direction > 0) else first
        return times, causes


def _direction(local: Ints, series: Ints) -> int:
    """1 if each series runs forwards in time, −1 if backwards, 0 if the rows are shuffled."""
    order = np.argsort(series, kind="stable")
    steps = np.diff(local[order])[np.diff(series[order]) == 0]
    forwards, backwards = int((steps > 0).sum()), int((steps < 0).sum())
    if min(forwards, backwards) > series.max() + 1 + len(steps) // 20:
        return 0
    return 1 if forwards >= backwards else -1
