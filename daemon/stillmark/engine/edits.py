"""What people have decided about a channel's record, and the stage that applies it to the raw readings."""

from dataclasses import dataclass

from stillmark.arrays import Floats
from stillmark.engine.stage import Run, Stage


@dataclass(frozen=True, slots=True)
class Span:
    """Both ends are included."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Baseline:
    """From `start` on, displacement counts from the estimate at that time, unless a field says otherwise."""

    start: int
    value: float | None = None
    reading: float | None = None
    """If set, `value` was the estimate of this reading at `start`, and holds for as long as the reading does.
    Readings that turn up later then leave it alone, while a corrected calibration still carries it along."""
    period: int | None = None
    """It counts from the mean of the readings in this length of time."""
    afresh: bool = False
    """It counts from the first sound reading, as at the start of the record."""

    @property
    def is_stated(self) -> bool:
        return self.value is not None and self.reading is None


@dataclass(frozen=True, slots=True)
class Edits:
    baselines: tuple[Baseline, ...] = ()
    maintenance: tuple[Span, ...] = ()
    """Spans of work, and jumps that were no movement, each from its onset to its confirmation."""
    excluded: tuple[Span, ...] = ()
    corrections: tuple[tuple[int, float], ...] = ()
    """Times, with the raw values that replace those stored. Of two for one time, the later holds."""


class Editing(Stage):
    def __init__(self, edits: Edits) -> None:
        self._edits = edits

    def run(self, states: Floats, run: Run) -> None:
        for time, value in self._edits.corrections:
            run.rows["value"][run.rows["time"] == time] = value
        for span in self._edits.excluded:
            run.keep((run.rows["time"] < span.start) | (run.rows["time"] > span.end))
