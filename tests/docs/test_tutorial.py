"""The tutorial's commands, as printed, with the broker, the page and the phone's server on spare loopback ports."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from stillmark.demo.broker import LOOPBACK
from tests.service.rig import STILLMARK, wait_for

ROOT = Path(__file__).parents[2]
PROGRAMS = {"stillmark": STILLMARK, "python3": [sys.executable]}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)


def command(line):
    program, *arguments = shlex.split(line)
    return [*PROGRAMS[program], *arguments]


@pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)
def test_a_loggers_file_leads_to_an_alarm_on_the_phone(daemon, hook, tmp_path):
    look, check, start, move, answer = blocks("sh")
    [settings], [message] = blocks("toml"), blocks("text")
    addresses = {"STILLMARK_MQTT__URL": daemon.url, "STILLMARK_HTTP__LISTEN": f"{LOOPBACK}:{daemon.port}"}
    terminal = {"cwd": tmp_path, "env": os.environ | addresses, "text": True}

    def run(block):
        done = [
            subprocess.run(command(line), capture_output=True, check=False, **terminal)
            for line in block.splitlines()
        ]
        assert [each.stderr for each in done if each.returncode] == []
        return "".join(each.stdout + each.stderr for each in done)

    (tmp_path / "config").symlink_to(ROOT / "config")
    run(look)
    assert (tmp_path / "results/report.html").exists()
    rows = list(csv.DictReader((tmp_path / "results/estimates.csv").read_text().splitlines()))
    assert max(float(row["value"]) for row in rows) > 12 + 5
    assert [float(row["estimate"]) for row in rows] == pytest.approx([12] * 720, abs=0.2)

    settings, routes = re.subn(r"ntfys://.*TOPIC", f"ntfy://{hook.address}/topic?mode=private", settings)
    assert routes == settings.count("://") == 1
    (tmp_path / "site.toml").write_text(settings)
    assert "guards nothing" not in run(check)
    events = (tmp_path / "results/events.jsonl").read_text().splitlines()
    assert [json.loads(event)["kind"] for event in events] == ["exceedance"]
    assert [post["title"] for post in hook.posts] == ["Test message"]

    with (tmp_path / "log").open("w") as log:
        daemon.process = subprocess.Popen(command(start), stdout=log, stderr=log, **terminal)
    daemon.wait_until("/readyz").wait_for_rest(readings=720)
    assert daemon.get("alarms") == []

    run(move)
    wait_for(lambda: message.strip() in [post["title"] for post in hook.posts], what="the message")
    assert "Going to look" in run(answer)
    [alarm] = daemon.get("alarms")
    assert (alarm["name"], alarm["level"], bool(alarm["acknowledged"])) == ("opening", "critical", True)
    daemon.stop()
