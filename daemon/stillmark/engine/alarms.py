"""Limits on a channel's quantities: quick to raise, slow to clear, and deaf to one blunder."""

import numpy as np

from stillmark.arrays import Bools, Floats, Ints
from stillmark.compiled import kernel, piece
from stillmark.config.alarms import LEVELS, STUCK, AlarmRule
from stillmark.engine.edits import Span
from stillmark.engine.events import Alarm
from stillmark.engine.records import Flag
from stillmark.engine.stage import Run, Stage
from stillmark.times import SECOND, micros

LEVEL, SEEN, CALM, RAISED_AT, BEYOND = range(5)
"""BEYOND starts three counters: the readings in a row at or past watch, warning and critical."""
SIGNIFICANT = {"rate": 4.0, "acceleration": 2.0}
"""Within this many sigmas of zero, each may be noise alone. An acceleration's sigma is mostly doubt between
models, and grows with it: even a collapse seldom reaches three."""
_WARNING = LEVELS.index("warning")
READINGS_TO_CLEAR = 3
READINGS_TO_TRUST = 3
"""Before its third reading, a channel's estimate cannot be told from a blunder."""


class AlarmStage(Stage):
    name: str

    def level(self, state: Floats) -> str:
        return LEVELS[int(state[LEVEL])]

    def _announce(
        self, run: Run, changes: Ints, values: Floats | None = None, quantity: str | None = None
    ) -> None:
        """`changes` holds each reading's previous and new level; they are equal where nothing changed."""
        for i in np.flatnonzero(changes[:, 0] != changes[:, 1]).tolist():
            previous, level = (LEVELS[index] for index in changes[i])
            value = None if values is None or np.isnan(values[i]) else float(values[i])
            run.events.append(
                Alarm(
                    *run.at(i), name=self.name, level=level, previous=previous, quantity=quantity, value=value
                )
            )


class LimitAlarm(AlarmStage):
    initial = np.zeros(BEYOND + 3)

    def __init__(self, rule: AlarmRule) -> None:
        self.name, self._rule = rule.name, rule
        self._limits = _limits_of(rule)
        # However noisy the channel, an alarm must be able to clear between a low and a high limit.
        self._widest_margin = (min(rule.highs) - max(rule.lows)) / 4

    def run(self, states: Floats, run: Run) -> None:
        rule, changes = self._rule, np.zeros((len(run.rows), 2), np.int64)
        quantity = np.ascontiguousarray(run.rows[rule.quantity])
        margins, needed = self._defaults(run, quantity)
        if rule.hysteresis is not None:
            margins[:] = rule.hysteresis
        if rule.persistence is not None:
            needed = np.where(np.isinf(needed), needed, rule.persistence)
        first, to_clear = 1 if rule.persistence else READINGS_TO_TRUST, rule.persistence or READINGS_TO_CLEAR
        _watch_limits(states, run.slots, quantity, margins, needed, first, to_clear, self._limits, changes)
        self._announce(run, changes, quantity, quantity=rule.quantity)

    def _defaults(self, run: Run, quantity: Floats) -> tuple[Floats, Floats]:
        """For each reading: the hysteresis, and how many readings in a row must be past a limit to raise."""
        rows, kind = run.rows, self._rule.quantity
        if kind == "value":
            margins, needed = 3 * rows["noise"], np.full(len(rows), 3.0)
        elif kind in SIGNIFICANT:
            sigma = rows[f"{kind}_sigma"]
            margins = np.fmax(3 * sigma, 0.25 * np.abs(quantity))
            needed = np.where(np.abs(quantity) >= SIGNIFICANT[kind] * sigma, 2.0, np.inf)
        else:
            margins = np.fmax(1.5 * rows["noise"], 3 * rows["sigma"])
            needed = np.where(rows["flags"] & Flag.BLUNDER, 3.0, 1.0)
        return np.where(np.isnan(margins), 0.0, np.minimum(margins, self._widest_margin)), needed


