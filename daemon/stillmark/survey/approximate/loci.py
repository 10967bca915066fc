"""Where a point can lie in the plane, given what was measured to it or from it. Points are complex numbers."""

import cmath
import math
from itertools import combinations, islice
from typing import NamedTuple

_MOST_PAIRS = 28
_GLANCING = 1e-4
_AGREES = 0.02
"""A miss is counted as a share of the sight's length, up to this. A blunder can then not outvote the rest."""


class Ray(NamedTuple):
    origin: complex
    bearing: float

    def miss(self, point: complex) -> float:
        return abs(cmath.phase((point - self.origin) * cmath.rect(1, -self.bearing)))

    @property
    def anchors(self) -> tuple[complex, ...]:
        return (self.origin,)


class Circle(NamedTuple):
    centre: complex
    radius: float

    def miss(self, point: complex) -> float:
        return abs(abs(point - self.centre) / self.radius - 1)

    @property
    def anchors(self) -> tuple[complex, ...]:
        return (self.centre,)


class Arc(NamedTuple):
    """The places from which two points are seen at a given angle."""

    first: complex
    second: complex
    angle: float

    def miss(self, point: complex) -> float:
        turn = (self.second - point) * (self.first - point).conjugate()
        return abs(cmath.phase(turn * cmath.rect(1, -self.angle)))

    @property
    def anchors(self) -> tuple[complex, ...]:
        return self.first, self.second


Locus = Ray | Circle | Arc


def locate(loci: list[Locus]) -> list[complex]:
    """The crossing that suits all the loci best, and a second one if they cannot tell it from the first.

    >>> [point] = locate([Ray(0j, math.pi / 2), Circle(0j, 5.0)])
    >>> round(point.imag, 9), len(locate([Circle(0j, 5.0), Circle(6 + 0j, 5.0)]))
    (5.0, 2)
    """
    anchors = [anchor for locus in loci for anchor in locus.anchors]
    pairs = sorted(combinations(range(min(len(loci), 12)), 2), key=lambda pair: pair[1] - pair[0])
    ranked = []
    for first, second in islice(pairs, _MOST_PAIRS):
        for point in _crossings(_shape(loci[first]), _shape(loci[second])):
            distances = [abs(point - anchor) for anchor in anchors]
            misses = [min(locus.miss(point), _AGREES) for locus in loci]
            if min(distances) > 1e-6 * max(distances) and max(misses[first], misses[second]) < _AGREES:
                ranked.append((sum(misses), min(distances), point))
    if not ranked:
        return []
    score, nearest, best = min(ranked, key=lambda entry: entry[0])
    alternatives = [
        p for other, _, p in ranked if other < 1.5 * score + 1e-4 and abs(p - best) > 0.1 * nearest
    ]
    # Where a blunder is in play several crossings may tie. Any will do: the adjustment sorts it out.
    return [best, *alternatives[:1]] if score < _AGREES else [best]


def _shape(locus: Locus) -> Ray | Circle:
    if not isinstance(locus, Arc):
        return locus
    chord = locus.second - locus.first
    if abs(math.sin(locus.angle)) < _GLANCING:
        return Ray(locus.first, cmath.phase(chord))
    centre = locus.first + chord / 2 * (1 + 1j / math.tan(locus.angle))
    return Circle(centre, abs(centre - locus.first))


def _crossings(first: Ray | Circle, second: Ray | Circle) -> list[complex]:
    """Rays count as whole lines here. Shapes that just fail to touch give their closest point."""
    if isinstance(first, Ray):
        return _on_line(first, second)
    if isinstance(second, Ray):
        return _on_line(second, first)
    base = second.centre - first.centre
    if abs(base) < 1e-9 * first.radius or not base:
        return []
    along = (first.radius**2 - second.radius**2 + abs(base) ** 2) / (2 * abs(base))
    across = math.sqrt(max(first.radius**2 - along**2, 0.0))
    return [first.centre + complex(along, side) * base / abs(base) for side in (across, -across)]


def _on_line(line: Ray, other: Ray | Circle) -> list[complex]:
    heading = cmath.rect(1, line.bearing)
    offset = (other[0] - line.origin) / heading
    if isinstance(other, Circle):
        half = math.sqrt(max(other.radius**2 - offset.imag**2, 0.0))
        return [line.origin + (offset.real + side) * heading for side in (half, -half)]
    turn = other.bearing - line.bearing
    if abs(math.sin(turn)) < _GLANCING:
        return []
    return [line.origin + (offset.real - offset.imag / math.tan(turn)) * heading]
