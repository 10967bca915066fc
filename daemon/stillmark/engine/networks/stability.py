"""Adjusts one network epoch after epoch, and tests whether its reference points are stable.

A reference point that moved is adjusted like any other point from then on, so that it does not drag the
rest along. It is held again once it is back where it was.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from stillmark.arrays import Bools, Floats, Rows
from stillmark.survey.adjustment import adjust
from stillmark.survey.bounds import BoundsBroken, bounded
from stillmark.survey.network import ENDS, POSITION, Network, Role
from stillmark.survey.results import Adjustment
from stillmark.survey.shifts import Shifts, ShiftTests, tail
from stillmark.survey.snooping import Fault
from stillmark.survey.solver.datum import references
from stillmark.survey.solver.solution import Unsolvable

MEMORY = np.dtype([("released", "<f8"), ("suspected", "<f8"), ("calm", "<f8")])
"""For each point: whether it has moved, whether the last epoch doubted it, and for how many it has been back."""
_BEYOND_DOUBT = 1e-8
"""With less evidence than this chance, a second epoch must agree before a point counts as moved."""
_CALM_EPOCHS = 3


class Survey(NamedTuple):
    """One epoch's results, by point. A reference point that is held has the position that the others give it."""

    adjustment: Adjustment
    coordinates: Floats
    sigmas: Floats
    blunders: list[tuple[Fault, float]]
    """Each with the amount by which it reads too high."""
    moved: Bools
    """The reference points that this epoch found to have moved."""
    restored: Bools
    undecided: Bools
    """Reference points of which one moved, though the network cannot tell which."""


