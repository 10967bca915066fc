"""A plan as SVG, north up: marks, names that keep clear of each other, arrows, scale bars and a key.

Places on the sheet are complex numbers: x to the right, and y down. The styles are classes of `sheet.css`.
"""

import cmath
import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray

from stillmark.presentation.assets import sheet_style

Places = NDArray[np.complex128]
LETTER = 6.8
"""Pixels that a letter of a name takes, near enough."""
LINE = "m-10 0h20"
"""The outline of a line in the key."""
_ROW, _TOP = 22, 40


class PlanView:
    def __init__(self, extent: Places, title: str, width: int = 1000, tallness: float = 0.83) -> None:
        """`extent` is in metres, as east − i north; the sheet holds all of it. `tallness` is at most, to the width."""
        self._title, self._width, self.margin = title, width, min(70, width // 9)
        self._corner = complex(extent.real.min(), extent.imag.min())
        size = complex(np.ptp(extent.real), np.ptp(extent.imag))
        self.scale = (width - 2 * self.margin) / (max(size.real, size.imag / tallness) or 10.0)
        """Pixels a metre."""
        self._origin = complex((width - size.real * self.scale) / 2, self.margin + _TOP * bool(title))
        self._bottom = self._origin.imag + size.imag * self.scale + self.margin + 10
        self._parts: list[str] = []
        self._bars: list[tuple[float, str]] = []
        self._styles: set[str] = set()
        self._labels = _Labels(width)

    def places(self, ground: Places) -> Places:
        return (ground - self._corner) * self.scale + self._origin

    def image(self, address: str, corners: Places) -> None:
        """From its north-west corner to its south-east one."""
        corner, size = corners[0], corners[1] - corners[0]
        self._parts.append(
            f'<image href="{escape(address)}" x="{corner.real:.1f}" y="{corner.imag:.1f}" '
            f'width="{size.real:.1f}" height="{size.imag:.1f}" preserveAspectRatio="none"/>'
        )

    def lines(self, style: str, ends: Iterable[Sequence[complex]]) -> None:
        if steps := "".join(f"M{_at(a)}L{_at(b)}" for a, b in ends if cmath.isfinite(a + b)):
            self._add(style, f'<path class="{style}" d="{steps}"/>')

    def ellipse(self, centre: complex, major: float, minor: float, heading: complex) -> None:
        self._parts.append(
            f'<ellipse class="ellipse" rx="{major:.1f}" ry="{max(minor, 1):.1f}" '
            f'transform="translate({_at(centre)}) rotate({np.angle(heading, deg=True):.1f})"/>'
        )

    def arrows(self, style: str, tails: Places, arrows: Places) -> None:
        tips, barbs = tails + arrows, -arrows * np.minimum(7 / np.abs(arrows), 1)
        ends = (tails, tips + barbs * np.exp(0.45j), tips + barbs * np.exp(-0.45j))
        self.lines(style, np.concatenate([np.column_stack([end, tips]) for end in ends]).tolist())

    def crowd(self, style: str, outline: str, places: Sequence[complex]) -> None:
        """Marks too many to tell apart, as one shape."""
        self._add(
            style, f'<path class="{style}" d="{"".join(f"M{_at(place)}{outline}" for place in places)}"/>'
        )

    def mark(self, style: str, outline: str, place: complex, hint: str = "", link: str = "") -> None:
        for corner in (-5 + 5j, -5 + 1j):
            self._labels.reserve(place + corner, 10)
        mark = _mark(style, outline, place)
        self._add(
            style, f'<a href="{escape(link)}"><title>{_clean(hint)}</title>{mark}</a>' if link else mark
        )

    def name(self, text: str, place: complex, *, if_room: bool = False) -> None:
        """Call it once all marks are made."""
        if (spot := self._labels.place(place, LETTER * len(text), if_room)) is not None:
            self._parts.append(_text(text, spot, "name"))

    def bar(self, scale: float, meaning: str, factor: float = 1) -> None:
        """A scale bar for something drawn at `scale` pixels a unit. Its length, times `factor`, leads the text."""
        length = _round_down(min(120, self._width / 6) / scale)
        self._bars.append((length * scale, f"{length * factor:g} {meaning}"))

    def finish(self, key: Mapping[str, tuple[str, str]], *, note: str = "", alone: bool = False) -> str:
        """`key` gives each style's outline and meaning. A note takes the place of the north arrow.

        A sheet that stands `alone` carries its style with it.
        """
        legend, height = self._legend(key)
        north = f'<path class="rule" d="M{self._width - 14} 48v-28m-5 8l5 -8l5 8"/>'
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" class="sheet" viewBox="0 0 {self._width} {height:.0f}">',
                f'<style>{sheet_style()}</style><rect class="paper" width="100%" height="100%"/>' * alone,
                _text(self._title, 20 + 30j, "title") * bool(self._title),
                *self._parts,
                *legend,
                _text(note, 20 + 50j) if note else north + _text("N", self._width - 18 + 14j),
                "</svg>\n",
            ]
        )

    def _add(self, style: str, part: str) -> None:
        self._styles.add(style)
        self._parts.append(part)

    def _legend(self, key: Mapping[str, tuple[str, str]]) -> tuple[list[str], float]:
        parts, place = [], complex(20, self._bottom)
        for style, (outline, meaning) in key.items():
            if style in self._styles:
                if place.real + 14 + LETTER * len(meaning) > self._width:
                    place = complex(20, place.imag + _ROW)
                parts.append(_mark(style, outline, place) + _text(meaning, place + 14 + 4j))
                place += 40 + LETTER * len(meaning)
        for length, meaning in self._bars:
            place = complex(12, place.imag + _ROW)
            rule = f'<path class="rule" d="M{_at(place - 4j)}v4h{length:.1f}v-4"/>'
            parts.append(rule + _text(meaning, place + length + 8 + 2j))
        return parts, place.imag + _ROW


