"""The transport tests, on RabbitMQ's MQTT plugin.

micromamba create -p /tmp/rabbitmq -c conda-forge rabbitmq-server
RABBITMQ=/tmp/rabbitmq pytest tests/benchmarks/rabbitmq.py
"""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from stillmark.demo.broker import LOOPBACK
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.benchmarks.faults.station import PLATEAU
from tests.benchmarks.faults.trial import Trial
from tests.service import test_brokers, test_redelivery
from tests.service.rig import Peer, free_port, is_open, retained, wait_for
from tests.service.test_brokers import ALARM, HIGH, Site
from tests.service.test_transport import PASSWORD, carries_readings, keys, leaks, problem  # noqa: F401


class RabbitMQ:
    def __init__(self, folder, keys):  # noqa: F811
        self.folder, self.port, self.tls_port, self.ws_port = folder, free_port(), free_port(), free_port()
        self.url, self._prefix = f"mqtt://{LOOPBACK}:{self.port}", Path(os.environ["RABBITMQ"])
        (folder / "plugins").write_text("[rabbitmq_mqtt, rabbitmq_web_mqtt].")
        (folder / "rabbitmq.conf").write_text(f"""
listeners.tcp = none
distribution.listener.interface = {LOOPBACK}
mqtt.listeners.tcp.1 = {LOOPBACK}:{self.port}
mqtt.listeners.ssl.1 = {LOOPBACK}:{self.tls_port}
web_mqtt.tcp.ip = {LOOPBACK}
web_mqtt.tcp.port = {self.ws_port}
ssl_options.certfile = {keys}/broker.pem
ssl_options.keyfile = {keys}/broker.key
ssl_options.verify = verify_none
""")
        self._environment = os.environ | {
            "PATH": f"{self._prefix}/bin:{os.environ['PATH']}",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "tested@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "logs"),
        }

    def __enter__(self):
        # Started here, the name server does not outlive the tests.
        self._names = subprocess.Popen([self._prefix / "bin/epmd"], env=self._environment)
        with (self.folder / "output").open("ab") as log:
            server = self._prefix / "lib/rabbitmq/sbin/rabbitmq-server"
            self._process = subprocess.Popen(
                [server], env=self._environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            ports = self.port, self.tls_port, self.ws_port
            wait_for(lambda: all(map(is_open, ports)) or self._process.poll() is not None, 200, "RabbitMQ")
            assert self._process.poll() is None, (self.folder / "output").read_text()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._names.kill()
        self._names.wait()


@pytest.fixture(scope="module")
def broker(tmp_path_factory, keys):  # noqa: F811
    with RabbitMQ(tmp_path_factory.mktemp("rabbitmq"), keys) as broker:
        yield broker


@pytest.fixture
def open_site(broker, tmp_path):
    sites = []
    yield lambda config="": sites.append(Site(broker, tmp_path, config)) or sites[-1]
    for site in sites:
        site.close()


test_overlapping_filters = test_brokers.test_overlapping_filters_store_a_bare_number_once
test_an_unanswered_status = (
    test_brokers.test_an_unanswered_status_brings_a_new_connection_and_silence_is_still_noticed
)
test_a_shared_client_id = test_brokers.test_a_shared_client_id_is_named
test_still_readings = test_redelivery.test_still_readings_are_stored_once_each_through_a_break
test_many_filters = test_brokers.test_no_packet_holds_more_than_eight_filters


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("scheme", ["mqtt", "mqtts", "ws"])
def test_every_way_in(broker, keys, tmp_path, scheme, protocol):  # noqa: F811
    address = {"mqtt": broker.port, "mqtts": broker.tls_port, "ws": f"{broker.ws_port}/ws"}[scheme]
    config = f'mqtt.protocol = "{protocol}"\n' + f'mqtt.ca_file = "{keys}/ca.pem"' * (scheme == "mqtts")
    with ForkedDaemon(tmp_path, f"{scheme}://{LOOPBACK}:{address}", config).start() as daemon:
        assert carries_readings(daemon, broker, 500)
        daemon.stop()


def test_a_wrong_password_is_named_and_not_shown(broker, tmp_path):
    config = f'[mqtt]\nusername = "guest"\npassword = "{PASSWORD}"'
    with ForkedDaemon(tmp_path, broker.url, config).start(ready=False) as daemon:
        assert "check mqtt.username and the password" in problem(daemon)
        assert not leaks(daemon)


def test_the_shortened_session_is_said_and_a_lost_one_is_noticed(open_site):
    site = open_site(f'mqtt.client_id = "wiped"\n{ALARM}')
    site.daemon.start()
    assert site.warnings() == {"session_expiry"}
    assert site.daemon.metrics()["stillmark_mqtt_session_expiry_seconds",] == 86_400
    site.daemon.stop()
    site.peer.send("queued", HIGH)
    site.daemon.start()
    assert site.hears("queued", 4) == HIGH
    site.daemon.stop()
    Peer(site.broker.port, identifier="wiped", lasting=False).__exit__()
    site.daemon.start()
    wait_for(lambda: site.peer.events("session_lost"))
    assert [event["seconds"] for event in site.peer.events("session_shortened")] == [86_400]
    assert len(site.peer.events("session_lost")) == 1


def test_after_a_restore_the_broker_keeps_no_stale_alarm(open_site, tmp_path):
    test_brokers.restore_under_raised_alarms(open_site(ALARM), tmp_path)


def test_a_wildcard_gets_no_retained_message(broker):
    with Peer(broker.port) as peer:
        peer.publish("kept/state", {"level": "critical"}, retain=True)
    with Peer(broker.port, "kept/state") as exact:
        wait_for(lambda: exact.heard)
    assert retained(broker.port, "kept/#") == {}


def test_kills_lose_nothing(broker, tmp_path):
    with Trial(broker, tmp_path, seed=1) as trial:
        trial.daemon.start()
        for _ in range(3):
            trial.station.send(PLATEAU)
            trial.daemon.kill()
            trial.station.send(10)
            trial.daemon.start()
        assert trial.audit("kills").faults == {}
