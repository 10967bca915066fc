"""The checks of every channel: their table, and the rows that each must see."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import isnan
from typing import NamedTuple

import numpy as np

from stillmark.alarms import windows
from stillmark.alarms.check_states import CheckStates
from stillmark.alarms.checks import (
    CHECK,
    DISPLACEMENT,
    ESTIMATED,
    EXCEEDANCE,
    JUMP,
    READINGS_TO_CLEAR,
    READINGS_TO_WARM_UP,
    at_rest,
    run_checks,
)
from stillmark.alarms.rules import Term, as_checks, is_windowed
from stillmark.alarms.windows import Window
from stillmark.arrays import Ints, Rows, grown, runs
from stillmark.config.alarms import LEVELS, AlarmRule
from stillmark.engine.events import Jump
from stillmark.engine.profile import Recipe
from stillmark.flags import Flag
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END, SECOND, micros

CONTEXT = 8
"""Readings around a time that tell the level there, beyond a rule's persistence."""


class Finding(NamedTuple):
    channel: int
    time: int
    rule: AlarmRule
    level: int
    previous: int
    """EXCEEDANCE if one reading is past the level, and the alarm has not followed."""
    value: float | None
    next_due_in: float | None = None
    cause: str | None = None


class _Watched(NamedTuple):
    terms: tuple[Term, ...]
    """The windowed ones last."""
    recipe: Recipe
    first: int
    """Their first row in the table of checks."""
    states: dict[str, int]


