"""What a chart shows beside its curves: limits, jumps, people's edits and the forecast."""

from heapq import nlargest
from typing import Any

from stillmark.config.alarms import AlarmRule
from stillmark.engine.events import Jump
from stillmark.engine.profile import Recipe
from stillmark.pipeline.actions import EDITS, Actions
from stillmark.presentation import wording
from stillmark.store.store import Store

MOST_JUMPS = 100
"""On one chart. The largest are marked; the others still show in the curves."""


def further_curves(name: str, recipe: Recipe, rules: list[AlarmRule], actions: Actions) -> tuple[str, ...]:
    """The quantities that say something of this channel which its estimate and its rate do not."""
    fields = {rule.quantity for rule in rules} & {"displacement", "acceleration", "residual"}
    edited = actions.in_force(name, "baseline") or actions.in_force(name, "maintenance")
    wanted = {
        "displacement": edited or recipe.settings.baseline is not None,
        "effect": recipe.settings.has_covariates,
        "drift": recipe.settings.has_covariates,
        "residual": recipe.settings.freeze_at,
        "acceleration": False,
        "lower": recipe.settings.error_bound,
        "upper": recipe.settings.error_bound,
    }
    return tuple(field for field, reason in wanted.items() if reason or field in fields)


def marks(
    store: Store, actions: Actions, name: str, rules: list[AlarmRule], unit: str, start: int, end: int
) -> dict[str, Any]:
    """Times are in milliseconds."""
    edits = [action for kind in EDITS for action in actions.in_force(name, kind)]
    # A jump is decided after its onset, and perhaps after the end of the chart.
    jumps = [e for e in store.events.standing(name, Jump, start) if start <= e.onset <= end]
    return {
        "unit": unit,
        "limits": [limit for rule in rules for limit in wording.limits(rule, unit)],
        "jumps": [
            {
                "t": jump.onset / 1000,
                "label": wording.amount(jump.size, unit, signed=True),
            }
            for jump in nlargest(MOST_JUMPS, jumps, key=lambda jump: abs(jump.size))
        ],
        "edits": [
            {"kind": edit.kind, "start": edit.span.start / 1000, "end": last / 1000}
            for edit in edits
            if (last := edit.end or edit.span.start) >= start and edit.span.start <= end
        ],
    }
