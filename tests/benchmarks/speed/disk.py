"""What a further reading of three decimals takes on disk, with its estimate: live, and in Parquet."""

import io

import numpy as np
import polars as pl

from stillmark.store.database import FILE_NAME
from tests.benchmarks.speed import live, load
from tests.service.rig import Daemon, Mosquitto, stillmark

CHANNELS, READINGS = 100, 300_000
"""In each half. The second is measured, since the first also pays for the journal."""
GROUNDS = {
    "still ground": lambda days: 20 + 0 * days,
    "creep and a daily cycle": lambda days: 20 + 0.1 * days + np.sin(2 * np.pi * days),
}


def bytes_a_reading(folder, ground):
    """In the store; and in Parquet with zstd, for the exported estimates and for the readings alone."""
    epochs, channels = np.divmod(np.arange(2 * READINGS), CHANNELS)
    values = np.random.default_rng(0).normal(GROUNDS[ground](epochs / 144), 0.3).round(3)
    columns = zip(channels.tolist(), epochs.tolist(), values.tolist(), strict=True)
    packets = [load.reading(f"site/c{c}", epoch, value, n) for n, (c, epoch, value) in enumerate(columns)]
    sizes = []
    with (
        Mosquitto(folder / "broker", live.TUNED) as broker,
        Daemon(folder, broker.url, 'mqtt.publish = "batch"') as daemon,
    ):
        for half in (packets[:READINGS], packets[READINGS:]):
            daemon.start()
            load.publish(broker.port, half)
            daemon.wait_for_rest(readings=READINGS)
            daemon.stop()
            sizes.append((daemon.data / FILE_NAME).stat().st_size)
    stillmark("export", "--data", daemon.data, "--out", folder / "out")
    table = pl.read_csv(folder / "out" / "estimates.csv", try_parse_dates=True)
    return (
        (sizes[1] - sizes[0]) / READINGS,
        _in_parquet(table),
        _in_parquet(table["time", "channel", "value"]),
    )


def _in_parquet(table):
    table.write_parquet(file := io.BytesIO(), compression="zstd")
    return len(file.getvalue()) / len(table)
