"""The example dam, from messages to exported files."""

from pathlib import Path

import numpy as np
import pytest

from stillmark.flags import Flag
from tests.pipeline.bench import noise, replayed, series, without_silences

CONFIG = (
    (Path(__file__).parents[2] / "config/dam.toml").read_text()
    + """
[[channels]]
match = "dam/target/#"
calibrations = [{ factor = 10 }]

[[alarms]]
name = "target"
match = "dam/target/#"
quantity = "estimate"
warning = 100
"""
)
TICKS = np.arange(300)


def dam_readings():
    level, air, shared = 200 + noise(300, 1).cumsum(), 8 * np.sin(TICKS / 4), noise(300, 2).cumsum() / 5
    readings = series("dam/level", level) + series("dam/air", air)[:120] + series("dam/air", air)[140:]
    readings += series("dam/pendulum/1", 0.5 * level - air + noise(300, 3) / 10)
    readings += series("dam/crack/1", 0.01 * noise(300, 4) + (TICKS == 100))
    readings += series("slope", -100 * np.log(1 - TICKS / 320) + noise(300, 5))
    for j in range(4):
        target = series(f"dam/target/{j}", shared + 20 * (TICKS >= 150) + noise(300, 6 + j) / 10)
        readings += [(name, time + 5 * j, value) for name, time, value in (target if j else target[:250])]
    return sorted(readings, key=lambda reading: reading[1])


def test_live_with_a_restart_equals_replay(open_bench, tmp_path):
    bench, readings = open_bench(CONFIG), dam_readings()
    bench.send(readings[:1500], size=23)
    bench.restart()
    bench.send(readings[1500:], size=7)
    assert without_silences(bench.exported()) == without_silences(
        replayed(tmp_path / "replay", readings, CONFIG)
    )
    assert [len(bench.sent(kind)) for kind in ("group_jump", "bound_violated", "fault")] == [1, 1, 0]
    assert {event["channel"] for event in bench.sent("forecast")} == {"slope"}

    # The members' calibration and alarm do not reach what is made of them.
    inferred, companion = bench.history("dam/target/0/inferred"), bench.history("dam/target/1")
    assert (inferred["flags"] == Flag.INFERRED).all()
    assert inferred["estimate"] == pytest.approx(companion["value"][250:], abs=6)
    alarmed = {event["channel"] for event in bench.sent("alarm") if event["name"] == "target"}
    assert alarmed == {f"dam/target/{j}" for j in range(4)}
    assert len(bench.history("dam/target/0")) == 250


def test_a_pattern_calibrates_the_stations_channels_and_not_what_is_made_of_them(open_bench):
    bench = open_bench("""
        channels = [
            { match = "dam/#", unit = "mm", calibrations = [{ factor = 10 }], raw_range = [0, 9] },
            { match = "dam/named", calibrations = [{ factor = 2 }] },
        ]
        derived = [
            { name = "dam/sum", expression = "{dam/p/1} + {dam/p/2}", unit = "kPa" },
            { name = "dam/named", expression = "{dam/p/1} + {dam/p/2}" },
        ]
        groups = [{ name = "prisms", match = "dam/p/+", remove_common_mode = true }]
    """)
    bench.send(series("dam/p/1", [1] * 9) + series("dam/p/2", [2] * 9))
    assert [bench.history(name)["value"][-1] for name in ("dam/sum", "dam/named")] == [30, 60]
    made = ("dam/sum", "dam/named", "dam/p/1/local", "prisms/common")
    assert [bench.monitor.plan.profile(name).recipe.unit("") for name in made] == ["kPa", "mm", "mm", "mm"]
