"""Which coordinates the observations determine, and in which ways the network as a whole is free to move.

Rank is judged on the geometry alone, with every observation given the same weight. A very precise
observation beside a coarse one would otherwise pass for a defect.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from stillmark.arrays import Bools, Floats, Ints
from stillmark.errors import InputError
from stillmark.survey.network import Kind, Network, Role
from stillmark.survey.solver.equations import linearise, set_count, starting_unknowns, usable
from stillmark.survey.solver.normals import Factor

MAX_DEFECT = 1000
_RIDGE = 1e-14
_WEAK_PIVOT = 1e-6
_UNSEEN = 1e-7
"""A movement of 1 m that changes the observations by less than this many metres is not observed."""
_MOVES = 1e-6
_SPARE = (1.0, 1.1, 1.3, 1.7)


class Layout(NamedTuple):
    """The solvable part of a network."""

    chosen: Ints
    """The observations that take part."""
    columns: Ints
    """The unknowns, among the columns of the full Jacobian."""
    datum: Bools
    """For each unknown, whether it is one of those that move least."""
    pins: Ints
    """One unknown for each way in which the network is free to move."""
    start: Floats
    present: Bools
    """(points, 3): the coordinates that are fixed or determined."""


def lay_out(network: Network, coordinates: Floats, wanted: Bools) -> Layout:
    """Drop the points that the `wanted` observations cannot fix, until what is left can be solved."""
    roles = _effective_roles(network, coordinates)
    present = roles != Role.UNUSED
    while True:
        chosen = _choose(network, present, wanted)
        start = starting_unknowns(network, chosen, coordinates)
        _, jacobian, lever = linearise(network, chosen, start)
        jacobian.data *= np.repeat(lever, np.diff(jacobian.indptr))
        free = present & (roles >= Role.ADJUSTED)
        loose = _loose_alone(jacobian, free)
        if not loose.any():
            sets = network.observations["set"][chosen]
            columns = np.concatenate([np.flatnonzero(free), free.size + np.unique(sets[sets >= 0])])
            datum = np.append(roles == Role.DATUM, np.zeros(set_count(network), bool))[columns]
            design = jacobian[:, columns]
            motions = _free_motions(design)
            adrift = _adrift(motions, datum) | _hinged(motions, design, columns, free.size)
            loose.flat[columns[adrift & (columns < free.size)]] = True
        if not loose.any():
            pins = linalg.qr(motions.T, mode="r", pivoting=True)[1][: motions.shape[1]]
            return Layout(chosen, columns, datum, pins, start, present)
        loose[:, :2] = loose[:, :2].any(axis=1, keepdims=True)
        present &= ~loose


def references(network: Network) -> Bools:
    """(points, 3): the coordinates that are trusted to hold still.

    These are the fixed ones and, unless two or more are fixed, the given ones that define the datum.
    """
    roles = _effective_roles(network, network.coordinates)
    fixed = roles == Role.FIXED
    return fixed | ((roles == Role.DATUM) & (fixed.sum(axis=0) < 2))


def _effective_roles(network: Network, coordinates: Floats) -> Ints:
    """With nothing fixed, observed or marked as the datum, the points that have coordinates define it."""
    roles = np.where(np.isfinite(coordinates), network.roles, Role.UNUSED)
    for axes, observed in ((slice(0, 2), Kind.X), (slice(2, 3), Kind.Z)):
        held = np.isin(network.roles[:, axes], (Role.FIXED, Role.DATUM)).any()
        if not held and observed not in network.observations["kind"]:
            adjusted = roles[:, axes] == Role.ADJUSTED
            given = adjusted & np.isfinite(network.coordinates[:, axes])
            roles[:, axes][given if given.sum() > 2 else adjusted] = Role.DATUM
    return roles


def _choose(network: Network, present: Bools, wanted: Bools) -> Ints:
    # Trigonometric levelling: a zenith angle may lean on positions that are given but not adjusted.
    lent = present.copy()
    lent[:, :2] |= (network.roles[:, :2] == Role.UNUSED) & np.isfinite(network.coordinates[:, :2])
    zenith = network.observations["kind"] == Kind.ZENITH_ANGLE
    return np.flatnonzero(usable(network, present, wanted) | (zenith & usable(network, lent, wanted)))


def _loose_alone(jacobian: sparse.csr_array, free: Bools) -> Bools:
    """The coordinates of points that could move even if all the others were held."""
    entries = (jacobian.T @ jacobian).tocoo()
    own = (entries.row // 3 == entries.col // 3) & (entries.row < free.size)
    blocks = np.zeros((len(free), 3, 3))
    blocks.reshape(-1, 3)[entries.row[own], entries.col[own] % 3] = entries.data[own]
    strengths, axes = np.linalg.eigh(np.where(free[:, :, None] & free[:, None, :], blocks, np.eye(3)))
    return free & ((np.abs(axes) > _MOVES) & (strengths[:, None, :] < _UNSEEN**2 * 10)).any(axis=2)


def _free_motions(design: sparse.csr_array) -> Floats:
    """An orthonormal basis of the design matrix's null space, by inverse iteration from its weak pivots."""
    if not (size := design.shape[1]):
        return np.empty((0, 0))
    factor = Factor(design.T @ design, np.empty(0, int), ridge=_RIDGE)
    weak = np.flatnonzero(factor.pivots < _WEAK_PIVOT)
    if len(weak) > MAX_DEFECT:
        raise InputError(f"the network falls apart: its points can move in more than {MAX_DEFECT} ways")
    # The turn of a very long network leaves no weak pivot, so a few more vectors start from nowhere special.
    basis = np.column_stack([factor.unit_responses(weak), np.sin(np.outer(np.arange(size) + 1, _SPARE) ** 2)])
    for _ in range(3):
        basis = np.linalg.qr(factor.solve(basis))[0]
    return basis @ _null_space(design @ basis)


def _null_space(matrix: Floats) -> Floats:
    square = np.vstack([matrix, np.zeros((matrix.shape[1], matrix.shape[1]))])
    _, strengths, axes = np.linalg.svd(square, full_matrices=False)
    return axes[strengths < _UNSEEN].T


def _adrift(motions: Floats, held: Bools) -> Bools:
    """The unknowns that can move while the `held` ones stay."""
    return np.linalg.norm(motions @ _null_space(motions[held]), axis=1) > _MOVES


def _hinged(motions: Floats, design: sparse.csr_array, columns: Ints, coordinates: int) -> Bools:
    """The unknowns that can move against the body of their own part of a free network.

    The datum would hide such a defect, and give a point coordinates that nobody measured. The body is
    taken to be what holds together with the part's three most observed points, of those with most dimensions.
    """
    hinged = np.zeros(len(columns), bool)
    if not motions.size:
        return hinged
    pattern = design.astype(bool)
    parts = connected_components(pattern.T @ pattern, directed=False)[1]
    is_coordinate = columns < coordinates
    point, sightings = np.where(is_coordinate, columns // 3, -1), pattern.sum(axis=0)
    for part in np.unique(parts[is_coordinate & (np.abs(motions) > _MOVES).any(axis=1)]):
        inside = np.flatnonzero((parts == part) & is_coordinate)
        anchors = np.lexsort((np.bincount(point[inside], sightings[inside]), np.bincount(point[inside])))[-3:]
        moving = _adrift(linalg.orth(motions[inside], rcond=_MOVES), np.isin(point[inside], anchors))
        hinged[inside] = moving & (moving.mean() < 0.5)
    return hinged
