import pytest

from stillmark.config.alarms import AlarmRule
from stillmark.presentation.gauges import against, columns


def rule(quantity, **limits):
    return AlarmRule(name="r", match="#", quantity=quantity, **limits)


@pytest.mark.parametrize(
    ("quantity", "limits", "value", "level", "text"),
    [
        ("displacement", {"watch": 8, "critical": 15}, -10.9, "watch", "72% of critical"),
        ("displacement", {"critical": 15}, 14.999, "normal", "99% of critical"),
        ("displacement", {"warning": 5, "critical_low": -20}, 6, "warning", "120% of warning"),
        ("displacement", {"critical_low": -20}, 6, "normal", "0% of critical"),
        ("estimate", {"warning": 190, "critical": 220}, 184, "normal", "6.00 mm below warning"),
        ("estimate", {"warning": 190, "critical_low": 100}, 90, "critical", "10.0 mm below critical"),
    ],
)
def test_a_value_against_its_limits(quantity, limits, value, level, text):
    assert against(rule(quantity, **limits), value, "mm")[:2] == (level, text)


def test_a_column_shows_the_rule_nearest_to_breaking_with_its_own_value():
    latest = {
        "estimate": 25.02811,
        "sigma": 0.00015,
        "displacement": -0.011,
        "rate": 0.0002,
        "rate_sigma": 1e-5,
    }
    standing = [(rule("rate", critical=0.01), 0.0002), (rule("rate", over="6h", critical=0.02), 0.012)]
    found = columns(latest, standing, "m")
    assert found["displacement"] == {"figure": "−11.0 mm"}
    assert found["rate"]["text"] == "+12.0 mm/day over 6 h, 60% of critical"


def test_a_doubted_reading_past_a_limit_shows():
    latest = {
        "value": 14.0,
        "estimate": 0.0,
        "sigma": 0.1,
        "displacement": 0.0,
        "rate": 0.0,
        "rate_sigma": 0.1,
    }
    found = columns(latest, [(rule("estimate", watch=10), 0.0)], "mm")["estimate"]
    assert (found["level"], found["text"]) == ("watch", "last reading 4.0 mm above watch")
