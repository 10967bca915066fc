"""A real Prometheus with the shipped config, and the dashboards' queries as Grafana would send them."""

import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

from stillmark.demo.broker import LOOPBACK, free_port
from tests.deploy.files import DEPLOY
from tests.service.rig import is_open, wait_for

DASHBOARDS = [json.loads(file.read_text()) for file in sorted(DEPLOY.glob("grafana/dashboards/*.json"))]
VARIABLES = {"$instance": ".+", "$channel": ".+", "$__rate_interval": "1m", "$__range": "1h"}


@contextmanager
def scraping(daemon_port, folder):
    """Yields the port. Only the target and the intervals differ from what is shipped."""
    config = shutil.copytree(DEPLOY / "prometheus", folder / "prometheus") / "prometheus.yml"
    shipped = config.read_text()
    config.write_text(shipped.replace("stillmark:9464", f"{LOOPBACK}:{daemon_port}").replace("15s", "1s"))
    port = free_port()
    flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}/tsdb"]
    with (folder / "prometheus.log").open("wb") as log:
        process = subprocess.Popen(
            ["prometheus", *flags, f"--web.listen-address={LOOPBACK}:{port}"], stderr=log
        )
    try:
        wait_for(lambda: is_open(port) and _get(port, "/-/ready")[0] == 200, what="Prometheus")
        yield port
    finally:
        process.kill()
        process.wait()


def ask(port, route, **query):
    status, body = _get(port, f"/api/v1/{route}?{urlencode(query)}")
    assert status == 200, (query, body)
    return json.loads(body)["data"]


def unanswered(port):
    """The panels and variables that would be empty."""
    empty = []
    for dashboard in DASHBOARDS:
        for variable in dashboard["templating"]["list"]:
            if found := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
                values = ask(port, f"label/{found[2]}/values", **{"match[]": _filled(found[1])})
                empty += [] if values else [variable["query"]]
        for panel in dashboard["panels"]:
            empty += [target["expr"] for target in panel["targets"] if not _series(port, target)]
    return empty


def _series(port, target):
    if target.get("instant"):
        return ask(port, "query", query=_filled(target["expr"]))["result"]
    now = time.time()
    return ask(port, "query_range", query=_filled(target["expr"]), start=now - 60, end=now, step=1)["result"]


def _filled(query):
    return re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], query)


def _get(port, path):
    connection = HTTPConnection(LOOPBACK, port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()
