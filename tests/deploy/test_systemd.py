"""The unit file, and the daemon's side of its readiness and its watchdog."""

import socket
import subprocess
import sys
from tempfile import TemporaryDirectory

import pytest

from tests.benchmarks.faults.forked import ForkedDaemon
from tests.deploy.files import DEPLOY, needs

UNIT = DEPLOY / "systemd/stillmark.service"


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, check=False)


@needs("systemd-analyze")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/stillmark/bin/stillmark", sys.executable))
    verdict = analyze("verify", unit)
    assert verdict.returncode == 0, verdict.stderr
    assert UNIT.name not in verdict.stderr
    exposure = analyze("security", "--offline=true", "--threshold=20", unit)
    assert exposure.returncode == 0, exposure.stdout


@needs("systemd-analyze")
def test_the_weekly_report_is_valid():
    verdict = analyze("verify", *DEPLOY.glob("systemd/stillmark-report.*"))
    assert verdict.returncode == 0, verdict.stderr
    assert "stillmark-report" not in verdict.stderr


@pytest.mark.parametrize("broker", ["embedded"], indirect=True)
def test_the_daemon_reports_to_its_manager(broker, tmp_path):
    with (
        TemporaryDirectory() as short_path,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        ForkedDaemon(tmp_path, broker.url) as daemon,
    ):
        manager.bind(f"{short_path}/notify")
        manager.settimeout(60)
        daemon.environment["NOTIFY_SOCKET"] = manager.getsockname()
        daemon.start()
        messages = iter(lambda: manager.recv(100), None)
        assert b"READY=1" in messages
        assert next(messages) == b"WATCHDOG=1"
        daemon.stop()
        assert b"STOPPING=1" in messages
