"""An outcome as one HTML page that needs no network."""

from html import escape
from typing import Any

import numpy as np
from plotly.graph_objects import Scatter
from plotly.subplots import make_subplots

from stillmark.arrays import Floats, Ints
from stillmark.fitting.outcome import Outcome
from stillmark.fitting.report import headline

_GREY, _BLUE, _PALE_BLUE, _RED = "#7b8794", "#1f5fa8", "rgba(31, 95, 168, 0.2)", "#c8372d"
_MOST_STRETCHES = 7000


def plot_page(outcome: Outcome) -> str:
    """Readings and fit; the smooth term, if there is one; and the residuals."""
    filling, smooths = "sigma" in outcome.series, "smooth" in outcome.series
    titles = [outcome.response, *["smooth term"] * smooths, *["residual"] * (not filling)]
    figure = make_subplots(
        len(titles), shared_xaxes=True, vertical_spacing=0.04, row_heights=[2] + [1] * (len(titles) - 1)
    )
    x = outcome.lines if outcome.axis is None else outcome.axis.to_numpy()
    order = np.argsort(x, kind="stable")
    used = order[outcome.used[order]]
    trusted = used[~np.isin(used, outcome.suspects)]

    def draw(panel: int, name: str, rows: Ints, y: Floats, **style: Any) -> None:
        rows = _outline(rows, y)
        hover = {"customdata": outcome.lines[rows], "hovertemplate": "line %{customdata}<br>%{x}<br>%{y:.6g}"}
        shown = name not in (trace.name for trace in figure.data)
        trace = Scatter(x=x[rows], y=y[rows], name=name, legendgroup=name, showlegend=shown, **hover, **style)
        figure.add_trace(trace, row=panel, col=1)

    def draw_curve(panel: int, name: str, rows: Ints, y: Floats, sigmas: Floats | None = None) -> None:
        if sigmas is not None:
            edge = {"mode": "lines", "line": {"width": 0}, "fillcolor": _PALE_BLUE}
            draw(panel, "±2 sigma", rows, y - 2 * sigmas, **edge)
            draw(panel, "±2 sigma", rows, y + 2 * sigmas, fill="tonexty", **edge)
            figure.data[-2].showlegend, figure.data[-1].showlegend = False, True
        draw(panel, name, rows, y, mode="lines", line={"color": _BLUE, "width": 1.2})

    def draw_readings(panel: int, y: Floats) -> None:
        draw(
            panel,
            "reading",
            trusted,
            y,
            mode="markers",
            marker={"color": _GREY, "size": 4 if len(used) > 100 else 7},
        )
        if len(outcome.suspects):
            marker = {"color": _RED, "size": 8, "symbol": "x"}
            draw(
                panel,
                "suspect",
                used[np.isin(used, outcome.suspects)],
                y,
                mode="markers",
                marker=marker,
                zorder=1,
            )

    if filling:
        draw_curve(1, "filled", order, outcome.fitted, outcome.series["sigma"])
    draw_readings(1, outcome.observed)
    if smooths:
        draw_curve(2, "fit", used, outcome.series["smooth"], outcome.series["smooth_sigma"])
    if not filling:
        draw_curve(1, "fit", used, outcome.fitted)
        draw_readings(len(titles), outcome.residuals)
    for panel, title in enumerate(titles, 1):
        figure.update_yaxes(title_text=escape(title, quote=False), row=panel)
    along = "line of the file" if outcome.axis is None else outcome.axis.name
    figure.update_xaxes(title_text=escape(along, quote=False), exponentformat="none", row=len(titles))
    figure.update_layout(title_text=escape(headline(outcome), quote=False), template="plotly_white")
    return str(figure.to_html(include_plotlyjs=True, default_height="94vh", config={"displaylogo": False}))


def _outline(rows: Ints, y: Floats) -> Ints:
    """Of a long series, the first, lowest and highest row in each stretch: light to draw, and no peak is lost."""
    if len(rows) <= 3 * _MOST_STRETCHES:
        return rows
    parts = np.array_split(rows, _MOST_STRETCHES)
    return np.concatenate([part[sorted({0, int(y[part].argmin()), int(y[part].argmax())})] for part in parts])
