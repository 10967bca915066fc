import numpy as np
import pytest
from pydantic import ValidationError

from stillmark import Tracker
from stillmark.config.tracking import TrackingSettings
from stillmark.engine.records import blank_estimates
from stillmark.engine.stage import Run
from stillmark.engine.tracking import Tracking
from stillmark.estimation.tracker.results import COLUMNS
from stillmark.flags import FLAG_NAMES, Flag
from stillmark.times import SECOND, iso
from tests.benchmarks.accuracy.scenarios import blunders, daily_cycle, quantised

TIMES = (1_700_000_000 + 600 * np.arange(3000)) * SECOND
VALUES = np.array([make(np.random.default_rng(1)).value for make in (blunders, daily_cycle, quantised)])


def track(values, cuts=(), times=TIMES, spare_columns=0, **settings):
    """The channels' readings are interleaved, and given in batches that end at the cuts."""
    stage, channels = Tracking(TrackingSettings(**settings)), len(values)
    states = np.zeros((channels, len(stage.initial) + spare_columns))[:, spare_columns:]
    states[:] = stage.initial
    rows, events = blank_estimates(values.size), []
    rows["channel"], rows["time"] = np.tile(np.arange(channels), len(times)), np.repeat(times, channels)
    rows["value"], rows["flags"] = values.T.ravel(), Flag.EXTRAPOLATED
    for batch in np.split(rows, cuts):
        run = Run(batch, np.full(len(batch), np.nan), channels - 1 - batch["channel"], list("abc"), None)
        stage.run(states, run)
        events += run.events
    return rows, events


def test_the_stage_gives_the_trackers_numbers_and_events():
    rows, events = track(VALUES, periods=["12.42h"], weight_function="IGG III", readings_per_false_jump=1e4)
    for channel, values in enumerate(VALUES):
        tracker = Tracker(periods=[12.42 * 3600], weight_function="igg3", readings_per_false_jump=1e4)
        alone, own = tracker.update_many(TIMES / SECOND, values), rows[rows["channel"] == channel]
        assert all(np.array_equal(own[name], getattr(alone, name)) for name in COLUMNS)
        assert np.array_equal(own["flags"], alone.flags | Flag.EXTRAPOLATED)
        assert [event.kind for event in events if event.channel == "abc"[channel]] == [
            e.kind for e in alone.events
        ]


@pytest.mark.parametrize("spare_columns", [0, 3])
def test_batches_change_nothing(spare_columns):
    cuts = np.unique([*range(1, 60), *np.random.default_rng(0).integers(1, VALUES.size, 200)])
    (whole, events), (pieces, same_events) = track(VALUES), track(VALUES, cuts, spare_columns=spare_columns)
    assert whole.tobytes() == pieces.tobytes()
    assert events == same_events


def test_a_jump_as_published():
    values = np.repeat([[20.0, 30.0]], 50, axis=1) + 0.1 * np.random.default_rng(0).standard_normal(100)
    rows, (suspected, jump) = track(values, times=TIMES[:100])
    assert suspected.record().keys() == {"id", "kind", "channel", "time", "onset", "size"}
    assert jump.record().keys() == suspected.record().keys() | {"sigma", "before", "after"}
    assert jump.fields["onset"] == iso(TIMES[50])
    assert rows["time"][rows["flags"] & Flag.JUMP > 0].tolist() == [jump.time]
    assert np.flatnonzero(rows["flags"] & Flag.JUMP_SUSPECTED).tolist() == list(range(51, 59))

    _, (_, without_one) = track(np.delete(values, 55, axis=1), times=np.delete(TIMES[:100], 55))
    assert without_one.time != jump.time
    assert without_one.id == jump.id


def test_more_events_than_one_call_of_the_kernel_holds():
    values = np.repeat([[0.0, 50.0] * 75], 20, axis=1) + np.random.default_rng(0).standard_normal((3, 3000))
    _, events = track(values)
    assert sum(event.kind == "jump" for event in events) == 3 * 149
    assert len({event.id for event in events}) == len(events)


def test_each_pattern_of_flags_has_its_names():
    assert [tuple(flag.name.lower() for flag in Flag(bits)) for bits in range(2 * max(Flag))] == FLAG_NAMES


@pytest.mark.parametrize(
    "settings", [{"weight_function": "best"}, {"periods": ["0s"]}, {"readings_per_false_jump": 3}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        TrackingSettings(**settings)
