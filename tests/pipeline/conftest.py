import pytest

from tests.pipeline.bench import Bench


@pytest.fixture
def open_bench(tmp_path):
    benches = []

    def open_bench(config=""):
        benches.append(Bench(tmp_path / f"bench{len(benches)}", config))
        return benches[-1]

    yield open_bench
    for bench in benches:
        bench.close()
