"""A backup taken under load restores to a daemon that carries on as the first one did."""

import shutil
import struct

import pytest

from stillmark.store.database import FILE_NAME
from tests.benchmarks.faults.forked import command
from tests.benchmarks.faults.station import COUNTER, PLATEAU
from tests.benchmarks.faults.trial import Trial
from tests.pipeline.bench import without_alarms
from tests.service.rig import wait_for

pytestmark = pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)


def results(trial, data, name):
    """Less the counter, whose bare numbers cannot be sent again as the same readings."""
    out = trial.folder / name
    command(trial.folder / "printed", "export", "--data", data, "--out", out)
    texts = ((out / file).read_text() for file in ("estimates.csv", "events.jsonl"))
    return without_alarms([[line for line in text.splitlines() if COUNTER not in line] for text in texts])


def test_a_restored_daemon_carries_on(broker, tmp_path):
    with Trial(broker, tmp_path, seed=3) as trial:
        daemon, station, backup = trial.daemon, trial.station, tmp_path / "backup"
        trial.begin()
        with station.paused():
            station.send(PLATEAU + 20 - station.rounds)
            wait_for(lambda: len(trial.peer.events("alarm")) == 8)
            daemon.command("acknowledge", "punctual/0", "--comment", "seen on site")
        station.send(40)
        command(tmp_path / "printed", "backup", "--data", daemon.data, "--out", backup)
        station.send(PLATEAU)
        assert trial.audit("a backup under load").faults == {}
        expected, told = results(trial, daemon.data, "first"), {event["id"] for event in trial.peer.events()}
        assert 8 * PLATEAU < len(results(trial, backup, "saved")[0]) < len(expected[0])

        shutil.rmtree(daemon.data)
        daemon.data = backup
        daemon.start()
        assert [action["comment"] for action in daemon.get("actions") if action["channel"]] == [
            "seen on site"
        ]
        for time, channel, value in sorted(station.readings):
            trial.peer.publish(f"sensors/{channel}", {"time": time, "value": value}, wait=False)
        wait_for(lambda: (s := daemon.get("status"))["readings"] + s["repeats"] >= len(station.readings))
        daemon.wait_for_rest()
        daemon.stop()
        assert results(trial, backup, "second") == expected
        assert {event["id"] for event in trial.peer.events() if "punctual" in event["channel"]} <= told


def test_a_backup_neither_overwrites_nor_copies_damage(broker, tmp_path):
    with Trial(broker, tmp_path, seed=3) as trial:
        data, printed = trial.daemon.data, tmp_path / "printed"
        trial.daemon.start()
        trial.station.send(20)
        trial.settle()
        trial.daemon.stop()
    whole = (data / FILE_NAME).read_bytes()
    assert "never overwritten" in command(printed, "backup", "--data", data, "--out", data, status=2)
    assert (data / FILE_NAME).read_bytes() == whole

    value = struct.pack("<d", trial.station.readings[0][2])
    (data / FILE_NAME).write_bytes(whole.replace(value, bytes(8)))
    said = command(printed, "backup", "--data", data, "--out", tmp_path / "backup", status=1)
    assert f"{data / FILE_NAME} is damaged" in said
    assert list((tmp_path / "backup").iterdir()) == []
