from datetime import UTC

import pytest

from stillmark.presentation import wording
from stillmark.presentation.messages import Item, compose

ONSET = "2024-01-21T20:00:00Z"


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (
            {"kind": "jump", "onset": ONSET, "size": -0.01234, "sigma": 0.0011, "before": 1402.5, "after": 1402.48766},
            "−0.0123 ± 0.0011 m, from 1402.5000 to 1402.4877, at 2024-01-21 20:00 UTC",
        ),
        (
            {"kind": "rate_change", "onset": ONSET, "before": 3.8e-6, "after": 0.00943, "sigma": 0.002},
            "from 0.0000 to 0.0094 m/day, at 2024-01-21 20:00 UTC",
        ),
        (
            {"kind": "alarm", "name": "x", "level": "watch", "previous": "normal", "quantity": "rate", "value": 1.5321},
            "x went from normal to watch: rate 1.53 m/day",
        ),
        ({"kind": "stale", "cause": "never_seen", "last_reading": None}, "it has never reported"),
        (
            {"kind": "yet_unknown", "onset": ONSET, "points": ["A", "B"], "shift": {"x": 0.12345}, "no": None},
            "onset 2024-01-21 20:00 UTC; points A, B; shift x 0.123",
        ),
    ],
)  # fmt: skip
def test_events(fields, text):
    assert wording.describe(fields, "m") == text


def test_a_sigma_that_is_only_rounding_is_not_shown():
    latest = {
        "estimate": 20.1,
        "sigma": 1e-14,
        "displacement": 0.0,
        "rate": 0.0,
        "rate_sigma": 1e-9,
        "noise": 1e-14,
    }
    assert wording.standing(latest, "mm") == {"estimate": "20.1 mm", "displacement": "0 mm"}


def test_a_coordinate_keeps_its_millimetres():
    assert wording.amount(4_123_456.7891, "m", 0.0021) == "4123456.7891 ± 0.0021 m"
    assert wording.as_precise_as(4_123_456.789, None, "m") == "4123456.789 m"
    alarm = {"name": "x", "quantity": "estimate", "value": 4_123_456.78912}
    assert wording.alarm_cause(alarm, "m").startswith("estimate 4123456.789")


def test_a_rate_that_rounds_to_nothing_has_no_sign():
    assert wording.amount(0.001, "/day", 0.2, signed=True) == "0.00 ± 0.20 /day"


def test_a_points_acceleration_speaks_for_its_components():
    def item(channel, components=()):
        return Item(
            {
                "kind": "accelerating",
                "rate": 2.0,
                "speed_up": 3.0,
                "channel": channel,
                "time": ONSET,
                "onset": ONSET,
            },
            "mm",
            "",
            components,
        )

    message = compose([item("a/east"), item("a", ("a/east", "a/north")), item("b/east")], UTC, "page", 4000)
    assert [line.partition(",")[0] for line in message.text.splitlines()] == ["a", "b/east", "page/"]
