"""Readings that a person enters or corrects. Values are raw: the channel's calibration applies to them."""

from math import nan

import numpy as np

from stillmark.engine.calibration import Calibration
from stillmark.engine.records import blank_estimates
from stillmark.engine.stage import Run
from stillmark.errors import InputError, UnknownError
from stillmark.formats.checks import checked
from stillmark.pipeline.audit.actions import Action, Details, Request
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.requests.editing import CLOCKS_DIFFER
from stillmark.readings import Batch, Reason
from stillmark.times import BEGINNING, SECOND, iso, micros


def enter(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    time = micros(request.start) if request.start else now - now % SECOND
    if time > now + CLOCKS_DIFFER:
        raise InputError(f"{iso(time)} is yet to come: check the time and its zone")
    details = {"start": time, "value": _usable(monitor, name, time, request.value)}
    if (stored := _stored(monitor, name, time)) is None:
        return details
    if time not in monitor.actions.withdrawn(name):
        raise InputError(f"{name} has the reading {stored:g} at {iso(time)} already: correct it instead")
    return details | {"reading": stored}


def correct(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    readings, channel = monitor.store.readings, monitor.store.channels.ids[name]
    time = micros(request.start) if request.start else int(readings.latest["time"][channel])
    value = _usable(monitor, name, now if time == BEGINNING else time, request.value)
    if (stored := _stored(monitor, name, time)) is None:
        around = [
            *readings.read_back(channel, time, 1)["time"],
            *readings.read(channel, time, limit=1)["time"],
        ]
        nearest = f" at {iso(time)}: the nearest are at {' and '.join(map(iso, around))}" if around else ""
        raise UnknownError(f"{name} has no reading{nearest}")
    if time in monitor.actions.withdrawn(name):
        raise InputError(f"the reading at {iso(time)} was undone: enter it again instead")
    return {"start": time, "value": value, "reading": stored}


def take_in(monitor: Monitor, entry: Action) -> None:
    """As a live reading, which is published and held against the limits."""
    if entry.reading is None and entry.value is not None:
        batch = Batch.of([(entry.channel, entry.span.start, entry.value, nan)])
        if rejects := monitor.take(batch, live=True).rejects:
            raise InputError(rejects[0].detail)


def _stored(monitor: Monitor, name: str, time: int) -> float | None:
    """As last corrected."""
    channel, edits = monitor.store.channels.ids.get(name), monitor.actions.edits.get(name)
    if channel is None or not len(rows := monitor.store.readings.read(channel, time, time)):
        return None
    return dict(edits.corrections if edits else ()).get(time, rows["value"].item())


def _usable(monitor: Monitor, name: str, time: int, value: float | None) -> float:
    """Whoever types a value is there to hear that it is out of range, so it is tried at once."""
    if value is None:
        raise InputError("a reading needs a value")
    if name in monitor.plan.maker:
        raise InputError(f"{monitor.plan.maker[name][1:]} makes {name}: give the readings that it is made of")
    rows = blank_estimates(1)
    rows["time"], rows["value"] = time, value
    trial = Run(rows, np.full(1, nan), np.zeros(1, np.int64), [name], monitor.nodes.states.history)
    if not (rejects := checked(Batch.of([(name, time, value, nan)]), lambda _: ("", b"")).rejects):
        calibration = Calibration(monitor.plan.profile(name).recipe.settings)
        calibration.run(calibration.initial[np.newaxis].copy(), trial)
        rejects = [reject for reject in trial.rejects if reject.reason != Reason.MISSING_INPUT]
    if rejects:
        raise InputError(f"{name} cannot take this reading: {rejects[0].detail}")
    return value
