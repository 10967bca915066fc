"""Compares two epochs: which reference points held still, and how far every point moved.

Both epochs are adjusted as one network in which the reference points are shared, and every other point has
a position for each epoch. A reference point that strains this network gets a second position too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from stillmark.arrays import Bools, Floats, Ints
from stillmark.errors import InputError
from stillmark.survey.adjustment import ROBUST, adjust
from stillmark.survey.approximate.coordinates import approximate_coordinates
from stillmark.survey.network import ENDS, Network, Role
from stillmark.survey.results import Adjustment
from stillmark.survey.shifts import Shifts, ShiftTests, tail
from stillmark.survey.snooping import Scale, find_faults
from stillmark.survey.solver.datum import lay_out, references
from stillmark.survey.solver.equations import set_count
from stillmark.survey.solver.solution import Solution


@dataclass(frozen=True, eq=False)
class Comparison:
    """Arrays follow the first epoch's points."""

    first: Adjustment
    second: Adjustment
    references: Bools
    moved: Bools
    """The reference points that did not hold still."""
    undecided: Bools
    """Reference points of which one moved, though the network cannot tell which. They are still held."""
    shifts: Shifts
    """For a reference point that held still, its displacement against the other such points."""
    chances: Floats
    """Of so large a displacement in a point that held still."""
    congruence: float
    """The chance of so poor an agreement among all the reference points, had they held still."""

    @property
    def stable(self) -> Bools:
        return self.references & ~self.moved & ~self.undecided & (self.shifts.ranks > 0)

    @property
    def significant(self) -> Bools:
        return self.moved | ((self.chances < 1 - self.first.network.confidence) & ~self.stable)


def compare(
    first: Network, second: Network, method: str = ROBUST, reference: Sequence[str] = ()
) -> Comparison:
    """`reference` names the points to test and to hold. By default they are the fixed or datum points."""
    if (first.axes, first.clockwise) != (second.axes, second.clockwise):
        raise InputError("the two epochs must have the same axes, and angles that turn the same way")
    held = _reference_names(first, second, reference)
    epochs = [adjust(network, method) for network in _unconstrained([first, second], held)]
    joint, scale = _Joint(*epochs), _pooled_scale(epochs)
    is_reference = np.isin(first.names, list(held)) & joint.common.any(axis=1)
    moved, undecided = np.zeros_like(is_reference), np.zeros_like(is_reference)

    solution = joint.solve(is_reference)
    strain = solution.square_sum - sum(epoch.solution.square_sum for epoch in epochs)
    rank = solution.redundancy - sum(epoch.redundancy for epoch in epochs)
    congruence = float(tail(max(strain, 0) / scale.variance, rank, scale.freedom)) if rank > 0 else np.nan
    while faults := find_faults(solution, joint.tests(solution, is_reference & ~moved), scale):
        if not (certain := [fault.culprit for fault in faults if not fault.ties]):
            undecided[[faults[0].culprit, *faults[0].ties]] = True
            break
        moved[certain] = True
        solution = joint.solve(is_reference & ~moved)

    shifts = joint.displacements(solution, is_reference & ~moved)
    shifts = shifts._replace(
        covariances=shifts.covariances * scale.variance, statistics=shifts.statistics / scale.variance
    )
    chances = np.where(shifts.ranks > 0, tail(shifts.statistics, shifts.ranks, scale.freedom), np.nan)
    return Comparison(epochs[0], epochs[1], is_reference, moved, undecided, shifts, chances, congruence)


def _reference_names(first: Network, second: Network, chosen: Sequence[str]) -> set[str]:
    common = set(first.names) & set(second.names)
    if missing := [name for name in chosen if name not in common]:
        raise InputError(f"the reference point {missing[0]} is not in both epochs")
    if not common:
        raise InputError("the two epochs have no point in common")
    before, after = ({n.names[p] for p in np.flatnonzero(references(n).any(axis=1))} for n in (first, second))
    return set(chosen) or before & after or (before | after) & common or common


def _unconstrained(networks: list[Network], held: set[str]) -> list[Network]:
    """The epochs as free networks, so that errors in fixed coordinates cannot pass for movement.

    Where the observations alone would not fix all the points, the fixed ones stay fixed.
    """
    freed = []
    for network in networks:
        start, everything = approximate_coordinates(network), np.ones(len(network.observations), bool)
        fixable = lay_out(network, start, everything).present
        role = np.where(np.isin(network.names, list(held)), Role.DATUM, Role.ADJUSTED)[:, None]
        free = replace(
            network, coordinates=start, roles=np.where(network.roles == Role.UNUSED, Role.UNUSED, role)
        )
        if (fixable & network.observed & ~lay_out(free, start, everything).present).any():
            return networks
        freed.append(free)
    return freed


