"""The stages that a channel's readings pass through, and the states of all channels that share them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.config.channels import LABELS, ChannelSettings
from stillmark.engine.angles import Unwrapping
from stillmark.engine.bounds import Bounds
from stillmark.engine.cadence import Cadence
from stillmark.engine.calibration import Calibration
from stillmark.engine.displacement import Displacement
from stillmark.engine.edits import Baseline, Editing, Edits
from stillmark.engine.forecast import Forecasting
from stillmark.engine.maintenance import Maintenance
from stillmark.engine.points import PointMotion
from stillmark.engine.records import blank_estimates
from stillmark.engine.stage import History, Output, Run, Stage, as_floats, signature
from stillmark.engine.tracking import Tracking
from stillmark.flags import Flag
from stillmark.times import BEGINNING, micros


@dataclass(frozen=True)
class Recipe:
    """All that a channel's results depend on, beside the readings."""

    settings: ChannelSettings
    output: Output | None = None
    """Set if a derivation makes the channel's readings."""
    edits: Edits = field(default_factory=Edits)
    is_observation: bool = False
    """It means nothing by itself, as with a total station's direction. What is made of it reports any silence."""

    @property
    def tracked(self) -> bool:
        return (
            self.settings.track and not self.settings.summed and (self.output is None or self.output.tracked)
        )

    @property
    def components(self) -> tuple[str, ...]:
        """Of a point. It is not tracked itself, yet has a rate and an acceleration."""
        return self.output.components if self.output else ()

    @property
    def silence_matters(self) -> bool:
        usually = self.output.vital if self.output else not self.is_observation
        return usually or self.settings.stale_after is not None

    def unit(self, stated: str) -> str:
        """What the source states is the raw unit, which a calibration changes."""
        made = self.output.unit if self.output else ""
        return self.settings.unit or ("" if self.settings.calibrations else made or stated)

    def definition(self) -> str:
        """Edits are left out: each rewinds the channel to its own time only."""
        settings = self.settings.model_dump_json(exclude={"unit", *LABELS})
        output = self.output and self.output._replace(unit="")
        return repr((settings, output, self.settings.turn))

    def stages(self) -> list[Stage]:
        settings = self.settings
        stages: list[Stage] = [Editing(self.edits), Calibration(settings)]
        if settings.turn:
            stages.append(Unwrapping(settings.turn))
        if self.components:
            stages.append(PointMotion(self.components))
        elif not self.tracked:
            stages.append(PassThrough(self.output.flags if self.output else Flag(0)))
        elif settings.has_covariates:
            from stillmark.engine.covariates import Covariates

            stages.append(Covariates(settings, Tracking(settings, self.edits.maintenance)))
        else:
            stages.append(Tracking(settings, self.edits.maintenance))
        if self.output and self.output.inferring:
            stages[-1] = Inferring(stages[-1])
        if settings.error_bound is not None:
            stages.append(Bounds(settings))
        stages.append(Maintenance(self.edits.maintenance))
        if not settings.summed:
            stages.append(Displacement(replace(self.edits, baselines=self.baselines)))
        if (self.tracked or self.components) and settings.forecast:
            stages.append(Forecasting(self.components))
        return [*stages, Cadence(settings, silence_matters=self.silence_matters)]

    @property
    def baselines(self) -> tuple[Baseline, ...]:
        """The one in the settings, and those that people have set."""
        baseline, over = self.settings.baseline, self.settings.baseline_over
        if self.output and self.output.baseline is not None:
            baseline = self.output.baseline
        if isinstance(baseline, float | int):
            return Baseline(BEGINNING, baseline), *self.edits.baselines
        if baseline or over:
            start = micros(baseline) if baseline else BEGINNING
            return Baseline(start, period=micros(over) if over else None), *self.edits.baselines
        return self.edits.baselines


class PassThrough(Stage):
    def __init__(self, flags: Flag) -> None:
        self._flags = np.uint32(flags)

    def run(self, states: Floats, run: Run) -> None:
        run.rows["estimate"], run.rows["sigma"], run.rows["weight"] = run.rows["value"], run.stated_sigma, 1.0
        run.rows["flags"] |= self._flags


class Inferring(Stage):
    """A guess errs the same way at each reading. So it widens the sigma, but must not slow the tracker."""

    def __init__(self, tracking: Stage) -> None:
        self._tracking, self.initial, self.inputs = tracking, tracking.initial, tracking.inputs
        self.version = tracking.version

    def run(self, states: Floats, run: Run) -> None:
        guessed, sigmas = run.stated_sigma > 0, run.stated_sigma
        run.stated_sigma = np.full(len(sigmas), np.nan)
        self._tracking.run(states, run)
        run.rows["sigma"][guessed] = np.hypot(np.nan_to_num(run.rows["sigma"]), sigmas)[guessed]
        run.rows["flags"][guessed] |= np.uint32(Flag.INFERRED)


class Profile:
    """Channels with one recipe. Each has a slot: its row in every stage's table of states."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self._stages = recipe, recipe.stages()
        # The tracker may run within another stage.
        self.definition = repr(
            (recipe.definition(), [*map(signature, self._stages)], recipe.tracked * Tracking.version)
        )
        self.inputs = tuple(dict.fromkeys(name for stage in self._stages for name in stage.inputs))
        self._tables = [np.empty((0, *stage.initial.shape), stage.initial.dtype) for stage in self._stages]
        self._used = 0

    def new_slot(self) -> int:
        if self._used == len(self._tables[0]):
            for i, table in enumerate(self._tables):
                # Memory that is never written is never resident, so room to grow costs nothing.
                self._tables[i] = np.empty((max(1, 8 * self._used), *table.shape[1:]), table.dtype)
                self._tables[i][: self._used] = table
        self._used += 1
        return self._used - 1

    def save(self, slot: int) -> Floats:
        return np.concatenate([as_floats(table[slot : slot + 1]) for table in self._tables])

    def restore(self, slot: int, state: Floats | None) -> None:
        """With no state, the channel starts afresh."""
        start = 0
        for stage, table in zip(self._stages, self._tables, strict=True):
            table[slot], own = stage.initial, as_floats(table[slot : slot + 1])
            if state is not None:
                own[:], start = state[start : start + len(own)], start + len(own)

    def resumed(self, time: int, reference: float, offset: float = 0.0) -> Floats:
        """A fresh state, but for the displacement's reference as it stood at `time`."""
        return np.concatenate([as_floats(stage.resumed(time, reference, offset)) for stage in self._stages])

    def run(self, readings: Rows, slots: Ints, names: Sequence[str], history: History) -> Run:
        """The readings are in time order within each channel, and follow on from its state."""
        return self._run(self._tables, readings, slots, names, history)

    def calibrated(self, readings: Rows, names: Sequence[str], history: History) -> Rows:
        """One channel's rows after the first stages, started afresh: each has only its `value`."""
        count = 1 + next(i for i, stage in enumerate(self._stages) if isinstance(stage, Calibration))
        tables = [stage.initial[None].copy() for stage in self._stages[:count]]
        return self._run(tables, readings, np.zeros(len(readings), np.int64), names, history).rows

    def _run(
        self, tables: list[Floats], readings: Rows, slots: Ints, names: Sequence[str], history: History
    ) -> Run:
        rows = blank_estimates(len(readings))
        for column in ("channel", "time", "value"):
            rows[column] = readings[column]
        run = Run(rows, readings["sigma"].copy(), slots, names, history)
        for stage, table in zip(self._stages, tables, strict=False):
            if len(run.rows):
                stage.run(table, run)
        return run
