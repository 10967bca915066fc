"""Readings of one cycle belong together, live as in a replay."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from stillmark.flags import Flag
from tests.pipeline.bench import START, noise, replayed, settings_from, without_alarms
from tests.service.rig import stillmark

HOUR = 3600
CANT = '[[derived]]\nname = "cant"\nexpression = "{L} - {R}"\n'
STRING = """
[[strings]]
name = "wall"
segments = "ipi/{1..8}"
reads = "degrees"
length = 2
"""
TRACK = """
[[tracks]]
name = "up"
left = "L{1..5}"
right = "R{1..5}"
reads = "m"
start = 1200
spacing = 3
"""


def rounds(table, names, interval=HOUR, pause=15):
    """One row of the table a cycle, its channels read in turn. NaN is a missed shot."""
    return [
        (name, START + interval * i + pause * j, float(value))
        for i, row in enumerate(table)
        for j, (name, value) in enumerate(zip(names, row, strict=True))
        if not np.isnan(value)
    ]


def live(bench, readings):
    """Each reading arrives at its own time, on the daemon's steady clock."""
    for reading in readings:
        while (
            due := min((w.deadline for w in bench.monitor.nodes.scheduler.waits.values()), default=np.inf)
        ) < reading[1]:
            bench.steady = due
            bench.commit()
        bench.steady = reading[1]
        bench.send([reading], settle=False)
    bench.settle()


def published(bench, channel):
    return [time for name, time, *_ in bench.estimates if name == channel]


@pytest.mark.parametrize("interval", [HOUR, 2 * HOUR, 24 * HOUR])
@pytest.mark.parametrize("order", ["LR", "RL"])
def test_lifting_both_rails_gives_no_cant(open_bench, tmp_path, interval, order):
    lift = 12.0 * (np.arange(16) >= 10)
    table = np.column_stack([lift + 0.1 * noise(16, seed) for seed in range(2)])
    table[9, 0] = table[12, 1] = np.nan
    bench, readings = open_bench(CANT), rounds(table, order, interval)
    live(bench, readings)
    rows = bench.history("cant")
    assert abs(rows["value"]).max() < 0.6
    assert published(bench, "cant") == [START + interval * i + 15 for i in range(16) if i not in (9, 12)]
    assert without_alarms(bench.exported()) == without_alarms(replayed(tmp_path / "replay", readings, CANT))


@pytest.mark.parametrize(
    ("right", "expression", "reason"),
    [
        ([np.nan] * 8, "{L} - {R}", "R has never reported"),
        (
            [1, 2, *[np.nan] * 6],
            "{L} - {R}",
            "R has no reading in this cycle: its last reading is 2:59:45 old",
        ),
        ([1, 2, *[np.nan] * 6], "{R} - {L}", "R has no reading in this cycle"),
        ([0] * 8, "{L} / {R}", "no answer"),
    ],
)
def test_a_derived_channel_without_readings_says_why_once(open_bench, tmp_path, right, expression, reason):
    config, readings = CANT.replace("{L} - {R}", expression), rounds(np.column_stack([noise(8), right]), "LR")
    live(bench := open_bench(config), readings)
    (event,) = bench.sent("epoch_failed")
    assert event["channel"] == "cant"
    assert reason in event["reason"]
    assert event in map(json.loads, replayed(tmp_path / "replay", readings, config)[1])


def test_replay_prints_why_a_derived_channel_has_no_readings(tmp_path):
    (tmp_path / "site.toml").write_text(CANT.replace("{L} - {R}", "{L} / {R}"))
    (tmp_path / "rails.csv").write_text(
        "time,L,R\n" + "".join(f"2026-01-0{day},1,0\n" for day in range(1, 6))
    )
    done = stillmark("replay", "rails.csv", "--config", "site.toml", "--out", "out", cwd=tmp_path)
    assert "cant at 2026-01-03T00:00:00Z: the arithmetic has no answer" in done.stderr


CORRECTED = """
[[channels]]
match = "p"
calibrations = [{ temperature = { channel = "t", factor = -2, zero = 0 } }]
"""
LOADED = '[[channels]]\nmatch = "p"\ncovariates = ["t"]\n'


@pytest.mark.parametrize(
    ("config", "column"), [(CORRECTED, "value"), (LOADED, "drift")], ids=["thermal", "load"]
)
@pytest.mark.parametrize(("order", "pause"), [("pt", 15), ("tp", 15), ("pt", 600)])
def test_a_correction_or_a_load_comes_from_the_same_cycle(open_bench, tmp_path, config, column, order, pause):
    columns = {"t": (air := 5 * noise(90)), "p": 2 * air + 0.1 * noise(90, 1)}
    bench, readings = (
        open_bench(config),
        rounds(np.column_stack([columns[c] for c in order]), order, pause=pause),
    )
    live(bench, readings)
    rows = bench.history("p")
    assert len(rows) == 90
    assert rows[column][50:].std() < 0.3
    # Once the timing is known, what is published is final.
    assert [row[2] for row in bench.estimates if row[0] == "p"][-80:] == rows["estimate"][-80:].tolist()
    assert without_alarms(bench.exported()) == without_alarms(replayed(tmp_path / "replay", readings, config))


