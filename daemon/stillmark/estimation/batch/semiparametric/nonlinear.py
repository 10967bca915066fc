"""Penalised least squares for a model that is nonlinear in its coefficients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.estimation.batch.semiparametric.penalties import candidate_signals
from stillmark.estimation.batch.semiparametric.refitting import Smoother, refit, variances_at
from stillmark.estimation.batch.semiparametric.result import SemiparametricFit
from stillmark.estimation.batch.semiparametric.rows import ordered_rows
from stillmark.estimation.problem import as_table, as_vector, one_each

_MOST_ROUNDS = 100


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
    smoother = Smoother(candidate_signals(rows.places, penalty, correlation, reach), smoothing)
    for _ in range(_MOST_ROUNDS):
        slopes, base = curve.slopes(x), curve.values(x)
        # Linearised about x, the model is linear in the whole of the coefficients.
        offset, order = base - slopes @ x, rows.order
        linear = rows._replace(
            design=slopes[order], observed=(y - offset)[order], all_design=slopes, all_observed=y - offset
        )
        fit = refit(linear, smoother, robust, variance, offset[order])
        step = fit.coefficients - x
        if np.all(np.abs(step) <= 1e-5 * fit.sigmas + 1e-9 * np.abs(x)):
            return replace(fit, fitted=fit.fitted + offset)
        each = rows.weights * np.maximum(fit.weights[order], 1e-8)
        each = each if variance is None else each / variances_at(variance, (fit.fitted + offset)[order])
        cost = smoother.cost((y - base)[order], each, fit.smoothing)
        for _ in range(30):
            misfit = (y - curve.values(x + step, strict=False))[order]
            if np.isfinite(misfit).all() and smoother.cost(misfit, each, fit.smoothing) <= cost * (1 + 1e-9):
                break
            step = step / 2
        else:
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
