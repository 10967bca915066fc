"""Penalised least squares, and the variants that repeat it: robust, nonlinear and quasi-likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.noise import clean_scatter, noise_floor, suspect_rows
from stillmark.estimation.problem import as_table, as_vector, choice, one_each, positive
from stillmark.estimation.semiparametric.choosing import CRITERIA, choose_alpha
from stillmark.estimation.semiparametric.penalties import candidate_signals
from stillmark.estimation.semiparametric.result import SemiparametricFit
from stillmark.estimation.semiparametric.rows import OrderedRows, ordered_rows
from stillmark.estimation.semiparametric.signal import Signal
from stillmark.estimation.semiparametric.solver import PenalisedProblem, Solved
from stillmark.estimation.weight_names import WeightFunction, weight_function

_MOST_ROUNDS = 50
_ROUNDS_THAT_CHOOSE = 8
"""After these α is held, so that the rounds can settle."""
_TOLERANCE = 1e-3
"""Rounds stop when no fitted value moves by more than this many standard deviations."""


def semiparametric_fit(
    design: ArrayLike | None,
    observed: ArrayLike,
    t: Any,
    /,
    *,
    penalty: str | None = None,
    smoothing: str | float = "helmert",
    weights: ArrayLike | None = None,
    robust: bool | str = False,
    variance: Callable[[Floats], ArrayLike] | None = None,
    correlation: float | None = None,
    reach: float | None = None,
) -> SemiparametricFit:
    """Fit y = A·x + S(t) + e by minimising V'PV + α·S'RS. A series costs O(n).

    Args:
        design: A, n by p, or None to smooth only. If its columns can build a constant or a trend that the
            penalty leaves free, the coefficients get that term and S is orthogonal to it.
        observed: y, n values. A row with a NaN counts as absent.
        t: n numbers or dates (counted in days), in any order, repeats allowed; or n by 2 plane coordinates.
        penalty: R: `spline` (the default), `difference`, `second-difference`, `ar1` or `distance` for a
            series; `thin-plate` for a plane.
        smoothing: α itself, or the way to choose it: `helmert`, `gcv` or `l-curve`.
        weights: P, as n inverse variances.
        robust: True or the name of a weight function, to withstand blunders.
        variance: For quasi-likelihood: the variance of an observation, up to a factor, given its mean.
        correlation: φ of `ar1` across the median step. By default the likeliest of several.
        reach: Where the correlation of `distance` ends, in the units of t. By default likewise.

    >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 400)
    >>> load = rng.normal(size=400)
    >>> fit = semiparametric_fit(load, 2 * load + np.sin(7 * t) + rng.normal(0, 0.1, 400), t)
    >>> round(fit.coefficients[0], 1), bool(np.abs(fit.smooth - np.sin(7 * t)).max() < 0.1)
    (np.float64(2.0), True)
    """
    rows = ordered_rows(design, observed, t, weights)
    smoother = _Smoother(candidate_signals(rows.places, penalty, correlation, reach), _checked(smoothing))
    return _refit(rows, smoother, _weight_function(robust), variance)


def nonlinear_fit(
    model: Callable[[Floats], ArrayLike],
    observed: ArrayLike,
    t: Any,
    /,
    start: ArrayLike,
    *,
    jacobian: Callable[[Floats], ArrayLike] | None = None,
    penalty: str | None = None,
    smoothing: str | float = "helmert",
    weights: ArrayLike | None = None,
    robust: bool | str = False,
    variance: Callable[[Floats], ArrayLike] | None = None,
    correlation: float | None = None,
    reach: float | None = None,
) -> SemiparametricFit:
    """Fit y = model(x) + S(t) + e by Gauss-Newton steps from `start`. Options as for `semiparametric_fit`.

    `model` maps p coefficients to n values, and `jacobian` to their n by p derivatives (by default numerical).

    >>> rng, t = np.random.default_rng(0), np.linspace(0, 1, 400)
    >>> level = rng.uniform(0, 2, 400)
    >>> y = 3 * level**1.5 + np.sin(7 * t) + rng.normal(0, 0.05, 400)
    >>> nonlinear_fit(lambda x: x[0] * level ** x[1], y, t, start=[1, 1]).coefficients.round(1).tolist()
    [3.0, 1.5]
    """
    x, y = as_vector(np.atleast_1d(start), "the start"), as_vector(observed, "the observations")
    curve = _Curve(model, jacobian, len(y))
    rows = ordered_rows(curve.slopes(x), y, t, weights)
    smoother = _Smoother(candidate_signals(rows.places, penalty, correlation, reach), _checked(smoothing))
    for _ in range(_MOST_ROUNDS):
        slopes, base = curve.slopes(x), curve.values(x)
        # Linearised about x, the model is linear in the whole of the coefficients.
        offset, order = base - slopes @ x, rows.order
        linear = rows._replace(
            design=slopes[order], observed=(y - offset)[order], all_design=slopes, all_observed=y - offset
        )
        fit = _refit(linear, smoother, _weight_function(robust), variance, offset[order])
        step = fit.coefficients - x
        if np.all(np.abs(step) <= 1e-5 * fit.sigmas + 1e-9 * np.abs(x)):
            return replace(fit, fitted=fit.fitted + offset)
        each = rows.weights * np.maximum(fit.weights[order], 1e-8)
        each = each if variance is None else each / _variances(variance, (fit.fitted + offset)[order])
        cost = smoother.cost((y - base)[order], each, fit.smoothing)
        for _ in range(30):
            misfit = (y - curve.values(x + step, strict=False))[order]
            if np.isfinite(misfit).all() and smoother.cost(misfit, each, fit.smoothing) <= cost * (1 + 1e-9):
                break
            step = step / 2
        else:
            # The split of shared terms moves the coefficients at no gain, so no step may be left to take.
            break
        x = x + step
    return replace(fit, fitted=fit.fitted + offset, converged=False)


@dataclass(frozen=True)
class _Curve:
    model: Callable[[Floats], ArrayLike]
    jacobian: Callable[[Floats], ArrayLike] | None
    rows: int

    def values(self, x: Floats, *, strict: bool = True) -> Floats:
        with np.errstate(all="ignore"):
            values = self.model(x)
        return one_each(values, self.rows, "the model's values") if strict else np.ravel(values)

    def slopes(self, x: Floats) -> Floats:
        if self.jacobian is None:
            steps = np.diag(6e-6 * np.where(x == 0, 1, np.abs(x)))
            return np.column_stack([(self.values(x + h) - self.values(x - h)) / (2 * h.sum()) for h in steps])
        if (slopes := as_table(self.jacobian(x), "the Jacobian")).shape != (self.rows, len(x)):
            raise InputError(f"the Jacobian must be {self.rows} by {len(x)}, not of shape {slopes.shape}")
        return slopes


@dataclass
class _Smoother:
    signals: list[Signal]
    """The one last chosen comes first."""
    smoothing: str | float

    def solve(self, design: Floats, observed: Floats, weights: Floats, alpha: float | None = None) -> Solved:
        smoothing, trials = alpha or self.smoothing, []
        for signal in self.signals[:1] if alpha else self.signals:
            problem = PenalisedProblem(design, observed, weights, signal)
            chosen = (
                choose_alpha(problem, smoothing) if isinstance(smoothing, str) else smoothing / problem.unit
            )
            trials.append(problem.at(chosen))
        best = min(trials, key=lambda trial: trial.deviance)
        self.signals.sort(key=lambda signal: signal is not best.problem.signal)
        return best.solved()

    def cost(self, misfit: Floats, weights: Floats, alpha: float) -> float:
        """The least V'PV + α·S'RS that a smooth term can bring the misfit to."""
        problem = PenalisedProblem(np.empty((len(misfit), 0)), misfit, weights, self.signals[0])
        return problem.at(alpha / problem.unit).penalised_squares


def _checked(smoothing: str | float) -> str | float:
    return (
        choice(smoothing, CRITERIA, "smoothing") if isinstance(smoothing, str) else positive(smoothing, "α")
    )


def _weight_function(robust: bool | str) -> WeightFunction | None:
    if not robust:
        return None
    return weight_function("tukey" if robust is True or str(robust).lower() == "auto" else str(robust))


def _variances(variance: Callable[[Floats], ArrayLike], means: Floats) -> Floats:
    values = one_each(variance(means), len(means), "the variance function's values")
    if not (values > 0).any():
        raise InputError("the variance function must give positive values")
    # A fitted mean may stray where the function gives zero or less, as a count's does near zero.
    return np.fmax(values, 0.01 * np.median(values[values > 0]))


def _refit(
    rows: OrderedRows,
    smoother: _Smoother,
    function: WeightFunction | None,
    variance: Callable[[Floats], ArrayLike] | None,
    offset: Floats | float = 0.0,
) -> SemiparametricFit:
    """Solve; then, while the weights depend on the fit, solve again."""
    y, each, trust, floor = (
        rows.observed,
        rows.weights,
        np.ones(len(rows.order)),
        noise_floor(rows.observed, rows.weights),
    )
    working = y
    if function is not None:
        from stillmark.estimation.semiparametric.blunders import first_fit, reweigh  # compiles the robust fit

        trust, working = reweigh(function, y, first_fit(rows), each, floor)
    solved, settled = (
        smoother.solve(rows.design, working, each * trust),
        function is None and variance is None,
    )
    fitted = working - solved.residuals
    for done in range(0 if settled else _MOST_ROUNDS):
        if variance is not None:
            each = rows.weights / _variances(variance, fitted + offset)
        if function is not None:
            trust, working = reweigh(function, y, fitted, each, floor, solved.leverages)
        solved = smoother.solve(
            rows.design, working, each * trust, solved.alpha if done >= _ROUNDS_THAT_CHOOSE else None
        )
        before, fitted = fitted, working - solved.residuals
        if settled := bool(
            np.max(np.abs(fitted - before) * np.sqrt(each * trust)) <= _TOLERANCE * max(solved.sigma0, floor)
        ):
            break

    freedom = float(solved.leverages.sum())
    standard = (y - fitted) * np.sqrt(each / (1 - solved.leverages))
    sigma0 = solved.sigma0 if function is None else clean_scatter(standard, 0, floor)[0]
    smooth = rows.spread_smooth(solved.smooth)
    everywhere = rows.all_design @ solved.coefficients + smooth
    return SemiparametricFit(
        coefficients=solved.coefficients,
        covariance=sigma0**2 * solved.cofactors,
        fitted=everywhere,
        residuals=rows.all_observed - everywhere,
        sigma0=sigma0,
        redundancy=np.count_nonzero(trust > 1e-6) - freedom,
        smooth=smooth,
        smooth_sigmas=rows.spread(sigma0 * np.sqrt(solved.smooth_cofactors)),
        smoothing=solved.alpha,
        degrees_of_freedom=freedom,
        weights=rows.spread(np.where(trust > 1e-6, trust, 0), absent=0.0),
        suspects=np.sort(rows.order[suspect_rows(standard, sigma0, len(y) - freedom, floor)]),
        converged=settled,
    )
