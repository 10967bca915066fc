"""A point's movement in two or three dimensions: how far, how fast and which way.

A component that has fallen silent keeps its last figures, so it cannot hide the others' movement.
"""

from collections.abc import Sequence

import numpy as np

from stillmark.arrays import Floats, Ints, Record, Rows, joined, or_zero, runs
from stillmark.config.points import Point
from stillmark.engine.epochs import ByEpoch, Epochs
from stillmark.engine.events import Event
from stillmark.engine.records import ESTIMATE
from stillmark.engine.stage import History, Output, Run, Stage, named
from stillmark.flags import Flag
from stillmark.readings import Reading
from stillmark.times import BEGINNING

CLEAR_OF_NOISE = 3.0
"""A displacement of fewer sigmas than this has no direction to speak of."""


class PointDisplacement(ByEpoch):
    """The point's reading is the length of its components' own readings, so no filter can delay a limit on it."""

    def __init__(self, point: Point, unit: str) -> None:
        self.name, self.definition = f"point {point.name}", point.model_dump_json()
        super().__init__(point.components, latest=np.zeros(len(point.components), ESTIMATE))
        angles = ("bearing", "plunge")[: len(point.components) - 1]
        self.outputs = {point.name: Output(unit, tracked=False, baseline=0.0, components=point.components)}
        self.outputs |= {
            f"{point.name}/{angle}": Output("deg", tracked=False, aside=True) for angle in angles
        }

    def use(self, state: Record, epochs: Epochs, history: History) -> tuple[list[Reading], list[Event]]:
        times = epochs.times
        series = [epochs.rows[epochs.members == k] for k in range(len(self.inputs))]
        latest = _latest(state["latest"], series, times)
        figures = [(np.hypot.reduce(_as_read(latest)), np.full(len(times), np.nan))]
        figures += _direction(latest["displacement"], _sigma(latest), latest["noise"])
        readings: list[Reading] = []
        for channel, (values, sigmas) in zip(self.outputs, figures, strict=True):
            rows = zip(times.tolist(), values.tolist(), sigmas.tolist(), strict=True)
            readings += [(channel, time, value, sigma) for time, value, sigma in rows if not np.isnan(value)]
        return readings, []


class PointMotion(Stage):
    """Stands in for the tracker: a point's estimates are the lengths of its components' vectors."""

    def __init__(self, components: tuple[str, ...]) -> None:
        self._components = components
        self.initial = named(last_time=BEGINNING, latest=np.zeros(len(components), ESTIMATE))

    def run(self, states: Rows, run: Run) -> None:
        run.components = np.empty((len(self._components), len(run.rows)), ESTIMATE)
        for slot, start, stop in runs(run.slots):
            state, rows = states[slot], run.rows[start:stop]
            span = int(state["last_time"]) + 1, int(rows["time"][-1])
            series = [run.history.estimates(name, *span) for name in self._components]
            latest, state["last_time"] = _latest(state["latest"], series, rows["time"]), rows["time"][-1]
            run.components[:, start:stop] = latest
            # A calibration of the point itself, such as from m to mm, scales all its figures.
            length = np.hypot.reduce(_as_read(latest))
            scale = np.divide(rows["value"], length, out=np.ones(len(rows)), where=length > 0)
            rows["displacement"], rows["sigma"] = scale * _length(latest["displacement"], _sigma(latest))
            for column in ("rate", "acceleration"):
                sigma = f"{column}_sigma"
                rows[column], rows[sigma] = scale * _length(latest[column], latest[sigma])
            for column in ("proven_rate", "proven_acceleration"):
                rows[column] = scale * np.hypot.reduce(or_zero(latest[column]))
            rows["noise"] = scale * np.fmax.reduce(latest["noise"])
            rows["estimate"], rows["weight"] = rows["displacement"], 1.0


def _latest(held: Rows, series: Sequence[Rows], times: Ints) -> Rows:
    """Each component's latest row at each time. `held` has those from before the series, and is brought up to date."""
    latest = np.empty((len(series), len(times)), ESTIMATE)
    for k, rows in enumerate(series):
        joined([held[k : k + 1], rows], ESTIMATE).take(
            rows["time"].searchsorted(times, "right"), out=latest[k]
        )
    held[:] = latest[:, -1]
    return latest


def _as_read(rows: Rows) -> Floats:
    """The displacement of the readings themselves. Those taken during maintenance say nothing of it."""
    return rows["displacement"] + np.where(
        rows["flags"] & Flag.MAINTENANCE, 0.0, rows["value"] - rows["estimate"]
    )


def _sigma(rows: Rows) -> Floats:
    """Of the displacement: the estimate's, and the baseline's."""
    return np.hypot(rows["sigma"], or_zero(rows["baseline_error"] * rows["noise"]))


def _length(vectors: Floats, sigmas: Floats) -> Floats:
    """With its sigma: that of the components, in the vector's direction. A vector of no length has their largest."""
    length = np.hypot.reduce(or_zero(vectors))
    along = np.hypot.reduce(np.where(or_zero(vectors) == 0, 0.0, vectors * sigmas))
    return np.array([length, np.divide(along, length, out=np.fmax.reduce(sigmas), where=length > 0)])


def _direction(moved: Floats, sigmas: Floats, noise: Floats) -> list[tuple[Floats, Floats]]:
    """The bearing, clockwise from north, and in 3D the plunge below the horizontal, with sigmas. All in degrees."""
    east, north, *up = moved
    level, level_sigma = _length(moved[:2], sigmas[:2])
    least = CLEAR_OF_NOISE * or_zero(np.fmax(sigmas, noise))
    bearing, bearing_sigma = _angle(east, north, sigmas[0], sigmas[1], np.hypot(*least[:2]))
    plunge = (_angle(-rise, level, sigmas[2], level_sigma, np.hypot.reduce(least)) for rise in up)
    return [(bearing % 360, bearing_sigma), *plunge]


def _angle(y: Floats, x: Floats, y_sigma: Floats, x_sigma: Floats, least: Floats) -> tuple[Floats, Floats]:
    """atan2(y, x), and by the law of propagation its sigma √((x σy)² + (y σx)²) / (x² + y²)."""
    known = np.hypot(x, y) > least
    with np.errstate(all="ignore"):
        sigma = np.hypot(x * y_sigma, y * x_sigma) / (x * x + y * y)
    return np.where(known, np.degrees(np.arctan2(y, x)), np.nan), np.degrees(sigma)
