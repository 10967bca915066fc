"""Displacement against depth or chainage, at chosen dates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillmark.config.lines import Line
from stillmark.engine.cadence import PATIENCE
from stillmark.presentation import wording
from stillmark.presentation.gauges import worded_limits
from stillmark.presentation.site import Site
from stillmark.times import SECOND

UNIT = "mm"
DATES = 4
"""Shown unless others are chosen."""


def lines_of(site: Site) -> dict[str, Line]:
    return {line.name: line for line in (*site.plan.site.strings, *site.plan.site.tracks)}


def spread_dates(site: Site, line: Line, start: int, end: int) -> list[int]:
    """Evenly over the part of the span in which the line has readings."""
    stations = next(iter(line.profiles.values()))
    lasts = [int(row["time"]) for _, name in stations for row in site.estimates_up_to(name, end)]
    ids = site.store.channels.ids
    firsts = [site.store.estimates.first_time(ids[name]) for _, name in stations if name in ids]
    if not lasts:
        return []
    first = min(max(start, min(time for time in firsts if time is not None)), max(lasts))
    return sorted({first + (max(lasts) - first) * i // (DATES - 1) for i in range(DATES)})


def profile_chart(site: Site, line: Line, quantity: str, dates: Sequence[int]) -> dict[str, Any]:
    positions, names = zip(*line.profiles[quantity], strict=True) if line.profiles[quantity] else ((), ())
    limits = [
        worded_limits((rule for rule in site.rules(name, dates[-1]) if rule.quantity == "displacement"), UNIT)
        for name in (names if dates else ())
    ]
    return {
        "chart": "profile",
        "axis": line.axis,
        "title": wording.titled(quantity.capitalize(), UNIT),
        "positions": positions,
        "curves": [
            {"time": d / 1000, "values": [_displacement(site, name, d) for name in names]} for d in dates
        ],
        # A line across the chart would be false of a limit that holds at some stations only.
        "limits": [limit for first in limits[:1] for limit in first if all(limit in own for own in limits)],
    }


def _displacement(site: Site, name: str, date: int) -> float:
    """At the last reading by then; NaN if that is long past."""
    for row in site.estimates_up_to(name, date):
        if not date - row["time"] > PATIENCE * SECOND * row["interval"]:
            return float(row["displacement"])
    return np.nan
