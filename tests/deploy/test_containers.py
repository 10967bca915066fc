"""What can be known of the image, the Compose file and the StatefulSet without an engine or a cluster."""

import re
import subprocess
import tomllib

import pytest
import yaml

from stillmark.config.settings import load_settings
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.deploy.files import DEPLOY, ROOT, needs
from tests.service.rig import Peer, wait_for

COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
CONFIG_MAP, SERVICE, STATEFUL_SET = yaml.safe_load_all((DEPLOY / "kubernetes/stillmark.yaml").read_text())
POD = STATEFUL_SET["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]
IMAGE = (DEPLOY / "Containerfile").read_text()


def settings_with(monkeypatch, variables, config):
    for name, value in (dict(re.findall(r"(STILLMARK_\w+)=(\S+)", IMAGE)) | variables).items():
        monkeypatch.setenv(name, value)
    return load_settings(config)


@needs("docker-compose")
def test_compose_accepts_the_file():
    subprocess.run(["docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--quiet"], check=True)


def test_compose_mounts_what_exists_and_publishes_on_loopback():
    for service in COMPOSE["services"].values():
        for source in (volume.partition(":")[0] for volume in service["volumes"]):
            assert source in COMPOSE["volumes"] or (DEPLOY / source).is_dir()
        assert all("127.0.0.1" in port for port in service["ports"])
    assert all(name in (DEPLOY / "make-secrets.sh").read_text() for name in COMPOSE["secrets"])


def test_composes_settings_load(monkeypatch):
    service = COMPOSE["services"]["stillmark"]
    settings = settings_with(monkeypatch, service["environment"], DEPLOY / "site/stillmark.toml")
    assert settings.mqtt.host in COMPOSE["services"]
    assert {settings.mqtt.password_file.name, settings.http.token_file.name} == set(service["secrets"])
    assert settings.data.is_relative_to(service["volumes"][-1].partition(":")[2])


def test_the_examples_in_the_sites_file_load(tmp_path):
    examples = (DEPLOY / "site/stillmark.toml").read_text().partition("\n\n")[2]
    (tmp_path / "site.toml").write_text(examples.replace("# ", ""))
    assert load_settings(tmp_path / "site.toml").alarms


def test_the_image_has_its_sources_and_this_version():
    kept = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert [name for name in kept if not (ROOT / name).exists()] == []
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert all(
        user["image"].endswith(f":{version}") for user in (CONTAINER, COMPOSE["services"]["stillmark"])
    )
    assert f"USER {POD['securityContext']['runAsUser']}:" in IMAGE


def test_each_pod_has_settings_and_keeps_its_store_in_its_volume(monkeypatch, tmp_path):
    pods = [f"{STATEFUL_SET['metadata']['name']}-{n}.toml" for n in range(STATEFUL_SET["spec"]["replicas"])]
    assert list(CONFIG_MAP["data"]) == pods
    (tmp_path / pods[0]).write_text(CONFIG_MAP["data"][pods[0]])
    variables = {variable["name"]: variable.get("value", "") for variable in CONTAINER["env"]}
    settings = settings_with(monkeypatch, variables, tmp_path / pods[0])
    mounts = {mount["name"]: mount["mountPath"] for mount in CONTAINER["volumeMounts"]}
    assert settings.data.is_relative_to(mounts["data"])
    assert settings.mqtt.password_file.is_relative_to(mounts["secrets"])
    assert settings.http.port == CONTAINER["ports"][0]["containerPort"] == SERVICE["spec"]["ports"][0]["port"]


@pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)
def test_the_pods_settings_split_a_fleet(broker, tmp_path):
    first, second = (
        ForkedDaemon(tmp_path / name, broker.url, config) for name, config in CONFIG_MAP["data"].items()
    )
    with first.start(), second.start(), Peer(broker.port) as peer:
        peer.send("north/a", [1.0])
        peer.send("south/a", [2.0, 3.0])
        wait_for(lambda: len(peer.under("stillmark/north/est") + peer.under("stillmark/south/est")) == 3)
        assert [daemon.get("status")["readings"] for daemon in (first, second)] == [1, 2]
