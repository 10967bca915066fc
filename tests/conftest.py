import pytest

from tests.pipeline.bench import Bench
from tests.service.receivers import Hook
from tests.service.rig import MOSQUITTO, Daemon, Embedded, Mosquitto, Peer


@pytest.fixture
def start_mosquitto(tmp_path):
    if MOSQUITTO is None:
        pytest.skip("Mosquitto is not installed")
    started = []

    def start(settings="allow_anonymous true"):
        started.append(Mosquitto(tmp_path / f"broker{len(started)}", settings).start())
        return started[-1]

    yield start
    for broker in started:
        broker.stop()


@pytest.fixture(params=["embedded", "mosquitto"])
def broker(request):
    """For a test of only one: @pytest.mark.parametrize("broker", ["embedded"], indirect=True)"""
    if request.param == "mosquitto":
        yield request.getfixturevalue("start_mosquitto")()
    else:
        with Embedded() as embedded:
            yield embedded


@pytest.fixture
def daemon(broker, tmp_path):
    """Not yet started, so that a test can write its config first."""
    with Daemon(tmp_path, broker.url) as daemon:
        yield daemon


@pytest.fixture
def peer(broker):
    with Peer(broker.port) as peer:
        yield peer


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


@pytest.fixture
def open_bench(tmp_path):
    benches = []

    def open_bench(config=""):
        benches.append(Bench(tmp_path / f"bench{len(benches)}", config))
        return benches[-1]

    yield open_bench
    for bench in benches:
        bench.close()
