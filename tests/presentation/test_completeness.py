import numpy as np
import pytest

from stillmark.presentation.report.completeness import Completeness
from tests.presentation.rig import HOUR, START


def completeness(hours, start, end, blocks=3):
    times, (start, end) = START + np.asarray(hours) * HOUR, START + HOUR * np.array([start, end])
    found = Completeness(start, end, times[times < start])
    for block in np.array_split(times[(times >= start) & (times <= end)], blocks):
        found.add(block)
    found.finish()
    return found


@pytest.mark.parametrize(
    ("hours", "start", "end", "share", "gaps"),
    [
        (np.r_[0:1001], 0, 1000, 1, 0),
        (np.r_[0:400, 500:1001], 0, 1000, 0.9, 1),
        (np.r_[0:750], 0, 1000, 0.75, 1),
        (np.r_[0:400, 600:1001], 500, 1000, 0.8, 1),
        (np.r_[500:1001], 0, 1000, 1, 0),
        (np.r_[0:100], 500, 1000, 0, 1),
        (np.r_[0:0], 0, 1000, 0, 0),
    ],
    ids=["whole", "a hole", "dies", "a hole over the start", "installed late", "long dead", "never"],
)
def test_share_and_gaps(hours, start, end, share, gaps):
    found = completeness(hours, start, end)
    assert (found.share, found.gaps) == (pytest.approx(share), gaps)


def test_scattered_losses_count():
    hours = np.flatnonzero(np.random.default_rng(1).random(10_000) < 0.8)
    assert completeness(hours, 0, 9999).share == pytest.approx(len(hours) / 10_000, abs=0.001)


def test_irregular_outages_are_gaps_though_they_are_alike_in_length():
    rng, month, excused = np.random.default_rng(2), np.arange(744, 1488), 0
    for _ in range(300):
        starts = np.cumsum(72 + rng.integers(24, 220, 7))
        hours = np.setdiff1d(np.arange(2200), starts[:, None] + np.arange(72))
        excused += completeness(hours, 744, 1488).share != pytest.approx(np.isin(month, hours).mean())
    assert not excused


def test_nights_weekends_and_bursts_are_no_gaps_but_a_lost_day_is():
    hours = np.arange(24 * 56)
    working = hours[(hours % 24 >= 8) & (hours % 24 < 18) & (hours // 24 % 7 < 5)]
    assert completeness(working, 24 * 21, 24 * 49).gaps == 0
    assert completeness(working[working // 24 != 30], 24 * 21, 24 * 49).gaps == 1
    bursts = (np.arange(100)[:, None] * 600 + np.arange(10)).ravel()
    assert completeness(bursts, 0, 59_409).share == 1
    assert completeness(bursts, 0, 70_000).gaps == 1
