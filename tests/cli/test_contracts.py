"""The three example contracts, from their simulated files to the alarms that their stories call for."""

import json
import runpy
import shutil
from pathlib import Path

import polars as pl
import pytest

from stillmark.cli.options import load_site
from stillmark.config.settings import SiteSettings
from tests.service.rig import Daemon, stillmark, wait_for

CONFIG = Path(__file__).parents[2] / "config"
CONTRACTS = ("excavation", "open-pit", "gravity-dam")


def simulated(contract, folder):
    runpy.run_path(str(CONFIG / contract / "simulate.py"))["simulate"](folder / "readings")
    return sorted((folder / "readings").iterdir())


def replayed(contract, folder):
    """The estimates, and when each alarm first reached each level."""
    stillmark(
        "replay",
        *simulated(contract, folder),
        "--config",
        CONFIG / contract / "stillmark.toml",
        "--out",
        folder,
    )
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    raises = sorted(
        (e for e in events if e["kind"] == "alarm" and e["level"] != "normal"), key=lambda e: e["time"]
    )
    first = {(e["channel"], e["name"], e["level"]): e["time"] for e in reversed(raises)}
    return pl.read_csv(folder / "estimates.csv", infer_schema_length=None), first


def last(estimates, channel, column):
    return estimates.filter(channel=channel)[column][-1]


@pytest.mark.parametrize("contract", CONTRACTS)
def test_each_takes_one_table_and_a_short_toml(contract):
    config = CONFIG / contract / "stillmark.toml"
    assert len(config.read_text().splitlines()) < 60
    site = load_site(config).site
    assert (
        SiteSettings.model_validate_json(site.model_dump_json(exclude_unset=True)).model_dump()
        == site.model_dump()
    )


@pytest.mark.slow
def test_the_excavation(tmp_path):
    estimates, first = replayed("excavation", tmp_path)
    assert first.pop(("wall/ipi/15", "stale", "warning")).startswith("2026-01-30")
    assert min(first.values()) > "2026-02-08", "nothing else is raised until the prop yields"
    assert {name for _, name, _ in first} == {"deflection", "settlement", "cant", "twist", "pressure"}
    assert ("wall/I1/cumulative/8", "deflection", "critical") in first, "above the dead segment"
    assert [channel for channel, name, _ in first if name == "cant"] == ["track/cant/45"]
    assert {channel for channel, name, _ in first if name == "twist"} == {"track/twist/42", "track/twist/45"}
    assert {channel for channel, name, _ in first if name == "pressure"} == {"piezo/P2"}
    assert last(estimates, "track/cant/45", "displacement") == pytest.approx(-10, abs=0.5)
    assert last(estimates, "piezo/P1", "estimate") == pytest.approx(70, abs=0.3)


@pytest.mark.slow
def test_the_open_pit(tmp_path):
    estimates, first = replayed("open-pit", tmp_path)
    sector = {f"pit/prism/{k}" for k in range(11, 15)}
    wires = {f"pit/extensometer/E{k}" for k in (1, 2, 3)}
    assert {channel for channel, _, _ in first} == {*sector, *wires, "pit/rain", "evacuate"}
    assert first["pit/extensometer/E3", "velocity 1h", "warning"].startswith("2026-02-05")
    assert "2026-02-14" < first["evacuate", "evacuate", "critical"] < "2026-02-14T16", (
        "not for the one snagged wire"
    )
    rain = pl.read_csv(tmp_path / "readings/logger.csv")
    for name, count, limit in (("rain 24h", 144, 50), ("rain 72h", 432, 100)):
        due = rain.filter(pl.col("pit/rain").rolling_sum(count) > limit - 1e-9)["time"]
        assert first["pit/rain", name, "warning"] in due[:2]
    assert last(estimates, "pit/prism/12/bearing", "estimate") == pytest.approx(135, abs=1)
    assert last(estimates, "pit/prism/12/plunge", "estimate") == pytest.approx(30, abs=1)


@pytest.mark.parametrize("broker", ["embedded"], indirect=True)
def test_the_dam(broker, tmp_path):
    with Daemon(tmp_path, broker.url) as daemon:
        daemon.config = shutil.copytree(CONFIG / "gravity-dam", tmp_path / "site") / "stillmark.toml"
        daemon.start()
        stillmark(
            "import", *simulated("gravity-dam", tmp_path), "--config", daemon.config, "--data", daemon.data
        )

        def raised():
            return {(alarm["channel"], alarm["level"]) for alarm in daemon.get("alarms")}

        wait_for(lambda: raised() == {("dam/pendulum", "critical"), ("dam/weir", "warning")})
        daemon.wait_for_rest()
        around = daemon.get("history?channel=dam/piezometer/P1&from=2022-06-14&limit=2")["estimates"]
        assert around[1]["value"] == pytest.approx(around[0]["value"], abs=5), (
            "the new sensor carries on from the old"
        )
        daemon.act("enter", channel="dam/weir", value=226, start="2026-12-29T10:00")
        daemon.act("correct", channel="dam/weir", value=22.6)
        daemon.wait_for_rest()
        (row,) = daemon.get("history?channel=dam/weir&limit=1")["estimates"]
        assert (row["time"], row["value"]) == ("2026-12-29T09:00:00Z", 22.6)

        table = daemon.config.with_name("instruments.csv")
        table.write_text(table.read_text().replace(",20,25,", ",3O,35,"))
        assert "line 7" in daemon.command("reload", status=2).stderr
        assert ("dam/weir", "warning") in raised()
        table.write_text(table.read_text().replace("3O", "30"))
        daemon.command("reload")
        wait_for(lambda: raised() == {("dam/pendulum", "critical")})
