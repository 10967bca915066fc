"""The length of a point's displacement in two or three dimensions."""

from collections.abc import Mapping

import numpy as np

from stillmark.arrays import Floats, Rows
from stillmark.config.alarms import Point
from stillmark.engine.stage import Derivation, Derived, History, Output


class PointDisplacement(Derivation):
    """One reading whenever a component has one.

    A component that has fallen silent keeps its last displacement, so it cannot hide the others' movement.
    """

    def __init__(self, point: Point, unit: str) -> None:
        self.name, self.definition = f"point {point.name}", point.model_dump_json()
        self.inputs, self.outputs = point.components, {point.name: Output(unit, tracked=False, baseline=0.0)}
        self.initial = np.zeros(2 * len(point.components))

    def derive(
        self, state: Floats, series: Mapping[str, Rows], history: History, after: int, complete: int
    ) -> Derived:
        times = np.unique(np.concatenate([rows["time"] for rows in series.values()]))
        times = times[(times > after) & (times <= complete)]
        if not len(times):
            return Derived([], [], after)
        columns = [(series[name], column) for column in ("displacement", "sigma") for name in self.inputs]
        latest = np.array(
            [
                np.append(held, rows[column])[np.searchsorted(rows["time"], times, side="right")]
                for held, (rows, column) in zip(state, columns, strict=True)
            ]
        )
        state[:] = latest[:, -1]
        moved, sigmas = np.split(latest, 2)
        (channel,) = self.outputs
        lengths, sigma = np.hypot.reduce(moved).tolist(), np.fmax.reduce(sigmas).tolist()
        readings = zip([channel] * len(times), times.tolist(), lengths, sigma, strict=True)
        return Derived(list(readings), [], int(times[-1]))
