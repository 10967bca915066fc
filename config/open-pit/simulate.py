"""Writes two weeks of invented readings: `python simulate.py FOLDER [SEED]`

The pit creeps. On day 4 an animal snags extensometer E3. A storm begins on day 8, and the sector with prisms
11 to 14 and all three extensometers then accelerates to the south-east, towards a failure at day 14.2.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

START = np.datetime64("2026-02-01T00:00:00")
SECTOR = range(11, 15)
DIRECTION = np.array([0.612, -0.612, -0.5])
"""East, north and up: a bearing of 135° and a plunge of 30°."""


def table(days, columns):
    times = START + np.round(days * 86_400).astype("m8[s]")
    return pl.DataFrame({"time": np.datetime_as_string(times, timezone="UTC"), **columns})


def slide(days):
    """In mm. From day 9 the inverse of its speed falls in a straight line, to zero."""
    late = np.maximum(days, 9)
    return -80 * (np.log((14.2 - late) / 5.2) + (late - 9) / 5.2)


def prisms(random):
    days, columns = np.arange(14 * 24) / 24, {}
    for k in range(1, 31):
        moved = 0.3 * days + slide(days) * (k in SECTOR)
        places = 5000 + 40 * k, 8000 + 300 * np.sin(k / 6), 420 - 15 * (k % 4)
        for axis, place, share, sigma in zip(
            ("east", "north", "up"), places, DIRECTION, (0.3, 0.3, 0.5), strict=True
        ):
            sun = 0.5 * np.sin(2 * np.pi * days + k)
            columns[f"pit/prism/{k:02}/{axis}"] = (
                place + (share * moved + sun + random.normal(0, sigma, len(days))) / 1000
            )
    return table(days, columns)


def logger(random):
    days = np.arange(14 * 144) / 144
    columns = {
        f"pit/extensometer/E{k}": 200 + share * (0.3 * days + slide(days)) + random.normal(0, 0.05, len(days))
        for k, share in ((1, 1.0), (2, 0.8), (3, 0.2))
    }
    columns["pit/extensometer/E3"] += 15 * (days >= 4)
    tips = random.poisson(np.where((days >= 8) & (days < 10), 2.0, 0.01))
    return table(days, columns | {"pit/rain": 0.2 * tips})


def simulate(folder, seed=1):
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    prisms(random).write_csv(folder / "prisms.csv", float_precision=5)
    logger(random).write_csv(folder / "logger.csv", float_precision=2)


if __name__ == "__main__":
    simulate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
