"""Late readings raise what nobody was told of, and nothing twice."""

import numpy as np

from tests.alarms.helpers import rule
from tests.pipeline.bench import noise, series


def test_a_late_reading_that_moves_a_raise_earlier_does_not_raise_it_again(open_bench):
    bench, readings = open_bench(rule()), series("a", noise(200) + np.repeat([0, 35, 0], [100, 60, 40]))
    bench.send(readings[:101] + readings[102:])
    bench.send([readings[101]])
    assert bench.levels("limit") == ["warning", "normal"]
