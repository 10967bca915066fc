"""A quantity against its limits, as an engineer says it: −11 mm, 72% of critical."""

from collections.abc import Iterable
from math import floor, isfinite
from typing import Any, NamedTuple

from stillmark.config.alarms import LEVELS, AlarmRule
from stillmark.digits import decimal_places, telling, unit_of
from stillmark.presentation import wording

ABSOLUTE = ("value", "estimate")
"""The quantities whose zero means nothing, so that a share of their limit would mean nothing either."""
_COLUMNS = {
    "displacement": "displacement",
    "residual": "displacement",
    "rate": "rate",
    "acceleration": "rate",
    "value": "estimate",
    "estimate": "estimate",
    "total": "estimate",
}


class Gauge(NamedTuple):
    level: str
    """The worst whose limit the value has reached."""
    text: str
    share: float | None
    """Of the last limit on the value's side."""
    excess: float
    """Beyond the limit that is named; negative within it."""


class Limit(NamedTuple):
    level: str
    value: float
    high: bool

    def excess(self, value: float) -> float:
        return value - self.value if self.high else self.value - value


def limits_of(rule: AlarmRule) -> list[Limit]:
    return [
        Limit(level, value, high)
        for high, values in ((True, rule.highs), (False, rule.lows))
        for level, value in zip(LEVELS[1:], values, strict=True)
        if isfinite(value)
    ]


def worded_limits(rules: Iterable[AlarmRule], unit: str) -> list[dict[str, Any]]:
    def text(limit: Limit, rule: AlarmRule) -> str:
        figure = wording.as_precise_as(limit.value, None, unit_of(rule.quantity, unit))
        return f"{'≥' if limit.high else '≤'} {figure}{_window(rule)}"

    return [
        {"name": rule.name, "quantity": rule.quantity, "text": text(limit, rule), **limit._asdict()}
        for rule in rules
        for limit in limits_of(rule)
    ]


def brief(value: float | None, sigma: float | None, unit: str) -> str:
    """A movement or its rate: signed, in three digits at most, and in millimetres where metres would hide it.

    >>> brief(-0.011234, 0.00015, "m"), brief(0.0042, 0.0013, "mm/day"), brief(3.0, 19.0, "kPa/day")
    ('−11.2 mm', '+0.004 mm/day', '+3 kPa/day')
    """
    if value is None or not isfinite(value):
        return ""
    sigma = telling(sigma, value)
    if unit.partition("/day")[0] == "m" and abs(value) < 1 and not sigma > 0.01:
        value, sigma, unit = 1000 * value, 1000 * sigma, f"m{unit}"
    places = decimal_places(value or 100, 3)
    places = max(0, min(places, decimal_places(sigma, 1) if isfinite(sigma) else places))
    if places > 9 or abs(value) >= 1e12:
        return wording.amount(value, unit, signed=True)
    digits = f"{value:+.{places}f}"
    return f"{digits.replace('-', '−') if float(digits) else digits[1:]} {unit}".rstrip()


def against(rule: AlarmRule, value: float, unit: str, sigma: float | None = None) -> Gauge:
    limits = limits_of(rule)
    passed = [limit for limit in limits if limit.excess(value) >= 0]
    nearest = passed[-1] if passed else max(limits, key=lambda limit: limit.excess(value))
    level = nearest.level if passed else "normal"
    last = [limit for limit in limits if limit.high == nearest.high][-1]
    if rule.quantity in ABSOLUTE or last.excess(0) >= 0:
        gap = brief(abs(value - nearest.value), sigma, unit_of(rule.quantity, unit)).removeprefix("+")
        return Gauge(
            level,
            f"{gap} {'above' if value >= nearest.value else 'below'} {nearest.level}",
            None,
            nearest.excess(value),
        )
    share = max(value / last.value, 0)
    # Rounded down, so that 100% is said only of a limit that has been reached.
    return Gauge(level, f"{floor(100 * share + 1e-9):,}% of {last.level}", share, last.excess(value))


def worst(gauges: Iterable[Gauge]) -> Gauge | None:
    return max(
        gauges, key=lambda gauge: (LEVELS.index(gauge.level), gauge.share or 0, gauge.excess), default=None
    )


def columns(latest: wording.Record, standing: Iterable[tuple[AlarmRule, float]], unit: str) -> dict[str, Any]:
    """An estimate's displacement, rate and self, each with the gauge of the rule that it is nearest to breaking.

    `standing` gives each rule with the value that it now tests.
    """
    sigma = telling(latest["sigma"], latest["estimate"])
    figures = {
        "displacement": brief(latest["displacement"], sigma, unit),
        "rate": brief(latest["rate"], latest["rate_sigma"], unit_of("rate", unit)) * isfinite(sigma),
        "estimate": wording.as_precise_as(latest["estimate"], 10 * sigma, unit),
    }
    found: dict[str, list[Gauge]] = {column: [] for column in figures}
    for rule, value in standing:
        if isfinite(value) and (column := _COLUMNS.get(rule.quantity)):
            gauge = against(rule, value, unit, sigma)
            if rule.over or rule.quantity not in (column, "value"):
                own = brief(value, None, unit_of(rule.quantity, unit))
                gauge = gauge._replace(text=f"{own}{_window(rule) or f' {rule.quantity}'}, {gauge.text}")
            found[column].append(gauge)
            if rule.quantity in ("estimate", "displacement"):
                # The filter may doubt a reading that is past a limit, but must not hide it.
                alone = against(rule, value + latest["value"] - latest["estimate"], unit, sigma)
                if LEVELS.index(alone.level) > LEVELS.index(gauge.level):
                    found[column].append(alone._replace(text=f"last reading {alone.text}"))
    return {
        column: {"figure": figure} | (nearest._asdict() if (nearest := worst(found[column])) else {})
        for column, figure in figures.items()
    }


def _window(rule: AlarmRule) -> str:
    return f" over {wording.duration(rule.over.total_seconds())}" if rule.over else ""