class Limits:
    def __init__(self, store: Store, recent: Callable[[int, int, int], Rows]) -> None:
        """`recent` gives a channel's rows from one time to another, with a few before them."""
        self._store, self._recent = store, recent
        self._watched: dict[int, _Watched] = {}
        self._checks: Rows = np.empty(0, CHECK)
        self._terms: list[Term] = []
        self._spans: Ints = np.zeros((0, 3), np.int64)
        """By channel: where its checks start, where the windowed ones start, and where they stop."""
        self._windows: dict[int, Window] = {}
        self.states = CheckStates(store.db)

    def forget_rules(self) -> None:
        self._watched, self._terms, self._spans[:] = {}, [], 0

    def watch(
        self, channel: int, terms: Sequence[Term], recipe: Recipe, last: int, level: Callable[[str], int]
    ) -> bool:
        """True if its rules have changed. Its readings are checked up to `last`, and `level` gives each alarm's."""
        self._spans = grown(self._spans, channel + 1, 0)
        if not terms and channel not in self.states.numbers:
            return False
        terms = tuple(sorted(terms, key=lambda term: is_windowed(term.rule)))
        rules: dict[str, str] = {}
        for rule, _, _ in terms:
            rules[rule.name] = rules.get(rule.name, "") + rule.definition
        changed = self.states.follow(channel, rules, last, level)
        states = {name: self.states.numbers[channel][name] for name in rules}
        before = self._watched.get(channel)
        first = before.first if before and len(before.terms) >= len(terms) else len(self._terms)
        stop = first + len(terms)
        self._checks = grown(self._checks, stop, np.zeros((), CHECK))
        self._checks[first:stop] = as_checks(terms, [states[term.rule.name] for term in terms], recipe)
        self._terms[first:stop] = terms
        self._spans[channel] = first, stop - sum(is_windowed(term.rule) for term in terms), stop
        self._watched[channel] = _Watched(terms, recipe, first, states)
        self._windows.pop(channel, None)
        return changed

    def has_rules(self, channel: int) -> bool:
        return channel in self._watched and bool(self._watched[channel].terms)

    def standing(self, channel: int, time: int) -> Iterator[tuple[AlarmRule, np.void]]:
        """The rules in force, each with its state."""
        if watched := self._watched.get(channel):
            for term in watched.terms:
                if term.holds_at(time):
                    yield term.rule, self.states.table[watched.states[term.rule.name]]

    def check(self, rows: Rows, source: int, jumps: Sequence[Jump]) -> list[Finding]:
        """The rows are by channel, then time."""
        if not self._terms:
            return []
        first, windowed, stop = self._spans[rows["channel"]].T.copy()
        found = self._findings(
            rows, run_checks(rows, first, windowed, self._checks, self.states.table, source)
        )
        these = np.flatnonzero(windowed < stop)
        for channel, start, end in runs(rows["channel"][these]):
            own = rows[these[start] : these[end - 1] + 1]
            if channel not in self._windows:
                self._windows[channel] = self._new_window(channel)
            window = self._windows[channel]
            found += self._check_windowed(own, window, self._checks, self.states.table, source, jumps=jumps)
        return found

    def redate(self, channel: int, time: int) -> None:
        """The readings that were checked have been given other times, and now end at `time`."""
        self._windows.pop(channel, None)
        self.states.redate(channel, time)

    def context_after(self, channel: int, end: int) -> int:
        """The time of the last reading that helps to tell the level at `end`."""
        sources = self._store.readings, self._store.derived
        later = [source.read(channel, end + 1, limit=self._context(channel))["time"] for source in sources]
        return int(np.concatenate(later).max(initial=end))

    def try_out(self, channel: int, start: int, end: int) -> tuple[list[Finding], dict[str, np.void]]:
        """What the stored estimates around a span show by themselves: findings, and each rule's state after them."""
        if not self.has_rules(channel):
            return [], {}
        estimates, context = self._store.estimates, self._context(channel)
        table, states = self._fresh_checks(channel)
        start -= int(table["hold"][table["quantity"] == JUMP].max(initial=0))
        before = estimates.read_back(channel, start - 1, context)
        after = estimates.read(channel, end + 1, limit=context)
        rows = np.concatenate([before, estimates.read(channel, start, end), after])
        states["seen"] = READINGS_TO_WARM_UP * (len(before) == context)
        found = self._try(channel, rows, table, states)
        return found, dict(zip(self._watched[channel].states, states, strict=True))

    def settle(self, channel: int, cause: str | None, zeroed: int) -> Iterator[Finding]:
        """Judge the latest readings again, once they or the rules have changed. Only a `cause` lets a level drop.

        `zeroed` is when the displacement's baseline began.
        """
        last = int(self._store.estimates.latest["time"][channel])
        self._windows.pop(channel, None)
        tried = self.try_out(channel, last, last)[1]
        standing = list(self.standing(channel, last))
        matters = cause and any(state["level"] or tried[rule.name]["level"] for rule, state in standing)
        held = self._still_held(channel, zeroed, cause) if matters else {}
        for rule, state in standing:
            fresh, previous = tried[rule.name], int(state["level"])
            # A jump lies further back than the last few readings.
            holds = fresh["holds"] if rule.quantity == "jump" else held.get(rule.name, fresh["holds"])
            # Misdated readings are the latest, and are not among the estimates.
            kept = min(previous, holds) if cause and state["misdated_at"] == BEGINNING else previous
            # Nor are provisional ones, whose count goes on.
            counted = ("reached", "readings_past") if state["read_at"] <= last else ()
            for field in (*counted, "filtered_past", "seen", "past", "value"):
                state[field] = fresh[field]
            if rule.quantity == "jump":
                state["exceeded_at"] = fresh["exceeded_at"]
            state["level"] = level = int(max(min(fresh["level"], holds), kept))
            state["read_at"], state["calm"] = max(state["read_at"], last), state["calm"] * (level == previous)
            state["busy"], state["unsaved"] = 1, 1
            yield Finding(channel, last, rule, level, previous, _known(fresh["value"]), cause=cause)

    def _still_held(self, channel: int, zeroed: int, cause: str | None) -> dict[str, int]:
        """By rule: the highest level that any of the readings which it takes to clear still holds."""
        table, states = self._fresh_checks(channel)
        rows = self._store.estimates.read_back(channel, END, self._context(channel))
        if len(rows):
            counts = np.where(table["persistence"], table["persistence"], READINGS_TO_CLEAR)
            first = rows["time"][-np.minimum(counts, len(rows))]
            first = np.where(table["quantity"] == DISPLACEMENT, np.maximum(first, zeroed), first)
            table["since"] = np.maximum(table["since"], first)
        if cause == "limits_changed":
            table["hysteresis"] = 0.0
        # Above every level and never cleared, each state finds all its readings calm, and keeps their highest.
        states["level"], table["persistence"] = len(LEVELS), END
        self._try(channel, rows, table, states)
        return dict(zip(self._watched[channel].states, states["holds"].tolist(), strict=True))

    def _fresh_checks(self, channel: int) -> tuple[Rows, Rows]:
        """A copy of the channel's checks, with states of their own."""
        watched = self._watched[channel]
        table, names = self._checks[watched.first :][: len(watched.terms)].copy(), list(watched.states)
        table["state"] = [names.index(term.rule.name) for term in watched.terms]
        return table, at_rest(len(names))

    def _try(self, channel: int, rows: Rows, table: Rows, states: Rows) -> list[Finding]:
        if not len(rows):
            return []
        (base, windowed, _), first = self._spans[channel], np.zeros(len(rows), np.int64)
        found = run_checks(rows, first, first + windowed - base, table, states, ESTIMATED)
        return self._findings(rows, found, base) + self._check_windowed(
            rows, self._new_window(channel), table, states, ESTIMATED, base
        )

    def _context(self, channel: int) -> int:
        return CONTEXT + max(term.rule.persistence or 0 for term in self._watched[channel].terms)

    def _new_window(self, channel: int) -> Window:
        longest = max(
            micros(term.rule.over) if term.rule.over else 0 for term in self._watched[channel].terms
        )
        recipe, ids = self._watched[channel].recipe, self._store.channels.ids
        # A point with a calibration of its own is in another unit than its components.
        components = () if recipe.settings.calibrations else recipe.components
        parts = [partial(self._recent, ids[name]) for name in components if name in ids]
        return Window(longest, partial(self._recent, channel), parts)

    def _check_windowed(
        self,
        rows: Rows,
        window: Window,
        table: Rows,
        states: Rows,
        source: int,
        base: int = 0,
        jumps: Sequence[Jump] = (),
    ) -> list[Finding]:
        """One channel's rows. `table` holds the checks from `base` on."""
        channel, found = int(rows["channel"][0]), []
        watched, (_, windowed, stop) = self._watched[channel], self._spans[channel]
        readings = window.take(rows) if any(term.rule.over for term in watched.terms) else rows
        for number in range(windowed, stop):
            if over := (rule := self._terms[number].rule).over:
                measure = windows.totals if rule.quantity == "total" else windows.changes
                measured = measure(rows, readings, micros(over))
            else:
                confirmed = self._jumps(channel, rows) if source == ESTIMATED else jumps
                measured = windows.jump_sizes(rows, confirmed, watched.recipe.edits.maintenance)
            first = np.full(len(rows), number - base)
            found += self._findings(rows, run_checks(measured, first, first + 1, table, states, source), base)
        return found

    def _jumps(self, channel: int, rows: Rows) -> list[Jump]:
        if not (rows["flags"] & Flag.JUMP).any():
            return []
        first, last = rows["time"][[0, -1]].tolist()
        return self._store.events.standing(self._store.channels.names[channel], Jump, first, last)

    def _findings(self, rows: Rows, found: Rows, base: int = 0) -> list[Finding]:
        findings = []
        for index, number, level, previous, value, gap, new_rule in found.tolist():
            channel, time, interval = rows[["channel", "time", "interval"]][index].item()
            finding = Finding(channel, time, self._terms[base + number].rule, level, previous, _known(value))
            if previous == EXCEEDANCE:
                finding = finding._replace(next_due_in=_known(interval) or gap / SECOND or None)
            elif new_rule and level < previous:
                finding = finding._replace(cause="limits_changed")
            findings.append(finding)
        return findings


def _known(number: float) -> float | None:
    return None if isnan(number) else float(number)
