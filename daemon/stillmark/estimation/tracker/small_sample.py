"""Honest sigmas while the noise is hardly known."""

import math

import numpy as np

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import Record

MOST_DECIMALS = 30


@piece
def student(count: float) -> float:
    """About Student's t over the normal's 1.96, for a noise that was taken from so many readings."""
    return 1 + 6 / max(count - 1, 1.0) ** 1.5


@piece
def widen_sigmas(channel: Record, work: Record) -> None:
    """Widen the sigmas of the first readings, and of readings that hide their noise under the last digit."""
    sensor, quantisation, count = channel.sensor, channel.quantisation, work.number
    hidden = work.sigma < 0.01 * quantisation.smallest
    if count > p.WARM_UP and sensor.changes and not (hidden and quantisation.sightings > 1):
        return
    if count <= p.FIRST_ONSET and (hidden or abs(sensor.value - work.estimate) < p.DWARFS * work.noise):
        work.weight = max(work.weight, 0.5)

    stated = sensor.first_sigma and count <= p.FIRST_ONSET  # so far the noise is taken as no less than that
    least = 0.0
    if not sensor.changes:
        rounded = _last_digit(sensor.value) * math.sqrt(1 / 12 + 1 / count**2)
        least = sensor.first_sigma / math.sqrt(count) if sensor.first_sigma else rounded
    elif hidden and not stated:  # a change may be one digit; less likely so the rarer it is
        least = quantisation.smallest / count
    factor, span = student(count) if count <= p.WARM_UP and not stated else 1.0, max(work.age, sensor.tick)
    work.noise, work.sigma = max(work.noise, least / 2), max(factor * work.sigma, least)
    work.rate_sigma = max(factor * work.rate_sigma, least / span)
    work.acceleration_sigma = max(factor * work.acceleration_sigma, least / span**2)


@piece
def _last_digit(value: float) -> float:
    """0.1 for 20.1, and 1 for any whole number."""
    scale = 1.0
    for _ in range(MOST_DECIMALS):
        scaled = abs(value) * scale
        if abs(scaled - np.rint(scaled)) <= 1e-15 * scaled:
            break
        scale *= 10
    return 1 / scale
