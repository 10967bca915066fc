"""A replay on a Dask cluster writes the same bytes as one on this machine."""

import numpy as np
import pytest

from stillmark.demo.broker import LOOPBACK
from tests.service.rig import START, stillmark

pytestmark = pytest.mark.slow
distributed = pytest.importorskip("distributed")
CONFIG = """
[[channels]]
match = "c0"
covariates = ["c5"]

[[points]]
name = "point"
components = ["c1", "c4"]

[[alarms]]
name = "high"
match = "+"
warning = 5
"""


@pytest.fixture
def archive(tmp_path):
    """Shuffled, with a step and a blunder in each channel, and a row that is no reading."""
    rng = np.random.default_rng(9)
    values = rng.normal(0, 0.5, (400, 8)) + 10 * (np.arange(400) >= 250)[:, None]
    values[100] += 50
    rows = [f"{START + 600 * i},c{c},{float(value)!r}\n" for (i, c), value in np.ndenumerate(values)]
    (tmp_path / "archive.csv").write_text(
        "time,channel,value\n" + "".join(rng.permutation(rows)) + "soon,c1,1\n"
    )
    (tmp_path / "site.toml").write_text(CONFIG)
    return ["replay", tmp_path / "archive.csv", "--config", tmp_path / "site.toml"]


def written(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_cluster_gives_identical_results(archive, tmp_path):
    stillmark(*archive, "--out", tmp_path / "here")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            local_directory=tmp_path / "workers",
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        stillmark(*archive, "--out", tmp_path / "there", "--scheduler", cluster.scheduler_address)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 1
    assert written(tmp_path / "there") == written(tmp_path / "here")
    assert written(tmp_path / "here")["events.jsonl"].count(b'"jump"') >= 7


def test_a_bad_address_is_named(archive, tmp_path):
    address = f"nonsense://{LOOPBACK}:1"
    refusal = stillmark(*archive, "--out", tmp_path / "out", "--scheduler", address, status=2)
    assert f"no Dask scheduler answers at {address}" in refusal.stderr
