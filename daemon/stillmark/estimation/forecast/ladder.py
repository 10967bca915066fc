"""A cheap watch for movement that speeds up, on the latest means of 1, 2, 4, ... readings."""

import numpy as np

from stillmark.arrays import Floats
from stillmark.compiled import piece

RUNGS, BLOCKS = 18, 5
"""Rung k keeps the last 5 means of 2^k readings."""
TIMES, VALUES = 0, BLOCKS
FASTEST, ALERTED, REST, REST_END, RUNG_SIZE = range(2 * BLOCKS, 2 * BLOCKS + 5)
"""A rung's fastest sustained speed, its speed at its last alert, and the blocks for which it then rests."""
COUNT, JUMP_TIME, JUMP_SIZE, FIRST_RUNG = range(4)
"""The jump is the latest that the tracker has confirmed."""
SIZE = FIRST_RUNG + RUNGS * RUNG_SIZE

_SPEED_UP, _SURGE = 1.3, 2.5
"""Over a rung's last four speeds. A surge counts even if the channel has been faster before."""
_ABRUPT = 3.0
"""A last gain in speed of this many times the two before it is a step."""
_EXPLAINED = 0.6
"""A confirmed jump that is this share of the gain in the last two blocks is all that happened."""
_CLEAR = 4.5
"""The least gain in the step between blocks, in sigmas of one block."""
_SETTLED = 40
"""Before this many readings the noise is poorly known, and swollen by the very acceleration that is sought."""
_FASTER_STILL = 1.25
_FADING = 0.998
"""For each block, of the memory of a rung's fastest sustained speed."""


@piece
def climb(ladder: Floats, time: float, value: float, noise: float) -> bool:
    """Take in a reading. True if the movement is speeding up on some rung."""
    ladder[COUNT] += 1
    blocks, found = int(ladder[COUNT]), False
    noise *= min(blocks / _SETTLED, 1.0)
    for k in range(RUNGS):
        rung = FIRST_RUNG + k * RUNG_SIZE
        newest, last = rung + (blocks - 1) % BLOCKS, rung + (blocks - 2) % BLOCKS
        ladder[newest + TIMES], ladder[newest + VALUES] = time, value
        step = value - ladder[last + VALUES]
        ladder[rung + FASTEST] *= _FADING
        least = _CLEAR * _CLEAR * noise * noise / (1 << k)
        if step * step > least and blocks >= 5:
            gain = np.sqrt(least) / (time - ladder[last + TIMES])
            found |= _speeding_up(ladder, rung, blocks, gain)
        if blocks % 2:
            break
        time, value, blocks = (time + ladder[last + TIMES]) / 2, value - step / 2, blocks // 2
    return found


@piece
def _velocity(ladder: Floats, rung: int, block: int) -> float:
    this, last = rung + (block - 1) % BLOCKS, rung + (block - 2) % BLOCKS
    return (ladder[this + VALUES] - ladder[last + VALUES]) / (ladder[this + TIMES] - ladder[last + TIMES])


@piece
def _speeding_up(ladder: Floats, rung: int, blocks: int, least_gain: float) -> bool:
    """Ever faster in one direction, and faster than the channel is known to go, as it does in each cycle."""
    newest = _velocity(ladder, rung, blocks)
    sign = 1.0 if newest > 0 else -1.0
    v1, v2 = sign * _velocity(ladder, rung, blocks - 3), sign * _velocity(ladder, rung, blocks - 2)
    v3, v4 = sign * _velocity(ladder, rung, blocks - 1), sign * newest
    fastest = ladder[rung + FASTEST]
    # A step shows in two speeds at most, so the least of three is a sustained one.
    ladder[rung + FASTEST] = max(fastest, min(v2, v3, v4))
    rising = 0 < v1 < v3 < v4 and v1 - least_gain / 3 < v2 < v3
    if not rising or v4 < max(v1 + least_gain, _SPEED_UP * v1) or v4 - v3 > _ABRUPT * (v3 - v1):
        return False
    since = ladder[rung + (blocks - 3) % BLOCKS + TIMES]
    gained = ((v3 + v4) / 2 - v1) * (ladder[rung + (blocks - 1) % BLOCKS + TIMES] - since)
    if ladder[JUMP_TIME] > since and sign * ladder[JUMP_SIZE] > _EXPLAINED * gained:
        return False
    record = v4 > _SPEED_UP * fastest and v4 - v3 > (v2 - v1) / 2
    surge = v4 > _SURGE * v1 and v1 > least_gain / 2 and v4 - v3 > v3 - v2 > v2 - v1 > least_gain / 3
    return (record or surge) and _alert(ladder, rung, blocks, v4)


@piece
def _alert(ladder: Floats, rung: int, blocks: int, speed: float) -> bool:
    """Each alert doubles the rest after it, which only a still higher speed cuts short.

    So a channel that often speeds up, and never fails, costs a number of fits that grows as the log of its age.
    """
    if blocks < ladder[rung + REST_END] and speed < _FASTER_STILL * ladder[rung + ALERTED]:
        return False
    ladder[rung + ALERTED], ladder[rung + REST] = speed, min(2 * ladder[rung + REST] + 1, 4.0 * blocks)
    ladder[rung + REST_END] = blocks + ladder[rung + REST]
    return True
