"""Draws docs/images/tracker.png.

python -m tests.benchmarks.accuracy.picture
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from stillmark import Tracker
from stillmark.estimation.tracker.results import BLUNDER
from tests.benchmarks.accuracy.baselines import classic_filters
from tests.benchmarks.accuracy.scenarios import noisy, with_blunders

rng, days = np.random.default_rng(4), np.arange(2000) / 144
true_rate = np.where(days > 9, 4.0, 0.0)
truth = 8.0 * (days > 3) - 3.0 * (days > 6.5) + np.cumsum(true_rate) / 144
values = with_blunders(rng, noisy(rng, truth), 0.01)
values[720:724] += 12
result = Tracker().update_many(days * 86_400, values)
estimates = (e[:, 0] for _, e in classic_filters(values[:, None], np.ones((len(days), 1))))
classic = min(estimates, key=lambda estimate: np.abs(estimate - truth).mean())

figure, (top, middle, bottom) = plt.subplots(
    3, figsize=(10, 7), sharex=True, height_ratios=(2.2, 1, 1), layout="tight"
)
blunder = result.flags & BLUNDER > 0
top.plot(days[~blunder], values[~blunder], ".", color="0.7", markersize=2, label="reading")
top.plot(days[blunder], values[blunder], "x", color="C3", markersize=4, label="blunder")
top.plot(days, result.estimate, color="C0", label="estimate")
top.set(ylim=(-12, 34), ylabel="mm")
for event in result.events:
    if event.kind != "jump_suspected":
        top.axvline(day := event.onset.timestamp() / 86_400, color="0.3", linewidth=0.6, linestyle=":")
        top.text(day - 0.08, 33, event.kind, rotation=90, ha="right", va="top", fontsize=8)
middle.plot(days, classic - truth, color="C1", linewidth=0.7, label="best classic filter, tuned in hindsight")
middle.plot(days, result.estimate - truth, color="C0", label="Stillmark")
middle.set(ylim=(-2, 2.6), ylabel="error, mm")
band = 1.96 * result.rate_sigma
bottom.fill_between(
    days, result.rate - band, result.rate + band, alpha=0.25, linewidth=0, label="95% interval"
)
bottom.plot(days, result.rate, color="C0", label="rate")
bottom.plot(days, true_rate, "--", color="0.2", linewidth=0.8, label="truth")
bottom.set(ylim=(-4, 9), xlim=(0, days[-1]), ylabel="mm a day", xlabel="days")
for axes, place in ((top, "lower right"), (middle, "upper right"), (bottom, "upper center")):
    axes.legend(loc=place, ncols=3, fontsize=8, framealpha=1)
figure.savefig(Path(__file__).parents[3] / "docs/images/tracker.png", dpi=110)
