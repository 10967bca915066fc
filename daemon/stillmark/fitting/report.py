"""An outcome as JSON, and as the lines and tables of the printed report."""

import math
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stillmark.arrays import Ints
from stillmark.digits import decimal_places
from stillmark.fitting.outcome import Outcome
from stillmark.fitting.terms import is_dates


def rows_of(outcome: Outcome, rows: Ints) -> pl.DataFrame:
    columns: dict[str, Any] = {"line": outcome.lines}
    if (axis := outcome.axis) is not None:
        columns["time"] = axis.dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ") if is_dates(axis) else axis
    columns |= {"observed": outcome.observed, "fitted": outcome.fitted, "residual": outcome.residuals}
    return pl.DataFrame(columns | outcome.series)[rows].fill_nan(None)


def as_json(outcome: Outcome) -> str:
    """A figure that is unknown, such as a sigma with no spare row, is null."""
    named, rows = outcome.coefficients, np.flatnonzero(outcome.used)
    record: dict[str, Any] = {
        "response": outcome.response,
        "method": outcome.method,
        "rows_read": len(outcome.lines),
        "rows_used": len(rows),
        "coefficients": {each.name: each.value for each in named},
        "sigmas": {each.name: each.sigma for each in named},
        **outcome.figures,
    }
    if limits := {each.name: (each.lower, each.upper) for each in named if each.lower is not None}:
        record["limits"] = limits
    record |= {"notes": outcome.notes, "suspects": rows_of(outcome, outcome.suspects).to_dicts()}
    if "sigma" in outcome.series:
        record["filled"] = rows_of(outcome, outcome.filled).drop("observed", "residual").to_dicts()
    else:
        record["rows"] = rows_of(outcome, rows).to_dicts()
    return msgspec.json.format(msgspec.json.encode(record)).decode()


def headline(outcome: Outcome) -> str:
    used, read = np.count_nonzero(outcome.used), len(outcome.lines)
    return f"{outcome.response}: {outcome.method}, on {used:,} of {read:,} rows"


def figures_line(outcome: Outcome) -> str:
    figures = outcome.figures.items()
    return ", ".join(f"{name.replace('_', ' ')} {_figure(value)}" for name, value in figures)


def coefficient_table(outcome: Outcome) -> tuple[list[str], list[list[str]]]:
    bounded = outcome.coefficients[0].lower is not None
    rows = []
    for each in outcome.coefficients:
        limits = [_digits(end, each.sigma) for end in (each.lower, each.upper) if end is not None]
        rows.append([each.name, _digits(each.value, each.sigma), _figure(each.sigma), *limits])
    return ["term", "coefficient", "sigma", *["at least", "at most"] * bounded], rows


def row_table(outcome: Outcome, most: int) -> tuple[str, list[str], list[list[str]]]:
    """A title, a header and rows: the filled values, or the worst suspects."""
    if "sigma" in outcome.series:
        count, kind, which = len(outcome.filled), "filled value", "first"
        frame = rows_of(outcome, outcome.filled[:most]).drop("observed", "residual")
        precision = float(outcome.series["sigma"][outcome.filled].min(initial=math.inf))
    else:
        count, kind, which = len(outcome.suspects), "suspect row", "worst"
        worst = outcome.suspects[
            np.argsort(-np.abs(outcome.residuals[outcome.suspects]), kind="stable")[:most]
        ]
        frame = rows_of(outcome, np.sort(worst)).drop("smooth", "smooth_sigma", strict=False)
        precision = float(np.nanmedian(np.abs(outcome.residuals)))
    title = f"{count or 'No'} {kind}{'' if count == 1 else 's'}"
    title += f"; the {which} {most} (--json has all):" if count > most else ":" if count else "."
    places = max(0, decimal_places(precision, 2)) if 0 < precision < math.inf else math.inf

    def cell(name: str, value: Any) -> str:
        if name in ("line", "time"):
            return "" if value is None else str(value)
        if name == "weight":
            return f"{value:.2f}"
        return f"{value:z.{places}f}" if places <= 9 and abs(value) < 1e12 else f"{value:.7g}"

    return title, frame.columns, [[cell(*pair) for pair in row.items()] for row in frame.to_dicts()]


def _figure(value: float) -> str:
    if math.isnan(value):
        return "unknown"
    return f"{value:.0f}" if 1000 <= value < 1e7 else f"{value:.3g}"


def _digits(value: float, sigma: float) -> str:
    """Down to the third digit of its sigma, and no fewer than four digits."""
    if not (value and 0 < sigma < math.inf):
        return f"{value:.10g}"
    digits = 1 + decimal_places(sigma, 3) - decimal_places(value, 1)
    return f"{value:.{min(12, max(4, digits))}g}"
