"""NMEA 0183: positions from GGA, their sigmas from GST, and the date from RMC or ZDA.

Only these four sentences matter, and splitting them here is several times faster than a general parser.
The tests check the results against pynmeagps.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.formats.gnss.positions import EPOCH, Grade, from_geodetic
from stillmark.times import DAY, SECOND

SENTENCE = re.compile(r"\$([A-Z]{2}(GGA|GST|RMC|ZDA),[ -#%-)+-~]{0,200})(?:\*([0-9A-Fa-f]{2}))?")
_GRADES = {
    "4": Grade.FIXED,
    "5": Grade.FLOAT,
    "1": Grade.CODE,
    "2": Grade.CODE,
    "3": Grade.FLOAT,
    "9": Grade.CODE,
}
"""RTKLIB writes 3 for PPP. Dead reckoning (6), a typed-in position (7) and a simulation (8) measure nothing."""
SIGMA_LIFE = 60 * SECOND


@dataclass
class Sentences:
    """What some lines held. Each time of day is unwound past midnight, from a day that is yet to be named."""

    fixes: list[tuple[int, int, int, float, float, float]] = field(default_factory=list)
    """Line, time, grade, latitude, longitude and ellipsoidal height."""
    sigmas: list[tuple[int, float, float, float]] = field(default_factory=list)
    """Time, east, north and up."""
    dates: list[tuple[int, int, int]] = field(default_factory=list)
    """Line, time, and the true time of that sentence."""
    faults: list[tuple[int, str]] = field(default_factory=list)
    no_fix: list[int] = field(default_factory=list)
    _last: int | None = None

    def read(self, lines: Sequence[str], first: int) -> None:
        found = [
            (number, body, kind, stated)
            for number, line in enumerate(lines, first)
            for body, kind, stated in SENTENCE.findall(line)
        ]
        for (line, body, kind, stated), actual in zip(found, _checksums([f[1] for f in found]), strict=True):
            if not stated or int(stated, 16) != actual:
                self.faults.append(
                    (line, f"the {kind} sentence's checksum is {'wrong' if stated else 'missing'}")
                )
                continue
            try:
                self._take(line, kind, body.split(","))
            except (ValueError, IndexError, KeyError, OverflowError):
                self.faults.append((line, f"the {kind} sentence has a field that cannot be read"))

    def _take(self, line: int, kind: str, cells: list[str]) -> None:
        if kind == "GGA":
            if cells[6] not in _GRADES or not cells[2]:
                self.no_fix.append(line)
                return
            latitude, longitude = _angle(cells[2], _NORTH[cells[3]]), _angle(cells[4], _EAST[cells[5]])
            height = float(cells[9]) + float(cells[11] or 0)
            if not (abs(latitude) <= 90 and abs(longitude) <= 180 and abs(height) < 1e5):
                raise ValueError
            self.fixes.append((line, self._unwound(cells[1]), _GRADES[cells[6]], latitude, longitude, height))
        elif kind == "GST":
            if cells[1] and all(cells[6:9]):
                self.sigmas.append(
                    (self._unwound(cells[1]), float(cells[7]), float(cells[6]), float(cells[8]))
                )
        elif cells[1] and (cells[2] == "A" and cells[9] if kind == "RMC" else cells[4]):
            day = (
                _midnight(cells[9][:2], cells[9][2:4], cells[9][4:])
                if kind == "RMC"
                else _midnight(*cells[2:5])
            )
            self.dates.append((line, self._unwound(cells[1]), day + _time_of_day(cells[1])))

    def _unwound(self, clock: str) -> int:
        time = _time_of_day(clock)
        if self._last is not None:
            # A log runs forwards, so only a small step back is a sentence out of order.
            time += (self._last - DAY // 24 - time + DAY - 1) // DAY * DAY
        self._last = time
        return time

    def epochs(self, day_zero: int, earlier_sigma: Sequence[float] | None = None) -> Rows:
        """EPOCH rows. `day_zero` is the midnight that times count from, if no sentence states a date."""
        epochs = np.zeros(len(self.fixes), EPOCH)
        if not self.fixes:
            return epochs
        lines, times, grades, *geodetic = (np.array(column) for column in zip(*self.fixes, strict=True))
        epochs["line"], epochs["grade"], epochs["position"] = lines, grades, from_geodetic(*geodetic)
        epochs["time"] = times + day_zero
        if self.dates:
            _, unwound, true = np.array(sorted(self.dates, key=lambda entry: entry[1])).T
            epochs["time"] = times + (true - unwound)[_nearest(unwound, times)]
        epochs["sigma"] = earlier_sigma or math.nan
        if self.sigmas:
            table = np.array(sorted(self.sigmas))
            nearest = table[_nearest(table[:, 0], times)]
            fresh = np.abs(nearest[:, 0] - times) <= SIGMA_LIFE
            epochs["sigma"][fresh] = nearest[fresh, 1:]
        return epochs


_NORTH, _EAST = {"N": 1, "S": -1}, {"E": 1, "W": -1}


def _checksums(bodies: list[str]) -> list[int]:
    if not bodies:
        return []
    starts = np.cumsum([0, *map(len, bodies[:-1])])
    return np.bitwise_xor.reduceat(np.frombuffer("".join(bodies).encode(), np.uint8), starts).tolist()


def _angle(text: str, sign: int) -> float:
    """From ddmm.mmmm. Some receivers add a minus sign to the S or W."""
    degrees, minutes = divmod(abs(float(text)), 100)
    return sign * (degrees + minutes / 60)


@lru_cache(maxsize=16)
def _time_of_day(clock: str) -> int:
    hour, minute, second = int(clock[:2]), int(clock[2:4]), float(clock[4:])
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 61):
        raise ValueError
    return (hour * 60 + minute) * 60 * SECOND + round(second * SECOND)


@lru_cache(maxsize=16)
def _midnight(day: str, month: str, year: str) -> int:
    century = 0 if len(year) > 2 else 1900 if int(year) >= 80 else 2000
    return (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days * DAY


def _nearest(known: Ints | Floats, times: Ints) -> Ints:
    return np.searchsorted((known[1:] + known[:-1]) / 2, times)
