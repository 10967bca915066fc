"""Runs `stillmark replay` with default settings, as a user would."""

import csv
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

COLUMNS = ("estimate", "sigma", "rate", "rate_sigma", "weight")


@dataclass
class Result:
    estimate: np.ndarray
    sigma: np.ndarray
    rate: np.ndarray
    rate_sigma: np.ndarray
    weight: np.ndarray
    jumps: list[tuple[float, float]]
    """Onset and time of detection, in Unix seconds."""
    alarms: list[tuple[float, str, str]]
    """Time, name and new level."""
    events: list[dict]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def replay(channels, config=""):
    """Each channel is (Unix seconds, values). `config` is TOML."""
    rows = sorted(
        (t, name, v)
        for name, (times, values) in channels.items()
        for t, v in zip(times.tolist(), values.tolist(), strict=True)
    )
    estimates, jumps, alarms, events = (defaultdict(list) for _ in range(4))
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "readings.csv"), Path(folder, "out")
        with source.open("w") as file:
            file.write("time,channel,value\n")
            file.writelines(f"{datetime.fromtimestamp(t, UTC).isoformat()},{c},{v!r}\n" for t, c, v in rows)
        command = [sys.executable, "-m", "stillmark"]
        Path(folder, "site.toml").write_text(config)
        command += ["replay", source, "--out", out, "--config", Path(folder, "site.toml")]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with (out / "estimates.csv").open() as file:
            for row in csv.DictReader(file):
                estimates[row["channel"]].append([float(row[column] or "nan") for column in COLUMNS])
        for event in map(json.loads, (out / "events.jsonl").read_text().splitlines()):
            events[event["channel"]].append(event)
            if event["kind"] == "jump":
                jumps[event["channel"]].append((seconds(event["onset"]), seconds(event["time"])))
            elif event["kind"] == "alarm":
                alarms[event["channel"]].append((seconds(event["time"]), event["name"], event["level"]))
    for name, (times, _) in channels.items():
        if len(estimates[name]) != len(times):
            raise SystemExit(f"{name}: {len(times)} readings gave {len(estimates[name])} estimates")
    return {c: Result(*np.array(estimates[c]).T, jumps[c], alarms[c], events[c]) for c in channels}
