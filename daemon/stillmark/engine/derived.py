"""Channels computed from the readings of others."""

from collections.abc import Callable, Mapping
from datetime import timedelta

import numpy as np

from stillmark.arrays import Bools, Floats, Record
from stillmark.config.derived import DerivedChannel
from stillmark.config.expression import Call, Expression
from stillmark.engine.epochs import ByEpoch, Epochs
from stillmark.engine.events import EpochFailed, Event
from stillmark.engine.stage import History, Output
from stillmark.readings import MAX_MAGNITUDE, Reading
from stillmark.times import HOUR, SECOND, micros

_HELD = HOUR
"""For how long the reading of a channel that is not due counts, unless `max_age` is set."""
_FAILURES_TO_TELL = 3
"""Epochs in a row. One or two are a passing train."""


def along(east: Floats, north: Floats, azimuth: Floats) -> Floats:
    """The movement towards an azimuth, in degrees clockwise from north."""
    return east * np.sin(np.radians(azimuth)) + north * np.cos(np.radians(azimuth))


def across(east: Floats, north: Floats, azimuth: Floats) -> Floats:
    """The movement to the right of an azimuth."""
    return along(east, north, azimuth + 90)


_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power,
    "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log10": np.log10,
    "radians": np.radians, "degrees": np.degrees, "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "atan2": np.arctan2, "hypot": np.hypot,
    "min": np.minimum, "max": np.maximum, "along": along, "across": across,
}  # fmt: skip


def evaluate(expression: Expression, values: Mapping[str, Floats]) -> Floats:
    """NaN or infinite where the arithmetic has no answer."""
    stack: list[Floats | float] = []
    with np.errstate(all="ignore"):
        for step in expression.steps:
            if isinstance(step, Call):
                stack[-step.arguments :] = [_FUNCTIONS[step.function](*stack[-step.arguments :])]
            else:
                stack.append(values[step] if isinstance(step, str) else step)
    return np.asarray(stack[0])


class DerivedChannelRule(ByEpoch):
    """Gives a reading in each epoch in which the expression's first channel has one.

    It works on calibrated readings and not on estimates: a disturbance that two sensors share then cancels
    exactly, and the result has the independent noise that its own tracker expects.
    """

    def __init__(self, settings: DerivedChannel) -> None:
        self._channel, self._expression, self._max_age = settings.name, settings.parsed, settings.max_age
        self.name = f"derived {settings.name}"
        self.definition = settings.model_dump_json(exclude={"unit"})
        self.outputs = {settings.name: Output(settings.unit, vital=True)}
        super().__init__(self._expression.channels, failures=0.0)  # the epochs in a row that gave nothing

    def use(self, state: Record, epochs: Epochs, history: History) -> tuple[list[Reading], list[Event]]:
        times, present, missed = epochs.times, epochs.present, ~np.isnan(epochs.missed)
        ages = times[:, None] - epochs.latest("time")
        if self._max_age is None:
            usable = present | (~missed & (ages <= _HELD))
        else:
            usable = ages <= micros(self._max_age) + ages[:, :1]
        usable[:, 0] = present[:, 0]
        result = evaluate(self._expression, dict(zip(self.inputs, epochs.values().T, strict=True)))
        made = usable.all(axis=1) & (np.abs(result) <= MAX_MAGNITUDE)
        pairs = zip(times[made].tolist(), result[made].tolist(), strict=True)

        # For each epoch, how many have failed since the last reading was made.
        failures = state["failures"] + np.cumsum(failed := ~made & (present | missed)[:, 0])
        failures -= np.maximum.accumulate(np.where(made, failures, 0))
        state["failures"] = failures[-1]
        events: list[Event] = [
            EpochFailed(self._channel, int(times[i]), reason=self._reason(usable[i], ages[i], missed[i]))
            for i in np.flatnonzero(failed & (failures == _FAILURES_TO_TELL))
        ]
        return [(self._channel, time, value, np.nan) for time, value in pairs], events

    def _reason(self, usable: Bools, ages: Floats, missed: Bools) -> str:
        if usable.all():
            return "the arithmetic has no answer, as with a division by zero"
        lacking = int(np.argmin(usable))
        name, age = self.inputs[lacking], ages[lacking]
        if np.isnan(age):
            return f"{name} has never reported"
        last = f"its last reading is {timedelta(seconds=round(age / SECOND))} old"
        if missed[lacking] and (self._max_age is None or not lacking):
            return f"{name} has no reading in this cycle: {last}"
        return f"{name} reads too seldom: {last}, which is more than `max_age`"
