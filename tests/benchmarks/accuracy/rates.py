"""Scores the published rate, and a rate alarm with default settings, on hourly records.

gain    mean absolute error of the best moving window's rate, divided by ours
cover   share of readings whose true speed lies within 1.96 rate_sigma of the rate
delay   median number of readings from the true speed's passing the limit to the alarm
late    (our delay + 5) / (the quickest window's + 5). That window is chosen in hindsight for each row, among
        those that raise no false alarm
missed  records with no alarm by the end, or by 100 readings after the speed is back under the limit
false   alarms raised before the true speed has reached half the limit
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from tests.benchmarks.accuracy.baselines import rolling_median
from tests.benchmarks.accuracy.replay import replay

START, WARM_UP, CHANNELS = 1.7e9, 400, 8


@dataclass
class Totals:
    gain: float
    worst_gain: float
    worst_cover: float
    late: float
    worst_late: float
    missed: int
    false: int


def window_rates(value):
    """Straight lines through the latest readings, or through their running median."""
    for width in (1, 5, 9):
        x = rolling_median(value, width)
        for span in (4, 6, 8, 12, 17, 24, 34, 48, 68, 96, 136, 192, 272, 384):
            k = np.arange(span) - (span - 1) / 2
            yield f"median({width})+line({span})", lfilter(k[::-1] / (k @ k), 1, x - x[0])


def judge(ground, raised):
    """The delay and the number of false alarms, from whether the alarm stands at each reading."""
    half, past = np.argmax(ground.speed >= ground.limit / 2), np.flatnonzero(ground.speed >= ground.limit)
    raises = np.flatnonzero(np.diff(raised.astype(int), prepend=0) > 0)
    standing = np.flatnonzero(raised[past[0] : past[-1] + 100])
    return (float(standing[0]) if len(standing) else np.inf), int(
        ((raises >= WARM_UP) & (raises < half)).sum()
    )


def best_windows(group):
    """The least error, and the least delay with no false alarm."""
    errors, verdicts = {}, {}
    for ground in group:
        for name, rate in window_rates(ground.value):
            over = np.abs(rate) >= ground.limit
            errors.setdefault(name, []).append(np.abs(rate - ground.speed)[WARM_UP:].mean())
            verdicts.setdefault(name, []).append(judge(ground, over & np.roll(over, 1)))
    delays = [np.median([d for d, _ in v]) for v in verdicts.values() if not any(false for _, false in v)]
    return min(np.mean(e) for e in errors.values()), min(delays, default=np.inf)


def score(grounds, seed, interval=3600):
    rng, per_day = np.random.default_rng(seed), 86400 / interval
    groups = {name: [make(rng) for _ in range(CHANNELS)] for name, make in grounds.items()}
    names = iter(rng.permutation(len(groups) * CHANNELS))
    channels, dressed, config = {}, {name: [] for name in groups}, ""
    for name, group in groups.items():
        for ground in group:
            channel, unit = f"c{next(names)}", rng.choice([-1, 1]) * 10 ** rng.uniform(-3, 3)
            times = START + interval * np.arange(len(ground.value))
            channels[channel] = (times, unit * (ground.value + rng.choice([0, 1e3])))
            limit = float(abs(unit) * ground.limit * per_day)
            config += (
                f'[[alarms]]\nname = "speed"\nmatch = "{channel}"\nquantity = "rate"\nwarning = {limit!r}\n'
            )
            dressed[name].append((channel, unit * per_day, ground))
    results = replay(channels, config)

    print(f"{'ground':14}{'gain':>6}{'cover':>7}{'window':>8}{'delay':>7}{'late':>6} missed false")
    rows = []
    for name, group in dressed.items():
        errors, inside, verdicts = [], [], []
        for channel, unit, ground in group:
            result, raised = results[channel], np.zeros(len(ground.value), bool)
            error = np.abs(result.rate / unit - ground.speed)[WARM_UP:]
            errors.append(error.mean())
            inside.append((error <= 1.96 * result.rate_sigma[WARM_UP:] / abs(unit)).mean())
            for time, alarm, level in result.alarms:
                if alarm == "speed":
                    raised[np.searchsorted(channels[channel][0], time) :] = level != "normal"
            verdicts.append(judge(ground, raised))
        their_error, their_delay = best_windows(groups[name])
        delays, false = np.array(verdicts).T
        gain, late = their_error / np.mean(errors), (np.median(delays) + 5) / (their_delay + 5)
        rows.append((gain, np.mean(inside), late, np.isinf(delays).sum(), false.sum()))
        print(
            f"{name:14}{gain:6.2f}{np.mean(inside):7.2f}{their_delay:8.0f}{np.median(delays):7.0f}{late:6.2f}"
            f"{np.isinf(delays).sum():7}{false.sum():6.0f}"
        )
    gains, covers, lates, missed, false = np.array(rows).T
    gain, late = (float(np.exp(np.log(x).mean())) for x in (gains, lates))
    totals = Totals(
        gain, *map(float, (gains.min(), covers.min(), late, lates.max())), int(missed.sum()), int(false.sum())
    )
    print(
        f"gain {gain:.2f} (geometric mean), worst {totals.worst_gain:.2f}; worst cover {totals.worst_cover:.2f};"
        f" late {late:.2f}, worst {totals.worst_late:.2f}; {totals.missed} missed, {totals.false} false"
    )
    return totals
