"""What an adjustment gives: coordinates, their precision, and how well each observation is checked."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from stillmark.arrays import Bools, Floats
from stillmark.survey.network import AXES, ENDS, Network, Role
from stillmark.survey.snooping import Fault
from stillmark.survey.solver.solution import Solution

_DETECTABLE = special.ndtri(1 - 0.001 / 2) + special.ndtri(0.8)
"""Baarda's 4.13: the shift of a normalised residual that a test at 0.1% finds four times in five."""


class GlobalTest(NamedTuple):
    """Whether the residuals are as large as the stated sigmas predict."""

    ratio: float
    """Sigma0 over its a priori value. It passes between `lower` and `upper`."""
    lower: float
    upper: float

    @property
    def passed(self) -> bool:
        return self.lower <= self.ratio <= self.upper


def error_ellipses(network: Network, covariances: Floats) -> Floats:
    """(points, 3): the standard ellipses' semi-axes, and the major one's bearing from x, in [0, π)."""
    xx, xy, yy = covariances[:, 0, 0], covariances[:, 0, 1], covariances[:, 1, 1]
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    axes = np.sqrt(np.maximum([mean + spread, mean - spread], 0))
    return np.column_stack([*axes, network.handedness * np.arctan2(2 * xy, xx - yy) / 2 % np.pi])


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Metres and radians. Arrays follow the network's points or observations, with NaN where none applies."""

    network: Network
    method: str
    solution: Solution
    faults: list[Fault]
    coordinates: Floats
    limits: Floats | None = None
    """(points, 3, 2), between which prior bounds and sigmas confine the true coordinates."""

    @property
    def blunders(self) -> list[Fault]:
        return [fault for fault in self.faults if not fault.is_point]

    @property
    def moved(self) -> list[Fault]:
        """Fixed points that do not fit. One without ties was adjusted instead."""
        return [fault for fault in self.faults if fault.is_point]

    @property
    def redundancy(self) -> int:
        return self.solution.redundancy

    @property
    def global_test(self) -> GlobalTest | None:
        if not self.redundancy:
            return None
        risk = (1 - self.network.confidence) / 2
        sums = [self.solution.square_sum, *special.chdtri(self.redundancy, [1 - risk, risk])]
        return GlobalTest(*np.sqrt(np.divide(sums, self.redundancy)).tolist())

    @property
    def sigma0(self) -> float:
        """√(v'Pv / redundancy) with P = (a priori sigma0 / sigma)², or 0 with no redundancy, as in GNU Gama."""
        return self.network.sigma_apriori * test.ratio if (test := self.global_test) else 0.0

    @cached_property
    def covariances(self) -> Floats:
        """(points, 3, 3), with zeros for coordinates that are not adjusted."""
        test = self.global_test
        return self.solution.point_covariances * (test.ratio**2 if test and self.network.scale_by_fit else 1)

    @property
    def adjusted(self) -> Bools:
        return (self.solution.network.roles >= Role.ADJUSTED) & np.isfinite(self.coordinates)

    @property
    def sigmas(self) -> Floats:
        variances = np.diagonal(self.covariances, axis1=1, axis2=2)
        return np.where(self.adjusted, np.sqrt(np.maximum(variances, 0)), np.nan)

    @property
    def ellipses(self) -> Floats:
        return np.where(self.adjusted[:, :1], error_ellipses(self.network, self.covariances), np.nan)

    @property
    def unfixed(self) -> dict[str, str]:
        """The points that the observations cannot fix, each with the axes that it lacks."""
        lacking = (self.solution.network.roles >= Role.ADJUSTED) & ~self.adjusted
        return {
            self.network.names[point]: "".join(AXES[axis] for axis in np.flatnonzero(lacking[point]))
            for point in np.flatnonzero(lacking.any(axis=1))
        }

    @property
    def left_out(self) -> dict[int, str]:
        """The observations that have a value, are no blunders and still take no part, each with the reason."""
        rows, roles = self.network.observations, self.network.roles
        idle = np.isfinite(rows["value"]) & (self.solution.weights > 0) & np.isnan(self.weights)
        needs, unfixed, reasons = self.network.needs, self.unfixed, {}
        for index in np.flatnonzero(idle).tolist():
            reasons[index] = "its set has no second target"
            for point in (rows[end][index] for end in ENDS):
                name = self.network.names[point]
                if (roles[point, needs[index]] == Role.UNUSED).any():
                    reasons[index] = f"point {name} is not declared as fixed or adjusted"
                    break
                if name in unfixed and np.isnan(self.coordinates[point, needs[index]]).any():
                    reasons[index] = f"point {name} cannot be fixed"
        return reasons

    @property
    def residuals(self) -> Floats:
        """Adjusted less observed. A blunder's error is the negative of this."""
        return self.solution.all_residuals

    @property
    def weights(self) -> Floats:
        """1 for a sound observation, and 0 for a blunder."""
        weights = self.solution.weights
        return np.where(weights == 0, 0.0, self._spread(weights[self.solution.layout.chosen]))

    @property
    def redundancy_numbers(self) -> Floats:
        numbers = self.solution.redundancy_numbers
        return self._spread(np.where(np.isnan(self.solution.test_variances), 0.0, numbers))

    @property
    def normalised_residuals(self) -> Floats:
        """Baarda's w, by the stated sigmas."""
        found = self._spread(self.solution.normalised_residuals)
        for fault in self.blunders:
            if np.isfinite(fault.statistic) and not self.solution.weights[fault.culprit]:
                found[fault.culprit] = np.sqrt(fault.statistic) * np.sign(self.residuals[fault.culprit])
        return found

    @property
    def detectable_errors(self) -> Floats:
        """The smallest blunder that a test at 0.1% finds four times in five."""
        return self._spread(_DETECTABLE / np.sqrt(self.solution.test_variances))

    def _spread(self, values: Floats) -> Floats:
        spread = np.full(len(self.network.observations), np.nan)
        spread[self.solution.layout.chosen] = values
        return spread
