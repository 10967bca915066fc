"""Failure forecasts beside the moving-average inverse-velocity method, and false forecasts.

python -m tests.benchmarks.forecast [SEED]
"""

import sys
import time
from datetime import datetime

import numpy as np
import polars as pl

from stillmark.config.models import ModelSettings
from stillmark.engine.forecast import Forecasting
from stillmark.engine.stage import Run
from stillmark.times import DAY, micros
from tests.engine.live_site import HOUR, START, Site, every
from tests.engine.slopes import CALM_KINDS, calm, failing
from tests.outside import SHARED

FAILURES = {
    "Standard": {},
    "Few readings (40 to 200)": {"length": (40, 200)},
    "Small movement (10 to 30 σ)": {"size": (10, 30)},
    "Precise (1,000 to 10,000 σ)": {"size": (1000, 10000)},
    "Slower creep before": {"before": 0.3},
    "Creep goes on beside": {"beside": 0.5},
    "20 times the readings from half way": {"length": (100, 400), "quicker": 20},
    "Correlated noise": {"wander": 1.0},
    "Daily cycle of 3 σ": {"cycle": 3.0},
    "α from 1.7 to 2.2": {"alpha": (1.7, 2.2)},
}
STAGES = (0.75, 0.8, 0.85, 0.9, 0.95)
"""Shares of the acceleration that have passed when the standing forecast is judged."""
WINDOWS = (3, 7, 15, 31, 63, 127)
RECORDS = 30


def forecasts(times, values):
    site = Site()
    site.feed("slope", times, values)
    return [event for event in site.said if event.kind.startswith("forecast")]


def standing(events, tick):
    """Failure time, earliest and latest in readings; infinite if no forecast stands."""
    said = [event for event in events if event.time <= START + tick * HOUR]
    if not said or said[-1].kind != "forecast":
        return np.full(3, np.inf)
    times = [datetime.fromisoformat(said[-1].fields[name]) for name in ("failure_time", "earliest", "latest")]
    return (np.array([micros(moment) for moment in times]) - START) / HOUR


def moving_average_forecast(values, onset, window):
    """A line through the inverse of the averaged velocity, dated at each window's middle, from the true onset."""
    velocity = (values[onset + window :] - values[onset:-window]) / window * np.sign(values[-1] - values[0])
    middle, forward = onset + window / 2 + np.arange(len(velocity)), velocity > 0
    if forward.sum() < 3:
        return np.inf
    slope, intercept = np.polyfit(middle[forward], 1 / velocity[forward], 1)
    return -intercept / slope if slope < 0 else np.inf


def judge(rng, quicker=1, **kind):
    errors, peers, covered, counts = [], [], [], []
    for _ in range(RECORDS):
        shortest, longest = kind.get("length", (200, 2000))
        values, onset, failure = failing(rng, **kind | {"length": (quicker * shortest, quicker * longest)})
        ticks = np.arange(int(onset + STAGES[-1] * (failure - onset)) + 1)
        ticks = ticks[(ticks % quicker == 0) | (ticks > (onset + failure) / 2)]
        events = forecasts(START + ticks * HOUR, values[ticks])
        counts.append(len(events))
        for tick in (int(onset + stage * (failure - onset)) for stage in STAGES):
            forecast, earliest, latest = standing(events, tick)
            errors.append(abs(forecast - failure) / (failure - tick))
            covered += [earliest <= failure <= latest] if np.isfinite(forecast) else []
            theirs = [moving_average_forecast(values[: tick + 1], onset, quicker * span) for span in WINDOWS]
            peers.append(np.abs(np.array(theirs) - failure) / (failure - tick))
    first = np.array(errors[:: len(STAGES)])
    shares = np.median(first), np.median(errors), np.median(peers, axis=0).min(), np.isfinite(first).mean()
    return [
        *(f"{share:.1%}" if np.isfinite(share) else "none" for share in shares),
        f"{np.mean(covered):.0%}",
        f"{np.median(counts):.0f}",
    ]


def gnss_records():
    """Japan's records hold a great earthquake, and the slowing movement after it."""
    for folder, components in (("pbo", 2), ("japan", 3)):
        for path in sorted((SHARED / "data/gnss" / folder).glob("*.csv")):
            table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
            days = table[:, 0].to_physical().to_numpy().astype(np.int64)
            for column in range(1, 1 + components):
                yield days * DAY, table[:, column].to_numpy()


def cost(values):
    """Microseconds of processor time that the stage takes for each reading."""
    rows, stage = Site().feed("gauge", every(HOUR, len(values)), values), Forecasting(ModelSettings())
    run, start = Run(rows, values, np.zeros(len(rows), np.int64), ["gauge"], Site()), time.process_time()
    stage.run(stage.initial[None].copy(), run)
    return (time.process_time() - start) / len(rows) * 1e6


def main(seed=0):
    rng = np.random.default_rng(seed)
    print("| Failures | Error at 75% | Error, 75 to 95% | Moving average | Issued by 75% | Cover | Events |")
    print("|---|---|---|---|---|---|---|")
    for name, kind in FAILURES.items():
        print("|", " | ".join([name, *judge(rng, **kind)]), "|", flush=True)
    print("\n| No failure | Records | With a forecast |\n|---|---|---|")
    for kind in CALM_KINDS:
        false = sum(bool(forecasts(every(HOUR, 3000), calm(rng, kind))) for _ in range(RECORDS))
        print(f"| {kind.capitalize()} | {RECORDS} | {false} |", flush=True)
    if real := [bool(forecasts(*record)) for record in gnss_records()]:
        print(f"| Real GNSS | {len(real)} | {sum(real)} |")
    print("\n| 300,000 readings | µs a reading |\n|---|---|")
    for kind in ("steady", "daily cycle", "wandering"):
        print(f"| {kind.capitalize()} | {cost(calm(rng, kind, 300_000)):.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
