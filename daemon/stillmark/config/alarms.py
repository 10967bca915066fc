"""An alarm's rule: a quantity, and its limits."""

from datetime import timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stillmark.config.base import Duration, Moment, Name, Pattern, Section

LEVELS = ("normal", "watch", "warning", "critical")
STALE, STUCK, CLOCK = BUILT_IN = "stale", "stuck", "clock"
"""The alarms that every channel has."""
DELIVERY = "delivery"
"""The alarm of a route or a webhook that fails."""
Quantity = Literal["value", "estimate", "displacement", "rate", "acceleration", "residual", "jump", "total"]


class AlarmRule(Section):
    name: Name
    """Names the alarm in events, topics and metrics."""
    match: Pattern
    """The channels to watch."""
    quantity: Quantity = "estimate"
    """Rates are in units a day, accelerations in units a day²."""
    over: Annotated[Duration, Field(gt=timedelta(0))] | None = None
    """The [window](alarms.md#trigger-plans) of a `total` or a `rate`."""
    watch: float | None = None
    """High limits, in rising order. Most hold in [both directions](alarms.md#setting-limits)."""
    warning: float | None = None
    """High limits, in rising order. Most hold in [both directions](alarms.md#setting-limits)."""
    critical: float | None = None
    """High limits, in rising order. Most hold in [both directions](alarms.md#setting-limits)."""
    watch_low: float | None = None
    """Low limits, in falling order."""
    warning_low: float | None = None
    """Low limits, in falling order."""
    critical_low: float | None = None
    """Low limits, in falling order."""
    hysteresis: Annotated[float, Field(ge=0)] | None = None
    """How far back inside a limit the quantity must come to clear."""
    persistence: Annotated[int, Field(ge=1)] | None = None
    """Readings in a row that it takes to raise or clear."""
    hold: Duration = timedelta(days=1)
    """How long an alarm on a `jump` stays raised."""
    at_least: Annotated[int, Field(ge=1)] | None = None
    """Raise one alarm when this many channels agree."""
    since: Moment | None = None
    """From then on it replaces the earlier rule of this name."""

    @cached_property
    def definition(self) -> str:
        """All that decides a level, on a channel that it matches."""
        return self.model_dump_json(exclude={"match"}, exclude_defaults=True)

    @property
    def measure(self) -> str:
        """The quantity with its window, in words."""
        return self.quantity + (f" over {self.over.total_seconds() / 3600:g} h" if self.over else "")

    def start_in(self, local: tzinfo) -> str:
        """Its `since`, as people in that zone write it."""
        return f"{self.since.astimezone(local):%Y-%m-%d %H:%M}".removesuffix(" 00:00") if self.since else ""

    @property
    def highs(self) -> tuple[float, ...]:
        return tuple(inf if limit is None else limit for limit in (self.watch, self.warning, self.critical))

    @property
    def lows(self) -> tuple[float, ...]:
        lows = (self.watch_low, self.warning_low, self.critical_low)
        if lows == (None, None, None) and self.quantity not in ("value", "estimate", "total"):
            return tuple(-high for high in self.highs)
        return tuple(-inf if limit is None else limit for limit in lows)

    @cached_property
    def both_ways(self) -> "AlarmRule":
        """As it holds on a signed channel. A limit at or below zero has no mirror image."""
        if self.quantity == "total" or max(self.lows) > -inf or min(self.highs) <= 0:
            return self
        lows = {
            f"{level}_low": -high for level, high in zip(LEVELS[1:], self.highs, strict=True) if high < inf
        }
        return AlarmRule.model_validate({key: getattr(self, key) for key in self.model_fields_set} | lows)

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.name in BUILT_IN or "/" in self.name:
            raise ValueError(f"an alarm's name cannot be {', '.join(BUILT_IN)}, or hold a slash")
        if self.quantity == "total" and not self.over:
            raise ValueError('a total needs its window, such as over = "24h"')
        if self.over and self.quantity not in ("rate", "total"):
            raise ValueError(f"over is for a rate or a total, and this rule's quantity is {self.quantity}")
        in_order = [limit for limit in (*reversed(self.lows), *self.highs) if abs(limit) != inf]
        if not in_order:
            raise ValueError("set at least one limit: watch, warning or critical, or one of them with _low")
        if any(lower >= upper for lower, upper in pairwise(in_order)):
            raise ValueError(
                "limits must rise from critical_low through watch_low and watch to critical;"
                " a limit on falling values goes in watch_low, warning_low or critical_low"
            )
        return self
