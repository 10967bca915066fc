"""A daemon with a filled store."""

import pytest

from tests.presentation.rig import CONFIG, fill, site
from tests.service.rig import Daemon, Embedded


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Embedded() as broker, Daemon(tmp_path_factory.mktemp("page"), broker.url, CONFIG) as daemon:
        fill(daemon.data, site() | {f"many/{i:02}": [1.0, 2.0] for i in range(60)}, CONFIG)
        daemon.start().wait_for_rest()
        daemon.address, daemon.broker = f"http://127.0.0.1:{daemon.port}/", broker
        yield daemon
