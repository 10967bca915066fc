"""The GNSS F1, with the constants that were fitted to GNSS stations chosen on other stations.

python -m tests.benchmarks.accuracy.cross_validation

Each of 12 random settings is compiled and run on all stations. Each station is then scored with the setting that
is best on the other 35. It takes about three minutes.
"""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tests.outside import SHARED

RANGES = {"SHIFT_FACTOR": (1, 1.5), "ABRUPT": (0, 0.12), "STRAYS": (0.08, 0.25), "COLOURED": (1, 6)}
SETTINGS = 12


def counts(setting):
    """For each station: the clear steps found, the clear steps, and the unlisted events."""
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        from stillmark.estimation.tracker import parameters
        from tests.benchmarks.accuracy import gnss

        vars(parameters).update(setting)
        folder = SHARED / "data" / "gnss"
        listed, stations = gnss.catalogue(folder), gnss.main_stations(folder)
        return [gnss.tally(name, station, listed, gnss.ours)[:3] for name, station in stations.items()]


def f1(tallies):
    return 2 * tallies[..., 0] / tallies.sum(axis=-1)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    settings = [{name: rng.uniform(*span) for name, span in RANGES.items()} for _ in range(SETTINGS)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        table = np.array(list(pool.map(counts, settings)))
    totals = table.sum(axis=1)
    best = f1(totals[:, None] - table).argmax(axis=0)
    held_out = table[best, np.arange(len(best))].sum(axis=0)
    print(f"Cross-validated F1 {f1(held_out):.2f}.")
    print(f"The settings range from {f1(totals).min():.2f} to {f1(totals).max():.2f}.")
