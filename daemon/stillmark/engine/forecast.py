"""The stage that notices accelerating movement, and issues, updates and withdraws forecasts of failure."""

from collections.abc import Iterator

import numpy as np

from stillmark.arrays import Floats, Ints, Record, Rows
from stillmark.compiled import in_place, piece
from stillmark.engine.events import Accelerating, AccelerationEnded, Event, Forecast, ForecastWithdrawn, Jump
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.forecast.history import HISTORY, append, remove_step, speeds
from stillmark.estimation.forecast.likelihood import WINDOW
from stillmark.estimation.forecast.watch import CALM, FAILING, WATCH, watch
from stillmark.flags import Flag

GAUGE = np.dtype(
    [
        ("history", HISTORY),
        ("time", "i8"),
        ("value", "f8"),  # the latest that counts
        ("offset", "f8"),
        ("work_ended", "i8"),
        ("paused", "f8"),  # for how long maintenance has kept readings out of the history
        ("cosine", "f8"),  # a component's share in the direction of its point
    ]
)
"""A cleaned series. A channel's state is a WATCH and a GAUGE; a point has a further one for each component."""
_WATCH_SIZE = WATCH.itemsize // 8
_STEP = np.dtype([("onset", "i8"), ("size", "f8")])
_MAINTENANCE, _ACCELERATING = Flag.MAINTENANCE.value, Flag.ACCELERATING.value


class Forecasting(Stage):
    def __init__(self, components: tuple[str, ...] = ()) -> None:
        self._components = components
        self.initial = np.zeros(_WATCH_SIZE + (1 + len(components)) * GAUGE.itemsize // 8)

    def run(self, states: Floats, run: Run) -> None:
        parts = run.rows[None] if run.components is None else run.components
        steps, window, index = self._steps(run, parts), np.empty(1, WINDOW), -1
        while True:
            index, before = _watch(states, run.slots, run.rows, parts, steps, window, index + 1)
            if index == len(run.rows):
                return
            run.events += _news(states[run.slots[index], :_WATCH_SIZE].view(WATCH)[0], before, run, index)

    def _steps(self, run: Run, parts: Rows) -> Rows:
        steps = np.zeros(parts.shape, _STEP)
        for i, jump in run.jumps():
            steps[0, i] = jump.onset, jump.size
        for k, name in enumerate(self._components):
            for i in np.flatnonzero(parts[k]["flags"] & Flag.JUMP.value).tolist():
                time = int(parts[k, i]["time"])
                for jump in run.history.events(name, Jump, time, time):
                    steps[k, i] = jump.onset, jump.size
        return steps


def _news(found: Record, before: int, run: Run, index: int) -> Iterator[Event]:
    at = run.at(index)
    onset, failure, earliest, latest = (round(found[k]) for k in ("onset", "failure", "earliest", "latest"))
    if found["phase"] == FAILING:
        yield Forecast(*at, failure_time=failure, earliest=earliest, latest=latest, onset=onset)
    elif found["phase"] != CALM:
        speed_up, rate = float(found["speed_up"]), float(run.rows["rate"][index])
        yield Accelerating(*at, onset=onset, speed_up=speed_up, rate=rate)
    else:
        if before == FAILING:
            yield ForecastWithdrawn(*at, failure_time=failure)
        yield AccelerationEnded(*at, onset=onset)


@in_place
def _watch(
    states: Floats, slots: Ints, rows: Rows, parts: Rows, steps: Rows, window: Rows, start: int
) -> tuple[int, int]:
    """Take in readings from `start` on, up to the first that brings news. Returns its index, and the phase before."""
    for i in range(start, len(rows)):
        state, gauges = (
            states[slots[i], :_WATCH_SIZE].view(WATCH)[0],
            states[slots[i], _WATCH_SIZE:].view(GAUGE),
        )
        row, before, counts, is_news = rows[i], state.phase, True, False
        for k in range(len(parts)):
            counts &= _clean(gauges[k], parts[k, i], steps[k, i])
        if counts:
            for k in range(len(parts)):
                append(gauges[k].history, float(row.time), gauges[k].value)
            noise = row.noise if len(parts) == 1 else _project(gauges, parts, i)
            is_news = watch(state, gauges[len(gauges) - 1].history, window[0], row.time, noise)
        if state.phase != CALM:
            row.flags |= _ACCELERATING
        if is_news:
            return i, before
    return len(rows), CALM


@piece
def _clean(gauge: Record, row: Record, step: Record) -> bool:
    """Take maintenance, steps, loads and cycles out. False if the reading does not count.

    A component that has no new reading keeps its value, so that it cannot hide the others' movement.
    """
    if row.time == gauge.time:
        return bool(gauge.time)
    history, held, gauge.time = gauge.history, row.flags & _MAINTENANCE != 0, row.time
    if held or row.offset != gauge.offset:
        gauge.offset, gauge.work_ended = row.offset, row.time
    if step.size and step.onset > gauge.work_ended:
        remove_step(history, float(step.onset), step.size)
    if held and history.used:
        gauge.paused = row.time - history.time[history.used - 1]
    elif gauge.paused:
        # Unless the work was a jump, the offset has also taken what the ground moved meanwhile.
        speed, _, _, _ = speeds(history, 2 * gauge.paused)
        if not (step.size or np.isnan(speed)):
            remove_step(history, float(row.time), -speed * gauge.paused)
        gauge.paused = 0.0
    if held or row.weight < 0.5:
        return False
    gauge.value = row.value - row.offset
    for share in (row.effect, row.cycle):
        gauge.value -= 0.0 if np.isnan(share) else share
    return True


@piece
def _project(gauges: Rows, parts: Rows, i: int) -> float:
    """Fill the last history with the point's whole record along its present direction. Returns the noise in that."""
    along, first = gauges[len(parts)].history, gauges[0].history
    speed = agreement = variance = 0.0
    for k in range(len(parts)):
        speed, agreement = np.hypot(speed, parts[k, i].rate), agreement + gauges[k].cosine * parts[k, i].rate
    along.used = first.used
    for j in range(first.used):
        along.time[j], along.count[j], along.spread[j] = first.time[j], first.count[j], first.spread[j]
        along.value[j] = 0.0
    for k in range(len(parts)):
        if speed > 0:
            # The axis keeps its sense, so that a point that turns back has a negative speed.
            gauges[k].cosine = parts[k, i].rate / (speed if agreement >= 0 else -speed)
        variance += (gauges[k].cosine * parts[k, i].noise) ** 2
        for j in range(first.used):
            along.value[j] += gauges[k].cosine * gauges[k].history.value[j]
    return float(np.sqrt(variance))
