"""What `replay` and `check` tell of a site's plan."""

import numpy as np
import polars as pl
from typer.testing import CliRunner

from stillmark.cli.main import app
from stillmark.cli.options import load_site
from stillmark.presentation.catalogue import Catalogue

TRACK = """
tracks = [{ name = "up", left = "L{1..3}", right = "R{1..3}", reads = "m", spacing = 3 }]
strings = [{ name = "wall", segments = "ipi/{1..4}", reads = "degrees", length = 2 }]
channels = [{ match = "R2", east = 10, north = 20 }, { match = "ipi/1", east = 5, north = 6 }]
"""


def run(folder, config, *arguments):
    (folder / "site.toml").write_text(config)
    result = CliRunner().invoke(app, [*map(str, arguments), "--config", str(folder / "site.toml")])
    assert result.exit_code == 0, result.exception
    return result.output


def replay(folder, config, **channels):
    hours = np.arange(len(next(iter(channels.values()))))
    pl.DataFrame({"time": 1_700_000_000 + 3600 * hours, **channels}).write_csv(folder / "in.csv")
    return run(folder, config, "replay", folder / "in.csv", "--out", folder / "out")


def test_a_cycle_reaches_no_further_than_its_amplitude(tmp_path):
    level = 100 + 10 * np.sin(np.arange(1500) * np.pi / 12) + np.random.default_rng(1).normal(0, 0.1, 1500)
    config = """alarms = [
        { name = "clear", match = "a", quantity = "value", warning = 112 },
        { name = "tight", match = "a", quantity = "value", warning = 109 },
    ]"""
    said = replay(tmp_path, config, a=level)
    assert "limit of tight, 109, lies within the scatter of a: ±10." in said
    assert "limit of clear" not in said


def test_a_forecast_of_failure_is_in_the_summary(tmp_path):
    noise = np.random.default_rng(2).normal(0, 0.05, (2, 900))
    said = replay(tmp_path, "", slope=-50 * np.log(1 - np.arange(900) / 920) + noise[0], still=noise[1])
    (line,) = (line for line in said.splitlines() if line.startswith("Failure was forecast"))
    assert line.endswith("on slope.")


def test_check_names_the_channels_of_a_line(tmp_path):
    said = run(tmp_path, TRACK, "check")
    assert "up/cant/0 to 6, up/twist/0 to 3, up/settlement/0 to 6" in said
    assert "wall/cumulative/0 to 6" in said


def test_the_results_of_a_line_stand_on_the_plan_where_its_members_do(tmp_path):
    (tmp_path / "site.toml").write_text(TRACK)
    catalogue = Catalogue(load_site(tmp_path / "site.toml").site)
    places = catalogue.positions(["up/twist/3", "up/cant/0", "wall/cumulative/4"])
    assert {name: place[:2] for name, place in places.items()} == {
        "up/twist/3": (10, 20),
        "wall/cumulative/4": (5, 6),
    }
