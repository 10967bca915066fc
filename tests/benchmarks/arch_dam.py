"""The live model on the arch dam of the ICOLD 2022 benchmark, beside hydrostatic-season-time regression.

python -m tests.benchmarks.arch_dam
"""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from stillmark.times import DAY, iso, micros
from tests.engine.live_site import Site
from tests.outside import outside

PENDULUMS = {"CB2_236_196": "Crest (CB2)", "CB3_195_161": "Foundation (CB3)"}
FROM = micros(datetime(2008, 1, 1, tzinfo=UTC))
MODELS = {
    "No covariates": {},
    "Preset, level only": {"covariates": ["Water_Level"], "preset": "hydrostatic-season-time"},
    "Level and air temperature": {"covariates": ["Water_Level", "Tb"]},
    "Level and both air temperatures": {"covariates": ["Water_Level", "Tb", "Ta"]},
}
STEP, PATIENCE = 2.0, 20
"""Millimetres, and the readings within which a step counts as found."""


class Dam:
    def __init__(self):
        path = outside("structures/icold2022_themeA.derived.csv")
        self.table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
        self.loads = Site()
        for name in ("Water_Level", "Ta", "Tb"):
            self.loads.feed(name, *self.series(name))

    def series(self, name):
        table = self.table.select("Date", name).drop_nulls()
        return table["Date"].to_physical().to_numpy().astype(np.int64) * DAY, table[name].to_numpy()

    def site(self):
        site = Site()
        site.rows = dict(self.loads.rows)
        return site

    def classical_errors(self, name):
        """A quartic in the level, two harmonics, and a linear and a fading drift, refitted before each reading."""
        times, values = self.series(name)
        level = (np.interp(times, *self.series("Water_Level")) - 196) / 41
        years = (times - times[0]) / (365.25 * DAY)
        seasons = [wave(2 * np.pi * k * years) for k in (1, 2) for wave in (np.sin, np.cos)]
        design = np.column_stack([*(level**k for k in range(5)), *seasons, years, np.exp(-years / 3)])
        tested = np.flatnonzero(times >= FROM)
        return np.array([values[i] - design[i] @ np.linalg.lstsq(design[:i], values[:i])[0] for i in tested])

    def live_errors(self, name, settings):
        """The prediction is the estimate that a blunder gets in the reading's place, so the reading is unseen.

        Also counts the jumps, and the blunders that were followed: those give no prediction.
        """
        times, values = self.series(name)
        site, first, errors, followed = self.site(), np.searchsorted(times, FROM), [], 0
        site.feed(name, times[:first], values[:first], **settings)
        for i in range(first, len(times)):
            rows = [site.peek(name, times[i], wild) for wild in (-1e3, 1e3)]
            predictions = [row["estimate"] for row in rows if row["weight"] < 0.5]
            errors.append(values[i] - np.mean(predictions))
            followed += len(rows) - len(predictions)
            site.feed(name, times[i : i + 1], values[i : i + 1])
        return np.array(errors), len(site.events(name, "jump")), followed

    def delays(self, name, settings):
        """Readings until a step is reported, for steps of alternating sign at every eighth reading."""
        times, values = self.series(name)
        for k, at in enumerate(range(np.searchsorted(times, FROM), len(times) - PATIENCE, 8)):
            site, size, end = self.site(), STEP * (-1) ** k, at + PATIENCE
            site.feed(name, times[:end], values[:end] + size * (np.arange(end) >= at), **settings)
            onsets = {iso(time) for time in times[at - 2 : at + 3]}
            jumps = site.events(name, "jump", times[at])
            found = [e.time for e in jumps if e.fields["onset"] in onsets and e.fields["size"] * size > 0]
            yield np.searchsorted(times, found[0]) - at + 1 if found else np.inf


def rms(errors):
    return float(np.sqrt(np.mean(errors**2)))


def main():
    dam = Dam()
    print(
        "| Pendulum | Model | RMS error, mm | Share | Jumps reported | 2 mm steps found | Median readings "
        "| Blunders followed |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name, label in PENDULUMS.items():
        classical = rms(dam.classical_errors(name))
        print(f"| {label} | Classical regression | {classical:.3f} | 1 | | | | |")
        for model, settings in MODELS.items():
            (errors, jumps, followed), delays = (
                dam.live_errors(name, settings),
                np.array(list(dam.delays(name, settings))),
            )
            found = delays[np.isfinite(delays)]
            cells = (
                f"{rms(errors):.3f} | {rms(errors) / classical:.2f} | {jumps} | {len(found)} of {len(delays)}"
            )
            print(
                f"| | {model} | {cells} | {f'{np.median(found):g}' if len(found) else ''} | {followed} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
