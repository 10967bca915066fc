"""Readings by file and by hand, through the commands, while the daemon runs."""

import json

import pytest

from stillmark.pipeline.requests.importing import UPLOAD
from tests.service.rig import stillmark, wait_for

pytestmark = pytest.mark.parametrize("broker", ["embedded"], indirect=True)


def test_import_enter_and_correct(daemon, tmp_path):
    count, table = UPLOAD + 100, tmp_path / "history.csv"
    rows = (f"{1_700_000_000 + 600 * k},{k % 7}\n" for k in range(count))
    table.write_text("time,weir\n,l/s\n" + "".join(rows) + "1600000000,1e99\n")
    daemon.start()
    for new, complaint in ((count, "1 rejected"), (0, "repeated")):
        done = stillmark("import", table, "--data", daemon.data)
        assert f"Imported {new:,} readings" in done.stdout
        assert complaint in done.stderr
    daemon.command("enter", "weir", "-121")
    assert "-121 is now -12.1" in daemon.command("correct", "weir", "-12.1").stdout

    def latest():
        (entry,) = daemon.get("channels")["channels"]
        return entry["unit"], (entry["latest"] or {}).get("value")

    wait_for(lambda: latest() == ("l/s", -12.1))
    assert len(daemon.get("history?channel=weir&limit=100000")["estimates"]) == count + 1
    (tmp_path / "zone.toml").write_text('timezone = "Asia/Tokyo"')
    first = ("history", "weir", "--from", "2023-01-01", "--limit", "1")
    assert "2023-11-15T07:13:20+09:00" in daemon.command(*first, "--config", tmp_path / "zone.toml").stdout
    assert "write 2027-01-31" in daemon.command("enter", "weir", "1", "--at", "2.1.2024", status=2).stderr
    ahead = ("maintenance", "weir", "--from", "2024-01-01", "--to", "2199-01-01")
    assert "--confirm" in daemon.command(*ahead, status=2).stderr
    daemon.command(*ahead, "--confirm")
    assert "maintenance" in daemon.command("status").stdout
    assert (
        b'stillmark_suspended{channel="weir",state="maintenance"} 1' in daemon.request("GET", "/metrics")[1]
    )
    for upload in ({}, {"store": "other", "names": [], "rows": "", "units": {}, "memory": "gA=="}):
        assert daemon.request("POST", "/api/import", json.dumps(upload))[0] == 400
