"""Solves again while the weights depend on the fit: the robust and quasi-likelihood variants."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Bools, Floats
from stillmark.errors import InputError
from stillmark.estimation.batch.noise import clean_scatter, noise_floor, suspect_rows
from stillmark.estimation.batch.semiparametric.blunders import LEAST_WEIGHT, Weighting, first_fit, reweigh
from stillmark.estimation.batch.semiparametric.choosing import CRITERIA, choose_alpha
from stillmark.estimation.batch.semiparametric.result import SemiparametricFit
from stillmark.estimation.batch.semiparametric.rows import OrderedRows
from stillmark.estimation.batch.semiparametric.signal import Signal
from stillmark.estimation.batch.semiparametric.solver import PenalisedProblem, Solved
from stillmark.estimation.batch.semiparametric.thin_plate import nearest_points
from stillmark.estimation.problem import choice, one_each, positive
from stillmark.estimation.weight_names import WeightFunction, weight_function

_MOST_ROUNDS = 50
_ROUNDS_THAT_CHOOSE = 8
"""After these α is held, so that the rounds can settle."""
_TOLERANCE = 1e-3
"""Rounds stop when no fitted value moves by more than this many standard deviations."""


class Smoother:
    """Solves with the likeliest of some signals, at a given or a chosen α."""

    def __init__(self, signals: list[Signal], smoothing: str | float) -> None:
        self._signals = signals  # the one last chosen comes first
        by_name = isinstance(smoothing, str)
        self._smoothing = (
            choice(str(smoothing), CRITERIA, "smoothing") if by_name else positive(float(smoothing), "α")
        )

    def solve(
        self, design: Floats, weights: Floats, weighting: Weighting, alpha: float | None = None
    ) -> Solved:
        """Given `alpha`, nothing is chosen anew."""
        smoothing, trials = alpha or self._smoothing, []
        for signal in self._signals[:1] if alpha else self._signals:
            problem = PenalisedProblem(
                design, weighting.observed, weights * weighting.weights, signal, weighting.effective_rows
            )
            chosen = (
                choose_alpha(problem, smoothing) if isinstance(smoothing, str) else smoothing / problem.unit
            )
            trials.append(problem.at(chosen))
        best = min(trials, key=lambda trial: trial.deviance)
        self._signals.sort(key=lambda signal: signal is not best.problem.signal)
        return best.solved()

    def cost(self, misfit: Floats, weights: Floats, alpha: float) -> float:
        """The least V'PV + α·S'RS that a smooth term can bring the misfit to."""
        problem = PenalisedProblem(np.empty((len(misfit), 0)), misfit, weights, self._signals[0])
        return problem.at(alpha / problem.unit).penalised_squares


def variances_at(variance: Callable[[Floats], ArrayLike], means: Floats) -> Floats:
    values = one_each(variance(means), len(means), "the variance function's values")
    if not (values > 0).any():
        raise InputError("the variance function must give positive values")
    # A fitted mean may stray where the function gives zero or less, as a count's does near zero.
    return np.fmax(values, 0.01 * np.median(values[values > 0]))


def refit(
    rows: OrderedRows,
    smoother: Smoother,
    robust: bool | str,
    variance: Callable[[Floats], ArrayLike] | None,
    offset: Floats | float = 0.0,
) -> SemiparametricFit:
    """`offset` has been taken from the observations, and is added back for the variance function."""
    y, weights = rows.observed, rows.weights
    floor = rounding = noise_floor(y, weights)
    function, weighting, alpha = _weight_function(robust), Weighting(np.ones(len(y)), y, len(y)), None
    fitted = y if function is None else first_fit(rows)
    standard = (y - fitted) * np.sqrt(weights)
    moving = np.zeros(len(y), dtype=bool) if rows.places.shape[1] == 1 else None
    for done in range(_MOST_ROUNDS):
        if function is not None:
            weighting = reweigh(function, y, fitted, standard, floor, moving)
        solved = smoother.solve(rows.design, weights, weighting, alpha)
        before, fitted = fitted, weighting.observed - solved.residuals
        if variance is not None:
            weights = rows.weights / variances_at(variance, fitted + offset)
        standard = _standardised((y - fitted) * np.sqrt(weights), solved.leverages, weighting.weights)
        floor = max(rounding, _unresolved(rows.places, solved.smooth, weights))
        moved = np.max(np.abs(fitted - before) * np.sqrt(weights * weighting.weights))
        settled = (function is None and variance is None) or (
            done > 0 and moved <= _TOLERANCE * max(solved.sigma0, floor)
        )
        if settled:
            break
        alpha = solved.alpha if done >= _ROUNDS_THAT_CHOOSE else None
    if function is not None:
        solved = solved._replace(sigma0=clean_scatter(standard, 0, floor)[0])
    suspect = suspect_rows(standard, solved.sigma0, len(y) - solved.leverages.sum(), floor)
    if moving is not None:
        suspect &= ~moving
    return _result(
        rows, solved, np.where(weighting.weights > LEAST_WEIGHT, weighting.weights, 0), suspect, bool(settled)
    )


def _weight_function(robust: bool | str) -> WeightFunction | None:
    if not robust:
        return None
    return weight_function(robust if isinstance(robust, str) and robust.lower() != "auto" else "tukey")


def _unresolved(places: Floats, smooth: Floats, weights: Floats) -> float:
    """How far S bends away from its neighbours. With little noise, a miss so small is no blunder."""
    if places.shape[1] > 1:
        offsets = np.abs(smooth - smooth[nearest_points(places, 4)].mean(axis=1))
        return float(np.median(offsets * np.sqrt(weights))) / 2
    t = places[:, 0]
    spans = t[2:] - t[:-2]
    shares = (t[1:-1] - t[:-2]) / np.where(spans > 0, spans, 1)
    bends = np.abs(smooth[1:-1] - smooth[:-2] - shares * (smooth[2:] - smooth[:-2])) * np.sqrt(weights[1:-1])
    return float(np.partition(bends, rank := 3 * len(bends) // 4)[rank])


def _standardised(residuals: Floats, leverages: Floats, robustness: Floats) -> Floats:
    """Each row's miss by the fit without it, over the spread of that miss. Its own weight then has no say."""
    leverages = np.maximum(leverages, 0)
    return residuals / np.sqrt((1 - leverages) * (1 - leverages + leverages / robustness))


def _result(
    rows: OrderedRows, solved: Solved, robustness: Floats, suspect: Bools, settled: bool
) -> SemiparametricFit:
    smooth, freedom = rows.spread_smooth(solved.smooth), float(solved.leverages.sum())
    fitted = rows.all_design @ solved.coefficients + smooth
    return SemiparametricFit(
        coefficients=solved.coefficients,
        covariance=solved.sigma0**2 * solved.cofactors,
        fitted=fitted,
        residuals=rows.all_observed - fitted,
        sigma0=solved.sigma0,
        redundancy=int(np.count_nonzero(robustness)) - freedom,
        smooth=smooth,
        smooth_sigmas=rows.spread(solved.sigma0 * np.sqrt(solved.smooth_cofactors)),
        smoothing=solved.alpha,
        degrees_of_freedom=freedom,
        weights=rows.spread(robustness, absent=0.0),
        suspects=np.sort(rows.order[suspect]),
        converged=settled,
    )
