"""Each feature through each interface: on a small site, on ten times its channels, and on ten times its history."""

import json
import resource
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import polars as pl

from tests.benchmarks.speed import load
from tests.benchmarks.speed.contract import SECTIONS, SENSORS, Site
from tests.service.rig import LOOPBACK, Daemon, Mosquitto, stillmark, wait_for

SIZES = ((1, 14), (10, 14), (1, 140))
"""Sections and days."""
HEADER = [
    "Seconds (of CPU)",
    *(f"{len(SENSORS) * sections} sensors, {days} days" for sections, days in SIZES),
]
ROUTES = (
    "metrics",
    "api/channels",
    "api/history?channel=s0/prism/1",
    "api/events",
    "api/alarms",
    "api/actions",
    "api/plan.geojson",
    "page/site",
    "page/plan",
    "page/channel?channel=s0/prism/1",
    "page/chart?channel=s0/prism/1",
    "page/comparison?show=s0/wire/1&against=s0/wire/2",
    "page/profiles?line=s0/wall",
    "page/csv?channel=s0/prism/1",
    "page/rejects",
)


class Phone(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def rows(folder):
    cells = {}
    with Mosquitto(folder / "broker") as broker, ThreadingHTTPServer((LOOPBACK, 0), Phone) as phone:
        Thread(target=phone.serve_forever, daemon=True).start()
        route = f'[[notify]]\nname = "phone"\nurl = "json://{LOOPBACK}:{phone.server_port}"\n'
        for number, size in enumerate(SIZES):
            site = Site(folder / str(number), *size)
            # The daemon would wait for what the last cycle lacks.
            history = site.readings(0, site.hours - 1, missed=0.01), site.readings(site.hours - 1, 1)
            pl.concat(history).write_csv(site.folder / "history.csv")
            watched = '[[folders]]\ndirectory = "loggers"\nevery = 0.1\n'
            with Daemon(site.folder, broker.url, site.settings(*SECTIONS) + route + watched) as daemon:
                for name, work in (*_on_files(site, daemon), *_live(site, daemon, broker.port)):
                    seconds, cpu = _timed(work, daemon)
                    cells.setdefault(name, []).append(f"{seconds:.3f} ({cpu:.3f})")
        phone.shutdown()
    return [[name, *figures] for name, figures in cells.items()]


def _timed(work, daemon):
    """The CPU's seconds are the command's and the daemon's together."""

    def cpu():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        # Linux's clock for another process's CPU time.
        served = time.clock_gettime(~daemon.process.pid << 3 | 2) if daemon.process else 0
        return children.ru_utime + children.ru_stime + served

    began, used = time.perf_counter(), cpu()
    work()
    return time.perf_counter() - began, cpu() - used


def _on_files(site, daemon):
    def command(*arguments, settings):
        (site.folder / "part.toml").write_text(settings)
        stillmark(*arguments, "--config", "part.toml", cwd=site.folder)

    whole, replay = daemon.config.read_text(), partial(command, "replay", "history.csv", "--out", "replayed")
    yield "`--help`", partial(stillmark, "--help")
    yield "`check`", partial(command, "check", settings=whole)
    yield "`check`, xlsx", partial(command, "check", settings=site.settings(table="instruments.xlsx"))
    yield "`notify`", partial(command, "notify", "phone", settings=whole)
    yield "`replay`, no settings", partial(replay, settings="")
    yield "`replay`, table and rules", partial(replay, settings=site.settings())
    yield "`replay`, points and lines", partial(replay, settings=site.settings(*SECTIONS, table=None))
    yield "`replay --report`, all", partial(replay, "--report", settings=whole)


def _live(site, daemon, port):
    def rest(readings=0):
        """Until all is stored and tracked. The outbox is cleared only some time after delivery."""

        def at_rest():
            time.sleep(0.02)  # Asking costs the daemon time too.
            status = daemon.get("status")
            return status["readings"] >= readings and not (status["backlog"] or status["behind"])

        wait_for(at_rest, 300)

    def send(work, count):
        before = daemon.get("status")["readings"]
        work()
        rest(before + count)

    def command(*arguments):
        stillmark(*arguments, "--config", daemon.config, "--data", daemon.data, cwd=site.folder)
        rest()

    def act(*arguments):
        daemon.command(*arguments)
        rest()

    def watch():
        (site.folder / "loggers").mkdir()
        day = site.readings(site.hours, 24).sort("time")
        send(partial(day.write_csv, site.folder / "loggers/day.csv"), len(day))

    def publish():
        cycles = site.readings(site.hours + 24, 10).sort("time")
        for cycle in cycles.iter_slices(len(site.names)):
            send(partial(load.publish, port, map(_packet, range(len(cycle)), *cycle)), len(cycle))

    def undo():
        act("undo", daemon.get("actions?limit=1")[0]["id"])

    def get(route):
        status, body = daemon.request("GET", f"/{route}")
        assert status == 200, body

    middle = site.readings(site.hours // 2, 2)["time"]
    span = "--from", middle.min(), "--to", middle.max()
    yield "`run`, until ready", daemon.start
    yield "`import`, until tracked", partial(command, "import", "history.csv")
    yield "A day in a watched folder", watch
    yield "Ten cycles over MQTT", publish
    for route in ROUTES:
        yield f"`/{route.partition('?')[0]}`", partial(get, route)
    yield "`status`", partial(act, "status")
    yield "`enter`", partial(act, "enter", "s0/wire/3", 20)
    yield "`correct`", partial(act, "correct", "s0/wire/3", 21)
    yield "`acknowledge`, all", partial(act, "acknowledge", "#")
    yield "`maintenance`, all rails", partial(act, "maintenance", "+/rail/+", *span)
    yield "`undo`", undo
    yield "`baseline`, all prisms", partial(act, "baseline", "+/prism/+", "--over", "24h")
    yield "`reload`", partial(act, "reload")
    yield "`export`", partial(command, "export", "--out", "exported")
    yield "`export`, Parquet", partial(command, "export", "--out", "exported", "--format", "parquet")
    yield "`export`, wide", partial(command, "export", "--out", "exported", "--wide")
    yield (
        "`export`, a track as xlsx",
        partial(command, "export", "--out", "exported", "--match", "s0/track/cant/+", "--format", "xlsx"),
    )
    yield "`report`", partial(command, "report")
    yield "`backup`", partial(command, "backup", "--out", "backup")
    yield "`rename`", partial(_rename, site, daemon, act)


def _rename(site, daemon, act):
    table = site.folder / "instruments.csv"
    table.write_text(table.read_text().replace("s0/wire/3", "s0/wire/4"))
    daemon.request("POST", "/api/reload", "{}")
    act("rename", "s0/wire/3", "s0/wire/4")


def _packet(number, seconds, channel, value):
    head = load.text(f"sensors/{channel}") + (number + 1).to_bytes(2)
    return load.packet(0x32, head + json.dumps({"time": seconds, "value": value}).encode())
