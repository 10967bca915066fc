"""Writes 40 days of invented readings: `python simulate.py FOLDER [SEED]`

The wall and the track move as designed until day 34. Then a prop yields: the wall passes its red limit around
8 m down, the track dips and twists near chainage 45, and the pressure at P2 rises. Segment 15 is dead from day 25.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

START = np.datetime64("2026-01-05T00:00:00")
DAYS = np.arange(40 * 12) / 12
DUG = np.interp(DAYS, [2, 8, 11, 18, 21, 28, 31, 33], [0, 1, 1, 2, 2, 3, 3, 4])
"""How many of the four stages are done."""
YIELDED = np.interp(DAYS, [34, 38], [0, 1])
SUN = -np.cos(2 * np.pi * DAYS)


def table(columns, delay=0):
    times = START + np.round(DAYS * 86_400 + delay).astype("m8[s]")
    return pl.DataFrame({"time": np.datetime_as_string(times, timezone="UTC"), **columns}).fill_nan(None)


def inclinometer(random):
    depths = np.arange(21)
    bulge = np.exp(-(((depths - 8) / 5) ** 2)) * (1 - (depths / 20) ** 8)
    moved = np.outer(bulge, 6 * DUG + 20 * YIELDED)
    tilts = random.normal(0, 8, (20, 1)) - np.diff(moved, axis=0) + random.normal(0, 0.02, (20, len(DAYS)))
    tilts[14, DAYS >= 25] = np.nan
    return table({f"wall/ipi/{k + 1:02}": tilt for k, tilt in enumerate(tilts)})


def piezometers(random):
    """In hertz, as the logger sends them. These are the figures of the calibration sheets in the table."""
    air = 101.3 + np.sin(DAYS / 1.7) + random.normal(0, 0.02, len(DAYS))
    columns = {"site/barometer": air}
    for k, (factor, zero) in enumerate([(-0.110, 9000), (-0.104, 8850), (-0.118, 9120), (-0.109, 8975)], 1):
        warmth = 11 + 0.02 * DAYS + random.normal(0, 0.03, len(DAYS))
        pressure = 90 - 5 * DUG + 45 * YIELDED * (k == 2) + random.normal(0, 0.1, len(DAYS))
        digits = zero + (pressure - 0.05 * (warmth - 18) + (air - 101.3)) / factor
        columns |= {f"piezo/P{k}": np.sqrt(1000 * digits), f"thermistor/P{k}": warmth}
    return table(columns)


def rail(random, side):
    """The total station shoots the right rail 15 s after the left one, which is nearer to the dig."""
    chainages = 3 * np.arange(30)
    trough, dip = (np.exp(-(((chainages - 45) / width) ** 2)) for width in (25, 3))
    sunk = np.outer(trough, 1.5 * DUG) + np.outer(dip, YIELDED) * (13 if side == "L" else 3)
    heights = 24 + 0.002 * chainages[:, None] + (0.6 * SUN - sunk + random.normal(0, 0.2, sunk.shape)) / 1000
    return table({f"rail/{side}{k + 1:02}": height for k, height in enumerate(heights)}, 15 * (side == "R"))


def simulate(folder, seed=1):
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    wall, ground = inclinometer(random), piezometers(random)
    wall.hstack(ground.drop("time")).write_csv(folder / "logger.csv", float_precision=4)
    prisms = [rail(random, side).unpivot(index="time", variable_name="channel") for side in "LR"]
    pl.concat(prisms).sort("time").write_csv(folder / "prisms.csv", float_precision=5)


if __name__ == "__main__":
    simulate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
