"""A channel's chart, less its estimates: limits, jumps, people's edits, and the readings that they excluded."""

from dataclasses import dataclass
from heapq import nlargest
from typing import Any

import numpy as np

from stillmark.arrays import joined
from stillmark.engine.calibration import Calibration
from stillmark.engine.events import Accelerating, Forecast, Jump
from stillmark.engine.records import blank_estimates
from stillmark.engine.stage import Run
from stillmark.pipeline.audit.actions import Kind
from stillmark.presentation import wording
from stillmark.presentation.charts.thinning import Thinner, extremes
from stillmark.presentation.gauges import worded_limits
from stillmark.presentation.site import Site
from stillmark.readings import READING
from stillmark.store.store import StoredHistory

MOST_JUMPS = 100
"""On one chart. The largest are marked; the others still show in the curves."""
_MARKED: tuple[Kind, ...] = ("baseline", "maintenance", "exclude", "correct")
MOST_EXCLUDED = 100_000
"""Readings read from each excluded span."""


@dataclass
class Chart:
    """Give its `thinner` the channel's estimates from `start` to `end`, then take its `data`."""

    channel: int
    start: int
    end: int
    thinner: Thinner
    marks: dict[str, Any]

    def data(self) -> dict[str, Any]:
        return self.thinner.result() | self.marks


def channel_chart(site: Site, name: str, start: int, end: int, buckets: int, whole: int) -> Chart:
    """Times are in milliseconds."""
    unit = site.unit(name)
    edits = [action for kind in _MARKED for action in site.actions.in_force(name, kind)]
    # A jump is decided after its onset, and perhaps after the end of the chart.
    jumps = [jump for jump in site.store.events.standing(name, Jump, start) if jump.onset <= end]
    largest = nlargest(
        MOST_JUMPS, (jump for jump in jumps if jump.onset >= start), key=lambda jump: abs(jump.size)
    )
    marks = {
        "chart": "channel",
        "unit": unit,
        "limits": worded_limits(site.rules(name, end), unit),
        "jumps": [{"t": j.onset / 1000, "label": wording.amount(j.size, unit, signed=True)} for j in largest],
        "edits": [
            {"kind": edit.kind, "start": edit.span.start / 1000, "end": last / 1000}
            for edit in edits
            if (last := edit.end or edit.span.start) >= start and edit.span.start <= end
        ],
        "excluded": _excluded(site, name, start, end, buckets),
    }
    thinner = Thinner(start, end, buckets, whole, _further_curves(site, name, end), jumps)
    return Chart(site.store.channels.ids[name], start, end, thinner, marks)


def inverse_chart(site: Site, outlook: Forecast | Accelerating, end: int, buckets: int) -> Chart:
    name, onset = outlook.channel, outlook.onset
    forecast = outlook.record() if isinstance(outlook, Forecast) else None
    marks = {"chart": "inverse", "unit": site.unit(name), "forecast": forecast}
    return Chart(site.store.channels.ids[name], onset, end, Thinner(onset, end, buckets, 2 * buckets), marks)


def _further_curves(site: Site, name: str, time: int) -> tuple[str, ...]:
    """The quantities that say something of this channel which its estimate and its rate do not."""
    settings = site.recipe(name).settings
    limited = {rule.quantity for rule in site.rules(name, time)}
    edited = site.actions.in_force(name, "baseline") or site.actions.in_force(name, "maintenance")
    wanted = {
        "displacement": edited or settings.baseline is not None,
        "effect": settings.has_covariates,
        "drift": settings.has_covariates,
        "residual": settings.freeze_at,
        "acceleration": False,
        "lower": settings.error_bound,
        "upper": settings.error_bound,
    }
    return tuple(field for field, reason in wanted.items() if reason or field in limited)


def _excluded(site: Site, name: str, start: int, end: int, buckets: int) -> dict[str, list[float]] | None:
    """They have no estimates, so they are calibrated here."""
    store, channel = site.store, site.store.channels.ids[name]
    series = store.derived if name in site.plan.maker else store.readings
    spans = [action.span for action in site.actions.in_force(name, "exclude")]
    parts = [
        series.read(channel, max(span.start, start), min(span.end, end), MOST_EXCLUDED) for span in spans
    ]
    readings = joined(parts, READING)
    readings = readings[np.unique(readings["time"], return_index=True)[1]]
    if not len(readings):
        return None
    rows = blank_estimates(len(readings))
    rows[["channel", "time", "value"]] = readings[["channel", "time", "value"]]
    run = Run(
        rows, readings["sigma"], np.zeros(len(rows), np.int64), store.channels.names, StoredHistory(store)
    )
    calibration = Calibration(site.recipe(name).settings)
    calibration.run(calibration.initial[np.newaxis].copy(), run)
    rows = run.rows[extremes(run.rows["time"], run.rows["value"], (end - start) // buckets + 1)]
    return {"t": (rows["time"] / 1000).tolist(), "y": rows["value"].tolist()}