class JumpAlarm(AlarmStage):
    """A jump is a moment, so its alarm is held for a while."""

    initial = np.zeros(BEYOND)

    def __init__(self, rule: AlarmRule, maintenance: tuple[Span, ...]) -> None:
        self.name, self._hold, self._maintenance = rule.name, micros(rule.hold), maintenance
        self._limits = _limits_of(rule)

    def run(self, states: Floats, run: Run) -> None:
        times, sizes = np.ascontiguousarray(run.rows["time"]), np.full(len(run.rows), np.nan)
        for i, jump in run.jumps():
            # The step lies between the onset and the reading before it, and is confirmed some readings later.
            earliest = jump.onset - np.nan_to_num(run.rows["interval"][i]) * SECOND
            if not any(span.start <= jump.time and earliest < span.end for span in self._maintenance):
                sizes[i] = jump.size
        changes = np.zeros((len(times), 2), np.int64)
        _watch_jumps(states, run.slots, times, sizes, self._hold, self._limits, changes)
        self._announce(run, changes, sizes, quantity="jump")


class StuckAlarm(AlarmStage):
    name, initial = STUCK, np.zeros(1)

    def run(self, states: Floats, run: Run) -> None:
        changes = np.zeros((len(run.rows), 2), np.int64)
        _watch_flag(states, run.slots, run.rows["flags"] & Flag.STUCK != 0, changes)
        self._announce(run, changes)


def _limits_of(rule: AlarmRule) -> Floats:
    """Lows and highs, a hair inward: the estimate of readings right at a limit may be a rounding error short."""
    limits = np.array([rule.lows, rule.highs])
    return limits * (1 + 1e-12 * np.sign(limits) * [[1], [-1]])


@piece
def _level_of(quantity: float, limits: Floats, margin: float) -> int:
    """The highest level whose limit is reached, or is less than the margin away."""
    for level in range(3, 0, -1):
        if quantity - margin <= limits[0, level - 1] or quantity + margin >= limits[1, level - 1]:
            return level
    return 0


@kernel
def _watch_limits(
    states: Floats,
    slots: Ints,
    quantity: Floats,
    margins: Floats,
    needed: Floats,
    first: int,
    to_clear: int,
    limits: Floats,
    changes: Ints,
) -> None:
    for i in range(len(slots)):
        if np.isnan(quantity[i]):
            continue
        state = states[slots[i]]
        state[SEEN] += 1
        level = previous = int(state[LEVEL])
        reached, lingering = _level_of(quantity[i], limits, 0.0), _level_of(quantity[i], limits, margins[i])
        for candidate in range(1, 4):
            in_a_row = state[BEYOND + candidate - 1] + 1 if reached >= candidate else 0.0
            state[BEYOND + candidate - 1] = in_a_row
            is_set = limits[0, candidate - 1] > -np.inf or limits[1, candidate - 1] < np.inf
            if is_set and candidate > level and in_a_row >= needed[i] and state[SEEN] >= first:
                level = candidate
        state[CALM] = state[CALM] + 1 if lingering < level else 0
        if state[CALM] >= to_clear:
            level, state[CALM] = lingering, 0
        state[LEVEL], changes[i, 0], changes[i, 1] = level, previous, level


@kernel
def _watch_jumps(
    states: Floats, slots: Ints, times: Ints, sizes: Floats, hold: int, limits: Floats, changes: Ints
) -> None:
    for i in range(len(slots)):
        state, reached = states[slots[i]], _level_of(sizes[i], limits, 0.0)
        changes[i, 0] = state[LEVEL]
        if times[i] - state[RAISED_AT] >= hold:
            state[LEVEL] = 0
        if reached:
            state[LEVEL], state[RAISED_AT] = max(state[LEVEL], reached), times[i]
        changes[i, 1] = state[LEVEL]


@kernel
def _watch_flag(states: Floats, slots: Ints, raised: Bools, changes: Ints) -> None:
    for i in range(len(slots)):
        changes[i, 0] = states[slots[i], LEVEL]
        states[slots[i], LEVEL] = changes[i, 1] = _WARNING if raised[i] else 0
