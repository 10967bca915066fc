"""Solutions in any coordinates as east, north and up from a station's origin, in metres."""

from collections.abc import MutableMapping
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
import pymap3d

from stillmark.arrays import Bools, Floats, Rows
from stillmark.config.sources import Position, Solutions
from stillmark.formats.incoming import remember

AXES = ("east", "north", "up")
EPOCH = np.dtype(
    [
        ("line", "<i8"),
        ("time", "<i8"),
        ("grade", "<i1"),
        ("is_baseline", "?"),
        ("position", "<f8", 3),
        ("sigma", "<f8", 3),
    ]
)
"""`position` is earth-centred, or east, north and up from an unknown base. `sigma` is east, north and up."""


class Grade(IntEnum):
    FIXED = 1
    FLOAT = 2
    """Also PPP: carrier phase without fixed ambiguities."""
    CODE = 3
    NONE = 4


POOREST: dict[Solutions, Grade] = {"fixed": Grade.FIXED, "float": Grade.FLOAT, "any": Grade.CODE}


def left_out(grade: int) -> str:
    if grade == Grade.NONE:
        return "the receiver has no position"
    kind, setting = ("float or PPP", "float") if grade == Grade.FLOAT else ("code-only", "any")
    return f'a {kind} solution is left out: `solutions = "{setting}"` accepts it'


def from_geodetic(latitude: Floats, longitude: Floats, height: Floats) -> Floats:
    """Earth-centred coordinates on WGS 84, one point to a row."""
    return np.stack(pymap3d.geodetic2ecef(latitude, longitude, height), axis=-1)


def local_axes(point: Floats) -> Floats:
    """The rows are east, north and up at an earth-centred point."""
    latitude, longitude, _ = pymap3d.ecef2geodetic(*point)
    return np.array(pymap3d.ecef2enuv(*np.eye(3), latitude, longitude))


def origin_key(station: str) -> str:
    return f"origin {station}"


def displacements(
    epochs: Rows, key: str, chosen: Position | None, memory: MutableMapping[str, Any]
) -> tuple[Floats, Bools]:
    """East, north and up for each epoch, and which of them are in the coordinates of the station's history.

    The first epoch ever seen becomes the origin, unless one is chosen. Baselines from an unknown base are
    already east, north and up, and stay as they are.
    """
    if key not in memory:
        first = epochs[np.argmin(epochs["time"])]
        origin = None if first["is_baseline"] else first["position"].tolist()
        remember(memory, key, {"origin": origin, "grade": int(epochs["grade"].min())})
    origin = from_geodetic(*np.array(chosen)).tolist() if chosen else memory[key]["origin"]
    if origin is None:
        return epochs["position"], epochs["is_baseline"]
    offsets = epochs["position"] - origin
    # Written out, since a matrix product's rounding depends on how many epochs there are.
    return (offsets[:, None, :] * _cached_axes(*origin)).sum(axis=2), ~epochs["is_baseline"]


@lru_cache(maxsize=4096)
def _cached_axes(x: float, y: float, z: float) -> Floats:
    return local_axes(np.array([x, y, z]))


OTHER_COORDINATES = "the station's history is in other coordinates: a baseline needs its `% ref pos` line"
