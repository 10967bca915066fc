"""Late readings raise what nobody was told of, and nothing twice."""

import numpy as np

from tests.alarms.helpers import rule
from tests.pipeline.bench import noise, series


def test_a_late_reading_that_moves_a_raise_earlier_does_not_raise_it_again(open_bench):
    bench, readings = open_bench(rule()), series("a", noise(200) + np.repeat([0, 35, 0], [100, 60, 40]))
    bench.send(readings[:101] + readings[102:])
    bench.send([readings[101]])
    assert bench.levels("limit") == ["warning", "normal"]


def test_the_baselines_of_an_upgraded_store_are_in_use_from_the_start(open_bench):
    bench = open_bench()
    bench.send(series("a", noise(50)))
    bench.commit(lambda: bench.store.memory.pop("baselines in use"))  # the release kept no such list
    bench.restart()
    before = bench.history("a")["displacement"][-1]
    bench.send(series("a", [60] * 3, -9))
    assert abs(bench.history("a")["displacement"][-1] - before) < 2
