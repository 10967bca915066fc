"""The outcome of `stillmark fit` as one HTML page that needs no network."""

from typing import Any

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.fitting.outcome import Outcome
from stillmark.fitting.report import headline
from stillmark.fitting.terms import is_dates
from stillmark.presentation.charts.thinning import BAND, extremes
from stillmark.presentation.document import templates

_WHOLE, _BUCKETS = 21_000, 7000


def plot_page(outcome: Outcome) -> str:
    page = templates().get_template("charts/fit.html")
    return page.render(headline=headline(outcome), chart=_chart(outcome), zone="UTC", has_charts=True)


def _chart(outcome: Outcome) -> dict[str, Any]:
    """Readings and fit; the smooth term, if there is one; and the residuals."""
    axis, series = outcome.axis, outcome.series
    dated = axis is not None and is_dates(axis)
    x = outcome.lines if axis is None else (axis.dt.epoch("ms") if dated else axis).to_numpy()
    order = np.argsort(x, kind="stable")[: np.count_nonzero(np.isfinite(x))]
    used = order[outcome.used[order]]
    is_suspect = np.isin(used, outcome.suspects)

    def curve(rows: Ints, y: Floats) -> dict[str, list[float]]:
        rows = rows[np.isfinite(y[rows])]
        if len(rows) > _WHOLE:
            rows = rows[extremes(np.arange(len(rows)), y[rows], len(rows) // _BUCKETS)]
        return {"t": x[rows].tolist(), "y": y[rows].tolist(), "lines": outcome.lines[rows].tolist()}

    def readings(y: Floats) -> dict[str, Any]:
        return {"reading": curve(used[~is_suspect], y), "suspect": curve(used[is_suspect], y)}

    def banded(rows: Ints, y: Floats, sigma: Floats) -> dict[str, Any]:
        return {
            "fit": curve(rows, y),
            "low": curve(rows, y - BAND * sigma),
            "high": curve(rows, y + BAND * sigma),
        }

    panels = [{"title": outcome.response, **readings(outcome.observed)}]
    if "sigma" in series:
        panels[0] |= banded(order, outcome.fitted, series["sigma"]) | {"name": "filled"}
    else:
        panels[0]["fit"] = curve(used, outcome.fitted)
        if "smooth" in series:
            panels.append({"title": "Smooth term", **banded(used, series["smooth"], series["smooth_sigma"])})
        panels.append({"title": "Residual", **readings(outcome.residuals)})
    along = None if dated else "line of the file" if axis is None else axis.name
    return {
        "chart": "fit",
        "along": along,
        "start": x[order[0]].item(),
        "end": x[order[-1]].item(),
        "panels": panels,
    }
