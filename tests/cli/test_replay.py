"""`replay`, `import` and `export`, as a user runs them."""

import csv
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from stillmark.pipeline import offline
from stillmark.pipeline.output.export import write_results
from stillmark.pipeline.replay.parts import Replay
from stillmark.readings import Batch
from stillmark.times import SECOND
from tests.outside import outside
from tests.pipeline.bench import at, noise, replayed, settings_from, without_alarms, written
from tests.pipeline.test_rebuild import LINKED, site_readings
from tests.service.rig import stillmark


def results(folder):
    with (folder / "estimates.csv").open() as file:
        estimates = list(csv.DictReader(file))
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return estimates, [event for event in events if event["kind"] == "jump"]


def test_the_textbook_step(tmp_path):
    values = np.repeat([20, 30], 500) + np.sqrt(2) * noise(1000)
    rows = "".join(f"{at(i)};{value};{'oops' if i == 7 else 1}\n" for i, value in enumerate(values))
    (tmp_path / "wide.csv").write_text("time;level;=SUM(A1)\n" + rows)
    done = stillmark("replay", tmp_path / "wide.csv", "--out", tmp_path / "out")
    estimates, jumps = results(tmp_path / "out")
    assert [(jump["channel"], jump["onset"]) for jump in jumps] == [("level", at(500))]
    assert float(estimates[-1]["estimate"]) == pytest.approx(30, abs=0.2)
    assert values.mean() == pytest.approx(25, abs=0.2)
    assert estimates[0]["channel"] == "'=SUM(A1)"
    assert "level" in done.stdout
    assert "wide.csv" in (tmp_path / "out/rejects.csv").read_text()


def test_the_earthquake_at_p094(tmp_path):
    stillmark("replay", outside("gnss/pbo/position.P094.cwu.nam14.csv"), "--out", tmp_path)
    found = [jump for jump in results(tmp_path)[1] if "2019-07-04" <= jump["onset"] < "2019-07-08"]
    assert any(jump["channel"].startswith("North") and -10 < jump["size"] < -6 for jump in found)


def test_parts_give_the_whole(tmp_path):
    readings = site_readings()
    with Replay.into(tmp_path, settings_from(LINKED).site, 100) as replay, ThreadPoolExecutor(2) as threads:
        replay.load(
            [Batch.of([(channel, time * SECOND, value, np.nan) for channel, time, value in readings])]
        )
        replay.run_in_parts(threads, 5, None)
    assert written(tmp_path) == replayed(tmp_path / "whole", readings, LINKED)
    assert replay.tally.rejected == {"sentinel": 2}


@pytest.mark.parametrize("size", [7, 100, 1000])
def test_estimates_written_as_they_come_are_those_in_the_store(tmp_path, monkeypatch, size):
    monkeypatch.setattr(offline, "SLICE", size)
    lengths = {"d": 250, "a": 30, "c": 1, "b": 300}
    readings = [
        (name, tick * 600 * SECOND, value + 30 * (tick % 50 == 49), np.nan)
        for name, length in lengths.items()
        for tick, value in enumerate(noise(length))
    ]
    (tmp_path / "stored").mkdir()
    with Replay.into(tmp_path, settings_from("").site, 100) as replay:
        replay.load([Batch.of(readings)])
        summaries, kept = replay.run_whole(lambda count: None)
        write_results(kept, tmp_path / "stored")
    assert written(tmp_path) == written(tmp_path / "stored")
    assert [(s.channel, s.readings) for s in summaries] == sorted(lengths.items())
    assert [s.blunders for s in summaries] == [0, 6, 0, 5]


def test_imported_history_is_continued_live_and_only_its_standing_alarm_is_announced(open_bench, tmp_path):
    readings, bench = site_readings(), open_bench(LINKED)
    (tmp_path / "site.toml").write_text(LINKED)
    (tmp_path / "past.csv").write_text(
        "channel,time,value\n" + "".join(f"{c},{t},{v!r}\n" for c, t, v in readings[:2100])
    )
    command = (
        "import",
        tmp_path / "past.csv",
        "--data",
        bench.folder / "data",
        "--config",
        tmp_path / "site.toml",
    )
    assert "in use" in stillmark(*command, status=2).stderr
    bench.close()
    assert "Imported 2,100 readings" in stillmark(*command).stdout
    bench.restart()
    bench.settle()
    assert bench.estimates == []
    assert [event["level"] for event in bench.events if event["channel"] == "lone"] == ["warning"]
    bench.send(readings[2100:])
    stillmark("export", "--data", bench.folder / "data", "--out", tmp_path, "--raw")
    expected = replayed(tmp_path / "replay", readings, LINKED)
    assert without_alarms(written(tmp_path)) == without_alarms(expected)
    stillmark(
        "replay", tmp_path / "readings.csv", "--out", tmp_path / "raw", "--config", tmp_path / "site.toml"
    )
    assert written(tmp_path / "raw") == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["replay", "absent.csv", "--out", "out"], "absent.csv"),
        (["replay", "good.csv", "--out", "good.csv/out"], "cannot write"),
        (["replay", "good.csv", "--out", "out", "--timezone", "Europe/Zurick"], "Zurick"),
        (["export", "--data", "nowhere", "--out", "out"], "no store in nowhere"),
        (["run", "--data", "good.csv/data"], "cannot write to the data folder"),
        (["run", "--broker", "localhost"], "mqtt://HOST:PORT"),
        (["run", "--config", "absent.toml"], "cannot read the config"),
    ],
)
def test_a_mistake_ends_in_one_line(tmp_path, arguments, cause):
    (tmp_path / "good.csv").write_text("time,value\n2024-01-01,1\n")
    (line,) = stillmark(*arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in line


def test_the_summary_on_a_terminal_that_knows_only_ascii(tmp_path):
    file = Path(__file__).parents[1] / "formats/cases/subscript_in_name.csv"
    done = stillmark("replay", file, "--out", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "Pressure (ft H\\u2082O)" in done.stdout


def test_import_names_a_header_that_just_misses_the_settings(tmp_path):
    (tmp_path / "site.toml").write_text('channels = [{ match = "level" }, { match = "air" }]')
    (tmp_path / "past.csv").write_text("time,Level (m),air\n2026-01-01,3,5\n2026-01-02,4,6\n")
    done = stillmark(
        "import", tmp_path / "past.csv", "--data", tmp_path / "data", "--config", tmp_path / "site.toml"
    )
    assert "stillmark rename 'Level (m)' level" in done.stderr
    assert "air" not in done.stderr
