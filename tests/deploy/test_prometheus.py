"""The rules, the metrics and the dashboards, by Prometheus's own judgement."""

import re
import subprocess

import pytest
import yaml

from tests.benchmarks.faults.station import PLATEAU
from tests.benchmarks.faults.trial import Trial
from tests.deploy.files import DEPLOY, needs
from tests.deploy.prometheus import DASHBOARDS, TOKEN, ask, filled, scraping, unanswered
from tests.service.rig import wait_for

FOLDER = DEPLOY / "prometheus"
RULES = [
    rule for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"] for rule in group["rules"]
]


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], cwd=FOLDER, capture_output=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@needs("promtool")
@pytest.mark.slow
def test_the_config_and_the_rules():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts.test.yml")


def test_every_rule_is_seen_to_fire():
    tests = yaml.safe_load((FOLDER / "alerts.test.yml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case["exp_alerts"]}
    assert fired == {rule["alert"] for rule in RULES if "alert" in rule}


@pytest.mark.parametrize("dashboard", DASHBOARDS, ids=lambda dashboard: dashboard["uid"])
def test_panels_tile_the_page(dashboard):
    places = [panel["gridPos"] for panel in dashboard["panels"]]
    cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


@pytest.mark.parametrize("dashboard", DASHBOARDS, ids=lambda dashboard: dashboard["uid"])
def test_a_tile_without_data_is_red(dashboard):
    for tile in (
        panel["fieldConfig"]["defaults"] for panel in dashboard["panels"] if panel["type"] == "stat"
    ):
        assert tile["thresholds"]["steps"][0] == {"color": "red", "value": None}
        assert tile["noValue"] == "Unknown"


@needs("prometheus")
@needs("promtool")
@pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)
def test_prometheus_answers_every_query_and_raises_the_alarm(broker, tmp_path):
    with Trial(broker, tmp_path, seed=1) as trial, scraping(trial.daemon.port, tmp_path) as port:
        trial.daemon.environment["STILLMARK_HTTP__TOKEN"] = trial.daemon.token = TOKEN
        trial.daemon.start()
        wait_for(lambda: ask(port, "query", query="stillmark_mqtt_connected")["result"], what="a scrape")
        (table,) = (
            panel for board in DASHBOARDS for panel in board["panels"] if panel["title"] == "Raised alarms"
        )
        assert "None raised" in str(ask(port, "query", query=filled(table["targets"][0]["expr"])))
        trial.station.send(PLATEAU + 40)
        trial.settle()
        assert unanswered(port, patience=20) == []

        def firing():
            return {a["labels"]["alertname"] for a in ask(port, "alerts")["alerts"] if a["state"] == "firing"}

        wait_for(lambda: "StillmarkAlarmWarning" in firing(), 20, "the alert")
        assert firing() <= {"StillmarkAlarmWarning", "StillmarkJump"}
        named = set(re.findall(r"(?:stillmark|process)_\w+", " ".join(rule["expr"] for rule in RULES)))
        named.remove("stillmark_last_jump_timestamp_seconds")  # the station's readings are years old
        assert named <= set(ask(port, "label/__name__/values"))
        promtool("check", "metrics", input=trial.daemon.request("GET", "/metrics")[1])

        def shown(title, label="channel"):
            (panel,) = (panel for board in DASHBOARDS for panel in board["panels"] if panel["title"] == title)
            found = ask(port, "query", query=filled(panel["targets"][0]["expr"]))["result"]
            return {series["metric"].get(label): float(series["value"][1]) for series in found}

        assert shown("Critical") == {None: 0}
        assert shown("Events", "kind").keys() == {event["kind"] for event in trial.peer.events()}
        raised = shown("Raised alarms")
        trial.daemon.kill()
        wait_for(lambda: shown("Critical") == {}, what="the tile to lose its zero")
        assert shown("Raised alarms") == raised | {"the site": 4}
        assert "StillmarkAlarmWarning" in firing()
