"""Live networks: the derivation alone, through `replay`, and through a broker with a kill."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from stillmark.config.networks import NetworkSettings
from stillmark.engine.networks.derivation import NetworkEpochs, observation_channels
from stillmark.engine.records import ESTIMATE
from stillmark.survey.adjustment import adjust
from stillmark.survey.network import DEGREE, GON
from stillmark.times import BEGINNING, END, SECOND, iso
from tests.pipeline import bench as pipeline
from tests.service.rig import START, Daemon, Embedded, Peer, stillmark, wait_for
from tests.survey.simulation import SITE, grid, site

KNOCK = (0.012, -0.009, -0.007)
CONFIG = '[[networks]]\nname = "wall"\nfile = "site.gkf"\ntimeout = "{}"\n'


def observed(epoch, moves=None, unit=GON, pace=5, **options):
    """An hourly epoch as {channel: (Unix time, value)}, with `pace` seconds from one prism to the next."""
    network = site(epoch + 1, moves, **options).network()
    rows = network.observations
    values = rows["value"] / np.where(network.angular, unit, 1)
    times = START + 3600 * epoch + pace * (rows["target"] + 8 * (rows["station"] - 8))
    return dict(
        zip(
            observation_channels("wall", network),
            zip(times.tolist(), values.tolist(), strict=True),
            strict=True,
        )
    )


def derivation(angle_unit=None, **options):
    return NetworkEpochs(
        NetworkSettings(name="wall", file=Path("site.gkf"), angle_unit=angle_unit), site(**options).network()
    )


def derive(made, epochs, stops=(), sigmas=None):
    series = {name: np.zeros(sum(name in epoch for epoch in epochs), ESTIMATE) for name in made.inputs}
    for name, rows in series.items():
        rows["time"] = [epoch[name][0] * SECOND for epoch in epochs if name in epoch]
        rows["value"] = [epoch[name][1] for epoch in epochs if name in epoch]
        rows["sigma"] = (sigmas or {}).get(name, np.nan)
    state, after, readings, events = made.initial.copy(), BEGINNING, {}, []
    for complete in [*stops, END]:
        result = made.derive(
            state, {n: rows[rows["time"] <= complete] for n, rows in series.items()}, None, after, complete
        )
        for channel, *reading in result.readings:
            assert channel in made.outputs
            assert after < reading[0] <= result.cursor
            readings.setdefault(channel, []).append(reading)
        after, events = result.cursor, events + result.events
    return {channel: np.array(rows) for channel, rows in readings.items()}, events


def summary(events):
    return [(event.kind, event.channel, (event.time // SECOND - START) // 3600) for event in events]


def worst_error(readings, points=("P1", "P2", "P3", "S1")):
    return max(
        np.abs(readings[f"wall/{p}/{axis}"][:, 1] - SITE[p][i]).max()
        for p in points
        for i, axis in enumerate("xyz")
    )


@pytest.mark.parametrize(("name", "unit"), [(None, GON), ("deg", DEGREE)])
def test_an_epoch_gives_what_adjust_gives(name, unit):
    readings, events = derive(derivation(name), [observed(0, unit=unit)])
    result = adjust(site(1).network())
    point = result.network.names.index("P2")
    sigma = result.sigmas[point, 1] * max(1, result.global_test.ratio)
    assert readings["wall/P2/y"][0, 1:] == pytest.approx([result.coordinates[point, 1], sigma], abs=1e-7)
    assert (events, readings["wall/missing"][0, 1]) == ([], 0)


def test_a_readings_own_sigma_replaces_the_files():
    made, epochs = derivation(stations=("S1",)), [observed(0, stations=("S1",))]
    assert derive(made, epochs, sigmas={"wall/S1/P1/slope_distance": 0.02})[0]["wall/P1/x"][0, 2] > 0.018


@pytest.mark.parametrize("role", [{"fix": "xyz"}, {"adj": "XYZ"}], ids=["fixed", "free"])
@pytest.mark.parametrize("stations", [("S1",), ("S1", "S2")])
def test_a_moved_reference_is_reported_and_moves_nothing_else(stations, role):
    knock = 4 * np.array(KNOCK)
    epochs = [observed(i, {"R2": knock} if 3 <= i < 7 else None, stations=stations) for i in range(14)]
    readings, events = derive(derivation(stations=stations, role=role), epochs)
    moved, restored = events
    assert summary([moved]) == [("reference_moved", "wall/R2", 3)]
    assert restored.kind == "reference_restored"
    assert list(moved.fields["displacement"].values()) == pytest.approx(knock, abs=0.004)
    assert readings["wall/R2/x"][3:7, 1] - SITE["R2"][0] == pytest.approx(knock[0], abs=0.004)
    assert worst_error(readings) < 0.004


@pytest.mark.parametrize("role", [{"fix": "xyz"}, {"adj": "XYZ"}], ids=["fixed", "free"])
def test_a_move_along_the_only_sight_is_a_blunder_until_it_repeats(role):
    along = 0.04 / 93 * np.subtract(SITE["R2"], SITE["S1"])
    epochs = [observed(i, {"R2": along} if i >= 2 else None, stations=("S1",)) for i in range(6)]
    readings, events = derive(derivation(stations=("S1",), role=role), epochs)
    assert summary(events) == [("blunder", "wall/S1/R2/slope_distance", 2), ("reference_moved", "wall/R2", 3)]
    assert worst_error(readings) < 0.004


def troubled(count=8, **options):
    epochs = [observed(i, {"R2": KNOCK} if i >= count - 3 else None, **options) for i in range(count)]
    time, value = epochs[1]["wall/S1/R4/slope_distance"]
    epochs[1]["wall/S1/R4/slope_distance"] = time, value + 0.03
    for i in (2, 3):
        epochs[i] = {channel: reading for channel, reading in epochs[i].items() if "/P3/" not in channel}
    return epochs


def test_findings_are_the_same_however_the_readings_are_batched():
    readings, events = derive(derivation(), troubled())
    assert summary(events) == [
        ("blunder", "wall/S1/R4/slope_distance", 1),
        ("points_not_fixed", "wall", 2),
        ("reference_moved", "wall/R2", 5),
    ]
    assert events[0].fields["size"] == pytest.approx(0.03, abs=0.004)
    assert events[1].fields == {"points": ["P3"]}
    assert (len(readings["wall/P1/x"]), len(readings["wall/P3/x"])) == (8, 6)

    stops = [(START + 3600 * hour + second) * SECOND for hour in range(8) for second in (20, 80, 900)]
    again, later = derive(derivation(), troubled(), stops)
    np.testing.assert_equal(again, readings)
    assert later == events


def test_an_epoch_that_fixes_nothing_is_an_event_and_the_next_is_solved():
    scrap = {"wall/S1/P1/direction": observed(0)["wall/S1/P1/direction"]}
    readings, events = derive(derivation(), [scrap, observed(1)])
    assert summary(events) == [("epoch_failed", "wall", 0)]
    assert len(readings["wall/P1/x"]) == 1


def test_a_levelling_network_whose_points_all_make_its_datum():
    network = grid(3, 3, ("dh",), role={"adj": "z"}).network()
    rows, made = (
        network.observations,
        NetworkEpochs(NetworkSettings(name="wall", file=Path("loops.gkf")), network),
    )
    values = rows["value"] + 0.01 * (1.0 * (rows["station"] == 0) - (rows["target"] == 0))
    readings, events = derive(
        made, [{name: (START, value) for name, value in zip(made.inputs, values, strict=True)}]
    )
    assert summary(events) == [("reference_moved", "wall/0.1", 0)]
    assert readings["wall/2.2/z"][0, 1] == pytest.approx(adjust(network).coordinates[-1, 2], abs=1e-5)


def test_a_file_without_values_is_a_plan():
    plan = site().network()
    plan.observations["value"] = np.nan
    made = NetworkEpochs(NetworkSettings(name="wall", file=Path("plan.csv")), plan)
    assert worst_error(derive(made, [observed(0)])[0]) < 0.003


def replayed(folder, epochs):
    rows = [
        f"{iso(t * SECOND)},{channel},{value!r}" for epoch in epochs for channel, (t, value) in epoch.items()
    ]
    (folder / "sights.csv").write_text("\n".join(["time,channel,value", *rows]))
    stillmark("replay", folder / "sights.csv", "--out", folder / "out", "--config", folder / "stillmark.toml")
    return results(folder / "out")


def results(folder):
    with (folder / "estimates.csv").open() as file:
        estimates = {(row["channel"], row["time"]): row for row in csv.DictReader(file)}
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    return estimates, [event for event in events if event["kind"] != "stale" and event.get("name") != "stale"]


def test_replay_finds_the_jump_of_a_prism_and_none_from_a_moved_reference(tmp_path):
    (tmp_path / "site.gkf").write_text(site().xml())
    (tmp_path / "stillmark.toml").write_text(CONFIG.format("10m"))
    moves = [
        ({"R2": KNOCK} if i >= 40 else {}) | ({"P2": (0, 0, -0.008)} if i >= 60 else {}) for i in range(100)
    ]
    _, events = replayed(tmp_path, [observed(i, move) for i, move in enumerate(moves)])
    assert [event["point"] for event in events if event["kind"] == "reference_moved"] == ["R2"]
    jumps = {event["channel"]: event["size"] for event in events if event["kind"] == "jump"}
    assert set(jumps) == {"wall/P2/z", "wall/R2/x", "wall/R2/y", "wall/R2/z"}
    assert jumps["wall/P2/z"] == pytest.approx(-0.008, abs=0.001)


def test_a_kill_in_the_middle_of_an_epoch_changes_nothing(tmp_path):
    (tmp_path / "site.gkf").write_text(site().xml())
    epochs = troubled(pace=0)
    del epochs[-1]["wall/S2/P1/direction"]  # only the timeout can close this one
    messages = [(channel, time, value) for epoch in epochs for channel, (time, value) in epoch.items()]
    with (
        Embedded() as broker,
        Daemon(tmp_path, broker.url, CONFIG.format("1s")) as daemon,
        Peer(broker.port) as peer,
    ):
        daemon.start()
        for number, (channel, time, value) in enumerate(messages):
            topic, _, kind = channel.rpartition("/")
            peer.publish(f"sensors/{topic}", {"time": time, kind: value}, wait=False)
            if number == len(messages) - 70:
                wait_for(lambda: peer.events("points_not_fixed"), what="the earlier epochs")
                daemon.kill()
        peer.flush()
        daemon.start()
        wait_for(
            lambda: len({e["time"] for e in peer.under("stillmark/estimate/wall/P1/x")}) == 8,
            what="all epochs",
        )
        daemon.wait_for_rest()
        assert [event["point"] for event in peer.events("reference_moved")] == ["R2"]
        daemon.stop()
    stillmark("export", "--data", daemon.data, "--out", tmp_path / "live")
    assert results(tmp_path / "live") == replayed(tmp_path, epochs)


def test_a_networks_rebuild_takes_few_epochs_in_each_commit(tmp_path):
    (tmp_path / "site.gkf").write_text(site().xml())
    config = CONFIG.replace("site.gkf", str(tmp_path / "site.gkf")).format("10m")
    bench, counts = pipeline.Bench(tmp_path, config), [0]
    readings = [(name, *reading) for i in range(50) for name, reading in observed(i).items()]
    bench.send(readings, settle=False)
    while bench.monitor.has_work:
        counts.append(len(bench.history("wall/P1/x")))
        bench.commit()
    bench.settle()
    assert 0 < np.diff(counts).max() <= 2 * NetworkEpochs.epochs_at_once < 50, "at first it is in two queues"
    assert bench.exported()[0] == pipeline.replayed(tmp_path / "replay", readings, config)[0]
    bench.close()
