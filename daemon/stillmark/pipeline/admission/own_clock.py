"""The daemon's own clock, which can be as wrong as a station's."""

from stillmark.alarms.clock import TOLERANCE
from stillmark.store.memory import Memory
from stillmark.times import BEGINNING, DAY, SECOND

LONGEST_DOWNTIME = 100 * DAY


class OwnClock:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._steady: float | None = None
        self.now: int = memory.get("clock", BEGINNING)
        self.furthest: int = memory.get("furthest clock", self.now)
        """What it would show if it had never been set back."""
        self.running: int | None = None
        """How long the daemon has run, whatever the clock has done."""

    def follow(self, now: int, steady: float | None) -> int:
        """Returns by how much it has leapt. `steady` is in seconds, on a clock that is never set.

        While the daemon was down, a leap looks like the passing of time, so at the start both count.
        """
        moved = now - self.now if self.now > BEGINNING else 0
        if self.running is None:
            downtime = moved if 0 <= moved < LONGEST_DOWNTIME else TOLERANCE  # it is saved only so often
            leap, passed = moved, downtime if now < self.furthest else 0
        elif steady is None or self._steady is None:
            leap, passed = 0, max(moved, 0)
        else:
            passed = round((steady - self._steady) * SECOND)
            leap = moved - passed
        self.running = 0 if self.running is None else self.running + passed
        self.now, self._steady, self.furthest = now, steady, max(self.furthest + passed, now)
        if abs(now - self._memory.get("clock", BEGINNING)) > TOLERANCE:
            self._memory["clock"], self._memory["furthest clock"] = now, self.furthest
        return leap
