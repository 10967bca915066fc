"""Reruns each paper's experiment: python -m tests.benchmarks.papers [PART...] [--trials N] [--seed N]"""

import argparse
from functools import partial

import numpy as np

import stillmark
from stillmark.estimation.batch.bounded import METHODS
from stillmark.estimation.batch.semiparametric import CRITERIA, PENALTIES
from stillmark.estimation.weight_names import NAMES
from tests.estimation import nist, protocols
from tests.outside import SHARED


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def certified(trials, seed):
    def row(name):
        design, y, truth, _ = nist.read_certified(SHARED / "data" / "nist" / f"{name}.dat")
        ours = nist.digits(stillmark.least_squares(design, y).coefficients, truth)
        return name, f"{ours:.1f}", f"{nist.best_of_scipy(design, y, truth):.1f}"

    if not (SHARED / "data" / "nist").exists():
        print("\nNIST's files are absent, so their table is left out.")
        return
    table(
        "Correct digits on NIST's regressions",
        ["Data set", "Stillmark", "SciPy's best"],
        map(row, nist.NAMES),
    )


def level_jump(trials, seed):
    """A level of 20 with variance 2 jumps at sample 501 of 1000."""
    noise = np.random.default_rng(seed).normal(0, 2**0.5, (trials // 20 + 1, 1000))

    def recursive(y, forgetting):
        rls = stillmark.RecursiveLeastSquares(1, forgetting=forgetting)
        errors = rls.update_many(np.ones(len(y)), y)
        return np.append((y - errors)[1:], rls.coefficients)

    methods = {
        "Batch least squares": lambda y: stillmark.least_squares(np.ones(len(y)), y).fitted,
        **{f"Recursive, forgetting {each}": partial(recursive, forgetting=each) for each in (1, 0.95, 0.8)},
        "`Tracker`, untuned": lambda y: stillmark.Tracker().update_many(60.0 * np.arange(len(y)), y).estimate,
    }

    def row(name):
        truths = [np.repeat([20.0, level], 500) for level in (30, 22)]
        runs = [np.array([methods[name](truth + e) for e in noise]) for truth in truths]
        errors = [
            f"{np.sqrt(np.mean((run - truth) ** 2)):.3f}" for run, truth in zip(runs, truths, strict=True)
        ]
        return name, *errors, f"{runs[0][:, -1].mean():.2f}"

    header = ["Method", "RMSE, jump to 30", "RMSE, jump to 22", "Last estimate of 30"]
    table(f"A level that jumps, {len(noise)} runs", header, map(row, methods))


def robust(trials, seed):
    def row(label, count, scattered=False, **options):
        def fitted(design, y):
            return stillmark.robust_fit(design, y, **options).fitted

        gain = partial(
            protocols.robust_gain, fitted, trials=count, seed=[seed] * bool(seed), scattered=scattered
        )
        return (
            label,
            str(count),
            *("/".join(f"{gain(k, size):.1f}" for k in (2, 3, 4)) for size in (5, 10, 0)),
        )

    def rows():
        yield row("`auto`", trials)
        yield row("`auto`, scattered blunders", trials // 10, scattered=True)
        yield row("`auto`, sigma known", trials // 10, sigma=1)
        for name in NAMES:
            count = trials // (10 if name in ("l1", "geman-mcclure") else 25)
            yield row(f"`{name}`", count, method=name, scale="posterior", start="least-squares")

    header = ["Method", "Trials a cell", "5 sigma", "10 sigma", "Clean"]
    table("Gain over least squares in per cent, for 2/3/4 regressors", header, rows())


def semiparametric(trials, seed):
    cases = [protocols.semiparametric_case([seed, trial]) for trial in range(trials)]
    fit = stillmark.semiparametric_fit
    methods = {
        "Least squares": lambda design, y, t: stillmark.least_squares(design, y),
        **{f"`spline`, `{name}`": partial(fit, smoothing=name) for name in CRITERIA},
        "`spline`, robust": partial(fit, robust=True),
        **{f"`{name}`": partial(fit, penalty=name) for name in PENALTIES[1:-1]},
        "`kernel_fit`": stillmark.kernel_fit,
        "`two_stage_fit`": stillmark.two_stage_fit,
    }

    def row(name):
        fits = [methods[name](*case[:3]) for case in cases]
        errors = np.array([each.coefficients for each in fits]) - protocols.SEMIPARAMETRIC_TRUTH
        smooth = np.array(
            [getattr(each, "smooth", 0) - case[3] for each, case in zip(fits, cases, strict=True)]
        )
        cover = np.mean(np.abs(errors) < 1.96 * np.array([each.sigmas for each in fits]))
        return (
            name,
            f"{np.sqrt(np.sum(errors**2) / trials):.4f}",
            f"{np.sqrt(np.mean(smooth**2)):.3f}",
            f"{cover:.2f}",
        )

    header = ["Method", "Parameter RMSE", "Smooth term RMSE", "Cover of 95% intervals"]
    table(f"Semiparametric model, {trials} trials", header, map(row, methods))

    # So many trials leave a sampling error of 0.001, so the default gets more.
    more = [protocols.semiparametric_case([seed, trial]) for trial in range(8 * trials)]
    found = {
        "`spline`, `helmert`": [fit(design, y, t).coefficients for design, y, t, _ in more],
        "S known": [stillmark.least_squares(design, y - s).coefficients for design, y, _, s in more],
    }
    squares = {
        name: np.sum((each - protocols.SEMIPARAMETRIC_TRUTH) ** 2, axis=1) for name, each in found.items()
    }
    rows = (
        (name, *(f"{np.sqrt(each[:n].mean()):.4f}" for n in (trials, None))) for name, each in squares.items()
    )
    table("Parameter RMSE over more trials", ["Method", f"The same {trials}", f"All {len(more)}"], rows)


def incomplete(trials, seed):
    design, y, weights = protocols.levelling()
    em = partial(stillmark.em_least_squares, design, y * [1, np.nan, 1, np.nan], weights)
    fits = {
        "All four legs": stillmark.least_squares(design, y, weights),
        "Two legs lost, EM from (0, 0) to convergence": em(start=[0, 0]),
        "Two legs lost, 5 rounds from (11.008, 12.526)": em(start=[11.008, 12.526], rounds=5),
    }
    rows = ((name, *(f"{height:.6f}" for height in fit.coefficients)) for name, fit in fits.items())
    table("Levelling network, heights in metres", ["Solution", "C", "D"], rows)

    def live(lossy):
        model = stillmark.learn_group(lossy)
        state = model.start()
        return np.array([(state := model.step(state, row)).values for row in lossy])

    methods = {
        "Linear interpolation": protocols.interpolated,
        "Static EM": lambda lossy: stillmark.fill_gaps(lossy, method="static").values,
        "State-space EM": lambda lossy: stillmark.fill_gaps(lossy).values,
        "Its filter alone": live,
    }
    runs, settings = trials // 50 + 1, [(0.9, 20), (0.9, 1), (0, 20)]

    def error(name, setting):
        cases = (protocols.gappy_channels([seed, run], *setting) for run in range(runs))
        return f"{np.mean([protocols.gap_error(methods[name](lossy), whole, lossy) for whole, lossy in cases]):.2f}"

    header = ["Method", *(f"Correlation {correlation}, gaps of {gap}" for correlation, gap in settings)]
    rows = ((name, *(error(name, setting) for setting in settings)) for name in methods)
    table(f"RMSE on withheld readings, {runs} runs", header, rows)


def bounded(trials, seed):
    rng, design, count = np.random.default_rng(seed), protocols.network_design(), trials // 2
    fixed, noise = np.tile(protocols.NETWORK_TRUTH, (count, 1)), rng.normal(0, 0.01, (count, 33))
    settings = {
        "Paper's box": (fixed, protocols.PAPER_BOX),
        "Same box, truth anywhere in it": (
            rng.uniform(*protocols.PAPER_BOX, (count, 9)),
            protocols.PAPER_BOX,
        ),
        "Box of ±0.15": (fixed, (-0.15, 0.15)),
    }

    def estimate(y, box, method):
        return stillmark.bounded_fit(design, y, 0.02, *box, method=method).coefficients

    methods = {
        "Least squares": lambda y, box: stillmark.least_squares(design, y).coefficients,
        "The prior alone (centre of the box)": lambda y, box: np.mean(box, axis=0),
        **{f"`{name}`": partial(estimate, method=name) for name in METHODS},
    }

    def error(name, truths, box):
        found = np.array([methods[name](y, box) for y in truths @ design.T + noise])
        return f"{np.linalg.norm(found.reshape(count, -1) - truths, axis=1).mean():.4f}"

    rows = ((name, *(error(name, *setting) for setting in settings.values())) for name in methods)
    table(f"Mean error on the ill-conditioned network in metres, {count} trials", ["Method", *settings], rows)


PARTS = {part.__name__: part for part in (certified, level_jump, robust, semiparametric, incomplete, bounded)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--trials", type=int, default=1000, help="from 25 to 1000")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not 25 <= arguments.trials <= 1000 or set(arguments.parts) - set(PARTS):
        parser.error(f"choose 25 to 1000 trials, and parts from {', '.join(PARTS)}")
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.trials, arguments.seed)
