"""What one channel did in a period, and how it stood at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import nan

import numpy as np

from stillmark.arrays import Floats, Rows
from stillmark.digits import telling, unit_of
from stillmark.engine.blunders import is_blunder
from stillmark.engine.events import Jump
from stillmark.flags import Flag
from stillmark.pipeline.output.views import Condition
from stillmark.presentation import gauges, wording
from stillmark.presentation.charts.thinning import BAND
from stillmark.presentation.gauges import Gauge
from stillmark.presentation.report.completeness import CONTEXT, Completeness
from stillmark.presentation.site import Site

_TESTED = ("estimate", "displacement", "rate", "residual")


@dataclass
class Review:
    name: str
    unit: str
    condition: Condition
    completeness: Completeness
    readings: int = 0
    blunders: int = 0
    displacement: float = nan
    figures: dict[str, str] = field(default_factory=dict)
    """Its `quantity`, with the `least`, the `greatest`, the `last` and the `change`; and its `rate` at the end."""
    nearest: Gauge | None = None
    """The nearest that it came to a limit then in force."""
    nearest_quantity: str = ""
    nearest_figure: str = ""

    @property
    def state(self) -> str:
        return self.condition.states[0]


def review(
    site: Site, name: str, condition: Condition, jumps: Sequence[Jump], start: int, end: int
) -> Review:
    before = site.estimates_up_to(name, start - 1, CONTEXT)
    found = Review(name, site.unit(name), condition, Completeness(start, end, before["time"]))
    channel, telling_rows, total = site.store.channels.ids.get(name), [], 0.0
    for rows in () if channel is None else site.store.estimates.blocks(channel, start, end):
        found.readings += len(rows)
        found.blunders += int(is_blunder(rows, jumps).sum())
        found.completeness.add(rows["time"])
        telling_rows.append(_telling(rows))
        total += float(rows["value"].sum())
    found.completeness.finish()
    found.condition = replace(condition, no_data=not found.readings)
    if telling_rows:
        rows = np.concatenate(telling_rows)
        found.displacement = float(rows["displacement"][-1])
        found.figures = _figures(site, name, rows, before[-1] if len(before) else rows[0], total)
        _hold_against_limits(site, found, rows)
    return found


def _telling(rows: Rows) -> Rows:
    """The first, the last, and those with the least and the greatest of each quantity."""
    kept = {0, len(rows) - 1}
    for values in (_sound(rows, quantity) for quantity in _TESTED):
        if not np.isnan(values).all():
            kept |= {int(np.nanargmin(values)), int(np.nanargmax(values))}
    return rows[sorted(kept)]


def _sound(rows: Rows, quantity: str) -> Floats:
    """NaN during maintenance, and for a rate that could be noise."""
    unsound = rows["flags"] & Flag.MAINTENANCE != 0
    if quantity == "rate":
        unsound |= (rows["flags"] & Flag.WARMING_UP != 0) | (
            np.abs(rows["rate"]) <= BAND * rows["rate_sigma"]
        )
    return np.where(unsound, np.nan, rows[quantity])


def _figures(site: Site, name: str, rows: Rows, opening: np.void, total: float) -> dict[str, str]:
    """Of the displacement, unless the channel's limits or its kind make the estimate the thing to watch."""
    last, unit = rows[-1], site.unit(name)
    limited = {rule.quantity for rule in site.rules(name, int(last["time"]))}
    is_absolute = not site.moves(name) or (
        "displacement" not in limited and not limited.isdisjoint(gauges.ABSOLUTE)
    )
    quantity, sigma = "estimate" if is_absolute else "displacement", telling(last["sigma"], last["estimate"])
    values = _sound(rows, quantity)

    def figure(value: float) -> str:
        return (
            wording.as_precise_as(value, 10 * sigma, unit)
            if is_absolute
            else gauges.brief(value, sigma, unit)
        )

    figures = {"least": figure(np.fmin.reduce(values)), "greatest": figure(np.fmax.reduce(values))}
    if site.recipe(name).settings.summed:
        return figures | {"quantity": "reading", "change": f"{wording.amount(total, unit)} in all"}
    return figures | {
        "quantity": quantity,
        "last": figure(last[quantity]),
        "change": gauges.brief(last[quantity] - opening[quantity], sigma, unit),
        "rate": gauges.brief(last["rate"], last["rate_sigma"], unit_of("rate", unit)),
    }


def _hold_against_limits(site: Site, found: Review, rows: Rows) -> None:
    """Rules on a window or on a jump are told by their alarms alone."""
    values, figures = {quantity: _sound(rows, quantity).tolist() for quantity in _TESTED}, {}
    for i, (time, sigma) in enumerate(rows[["time", "sigma"]].tolist()):
        for rule in site.rules(found.name, time):
            quantity = "estimate" if rule.quantity == "value" else rule.quantity
            if quantity in values and not rule.over and np.isfinite(value := values[quantity][i]):
                own = gauges.brief(
                    value, sigma if quantity != "rate" else None, unit_of(quantity, found.unit)
                )
                own = wording.as_precise_as(value, 10 * sigma, found.unit) if quantity == "estimate" else own
                figures[gauges.against(rule, value, found.unit, sigma)] = quantity, own
    if nearest := gauges.worst(figures):
        found.nearest, (found.nearest_quantity, found.nearest_figure) = nearest, figures[nearest]
