import numpy as np
import pytest

from stillmark.compiled import kernel
from stillmark.engine.events import Accelerating, Forecast
from stillmark.estimation.forecast.constants import WALKS
from stillmark.estimation.forecast.history import HISTORY, append
from stillmark.estimation.forecast.likelihood import WINDOW, open_window
from stillmark.estimation.forecast.models import steady
from stillmark.flags import Flag
from stillmark.times import DAY, SECOND
from tests.benchmarks import forecast as benchmark
from tests.benchmarks.arch_dam import Dam
from tests.benchmarks.forecast import forecasts, outlooks, scores, simulated_failures
from tests.engine.live_site import HOUR, START, Site, every
from tests.engine.slopes import CALM_KINDS, FAILURES, calm, measured
from tests.outside import outside


def creep_to_failure(count=950, failure=1000, size=100):
    return -size * np.log(1 - np.arange(count) / failure)


def hourly(truth, seed, **options):
    return every(HOUR, len(truth)), measured(np.random.default_rng(seed), truth, **options)


def standing(events, hour):
    """Earliest, failure time and latest, in hours."""
    return (benchmark.standing(events, START + hour * HOUR) - START) / HOUR


@pytest.mark.parametrize("per_day", [1, 4, 24])
def test_the_textbook_slope_fails_on_day_ten(per_day):
    days = np.arange(8 * per_day + 1) / per_day
    events = forecasts(every(DAY // per_day, len(days)), -10 * np.log(1 - days / 10))
    earliest, time, latest = standing(events, 8 * 24) / 24
    assert time == pytest.approx(10, abs=0.05)
    assert 8 < earliest < time < latest


@pytest.mark.parametrize("kind", ["Standard", "A step of 20 σ"])
def test_slopes_that_keep_to_the_law_are_forecast_closely(kind):
    found = scores(simulated_failures(np.random.default_rng(1), 30, **FAILURES[kind]))
    assert found["Answered"] > 0.9
    assert found["Error"] < 0.05
    assert found["Before `earliest`"] == 0


@pytest.mark.parametrize(
    "kind",
    ["α from 2 to 3.5", "Fails at 5 to 50 times its first speed", "Change of regime", "Lurches of 30%"],
)
def test_earliest_holds_on_slopes_that_break_the_law(kind):
    found = scores(simulated_failures(np.random.default_rng(1), 30, **FAILURES[kind]))
    assert found["Answered"] > 0.4
    assert found["Before `earliest`"] <= 0.05


def test_the_real_slope():
    outside("field")
    found = scores(benchmark.real_slope())
    assert (found["Answered"], found["Before `earliest`"]) == (1, 0)
    assert found["Error"] <= found["Inverse velocity"]
    assert found["Warning"] >= 0.2
    (record,) = benchmark.field_records("slope_failure")
    assert {event.kind for event in outlooks(*record)} == {"accelerating", "forecast"}


def test_the_real_ruptures():
    outside("field")
    found = scores(benchmark.real_failures("ruptures"))
    assert found["Answered"] >= 0.64
    assert found["Error"] < 3.1
    assert found["Before `earliest`"] <= 0.125
    assert found["Warning"] >= 0.2


@pytest.mark.parametrize(("interval", "scale", "offset"), [(SECOND, -1e-6, 0), (7 * DAY, 1e4, 6e9)])
def test_any_direction_unit_and_interval(interval, scale, offset):
    values = offset + scale * measured(np.random.default_rng(2), creep_to_failure(900))
    events = forecasts(every(interval, 900), values)
    assert START + 990 * interval < events[-1].failure_time < START + 1010 * interval


@pytest.mark.parametrize("kind", CALM_KINDS)
@pytest.mark.slow
def test_false_forecasts_are_rare(kind):
    rng, most = np.random.default_rng(3), 8 if kind.startswith("seasonal") else 2
    assert sum(bool(forecasts(every(HOUR, 3000), calm(rng, kind))) for _ in range(150)) <= most


@pytest.mark.parametrize("values", [np.zeros(300), np.arange(300.0), np.arange(300.0) // 40])
def test_nothing_is_said_of_exact_steady_records(values):
    assert not outlooks(every(HOUR, 300), values)


def test_a_constant_acceleration_gets_no_date():
    (event,) = outlooks(every(HOUR, 300), np.arange(300.0) ** 2)
    assert isinstance(event, Accelerating)


def test_a_cycle_that_is_known_is_no_acceleration():
    events = outlooks(*hourly(300 * np.sin(2 * np.pi * np.arange(5000) / 500), 3))
    assert all(event.time < START + 750 * HOUR for event in events)


def test_no_forecast_on_real_records_that_did_not_fail():
    outside("gnss/pbo")
    real = [*benchmark.field_records("surges"), *benchmark.field_records("cracks")]
    real += [*list(benchmark.gnss_records())[::8], Dam().series("Water_Level")]
    assert not any(forecasts(*record) for record in real)


def test_accelerating_comes_before_the_date_and_flags_the_estimates():
    site = Site()
    rows = site.feed("slope", *hourly(-creep_to_failure(), 4))
    (early,), first = site.events("slope", Accelerating), site.events("slope", Forecast)[0]
    assert early.onset < early.time < first.time
    assert early.rate < 0
    assert early.speed_up > 1.8
    assert np.array_equal(rows["flags"] & Flag.ACCELERATING != 0, rows["time"] >= early.time)


@pytest.mark.parametrize(("later_speed", "by"), [(0.0, 1050), (0.4, 1200), (1.0, 2500)])
def test_withdrawn_when_the_slope_slows_or_long_stays_as_fast(later_speed, by):
    rising = creep_to_failure(850)
    truth = np.append(rising, rising[-1] + later_speed * (rising[-1] - rising[-2]) * np.arange(1, 1700))
    events = outlooks(*hourly(truth, 4))
    kinds = [event.kind for event in events]
    assert kinds[kinds.index("forecast_withdrawn") :] == ["forecast_withdrawn", "acceleration_ended"]
    assert START + 850 * HOUR < events[-1].time < START + by * HOUR


def test_nothing_is_withdrawn_while_the_speed_rises_more_gently():
    rising = creep_to_failure(850)
    speeds = (rising[-1] - rising[-2]) * (1 + np.arange(1500) / 1000)
    events = forecasts(*hourly(np.append(rising, rising[-1] + speeds.cumsum()), 4))
    assert {event.kind for event in events} == {"forecast"}
    assert standing(events, 2350)[1] > 2350


def test_a_slip_withdraws_nothing_and_earliest_stays_ahead():
    events = forecasts(*hourly(creep_to_failure(980) + 40 * (np.arange(980) > 850), 5))
    assert {event.kind for event in events} == {"forecast"}
    assert len(events) < 70
    assert standing(events, 980)[1] == pytest.approx(1000, abs=10)
    assert all(standing(events, hour)[0] > hour for hour in range(800, 980))


def test_a_sudden_turn_for_the_worse_is_not_waited_for():
    rising = creep_to_failure(800)
    truth = np.append(rising, rising[-1] + creep_to_failure(18, failure=20, size=200))
    assert standing(forecasts(*hourly(truth, 5, blunders=0)), 818)[1] == pytest.approx(820, abs=3)


@pytest.mark.parametrize("start", [0, 500])
def test_a_failure_after_a_faster_episode(start):
    settling = 3000 * -np.expm1(-np.maximum(np.arange(1500) - start, 0) / 100)
    events = forecasts(*hourly(np.append(settling, settling[-1] + creep_to_failure(900)), 6))
    assert standing(events, 2400)[1] == pytest.approx(2500, abs=15)


def test_batches_change_nothing():
    record, whole, split = hourly(creep_to_failure(), 7), Site(), Site()
    whole.feed("slope", *record)
    split.feed("slope", *record, splits=range(1, 950, 3))
    assert whole.events("slope", Forecast) == split.events("slope", Forecast) != []
    assert whole.profiles["slope"].save(0).tobytes() == split.profiles["slope"].save(0).tobytes()


@pytest.mark.parametrize(("faster", "since"), [(24, 0.5), (60, 0.7), (1800, 0.78), (0.1, 0.5)])
def test_a_change_of_cadence(faster, since):
    slow = np.arange(0, since * 400, min(faster, 1))
    hours = np.append(slow, np.arange(slow[-1] + 1, 340, 1 / max(faster, 1)))
    values = measured(np.random.default_rng(8), -100 * np.log(1 - hours / 400))
    events = forecasts(START + (hours * HOUR).astype(np.int64), values)
    for hour in (310, 325, 339):
        assert standing(events, hour)[1] == pytest.approx(400, abs=0.08 * (400 - hour))


@pytest.mark.parametrize("before", [0.0, 0.3, 1.0])
def test_however_the_creep_gives_way(before):
    """The creep's speed, in units of the law's at the onset."""
    truth = np.append(0.2 * before * np.arange(-700, 0), creep_to_failure(800, size=200))
    events = forecasts(*hourly(truth, 9))
    assert standing(events, 1500)[1] == pytest.approx(1700, abs=20)
    assert START + 400 * HOUR < events[-1].onset < START + 1000 * HOUR


@kernel
def fill(histories, times, values):
    for i in range(len(times)):
        append(histories[0], times[i], values[i])


@kernel
def steady_score(histories, windows, size):
    open_window(windows[0], histories[0], size, 0.0)
    return steady(windows[0])


@pytest.mark.parametrize("count", [1, 7, 88, 89, 1000, 20_000])
def test_the_history_covers_every_reading_once(count):
    histories, values = np.zeros(1, HISTORY), np.sqrt(np.arange(count))
    times = np.random.default_rng(10).choice([1.0, 3600.0], count).cumsum()
    fill(histories, times, values)
    counts, means, spreads = (histories[0][k][: histories[0]["used"]] for k in ("count", "value", "spread"))
    cuts = counts.cumsum().astype(int)
    assert cuts[-1] == count
    assert means == pytest.approx([part.mean() for part in np.split(values, cuts[:-1])])
    assert spreads == pytest.approx([part.std() for part in np.split(times, cuts[:-1])], abs=1e-3)


def test_the_likelihood_is_that_of_dense_generalised_least_squares():
    rng, histories, size = np.random.default_rng(11), np.zeros(1, HISTORY), 70
    fill(histories, np.arange(500.0), rng.normal(size=500).cumsum() / 4 + rng.normal(size=500))
    times, values, counts = (
        histories[0][k][: histories[0]["used"]][-size - 1 :] for k in ("time", "value", "count")
    )
    difference, steps, moves = np.diff(np.eye(size + 1), axis=0), np.diff(times), np.diff(values)
    expected = []
    for walk in WALKS:
        noise = difference * (counts.max() / counts) @ difference.T + np.diag(walk * steps / steps.sum())
        weighted = np.linalg.solve(noise, np.array([steps, moves]).T)
        squares = moves @ weighted[:, 1] - (steps @ weighted[:, 1]) ** 2 / (steps @ weighted[:, 0])
        expected.append(-(size - 2) / 2 * (np.log(squares) + np.linalg.slogdet(noise)[1] / size))
    assert steady_score(histories, np.empty(1, WINDOW), size) == pytest.approx(max(expected))
