"""Writes ten years of invented readings: `python simulate.py FOLDER [SEED]`

There is a logger's file for each year, and the keeper's book. Piezometer P1 is replaced on 2022-06-15 by one
with another calibration. From September 2026 the crest drifts downstream, and the seepage grows.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

DATES = np.arange("2017-01-01", "2027-01-01", dtype="M8[D]")
YEARS = np.arange(len(DATES)) / 365.25
DAMAGE = np.clip((DATES - np.datetime64("2026-09-01")).astype(float) / 120, 0, None)


def smoothed(values, days):
    """As the mass of concrete follows the air."""
    weights = np.exp(-np.arange(6 * days) / days)
    return np.convolve(np.pad(values, (len(weights) - 1, 0), "edge"), weights / weights.sum(), "valid")


def simulate(folder, seed=1):
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)

    def noise(sigma):
        return random.normal(0, sigma, len(DATES))

    level = np.minimum(1745 + 11 * np.sin(2 * np.pi * (YEARS - 0.45)) + smoothed(noise(20), 40), 1760)
    air = 5 - 9 * np.cos(2 * np.pi * (YEARS - 0.05)) + smoothed(noise(6), 3)
    head = (level - 1700) / 60
    crest = 14 * head**2 - 0.25 * smoothed(air, 15) + 5 * DAMAGE
    replaced = np.datetime64("2022-06-15") <= DATES
    factor, zero = np.where(replaced, [[-0.125], [8400]], [[-0.11], [9000]])
    hertz = np.sqrt(1000 * (zero + (300 * head + noise(0.5)) / factor))

    logger = {"dam/level": level + noise(0.01), "dam/air": air, "dam/pendulum": crest + noise(0.1)}
    table = pl.DataFrame(
        {"time": (DATES + np.timedelta64(6, "h")).astype("M8[ms]"), **logger, "dam/piezometer/P1": hertz}
    )
    for (year,), rows in table.group_by(pl.col("time").dt.year()):
        rows.write_csv(folder / f"logger-{year}.csv", datetime_format="%Y-%m-%d %H:%M", float_precision=2)

    book = {
        "dam/weir": 15 * head**2 + 16 * DAMAGE + noise(0.3),
        "dam/pendulum_by_hand": 40 + crest + noise(0.2),
    }
    table = pl.DataFrame({"time": (DATES + np.timedelta64(9, "h")).astype("M8[ms]"), **book}).gather_every(7)
    table.write_csv(
        folder / "keeper.csv",
        separator=";",
        decimal_comma=True,
        datetime_format="%d.%m.%Y %H:%M",
        float_precision=1,
    )


if __name__ == "__main__":
    simulate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
