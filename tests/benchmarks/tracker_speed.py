"""The tracker's time for a reading, beside a filterpy Kalman filter with river's Page-Hinkley test.

python -m tests.benchmarks.tracker_speed
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from filterpy.kalman import KalmanFilter
from river.drift import PageHinkley

from stillmark import Tracker
from stillmark.config.tracking import TrackingSettings
from stillmark.engine.records import blank_estimates
from stillmark.engine.stage import Run
from stillmark.engine.tracking import Tracking
from stillmark.times import SECOND
from tests.benchmarks.accuracy.scenarios import SCENARIOS

_rng = np.random.default_rng(0)
VALUES = np.concatenate([make(_rng).value for make in SCENARIOS.values() for _ in range(4)])
TIMES = 1.7e9 + 600 * np.arange(len(VALUES))
FEW = 20_000


def timed(work, count):
    began = time.process_time()
    work()
    return (time.process_time() - began) / count * 1e6


def peer():
    kalman, test = KalmanFilter(dim_x=2, dim_z=1), PageHinkley()
    kalman.F[0, 1] = kalman.H[0, 0] = 1
    kalman.Q *= 1e-3

    def work():
        for value in VALUES[:FEW].tolist():
            kalman.predict()
            kalman.update(value)
            test.update(value)

    return timed(work, FEW)


def one_by_one():
    tracker = Tracker()

    def work():
        for moment, value in zip(TIMES[:FEW].tolist(), VALUES[:FEW].tolist(), strict=True):
            tracker.update(moment, value)

    return timed(work, FEW)


def all_at_once():
    return timed(lambda: Tracker().update_many(TIMES, VALUES), len(VALUES))


def interleaved(channels, warm_up=30, rounds=30):
    """As in the daemon: each call holds one reading of every channel."""
    stage, slots = Tracking(TrackingSettings()), np.arange(channels)
    states, rows, total = np.tile(stage.initial, (channels, 1)), blank_estimates(channels), 0.0
    for i in range(warm_up + rounds):
        rows["time"], rows["value"] = TIMES[i] * SECOND, VALUES[12 * slots + i]
        run = Run(rows, np.full(channels, np.nan), slots, ["channel"], None)
        total += timed(lambda run=run: stage.run(states, run), channels) * (i >= warm_up)
    return total / rounds


def first_use():
    """CPU seconds of a process that has to compile the kernel."""
    code = "import stillmark, time; stillmark.Tracker().update(0, 1); print(time.process_time())"
    with tempfile.TemporaryDirectory() as folder:
        return float(
            subprocess.check_output(
                [sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": folder}
            )
        )


def main():
    cases = {
        "filterpy and river": peer,
        "`Tracker.update_many`": all_at_once,
        "`Tracker.update`": one_by_one,
        "The daemon's stage, 1,000 channels": lambda: interleaved(1000),
        "The daemon's stage, 10,000 channels": lambda: interleaved(10_000),
    }
    Tracker().update(0, 1)
    costs = np.min([[case() for case in cases.values()] for _ in range(3)], axis=0)
    print("| | µs a reading | Times as fast |\n|---|---:|---:|")
    for name, cost in zip(cases, costs, strict=True):
        print(f"| {name} | {cost:.2f} | {costs[0] / cost:.1f} |")
    print(
        f"\nA channel's state is {Tracker().state.nbytes:,} bytes. The first use compiles for {first_use():.0f} s."
    )


if __name__ == "__main__":
    main()
