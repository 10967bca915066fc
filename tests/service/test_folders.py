"""A logger writes to a folder while the daemon runs, is killed, and loses its broker."""

import pytest

from stillmark.demo.broker import LOOPBACK
from tests.pipeline.bench import at, noise
from tests.service.rig import Daemon, free_port, stillmark, wait_for

CONFIG = """[[folders]]
directory = "loggers"
match = "*.csv"
every = "0.1s"
"""


@pytest.mark.parametrize("broker", ["embedded"], indirect=True)
def test_a_growing_file_gives_what_a_replay_of_it_does(daemon, tmp_path):
    text = "time,gap\n" + "".join(f"{at(i)},{value:.3f}\n" for i, value in enumerate(noise(60) + 100))
    path, cut = tmp_path / "loggers/north.csv", text.index(at(40)) + len(at(40)) + 3
    daemon.config.write_text(CONFIG)
    daemon.start()
    wait_for(lambda: daemon.get("status")["rejects"], what="word of the missing folder")
    path.parent.mkdir()
    path.write_text(text[:cut])
    wait_for(lambda: daemon.get("status")["readings"] == 40)
    daemon.kill()
    with path.open("a") as file:
        file.write(text[cut : text.index(at(50))])
    path.rename(path.with_suffix(".csv.1"))
    path.write_text("time,gap\n" + text[text.index(at(50)) :])
    daemon.start()
    wait_for(lambda: daemon.get("status")["readings"] == 20)
    assert [daemon.get("status")[key] for key in ("repeats", "rejects")] == [0, 0]
    daemon.stop()
    (tmp_path / "whole.csv").write_text(text)
    stillmark("replay", tmp_path / "whole.csv", "--out", tmp_path / "replay")
    stillmark("export", "--data", daemon.data, "--out", tmp_path / "export")
    assert (tmp_path / "export/estimates.csv").read_text() == (tmp_path / "replay/estimates.csv").read_text()


def test_a_logger_that_stops_goes_stale_though_the_broker_is_away(tmp_path):
    config = CONFIG + '[[channels]]\nmatch = "#"\nstale_after = "1s"\n[[channels]]\nmatch = "by/mqtt"\n'
    (tmp_path / "loggers").mkdir()
    (tmp_path / "loggers/north.csv").write_text(f"time,gap\n{at(0)},1.5\n")
    with Daemon(tmp_path, f"mqtt://{LOOPBACK}:{free_port()}", config) as daemon:
        daemon.start(ready=False)
        stale = wait_for(lambda: daemon.get("events?kind=stale"), 200)
        assert [event["channel"] for event in stale] == ["gap"]
