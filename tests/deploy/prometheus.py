"""A real Prometheus with the shipped config, and the dashboards' queries as Grafana would send them.

`python -m tests.deploy.prometheus` puts those queries to a Prometheus that scrapes `stillmark demo`.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from stillmark.demo.broker import LOOPBACK
from tests.deploy.files import DEPLOY
from tests.service.rig import STILLMARK, free_port, is_open, wait_for

DASHBOARDS = [json.loads(file.read_text()) for file in sorted(DEPLOY.glob("grafana/dashboards/*.json"))]
TOKEN = "sesame"
VARIABLES = {"$instance": ".+", "$channel": ".+", "$__rate_interval": "1m", "$__range": "1h"}


@contextmanager
def scraping(daemon_port, folder):
    """Yields the port. Only the target, the token's file and the intervals differ from what is shipped."""
    config = shutil.copytree(DEPLOY / "prometheus", folder / "prometheus") / "prometheus.yml"
    (folder / "stillmark-token").write_text(TOKEN)
    shipped = config.read_text().replace("/run/secrets", str(folder))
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


def unanswered(port, patience):
    """The panels and variables that are still empty after so many seconds."""
    deadline = time.monotonic() + patience
    while (empty := _empty(port)) and time.monotonic() < deadline:
        time.sleep(0.5)
    return empty


def _empty(port):
    empty = []
    for dashboard in DASHBOARDS:
        for variable in dashboard["templating"]["list"]:
            if found := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
                values = ask(port, f"label/{found[2]}/values", **{"match[]": filled(found[1])})
                empty += [] if values else [variable["query"]]
        for panel in dashboard["panels"]:
            empty += [target["expr"] for target in panel["targets"] if not _series(port, target)]
    return empty


def _series(port, target):
    if target.get("instant"):
        return ask(port, "query", query=filled(target["expr"]))["result"]
    now = time.time()
    return ask(port, "query_range", query=filled(target["expr"]), start=now - 60, end=now, step=1)["result"]


def filled(query):
    return re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], query)


def _get(port, path):
    connection = HTTPConnection(LOOPBACK, port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def main():
    page, broker = free_port(), free_port()
    demo = subprocess.Popen(
        [*STILLMARK, "demo", "--http", f"{LOOPBACK}:{page}", "--broker-port", str(broker)],
        stdout=subprocess.DEVNULL,
    )
    try:
        wait_for(lambda: is_open(page) and _get(page, "/readyz")[0] == 200, 300, "the demo")
        with TemporaryDirectory() as folder, scraping(page, Path(folder)) as port:
            empty = unanswered(port, patience=120)
        subprocess.run(["promtool", "check", "metrics"], input=_get(page, "/metrics")[1], check=True)
    finally:
        demo.terminate()
        demo.wait()
    asked = sum(len(panel["targets"]) for dashboard in DASHBOARDS for panel in dashboard["panels"])
    print(f"Of {asked} panel queries, {len(empty)} gave no data.", *empty, sep="\n")
    sys.exit(bool(empty))


if __name__ == "__main__":
    main()
