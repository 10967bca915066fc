"""Approximate coordinates for the points that have none, good enough to start the adjustment from."""

import cmath
import math
from collections import defaultdict, deque
from statistics import median_low
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats
from stillmark.survey.approximate.plane_frames import Bundle, Sights, plane_positions
from stillmark.survey.network import Kind, Network, Role
from stillmark.survey.solver.equations import first_face

Pairs = dict[tuple[int, int], list[float]]


class _Sight(NamedTuple):
    station: int
    target: int
    backsight: int
    set: int
    value: float
    lift: float


def approximate_coordinates(network: Network) -> Floats:
    """(points, 3): the given coordinates, with those that the observations lead to. The rest stay NaN."""
    coordinates, rows = network.coordinates.copy(), network.observations
    wanted = network.roles >= Role.ADJUSTED
    if not np.isnan(coordinates[wanted]).any():
        return coordinates
    observed: dict[int, list[_Sight]] = defaultdict(list)
    for (kind, *ends, _, lift, _), value in zip(rows.tolist(), first_face(rows).tolist(), strict=True):
        if math.isfinite(value):
            observed[kind].append(_Sight._make((*ends, value, lift)))
    for axis, kind in enumerate((Kind.X, Kind.Y, Kind.Z)):
        for sight in observed[kind]:
            if wanted[sight.target, axis] and np.isnan(coordinates[sight.target, axis]):
                coordinates[sight.target, axis] = sight.value

    # Heights help to level slope distances, and positions to turn zenith angles into heights.
    missing = wanted.size + 1
    while missing > (missing := np.isnan(coordinates[wanted]).sum()) > 0:
        _find_heights(network, observed, coordinates)
        _intersect_spheres(observed, coordinates)
        if np.isnan(coordinates[wanted[:, 0], :2]).any():
            _find_positions(network, observed, coordinates)
    return coordinates


def _find_heights(network: Network, observed: dict[int, list[_Sight]], coordinates: Floats) -> None:
    heights = coordinates[:, 2]
    rises: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for station, target, rise in _rises(observed, coordinates):
        rises[target].append((station, rise))
        rises[station].append((target, -rise))
    if rises and np.isnan(heights).all():
        heights[next(iter(rises))] = 0.0
    waiting = deque(np.flatnonzero(np.isfinite(heights)).tolist())
    while waiting:
        for point, _ in rises[waiting.popleft()]:
            if math.isnan(heights[point]) and network.roles[point, 2] != Role.UNUSED:
                reached = [heights[other] + rise for other, rise in rises[point]]
                heights[point] = median_low(filter(math.isfinite, reached))
                waiting.append(point)


def _rises(observed: dict[int, list[_Sight]], coordinates: Floats) -> list[tuple[int, int, float]]:
    """Station, target, and the height of the target's mark above the station's."""
    rises = [
        (s.station, s.target, s.value - s.lift) for s in observed[Kind.HEIGHT_DIFFERENCE] + observed[Kind.DZ]
    ]
    slopes = _by_pair(observed[Kind.SLOPE_DISTANCE])
    for station, target, _, _, zenith, lift in observed[Kind.ZENITH_ANGLE]:
        level = math.dist(coordinates[station, :2], coordinates[target, :2])
        if slope := slopes.get((station, target)):
            rises.append((station, target, median_low(slope) * math.cos(zenith) - lift))
        elif level > 0 and math.sin(zenith) > 1e-3:
            rises.append((station, target, level / math.tan(zenith) - lift))
    return rises


