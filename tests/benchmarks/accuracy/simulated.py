"""Error, cover and jumps on simulated records, beside filters tuned in hindsight and told the true sigma."""

from collections import Counter
from itertools import product

import numpy as np

from stillmark import Tracker
from tests.benchmarks.accuracy.baselines import classic_filters, prefiltered

START, WARM_UP, CHANNELS, ONSET_TOLERANCE = 1.7e9, 30, 8, 20


def error(estimates, records):
    return np.mean([np.abs(e - r.truth)[WARM_UP:].mean() for e, r in zip(estimates, records, strict=True)])


def match(reported, records):
    """The delay of each true jump that was found, and the counts that F1 needs."""
    delays = []
    for jumps, record in zip(reported, records, strict=True):
        left = list(record.jumps)
        for onset, at in jumps:
            if near := [true for true in left if abs(true - onset) <= ONSET_TOLERANCE and at >= true]:
                left.remove(near[0])
                delays.append(at - near[0] + 1)
    true = sum(len(record.jumps) for record in records)
    return delays, Counter(found=len(delays), reported=sum(map(len, reported)), true=true)


def f1(counts):
    return 2 * counts["found"] / (counts["reported"] + counts["true"])


def ours(rng, record):
    """Each record gets a unit and an offset of its own. Returns estimates, sigmas and jumps."""
    unit = 10 ** rng.uniform(-3, 3)
    offset, times = unit * rng.choice([0, 1e3, -1e8]), np.round(START + record.interval * record.elapsed, 3)
    sigma = None if record.sigma is None else unit * record.sigma
    result = Tracker().update_many(times, offset + unit * record.value, sigma)
    moments = [(e.onset.timestamp(), e.time.timestamp()) for e in result.events if e.kind == "jump"]
    return (result.estimate - offset) / unit, result.sigma / unit, np.searchsorted(times + 1e-4, moments)


def libraries(records, classic):
    """Each library's least error, and the counts of each detector at each of its settings."""
    from tests.benchmarks.accuracy import peers  # only the benchmark needs those libraries

    y, errors, counts = np.array([record.value for record in records]).T, {}, {}
    _, width, *noises = min((setting for setting in classic if setting[0] == "Kalman"), key=classic.get)
    pairs = zip(prefiltered(y, width).T, records, strict=True)
    estimates = [peers.filterpy_kalman(x, np.diff(r.elapsed, prepend=0), *noises) for x, r in pairs]
    errors["filterpy"] = error(estimates, records)
    _, width, factor = min((setting for setting in classic if setting[0] == "RLS"), key=classic.get)
    errors["padasip"] = error([peers.padasip_rls(x, factor) for x in prefiltered(y, width).T], records)
    for name, detect, thresholds in (
        ("river", peers.page_hinkley, (8, 15, 50)),
        ("FOCuS", peers.focus, (10, 20)),
    ):
        for width, threshold in product((0, 5), thresholds):
            x = prefiltered(y, width).T
            jumps = [detect(values, threshold) for values in x]
            miss = error(map(peers.mean_since, x, jumps), records)
            errors[name] = min(miss, errors.get(name, np.inf))
            counts[name, width, threshold] = match(jumps, records)[1]
    return errors, counts


def report(scenarios, seed, with_libraries):
    rng, names = np.random.default_rng(seed), ["filterpy", "padasip", "river", "FOCuS"] * with_libraries
    groups = {name: [make(rng) for _ in range(CHANNELS)] for name, make in scenarios.items()}
    head = ["Record", *names, "Best classic", "Stillmark", "Gain", "Cover", "Jumps found", "False"]
    print(f"| {' | '.join(head)} |\n|---|{'---:|' * (len(head) - 1)}")
    gains, covers, delays, counts, detectors = [], [], [], Counter(), {}
    for name, records in groups.items():
        y = np.array([record.value for record in records]).T
        gaps = np.array([np.diff(record.elapsed, prepend=0) for record in records]).T
        classic = {setting: error(estimates.T, records) for setting, estimates in classic_filters(y, gaps)}
        others, their_counts = libraries(records, classic) if with_libraries else ({}, {})
        for setting, count in their_counts.items():
            detectors.setdefault(setting, Counter()).update(count)

        estimates, sigmas, jumps = zip(*(ours(rng, record) for record in records), strict=True)
        misses = np.abs(np.array(estimates) - [record.truth for record in records])
        covers.append((misses <= 1.96 * np.array(sigmas))[:, WARM_UP:].mean())
        errors = [*others.values(), min(classic.values()), error(estimates, records)]
        gains.append(errors[-2] / errors[-1])
        found, count = match(jumps, records)
        delays, counts = delays + found, counts + count
        print(
            f"| {name.replace('_', ' ')} | {' | '.join(f'{e:.3f}' for e in errors)} | {gains[-1]:.2f}"
            f" | {covers[-1]:.3f} | {len(found)} of {count['true']} | {count['reported'] - len(found)} |"
        )
    gain = np.exp(np.log(gains).mean())
    print(
        f"\nGain {gain:.2f} (geometric mean), worst {min(gains):.2f}."
        f" Cover {np.mean(covers):.3f} on average, worst {min(covers):.3f}."
        f" Jump F1 {f1(counts):.3f}, median delay {np.median(delays):.0f} readings."
    )
    for name in names[2:]:
        best = max(f1(count) for setting, count in detectors.items() if setting[0] == name)
        print(f"Jump F1 of {name}, at its best single setting: {best:.2f}.")
    return gain, min(gains), min(covers), f1(counts)


def report_false_jumps(seed, channels=1000, length=3000):
    rng, times = np.random.default_rng(seed), START + 600 * np.arange(length)
    events = [
        e.kind
        for _ in range(channels)
        for e in Tracker().update_many(times, rng.standard_normal(length)).events
    ]
    print(
        f"White noise, {channels:,} channels of {length:,} readings:"
        f" {events.count('jump')} jumps, {events.count('jump_suspected')} suspected."
    )
