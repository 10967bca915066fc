"""Is the trigger plan sound? What a replay can tell of each rule, and of what each channel is able to show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from stillmark.alarms import windows
from stillmark.alarms.rules import why_it_cannot_raise
from stillmark.arrays import Rows
from stillmark.config.alarms import LEVELS, AlarmRule
from stillmark.config.sources import zone
from stillmark.engine.events import Alarm
from stillmark.engine.profile import Recipe
from stillmark.engine.sensitivity import ROWS_NEEDED, sensitivity
from stillmark.estimation.statistics import robust_sigma
from stillmark.formats.writing import write_csv
from stillmark.pipeline.results import Results
from stillmark.times import END, SECOND, micros

SENSITIVITY = "sensitivity.csv"
SIGMAS = 3.0
"""A still channel's scatter is this many sigmas of its noise, beyond the reach of its cycles."""


class Rule(NamedTuple):
    """The rules that share these are counted together, whichever channels they match."""

    name: str
    quantity: str
    since: str


class TightLimit(NamedTuple):
    channel: str
    name: str
    level: str
    limit: float
    scatter: float


class ChannelSensitivity(NamedTuple):
    channel: str
    unit: str
    noise: float
    within_hours: float
    """A day, or three readings if that is longer."""
    smallest_step: float
    slowest_creep_a_day: float


@dataclass
class Soundness:
    channels: Counter[Rule] = field(default_factory=Counter)
    raises: Counter[tuple[Rule, str]] = field(default_factory=Counter)
    """By the level reached."""
    tight: list[TightLimit] = field(default_factory=list)
    sensitivities: list[ChannelSensitivity] = field(default_factory=list)

    def add(self, other: "Soundness") -> None:
        self.channels.update(other.channels)
        self.raises.update(other.raises)
        self.tight += other.tight
        self.sensitivities += other.sensitivities

    def write(self, folder: Path) -> None:
        schema = dict(zip(ChannelSensitivity._fields, (str, str, *[float] * 4), strict=True))
        table = pl.DataFrame(self.sensitivities, schema, orient="row").fill_nan(None)
        with (folder / SENSITIVITY).open("wb") as file:
            write_csv([table.with_columns(pl.col(pl.Float64).round_sig_figs(3))], file)


def assess(results: Results) -> Soundness:
    found, store, plan = Soundness(), results.store, results.plan
    local = zone(plan.site.timezone)
    for channel in results.channels() if plan.site.alarms else ():
        name, recipe = store.channels.names[channel], results.recipe(channel)
        rules = [term.rule for term in plan.terms(name) if not why_it_cannot_raise(term.rule, recipe)]
        rows = store.estimates.read_back(channel, END, ROWS_NEEDED) if rules or recipe.tracked else None
        found.channels.update(_counted_as(rule, local) for rule in rules)
        if rows is not None:
            found.tight += (tight for rule in rules for tight in _tight_limits(name, rule, rows, recipe))
        if rows is not None and recipe.tracked:
            within, step, creep = sensitivity(recipe.settings, rows)
            noise, hours = float(rows["noise"][-1]), within / SECOND / 3600
            found.sensitivities.append(
                ChannelSensitivity(name, results.unit(channel), noise, hours, step, creep)
            )
    for event in results.announced() if plan.site.alarms else ():
        if isinstance(event, Alarm) and LEVELS.index(event.level) > LEVELS.index(event.previous):
            member = event.members[0] if event.members else event.channel
            for rule in plan.rules(member, event.time):
                found.raises[_counted_as(rule, local), event.level] += rule.name == event.name
    return found


def _counted_as(rule: AlarmRule, local: tzinfo) -> Rule:
    return Rule(rule.name, rule.measure, rule.start_in(local))


def _tight_limits(channel: str, rule: AlarmRule, rows: Rows, recipe: Recipe) -> Iterator[TightLimit]:
    """The highest level that the channel's own scatter reaches."""
    centre = float(np.median(rows["estimate"])) if rule.quantity in ("value", "estimate") else 0.0
    reach = SIGMAS * _sigma(rule, rows) + _reach_of_cycles(rule, rows, recipe)
    for level, low, high in reversed(list(zip(LEVELS[1:], rule.lows, rule.highs, strict=True))):
        limit = min(high, low, key=lambda limit: abs(limit - centre))
        if abs(limit - centre) < reach:
            yield TightLimit(channel, rule.name, level, limit, reach)
            return


def _sigma(rule: AlarmRule, rows: Rows) -> float:
    """Of the rule's quantity, while the ground is still."""
    if rule.quantity == "total":
        return nan
    if rule.over:
        readings = windows.Window(micros(rule.over), lambda start, end: rows[:0]).take(rows)
        changes = windows.changes(rows, readings, micros(rule.over))
        changes = changes["value"][rows["time"] >= rows["time"][0] + micros(rule.over)]
        return float(robust_sigma(changes)) if len(changes) else nan
    later = rows[len(rows) // 2 :]
    if rule.quantity in ("rate", "acceleration"):
        return float(np.median(later[f"{rule.quantity}_sigma"]))
    return float(np.median(later["noise"]))


def _reach_of_cycles(rule: AlarmRule, rows: Rows, recipe: Recipe) -> float:
    """Their amplitude; or twice that from a baseline of one reading, which may lie at a peak."""
    if rule.quantity not in ("value", "estimate", "displacement"):
        return 0.0
    low, high = np.percentile(np.nan_to_num(rows["cycle"][len(rows) // 2 :]), [1, 99])
    from_one_reading = rule.quantity == "displacement" and not recipe.settings.baseline_over
    return float(high - low) / (1 if from_one_reading else 2)
