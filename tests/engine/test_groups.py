import numpy as np
import pytest
from scipy.signal import lfilter

from stillmark.config.groups import Group
from stillmark.engine.groups import GroupWatch
from stillmark.flags import Flag
from stillmark.times import SECOND, iso
from tests.engine.live_site import HOUR, START, Site, every

COUNT = 700
TICKS, TIMES = np.arange(COUNT), every(HOUR, COUNT)
SILENCE = slice(600, 640)


def together(members, seed=0, correlation=0.95):
    rng = np.random.default_rng(seed)
    shared, own = rng.normal(size=(COUNT, 1)), rng.normal(size=(COUNT, members))
    steps = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    return lfilter([1], [1, -0.97], steps, axis=0) + 0.2 * rng.normal(size=own.shape)


def watch(table, *, stagger=0, jitter=0, **group):
    site, rng, members = Site(), np.random.default_rng(9), tuple(f"m{j}" for j in range(table.shape[1]))
    for j, name in enumerate(members):
        site.feed(name, TIMES + j * stagger + rng.integers(0, jitter + 1, COUNT), table[:, j], forecast=False)
    return site, GroupWatch(Group(name="site", match="#", **group), members)


def series(readings, name):
    """Each reading's epoch, value and sigma."""
    times, values, sigmas = np.array([reading[1:] for reading in readings if reading[0] == name]).T
    return ((times - START) // HOUR).astype(int), values, sigmas


def without(table, *members):
    table = table.copy()
    table[SILENCE, members] = np.nan
    return table


@pytest.mark.parametrize("member", [0, 2, 4])
@pytest.mark.parametrize(("stagger", "jitter"), [(0, 0), (0, 90 * SECOND), (HOUR // 6, 5 * SECOND)])
def test_a_silent_member_is_inferred_in_each_epoch_that_it_misses(member, stagger, jitter):
    table = together(5) * [1, -2, 50, 1, 0.01] + [0, 1e6, 0, 5, 0] + np.outer(TICKS, [0.1, 0, -2, 0, 0])
    site, group = watch(without(table, member), stagger=stagger, jitter=jitter)
    readings, events = site.derive(group)
    epochs, values, sigmas = series(readings, f"m{member}/inferred")
    assert len(readings) == len(epochs)
    assert not events
    assert epochs.tolist() == list(range(600, 640))
    misses = values - table[epochs, member]
    assert abs(misses / sigmas).max() < 4
    assert sigmas.max() < 0.5 * np.std(
        table[:, member] - np.polyval(np.polyfit(TICKS, table[:, member], 1), TICKS)
    )
    assert group.outputs[f"m{member}/inferred"][1:3] == (False, Flag.INFERRED)


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_the_sigma_is_honest(correlation):
    scores = []
    for seed in range(6):
        table = together(4, seed, correlation)
        table[:, 0] += np.random.default_rng(seed).normal(0, 0.05, COUNT).cumsum()
        holed = np.where(
            (TICKS // 10 % 4 == 3)[:, None] & (TICKS > 200)[:, None] & [True, False, False, False],
            np.nan,
            table,
        )
        site, group = watch(holed)
        epochs, values, sigmas = series(site.derive(group)[0], "m0/inferred")
        scores += list((values - table[epochs, 0]) / sigmas)
    assert 0.75 < np.std(scores) < 1.2


def test_a_companions_own_step_or_blunder_is_not_passed_on():
    table = together(5)
    holed = without(table, 0)
    holed[610:, 1] += 50
    holed[620, 2] -= 500
    site, group = watch(holed)
    epochs, values, sigmas = series(site.derive(group)[0], "m0/inferred")
    assert abs((values - table[epochs, 0]) / sigmas).max() < 4


def test_a_slower_member_is_not_silent_between_its_readings():
    table = together(4)
    table[TICKS % 6 > 0, 3] = np.nan
    site, group = watch(without(table, 3))
    assert series(site.derive(group)[0], "m3/inferred")[0].tolist() in (
        [*range(600, 640, 6)],
        [*range(600, 643, 6)],
    )


def test_nothing_is_inferred_from_too_little():
    table = together(3)
    table[10:, 0] = table[:, 1] = np.nan
    site, group = watch(table)
    assert site.derive(group)[0] == []


@pytest.mark.parametrize(("stepping", "expected"), [(6, 1), (3, 1), (2, 0)])
def test_members_that_step_together_are_one_event(stepping, expected):
    table = np.random.default_rng(1).normal(size=(COUNT, 6))
    table[300:, :stepping] += [12, 9, -10, 15, 8, 11][:stepping]
    table[500:, 5] += 20
    site, group = watch(table, stagger=20 * SECOND)
    events = site.derive(group)[1]
    assert len(events) == expected
    for event in events:
        assert (event.kind, event.channel, event.fields["reporting"]) == ("group_jump", "site", 6)
        assert iso(TIMES[300]) <= event.fields["onset"] < iso(TIMES[301])
        assert event.fields["members"]["m0"] == pytest.approx(12, abs=2)


def test_the_common_mode_is_removed_and_a_members_own_movement_is_kept():
    rng = np.random.default_rng(2)
    common, own = rng.normal(0, 5, COUNT) + 30 * (TICKS >= 400), np.zeros((COUNT, 8))
    own[:, 0], own[:, 1] = 0.2 * TICKS, 25 * (TICKS >= 200)
    table = common[:, None] + own + 1000 * np.arange(8) + rng.normal(size=own.shape)
    table[:100, 7] = np.nan
    site, group = watch(without(table, 2, 3), stagger=SECOND, remove_common_mode=True, infer=False)
    readings, _ = site.derive(group)
    epochs, values, _ = series(readings, "site/common")
    assert np.std(values - common[epochs]) < 0.7
    for j in range(8):
        epochs, values, _ = series(readings, f"m{j}/local")
        assert len(epochs) == len(site.rows[f"m{j}"])
        assert np.std(values - own[epochs, j]) < 1.3


def test_batches_change_nothing():
    rng, table = np.random.default_rng(3), together(5)
    table[400:] += 40
    table[rng.random(table.shape) < 0.03] = np.nan
    site, group = watch(without(table, 4), stagger=SECOND, jitter=60 * SECOND, remove_common_mode=True)
    readings, events = site.derive(group)
    assert len(events) == 1
    horizons = np.sort(rng.choice(np.concatenate([rows["time"] for rows in site.rows.values()]), 600))
    assert repr(site.derive(group, horizons.tolist())) == repr((readings, events))
