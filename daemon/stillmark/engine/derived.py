"""Channels computed from the readings of others."""

from collections.abc import Callable, Mapping

import numpy as np

from stillmark.arrays import Floats, Rows
from stillmark.config.derived import DerivedChannel
from stillmark.config.expression import Call, Expression
from stillmark.engine.stage import Derivation, Derived, History, Output, latest_at
from stillmark.readings import MAX_MAGNITUDE
from stillmark.times import micros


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


class DerivedChannelRule(Derivation):
    """Gives a reading at each time of the expression's first channel at which the others are fresh.

    It works on calibrated readings and not on estimates: a disturbance that two sensors share then cancels
    exactly, and the result has the independent noise that its own tracker expects.
    """

    def __init__(self, settings: DerivedChannel) -> None:
        self._channel, self._expression = settings.name, settings.parsed
        self.name = f"derived {settings.name}"
        self.definition = settings.model_dump_json(exclude={"unit"})
        self.inputs = self._expression.channels
        self.outputs = {settings.name: Output(settings.unit, vital=True)}
        self.lookback = micros(settings.max_age)

    def derive(
        self, state: Floats, series: Mapping[str, Rows], history: History, after: int, complete: int
    ) -> Derived:
        times = series[self.inputs[0]]["time"]
        times = times[(times > after) & (times <= complete)]
        if not len(times):
            return Derived([], [], after)
        values = {
            name: latest_at(series[name], times, self.lookback, "value")
            - latest_at(series[name], times, self.lookback, "offset")
            for name in self.inputs
        }
        result = evaluate(self._expression, values)
        usable = (np.abs(result) <= MAX_MAGNITUDE) & np.isfinite(list(values.values())).all(axis=0)
        pairs = zip(times[usable].tolist(), result[usable].tolist(), strict=True)
        return Derived([(self._channel, time, value, np.nan) for time, value in pairs], [], int(times[-1]))
