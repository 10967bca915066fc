"""Draws a network as one self-contained SVG: north up, with ellipses, blunders and displacements."""

import math
from collections import defaultdict
from collections.abc import Iterable
from html import escape

import numpy as np

from stillmark.arrays import Bools, Floats
from stillmark.survey.comparison import Comparison
from stillmark.survey.network import Role
from stillmark.survey.results import Adjustment, error_ellipses

_WIDTH, _MARGIN, _LINE = 1000, 70, 22
_LETTER = 6.8
"""Pixels that a letter of a name takes, near enough."""
_STYLE = """
text{font:12px sans-serif;fill:#1c2733}.title{font-size:16px;font-weight:600}
.name{paint-order:stroke;stroke:#fff;stroke-width:3px}
.sight{stroke:#c3ccd6;fill:none}.blunder{stroke:#c62828;stroke-width:2;stroke-dasharray:6 3;fill:none}
.ellipse{fill:#1565c022;stroke:#1565c0}.rule{stroke:#1c2733;fill:none}
.fixed{fill:#1c2733}.datum{fill:#1565c0}.adjusted{fill:#fff;stroke:#1c2733}
.moved{fill:#c62828}.unfixed{stroke:#e65100;stroke-width:2}
.significant{stroke:#c62828;stroke-width:2;fill:none}.insignificant{stroke:#5f6b78;stroke-width:1.5;fill:none}
"""
_MARKS = {
    "fixed": ("m0 -6l6 10h-12z", "fixed"),
    "datum": ("m-3.5 -3.5h7v7h-7z", "datum"),
    "adjusted": ("m-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0", "adjusted"),
    "moved": ("m0 -7l7 12h-14z", "moved reference"),
    "unfixed": ("m-4 -4l8 8m0 -8l-8 8", "not fixed"),
    "blunder": ("m-10 0h20", "blunder"),
    "significant": ("m-10 0h20", "significant"),
    "insignificant": ("m-10 0h20", "not significant"),
}


def draw_adjustment(result: Adjustment, title: str) -> str:
    moved = np.isin(np.arange(len(result.coordinates)), [fault.culprit for fault in result.moved])
    sheet = _Sheet(result, title)
    sheet.precision(result.covariances, np.zeros_like(result.coordinates), "standard ellipses")
    return sheet.finish(moved)


def draw_comparison(comparison: Comparison, title: str) -> str:
    """An arrow that leaves its 95% ellipse is a significant displacement."""
    sheet, shifts = _Sheet(comparison.first, title), comparison.shifts
    covariances = np.where(np.isnan(shifts.sizes[:, :, None]), 0.0, shifts.covariances) * -2 * math.log(0.05)
    scale = sheet.precision(covariances, np.nan_to_num(shifts.sizes), "displacements and 95% ellipses")
    sheet.arrows(shifts.sizes, comparison.significant, scale)
    return sheet.finish(comparison.moved | comparison.undecided)