def _intersect_spheres(observed: dict[int, list[_Sight]], coordinates: Floats) -> None:
    """Place the points that have slope distances to four known points which do not lie in one plane."""
    spheres = defaultdict(list)
    placed = np.isfinite(coordinates.sum(axis=1))
    for station, target, _, _, radius, lift in observed[Kind.SLOPE_DISTANCE]:
        for point, centre, offset in ((target, station, -lift), (station, target, lift)):
            if placed[centre] and math.isnan(coordinates[point, 2]):
                spheres[point].append([*coordinates[centre, :2], coordinates[centre, 2] + offset, radius])
    for point, found in spheres.items():
        centres, radii = np.array(found)[:, :3], np.array(found)[:, 3]
        arms = centres - centres.mean(axis=0)
        # |p − a|² = r², less its mean over the spheres, is linear in p.
        place, _, rank, _ = np.linalg.lstsq(2 * arms, (arms**2).sum(axis=1) - radii**2, rcond=1e-3)
        if rank == 3:
            coordinates[point] = np.where(
                np.isnan(coordinates[point]), place + centres.mean(axis=0), coordinates[point]
            )


def _find_positions(network: Network, observed: dict[int, list[_Sight]], coordinates: Floats) -> None:
    turned = np.array([1, 1j * network.handedness])
    places, roles = coordinates[:, :2] @ turned, network.roles[:, 0]
    known = {point: place for point, place in enumerate(places.tolist()) if cmath.isfinite(place)}
    wanted = np.flatnonzero(np.isnan(places) & (roles >= Role.ADJUSTED)).tolist()
    sights = _sights(network, observed, coordinates)
    free = (roles == Role.FIXED).sum() < 2
    found = plane_positions(sights, known, wanted, bool(free))
    for point in found.keys() & wanted:
        coordinates[point, :2] = found[point].real, found[point].imag * network.handedness


def _sights(network: Network, observed: dict[int, list[_Sight]], coordinates: Floats) -> Sights:
    distances = _level_distances(observed, coordinates[:, 2])
    bearings = [(s.station, s.target, s.value + network.north) for s in observed[Kind.AZIMUTH]]
    sideways = {(s.station, s.target): s.value for s in observed[Kind.DY]}
    for station, target, _, _, dx, _ in observed[Kind.DX]:
        if (dy := sideways.get((station, target))) is not None:
            distances[station, target].append(math.hypot(dx, dy))
            bearings.append((station, target, math.atan2(network.handedness * dy, dx)))

    bundles: dict[tuple[int, int], Bundle] = {}
    for station, target, bearing in bearings:
        for near, far, angle in ((station, target, bearing), (target, station, bearing + math.pi)):
            bundles.setdefault((near, -1), Bundle(near, {}, absolute=True)).directions[far] = angle
    for s in observed[Kind.DIRECTION]:
        bundles.setdefault((s.station, s.set), Bundle(s.station, {})).directions[s.target] = s.value
    angles = [Bundle(s.station, {s.backsight: 0.0, s.target: s.value}) for s in observed[Kind.ANGLE]]

    sights, by_station = Sights(), defaultdict(list)
    for bundle in [*bundles.values(), *angles]:
        by_station[bundle.station].append(bundle)
    for station, own in by_station.items():
        sights.add_bundles(station, own)
    for (station, target), values in distances.items():
        if (distance := median_low(values)) > 0:
            sights.distances[station][target] = sights.distances[target][station] = distance
    return sights


def _level_distances(observed: dict[int, list[_Sight]], heights: Floats) -> Pairs:
    distances, zeniths = _by_pair(observed[Kind.DISTANCE]), _by_pair(observed[Kind.ZENITH_ANGLE])
    for station, target, _, _, slope, lift in observed[Kind.SLOPE_DISTANCE]:
        rise = heights[target] + lift - heights[station]
        if zenith := zeniths.get((station, target)):
            distances[station, target].append(slope * math.sin(median_low(zenith)))
        elif abs(rise) < slope:
            distances[station, target].append(math.sqrt(slope**2 - rise**2))
    return distances


def _by_pair(sights: list[_Sight]) -> Pairs:
    """The values measured between two points, filed under both of their orders."""
    values: Pairs = defaultdict(list)
    for sight in sights:
        values[sight.target, sight.station] = values[sight.station, sight.target]
        values[sight.station, sight.target].append(sight.value)
    return values
