"""The length of a point's displacement in two or three dimensions."""

from collections.abc import Mapping

import numpy as np

from stillmark.arrays import Floats, Rows
from stillmark.config.alarms import Point
from stillmark.engine.stage import Derivation, Derived, History, Output, latest_at
from stillmark.times import DAY


class PointDisplacement(Derivation):
    """One reading whenever a component has one, from each component's latest displacement."""

    lookback = 31 * DAY

    def __init__(self, point: Point, unit: str) -> None:
        self.name, self.definition, self.inputs = f"point {point.name}", point.model_dump_json(), point.components
        self.outputs = {point.name: Output(unit, tracked=False, baseline=0.0)}

    def derive(
        self, state: Floats, series: Mapping[str, Rows], history: History, after: int, complete: int
    ) -> Derived:
        times = np.unique(np.concatenate([rows["time"] for rows in series.values()]))
        times = times[(times > after) & (times <= complete)]
        if not len(times):
            return Derived([], [], after)
        moved, sigmas = (
            np.array([latest_at(rows, times, self.lookback, column) for rows in series.values()])
            for column in ("displacement", "sigma")
        )
        # A component that has fallen silent must not hide the movement of the others.
        lengths, sigma = np.sqrt(np.nansum(moved**2, axis=0)), np.fmax.reduce(sigmas)
        (channel,) = self.outputs
        readings = zip([channel] * len(times), times.tolist(), lengths.tolist(), sigma.tolist(), strict=True)
        return Derived(list(readings), [], int(times[-1]))
