"""Packed rows come back bit for bit, and take little room."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillmark.engine.records import ESTIMATE
from stillmark.readings import READING
from stillmark.store.packing import pack, unpack
from stillmark.store.store import Store
from tests.pipeline.bench import Bench, series

ODD = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324, 1e30, -1.7e308, 0.1 + 0.2, 2.0**63]


@pytest.mark.parametrize("dtype", [READING, ESTIMATE], ids=["readings", "estimates"])
@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(1, 80), st.integers(0, 12), st.sampled_from([0, 0.05, 0.5, 1]))
def test_every_bit_comes_back(dtype, seed, count, decimals, share):
    rng, shape = np.random.default_rng(seed), (count, dtype.itemsize // 8)
    numbers = rng.normal(0, 10.0 ** rng.integers(-4, 12), shape).round(decimals)
    odd = np.where(
        rng.random(shape) < 0.5,
        rng.choice(ODD, shape),
        np.frombuffer(rng.bytes(numbers.nbytes)).reshape(shape),
    )
    rows = np.where(rng.random(shape) < share, odd, numbers).reshape(-1).view(dtype)
    assert unpack(memoryview(pack(rows)), dtype).tobytes() == rows.tobytes()


def test_a_further_reading_takes_under_50_bytes_with_its_estimate(tmp_path):
    readings, sizes = series("a", np.random.default_rng(0).normal(20, 1, 40_000).round(3).tolist()), []
    for half in (readings[:20_000], readings[20_000:]):
        bench = Bench(tmp_path, "")
        bench.send(half, size=1000)
        bench.close()
        with Store.reading(tmp_path / "data") as store:
            sizes.append(store.size())
    assert (sizes[1] - sizes[0]) / 20_000 < 50
