"""Every way to a real Mosquitto: protocol versions, TLS, certificates, passwords, websockets and access lists."""

import signal
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
import trustme

from stillmark.demo.broker import LOOPBACK
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.service.rig import MOSQUITTO, Mosquitto, Peer, free_port, wait_for

pytestmark = pytest.mark.skipif(MOSQUITTO is None, reason="Mosquitto is not installed")
PASSWORD, WRONG_PASSWORD = "Zq7 p@ss/wörd:#%", "Zq7-mistaken"
MARK = b"Zq7"
"""In both passwords, however they are escaped."""


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    for name, identity in (
        ("broker", LOOPBACK),
        ("misnamed", "elsewhere.example"),
        ("client", "daemon.example"),
    ):
        issued = authority.issue_cert(identity)
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    (folder / "password").write_text(PASSWORD + "\n")
    program = Path(MOSQUITTO).parents[1] / "bin/mosquitto_passwd"
    subprocess.run([program, "-b", "-c", folder / "passwords", "daemon", PASSWORD], check=True)
    return folder


@pytest.fixture(scope="module")
def broker(keys, tmp_path_factory):
    """One listener for each way in, and a plain one for the station."""
    tls = f"cafile {keys}/ca.pem\ncertfile {keys}/broker.pem\nkeyfile {keys}/broker.key"
    ways = {
        "tls": tls,
        "misnamed": tls.replace("broker.", "misnamed."),
        "certificate": f"{tls}\nrequire_certificate true",
        "password": f"password_file {keys}/passwords",
    }
    ports = {way: free_port() for way in ways}
    listeners = (
        f"listener {ports[way]} {LOOPBACK}\n{lines}\nallow_anonymous {str(way != 'password').lower()}"
        for way, lines in ways.items()
    )
    broker = Mosquitto(tmp_path_factory.mktemp("broker"), "\n".join(["allow_anonymous true", *listeners]))
    config = broker.folder / "mosquitto.conf"
    config.write_text("per_listener_settings true\n" + config.read_text())
    broker.at = {way: f"{LOOPBACK}:{port}" for way, port in ports.items()}
    with broker:
        yield broker


def carries_readings(daemon, broker, count=3):
    with Peer(broker.port) as peer:
        channel = f"via{daemon.port}"
        peer.send(channel, range(count))
        wait_for(lambda: len(peer.under(f"stillmark/estimate/{channel}")) >= count, 30, "the estimates")
        return [e["value"] for e in peer.under(f"stillmark/estimate/{channel}")] == list(range(count))


def problem(daemon):
    """What a daemon that cannot connect tells its operator."""
    wait_for(lambda: "No connection" in daemon.log, 30, "a warning")
    status, said = daemon.request("GET", "/readyz")
    assert status == 503
    return said.decode()


def leaks(daemon):
    answers = [daemon.request("GET", path)[1] for path in ("/api/status", "/metrics", "/readyz")]
    files = [file.read_bytes() for file in (daemon.folder / "log", *daemon.data.iterdir())]
    return any(MARK in content for content in (*answers, *files))


@pytest.mark.parametrize(("asked", "spoken"), [("auto", "5"), ("3.1.1", "3.1.1")])
def test_protocol_versions(broker, tmp_path, asked, spoken):
    with ForkedDaemon(tmp_path, broker.url, f'mqtt.protocol = "{asked}"').start() as daemon:
        assert carries_readings(daemon, broker, 300)
        assert f'"mqtt": "{spoken}"' in daemon.log


def test_tls(broker, keys, tmp_path):
    with ForkedDaemon(tmp_path, f"mqtts://{broker.at['tls']}", f'mqtt.ca_file = "{keys}/ca.pem"') as daemon:
        assert carries_readings(daemon.start(), broker, 2000)
        daemon.stop()


def test_a_client_certificate(broker, keys, tmp_path):
    config = f'[mqtt]\nca_file = "{keys}/ca.pem"\ncertificate_file = "{keys}/client.pem"\n'
    with ForkedDaemon(tmp_path, f"mqtts://{broker.at['certificate']}", config) as daemon:
        assert "key_file" in daemon.launch().refusal(2)
        daemon.config.write_text(f'{config}key_file = "{keys}/client.key"')
        assert carries_readings(daemon.start(), broker)


@pytest.mark.parametrize(
    ("scheme", "way", "authority", "advice"),
    [
        ("mqtts", "tls", None, "mqtt.ca_file"),
        ("mqtts", "tls", "other-ca", "mqtt.ca_file"),
        ("mqtts", "misnamed", "ca", "host name"),
        ("mqtts", "certificate", "ca", "client certificate"),
        ("mqtt", "tls", None, "mqtts://"),
        ("mqtts", "password", "ca", "mqtt://"),
        ("ws", "password", None, "mqtt://"),
        ("mqtt", "password", None, "mqtt.username"),
    ],
)
def test_a_failed_connection_says_what_to_do(broker, keys, tmp_path, scheme, way, authority, advice):
    config = f'mqtt.ca_file = "{keys}/{authority}.pem"' if authority else ""
    with ForkedDaemon(tmp_path, f"{scheme}://{broker.at[way]}", config).start(ready=False) as daemon:
        assert advice in problem(daemon)
        daemon.stop()


