"""GNSS solutions in messages as east, north and up."""

from stillmark.arrays import Rows
from stillmark.formats.gnss.positions import (
    AXES,
    OTHER_COORDINATES,
    POOREST,
    displacements,
    left_out,
    origin_key,
)
from stillmark.formats.incoming import Incoming
from stillmark.readings import Reason


def add_epochs(incoming: Incoming, epochs: Rows) -> None:
    station = incoming.channel("")
    accepted = epochs["grade"] <= POOREST[incoming.source.solutions]
    for time, grade in epochs[["time", "grade"]][~accepted].tolist():
        incoming.reject(Reason.MARKED_INVALID, left_out(grade), station, time)
    if not len(epochs := epochs[accepted]):
        return
    local, fitting = displacements(epochs, origin_key(station), incoming.source.origin, incoming.memory)
    channels = [incoming.channel(axis) for axis in AXES]
    for time, values, sigmas, fits in zip(
        epochs["time"].tolist(), local.tolist(), epochs["sigma"].tolist(), fitting, strict=True
    ):
        if not fits:
            incoming.reject(Reason.MISSING_INPUT, OTHER_COORDINATES, station, time)
            continue
        for channel, value, sigma in zip(channels, values, sigmas, strict=True):
            incoming.add(channel, time, value, sigma, "m")
