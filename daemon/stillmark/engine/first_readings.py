"""Where a run of readings begins: at the start of a record, or after work on the sensor.

A filter cannot tell, since it has no past to judge by. The readings are kept in a field of a stage's state.
"""

import numpy as np

from stillmark.arrays import Record
from stillmark.compiled import piece
from stillmark.engine.stage import named
from stillmark.estimation.statistics import small_median

JUDGED, SETTLING = 5, 16
"""The first few readings tell which of them is sound. More are kept, since they tell the noise."""
NONE_YET = named(count=0.0, times=np.zeros(JUDGED), values=np.zeros(SETTLING))
CARRIES_ON, COMES_BACK = 0.25, -0.5
"""Shares of the step from the first reading to the second, by which the later readings go on from the second."""
WITHIN_NOISE = 4.0
"""A step of fewer sigmas of one reading is no sign of a blunder."""
BEYOND_CHANCE, BEYOND_CHANCE_AT_FIRST = 6.0, 30.0
"""Noise hardly makes a step of so many sigmas. Until it has settled, it may be far understated."""


@piece
def keep(first: Record, time: float, value: float) -> None:
    count = int(first.count)
    if count < SETTLING:
        first.values[count] = value
        first.count += 1
    if count < JUDGED:
        first.times[count] = time


@piece
def _scatter(first: Record) -> float:
    """Of the readings after the first: a tracker's noise may have learned from that one."""
    count = max(int(first.count) - 2, 0)
    steps = np.empty(count)
    for k in range(count):
        steps[k] = abs(first.values[k + 2] - first.values[k + 1])
    return small_median(steps, count)


@piece
def first_sound(first: Record, noise: float) -> float:
    """The first reading, unless the record steps away from it and then stays put, as it does after a blunder.

    Movement carries on, even as it slows: of 0, −6, −11, −14 the first is sound. Of 0, −6, −6, −6 it is not.
    """
    count, times, values, sound = min(int(first.count), JUDGED), first.times, first.values, 0
    least = WITHIN_NOISE * np.fmin(noise, _scatter(first))
    while count - sound >= 3:
        second = sound + 1
        step = values[second] - values[sound]
        onward = (small_median(values[second + 1 :], count - second - 1) - values[second]) / step
        # Readings close together cannot show that what happened over a far longer gap has stopped.
        had_time = 2 * (times[count - 1] - times[second]) >= times[second] - times[sound]
        if abs(step) <= least or not (had_time and COMES_BACK < onward < CARRIES_ON):
            break
        sound = second
    return values[sound]


@piece
def is_passed_over(first: Record, sound: float, noise: float) -> bool:
    """Whether `sound` lies further from the first reading than noise explains."""
    sigmas = BEYOND_CHANCE if first.count == SETTLING else BEYOND_CHANCE_AT_FIRST
    least = sigmas * np.fmax(noise, _scatter(first))
    return bool(first.count >= JUDGED and abs(sound - first.values[0]) > least)
