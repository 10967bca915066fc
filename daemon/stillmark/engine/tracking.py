"""The stage that turns readings into estimates, and reports jumps."""

from collections.abc import Callable, Sequence

import numpy as np

from stillmark.arrays import Floats
from stillmark.config.tracking import TrackingSettings
from stillmark.engine.edits import Span
from stillmark.engine.events import KINDS, Event, Stuck
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.tracker.results import ALL_COLUMNS
from stillmark.estimation.tracker.runner import Runner

_CHANGES: dict[str, Callable[..., Event]] = dict(KINDS)


class Tracking(Stage):
    """Reads `time`, `value` and the stated sigma, and nothing else: a caller may pass a corrected value."""

    def __init__(self, settings: TrackingSettings, maintenance: Sequence[Span] = ()) -> None:
        self._runner = Runner(
            readings_per_false_jump=settings.readings_per_false_jump,
            periods=settings.periods,
            weights=settings.weight_function,
            smallest_jump=settings.smallest_jump,
            stuck_after=settings.stuck_after,
        )
        self.initial, self._reports = self._runner.initial, settings.report_changes
        spans = sorted((span.start, span.end) for span in maintenance)
        self._starts = np.array([start for start, _ in spans], np.int64)
        self._ends = np.fmax.accumulate([np.nan, *(end for _, end in spans)])

    def run(self, states: Floats, run: Run) -> None:
        rows = run.rows
        serviced = self._ends[np.searchsorted(self._starts, rows["time"], side="right")]
        numbers, flags, findings = self._runner.advance(
            states, run.slots, rows["time"], rows["value"], run.stated_sigma, serviced
        )
        for name, column in zip(ALL_COLUMNS, numbers, strict=True):
            rows[name] = column
        rows["flags"] |= flags.astype(np.uint32)
        for row, kind, onset, fields in findings:
            if self._reports or kind == Stuck.kind:
                run.events.append(_CHANGES[kind](*run.at(row), onset=onset, **fields))
