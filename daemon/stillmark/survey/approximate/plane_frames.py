"""Approximate positions in the plane: grown from the known points, or in a frame of their own and then fitted.

Positions are complex numbers, whose phase is the bearing.
"""

import cmath
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, pairwise

import numpy as np

from stillmark.survey.approximate.loci import Arc, Circle, Locus, Ray, locate

_ENOUGH = 5
"""Loci of one sort that are used for a point."""


@dataclass(eq=False)
class Bundle:
    """Directions from one station that share an orientation."""

    station: int
    directions: dict[int, float]
    absolute: bool = False
    """Whether they are bearings already."""


@dataclass
class Sights:
    """What was measured in the plane, filed by point."""

    distances: dict[int, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    bundles_at: dict[int, list[Bundle]] = field(default_factory=lambda: defaultdict(list))
    bundles_to: dict[int, list[Bundle]] = field(default_factory=lambda: defaultdict(list))

    def add_bundles(self, station: int, bundles: list[Bundle]) -> None:
        """File a station's bundles, joining those that share a target. Absolute ones must come first."""
        while bundles:
            joined, *bundles = bundles
            while other := next((b for b in bundles if b.directions.keys() & joined.directions.keys()), None):
                bundles.remove(other)
                shared = other.directions.keys() & joined.directions.keys()
                turn = _middle([joined.directions[target] - other.directions[target] for target in shared])
                joined.directions = {k: v + turn for k, v in other.directions.items()} | joined.directions
            self.bundles_at[station].append(joined)
            for target in joined.directions:
                self.bundles_to[target].append(joined)

    def neighbours(self, point: int) -> list[int]:
        targets = [target for bundle in self.bundles_at[point] for target in bundle.directions]
        return [*self.distances[point], *targets, *(bundle.station for bundle in self.bundles_to[point])]


class Frame:
    """Positions in one system. A local one knows nothing of north, and perhaps nothing of scale."""

    def __init__(self, sights: Sights, *, local: bool = False, scaled: bool = True) -> None:
        self.sights, self.local, self.scaled = sights, local, scaled
        self.positions: dict[int, complex] = {}
        self.orientations: dict[Bundle, float] = {}
        self.may_mirror = local
        """Whether nothing so far has told it from its mirror image."""

    def grow(self, placed: dict[int, complex]) -> None:
        """Add points, and then all that can be reached from them."""
        self.positions.update(placed)
        waiting = deque(dict.fromkeys(other for point in placed for other in self._affected(point)))
        queued = set(waiting)
        while waiting:
            queued.remove(point := waiting.popleft())
            if point in self.positions or not (found := locate(self._loci(point))):
                continue
            if len(found) == 1 or (self.local and len(self.positions) == 2 and not self.orientations):
                self.positions[point] = found[0]
                waiting.extend(fresh := [p for p in dict.fromkeys(self._affected(point)) if p not in queued])
                queued.update(fresh)

    def _affected(self, point: int) -> list[int]:
        """The unplaced points that a new position may help, after orienting the bundles that it can."""
        affected = self.sights.neighbours(point)
        waiting = deque(self.sights.bundles_at[point] + self.sights.bundles_to[point])
        while waiting:
            bundle = waiting.popleft()
            if bundle not in self.orientations and (turn := self._orient(bundle)) is not None:
                self.orientations[bundle], self.may_mirror = turn, False
                affected += [bundle.station, *bundle.directions]
                waiting.extend(
                    b for b in self.sights.bundles_to[bundle.station] if b not in self.orientations
                )
        return [other for other in affected if other not in self.positions]

    def _orient(self, bundle: Bundle) -> float | None:
        if bundle.absolute and not self.local:
            return 0.0
        # A sight back carries the orientation without the errors of the positions, which would snowball.
        turns = [
            self.orientations[back]
            + back.directions[bundle.station]
            + cmath.pi
            - bundle.directions[back.station]
            for back in self.sights.bundles_to[bundle.station]
            if back in self.orientations and back.station in bundle.directions
        ]
        if not turns and (origin := self.positions.get(bundle.station)) is not None:
            turns = [cmath.phase(place - origin) - angle for place, angle in self._known(bundle.directions)]
        return _middle(turns) if turns else None

    def _loci(self, point: int) -> list[Locus]:
        rays = [
            Ray(self.positions[bundle.station], self.orientations[bundle] + bundle.directions[point])
            for bundle in self.sights.bundles_to[point]
            if bundle in self.orientations and bundle.station in self.positions
        ]
        arcs: list[Arc] = []
        for bundle in self.sights.bundles_at[point]:
            seen = list(islice(self._known(bundle.directions), _ENOUGH))
            if bundle in self.orientations:
                rays += [Ray(place, self.orientations[bundle] + angle + cmath.pi) for place, angle in seen]
            else:
                arcs += [Arc(p, q, b - a) for (p, a), (q, b) in pairwise(seen)]
        circles = [Circle(*entry) for entry in self._known(self.sights.distances[point]) if self.scaled]
        return [*rays[:_ENOUGH], *circles[:_ENOUGH], *arcs[:_ENOUGH]]

    def _known(self, measured: dict[int, float]) -> Iterable[tuple[complex, float]]:
        return (
            (self.positions[point], value) for point, value in measured.items() if point in self.positions
        )


def plane_positions(
    sights: Sights, known: dict[int, complex], wanted: list[int], free: bool
) -> dict[int, complex]:
    """Positions for as many of the wanted points as can be had. A `free` network may lie anywhere."""
    frame, tried = Frame(sights), set[int]()
    frame.grow(known)
    # Seeds with a distance come first, since their frames have a scale.
    waiting = deque(sorted(wanted, key=lambda point: not sights.distances[point]))
    while waiting:
        seed = waiting.popleft()
        if seed in frame.positions or seed in tried or not (neighbours := sights.neighbours(seed)):
            continue
        local = Frame(sights, local=True, scaled=bool(sights.distances[seed]))
        partner = max(neighbours[:20], key=lambda p: (p in sights.distances[seed], neighbours.count(p)))
        local.grow({seed: 0j, partner: complex(sights.distances[seed].get(partner, 100.0))})
        tried.update(local.positions if len(local.positions) > 2 else [seed])
        if fitted := _fit(local, frame.positions, free):
            frame.grow({point: place for point, place in fitted.items() if point not in frame.positions})
            waiting.extend(tried - frame.positions.keys())
            tried.clear()
    return frame.positions


def _fit(local: Frame, known: dict[int, complex], free: bool) -> dict[int, complex]:
    """A local frame's points in the known points' system, or none if they do not tie it down."""
    shared = [point for point in local.positions if point in known]
    points = np.array(list(local.positions.values()))
    source, goal = (np.array([side[p] for p in shared] or [0j]) for side in (local.positions, known))
    if len(shared) < 2:
        north = [turn for bundle, turn in local.orientations.items() if bundle.absolute]
        if not (free and len(known) == len(shared)) and not (shared and north and local.scaled):
            return {}
        moved = goal[0] + (points - source[0]) * cmath.rect(1, -_middle(north or [0.0]))
        return dict(zip(local.positions, moved.tolist(), strict=True))
    if local.may_mirror and len(shared) == 2 and not free:
        return {}
    fits = []
    for image in (np.asarray, np.conj) if local.may_mirror else (np.asarray,):
        design = np.column_stack([np.ones(len(shared)), image(source)])
        shift, turn = np.linalg.lstsq(design, goal)[0]
        fits.append((np.abs(shift + turn * image(source) - goal).sum(), shift + turn * image(points)))
    return dict(zip(local.positions, min(fits, key=lambda fit: fit[0])[1].tolist(), strict=True))


def _middle(angles: list[float]) -> float:
    """The median of angles that mostly agree."""
    mean = sum(cmath.rect(1, angle) for angle in angles) or 1
    return sorted(angles, key=lambda angle: cmath.phase(cmath.rect(1, angle) / mean))[len(angles) // 2]