def _pooled_scale(epochs: list[Adjustment]) -> Scale:
    redundancy = sum(epoch.redundancy for epoch in epochs)
    variance = sum(epoch.solution.square_sum for epoch in epochs) / max(redundancy, 1)
    if variance > 1 or (epochs[0].network.scale_by_fit and redundancy >= 10 and variance > 1e-4):
        return Scale(variance, redundancy)
    return Scale(1.0, np.inf)


class _Joint:
    """The first epoch's points and observations, followed by the second's."""

    def __init__(self, first: Adjustment, second: Adjustment) -> None:
        self._first, self._second = first.network, second.network
        self._weights = np.concatenate([first.solution.weights, second.solution.weights])
        numbers = {name: number for number, name in enumerate(second.network.names)}
        self._twins = np.array([numbers.get(name, -1) for name in first.network.names])
        later = np.where(self._twins[:, None] >= 0, second.coordinates[self._twins], np.nan)
        self.common = np.isfinite(first.coordinates + later)
        self._start = np.vstack([first.coordinates, _onto(second.coordinates, later, first.coordinates)])
        self._given = np.vstack([first.network.coordinates, second.network.coordinates])

    def solve(self, shared: Bools) -> Solution:
        first, second, count = self._first, self._second, len(self._first.names)
        points, twins = np.flatnonzero(shared), count + self._twins[shared]
        numbers = np.arange(count + len(second.names))
        numbers[twins] = points
        later = second.observations.copy()
        for end in ENDS:
            later[end] = numbers[count + later[end]]
        later["set"] += np.where(later["set"] >= 0, set_count(first), 0)

        stated = np.vstack([first.roles, second.roles])
        roles, start = np.where(stated == Role.UNUSED, Role.UNUSED, Role.ADJUSTED), self._start.copy()
        fixed = (stated[points] == Role.FIXED) | (stated[twins] == Role.FIXED)
        roles[:count][first.roles == Role.FIXED] = Role.FIXED
        roles[points], roles[twins] = np.where(fixed, Role.FIXED, Role.DATUM), Role.UNUSED
        start[points] = np.where(np.isnan(start[points]), start[twins], start[points])
        network = replace(
            first,
            names=first.names + second.names,
            coordinates=np.where(stated == Role.UNUSED, self._given, start),
            roles=roles,
            observations=np.concatenate([first.observations, later]),
            covariance=sparse.block_diag([first.covariance, second.covariance], format="csr"),
        )
        return Solution(network, np.where(np.isnan(start), network.coordinates, start), self._weights)

    def tests(self, solution: Solution, shared: Bools) -> ShiftTests:
        return ShiftTests(solution, self.common & shared[:, None], since=len(self._first.observations))

    def displacements(self, solution: Solution, shared: Bools) -> Shifts:
        count, coordinates = len(shared), solution.coordinates
        later = count + self._twins
        sizes = np.where(self.common, coordinates[later] - coordinates[:count], np.nan)
        pick = sparse.eye_array(coordinates.size, format="csr")
        difference = pick[_triples(later)] - pick[: 3 * count]
        known = sparse.diags_array(1.0 * np.isfinite(sizes).ravel())
        shifts = Shifts.from_estimates(sizes, solution.covariances_of(known @ difference))
        for whole, part in zip(
            shifts, self.tests(solution, shared).given(solution.weighted_residuals), strict=True
        ):
            whole[shared] = part
        return shifts


def _triples(points: Ints) -> Ints:
    return (3 * points[:, None] + np.arange(3)).ravel()


def _onto(coordinates: Floats, source: Floats, goal: Floats) -> Floats:
    """The coordinates, turned and shifted so that `source` lands near `goal`. Each epoch may have its own frame."""
    moved = coordinates.copy()
    if (heights := np.isfinite(source[:, 2] + goal[:, 2])).any():
        moved[:, 2] += np.median((goal - source)[heights, 2])
    plane, before, after = (values[:, :2] @ np.array([1, 1j]) for values in (coordinates, source, goal))
    if (both := np.isfinite(before + after)).any():
        before, after = before[both], after[both]
        turn = np.exp(1j * np.angle(np.vdot(before - before.mean(), after - after.mean())))
        plane = after.mean() + turn * (plane - before.mean())
        moved[:, :2] = np.column_stack([plane.real, plane.imag])
    return moved
