"""Adjusts one epoch of a network."""

from contextlib import suppress

import numpy as np

from stillmark.arrays import Bools, Floats
from stillmark.errors import InputError
from stillmark.estimation.weight_names import NAMES, canonical_name
from stillmark.survey.approximate.coordinates import approximate_coordinates
from stillmark.survey.bounds import broken, with_priors, within_bounds
from stillmark.survey.network import PRIOR, Network, Role
from stillmark.survey.results import Adjustment
from stillmark.survey.shifts import ShiftTests
from stillmark.survey.snooping import Fault, find_faults
from stillmark.survey.solver.datum import lay_out
from stillmark.survey.solver.solution import Solution, Unsolvable

ROBUST, LEAST_SQUARES = "robust", "least-squares"
_REACH = 1.0
"""Metres. An observation that misses by more is kept from steering the first steps."""
_MOST_ROUNDS = 50
_WEIGHT_RANGE = 1e-7, 1e3


def adjust(network: Network, method: str = ROBUST) -> Adjustment:
    """The coordinates of all the points that the observations can fix, with their precision and reliability.

    Args:
        method: `robust` leaves out blunders and frees fixed points that moved, and is otherwise least squares.
            `least-squares` is the classical result. The name of a weight function, such as `huber`, reweights
            all the observations with it, starting from the robust result.

    >>> from stillmark.survey.field_book import FieldBook
    >>> from stillmark.survey.network import Kind
    >>> levelling = FieldBook()
    >>> levelling.point("A", z=10.0, height=Role.FIXED)
    >>> levelling.point("B", height=Role.ADJUSTED)
    >>> for rise in (1.501, 1.499, 1.560, 1.500):
    ...     levelling.observe(Kind.HEIGHT_DIFFERENCE, "A", "B", rise, sigma=0.001)
    >>> result = adjust(levelling.network())
    >>> round(result.coordinates[1, 2].item(), 4), [fault.culprit for fault in result.blunders]
    (11.5, [2])
    """
    method = _method(method)
    network = with_priors(network)
    start = approximate_coordinates(network)
    solution, faults = (_classical if method == LEAST_SQUARES else _screened)(network, start)
    if method not in (ROBUST, LEAST_SQUARES):
        solution = _reweighted(solution, start, method)
    priors = network.observations["line"] == PRIOR
    if not priors.any():
        return Adjustment(network, method, solution, faults, solution.coordinates)
    if (refuted := priors & (solution.weights == 0)).any():
        raise broken(network, network.observations["target"][refuted.argmax()])
    return Adjustment(network, method, solution, faults, *within_bounds(solution))


def _method(name: str) -> str:
    plain = name.strip().lower().replace("_", "-").replace(" ", "-")
    if found := {"auto": ROBUST, ROBUST: ROBUST, LEAST_SQUARES: LEAST_SQUARES}.get(plain) or canonical_name(
        name
    ):
        return found
    raise InputError(
        f"there is no method {name!r}; choose from {ROBUST}, {LEAST_SQUARES}, {', '.join(NAMES)}"
    )


def _classical(network: Network, start: Floats) -> tuple[Solution, list[Fault]]:
    weights = np.ones(len(network.observations))
    solution = _cautious(network, start, weights, network.tolerance)
    if not len(gross := solution.layout.chosen[solution.gross]):
        return solution, []
    weights[gross] = 0
    faults = [Fault(False, index, np.inf, 0.0, (), ()) for index in gross.tolist()]
    return Solution(network, start, weights, earlier=solution), faults


def _screened(network: Network, start: Floats) -> tuple[Solution, list[Fault]]:
    weights, faults = np.ones(len(network.observations)), dict[tuple[bool, int], Fault]()
    solution = _cautious(network, start, weights, _REACH)
    for _ in range(_MOST_ROUNDS):
        # Gross errors are tested like any others, but at coordinates that they have not spoiled.
        tested = solution
        if solution.gross.any():
            tested = Solution(network, start, weights, earlier=solution, once=True)
        found = find_faults(tested, ShiftTests(tested, _worth_testing(tested)))
        if not (found := [fault for fault in found if fault[:2] not in faults]):
            break
        weights = weights.copy()
        # Points go first: what the linear test of a long move leaves over is no blunder.
        for fault in [fault for fault in found if fault.is_point] or found:
            if fault.is_point:
                network, fault = _freed(tested, network, start, fault)
            elif fault.ties:
                # Any of them may be the blunder. They share the misclosure, and no longer bend the rest.
                weights[[fault.culprit, *fault.ties]] *= max(1 / fault.statistic, _WEIGHT_RANGE[0])
            else:
                weights[fault.culprit] = 0
            faults[fault.is_point, fault.culprit] = fault
        solution = _cautious(network, start, weights, _REACH, solution)
    if solution.gross.any():
        solution = Solution(network, start, weights, earlier=solution)
    return solution, list(faults.values())


def _cautious(
    network: Network, start: Floats, weights: Floats, reach: float, earlier: Solution | None = None
) -> Solution:
    with suppress(Unsolvable):
        return Solution(network, start, weights, earlier=earlier, reach=reach)
    return Solution(network, start, weights, earlier=earlier)


def _worth_testing(solution: Solution) -> Bools:
    """The fixed coordinates, unless the residuals are all too small for any of them to have moved."""
    strained = (np.abs(solution.normalised_residuals) > 2).any()
    return (solution.network.roles == Role.FIXED) & solution.layout.present & strained


def _freed(solution: Solution, network: Network, start: Floats, fault: Fault) -> tuple[Network, Fault]:
    """The network with a fixed point adjusted. If the others cannot do without it, it is its own tie."""
    if fault.ties:
        return network, fault
    own = np.arange(len(network.names))[:, None] == fault.culprit
    freed = network.with_roles(own & (network.roles == Role.FIXED), Role.ADJUSTED)
    if (solution.layout.present & ~own & ~lay_out(freed, start, solution.weights > 0).present).any():
        return network, fault._replace(ties=(fault.culprit,))
    return freed, fault


def _reweighted(solution: Solution, start: Floats, function: str) -> Solution:
    """Iteratively reweighted least squares, on residuals standardised by their own sigmas."""
    from stillmark.estimation.weights import robust_weights

    network, weights = solution.network, np.ones(len(solution.weights))
    plain = Solution(network, start, weights, earlier=solution, once=True)
    chosen = plain.layout.chosen
    scale = max(1.0, np.sqrt(solution.square_sum / max(solution.redundancy, 1)))
    sigmas = scale * network.sigmas[chosen] * np.sqrt(np.maximum(plain.redundancy_numbers, 1e-3))
    for _ in range(_MOST_ROUNDS):
        weights = weights.copy()
        standardised = np.nan_to_num(solution.all_residuals[chosen]) / sigmas
        weights[chosen] = np.clip(robust_weights(function, standardised), *_WEIGHT_RANGE)
        previous, solution = solution, Solution(network, start, weights, earlier=solution)
        if np.nanmax(np.abs(solution.all_residuals - previous.all_residuals) / network.sigmas) < 1e-3:
            break
    return solution
