"""Where a run of readings begins: at the start of a record, or after work on the sensor.

A filter cannot tell, since it has no past to judge by. The readings are kept in a block of a stage's state.
"""

from stillmark.arrays import Floats
from stillmark.compiled import piece
from stillmark.estimation.statistics import small_median

KEPT = 5
COUNT, TIMES, VALUES, SIZE = 0, 1, 1 + KEPT, 1 + 2 * KEPT
CARRIES_ON, COMES_BACK = 0.25, -0.5
"""Shares of the step from the first reading to the second, by which the later readings go on from the second."""


@piece
def keep(block: Floats, time: float, value: float) -> None:
    count = int(block[COUNT])
    block[TIMES + count], block[VALUES + count], block[COUNT] = time, value, count + 1


@piece
def first_sound(block: Floats) -> float:
    """The first reading, unless the record steps away from it and then stays put, as it does after a blunder.

    Movement carries on, even as it slows: of 0, −6, −11, −14 the first is sound. Of 0, −6, −6, −6 it is not.
    """
    count, first = int(block[COUNT]), 0
    times, values = block[TIMES:], block[VALUES:]
    while count - first >= 3:
        second = first + 1
        step = values[second] - values[first]
        onward = (small_median(values[second + 1 :], count - second - 1) - values[second]) / step
        # Readings close together cannot show that what happened over a far longer gap has stopped.
        had_time = 2 * (times[count - 1] - times[second]) >= times[second] - times[first]
        if not (had_time and COMES_BACK < onward < CARRIES_ON):
            break
        first = second
    return values[first]
