"""A survey network: its points, and one epoch of observations. Lengths are in metres, angles in radians."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from scipy import sparse

from stillmark.arrays import Bools, Floats, Ints, Rows

MAX_LENGTH = 1e9
"""Metres. Grid coordinates with a zone number in front stay well below this."""
SIGMA_RANGE = (1e-12, 1e6)
AXES = "xyz"
MILLIMETRE = 1e-3
GON, DEGREE = math.pi / 200, math.pi / 180
CC, ARCSECOND = GON / 10_000, DEGREE / 3600


class Role:
    """What the adjustment does with a coordinate. A point's x and y always share their role."""

    UNUSED = 0
    FIXED = 1
    ADJUSTED = 2
    DATUM = 3
    """Adjusted; and where the observations leave the network free to move, these move least."""
    NAMES = ("unused", "fixed", "adjusted", "datum")


class Kind(IntEnum):
    """Published by name, in lower case."""

    DIRECTION = 0
    ANGLE = 1
    AZIMUTH = 2
    ZENITH_ANGLE = 3
    DISTANCE = 4
    SLOPE_DISTANCE = 5
    HEIGHT_DIFFERENCE = 6
    DX = 7
    DY = 8
    DZ = 9
    X = 10
    Y = 11
    Z = 12

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def angular(self) -> bool:
        return self <= Kind.ZENITH_ANGLE


def among(*kinds: Kind) -> Bools:
    """A table, indexed by kind, that is true for those given."""
    return np.isin(np.arange(len(Kind)), kinds)


ANGULAR = np.array([kind.angular for kind in Kind])
VERTICAL = among(Kind.HEIGHT_DIFFERENCE, Kind.DZ, Kind.Z)
SPATIAL = among(Kind.SLOPE_DISTANCE, Kind.ZENITH_ANGLE)
POSITION = among(Kind.X, Kind.Y, Kind.Z)
_NEEDS = np.column_stack([~VERTICAL, ~VERTICAL, VERTICAL | SPATIAL])

OBSERVATION = np.dtype(
    [
        ("kind", "<i8"),
        ("station", "<i8"),  # for an observed coordinate, the same as the target
        ("target", "<i8"),
        ("backsight", "<i8"),  # where an angle starts; otherwise the same as the target
        ("set", "<i8"),  # directions of one set share an unknown orientation
        ("value", "<f8"),  # NaN if it was not observed in this epoch
        ("lift", "<f8"),  # the target's height above its mark, less the instrument's
        ("line", "<i8"),  # in the file
    ]
)
PRIOR = -1
"""The `line` of an observed coordinate that stands for a prior bound."""
ENDS = ("station", "target", "backsight")

_COMPASS = {"n": 1, "e": 1j, "s": -1, "w": -1j}


@dataclass(frozen=True, eq=False)
class Network:
    names: tuple[str, ...]
    coordinates: Floats
    """(points, 3), in the file's own axes. NaN where none is given."""
    roles: Ints
    """(points, 3) of `Role`."""
    bounds: Floats
    """(points, 3): how far the true coordinate can lie from the given one. NaN where that is not known."""
    observations: Rows
    covariance: sparse.csr_array
    """Of the observations."""
    axes: str = "ne"
    """Where x and y point, by the compass."""
    clockwise: bool = True
    """The way in which horizontal angles grow."""
    degrees: bool = False
    """Whether people read this network's angles in degrees, or in gon."""
    sigma_apriori: float = 1.0
    """The reference standard deviation. It scales the reported sigma0, and nothing else."""
    scale_by_fit: bool = True
    """Whether the results' sigmas are scaled by how well the observations fit."""
    confidence: float = 0.95
    tolerance: float = math.inf
    """An observation that misses its target by more metres than this is left out even of least squares."""
    description: str = ""

    @property
    def sigmas(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @property
    def angular(self) -> Bools:
        return ANGULAR[self.observations["kind"]]

    @property
    def angle_unit(self) -> float:
        return DEGREE if self.degrees else GON

    @property
    def compass(self) -> tuple[complex, complex]:
        """The x and y axes as north + i·east."""
        return _COMPASS[self.axes[0]], _COMPASS[self.axes[1]]

    @property
    def handedness(self) -> int:
        """1 if angles grow from the x axis towards y, and −1 if away from it."""
        x, y = self.compass
        return 1 if (y / x == 1j) == self.clockwise else -1

    @property
    def north(self) -> float:
        """The bearing of north, counted from the x axis."""
        return float(np.angle(self.compass[0])) * (-1 if self.clockwise else 1)

    @property
    def needs(self) -> Bools:
        """(observations, 3): the coordinates of its points on which each observation depends."""
        return _NEEDS[self.observations["kind"]]

    @property
    def observed(self) -> Bools:
        """(points, 3): the coordinates on which some observation depends."""
        found = np.zeros(self.roles.shape, bool)
        index, axis = np.nonzero(self.needs)
        for end in ENDS:
            found[self.observations[end][index], axis] = True
        return found

    def with_roles(self, where: Bools, role: int) -> Self:
        return replace(self, roles=np.where(where, role, self.roles))

    def describe(self, index: int) -> str:
        """An observation in words, such as "slope distance from S1 to P4"."""
        row = self.observations[index]
        kind = Kind(row["kind"]).label.replace("_", " ")
        station, target, backsight = (self.names[row[end]] for end in ENDS)
        if POSITION[row["kind"]]:
            return f"{'bound on' if row['line'] == PRIOR else 'observed'} {kind} of {target}"
        if row["kind"] == Kind.ANGLE:
            return f"angle at {station} from {backsight} to {target}"
        return f"{kind} from {station} to {target}"