class _Sheet:
    """Places on the sheet are complex numbers: x to the right, and y down."""

    def __init__(self, result: Adjustment, title: str) -> None:
        self._result, self._title, network = result, title, result.network
        self._parts: list[str] = []
        self._notes: dict[int, str] = {}
        self._bars: list[tuple[float, str]] = []
        self._used: set[str] = set()
        self._axes = -1j * np.array(network.compass)
        known = np.where(np.isnan(result.coordinates), network.coordinates, result.coordinates)
        places, lines = known[:, :2] @ self._axes, self._lines(range(len(network.observations)))
        unplaced = np.isnan(places) & np.isfinite(known[:, 2])
        self._mapped = result.adjusted[:, 0].any() or not unplaced.any()
        if not self._mapped:
            places = _schematic(len(places), lines)
        shown = places[np.isfinite(places)]
        corner, size = (
            complex(shown.real.min(), shown.imag.min()),
            complex(np.ptp(shown.real), np.ptp(shown.imag)),
        )
        scale = (_WIDTH - 2 * _MARGIN) / max(size.real, size.imag * 1.2, 1e-3)
        self._bottom = size.imag * scale + 2 * _MARGIN + 50
        self._places = (places - corner) * scale + complex((_WIDTH - size.real * scale) / 2, _MARGIN + 40)
        if self._mapped:
            length = _round_down(150 / scale)
            self._bars.append((length * scale, f"{length:g} m"))
        self._path("sight", lines)
        culprits = [index for fault in result.blunders for index in (fault.culprit, *fault.ties)]
        self._path("blunder", self._lines(culprits))

    def _lines(self, observations: Iterable[int]) -> list[tuple[int, int]]:
        rows = self._result.network.observations[list(observations)]
        pairs = np.concatenate(
            [np.column_stack([rows["station"], rows[end]]) for end in ("target", "backsight")]
        )
        return [(a, b) for a, b in np.unique(np.sort(pairs), axis=0).tolist() if a != b]

    def _path(self, style: str, lines: list[tuple[int, int]]) -> None:
        ends = [self._places[[a, b]] for a, b in lines]
        if steps := "".join(f"M{_at(a)}L{_at(b)}" for a, b in ends if np.isfinite(a + b)):
            self._used.add(style)
            self._parts.append(f'<path class="{style}" d="{steps}"/>')

    def precision(self, covariances: Floats, shifts: Floats, what: str) -> float:
        """Draw ellipses, or bars for heights, at one scale with the shifts. Returns it, in pixels a metre."""
        network = self._result.network
        ellipses = error_ellipses(network, covariances)
        level = ellipses[:, 0] == 0
        ellipses[level, 0] = np.sqrt(np.maximum(covariances[level, 2, 2], 0))
        sizes = np.maximum(
            ellipses[:, 0], np.hypot(shifts[:, 0], shifts[:, 1]) + level * np.abs(shifts[:, 2])
        )
        # A station that was set up anew must not shrink all the rest to nothing.
        usual = (
            sizes[(sizes > 0) & (sizes <= 30 * np.median(sizes[sizes > 0]))] if sizes.any() else np.ones(1)
        )
        scale = np.clip(250 / math.sqrt(len(sizes)), 8, 45) / usual.max()
        for point in np.flatnonzero((ellipses[:, 0] > 0) & np.isfinite(self._places)):
            major, minor, bearing = ellipses[point]
            heading = (
                1j
                if level[point]
                else self._axes @ [math.cos(bearing), network.handedness * math.sin(bearing)]
            )
            self._parts.append(
                f'<ellipse class="ellipse" rx="{major * scale:.1f}" ry="{max(minor * scale, 1):.1f}" '
                f'transform="translate({_at(self._places[point])}) rotate({np.angle(heading, deg=True):.1f})"/>'
            )
        if sizes.any():
            length = _round_down(100 / scale)
            what = what if not level.all() else what.replace("ellipses", "errors of height")
            self._bars.append((length * scale, f"{length * 1000:g} mm: {what}"))
        return float(scale)

    def arrows(self, shifts: Floats, significant: Bools, scale: float) -> None:
        plane = shifts[:, :2] @ self._axes
        arrows = np.where(np.isnan(plane), -1j * shifts[:, 2], plane) * scale
        for point in np.flatnonzero(np.isfinite(arrows + self._places)).tolist():
            style, arrow = "significant" if significant[point] else "insignificant", arrows[point]
            if significant[point]:
                figures = zip("xyz", shifts[point] * 1000, strict=True)
                self._notes[point] = (
                    " (" + ", ".join(f"d{a} {v:+.1f}" for a, v in figures if np.isfinite(v)) + " mm)"
                )
            if 1 < abs(arrow) < _MARGIN:
                barb = -arrow / abs(arrow) * min(7, abs(arrow)) * np.exp(0.45j * np.array([1, -1]))
                tip = self._places[point] + arrow
                steps = f"M{_at(tip - arrow)}L{_at(tip)}M{_at(tip + barb[0])}L{_at(tip)}L{_at(tip + barb[1])}"
                self._used.add(style)
                self._parts.append(f'<path class="{style}" d="{steps}"/>')

    def finish(self, moved: Bools) -> str:
        result, labels, unfixed = self._result, _Labels(), self._result.unfixed
        shown = np.flatnonzero(np.isfinite(self._places)).tolist()
        for point in shown:
            labels.reserve(self._places[point] - 5 + 5j, 10)
        for point in shown:
            name, roles = result.network.names[point], result.network.roles[point]
            style = "fixed" if Role.FIXED in roles else "datum" if Role.DATUM in roles else "adjusted"
            style = "moved" if moved[point] else "unfixed" if name in unfixed else style
            self._used.add(style)
            self._parts.append(_mark(style, self._places[point]))
            text = name + self._notes.get(point, "")
            self._parts.append(_text(text, labels.place(self._places[point], _LETTER * len(text)), "name"))
        height = self._bottom + _LINE * (len(self._bars) + 2)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height:.0f}" role="img">',
                f"<title>{_clean(self._title)}</title><style>{_STYLE}</style>",
                f'<rect width="{_WIDTH}" height="{height:.0f}" fill="#fff"/>',
                _text(self._title, 20 + 30j, "title"),
                *self._parts,
                *self._legend(),
                "</svg>\n",
            ]
        )

    def _legend(self) -> Iterable[str]:
        place = complex(30, self._bottom)
        for style, (_, meaning) in _MARKS.items():
            if style in self._used:
                yield _mark(style, place) + _text(meaning, place + 14 + 4j)
                place += 44 + _LETTER * len(meaning)
        for row, (length, meaning) in enumerate(self._bars, 1):
            place = complex(20, self._bottom + _LINE * row)
            yield f'<path class="rule" d="M{_at(place - 4j)}v4h{length:.1f}v-4"/>' + _text(
                meaning, place + length + 8 + 2j
            )
        if self._mapped:
            yield f'<path class="rule" d="M{_WIDTH - 30} 62v-30m-5 8l5 -8l5 8"/>' + _text(
                "N", _WIDTH - 34 + 26j
            )
        else:
            yield _text("Schematic: the points have no positions", complex(20, 50))


