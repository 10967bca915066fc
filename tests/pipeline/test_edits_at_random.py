"""Whatever people do, in whatever order and through kills: the results are those of the log, and undo restores them."""

from contextlib import suppress

import numpy as np
import pytest

from stillmark.errors import InputError
from stillmark.times import BEGINNING
from tests.pipeline.bench import at, noise, series

SITE = """
points = [{ name = "p", components = ["p/e", "p/n"] }]
derived = [{ name = "gap", expression = "{p/e} - {wall}" }]
alarms = [{ name = "moved", match = "+", quantity = "displacement", warning = 15 }]
"""
MEASURED, COUNT = ("p/e", "p/n", "wall"), 400


def some_edit(random):
    channel = str(random.choice([*MEASURED, "p", "gap", "p/+", "#"]))
    first = int(random.integers(-5, COUNT))
    start, end = at(600 * first + int(random.choice([0, 200])), 1), at(first + int(random.integers(1, 30)))
    kinds = [
        ("baseline", {}),
        ("baseline", {"start": start}),
        ("baseline", {"start": start, "end": end}),
        ("baseline", {"start": start, "value": 3.0}),
        ("maintenance", {}),
        ("maintenance", {"start": start, "end": end}),
        ("exclude", {"start": start, "end": end}),
        ("correct", {"start": start, "value": 50.0}),
        ("enter", {"start": at(600 * first + 100, 1), "value": -50.0}),
    ]
    kind, fields = kinds[random.integers(len(kinds))]
    return kind, {"channel": channel, **fields}


def results(bench):
    columns = ["time", "value", "estimate", "displacement", "offset", "flags"]
    return {name: bench.history(name)[columns].tolist() for name in (*MEASURED, "p", "gap")}


@pytest.mark.parametrize("seed", range(6))
def test_edits(open_bench, seed):
    random, bench = np.random.default_rng(seed), open_bench(SITE)
    steps = (random.normal(0, 10, (3, COUNT)) * (random.random((3, COUNT)) < 0.01)).cumsum(axis=1)
    axes = [series(name, steps[k] + 0.2 * noise(COUNT, 3 * seed + k)) for k, name in enumerate(MEASURED)]
    readings, done = [reading for cycle in zip(*axes, strict=True) for reading in cycle], []
    for start in range(0, len(readings), 75):
        bench.send(readings[start : start + 75], settle=bool(random.integers(2)))
        kind, fields = some_edit(random)
        with suppress(InputError):
            done.append(bench.act(kind, **fields).id)
        if random.random() < 0.3:
            bench.restart()
    bench.settle()
    assert len(done) > 5
    edited = results(bench)
    for name in MEASURED:
        bench.commit(lambda name=name: bench.monitor.nodes.rewind(bench.store.channels.ids[name], BEGINNING))
    bench.settle()
    assert results(bench) == edited

    for action in random.permutation(done).tolist():
        bench.act("undo", action=action)
    untouched = open_bench(SITE)
    untouched.send(readings)
    assert results(bench) == results(untouched)
