"""Which rules hold for a channel and when, and whether they can raise on it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stillmark.alarms import checks
from stillmark.arrays import Rows
from stillmark.config.alarms import AlarmRule
from stillmark.engine.profile import Recipe
from stillmark.times import BEGINNING, END, micros

_QUANTITIES = {
    "value": checks.VALUE,
    "estimate": checks.ESTIMATE,
    "displacement": checks.DISPLACEMENT,
    "residual": checks.RESIDUAL,
    "rate": checks.RATE,
    "acceleration": checks.ACCELERATION,
    "total": checks.TOTAL,
    "jump": checks.JUMP,
}


class Term(NamedTuple):
    """A rule, and the time in which it holds."""

    rule: AlarmRule
    since: int
    until: int

    def holds_at(self, time: int) -> bool:
        return self.since <= time < self.until


def terms_of(rules: Iterable[AlarmRule]) -> tuple[Term, ...]:
    """Of a channel's rules, in the order of the settings. Of two with one name and one date, the later holds."""
    dated: dict[str, dict[int, AlarmRule]] = {}
    for rule in rules:
        dated.setdefault(rule.name, {})[micros(rule.since) if rule.since else BEGINNING] = rule
    return tuple(
        Term(stages[since], since, until)
        for stages in dated.values()
        for since, until in zip(sorted(stages), [*sorted(stages)[1:], END], strict=True)
    )


def is_windowed(rule: AlarmRule) -> bool:
    """It tests a number that no estimate holds."""
    return rule.over is not None or rule.quantity == "jump"


def needs_motion(rule: AlarmRule) -> bool:
    """It tests a number that only a tracker gives."""
    return rule.quantity in ("rate", "acceleration") and not rule.over


def as_checks(terms: Sequence[Term], states: Sequence[int], recipe: Recipe) -> Rows:
    rows = []
    for (rule, since, until), state in zip(terms, states, strict=True):
        # A hair inward: the estimate of readings right at a limit may be a rounding error short.
        limits = [
            [limit * (1 + 1e-12 * inward * (1 if limit > 0 else -1)) for limit in side]
            for side, inward in ((rule.lows, 1), (rule.highs, -1))
        ]
        quantity = checks.CHANGE if rule.over and rule.quantity == "rate" else _QUANTITIES[rule.quantity]
        to_raise = (
            checks.READINGS_TO_RAISE if recipe.tracked or recipe.components else checks.SLOW_READINGS_TO_RAISE
        )
        margin = np.nan if rule.hysteresis is None else rule.hysteresis
        at_once = quantity == checks.TOTAL or needs_motion(rule)
        counts = rule.persistence or 0, micros(rule.hold), 1 if at_once else to_raise
        filtered = recipe.tracked or recipe.output is not None or quantity == checks.CHANGE
        rows.append((state, quantity, since, until, limits, margin, *counts, filtered))
    return np.array(rows, checks.CHECK)


def limit_of(rule: AlarmRule, level: int, value: float | None) -> float | None:
    """The level's limit on the side where the value lies."""
    limits = [limit for limit in (rule.highs[level - 1], rule.lows[level - 1]) if np.isfinite(limit)]
    return min(limits, key=lambda limit: 0 if value is None else abs(limit - value), default=None)


def why_it_cannot_raise(rule: AlarmRule, recipe: Recipe) -> str | None:
    if rule.quantity == "residual" and not recipe.settings.freeze_at:
        return "a residual needs a frozen model: set covariates and freeze_at"
    if rule.quantity == "displacement" and recipe.settings.summed:
        return "readings that are summed, such as rain, have no displacement"
    has_motion = recipe.tracked or bool(recipe.components)
    if (needs_motion(rule) and not has_motion) or (rule.quantity == "jump" and not recipe.tracked):
        return f"a channel that is not tracked has no {rule.quantity}"
    return None
