"""Failure forecasts on real and simulated failures beside plain inverse velocity, and false forecasts.

python -m tests.benchmarks.forecast [SEED]
"""

import sys
import time

import numpy as np
import polars as pl

from stillmark.engine.events import Accelerating, Forecast, ForecastWithdrawn, Jump
from stillmark.engine.forecast import Forecasting
from stillmark.engine.stage import Run
from stillmark.times import DAY, SECOND
from tests.engine.live_site import HOUR, START, Site, every
from tests.engine.slopes import CALM_KINDS, FAILURES, calm, failing
from tests.outside import SHARED

REAL_MOMENTS = np.array([0.1, 0.07, 0.05, 0.03, 0.02, 0.01])
"""The time left when a real record is judged, as shares of its length."""
SIMULATED_MOMENTS = np.array([0.25, 0.2, 0.15, 0.1, 0.05])
"""The same, as shares of the acceleration's duration."""
SLOPES, CALM_RECORDS = 60, 300


def outlooks(times, values):
    site = Site()
    site.feed("slope", times, values)
    return [event for event in site.said if event.kind.startswith(("forecast", "accelerat"))]


def forecasts(times, values):
    return [event for event in outlooks(times, values) if isinstance(event, Forecast | ForecastWithdrawn)]


def standing(events, now):
    """Earliest, failure time and latest; infinite if no forecast stands."""
    said = [event for event in events if event.time <= now]
    if not said or not isinstance(last := said[-1], Forecast):
        return np.full(3, np.inf)
    return np.array([last.earliest, last.failure_time, last.latest])


def inverse_velocity(times, values, now, window):
    """The time left, from a line through 1 / (speed over the window) for the last three windows."""
    times, values = times[times <= now], values[times <= now] * np.sign(values[-1] - values[0])
    at = np.linspace(times[-1] - 3 * window, times[-1], 20)
    speed = (np.interp(at, times, values) - np.interp(at - window, times, values)) / window
    if at[0] - window < times[0] or (speed <= 0).any():
        return np.inf
    slope, level = np.polyfit(at - window / 2 - now, 1 / speed, 1)
    return -level / slope if slope < 0 < level else np.inf


def judged(times, values, failure, length, moments):
    """For each moment, as shares of the time left: earliest, failure time, latest, and the peer with four windows."""
    events, windows = forecasts(times, values), length * np.array([0.005, 0.01, 0.02, 0.05])
    for left in length * moments:
        now = failure - left
        peers = [inverse_velocity(times, values, now, window) for window in windows]
        yield np.append(standing(events, now) - now, peers) / left


def scores(moments):
    earliest, best, latest, *peers = np.array(list(moments)).T
    given = np.isfinite(best)
    return {
        "Answered": given.mean(),
        "Error": np.median(np.abs(best - 1)),
        "Inverse velocity": np.median(np.abs(np.array(peers) - 1), axis=1).min(),
        "Before `earliest`": (earliest[given] > 1).mean(),
        "After `latest`": (latest[given] < 1).mean(),
        "Warning": np.median(earliest[given]),
    }


def field_records(name):
    table = pl.read_csv(SHARED / f"data/field/{name}.csv", try_parse_dates=True, infer_schema_length=None)
    for part in table.partition_by("channel"):
        if not part["channel"][0].startswith("temp"):
            yield part["time"].dt.epoch("us").to_numpy(), part["value"].to_numpy()


def real_failures(name, length=None):
    """Each record ends at its failure."""
    for times, values in field_records(name):
        yield from judged(times, values, times[-1], length or times[-1] - times[0], REAL_MOMENTS)


def real_slope():
    return real_failures("slope_failure", 12_000 * SECOND)


def simulated_failures(rng, count, **kind):
    for _ in range(count):
        values, onset, failure = failing(rng, **kind)
        times = every(HOUR, len(values))
        yield from judged(times, values, START + failure * HOUR, (failure - onset) * HOUR, SIMULATED_MOMENTS)


def gnss_records():
    """Japan's records hold a great earthquake, and the slowing movement after it."""
    for folder, components in (("pbo", 2), ("japan", 3)):
        for path in sorted((SHARED / "data/gnss" / folder).glob("*.csv")):
            table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
            days = table[:, 0].to_physical().to_numpy().astype(np.int64)
            for column in range(1, 1 + components):
                yield days * DAY, table[:, column].to_numpy()


def false_rates(records):
    """The number of records, and of those with `accelerating` and with a forecast."""
    kinds = [{type(event) for event in outlooks(*record)} for record in records]
    return len(kinds), sum(Accelerating in some for some in kinds), sum(Forecast in some for some in kinds)


def cost(records):
    """Microseconds of processor time that the stage takes for each reading."""
    spent = count = 0
    for values in records:
        site, stage = Site(), Forecasting()
        rows = site.feed("gauge", every(HOUR, len(values)), values)
        run = Run(rows, values, np.zeros(len(rows), np.int64), ["gauge"], site, site.events("gauge", Jump))
        start = time.process_time()
        stage.run(stage.initial[None].copy(), run)
        spent, count = spent + time.process_time() - start, count + len(rows)
    return spent / count * 1e6


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_failures(rng, has_real):
    failures = {"Real slope": real_slope(), "Metal ruptures": real_failures("ruptures")} if has_real else {}
    failures |= {name: simulated_failures(rng, SLOPES, **kind) for name, kind in FAILURES.items()}
    for i, (name, moments) in enumerate(failures.items()):
        found = scores(moments)
        if not i:
            print_row("Failures", *found)
        print_row(name, *(f"{share:.0%}" if np.isfinite(share) else "none" for share in found.values()))


def print_false_rates(rng, has_real):
    print_row("No failure", "Records", "`accelerating`", "Forecast")
    for kind in CALM_KINDS:
        print_row(kind, *false_rates((every(HOUR, 3000), calm(rng, kind)) for _ in range(CALM_RECORDS)))
    if has_real:
        print_row("Real GNSS", *false_rates(gnss_records()))
        for name in ("surges", "cracks"):
            print_row(f"Real {name}", *false_rates(field_records(name)))


def print_costs(rng, _):
    print_row("Records", "µs a reading")
    for kind in ("steady", "daily cycle", "wandering"):
        print_row(kind, f"{cost(calm(rng, kind, 10_000) for _ in range(30)):.2f}")
    print_row("failing", f"{cost(failing(rng).values for _ in range(30)):.2f}")


def main(seed=7):
    for table in (print_failures, print_false_rates, print_costs):
        table(np.random.default_rng(seed), (SHARED / "data/field").exists())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
