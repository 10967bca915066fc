from datetime import datetime

import numpy as np

from tests.service.rig import wait_for


def test_an_acceleration_and_then_its_forecast_reach_the_broker_and_the_metrics(daemon, peer):
    values = (-100 * np.log(1 - np.arange(430) / 500) + np.random.default_rng(0).normal(size=430)).tolist()
    daemon.start()
    peer.send("slope", values)
    wait_for(lambda: len(peer.estimates()) == 430)
    daemon.wait_for_rest()
    assert peer.events("accelerating")[0]["time"] < peer.events("forecast")[0]["time"]
    assert "accelerating" in peer.estimates()[-1]["flags"]
    metrics, earliest = daemon.metrics(), datetime.fromisoformat(peer.events("forecast")[-1]["earliest"])
    assert metrics["stillmark_accelerating", "slope"] == 1
    assert metrics["stillmark_forecast_earliest_timestamp_seconds", "slope"] == int(earliest.timestamp())
