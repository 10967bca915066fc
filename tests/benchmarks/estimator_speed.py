"""Times each estimator beside its peer: python -m tests.benchmarks.estimator_speed

Figures are the least CPU time of several calls, on one thread. Both sides also give their uncertainty.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import padasip
import pygam
import statsmodels.api as sm

import stillmark
from tests.estimation import protocols

NORMS = {
    "huber": sm.robust.norms.HuberT(),
    "tukey": sm.robust.norms.TukeyBiweight(),
    "hampel": sm.robust.norms.Hampel(1.5, 3, 6),
    "andrews": sm.robust.norms.AndrewWave(),
}
FIRST_CALLS = {
    "least_squares": "stillmark.least_squares(A, y)",
    "bounded_fit": "stillmark.bounded_fit(A, y, 5, -9, 9)",
    "robust_fit": "stillmark.robust_fit(A, y)",
    "semiparametric_fit": "stillmark.semiparametric_fit(A, y, range(12))",
    "fill_gaps": "stillmark.fill_gaps(A)",
    "RecursiveLeastSquares": "stillmark.RecursiveLeastSquares(2).update(A[0], 1)",
}


def seconds(call):
    times = []
    while len(times) < 200 and sum(times) < 0.5 + (times[0] if times and times[0] < 3 else 0):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def compare(job, ours, peer_name="", peer=None, calls=1):
    mine, theirs = seconds(ours) / calls, peer and seconds(peer) / calls
    beside = f"{1e3 * theirs:.4g} | {theirs / mine:.1f}" if peer else " | "
    print(f"| {job} | {1e3 * mine:.4g} | {peer_name} | {beside} |", flush=True)


def regressions(n, count):
    """Several problems, as the number of rounds differs from one to the next."""
    rng = np.random.default_rng(n)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 3))])
    return [
        (design, design @ [1, 2, 3, 4] + rng.normal(size=n) + 10 * (np.arange(n) < n / 10))
        for _ in range(count)
    ]


def on_each(problems, fit):
    return lambda: [fit(*problem) for problem in problems]


def linear_fits(n, count):
    run = partial(on_each, regressions(n, count))
    ours, peer = (
        run(lambda a, y: stillmark.least_squares(a, y).sigmas),
        run(lambda a, y: sm.OLS(y, a).fit().bse),
    )
    compare(f"`least_squares`, {n:,} rows", ours, "statsmodels OLS", peer, count)
    for name in ("auto", *NORMS):
        norm = name if name in NORMS else "tukey"
        ours = run(partial(stillmark.robust_fit, method=name))
        peer = run(lambda a, y, norm=norm: sm.RLM(y, a, NORMS[norm]).fit().bse)
        compare(f"`robust_fit`, {name}, {n:,} rows", ours, f"statsmodels RLM, {norm}", peer, count)


def recursive_fits():
    design, y = regressions(2000, 1)[0]
    ours, peer = stillmark.RecursiveLeastSquares(4, forgetting=0.99), padasip.filters.FilterRLS(4, mu=0.99)
    pairs = list(zip(design, y, strict=True))
    one_by_one = (
        on_each(pairs, ours.update),
        "padasip",
        on_each(pairs, lambda row, value: peer.adapt(value, row)),
    )
    compare("`RecursiveLeastSquares.update`, a row", *one_by_one, len(y))
    at_once = partial(ours.update_many, design, y), "padasip", partial(peer.run, y, design)
    compare("`RecursiveLeastSquares.update_many`, a row", *at_once, len(y))


def smooth_fits(n):
    design, y, t, _ = protocols.semiparametric_case(0, n)
    columns = np.column_stack([design, t])

    def gam():
        return pygam.LinearGAM(pygam.l(0) + pygam.l(1) + pygam.s(2))

    fit = partial(stillmark.semiparametric_fit, design, y, t)
    given = partial(fit, smoothing=1e-4), "pyGAM, 20 splines", lambda: gam().fit(columns, y)
    compare(f"`semiparametric_fit`, given α, {n:,} rows", *given)
    search = ("pyGAM, grid search", lambda: gam().gridsearch(columns, y, progress=False)) if n < 1e6 else ()
    compare(f"`semiparametric_fit`, choosing α, {n:,} rows", fit, *search)


def other_fits():
    table = protocols.gappy_channels(0)[1]

    def peer():
        return sm.tsa.VARMAX(table, order=(1, 0), measurement_error=True).fit(disp=False).smoothed_state

    compare("`fill_gaps`, 1,000 by 4", partial(stillmark.fill_gaps, table), "statsmodels VARMAX", peer)
    design = protocols.network_design()
    y = design @ protocols.NETWORK_TRUTH + np.random.default_rng(0).normal(0, 0.01, 33)
    compare("`bounded_fit`, 33 by 9", partial(stillmark.bounded_fit, design, y, 0.02, *protocols.PAPER_BOX))


def first_calls():
    print("\n| First call in a process, with imports | First ever (s) | Later (s) |\n|---|---|---|")
    setup = "import stillmark, numpy; A = numpy.random.default_rng(0).normal(size=(12, 2)); y = A[:, 0] ** 3"
    for name, call in FIRST_CALLS.items():
        command = [sys.executable, "-c", f"{setup}; {call}; import time; print(time.process_time())"]
        with tempfile.TemporaryDirectory() as cache:
            run = partial(subprocess.check_output, command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            print(f"| `{name}` | {float(run()):.1f} | {float(run()):.1f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Job | Stillmark (ms) | Peer | Peer (ms) | Ratio |\n|---|---|---|---|---|")
    linear_fits(12, 20)
    linear_fits(100_000, 1)
    recursive_fits()
    for rows in (200, 10_000, 1_000_000):
        smooth_fits(rows)
    other_fits()
    first_calls()
