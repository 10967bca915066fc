import numpy as np
import pytest

from stillmark.config.models import ModelSettings
from stillmark.engine.forecast import KEPT, TRACE, Forecasting
from stillmark.engine.stage import Run
from stillmark.estimation.forecast import trace
from stillmark.times import DAY, SECOND, iso
from tests.benchmarks.arch_dam import Dam
from tests.benchmarks.forecast import forecasts, gnss_records, standing
from tests.engine.live_site import HOUR, START, Site, every
from tests.engine.slopes import CALM_KINDS, calm, failing, measured
from tests.outside import outside


def creep_to_failure(count=950, failure=1000, size=100):
    return -size * np.log(1 - np.arange(count) / failure)


@pytest.mark.parametrize("per_day", [1, 4, 24])
def test_the_textbook_slope_fails_on_day_ten(per_day):
    days = np.arange(8 * per_day + 1) / per_day
    events = forecasts(every(DAY // per_day, len(days)), -10 * np.log(1 - days / 10))
    time, earliest, latest = standing(events, 8 * 24) / 24
    assert time == pytest.approx(10, abs=0.05)
    assert earliest <= time <= latest
    assert events[-1].fields["onset"] < iso(START + 2 * DAY)


def test_noisy_failures_are_forecast_within_a_tenth_of_the_time_left():
    rng, errors, covered = np.random.default_rng(1), [], 0
    for _ in range(9):
        values, onset, failure = failing(rng)
        tick = int(onset + 0.8 * (failure - onset))
        time, earliest, latest = standing(forecasts(every(HOUR, tick + 1), values[: tick + 1]), tick)
        errors.append(abs(time - failure) / (failure - tick))
        covered += earliest <= failure <= latest
    assert np.median(errors) < 0.1
    assert covered >= 7


@pytest.mark.parametrize(("interval", "scale", "offset"), [(SECOND, -1e-6, 0), (7 * DAY, 1e4, 6e9)])
def test_any_direction_unit_and_interval(interval, scale, offset):
    values = offset + scale * measured(np.random.default_rng(2), creep_to_failure(900))
    events = forecasts(every(interval, 900), values)
    assert iso(START + 990 * interval) < events[-1].fields["failure_time"] < iso(START + 1010 * interval)


@pytest.mark.parametrize("kind", sorted(set(CALM_KINDS) - {"changing rate"}))
def test_no_forecast_without_a_failure(kind):
    rng = np.random.default_rng(3)
    assert not any(forecasts(every(HOUR, 2000), calm(rng, kind, 2000)) for _ in range(4))


@pytest.mark.parametrize(
    "values", [np.zeros(300), np.arange(300.0), np.arange(300.0) // 40, np.arange(300.0) ** 2]
)
def test_no_forecast_from_exact_records(values):
    assert not forecasts(every(HOUR, 300), values)


def test_no_forecast_on_real_gnss():
    outside("gnss/pbo")
    assert not any(forecasts(*record) for record in list(gnss_records())[::8])


@pytest.mark.parametrize("later_speed", [0.0, 0.5, 1.0])
def test_withdrawn_when_the_slope_stops_accelerating(later_speed):
    rising = creep_to_failure(850)
    truth = np.append(rising, rising[-1] + later_speed * (rising[-1] - rising[-2]) * np.arange(1, 400))
    events = forecasts(every(HOUR, len(truth)), measured(np.random.default_rng(4), truth))
    assert [event.kind for event in events].index("forecast_withdrawn") == len(events) - 1 > 0
    assert events[-1].time < START + (1100 if later_speed == 1 else 950) * HOUR


def test_a_lurch_forward_withdraws_nothing_and_updates_do_not_flood():
    truth = creep_to_failure(980) + 40 * (np.arange(980) > 850)
    events = forecasts(every(HOUR, 980), measured(np.random.default_rng(5), truth))
    assert {event.kind for event in events} == {"forecast"}
    assert len(events) < 30
    assert standing(events, 980)[0] == pytest.approx(1000, abs=10)


def test_a_sudden_turn_for_the_worse_is_not_waited_for():
    rising = creep_to_failure(800)
    truth = np.append(rising, rising[-1] + creep_to_failure(18, failure=20, size=200))
    events = forecasts(every(HOUR, 818), measured(np.random.default_rng(5), truth, blunders=0))
    assert standing(events, 818)[0] == pytest.approx(820, abs=3)


def test_a_failure_after_a_faster_episode():
    settling = 3000 * -np.expm1(-np.arange(1500) / 100)
    truth = np.append(settling, settling[-1] + creep_to_failure(900))
    events = forecasts(every(HOUR, 2400), measured(np.random.default_rng(6), truth))
    assert standing(events, 2400)[0] == pytest.approx(2500, abs=15)


def test_batches_change_nothing():
    values, whole, split = measured(np.random.default_rng(7), creep_to_failure()), Site(), Site()
    whole.feed("slope", every(HOUR, 950), values)
    split.feed("slope", every(HOUR, 950), values, splits=range(1, 950, 3))
    assert whole.events("slope", "forecast") == split.events("slope", "forecast") != []
    assert whole.profiles["slope"].save(0).tobytes() == split.profiles["slope"].save(0).tobytes()


@pytest.mark.parametrize(("faster", "since"), [(24, 0.5), (60, 0.7), (1800, 0.78), (0.1, 0.5)])
def test_a_change_of_cadence(faster, since):
    slow = np.arange(0, since * 400, min(faster, 1))
    hours = np.append(slow, np.arange(slow[-1] + 1, 340, 1 / max(faster, 1)))
    values = measured(np.random.default_rng(8), -100 * np.log(1 - hours / 400))
    events = forecasts(START + (hours * HOUR).astype(np.int64), values)
    for tick in (310, 325, 339):
        time, earliest, latest = standing(events, tick)
        assert time == pytest.approx(400, abs=0.08 * (400 - tick))
        assert earliest <= 400 <= latest


@pytest.mark.parametrize(("before", "added"), [(0.0, 0.0), (0.3, 0.0), (1.0, 0.0), (0.7, 0.7), (1.5, 0.5)])
def test_however_the_creep_gives_way(before, added):
    """The creep's speed before the onset and beside the law, in units of the law's at the onset."""
    law = creep_to_failure(800, size=200) + 0.2 * added * np.arange(800)
    truth = np.append(0.2 * before * np.arange(-700, 0), law)
    events = forecasts(every(HOUR, 1500), measured(np.random.default_rng(9), truth))
    assert standing(events, 1450)[0] == pytest.approx(1700, abs=25)
    assert iso(START + 600 * HOUR) < events[-1].fields["onset"] < iso(START + 800 * HOUR)


def test_no_forecast_from_the_real_reservoir_level():
    assert not forecasts(*Dam().series("Water_Level"))


@pytest.mark.parametrize("count", [1, 7, 88, 89, 1000, 20_000])
def test_the_trace_covers_every_reading_once(count):
    site, values = Site(), np.sqrt(np.arange(count))
    times = START + np.random.default_rng(10).choice([SECOND, HOUR], count).cumsum()
    rows = site.feed("slope", times, values, forecast=False)
    rows["weight"] = 1
    stage = Forecasting(ModelSettings())
    states = stage.initial[None].copy()
    stage.run(states, Run(rows, values, np.zeros(count, np.int64), ["slope"], site))
    blocks = trace.blocks(states[0, TRACE:KEPT])
    assert blocks.counts.sum() == count
    cuts = blocks.counts.cumsum().astype(int)[:-1]
    assert blocks.values == pytest.approx([part.mean() for part in np.split(values[::-1], cuts)])
    assert blocks.spreads == pytest.approx(
        [part.std() for part in np.split(times[::-1] - START, cuts)], abs=10
    )
