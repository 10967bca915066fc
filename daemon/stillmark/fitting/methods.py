"""Runs the requested method on a table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import stillmark
from stillmark.arrays import Floats, Ints
from stillmark.errors import InputError
from stillmark.estimation.batch.results import Fit
from stillmark.estimation.batch.triangle import RankError
from stillmark.fitting.filling import fill_response
from stillmark.fitting.outcome import Coefficient, Outcome
from stillmark.fitting.request import Request, number_in
from stillmark.fitting.terms import LINE, Table, Term, build_terms, is_dates, numbers


class _Found(NamedTuple):
    fit: Fit
    method: str
    suspects: Ints
    series: dict[str, Floats]
    figures: dict[str, float]


def fit_table(table: Table, request: Request) -> Outcome:
    response = table.column(request.response)
    if is_dates(response):
        raise InputError(f"column {response.name!r} holds dates; the response must be a measurement")
    if request.method == "fill-gaps":
        return fill_response(table, request)
    terms, y, axis = build_terms(table, request), numbers(response), table.axis(request)
    design = np.column_stack([np.empty((len(y), 0)), *(term.values for term in terms)])
    notes = _left_out(terms, y)
    try:
        if request.method == "bounded":
            found = _bounded(table, request, design, y, [term.name for term in terms])
        else:
            found = (_smooth if request.smooths else _linear)(table, request, design, y)
    except RankError as error:
        raise InputError(error.explain([repr(terms[j].name) for j in error.columns])) from None
    except InputError as error:
        raise InputError(
            "; ".join([str(error), *notes]) if "too few rows" in str(error) else str(error)
        ) from None

    fit = found.fit
    limits = [getattr(fit, end).tolist() for end in ("lower", "upper") if hasattr(fit, end)]
    estimates = zip(
        (term.name for term in terms), fit.coefficients.tolist(), fit.sigmas.tolist(), *limits, strict=True
    )
    outcome = Outcome(
        response=response.name,
        method=found.method,
        lines=table.frame[LINE].to_numpy(),
        axis=axis,
        observed=y,
        fitted=fit.fitted,
        coefficients=[Coefficient(*each) for each in estimates],
        figures={"sigma0": float(fit.sigma0), "redundancy": float(fit.redundancy), **found.figures},
        suspects=found.suspects,
        series=found.series,
    )
    if not getattr(fit, "converged", True):
        notes.append("the iteration had not quite settled when it stopped")
    return replace(outcome, notes=notes + _correlation_note(outcome, request))


def _noise(table: Table, request: Request) -> tuple[Floats | None, float | None]:
    """Weights and a known sigma. A column of sigmas gives weights, and sigma0 then shows how true they are."""
    if request.sigma is None:
        return None, None
    sigma = table.number_or_column(request.sigma, "--sigma")
    return (None, sigma) if isinstance(sigma, float) else (sigma**-2, None)


def _linear(table: Table, request: Request, design: Floats, y: Floats) -> _Found:
    weights, sigma = _noise(table, request)
    if request.method != "least-squares":
        robust = stillmark.robust_fit(design, y, request.method, sigma, weights=weights)
        return _Found(robust, f"robust ({robust.method})", robust.suspects, {"weight": robust.weights}, {})
    fit = stillmark.least_squares(design, y, weights, sigma=sigma)
    return _Found(fit, "least squares", fit.suspects, {}, {"condition": fit.condition})


def _smooth(table: Table, request: Request, design: Floats, y: Floats) -> _Found:
    axis, (weights, sigma) = table.axis(request), _noise(table, request)
    if len(request.time) == 2:
        t = np.column_stack([numbers(table.column(name)) for name in request.time])
    elif axis is None:
        raise InputError("a smooth term needs --time, to name the column that it runs along")
    else:
        t = numbers(axis)
    if sigma is not None:
        raise InputError("with a smooth term the noise level is estimated; --sigma can only name a column")
    amount = number_in(request.smoothing or "")
    if request.method in ("kernel", "two-stage"):
        if amount is None and (request.smoothing or "gcv").lower() != "gcv":
            raise InputError(f"for the method {request.method}, --smoothing is a bandwidth or gcv")
        estimator = stillmark.kernel_fit if request.method == "kernel" else stillmark.two_stage_fit
        fit, method = estimator(design, y, t, bandwidth=amount), request.method
    else:
        robust = {"least-squares": "", "auto": "tukey", "semiparametric": "tukey"}.get(
            request.method, request.method
        )
        smoothing = (request.smoothing or "helmert") if amount is None else amount
        fit = stillmark.semiparametric_fit(
            design, y, t, penalty=request.penalty, smoothing=smoothing, weights=weights, robust=robust
        )
        method = f"robust semiparametric ({robust})" if robust else "semiparametric"
    series = {"weight": fit.weights, "smooth": fit.smooth, "smooth_sigma": fit.smooth_sigmas}
    figures = {"smoothing": float(fit.smoothing), "degrees_of_freedom": float(fit.degrees_of_freedom)}
    return _Found(fit, method, fit.suspects, series, figures)


def _bounded(table: Table, request: Request, design: Floats, y: Floats, names: list[str]) -> _Found:
    limits = dict(_bound(text, names) for text in request.bounds)
    if None not in limits and (lacking := [name for name in names if name not in limits]):
        raise InputError(f"{lacking[0]!r} has no bounds: add --bound '{lacking[0]}=LOW:HIGH'")
    lower, upper = np.array([limits.get(name) or limits[None] for name in names]).T
    bound = table.number_or_column(request.error_bound or "", "--error-bound")
    y = np.where(np.isnan(bound), np.nan, y)
    fit = stillmark.bounded_fit(design, y, bound, lower, upper, method=request.estimator or "auto")
    return _Found(fit, f"bounded ({fit.method})", np.flatnonzero(np.abs(fit.residuals) > bound), {}, {})


def _bound(text: str, names: list[str]) -> tuple[str | None, tuple[float, float]]:
    """From `NAME=LOW:HIGH`, or from `LOW:HIGH` for every term that has no bounds of its own."""
    name, _, interval = text.rpartition("=")
    low, high = (number_in(part) for part in interval.partition(":")[::2])
    if low is None or high is None or not low <= high:
        raise InputError(f"--bound {text!r} must read NAME=LOW:HIGH or LOW:HIGH, with LOW no more than HIGH")
    matches = [have for have in names if have == name] or [
        have for have in names if have.lower() == name.lower()
    ]
    if name and not matches:
        raise InputError(f"--bound names {name!r}, but the terms are {', '.join(map(repr, names))}")
    return (matches[0] if name else None), (low, high)


def _left_out(terms: list[Term], y: Floats) -> list[str]:
    lacking = {term.name: np.isnan(term.values) & ~np.isnan(y) for term in terms}
    if not (count := int(np.any(list(lacking.values()), axis=0).sum())):
        return []
    worst = max(lacking, key=lambda name: int(lacking[name].sum()))
    return [f"{count:,} of the readings lack a predictor, most often {worst!r}, and were left out"]


def _correlation_note(outcome: Outcome, request: Request) -> list[str]:
    """Monitoring records often break the assumption of independent errors, on which the sigmas rest."""
    kept = outcome.used
    kept[outcome.suspects] = False
    residuals = outcome.residuals[kept]
    if (
        outcome.axis is None
        or len(residuals) < 20
        or residuals.std() <= 1e-9 * np.abs(outcome.observed[kept]).max()
    ):
        return []
    residuals = residuals[np.argsort(numbers(outcome.axis)[kept], kind="stable")]
    correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    if correlation < max(0.3, 3 / np.sqrt(len(residuals))):
        return []
    advice = "" if request.smooths else f"; --time {outcome.axis.name!r} separates a drift"
    return [f"successive residuals are correlated ({correlation:.2f}), so the sigmas are too small{advice}"]
