"""What the site plan draws."""

import pytest

from stillmark.presentation.charts import plan
from tests.pipeline.bench import settings_from


def test_arrows_take_the_unit_from_the_point_if_its_components_have_none():
    point = '[[points]]\nname = "p"\ncomponents = ["p/E", "p/N"]\n[[channels]]\nmatch = "p"\nunit = "m"\n'
    states = [plan.ChannelState(name, "normal", 0.003, "") for name in ("p/E", "p/N")]
    places = dict.fromkeys(("p/E", "p/N"), (0.0, 0.0, None))
    (shown,) = plan.instruments(settings_from(point).site, places, states)
    assert (shown.vector, shown.unit) == (pytest.approx(3 + 3j), "mm")
