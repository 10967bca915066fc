import os

import pytest

from tests.pipeline.bench import Bench
from tests.service.receivers import Hook
from tests.service.rig import MOSQUITTO, Daemon, Embedded, Mosquitto, Peer

SLOW_FIXTURES = {"broker", "start_mosquitto", "keys", "browser", "served"}
"""A test that needs a broker, a daemon or a browser is slow without saying so."""


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests, as naming a path does")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of a plain `pytest`, and run by .ci/run")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if SLOW_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker("slow")
    is_plain = config.args_source != pytest.Config.ArgsSource.ARGS and not config.option.slow
    if is_plain and not config.option.markexpr:
        config.option.markexpr = "not slow"


def pytest_sessionfinish(session):
    """CI has the data and the programs, so a skip there is a test that was lost."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nIn CI no test may be skipped.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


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
