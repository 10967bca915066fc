"""The saved state of each channel's checks: one row for all its rules of one name."""

import sqlite3
from collections.abc import Callable, Mapping

import numpy as np

from stillmark.alarms.checks import STATE, at_rest
from stillmark.arrays import Rows, grown
from stillmark.times import BEGINNING


class CheckStates:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        saved = db.execute("SELECT channel, name, rules, state FROM checks").fetchall()
        self._owners: list[tuple[int, str]] = [row[:2] for row in saved]
        self._rules: list[str] = [row[2] for row in saved]
        """The definitions that each row follows. Empty if it follows none."""
        self.table: Rows = np.frombuffer(b"".join(row[3] for row in saved), STATE).copy()
        self.table["unsaved"] = 0
        self.numbers: dict[int, dict[str, int]] = {}
        """By channel and name: the row."""
        for number, (channel, name) in enumerate(self._owners):
            self.numbers.setdefault(channel, {})[name] = number

    def follow(self, channel: int, rules: Mapping[str, str], last: int, level: Callable[[str], int]) -> bool:
        """`rules` are the definitions by name. Where they have changed, the level alone is kept. True if any has."""
        changed = False
        for name in {*self.numbers.get(channel, ()), *rules}:
            number, own = self._number(channel, name), rules.get(name, "")
            if self._rules[number] != own:
                (state,), before = at_rest(1), self.table[number]
                if own:
                    state["level"] = before["level"] if self._rules[number] else level(name)
                    state["misdated_at"] = before["misdated_at"]
                state["exceeded_at"] = last  # a jump's alarm is held until the jump has been found again
                state["unsaved"] = 1
                self.table[number], self._rules[number], changed = state, own, True
            self.table["read_at"][number] = max(self.table["read_at"][number], last)
        return changed

    def hand_over(self, source: int, target: int) -> None:
        """To the channel's new name, unless that has reached a higher level by itself."""
        for name, old in self.numbers.get(source, {}).items():
            new = self._number(target, name)
            if self.table["level"][old] >= self.table["level"][new]:
                self.table[new], self._rules[new] = self.table[old], self._rules[old]
                self.table["unsaved"][new] = 1

    def redate(self, channel: int, time: int) -> None:
        """The readings that were checked have been given other times, and now end at `time`."""
        for number in self.numbers.get(channel, {}).values():
            state = self.table[number]
            for field in ("read_at", "exceeded_at"):
                state[field] = min(state[field], time)
            state["misdated_at"] = time if state["misdated_at"] > BEGINNING else BEGINNING
            state["unsaved"] = 1

    def save(self) -> None:
        unsaved = np.flatnonzero(self.table["unsaved"][: len(self._owners)])
        if len(unsaved):
            data, size = self.table[unsaved].tobytes(), STATE.itemsize
            self._db.executemany(
                "REPLACE INTO checks VALUES (?, ?, ?, ?)",
                (
                    (*self._owners[number], self._rules[number], data[i * size : (i + 1) * size])
                    for i, number in enumerate(unsaved.tolist())
                ),
            )
            self.table["unsaved"][unsaved] = 0

    def _number(self, channel: int, name: str) -> int:
        numbers = self.numbers.setdefault(channel, {})
        if name not in numbers:
            numbers[name] = len(self._owners)
            self._owners.append((channel, name))
            self._rules.append("")
            self.table = grown(self.table, len(self._owners), at_rest(1)[0])
        return numbers[name]
