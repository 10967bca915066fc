"""The tracker's accuracy with default settings, beside its peers at their best.

python -m tests.benchmarks.accuracy [simulated] [hard] [rates] [restless] [field] [gnss] [turing] [--seed N]
"""

import argparse

from tests.benchmarks.accuracy import field, gnss, rates, restless, simulated, turing
from tests.benchmarks.accuracy.grounds import GROUNDS, HARD_GROUNDS
from tests.benchmarks.accuracy.hard import HARD
from tests.benchmarks.accuracy.scenarios import SCENARIOS
from tests.outside import SHARED

REAL = {"field": (field, "field"), "gnss": (gnss, "gnss"), "turing": (turing, "tcpd")}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=["simulated", "hard", "rates", "restless", *REAL])
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

for part in arguments.parts:
    print(f"\n## {part}\n")
    if part == "simulated":
        simulated.report(SCENARIOS, arguments.seed, with_libraries=True)
        simulated.report_false_jumps(arguments.seed)
    elif part == "hard":
        simulated.report(HARD, arguments.seed, with_libraries=False)
    elif part == "rates":
        for grounds in (GROUNDS, HARD_GROUNDS):
            rates.score(grounds, arguments.seed)
    elif part == "restless":
        print(restless.score(arguments.seed))
    elif part in REAL:
        module, folder = REAL[part]
        if (folder := SHARED / "data" / folder).exists():
            module.report(folder)
        else:
            print(f"Skipped: needs the outside data in {folder}.")
    else:
        parser.error(f"there is no part {part!r}")