class _Labels:
    """Finds each name a free spot beside its point, on a coarse grid of the sheet."""

    _CELL = 6

    def __init__(self) -> None:
        self._taken: set[tuple[int, int]] = set()

    def _cells(self, start: complex, width: float) -> set[tuple[int, int]]:
        left, base = int(start.real // self._CELL), int(start.imag // self._CELL)
        return {
            (left + i, base - j) for i in range(min(math.ceil(width / self._CELL) + 1, 200)) for j in range(2)
        }

    def reserve(self, start: complex, width: float) -> None:
        self._taken |= self._cells(start, width)

    def place(self, point: complex, width: float) -> complex:
        spots = [point + complex(x, y) for y in (4, -8, 16, -20, 28) for x in (12, -12 - width)]
        spots = [spot for spot in spots if 0 < spot.real < _WIDTH - width] or spots
        best = min(spots, key=lambda spot: len(self._cells(spot, width) & self._taken))
        self.reserve(best, width)
        return best


def _schematic(count: int, lines: list[tuple[int, int]]) -> Floats:
    """Points around a circle, in the order of a walk along the lines, which keeps loops and runs together."""
    neighbours = defaultdict(list)
    for a, b in lines:
        neighbours[a].append(b)
        neighbours[b].append(a)
    order: dict[int, int] = {}
    waiting = list(range(count))[::-1]
    while waiting:
        if (point := waiting.pop()) not in order:
            order[point] = len(order)
            waiting += neighbours[point]
    return -1j * np.exp(2j * np.pi * np.array([order[point] for point in range(count)]) / count)


def _round_down(length: float) -> float:
    power = 10 ** math.floor(math.log10(length))
    return max(step * power for step in (1, 2, 5) if step * power <= length * 1.001)


def _at(place: complex) -> str:
    return f"{place.real:.1f} {place.imag:.1f}"


def _mark(style: str, place: complex) -> str:
    return f'<path class="{style}" d="M{_at(place)}{_MARKS[style][0]}"/>'


def _text(text: str, place: complex, style: str = "note") -> str:
    return f'<text class="{style}" x="{place.real:.1f}" y="{place.imag:.1f}">{_clean(text)}</text>'


def _clean(text: str) -> str:
    return escape("".join(filter(str.isprintable, text)))
