"""Cycles that nobody named, and the annual one."""

from datetime import timedelta

import numpy as np
import pytest

from stillmark.arrays import runs
from tests.estimation.tracker.records import events, follow, index, noise, plateaus, proven_rate

HOUR, DAY = 3600, 86_400


@pytest.mark.parametrize(
    ("hours", "interval"), [(12.42, HOUR), (12.42, 600), (2.3, 600), (31, HOUR), (12, 900)]
)
@pytest.mark.parametrize("amplitude", [5, 30])
def test_a_cycle_that_nobody_named_hides_no_jump_and_is_no_rate(hours, interval, amplitude):
    cycle = amplitude * np.sin(2 * np.pi * np.arange(4000) * interval / (hours * HOUR) + 1)
    truth = cycle + plateaus((2500, 0), (700, 8), (800, 0))
    result = follow(truth + noise(4000), interval=interval)
    assert [index(jump.onset, interval) for jump in events(result, "jump")][-2:] == [2500, 3200]
    assert (
        np.abs(result.estimate - truth)[2000:].mean() < 0.3
    )  # a filter that follows the cycle has about 0.6
    assert not proven_rate(cycle + noise(4000), interval)[1000:].any()


def test_a_cycle_that_changes_its_period_is_found_again():
    truth = 8 * np.sin(2 * np.pi * np.cumsum(1 / plateaus((2000, 17), (3000, 9))))
    assert np.abs(follow(truth + noise(5000), interval=HOUR).estimate - truth)[4000:].mean() < 0.2


def test_a_cycle_that_stops_is_dropped():
    truth = 8 * np.sin(2 * np.pi * np.arange(2600) / 17) * plateaus((2000, 1), (600, 0))
    assert np.abs(follow(truth + noise(2600), interval=HOUR).estimate[2400:]).mean() < 0.2


def test_a_cycle_of_a_week_is_movement():
    phase = 2 * np.pi * np.arange(4000) / 168
    rate = proven_rate(70 * np.sin(phase) + noise(4000), HOUR)[-168:]
    assert (rate.min(), rate.max()) == pytest.approx((-20 * np.pi, 20 * np.pi), rel=0.1)


def swing(amplitude, period, interval, count):
    """Readings, and the true speed in units a day. The period is in readings."""
    phase, peak = 1 + 2 * np.pi * np.arange(count) / period, amplitude * 2 * np.pi / period * DAY / interval
    return amplitude * np.sin(phase) + noise(count), peak * np.cos(phase), peak


@pytest.mark.parametrize(
    ("amplitude", "period", "interval", "count"),
    [
        (50, 12.2, 30 * DAY, 18),  # the first seasons, before they can be learned
        (50, 52.2, 7 * DAY, 70),
        (300, 52.2, 7 * DAY, 70),
        (50, 365.25, DAY, 480),
        (50, 60, DAY, 400),
        (50, 120, 6 * HOUR, 800),
        (10, 720, HOUR, 3000),
    ],
)
def test_ground_that_swings_to_and_fro_proves_its_speed_each_time(amplitude, period, interval, count):
    values, speed, peak = swing(amplitude, period, interval, count)
    proven = proven_rate(values, interval) * np.sign(speed)
    _, *fast, _ = (slice(*span) for is_fast, *span in runs(np.abs(speed) > 0.6 * peak) if is_fast)
    assert fast
    assert all(proven[span].max() > 0.6 * peak for span in fast)


def test_a_long_trend_proves_no_speed_that_is_past():
    values, speed, peak = swing(300, 720, HOUR, 3000)
    assert (np.abs(proven_rate(values, HOUR)) - np.abs(speed))[100:].max() < 0.2 * peak


@pytest.mark.parametrize("amplitude", [20, 50, 300])
def test_the_turn_of_a_weekly_swing_is_not_taken_for_sunshine(amplitude):
    values, speed, peak = swing(amplitude, 168, HOUR, 1400)
    assert np.abs(follow(values, interval=HOUR).rate - speed)[168:].mean() < 0.2 * peak


@pytest.mark.parametrize("days", [1, 7])
def test_a_seasonal_drawdown_is_in_the_rate_every_year(days):
    phase = 2 * np.pi * np.arange(0, 6 * 365, days) / 365.25
    values, speed = 50 * np.sin(phase) + noise(len(phase)), 50 * 2 * np.pi / 365.25 * np.cos(phase)
    late = phase > 3 * 2 * np.pi
    assert follow(values, interval=days * DAY).rate[late] == pytest.approx(speed[late], abs=0.06)
    assert proven_rate(values, days * DAY)[late] == pytest.approx(speed[late], abs=0.1)


def test_a_season_that_stays_away_proves_no_rate():
    phase = 2 * np.pi * np.arange(6 * 365) / 365.25
    values = 50 * np.cos(np.minimum(phase, 5 * 2 * np.pi)) + noise(len(phase))
    assert np.abs(proven_rate(values, DAY)[5 * 365 + 10 :]).max() < 0.45  # the season's own is 0.86


def test_a_year_that_is_named_is_left_out_of_the_rate():
    values = 50 * np.sin(2 * np.pi * np.arange(5 * 365) / 365.25) + noise(5 * 365)
    assert np.abs(follow(values, interval=DAY, periods=[timedelta(days=365.25)]).rate[-365:]).max() < 0.05
