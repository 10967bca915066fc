"""What holds for every record."""

import copy
import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from stillmark import InputError, Tracker
from stillmark.estimation.tracker.results import COLUMNS
from tests.estimation.tracker.records import START, follow, noise, plateaus


def eventful(seed=0):
    x = np.arange(2000)
    values = (
        plateaus((700, 0), (600, 9), (700, -30))
        + 4 * np.sin(2 * np.pi * x / 144)
        + 0.02 * np.maximum(x - 900, 0)
    )
    values[50::97] += 20
    return values + noise(2000, seed)


def wild_record(rng):
    """Stretches of anything at all, at any scale, interval and stated sigma."""
    values, gaps, sigmas = [], [], []
    for _ in range(rng.integers(1, 12)):
        n, scale = rng.choice([1, 2, 5, 30, 300]), 10.0 ** rng.choice([-300, -30, -6, 0, 0, 0, 1, 6, 15, 30])
        x, white = np.arange(n), rng.standard_normal(n)
        shapes = (
            0 * x,
            x,
            white,
            np.round(white),
            np.cumsum(white),
            rng.standard_cauchy(n),
            np.exp(x / 9),
            np.sin(x),
        )
        values += [rng.choice([0, scale, 1e9]) + scale * shapes[rng.integers(len(shapes))]]
        gaps += [rng.choice([1e-5, 1, 600, 86_400, 1e6]) * np.exp(rng.choice([0, 1]) * rng.uniform(0, 3, n))]
        sigmas += [rng.choice([np.nan, np.nan, 0, 1e-40, 1, 1e40]) * np.exp(white)]
    return np.cumsum(np.concatenate(gaps)), np.concatenate(values).clip(-1e30, 1e30), np.concatenate(sigmas)


def check_sound(times, values, sigmas, **options):
    tracker = Tracker(**options)
    size = tracker.state.size
    result = tracker.update_many(times, values, sigmas)
    assert np.isfinite(result[: len(COLUMNS)]).all()
    assert np.isfinite(tracker.state).all()
    assert tracker.state.size == size
    assert ((result.weight >= 0) & (result.weight <= 1)).all()
    assert np.isfinite([number for event in result.events for number in event.fields.values()]).all()

    identities = [(event.kind, event.onset) for event in result.events]
    assert len(set(identities)) == len(identities)
    assert all(event.onset <= event.time for event in result.events)
    jumps = [event.kind == "jump_suspected" for event in result.events if event.kind.startswith("jump")]
    assert all(jumps[::2])
    assert not any(jumps[1::2])


def test_wild_records_leave_all_finite_and_events_in_order():
    for seed in range(400):
        check_sound(
            *wild_record(np.random.default_rng(seed)), weight_function=("auto", "huber", "igg3")[seed % 3]
        )


def test_a_long_record_leaves_the_state_finite():
    check_sound(np.arange(400_000.0), np.resize(eventful(), 400_000), None)


@pytest.mark.parametrize(("factor", "offset"), [(-1, 0), (1e-9, 0), (1e12, 0), (1, 1e6), (-0.37, -1e7)])
def test_mirrored_rescaled_or_offset(factor, offset):
    plain, dressed = follow(eventful()), follow(offset + factor * eventful())
    assert (dressed.estimate - offset) / factor == pytest.approx(plain.estimate, abs=1e-4)
    assert dressed.sigma / abs(factor) == pytest.approx(plain.sigma, abs=1e-4)
    assert dressed.rate[1:] / factor == pytest.approx(plain.rate[1:], abs=1e-2)
    assert [event[:3] for event in dressed.events] == [event[:3] for event in plain.events]


def test_the_interval_does_not_matter():
    values = plateaus((400, 0), (400, 6)) + 0.01 * np.arange(800) + noise(800)
    slow, fast = follow(values, interval=864_000), follow(values, interval=1)
    assert fast.estimate == pytest.approx(slow.estimate, abs=1e-6)
    assert fast.rate == pytest.approx(slow.rate * 864_000, rel=1e-3, abs=1e-3)


def test_one_by_one_equals_all_at_once_even_through_a_copy():
    values, tracker, results = eventful(), Tracker(), []
    for i, value in enumerate(values):
        results.append(tracker.update(datetime.fromtimestamp(START + 600 * i, UTC), value))
        if i in (5, 705):
            tracker = pickle.loads(pickle.dumps(copy.deepcopy(tracker)))
    whole = follow(values)
    assert np.array_equal(np.transpose([result[: len(COLUMNS)] for result in results]), whole[: len(COLUMNS)])
    assert tuple(event for result in results for event in result.events) == whole.events
    assert results[0].flags == ("warming_up",)


def test_a_missing_value_is_as_if_absent():
    values = np.array([np.nan, 1.0, 1.2, np.nan, 0.9, 1.1])
    tracker, present = Tracker(), ~np.isnan(values)
    singly = [tracker.update(time, value) for time, value in enumerate(values)]
    without = Tracker().update_many(np.flatnonzero(present), values[present])
    together = Tracker().update_many(np.arange(6), values)
    assert np.array_equal(together.estimate[present], without.estimate)
    assert np.array_equal(together.estimate, [result.estimate for result in singly], equal_nan=True)
    assert (singly[3].estimate, singly[3].weight, together.weight[3]) == (singly[2].estimate, 0, 0)


def test_every_kind_of_time_gives_the_same():
    moments = [datetime(2027, 1, 2, tzinfo=UTC) + timedelta(seconds=1.25 * i**2) for i in range(30)]
    naive = [moment.replace(tzinfo=None) for moment in moments]
    kinds = (moments, naive, [moment.timestamp() for moment in moments], np.array(naive, "datetime64[ns]"))
    first, *others = (Tracker().update_many(times, np.arange(30) + noise(30)).rate for times in kinds)
    assert all(np.array_equal(first, other) for other in others)
    assert not len(Tracker().update_many([], []).estimate)


@pytest.mark.parametrize(
    ("reading", "cause"),
    [
        ((100, 1.0), "times must increase"),
        ((99, 1.0), "times must increase"),
        ((1.8e12, 1.0), "not milliseconds"),
        ((np.nan, 1.0), "is no time"),
        (("noon", 1.0), "is no time"),
        ((200, np.inf), "is no reading"),
        ((200, 1e31), "is no reading"),
        ((200, "high"), "is no reading"),
        ((200, 1.0, -1.0), "is no sigma"),
    ],
)
def test_a_bad_reading_is_refused_and_changes_nothing(reading, cause):
    tracker = Tracker()
    tracker.update(100, 1.0)
    state = tracker.state
    with pytest.raises(InputError, match=cause):
        tracker.update(*reading)
    with pytest.raises(InputError, match=cause):
        tracker.update_many(*([part] for part in reading))
    assert np.array_equal(tracker.state, state)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"readings_per_false_jump": 1}, "from 100"),
        ({"periods": [0]}, "longer than zero"),
        ({"periods": range(1000, 1007)}, "at most 6"),
        ({"weight_function": "best"}, "no weight function"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(**options)


def test_lists_of_different_lengths():
    with pytest.raises(InputError, match="one length"):
        Tracker().update_many([1, 2, 3], [1.0, 2.0])
