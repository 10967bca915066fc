"""RTKLIB's solution lines, in each of its layouts and time formats."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from stillmark.arrays import Bools, Floats, Ints, Rows
from stillmark.config.sources import GPS
from stillmark.formats.checks import EARLIEST, LATEST
from stillmark.formats.clocks import GPS_EPOCH, LocalClock, from_calendar
from stillmark.formats.gnss.columns import numeric_columns
from stillmark.formats.gnss.positions import EPOCH, Grade, from_geodetic, local_axes
from stillmark.times import DAY, SECOND

_LAYOUTS = {"latitude(deg)": "llh", "latitude(d'\")": "dms", "x-ecef(m)": "xyz", "e-baseline(m)": "enu"}
_ZONES = {"GPST": GPS, "UTC": "UTC", "JST": "+09:00"}
COLUMN_HEADER = re.compile(rf"%\s*({'|'.join(_ZONES)})[\s,;]+({'|'.join(map(re.escape, _LAYOUTS))})")
_GRADES = np.array(
    [Grade.NONE, Grade.FIXED, Grade.FLOAT, Grade.CODE, Grade.CODE, Grade.CODE, Grade.FLOAT, Grade.NONE]
)
"""By Q: none, fix, float, SBAS, DGPS, single, PPP, dead reckoning."""
_TO_SPACES = str.maketrans("/:,;", "    ")


@dataclass
class Header:
    """What the comment lines have said so far."""

    layout: str | None = None
    timezone: str = GPS
    base: list[float] | None = None
    """The numbers of the `ref pos` line."""

    def note(self, comment: str) -> None:
        if found := COLUMN_HEADER.match(comment):
            self.timezone, self.layout = _ZONES[found[1]], _LAYOUTS[found[2]]
        elif re.match(r"%\s*ref pos\s*:", comment):
            numbers = [float(number) for number in re.findall(r"-?\d{1,9}(?:\.\d+)?", comment[:200])]
            self.base = numbers if len(numbers) in (3, 7) and any(numbers) else None


def parse(lines: Sequence[str], first: int, header: Header) -> Iterator[tuple[Rows, list[int]]]:
    """EPOCH rows, and the numbers of the lines that are no solutions. Comments update the header."""
    text = "\n".join(lines)
    if header.layout and "%" not in text and all(lines) and text.count("/") in (0, 2 * len(lines)):
        yield _solutions(first + np.arange(len(lines)), text, header)
        return
    numbered = [(number, line) for number, raw in enumerate(lines, first) if (line := raw.strip(" \t,;"))]
    for kind, group in groupby(numbered, lambda pair: "%" if pair[1][0] == "%" else "/" in pair[1][:5]):
        numbers, texts = zip(*group, strict=True)
        if kind == "%":
            for comment in texts:
                header.note(comment)
        elif header.layout is None:
            yield np.empty(0, EPOCH), list(numbers)
        else:
            yield _solutions(np.array(numbers), "\n".join(texts), header)


def _solutions(numbers: Ints, text: str, header: Header) -> tuple[Rows, list[int]]:
    """Lines whose times are all dates, or all weeks and seconds."""
    clock, coordinates = 6 if "/" in text.lstrip()[:5] else 2, 7 if header.layout == "dms" else 3
    # Reading the age too shows that the line was not cut short within a sigma.
    table = numeric_columns(text.translate(_TO_SPACES).split("\n"), range(clock + coordinates + 9))
    good = ~np.isnan(table).any(axis=1)
    table[~good] = 0
    when, where, quality, spread = np.split(table, np.cumsum([clock, coordinates, 2]), axis=1)[:4]
    local = _local_times(when)
    good &= (local >= EARLIEST) & (local < LATEST) & _is_plausible(where, header.layout)
    epochs = np.zeros(good.sum(), EPOCH)
    if len(epochs):
        epochs["line"], epochs["grade"] = numbers[good], _GRADES[quality[good, 0].clip(0, 7).astype(int)]
        epochs["time"], _ = LocalClock(header.timezone).to_utc(local[good], np.zeros(len(epochs), np.int64))
        _place(epochs, where[good], spread[good], header)
    return epochs, numbers[~good].tolist()


def _local_times(when: Floats) -> Ints:
    whole = when.clip(-1, 10**6).astype(np.int64)
    fraction = np.round((when[:, -1] - whole[:, -1]).clip(0, 1) * SECOND).astype(np.int64)
    if when.shape[1] == 2:
        real = (whole >= 0).all(axis=1) & (whole[:, 0] < 12_000) & (whole[:, 1] <= 7 * 86_400)
        return np.where(real, GPS_EPOCH + whole[:, 0] * 7 * DAY + whole[:, 1] * SECOND + fraction, LATEST)
    on_clock = ((whole[:, 3:] >= 0) & (whole[:, 3:] <= [23, 59, 60])).all(axis=1)
    return np.where(
        on_clock, from_calendar(*whole.T[:3]) + whole[:, 3:] @ [3600, 60, 1] * SECOND + fraction, LATEST
    )


def _is_plausible(where: Floats, layout: str | None) -> Bools:
    """Catches lines in another layout than the header or the settings say."""
    if layout == "xyz":
        return np.abs(np.linalg.norm(where, axis=1) - 6.37e6) < 1e5
    if layout == "enu":
        return np.linalg.norm(where, axis=1) < 3e6
    latitude, longitude, height = _geodetic(where)
    return (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & (np.abs(height) < 1e5)


def _geodetic(where: Floats) -> tuple[Floats, Floats, Floats]:
    if where.shape[1] == 3:
        return where[:, 0], where[:, 1], where[:, 2]
    # The sign is on the degrees, even when they are "-0".
    latitude, longitude = (
        np.copysign(np.abs(where[:, k : k + 3]) @ [1, 1 / 60, 1 / 3600], where[:, k]) for k in (0, 3)
    )
    return latitude, longitude, where[:, 6]


def _place(epochs: Rows, where: Floats, spread: Floats, header: Header) -> None:
    if header.layout == "xyz":
        # The off-diagonal terms xy, yz and zx are printed as signed square roots.
        covariance = (spread * np.abs(spread))[:, [[0, 3, 5], [3, 1, 4], [5, 4, 2]]]
        axes = local_axes(where[0].round(-2))
        epochs["position"] = where
        epochs["sigma"] = np.sqrt(np.einsum("ij,njk,ik->ni", axes, covariance, axes).clip(0))
    elif header.layout == "enu":
        epochs["position"], epochs["sigma"], epochs["is_baseline"] = where, spread[:, :3], header.base is None
        if header.base:
            base = np.array([header.base])
            point = (
                base[0]
                if abs(base[0, 0]) > 90 or abs(base[0, -1]) > 1e5
                else from_geodetic(*_geodetic(base))[0]
            )
            epochs["position"] = point + (where[:, :, None] * local_axes(point)).sum(axis=1)
    else:
        epochs["position"], epochs["sigma"] = from_geodetic(*_geodetic(where)), spread[:, [1, 0, 2]]
