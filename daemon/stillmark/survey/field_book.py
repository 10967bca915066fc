"""Puts a network together one point and one observation at a time, and refuses what makes no sense."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgError, cholesky_banded

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.survey.network import (
    AXES,
    ENDS,
    MAX_LENGTH,
    OBSERVATION,
    POSITION,
    SIGMA_RANGE,
    Kind,
    Network,
    Role,
    among,
)

_LENGTHS = among(Kind.DISTANCE, Kind.SLOPE_DISTANCE)


class FieldBook:
    """Lengths are in metres and angles in radians.

    >>> levelling = FieldBook()
    >>> levelling.point("A", z=12.0, height=Role.FIXED)
    >>> levelling.point("B", height=Role.ADJUSTED)
    >>> levelling.observe(Kind.HEIGHT_DIFFERENCE, "A", "B", 1.5, sigma=0.001)
    >>> levelling.network().describe(0)
    'height difference from A to B'
    """

    def __init__(self) -> None:
        self._index: dict[str, int] = {}
        self._coordinates: list[list[float]] = []
        self._roles: list[list[int]] = []
        self._bounds: list[float] = []
        self._sets: dict[tuple[str, object], int] = {}
        self._rows: list[tuple[Any, ...]] = []
        self._variances: list[float] = []
        self._correlated: list[tuple[int, int, float]] = []

    def __len__(self) -> int:
        """The number of observations so far."""
        return len(self._rows)

    def point(
        self,
        name: str,
        x: float = math.nan,
        y: float = math.nan,
        z: float = math.nan,
        *,
        plane: int | None = None,
        height: int | None = None,
        bound: float = math.nan,
    ) -> None:
        """Add a point, or add to what is known of it. `plane` and `height` are roles."""
        if math.isnan(x) != math.isnan(y):
            raise InputError(f"point {name} needs both x and y, or neither")
        if any(abs(value) > MAX_LENGTH for value in (x, y, z)):
            raise InputError(f"point {name} lies more than {MAX_LENGTH:g} m from the origin")
        if bound <= 0:
            raise InputError(f"the bound of point {name} must be above zero")
        index = self._number(name)
        for axis, (value, role) in enumerate(((x, plane), (y, plane), (z, height))):
            if not math.isnan(value):
                self._coordinates[index][axis] = value
            if role is not None:
                self._roles[index][axis] = role
        if not math.isnan(bound):
            self._bounds[index] = bound

    def observe(
        self,
        kind: Kind,
        station: str,
        target: str,
        value: float,
        *,
        sigma: float = math.nan,
        backsight: str = "",
        direction_set: object = None,
        lift: float = 0.0,
        line: int = 0,
    ) -> None:
        """Add an observation. Its sigma may follow through `correlate`."""
        ends = self._number(station), self._number(target), self._number(backsight or target)
        group = -1
        if kind == Kind.DIRECTION:
            group = self._sets.setdefault((station, direction_set), len(self._sets))
        self._rows.append((kind, *ends, group, value, lift, line))
        self._variances.append(sigma * abs(sigma))

    def correlate(self, band: Floats) -> None:
        """Give the latest observations a covariance matrix, in which `band[k, i]` is entry (i, i + k)."""
        try:
            cholesky_banded(band, lower=True)
        except (LinAlgError, ValueError):
            raise InputError("the covariance matrix is not positive definite") from None
        first = len(self) - band.shape[1]
        self._variances[first:] = band[0].tolist()
        for k, i in np.argwhere(band[1:]).tolist():
            self._correlated.append((first + i, first + i + k + 1, band[k + 1, i]))

    def network(self, **settings: Any) -> Network:
        """`settings` are the other fields of `Network`."""
        if not self._rows:
            raise InputError("the network has no observations")
        network = Network(
            tuple(self._index),
            np.array(self._coordinates),
            np.array(self._roles),
            np.repeat(np.array(self._bounds)[:, None], 3, axis=1),
            np.array(self._rows, OBSERVATION),
            _covariance(self._variances, self._correlated),
            **settings,
        )
        _check_observations(network, np.array(self._variances))
        _check_fixed_points(network)
        return network

    def _number(self, name: str) -> int:
        if name not in self._index:
            self._index[name] = len(self._index)
            self._coordinates.append([math.nan] * 3)
            self._roles.append([Role.UNUSED] * 3)
            self._bounds.append(math.nan)
        return self._index[name]


def _covariance(variances: Sequence[float], upper: Sequence[tuple[int, int, float]]) -> sparse.csr_array:
    matrix = sparse.diags_array(variances, format="csr")
    if upper:
        rows, columns, values = zip(*upper, strict=True)
        half = sparse.csr_array((values, (rows, columns)), shape=matrix.shape)
        matrix = matrix + half + half.T
    return sparse.csr_array(matrix)


def _check_observations(network: Network, variances: Floats) -> None:
    rows = network.observations
    kind, (station, target, backsight) = rows["kind"], (rows[end] for end in ENDS)
    least, most = np.square(SIGMA_RANGE)
    faults = {
        "has no standard deviation": np.isnan(variances),
        "needs a standard deviation above zero": variances <= 0,
        "has a standard deviation that no instrument has": (variances < least) | (variances > most),
        "must be above zero": _LENGTHS[kind] & (rows["value"] <= 0),
        "is too large": (np.abs(rows["value"]) > MAX_LENGTH) | (np.abs(rows["lift"]) > MAX_LENGTH),
        "joins a point to itself": ~POSITION[kind] & ((station == target) | (station == backsight)),
    }
    for fault, found in faults.items():
        if found.any():
            index = int(found.argmax())
            where = f"line {rows['line'][index]}: " if rows["line"][index] else ""
            raise InputError(f"{where}the {network.describe(index)} {fault}")


def _check_fixed_points(network: Network) -> None:
    lacking = (network.roles == Role.FIXED) & np.isnan(network.coordinates)
    for end in ENDS:
        points = network.observations[end]
        for index, axis in np.argwhere(lacking[points] & network.needs)[:1]:
            name = network.names[points[index]]
            raise InputError(f"point {name} is fixed, but its {AXES[axis]} is not given")
