"""One weighted least-squares solution of a network, by Gauss-Newton steps on sparse normal equations."""

from functools import cached_property

import numpy as np
from scipy import sparse

from stillmark.arrays import Bools, Floats
from stillmark.errors import InputError
from stillmark.survey.network import MAX_LENGTH, Kind, Network, Role
from stillmark.survey.solver.datum import Layout, lay_out
from stillmark.survey.solver.equations import Linearised, linearise, usable
from stillmark.survey.solver.normals import Factor, weight_matrix

MAX_STEPS = 60
UNCHECKED = 1e-6
"""An observation with a redundancy number below this is checked by no other."""
_SETTLED = 1e-5
"""Metres. The step after one this short would be shorter than rounding."""
_NO_GAIN = 1e-8
"""In the weighted square sum. It ends the steps where weak geometry magnifies rounding."""
_GROSS = 50
"""Sigmas. A smaller misclosure is never gross, however long the sight."""
_LEAST_WEIGHT = 1e-7
_UPPER = np.triu_indices(3)


class Unsolvable(InputError):
    """The observations fix no point, or contradict each other so that the steps do not settle."""


class Solution:
    """Vectors over observations follow `layout.chosen`, and those over unknowns `layout.columns`.

    Covariances rest on the stated sigmas, not scaled by the fit. An observation of weight 0 takes no part.

    Args:
        start: Approximate coordinates. A free network's datum points stay as near to them as they can.
        earlier: A solution whose unknowns are better to begin from.
        reach: An observation that misses its target by more metres than this is `gross`, and loses most of
            its weight for as long as it is. This keeps a wild blunder from throwing the steps off.
        once: Take one step, however long: the linear problem at `earlier`.
    """

    def __init__(
        self,
        network: Network,
        start: Floats,
        weights: Floats,
        *,
        earlier: "Solution | None" = None,
        reach: float = np.inf,
        once: bool = False,
    ) -> None:
        self.network, self.weights = network, weights
        self._lay_out(start, earlier)
        while not self._iterate(reach, once):
            # A point that its few observations barely fix may wander for ever. It must not cost the others.
            restless = self._restless()
            if (
                np.isfinite(reach)
                or not 0 < 2 * restless.sum() < np.isfinite(self.coordinates).any(axis=1).sum()
            ):
                raise Unsolvable(
                    f"the adjustment does not settle, and the {self._worst} is furthest off: "
                    "check it and its points' coordinates, or give prior bounds"
                )
            start = np.where(restless[:, None] & (network.roles != Role.FIXED), np.nan, start)
            self._lay_out(start, earlier)

    def _lay_out(self, start: Floats, earlier: "Solution | None") -> None:
        self.layout: Layout = lay_out(self.network, start, self.weights > 0)
        chosen, columns = self.layout.chosen, self.layout.columns
        if not len(chosen) or (not len(columns) and (self.network.roles >= Role.ADJUSTED).any()):
            raise Unsolvable(_nothing_fixed(self.network))
        self._covariance = self.network.covariance[chosen][:, chosen]
        self.unknowns: Floats = self.layout.start.copy()
        if earlier:
            known = np.intersect1d(columns, earlier.layout.columns)
            self.unknowns[known] = earlier.unknowns[known]

    def _iterate(self, reach: float, once: bool) -> bool:
        """Whether the steps settled."""
        chosen = self.layout.chosen
        once = once or bool((self.network.observations["kind"][chosen] >= Kind.HEIGHT_DIFFERENCE).all())
        equations = linearise(self.network, chosen, self.unknowns)
        sigmas = self.network.sigmas[chosen] / np.sqrt(self.weights[chosen])
        self._worst = self.network.describe(chosen[np.argmax(np.abs(equations.misclosures) / sigmas)])
        for _ in range(MAX_STEPS):
            self.gross = np.abs(equations.misclosures) > np.maximum(reach / equations.lever, _GROSS * sigmas)
            weights = self.weights[chosen]
            weights[self.gross] *= np.maximum(
                (sigmas[self.gross] / equations.misclosures[self.gross]) ** 2, _LEAST_WEIGHT
            )
            step = self._last_step = self._step(equations, weights)
            length, gain = (
                np.abs(step).max(initial=0),
                step @ (self.weighted_design.T @ equations.misclosures),
            )
            if length < _SETTLED or abs(gain) < _NO_GAIN or (once and not self.gross.any()):
                self.unknowns[self.layout.columns] += step
                self.residuals: Floats = self.design @ step - equations.misclosures
                """Adjusted less observed."""
                return True
            if not length < MAX_LENGTH:
                break
            equations = self._descend(equations, step)
        return False

    def _restless(self) -> Bools:
        """The points that the last step moved most."""
        moves = np.zeros(len(self.unknowns))
        moves[self.layout.columns] = np.abs(self._last_step)
        moves = moves[: self.layout.present.size].reshape(-1, 3).max(axis=1)
        return moves > moves.max() / 2

    def _step(self, equations: Linearised, weights: Floats) -> Floats:
        """The least-squares step that leaves the datum's points closest to where they started."""
        layout = self.layout
        self.jacobian, self.design = equations.jacobian, equations.jacobian[:, layout.columns]
        self.weight = weight_matrix(self._covariance, weights)
        self.weighted_design = self.weight @ self.design
        try:
            self.factor = Factor(self.design.T @ self.weighted_design, layout.pins)
        except RuntimeError:
            finest = self.network.describe(layout.chosen[self.weight.diagonal().argmax()])
            raise Unsolvable(f"the sigmas are too unequal to solve: raise that of the {finest}") from None
        # The S-transformation is I − G·H, for the free motions G and their fit H to the datum's points.
        self._motions = np.linalg.qr(self.factor.unit_responses(layout.pins))[0]
        self._datum_fit = np.linalg.pinv(self._motions * layout.datum[:, None])
        step = self.factor.solve(self.weighted_design.T @ equations.misclosures)
        so_far = (self.unknowns - layout.start)[layout.columns]
        return step - self._motions @ (self._datum_fit @ (so_far + step))

    def _descend(self, equations: Linearised, step: Floats) -> Linearised:
        """Take the step, or as much of it as improves the fit."""
        before = equations.misclosures @ (self.weight @ equations.misclosures)
        origin = self.unknowns[self.layout.columns]
        for share in 0.5 ** np.arange(12):
            self.unknowns[self.layout.columns] = origin + share * step
            after = linearise(self.network, self.layout.chosen, self.unknowns)
            if after.misclosures @ (self.weight @ after.misclosures) <= before * (1 + 1e-6) + 1e-3:
                break
        return after

    @property
    def coordinates(self) -> Floats:
        """(points, 3), NaN where they are neither fixed nor determined."""
        present = self.layout.present
        return np.where(present, self.unknowns[: present.size].reshape(-1, 3), np.nan)

    @property
    def redundancy(self) -> int:
        return len(self.layout.chosen) - len(self.layout.columns) + len(self.layout.pins)

    @cached_property
    def all_residuals(self) -> Floats:
        """For every observation of the network, those of weight 0 too. NaN where an unknown is missing."""
        network, layout = self.network, self.layout
        residuals = np.full(len(self.weights), np.nan)
        if (self.weights == 0).any():
            sets = network.observations["set"]
            oriented = (sets < 0) | np.isin(sets, sets[layout.chosen])
            others = np.flatnonzero(usable(network, layout.present, oriented) & (self.weights == 0))
            residuals[others] = -linearise(network, others, self.unknowns).misclosures
        residuals[layout.chosen] = self.residuals
        return residuals

    @cached_property
    def weighted_residuals(self) -> Floats:
        return self.weight @ self.residuals

    @property
    def square_sum(self) -> float:
        return max(float(self.residuals @ self.weighted_residuals), 0.0)

    @property
    def redundancy_numbers(self) -> Floats:
        """The share of an observation's own error that shows in its residual."""
        return 1 - self._products[0]

    @cached_property
    def test_variances(self) -> Floats:
        """The variances of the weighted residuals, diag(P·Qv·P). NaN where nothing checks the observation."""
        own = self.weight.diagonal()
        variances = own - self._products[1]
        return np.where(variances > UNCHECKED * own, variances, np.nan)

    @property
    def normalised_residuals(self) -> Floats:
        """Baarda's w, which is standard normal for a sound observation."""
        return self.weighted_residuals / np.sqrt(self.test_variances)

    @property
    def point_covariances(self) -> Floats:
        """(points, 3, 3), with zeros for coordinates that are not adjusted."""
        return self._in_datum(self._picker, self._products[2])

    def covariances_of(self, triples: sparse.csr_array) -> Floats:
        """The (k, 3, 3) covariances of k linear functions of all coordinates, three rows to each."""
        functions = sparse.csr_array(triples @ self._picker)
        return self._in_datum(functions, self.factor.products(*_pairs(functions)))

    def residual_response(self, errors: Floats) -> Floats:
        """P·Qv·P·errors: by how much errors in the observations, one pattern to a column, lower P·v."""
        absorbed = self.weighted_design @ self.factor.solve(self.weighted_design.T @ errors)
        return self.weight @ errors - absorbed

    @cached_property
    def _picker(self) -> sparse.csr_array:
        """Takes the unknowns to all coordinates."""
        shape = self.layout.present.size, len(self.unknowns)
        return sparse.eye_array(*shape, format="csr")[:, self.layout.columns]

    @cached_property
    def _products(self) -> list[Floats]:
        """diag(A·Q·A'·P), diag(P·A·Q·A'·P) and the points' blocks of Q, from one pass over the inverse."""
        A, PA = self.design, self.weighted_design
        left, right = _pairs(self._picker)
        if self.weight.nnz == A.shape[0]:
            found = self.factor.products(*(sparse.vstack(pair, "csr") for pair in ([A, left], [PA, right])))
            own, blocks = np.split(found, [A.shape[0]])
            return [own, own * self.weight.diagonal(), blocks]
        found = self.factor.products(*(sparse.vstack(s, "csr") for s in ([A, PA, left], [PA, PA, right])))
        return np.split(found, [A.shape[0], 2 * A.shape[0]])

    def _in_datum(self, functions: sparse.csr_array, upper: Floats) -> Floats:
        """The blocks of F·S·Q·S'·F', given the upper triangles of those of F·Q·F'."""
        blocks = np.zeros((functions.shape[0] // 3, 3, 3))
        blocks[:, *_UPPER] = blocks[:, *_UPPER[::-1]] = upper.reshape(-1, 6)
        QH = self.factor.solve(self._datum_fit.T)
        FG, FQH = (
            (functions @ matrix).reshape(len(blocks), 3, QH.shape[1]) for matrix in (self._motions, QH)
        )
        return blocks - FG @ FQH.mT - FQH @ FG.mT + FG @ (self._datum_fit @ QH) @ FG.mT


def _pairs(triples: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """For each three rows, the six pairs of them that make up the upper triangle of their covariance."""
    firsts = np.arange(0, triples.shape[0], 3)[:, None]
    return triples[(firsts + _UPPER[0]).ravel()], triples[(firsts + _UPPER[1]).ravel()]


def _nothing_fixed(network: Network) -> str:
    wanted = [network.names[point] for point in np.flatnonzero((network.roles >= Role.ADJUSTED).any(axis=1))]
    if not wanted:
        return "no observation joins points that are declared as fixed or adjusted"
    listed = ", ".join(wanted[:10]) + (f" and {len(wanted) - 10} more" if len(wanted) > 10 else "")
    return f"the observations cannot fix {listed}: add observations, fixed or datum points, or coordinates"
