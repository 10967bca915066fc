"""The stage that turns readings into estimates, and reports jumps."""

from collections.abc import Callable

import numpy as np

from stillmark.arrays import Floats
from stillmark.config.tracking import TrackingSettings
from stillmark.engine.events import KINDS, Event, Stuck
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.tracker.results import COLUMNS
from stillmark.estimation.tracker.runner import Runner

_CHANGES: dict[str, Callable[..., Event]] = dict(KINDS)


class Tracking(Stage):
    """Reads `time`, `value` and the stated sigma, and nothing else: a caller may pass a corrected value."""

    def __init__(self, settings: TrackingSettings) -> None:
        self._runner = Runner(settings.readings_per_false_jump, settings.periods, settings.weight_function)
        self.initial, self._reports = self._runner.initial, settings.report_changes

    def run(self, states: Floats, run: Run) -> None:
        rows = run.rows
        numbers, flags, findings = self._runner.advance(
            states, run.slots, rows["time"], rows["value"], run.stated_sigma
        )
        for name, column in zip(COLUMNS, numbers, strict=True):
            rows[name] = column
        rows["flags"] |= flags.astype(np.uint32)
        for row, kind, onset, fields in findings:
            if self._reports or kind == Stuck.kind:
                run.events.append(_CHANGES[kind](*run.at(row), onset=onset, **fields))