class _Labels:
    """Finds each name a free spot beside its point, on a coarse grid of the sheet."""

    _CELL = 6

    def __init__(self, sheet_width: int) -> None:
        self._sheet_width = sheet_width
        self._taken: set[tuple[int, int]] = set()

    def reserve(self, start: complex, width: float) -> None:
        self._taken |= self._cells(start, width)

    def place(self, point: complex, width: float, if_room: bool) -> complex | None:
        spots = [point + offset for offset in (12 + 4j, -12 - width + 4j, -width / 2 - 13j, -width / 2 + 22j)]
        # A name further off could be taken for a neighbour's, but is better than one on top of another.
        spots += (
            [] if if_room else [point + complex(x, y) for y in (-8, 16, -20, 28) for x in (12, -12 - width)]
        )
        spots = [spot for spot in spots if 0 < spot.real < self._sheet_width - width] or spots
        best = min(spots, key=lambda spot: len(self._cells(spot, width) & self._taken))
        if if_room and self._cells(best, width) & self._taken:
            return None
        self.reserve(best, width)
        return best

    def _cells(self, start: complex, width: float) -> set[tuple[int, int]]:
        left, base = int(start.real // self._CELL), int(start.imag // self._CELL)
        return {
            (left + i, base - j) for i in range(min(math.ceil(width / self._CELL) + 1, 200)) for j in range(2)
        }


def _round_down(length: float) -> float:
    power = 10 ** math.floor(math.log10(length))
    return max(step * power for step in (1, 2, 5) if step * power <= length * 1.001)


def _at(place: complex) -> str:
    return f"{place.real:.1f} {place.imag:.1f}"


def _mark(style: str, outline: str, place: complex) -> str:
    return f'<path class="{style}" d="M{_at(place)}{outline}"/>'


def _text(text: str, place: complex, style: str = "note") -> str:
    return f'<text class="{style}" x="{place.real:.1f}" y="{place.imag:.1f}">{_clean(text)}</text>'


def _clean(text: str) -> str:
    return escape("".join(filter(str.isprintable, text)))
