"""The tracker's accuracy with default settings, beside its peers at their best.

python -m tests.benchmarks.accuracy [simulated] [hard] [gnss] [turing] [--seed N]
"""

import argparse

from tests.benchmarks.accuracy import gnss, simulated, turing
from tests.benchmarks.accuracy.hard import HARD
from tests.benchmarks.accuracy.scenarios import SCENARIOS
from tests.outside import SHARED

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=["simulated", "hard", "gnss", "turing"])
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

for part in arguments.parts:
    print(f"\n## {part}\n")
    if part == "simulated":
        simulated.report(SCENARIOS, arguments.seed, with_libraries=True)
        simulated.report_false_jumps(arguments.seed)
    elif part == "hard":
        simulated.report(HARD, arguments.seed, with_libraries=False)
    elif part in ("gnss", "turing"):
        folder = SHARED / "data" / ("gnss" if part == "gnss" else "tcpd")
        if folder.exists():
            (gnss if part == "gnss" else turing).report(folder)
        else:
            print(f"Skipped: needs the outside data in {folder}.")
    else:
        parser.error(f"there is no part {part!r}")
