"""Prints a row for each fault on each broker, and exits with 1 if a promise was broken."""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.faults import scenarios
from tests.benchmarks.faults.damage import damaged_stores
from tests.benchmarks.faults.overload import overload
from tests.benchmarks.faults.trial import BARE_TWICE
from tests.service.rig import MOSQUITTO, Embedded, Mosquitto

FAULTS = {
    "kills": (scenarios.kills, 200),
    "restarts": (scenarios.broker_restarts, 5),
    "links": (scenarios.bad_links, 8),
    "full-disk": (scenarios.full_disk, 5),
    "slow-disk": (scenarios.slow_disk, 4),
    "clock": (scenarios.clock_steps, 8),
    "damage": (damaged_stores, 2),
    "overload-0": (partial(overload, qos=0), 6),
    "overload-1": (partial(overload, qos=1), 6),
}
EMBEDDED = "embedded"
EMBEDDED_FAILINGS = (BARE_TWICE, scenarios.CONNECTIONS_LOST)
"""The broker's own. They are printed, and do not fail the run."""


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.faults", description=__doc__)
    parser.add_argument(
        "--broker", action="append", help=f"a Mosquitto program, or {EMBEDDED}; may be repeated"
    )
    parser.add_argument("--only", action="append", choices=FAULTS, help="may be repeated")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, help="instead of each fault's own number")
    options, broken = parser.parse_args(), False
    print("| Broker | Fault | Readings | Events | Broken promises |\n|---|---|--:|--:|---|")
    for program in options.broker or [MOSQUITTO or EMBEDDED]:
        for name in options.only or FAULTS:
            outcome = _run(program, name, options.seed, options.rounds)
            faults = "; ".join(f"{promise}: {len(cases):,}" for promise, cases in outcome.faults.items())
            counts = " | ".join(f"{count:,}" if count else "" for count in (outcome.readings, outcome.events))
            print(f"| {_title(program)} | {outcome.what} | {counts} | {faults or 'none'} |", flush=True)
            for promise, cases in outcome.faults.items():
                if program != EMBEDDED or promise not in EMBEDDED_FAILINGS:
                    broken = True
                    print(promise, *cases[:6], sep="\n    ", file=sys.stderr)
    sys.exit(broken)


def _run(program, name, seed, rounds):
    scenario, usual_rounds = FAULTS[name]
    if program == EMBEDDED and name.startswith("overload"):
        usual_rounds = 1  # it keeps the whole flood, and hands it over 100 messages at a time
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Embedded() if program == EMBEDDED else Mosquitto(folder / "broker", program=program) as broker:
            return scenario(broker, folder, seed, rounds or usual_rounds)


def _title(program):
    if program == EMBEDDED:
        return "rumqttd (3.1.1)"
    usage = subprocess.run([program, "-h"], capture_output=True, text=True, check=False).stdout
    return f"Mosquitto {usage.split()[2]}"


if __name__ == "__main__":
    main()