def test_a_limit_does_not_wait_for_the_rest_of_the_cycle(open_bench):
    bench = open_bench(LOADED + '[[alarms]]\nname = "high"\nmatch = "p"\nquantity = "value"\ncritical = 50\n')
    readings = rounds(
        np.column_stack([noise(21) + 100 * (np.arange(21) == 20), noise(21, 1)]), "pt", pause=600
    )
    live(bench, readings[:-2])
    bench.send(readings[-2:-1], settle=False)
    assert len(bench.history("p")) == 20
    assert bench.sent("exceedance") or bench.levels("high")


def test_a_slow_reference_is_held_and_a_fast_channel_does_not_wait_for_a_slow_correction(open_bench):
    table = np.column_stack([noise(40), np.where(np.arange(40) % 6 == 0, np.arange(40.0), np.nan)])
    bench = open_bench(CANT + CORRECTED.replace('"p"', '"L"').replace('"t"', '"R"'))
    live(bench, rounds(table, "LR", interval=600))
    held = np.arange(40) // 6 * 6
    assert bench.history("L")["value"] == pytest.approx(table[:, 0] - 2 * held)
    assert bench.history("cant")["value"][-30:] == pytest.approx((table[:, 0] - 3 * held)[-30:])


def test_a_point_has_one_reading_a_cycle(open_bench):
    bench = open_bench('[[points]]\nname = "P"\ncomponents = ["e", "n"]\n')
    live(bench, rounds(np.outer(np.arange(12) >= 8, [3, 4]), "en"))
    assert bench.history("P")["value"].tolist() == [0] * 8 + [5] * 4


SEGMENTS = [f"ipi/{k}" for k in range(1, 9)]
BOW = np.array([-1, -0.5, 0, 1, 2, 3, 2, 1])
"""The offset in mm of each segment, from the top down, for each unit of the dig."""


@pytest.mark.parametrize("fixed", ["bottom", "top"])
@pytest.mark.parametrize("reads", ["degrees", "radians", "sine", "mm/m", "incremental", "cumulative"])
def test_a_strings_profile_from_tilts_or_displacements(open_bench, reads, fixed):
    lengths = np.array([1, 1, 2, 2, 2, 3, 3, 0.5])
    offsets = 40 * np.arange(8) + np.outer(np.arange(12) >= 8, 10 * BOW)
    sine, summed = offsets / lengths / 1000, np.triu(np.ones((8, 8))) if fixed == "top" else np.tri(8)
    table = {
        "degrees": np.degrees(np.arcsin(sine)), "radians": np.arcsin(sine), "sine": sine, "mm/m": 1000 * sine,
        "incremental": offsets, "cumulative": offsets @ summed,
    }[reads]  # fmt: skip
    config = STRING.replace("degrees", reads).replace(
        "= 2", f'= {lengths.tolist()}\ntop = 0.5\nfixed = "{fixed}"'
    )
    (bench := open_bench(config)).send(rounds(table, SEGMENTS))
    depths = ["0.5", "1.5", "2.5", "4.5", "6.5", "8.5", "11.5", "14.5", "15"][fixed == "top" :][:8]
    for quantity, expected in (("incremental", 10 * BOW), ("cumulative", 10 * BOW @ summed)):
        found = np.array([bench.history(f"wall/{quantity}/{depth}")["value"] for depth in depths])
        assert found == pytest.approx(np.outer(expected, np.arange(12) >= 8), abs=1e-6)


