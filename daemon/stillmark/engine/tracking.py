"""The stage that turns readings into estimates, and reports jumps."""

from stillmark.arrays import Floats
from stillmark.config.tracking import TrackingSettings
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.tracker.model import Model
from stillmark.estimation.tracker.results import COLUMNS


class Tracking(Stage):
    """Reads `time`, `value` and the stated sigma, and nothing else: a caller may pass a corrected value."""

    def __init__(self, settings: TrackingSettings) -> None:
        self._model = Model(settings.readings_per_false_jump, settings.periods, settings.weight_function)
        self.initial = self._model.initial

    def run(self, states: Floats, run: Run) -> None:
        rows = run.rows
        numbers, flags, findings = self._model.advance(
            states, run.slots, rows["time"], rows["value"], run.stated_sigma
        )
        for name, column in zip(COLUMNS, numbers.T, strict=True):
            rows[name] = column
        rows["flags"] |= flags
        for finding in findings:
            run.emit(finding.index, finding.kind, finding.key, **finding.record())