@pytest.mark.parametrize("place", ["url", "config", "file", "environment"])
def test_a_password_works_and_is_never_shown(broker, keys, tmp_path, place):
    user = f"daemon:{quote(PASSWORD, safe='')}" if place == "url" else "daemon"
    line = {"config": f'password = "{PASSWORD}"', "file": f'password_file = "{keys}/password"'}.get(place, "")
    config = f'log_level = "debug"\n[mqtt]\n{line}'
    with ForkedDaemon(tmp_path, f"mqtt://{user}@{broker.at['password']}", config) as daemon:
        if place == "environment":
            daemon.environment["STILLMARK_MQTT__PASSWORD"] = PASSWORD
        assert carries_readings(daemon.start(), broker)
        assert not leaks(daemon)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_wrong_password_can_be_put_right_without_a_restart(broker, tmp_path, protocol):
    (tmp_path / "password").write_text(WRONG_PASSWORD)
    config = f'[mqtt]\nprotocol = "{protocol}"\nusername = "daemon"\npassword_file = "password"'
    with ForkedDaemon(tmp_path, f"mqtt://{broker.at['password']}", config).start(ready=False) as daemon:
        assert "check mqtt.username and the password" in problem(daemon)
        assert not leaks(daemon)
        (tmp_path / "password").write_text(PASSWORD)
        assert carries_readings(daemon.wait_until("/readyz"), broker)


@pytest.mark.parametrize(
    ("url", "config"),
    [
        (f"mqtt://daemon:Zq7/unescaped@{LOOPBACK}:1", ""),
        (f"mqtt://daemon:Zq7[x]@{LOOPBACK}:1", ""),
        (f"tcp://daemon:Zq7@{LOOPBACK}:1", ""),
        (f"mqtt://{LOOPBACK}:1", 'mqtt.password = "Zq7"'),
        (f"mqtt://{LOOPBACK}:1", 'mqtt.pasword = "Zq7"'),
        (f"mqtt://{LOOPBACK}:1", "mqtt.password = Zq7"),
    ],
)
def test_bad_settings_do_not_quote_the_password(tmp_path, url, config):
    with ForkedDaemon(tmp_path, url, config) as daemon:
        assert daemon.launch().refusal(2).startswith("stillmark: ")
        assert MARK.decode() not in daemon.log


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_websockets(keys, tmp_path, scheme):
    port, secure = free_port(), scheme == "wss"
    listener = f"allow_anonymous true\nlistener {port} {LOOPBACK}\nsocket_domain ipv4\nprotocol websockets\n"
    tls = f"certfile {keys}/broker.pem\nkeyfile {keys}/broker.key" * secure
    broker = Mosquitto(tmp_path / "broker", listener + tls)
    if b"Websockets support not available" in Path(MOSQUITTO).read_bytes():
        pytest.skip("this Mosquitto was built without websockets")
    config = f'mqtt.ca_file = "{keys}/ca.pem"' * secure
    with broker, ForkedDaemon(tmp_path, f"{scheme}://{LOOPBACK}:{port}", config).start() as daemon:
        assert carries_readings(daemon, broker, 2000)
        daemon.stop()


def test_an_alarm_that_the_access_list_denies_is_sent_once_it_allows(start_mosquitto, tmp_path):
    access = tmp_path / "acl"
    station = "topic readwrite #\n"
    access.write_text(f"{station}user daemon\ntopic read sensors/#\n")
    broker = start_mosquitto(f"allow_anonymous true\nacl_file {access}")
    config = (
        '[mqtt]\nusername = "daemon"\n[[alarms]]\nname = "high"\nmatch = "a"\nquantity = "value"\nwarning = 1'
    )
    with Peer(broker.port) as peer, ForkedDaemon(tmp_path, broker.url, config).start() as daemon:
        peer.send("a", [5.0, 5.1, 4.9, 5.2])
        wait_for(lambda: "stillmark/event/a" in daemon.log, 30, "the refusal to be logged")
        assert "let this user publish there" in daemon.log
        assert daemon.metrics()["stillmark_publish_refused_total",] > 0
        assert peer.heard == []

        access.write_text(f"{station}user daemon\n{station}")
        broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: peer.events("alarm") and peer.under("stillmark/alarm/a/high"), 30, "the alarm")
        daemon.wait_for_rest(readings=4)
        assert [event["level"] for event in peer.events("alarm")] == ["warning"]