@pytest.mark.parametrize("fault", ["silent", "stuck"])
def test_a_dead_segment_is_one_alarm_and_freezes_nothing(open_bench, tmp_path, fault):
    config = (
        STRING
        + '[[alarms]]\nname = "red"\nmatch = "wall/cumulative/0"\nquantity = "displacement"\ncritical = 20\n'
    )
    dig = np.clip(np.arange(70) - 40, 0, None) * 0.15
    offsets = np.outer(dig, BOW) + 0.02 * noise(70 * 8).reshape(70, 8)
    table = np.degrees(np.arcsin(offsets / 2000))
    table[25:, 4] = np.nan if fault == "silent" else table[24, 4]
    bench, readings = open_bench(config), rounds(table, SEGMENTS, pause=2)
    live(bench, readings)
    top, below = bench.history("wall/cumulative/0"), bench.history("wall/cumulative/10")
    assert bench.levels("red") == ["critical"]
    assert len(top) == 70
    assert published(bench, "wall/cumulative/0")[-69:] == (top["time"][1:] // 10**6).tolist()
    assert (top["flags"][40:] & Flag.INFERRED).all()
    assert not ((top["flags"][:25] | below["flags"][-25:]) & Flag.INFERRED).any()
    assert abs(top["value"] - BOW.sum() * dig)[-1] < 1 < top["sigma"][-1]

    files = replayed(tmp_path / "replay", readings, config)
    assert without_alarms(bench.exported()) == without_alarms(files)
    alarms = [(e["channel"], e["name"]) for e in map(json.loads, files[1]) if e["kind"] == "alarm"]
    assert sorted(alarms) == [
        ("ipi/5", "stale" if fault == "silent" else "stuck"),
        ("wall/cumulative/0", "red"),
    ]


PRISMS = [f"{side}{k}" for k in range(1, 6) for side in "LR"]


def track_profile(bench, quantity, places=(1200, 1203, 1206, 1209, 1212)):
    return [bench.history(f"up/{quantity}/{place}")[-1] for place in places]


def test_cant_twist_and_settlement(open_bench):
    moved = np.array([0, 0, -2, -2, -10, -4, -3, -6, 0, 0]) / 1000
    table = 52 + np.arange(10) / 50 + np.outer(np.arange(12) >= 8, moved)
    (bench := open_bench(TRACK + "twist_base = 4.5\nwidth = 2.25\n")).send(rounds(table, PRISMS))
    assert [row["value"] for row in track_profile(bench, "cant")] == pytest.approx([0, 0, -4, 2, 0], abs=1e-6)
    assert [row["value"] for row in track_profile(bench, "settlement")] == pytest.approx(
        [0, 2, 7, 4.5, 0], abs=1e-6
    )
    assert [row["value"] for row in track_profile(bench, "twist", (1200, 1203, 1206))] == pytest.approx(
        [-2, -1, 5]
    )
    assert "up/twist/1209" not in bench.store.channels.ids


@pytest.mark.parametrize("baseline", ["", '[[channels]]\nmatch = "+"\nbaseline_over = "12h"'])
def test_twist_in_noise_is_the_sum_by_hand(open_bench, baseline):
    table = 52 + 0.0003 * noise(400).reshape(40, 10)
    (bench := open_bench(TRACK + baseline)).send(rounds(table, PRISMS))
    twists = 1000 * np.diff(table[:, ::2] - table[:, 1::2])
    found = [row["value"] for row in track_profile(bench, "twist", (1200, 1203, 1206, 1209))]
    assert found == pytest.approx(twists[-1] - twists[0], abs=1e-6)


@pytest.mark.parametrize(("blunder", "lost_from"), [(6, 31), (6, 30), (8, 31)])
def test_a_guess_does_not_repeat_a_blunder(open_bench, blunder, lost_from):
    table = 52 + 0.0003 * noise(400).reshape(40, 10)
    table[30, blunder] += 0.03
    table[lost_from:, 8] = np.nan
    rule = '[[alarms]]\nname = "limit"\nmatch = "up/#"\nwarning = 6\n'
    (bench := open_bench(TRACK + rule)).send(rounds(table, PRISMS))
    assert bench.levels("limit") == []
    assert abs(track_profile(bench, "cant")[-1]["value"]) < 2


def test_a_lost_prism_hides_no_settlement_and_makes_no_cant(open_bench):
    table = 52 + np.outer(np.arange(14) >= 10, [0, 0, 0, 0, -0.012, -0.012, 0, 0, 0, 0])
    table[7:, 4] = np.nan
    (bench := open_bench(TRACK)).send(rounds(table, PRISMS))
    cant, settlement = track_profile(bench, "cant"), track_profile(bench, "settlement")
    assert [row["value"] for row in cant] == pytest.approx([0] * 5, abs=1e-6)
    assert settlement[2]["value"] == pytest.approx(12)
    assert [bool(row["flags"] & Flag.INFERRED) for row in cant] == [False, False, True, False, False]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (STRING.replace("{1..8}", "+"), "one name with a range"),
        (STRING.replace("{1..8}", "{1..99999}"), "1000 channels at most"),
        (STRING.replace("= 2", "= [1, 2]"), "8 segments, but 2 lengths"),
        (TRACK.replace("R{1..5}", "R{1..4}"), "5 left and 4 right"),
        (TRACK.replace("R{", "L{"), "L1 is named twice"),
        (TRACK.replace("spacing = 3", ""), "either `spacing`"),
        (TRACK + "twist_base = 13", "longer than the track"),
        (TRACK + TRACK, "two entries"),
    ],
)
def test_bad_strings_and_tracks_are_named(config, message):
    with pytest.raises(ValidationError, match=message):
        settings_from(config)
