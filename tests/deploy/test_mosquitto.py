"""The shipped broker config, in use, with the passwords that the shipped script makes."""

import getpass
import shutil
import subprocess
from pathlib import Path

import pytest

from stillmark.demo.broker import LOOPBACK
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.deploy.files import DEPLOY
from tests.service.rig import MOSQUITTO, Mosquitto, Peer, wait_for

pytestmark = pytest.mark.skipif(MOSQUITTO is None, reason="Mosquitto is not installed")
PROGRAMS = Path(MOSQUITTO or "/usr/sbin/mosquitto").parents[1] / "bin"


@pytest.fixture
def secrets(tmp_path):
    subprocess.run([shutil.copy(DEPLOY / "make-secrets.sh", tmp_path)], check=True, capture_output=True)
    return tmp_path / "secrets"


@pytest.fixture
def broker(tmp_path, secrets):
    """Only the folders, the address and the system user differ from what is shipped."""
    broker = Mosquitto(tmp_path / "broker")
    shutil.copy(DEPLOY / "mosquitto/acl", broker.folder)
    passwords = shutil.copy(secrets / "mqtt-users", broker.folder / "passwords")
    subprocess.run([PROGRAMS / "mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    config = (DEPLOY / "mosquitto/mosquitto.conf").read_text()
    for folder in ("/etc/mosquitto", "/var/lib/mosquitto"):
        config = config.replace(folder, str(broker.folder))
    config = config.replace("\nlistener 1883", f"\nlistener {broker.port} {LOOPBACK}")
    (broker.folder / "mosquitto.conf").write_text(f"user {getpass.getuser()}\n{config}")
    with broker:
        yield broker


def log_in(broker, secrets, user):
    password = (secrets / f"mqtt-{user}").read_text()
    return Peer(broker.port, "#", lambda client: client.username_pw_set(user, password))


def test_readings_wait_through_a_broker_restart_and_each_user_keeps_to_its_part(broker, secrets, tmp_path):
    config = f'[mqtt]\nusername = "stillmark"\npassword_file = "{secrets}/mqtt-stillmark"'
    with (
        ForkedDaemon(tmp_path, broker.url, config).start() as daemon,
        log_in(broker, secrets, "station") as station,
        log_in(broker, secrets, "viewer") as viewer,
    ):
        wait_for(
            lambda: ("stillmark_broker_dropped_total",) in daemon.metrics(), 30, "the broker's own count"
        )
        daemon.stop()
        viewer.publish("sensors/forged", "1")
        station.publish("stillmark/event/forged", "{}")
        station.publish("sensors/unconfirmed", "1", qos=0)
        station.send("a", [number % 7 for number in range(3000)])
        broker.stop()
        broker.start()
        daemon.start()
        wait_for(lambda: len(viewer.estimates()) >= 3001, 60, "three times Mosquitto's default queue")
        assert {channel["channel"] for channel in daemon.get("channels")["channels"]} == {"a", "unconfirmed"}
        assert daemon.metrics()["stillmark_publish_refused_total",] == 0
        assert not viewer.under("stillmark/event/forged")
        assert not viewer.under("sensors/")
        assert not station.heard


def test_strangers_are_turned_away(broker):
    publish = [
        PROGRAMS / "mosquitto_pub",
        "-h",
        LOOPBACK,
        "-p",
        str(broker.port),
        "-t",
        "sensors/a",
        "-m",
        "1",
    ]
    if not publish[0].exists():
        pytest.skip("mosquitto_pub is not installed")
    for credentials in ([], ["-u", "station", "-P", "guessed"]):
        refused = subprocess.run([*publish, *credentials], capture_output=True, text=True, check=False)
        assert "not authorised" in refused.stderr


def test_secrets_are_private_and_are_kept(secrets):
    before = {file.name: file.read_text() for file in secrets.iterdir()}
    subprocess.run([secrets.parent / "make-secrets.sh"], check=True, capture_output=True)
    assert {file.name: file.read_text() for file in secrets.iterdir()} == before
    assert len(set(before.values())) == len(before)
    assert secrets.stat().st_mode & 0o077 == 0
