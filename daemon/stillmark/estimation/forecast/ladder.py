"""A record of any length in fixed space: the latest means of 1, 2, 4, ... readings.

The recent past is kept finely and the distant past coarsely, which is how an approach to failure needs it.
"""

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece

RUNGS, BLOCKS = 20, 8
"""Rung k keeps the last 8 means of 2^k readings, so the ladder spans four million readings."""
TIMES, VALUES, FASTEST, RUNG_SIZE = 0, BLOCKS, 2 * BLOCKS, 2 * BLOCKS + 1
COUNT, FIRST_RUNG = 0, 1
SIZE = FIRST_RUNG + RUNGS * RUNG_SIZE

_SPEED_UP = 1.4
"""Over the last four speeds of a rung."""
_CLEAR = 5.0
"""The last step between blocks, in sigmas of one block."""
_FADING = 0.99
"""For each block, of the memory of a rung's fastest sustained speed."""


@piece
def climb(ladder: Floats, time: float, value: float, noise: float) -> int:
    """Take in a reading. Returns the block length of the highest rung that is speeding up, or 0."""
    ladder[COUNT] += 1
    blocks, found = int(ladder[COUNT]), 0
    for k in range(RUNGS):
        rung = FIRST_RUNG + k * RUNG_SIZE
        newest, last = rung + (blocks - 1) % BLOCKS, rung + (blocks - 2) % BLOCKS
        ladder[newest + TIMES], ladder[newest + VALUES] = time, value
        step = value - ladder[last + VALUES]
        ladder[rung + FASTEST] *= _FADING
        clear = step * step * (1 << k) > (_CLEAR * noise) ** 2
        if clear and blocks >= 5 and _speeding_up(ladder, rung, blocks):
            found = 1 << k
        if blocks % 2:
            break
        time, value, blocks = (time + ladder[last + TIMES]) / 2, value - step / 2, blocks // 2
    return found


@piece
def _velocity(ladder: Floats, rung: int, block: int) -> float:
    this, last = rung + (block - 1) % BLOCKS, rung + (block - 2) % BLOCKS
    return (ladder[this + VALUES] - ladder[last + VALUES]) / (ladder[this + TIMES] - ladder[last + TIMES])


@piece
def _speeding_up(ladder: Floats, rung: int, blocks: int) -> bool:
    """Ever faster in one direction, and faster than the channel is known to go, as it does in each cycle."""
    newest = _velocity(ladder, rung, blocks)
    sign = 1.0 if newest > 0 else -1.0
    v1, v2 = sign * _velocity(ladder, rung, blocks - 3), sign * _velocity(ladder, rung, blocks - 2)
    v3, v4 = sign * _velocity(ladder, rung, blocks - 1), sign * newest
    fastest = ladder[rung + FASTEST]
    # A step shows in two speeds at most, so the least of three is a sustained one.
    ladder[rung + FASTEST] = max(fastest, min(v2, v3, v4))
    return 0 < v1 < v3 and 0 < v2 < v4 and v4 > max(v3, _SPEED_UP * v1, _SPEED_UP * fastest)


def blocks(ladder: Floats) -> tuple[Floats, Floats, Floats]:
    """Times, means and lengths of the finest blocks that cover the record without overlap, newest first."""
    places, lengths = [], []
    count = left = int(ladder[COUNT])
    for k in range(RUNGS):
        # Stop where a block of the next rung ends, unless this rung reaches the start.
        oldest = max(0, (count >> k) - BLOCKS)
        oldest += oldest % 2
        for block in range((left >> k) - 1, oldest - 1, -1):
            places.append(FIRST_RUNG + k * RUNG_SIZE + block % BLOCKS)
            lengths.append(1 << k)
        if not (left := oldest << k):
            break
    at = np.array(places, np.int64)
    return ladder[at + TIMES], ladder[at + VALUES], np.array(lengths, np.float64)
