"""The observation equations: what each observation should read, and how that changes with the unknowns."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from stillmark.arrays import Bools, Floats, Ints, Rows
from stillmark.errors import InputError
from stillmark.survey.network import ANGULAR, ENDS, POSITION, SPATIAL, VERTICAL, Kind, Network, among

_BEARINGS = among(Kind.DIRECTION, Kind.ANGLE, Kind.AZIMUTH)
_NEEDS_LENGTH = _BEARINGS | among(Kind.DISTANCE, Kind.ZENITH_ANGLE)
_ALONG_AXIS = np.column_stack([among(Kind.DX, Kind.X), among(Kind.DY, Kind.Y), VERTICAL]).astype(float)
_SHORTEST_SIGHT = 1e-9


class Linearised(NamedTuple):
    misclosures: Floats
    """Observed less computed."""
    jacobian: sparse.csr_array
    """Its columns are x, y and z of each point in turn, and then the orientation of each set."""
    lever: Floats
    """The metres by which one unit of the observation moves its target."""


def wrapped(angle: Floats) -> Floats:
    """The same angle, between −π and π."""
    return angle - 2 * np.pi * np.round(angle / (2 * np.pi))


def set_count(network: Network) -> int:
    return int(network.observations["set"].max()) + 1


def usable(network: Network, present: Bools, wanted: Bools) -> Bools:
    """Which `wanted` observations have a value, and join coordinates that are `present`, (points, 3)."""
    rows = network.observations
    kind = rows["kind"]
    everywhere = np.logical_and.reduce([present[rows[end]] for end in ENDS])
    found = wanted & np.isfinite(rows["value"]) & (everywhere | ~network.needs).all(axis=1)
    # Directions to one target say nothing: the set's orientation absorbs them.
    directions = np.flatnonzero(found & (kind == Kind.DIRECTION))
    sights = np.unique(rows["set"][directions] * len(present) + rows["target"][directions])
    targets = np.bincount(sights // len(present), minlength=set_count(network))
    found[directions] = targets[rows["set"][directions]] > 1
    return found


def linearise(network: Network, chosen: Ints, unknowns: Floats) -> Linearised:
    """The chosen observations' equations. `unknowns` is laid out like the Jacobian's columns, with no NaN."""
    rows, points = network.observations[chosen], len(network.names)
    kind, coordinates = rows["kind"], unknowns[: 3 * points].reshape(-1, 3)
    origin = np.where(POSITION[kind, None], 0.0, coordinates[rows["station"]])
    sight = coordinates[rows["target"]] - origin
    sight[:, 2] += rows["lift"]
    back = coordinates[rows["backsight"]] - origin
    _refuse_empty_sights(network, chosen, sight, back)

    computed, by_target, lever = _along_sights(kind, sight, network.handedness)
    by_backsight = np.zeros_like(by_target)
    if (angle := kind == Kind.ANGLE).any():
        start, gradient, _ = _along_sights(kind[angle], back[angle], network.handedness)
        computed[angle] -= start
        by_backsight[angle] = -gradient
    by_station = np.where(POSITION[kind, None], 0.0, -by_target - by_backsight)

    direction = kind == Kind.DIRECTION
    orientation = np.where(direction, 3 * points + rows["set"], 0)
    computed -= np.where(direction, unknowns[orientation], (kind == Kind.AZIMUTH) * network.north)

    columns = np.column_stack([*(3 * rows[end][:, None] + np.arange(3) for end in ENDS), orientation])
    values = np.column_stack([by_station, by_target, by_backsight, -1.0 * direction])
    starts = np.arange(0, values.size + 1, values.shape[1])
    jacobian = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(rows), len(unknowns)))
    jacobian.eliminate_zeros()
    misclosures = first_face(rows) - computed
    return Linearised(np.where(ANGULAR[kind], wrapped(misclosures), misclosures), jacobian, lever)


def first_face(rows: Rows) -> Floats:
    """The observed values, with zenith angles that were read in the second face turned to the first."""
    return np.where(rows["kind"] == Kind.ZENITH_ANGLE, np.abs(wrapped(rows["value"])), rows["value"])


def _along_sights(kind: Ints, sight: Floats, handedness: int) -> tuple[Floats, Floats, Floats]:
    """Each kind's value for a vector from instrument to target, its gradient by the target, and its lever."""
    gradient = _ALONG_AXIS[kind]
    value, lever = (gradient * sight).sum(axis=1), np.ones(len(kind))
    level = np.hypot(sight[:, 0], sight[:, 1])
    slope = np.hypot(level, sight[:, 2])

    at = _BEARINGS[kind]
    value[at], lever[at] = handedness * np.arctan2(sight[at, 1], sight[at, 0]), level[at]
    gradient[at, :2] = handedness * sight[at, 1::-1] * (-1, 1) / level[at, None] ** 2

    at = kind == Kind.DISTANCE
    value[at], gradient[at, :2] = level[at], sight[at, :2] / level[at, None]

    at = kind == Kind.SLOPE_DISTANCE
    value[at], gradient[at] = slope[at], sight[at] / slope[at, None]

    at = kind == Kind.ZENITH_ANGLE
    value[at], lever[at] = np.arctan2(level[at], sight[at, 2]), slope[at]
    gradient[at, :2] = sight[at, :2] * (sight[at, 2] / (level[at] * slope[at] ** 2))[:, None]
    gradient[at, 2] = -level[at] / slope[at] ** 2
    return value, gradient, lever


def _refuse_empty_sights(network: Network, chosen: Ints, sight: Floats, back: Floats) -> None:
    kind = network.observations["kind"][chosen]
    plumb = np.minimum(np.hypot(sight[:, 0], sight[:, 1]), np.hypot(back[:, 0], back[:, 1])) < _SHORTEST_SIGHT
    empty = plumb & (_NEEDS_LENGTH[kind] | (SPATIAL[kind] & (np.abs(sight[:, 2]) < _SHORTEST_SIGHT)))
    if empty.any():
        culprit = network.describe(chosen[empty.argmax()])
        raise InputError(f"the {culprit} joins points with the same x and y: correct their coordinates")


def starting_unknowns(network: Network, chosen: Ints, coordinates: Floats) -> Floats:
    """The coordinates, followed by each set's orientation as its middle direction gives it."""
    unknowns = np.concatenate([np.nan_to_num(coordinates).ravel(), np.zeros(set_count(network))])
    directions = chosen[network.observations["kind"][chosen] == Kind.DIRECTION]
    if len(directions):
        turns = -linearise(network, directions, unknowns).misclosures
        sets, group, counts = np.unique(
            network.observations["set"][directions], return_inverse=True, return_counts=True
        )
        mean = np.angle(np.bincount(group, np.cos(turns)) + 1j * np.bincount(group, np.sin(turns)))
        order = np.lexsort((wrapped(turns - mean[group]), group))
        unknowns[coordinates.size + sets] = turns[order[counts.cumsum() - (counts + 1) // 2]]
    return unknowns
