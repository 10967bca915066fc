"""The checks of every channel: their table, their saved states, and the rows that each must see."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import isnan
from typing import NamedTuple

import numpy as np

from stillmark.alarms import checks, windows
from stillmark.alarms.checks import CHECK, ESTIMATED, EXCEEDANCE, STATE, at_rest, run_checks
from stillmark.alarms.rules import Term, as_checks, is_windowed
from stillmark.alarms.windows import Window
from stillmark.arrays import Ints, Rows, grown, runs
from stillmark.config.alarms import AlarmRule
from stillmark.engine.events import Jump
from stillmark.engine.profile import Recipe
from stillmark.engine.records import Flag
from stillmark.store.store import Store
from stillmark.times import BEGINNING, SECOND, micros

CONTEXT = 8
"""Readings around a time that tell the level there, beyond a rule's persistence."""
_STILL_SHOWN: dict[str | None, str] = {"limits_changed": "past", "action": "holds"}
"""An action takes effect at once, and so do new limits, without the hysteresis. Else it takes the usual readings."""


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
        saved = store.db.execute("SELECT channel, name, rules, state FROM checks").fetchall()
        self._owners: list[tuple[int, str]] = [row[:2] for row in saved]
        self._rules: list[str] = [row[2] for row in saved]
        self._states: Rows = np.frombuffer(b"".join(row[3] for row in saved), STATE).copy()
        self._states["unsaved"] = 0
        self._numbers: dict[int, dict[str, int]] = {}
        for number, (channel, name) in enumerate(self._owners):
            self._numbers.setdefault(channel, {})[name] = number

    def forget_rules(self) -> None:
        self._watched, self._terms, self._spans[:] = {}, [], 0

    def watch(
        self, channel: int, terms: Sequence[Term], recipe: Recipe, last: int, level: Callable[[str], int]
    ) -> bool:
        """True if its rules have changed. Its readings are checked up to `last`, and `level` gives each alarm's."""
        self._spans = grown(self._spans, channel + 1, 0)
        if not terms and channel not in self._numbers:
            return False
        terms = tuple(sorted(terms, key=lambda term: is_windowed(term.rule)))
        numbers, changed = self._numbers.setdefault(channel, {}), False
        for name in {*numbers, *(term.rule.name for term in terms)}:
            rules = "".join(term.rule.definition for term in terms if term.rule.name == name)
            if name not in numbers:
                numbers[name] = self._new_state(channel, name)
            if self._rules[number := numbers[name]] != rules:
                (state,) = at_rest(1)
                held = self._states["level"][number] if self._rules[number] else level(name)
                state["level"], state["unsaved"] = held if rules else 0, 1
                state["exceeded_at"] = last  # a jump's alarm is held until `settle` has found the jump
                state["misdated_at"] = self._states["misdated_at"][number] if rules else BEGINNING
                self._states[number], self._rules[number], changed = state, rules, True
        states = {term.rule.name: numbers[term.rule.name] for term in terms}
        for number in states.values():
            self._states["read_at"][number] = max(self._states["read_at"][number], last)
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
                    yield term.rule, self._states[watched.states[term.rule.name]]

    def check(self, rows: Rows, source: int, jumps: Sequence[Jump]) -> list[Finding]:
        """The rows are by channel, then time."""
        if not self._terms:
            return []
        first, windowed, stop = self._spans[rows["channel"]].T.copy()
        found = self._findings(rows, run_checks(rows, first, windowed, self._checks, self._states, source))
        these = np.flatnonzero(windowed < stop)
        for channel, start, end in runs(rows["channel"][these]):
            own = rows[these[start] : these[end - 1] + 1]
            if channel not in self._windows:
                self._windows[channel] = self._new_window(channel)
            window = self._windows[channel]
            found += self._check_windowed(own, window, self._checks, self._states, source, jumps=jumps)
        return found

    def redate(self, channel: int, time: int) -> None:
        """The readings that were checked have been given other times, and now end at `time`."""
        self._windows.pop(channel, None)
        for number in self._numbers.get(channel, {}).values():
            state = self._states[number]
            state["read_at"], state["exceeded_at"] = (
                min(state["read_at"], time),
                min(state["exceeded_at"], time),
            )
            state["misdated_at"], state["unsaved"] = (
                time if state["misdated_at"] > BEGINNING else BEGINNING,
                1,
            )

    def context_after(self, channel: int, end: int) -> int:
        """The time of the last reading that helps to tell the level at `end`."""
        sources = self._store.readings, self._store.derived
        later = [source.read(channel, end + 1, limit=self._context(channel))["time"] for source in sources]
        return int(np.concatenate(later).max(initial=end))

    def try_out(
        self, channel: int, start: int, end: int, *, as_raised: bool = False
    ) -> tuple[list[Finding], dict[str, np.void]]:
        """What the stored estimates around a span show by themselves: findings, and each rule's state after them."""
        watched, estimates = self._watched.get(channel), self._store.estimates
        if not watched or not watched.terms:
            return [], {}
        rules = [term.rule for term in watched.terms]
        context = self._context(channel)
        start -= max(micros(rule.hold) * (rule.quantity == "jump") for rule in rules)
        before = estimates.read_back(channel, start - 1, context)
        after = estimates.read(channel, end + 1, limit=context)
        rows = np.concatenate([before, estimates.read(channel, start, end), after])
        own = self._checks[watched.first : watched.first + len(rules)].copy()
        names = list(watched.states)
        own["state"], states = [names.index(rule.name) for rule in rules], at_rest(len(names))
        states["seen"] = checks.READINGS_TO_TRUST * (len(before) == context)
        states["level"] = self._states["level"][list(watched.states.values())] * as_raised
        found = []
        if len(rows):
            first = np.zeros(len(rows), np.int64)
            plain = first + sum(not is_windowed(rule) for rule in rules)
            found = self._findings(
                rows, run_checks(rows, first, plain, own, states, ESTIMATED), watched.first
            )
            found += self._check_windowed(
                rows, self._new_window(channel), own, states, ESTIMATED, watched.first
            )
        return found, dict(zip(names, states, strict=True))

    def settle(self, channel: int, cause: str | None) -> Iterator[Finding]:
        """Judge the latest readings again, once they or the rules have changed. Only a `cause` lets a level drop."""
        last = int(self._store.estimates.latest["time"][channel])
        self._windows.pop(channel, None)
        tried = self.try_out(channel, last, last, as_raised=cause == "recomputed")[1]
        for rule, state in self.standing(channel, last):
            fresh, previous = tried[rule.name], int(state["level"])
            still = max(fresh[_STILL_SHOWN.get(cause, "level")], fresh["past"])
            if state["misdated_at"] > BEGINNING:
                still = previous  # the latest readings are not among the estimates
            for field in ("reached", "readings_past", "filtered_past", "seen", "past", "holds", "value"):
                state[field] = fresh[field]
            if rule.quantity == "jump":
                state["exceeded_at"] = fresh["exceeded_at"]
            level = int(max(min(fresh["level"], fresh["holds"]), min(previous, still) if cause else previous))
            state["level"], state["busy"], state["unsaved"] = level, 1, 1
            yield Finding(channel, last, rule, level, previous, _known(fresh["value"]), cause=cause)

    def save(self) -> None:
        unsaved = np.flatnonzero(self._states["unsaved"][: len(self._owners)])
        if len(unsaved):
            data, size = self._states[unsaved].tobytes(), STATE.itemsize
            self._store.db.executemany(
                "REPLACE INTO checks VALUES (?, ?, ?, ?)",
                (
                    (*self._owners[number], self._rules[number], data[i * size : (i + 1) * size])
                    for i, number in enumerate(unsaved.tolist())
                ),
            )
            self._states["unsaved"][unsaved] = 0

    def _context(self, channel: int) -> int:
        return CONTEXT + max(term.rule.persistence or 0 for term in self._watched[channel].terms)

    def _new_state(self, channel: int, name: str) -> int:
        self._owners.append((channel, name))
        self._rules.append("")
        self._states = grown(self._states, len(self._owners), at_rest(1)[0])
        return len(self._owners) - 1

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
