import numpy as np
import pytest

from stillmark.engine.blunders import GRACE, BlunderCounts, is_blunder
from stillmark.engine.events import Jump
from stillmark.engine.records import blank_estimates
from stillmark.flags import Flag
from stillmark.times import SECOND

JUMP = Jump("a", 54 * SECOND, onset=50 * SECOND, size=10, sigma=1, before=0, after=10)


def record():
    """A step at 50 whose first two readings were doubted, a wild reading while it was in doubt, and one at 10."""
    rows = blank_estimates(100)
    rows["time"], rows["interval"], rows["value"] = np.arange(100) * SECOND, 1, 10.0 * (np.arange(100) >= 50)
    rows["value"][[10, 52]] = 10, 900
    rows["flags"][[10, 50, 51, 52]] = Flag.BLUNDER
    rows["flags"][51:54] |= np.uint32(Flag.JUMP_SUSPECTED)
    return rows


def test_a_confirmed_step_redeems_its_first_readings_and_no_others():
    assert np.flatnonzero(is_blunder(record(), [JUMP])).tolist() == [10, 52]
    assert np.flatnonzero(is_blunder(record(), [])).tolist() == [10, 50, 51, 52]


@pytest.mark.parametrize("batch", [1, 7, 100])
def test_the_count_never_falls_and_ends_right_however_readings_come(batch):
    rows, seen = record(), []
    counts = BlunderCounts(lambda: part[-1:])
    for first in range(0, 100, batch):
        part = rows[first : first + batch]
        if JUMP.time in part["time"]:
            counts.redeem(0, JUMP)
        counts.add(part)
        seen.append(int(counts.by_channel()[0]))
    assert seen == sorted(seen)
    assert seen[-1] == 2
    assert seen[(10 + GRACE) // batch] >= 1
