"""Whole commands, timed from outside."""

import os
import subprocess
import sys
import time

import numpy as np
import polars as pl

from tests.service.rig import START, STILLMARK


def timed(*command):
    """Seconds, and the peak of resident memory in MiB."""
    # A child starts with its parent's peak, so a small parent stands between.
    between = "import os, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL, check=True)"
    report = "import resource as r; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024, time.perf_counter() - t)"
    script = f"import time; t = time.perf_counter(); {between}; {report}"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(os.fspath, command)], check=True, stdout=subprocess.PIPE
    )
    megabytes, seconds = map(float, done.stdout.split())
    return seconds, megabytes


def best(repeats, *arguments):
    return min(timed(*STILLMARK, *arguments) for _ in range(repeats))


def write_readings(path, count, channels):
    """A long table in time order: noise, a step in each channel every 5,000 readings, and 1% of blunders."""
    rng, names = np.random.default_rng(count), pl.Series([f"site/c{channel}" for channel in range(channels)])
    with path.open("wb") as file:
        for start in range(0, count, 1_000_000):
            epoch, channel = np.divmod(np.arange(start, min(count, start + 1_000_000)), channels)
            values = (
                rng.normal(20, 1, len(epoch))
                + 10 * (epoch // 5000 % 2)
                + 30 * (rng.random(len(epoch)) < 0.01)
            )
            times = pl.Series((START + 600 * epoch - 600 * (count // channels)) * 1000).cast(
                pl.Datetime("ms")
            )
            table = pl.DataFrame({"time": times, "channel": names.gather(channel), "value": values.round(4)})
            table.write_csv(file, include_header=start == 0, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return path


def clocked(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
