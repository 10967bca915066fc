import numpy as np
import pytest

from stillmark.estimation.epochs import cut_epochs, new_roster
from stillmark.times import SECOND


def cycles(offsets, count=30, interval=3600):
    """Rows of time, member and cycle."""
    offsets = np.broadcast_to(offsets, (count, np.shape(offsets)[-1]))
    cycle, member = np.indices(offsets.shape).reshape(2, -1)
    rows = np.column_stack([cycle * interval + offsets.ravel(), member, cycle]).astype(np.int64)
    return rows[np.argsort(rows[:, 0], kind="stable")]


def cut(rows):
    """For each epoch, the cycles of its readings; and the table of missed turns."""
    found = cut_epochs(
        new_roster(rows[:, 1].max() + 1), rows[:, 1].copy(), rows[:, 0] * float(SECOND), np.inf
    )
    return [sorted(set(part)) for part in np.split(rows[:, 2], found.stops[:-1])], ~np.isnan(found.missed)


SHUFFLED = np.random.default_rng(0).permuted(np.tile(20 * np.arange(60), (30, 1)), axis=1)
TIMINGS = {
    "together": [0, 0, 0],
    "a pair": [0, 15],
    "two loggers": [0, 1, 2, 600, 601, 602],
    "evenly spread": 720 * np.arange(5),
    "a long round": 45 * np.arange(60),
    "any order": SHUFFLED,
}


@pytest.mark.parametrize("name", TIMINGS)
def test_each_cycle_is_one_epoch(name):
    epochs, missed = cut(cycles(TIMINGS[name]))
    assert epochs == [[k] for k in range(30)]
    assert not missed.any()


@pytest.mark.parametrize("name", [name for name in TIMINGS if name != "evenly spread"])
@pytest.mark.parametrize("seed", range(5))
def test_lost_readings_and_a_start_in_mid_cycle_mix_no_cycles(name, seed):
    rng, rows = np.random.default_rng(seed), cycles(TIMINGS[name])
    members = rows[:, 1].max() + 1
    lost = (rng.random(len(rows)) < 0.1) & (rows[:, 2] > 2) | (rows[:, 2] == 9) & (rows[:, 1] == 0)
    kept = rows[~lost][rng.integers(members) :]
    epochs, missed = cut(kept)
    assert epochs == [[k] for k in np.unique(kept[:, 2])]
    assert missed.sum() == members * len(epochs) - len(kept)


@pytest.mark.parametrize("first", [5, 20, 40, 55])
def test_a_round_with_a_short_rest_is_found_from_any_start(first):
    assert cut(cycles(52 * np.arange(60))[first:])[0][-25:] == [[k] for k in range(5, 30)]


@pytest.mark.parametrize("later", [600, 6 * 3600])
def test_a_change_of_pace_mixes_no_cycles(later):
    before, after = cycles([0, 15], 10), cycles([0, 15], 10, later) + np.array([10 * 3600, 0, 10])
    rows = np.vstack([before, np.delete(after, [2, 7], axis=0)])
    assert cut(rows)[0] == [[k] for k in range(20)]


def test_a_slower_member_is_awaited_only_on_its_turn():
    rows = cycles([0, 15], 60)
    _, missed = cut(rows[(rows[:, 1] == 0) | (rows[:, 2] % 6 == 0) & (rows[:, 2] != 36)])
    assert np.flatnonzero(missed[7:, 1]).tolist() == [36 - 7]
