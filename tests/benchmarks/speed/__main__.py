"""The daemon's speed beside its peers: `python -m tests.benchmarks.speed [PART...]`

By default: start, live, replay, disk and memory, which take about three minutes.
The others are replays, latency, scale, fleet, commands and archive.
"""

import os
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np

from tests.benchmarks.speed import commands, disk, live, load
from tests.benchmarks.speed.processes import best, clocked, timed, write_readings
from tests.service.rig import Daemon, Mosquitto, stillmark

IMPORTS = """
import numba, stillmark.cli.main, stillmark.service.daemon, tests.benchmarks.speed.peer
numba.njit(lambda: 0)()
"""


def table(header, rows):
    print(
        "",
        *("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)),
        sep="\n",
        flush=True,
    )


def percentiles(seconds):
    return [f"{1000 * figure:.1f} ms" for figure in np.percentile(seconds, [50, 99, 100])]


def peak_memory(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return f"{int(status.partition('VmHWM:')[2].split()[0]) / 1024:.0f} MiB"


def start_part(folder):
    os.environ["NUMBA_CACHE_DIR"] = str(folder.parent / "kernels")  # empty; the later parts use it too
    seconds = []
    with Mosquitto(folder / "broker") as broker, Daemon(folder, broker.url) as daemon:
        for _ in range(2):
            seconds.append(clocked(daemon.start))
            daemon.stop()
    table(["", "The first time", "Later"], [["`run`, until ready", *(f"{s:.1f} s" for s in seconds)]])


def live_part(folder):
    rates = {}
    for name in live.CONTENDERS:
        # Stillmark is timed once its journal is full, and it is packing chunks at a steady pace.
        warm, count = (130_000, 70_000) if name.startswith("Stillmark") else (5000, 20_000)
        rates[name] = [
            live.throughput(name, count, warm=warm, settings=settings, rounds=3)
            for settings in (live.DEFAULT, live.TUNED)
        ]
    script = next(iter(rates.values()))
    rows = (
        [name, *(f"{ours:,.0f} ({ours / theirs:.1f})" for ours, theirs in zip(both, script, strict=True))]
        for name, both in rates.items()
    )
    table(["Readings a second (times the script)", "20 in flight, the default", "1,000 in flight"], rows)


def replay_part(folder, cases=((1000, 1), (1_000_000, 1), (1_000_000, 1000))):
    rows = []
    for count, channels in cases:
        source = write_readings(folder / "readings.csv", count, channels)
        seconds, megabytes = best(3 if count <= 1_000_000 else 1, "replay", source, "--out", folder / "out")
        peer = [sys.executable, "-m", "tests.benchmarks.speed.peer", "replay", source, folder / "peer.csv"]
        theirs = timed(*peer)[0] if count <= 1_000_000 else None
        compared = [f"{theirs:.1f} s", f"{theirs / seconds:.1f}"] if theirs else ["", ""]
        rows.append([f"{count:,}", f"{channels:,}", f"{seconds:.2f} s", f"{megabytes:.0f} MiB", *compared])
    table(["Readings", "Channels", "`replay`", "Peak memory", "The script", "Times as fast"], rows)


def replays_part(folder):
    replay_part(folder, ((1_000_000, 10), (1_000_000, 100), (10_000_000, 100)))


def disk_part(folder):
    rows = (
        [ground.capitalize(), *(f"{size:.1f}" for size in disk.bytes_a_reading(folder / ground, ground))]
        for ground in disk.GROUNDS
    )
    table(
        ["Bytes for each further reading", "The store", "Parquet: the estimates", "Parquet: readings alone"],
        rows,
    )


def memory_part(folder):
    with live.warmed_daemon(10_000, 50) as (daemon, _):
        table(["Channels", "Peak memory"], [["10,000", peak_memory(daemon)]])


def latency_part(folder):
    rate = live.throughput("Stillmark", 400_000) / 10
    with live.warmed_daemon(1000, 20) as (_, port):
        seconds = live.latency(port, rate, 30, first=20_000)
    table(["Readings a second", "Median", "p99", "Worst"], [[f"{rate:,.0f}", *percentiles(seconds)]])


def fleet_part(folder):
    # Checkpoints reach their steady pace once each channel has 32 readings.
    rates = {
        count: live.throughput("Stillmark", 600_000, count, warm=33 * count) for count in (1000, 100_000)
    }
    rows = ([f"{count:,}", f"{rate:,.0f}", f"{rates[1000] / rate:.2f}"] for count, rate in rates.items())
    table(["Channels", "Readings a second", "Cost beside 1,000"], rows)


def scale_part(folder):
    channels, epochs, rows = 10_000, 50, []
    with live.warmed_daemon(channels, epochs) as (daemon, port):

        def scrape():
            threading.Thread(target=lambda: [daemon.request("GET", "/metrics") for _ in range(5)]).start()

        def rebuild():
            long_ago = ((f"site/c{channel}", -1) for channel in range(channels // 2, channels))
            load.publish(port, (load.reading(name, epoch, 20.0, 1) for name, epoch in long_ago))

        for number, (name, meanwhile) in enumerate(
            {"nothing": list, "five scrapes": scrape, "5,000 other channels' rebuilds": rebuild}.items()
        ):
            seconds = live.latency(port, 1000, 5, channels, (epochs + number) * channels, meanwhile)
            daemon.wait_for_rest()
            rows.append([name, *percentiles(seconds), peak_memory(daemon)])
        daemon.kill()
        restart = clocked(daemon.start)
    table(["10,000 channels, during", "Median", "p99", "Worst", "Peak memory"], rows)
    print(f"\nFrom a kill to ready again: {restart:.1f} s")


def commands_part(folder):
    table(commands.HEADER, commands.rows(folder))


def archive_part(folder):
    rows = []
    for count in (1_000_000, 100_000_000):
        data = folder / str(count)
        stillmark("import", write_readings(folder / "readings.csv", count, 1000), "--data", data)
        os.sync()
        rows.append([f"{count:,}", f"{live.throughput('Stillmark', 1_000_000, data=data):,.0f}"])
    table(["Readings in the store", "Live readings a second"], rows)


USUAL = (start_part, live_part, replay_part, disk_part, memory_part)
OTHERS = (replays_part, latency_part, scale_part, fleet_part, commands_part, archive_part)
PARTS = {part.__name__.removesuffix("_part"): part for part in (*USUAL, *OTHERS)}
with tempfile.TemporaryDirectory() as scratch:
    # As in an installation, every contender has its byte code.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{scratch}/bytecode")
    timed(sys.executable, "-c", IMPORTS)
    for part in [PARTS[name] for name in sys.argv[1:]] or USUAL:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            part(Path(folder))
