"""GNSS solutions in messages as east, north and up."""

from stillmark.arrays import Rows
from stillmark.formats.delivery import Delivery
from stillmark.formats.gnss.positions import (
    AXES,
    OTHER_COORDINATES,
    POOREST,
    displacements,
    left_out,
    origin_key,
)
from stillmark.readings import Reason


def add_epochs(delivery: Delivery, epochs: Rows) -> None:
    station = delivery.channel("")
    accepted = epochs["grade"] <= POOREST[delivery.source.solutions]
    for time, grade in epochs[["time", "grade"]][~accepted].tolist():
        delivery.reject(Reason.MARKED_INVALID, left_out(grade), station, time)
    if not len(epochs := epochs[accepted]):
        return
    local, fitting = displacements(epochs, origin_key(station), delivery.source.origin, delivery.memory)
    channels = [delivery.channel(axis) for axis in AXES]
    for time, values, sigmas, fits in zip(
        epochs["time"].tolist(), local.tolist(), epochs["sigma"].tolist(), fitting, strict=True
    ):
        if not fits:
            delivery.reject(Reason.MISSING_INPUT, OTHER_COORDINATES, station, time)
            continue
        for channel, value, sigma in zip(channels, values, sigmas, strict=True):
            delivery.add(channel, time, value, sigma, "m")