class StabilityAnalysis:
    def __init__(self, network: Network) -> None:
        rows, self._network = network.observations, replace(network, scale_by_fit=False)
        self.baseline, self._measured = network.coordinates, False
        """Where the points were: as the file's own observations put them, if it has values."""
        if np.isfinite(rows["value"]).all():
            with suppress(Unsolvable, BoundsBroken):
                found = adjust(network).coordinates
                kept = np.isnan(found) | (network.roles == Role.FIXED) | bounded(network)
                self.baseline, self._measured = np.where(kept, network.coordinates, found), True

        self.references = references(network)
        if self.references.any(axis=1).sum() < 2:
            self.references = references(replace(network, coordinates=self.baseline))
        # A station that the file gives no coordinates may be set up anew each time.
        roving = np.isin(np.arange(len(network.names)), rows["station"])[:, None] & ~self.references
        self._start = np.where(roving & np.isnan(network.coordinates), np.nan, self.baseline)
        self._roles = np.where(network.roles >= Role.ADJUSTED, Role.ADJUSTED, network.roles)
        self._roles[self.references & (network.roles != Role.FIXED)] = Role.DATUM
        self.control = POSITION[rows["kind"]] & (
            network.needs & (network.roles == Role.DATUM)[rows["target"]]
        ).any(axis=1)
        """Observed coordinates of datum points: control that stands for every epoch."""

    def survey(self, memory: Rows, values: Floats, sigmas: Floats) -> Survey:
        """Adjust an epoch, and update `memory` in place. NaN marks a missing value, or the file's sigma."""
        network = self._epoch(values, sigmas)
        try:
            return self._survey(memory, network)
        except BoundsBroken:
            # Real movement must show, wherever it was expected to stop.
            return self._survey(memory, replace(network, bounds=np.full_like(network.bounds, np.nan)))

    def _epoch(self, values: Floats, sigmas: Floats) -> Network:
        network, rows = self._network, self._network.observations.copy()
        rows["value"] = np.where(self.control, rows["value"], values)
        covariance = network.covariance
        if (sigmas > 0).any():
            scale = sparse.diags_array(np.where(sigmas > 0, sigmas / network.sigmas, 1.0))
            covariance = sparse.csr_array(scale @ covariance @ scale)
        return replace(
            network, coordinates=self._start, roles=self._roles, observations=rows, covariance=covariance
        )

    def _survey(self, memory: Rows, network: Network) -> Survey:
        released = memory["released"] > 0
        held = self._hold(network, released)
        doubted, moved, undecided = (np.zeros(len(released), bool) for _ in range(3))
        for fault in held.moved:
            (undecided if fault.ties else doubted)[[fault.culprit, *fault.ties]] = True
            sure = fault.chance < _BEYOND_DOUBT or memory["suspected"][fault.culprit]
            moved[fault.culprit] = sure and not fault.ties

        # Seen from one station, a point that moves along the sight looks like a blunder, until that repeats.
        blamed = self._blamed(held) & ~released & ~doubted
        again = np.flatnonzero(blamed & (memory["suspected"] > 0)).tolist()
        cures = [point for point in again if self._cures(network, held, released, point)]
        (moved if len(cures) == 1 else undecided)[cures] = True
        if len(cures) == 1:
            held = self._hold(network, released | moved)

        adjustment = held
        if (self._roles == Role.DATUM).any():
            # A point at the end of a blunder stays out of the datum too, as long as most of that is left.
            few = 2 * blamed.sum() <= self.references.any(axis=1).sum()
            loose = released | doubted | moved | (blamed & few)
            adjustment = adjust(network.with_roles(self.references & loose[:, None], Role.ADJUSTED))
        restored = self._remember(memory, held, doubted | blamed, moved)
        blunders = {
            fault.culprit: (fault, -float(source.residuals[fault.culprit]))
            for source in (held, adjustment)
            for fault in source.blunders
        }
        return Survey(
            adjustment, *self._positions(adjustment), [*blunders.values()], moved, restored, undecided
        )

    def _hold(self, network: Network, released: Bools) -> Adjustment:
        """The adjustment with every trusted reference point fixed, which is what tests them."""
        held = network.with_roles(self.references, Role.FIXED)
        if self._measured and (self._roles == Role.DATUM).any():
            held = replace(held, covariance=2 * held.covariance)  # the baseline has errors of its own
        return adjust(held.with_roles(self.references & released[:, None], Role.ADJUSTED))

    def _blamed(self, adjustment: Adjustment) -> Bools:
        """The reference points at either end of a blunder."""
        culprits = [index for fault in adjustment.blunders for index in (fault.culprit, *fault.alternatives)]
        rows = adjustment.network.observations[culprits]
        ends = np.isin(np.arange(len(self.references)), [rows[end] for end in ENDS])
        return ends & self.references.any(axis=1)

    def _cures(self, network: Network, held: Adjustment, released: Bools, point: int) -> bool:
        """Whether releasing the point makes its blunders vanish."""
        own = np.arange(len(released)) == point
        with suppress(Unsolvable):
            trial = self._hold(network, released | own)
            intact = len(trial.unfixed) <= len(held.unfixed) + 1
            return intact and len(trial.faults) < len(held.faults) and not self._blamed(trial)[point]
        return False

    def _remember(self, memory: Rows, held: Adjustment, suspected: Bools, moved: Bools) -> Bools:
        """Returns the points that are back in place."""
        away = Shifts.from_estimates(held.coordinates - self.baseline, held.covariances)
        back = (memory["released"] > 0) & (tail(away.statistics, np.maximum(away.ranks, 1)) > 0.05)
        back &= (np.isfinite(away.sizes) | ~self.references).all(axis=1)
        memory["calm"] = np.where(back, memory["calm"] + 1, 0)
        restored = memory["calm"] >= _CALM_EPOCHS
        memory["released"] = ((memory["released"] > 0) | moved) & ~restored
        memory["suspected"] = suspected & ~moved
        return restored

    def _positions(self, adjustment: Adjustment) -> tuple[Floats, Floats]:
        solution, sigmas = adjustment.solution, adjustment.sigmas
        coordinates = np.where(adjustment.adjusted, adjustment.coordinates, np.nan)
        fixed = solution.network.roles == Role.FIXED
        tests = ShiftTests(solution, fixed)
        shifts, at = tests.given(solution.weighted_residuals), tests.points
        coordinates[at] = np.where(fixed[at], adjustment.coordinates[at] + shifts.sizes, coordinates[at])
        sigmas[at] = np.where(fixed[at], shifts.sigmas, sigmas[at])
        # A poor fit widens the sigmas. A good one, on a few degrees of freedom, is no reason to narrow them.
        return coordinates, sigmas * max(1.0, test.ratio if (test := adjustment.global_test) else 1.0)
