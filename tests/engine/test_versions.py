"""A stage's results change only with its version, since saved states and estimates are trusted by that.

After raising a version: `python -m tests.engine.test_versions`. Add `--unreleased` to keep a version that no
release has had yet.
"""

import json
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from stillmark import engine
from stillmark.engine.bounds import Bounds
from stillmark.engine.records import NUMBERS
from stillmark.engine.stage import Derivation, Stage
from stillmark.times import BEGINNING
from tests.pipeline.bench import Bench, at, noise, series

GOLDEN = Path(__file__).with_name("golden.json")
CONFIG = """
points = [{ name = "point", components = ["steps", "slope"] }]
derived = [{ name = "sum", expression = "{steps} + {air}" }]
groups = [{ name = "group", match = "prism/+", remove_common_mode = true }]
strings = [{ name = "string", segments = "prism/{0..2}", reads = "incremental", length = 1 }]
tracks = [{ name = "track", left = "prism/{0..1}", right = ["prism/2", "steps"], reads = "mm", spacing = 3 }]
channels = [
    { match = "crest", covariates = ["air"], freeze_at = 2023-11-17 },
    { match = "gauge", error_bound = 1, calibrations = [{ factor = 2 }] },
    { match = "angle", full_circle = 400 },
    { match = "rain", kind = "rain" },
]
"""


def results(folder):
    """By channel: each column's mean and last number, and the kinds of event."""
    ticks, bench = np.arange(600), Bench(folder, CONFIG)
    air, steps = (
        8 * np.sin(ticks * 2 * np.pi / 144) + noise(600, 1).cumsum() / 5,
        noise(600, 2) + 20 * (ticks >= 300),
    )
    steps[[100, 450]] += 50
    values = {"air": air, "steps": steps, "crest": 2 * air + noise(600, 3), "gauge": noise(600, 4) / 5}
    values |= {
        "slope": -100 * np.log(1 - ticks / 620) + noise(600, 5),
        "angle": noise(600, 6) % 400,
        "rain": ticks % 3,
    }
    values |= {f"prism/{k}": air + noise(600, 7 + k) + 15 * (ticks >= 200) for k in range(3)}
    bench.send([reading for name, own in values.items() for reading in series(name, own)])
    bench.act("maintenance", channel="steps", start=at(298), end=at(303))
    found = {}
    for name in sorted(bench.store.channels.names):
        channel = bench.store.channels.ids[name]
        if bench.store.estimates.latest["time"][channel] > BEGINNING:
            rows = bench.history(name)
            columns = {column: rows[column][np.isfinite(rows[column])] for column in NUMBERS}
            figures = [x for column in columns.values() if len(column) for x in (column.mean(), column[-1])]
            events = bench.store.events.from_origin(channel)
            found[name] = [
                len(rows),
                len(events),
                int(rows["flags"].sum()),
                *(float(f"{x:.7g}") for x in figures),
            ]
    bench.close()
    return found


def versions():
    for module in pkgutil.walk_packages(engine.__path__, f"{engine.__name__}."):
        import_module(module.name)

    def descendants(kind):
        return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]

    ours = (
        kind
        for kind in descendants(Stage) + descendants(Derivation)
        if kind.__module__.startswith("stillmark")
    )
    return dict(sorted((kind.__name__, kind.version) for kind in ours))


def changed(found, golden):
    """With room for another processor's rounding."""
    expected = {name: pytest.approx(figures, rel=1e-4, abs=1e-6) for name, figures in golden.items()}
    return sorted(name for name in {*found, *golden} if found.get(name) != expected.get(name))


def test_results_change_only_with_a_version(tmp_path):
    golden = json.loads(GOLDEN.read_text())
    assert changed(results(tmp_path), golden["results"]) == [], __doc__
    assert versions() == golden["versions"], __doc__


def test_a_new_version_rebuilds_only_the_channels_that_have_the_stage(open_bench, monkeypatch):
    bench = open_bench('[[channels]]\nmatch = "a"\nerror_bound = 9')
    bench.send(series("a", noise(50)) + series("b", noise(50)))
    monkeypatch.setattr(Bounds, "version", Bounds.version + 1)
    bench.restart()
    assert bench.monitor.nodes.scheduler.behind == {bench.store.channels.ids["a"]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        new = {"results": results(scratch), "versions": versions()}
    old = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else new
    channels = changed(new["results"], old["results"])
    if channels and new["versions"] == old["versions"] and "--unreleased" not in sys.argv:
        sys.exit(
            f"The results of {', '.join(channels)} have changed: raise the version of the stage that did it."
        )
    lines = (f"  {json.dumps(name)}: {json.dumps(figures)}" for name, figures in new["results"].items())
    GOLDEN.write_text(
        f'{{"versions": {json.dumps(new["versions"])},\n"results": {{\n' + ",\n".join(lines) + "\n}}\n"
    )
