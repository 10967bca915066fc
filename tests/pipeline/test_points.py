"""A point's displacement, rate and direction, against the vector that was put in."""

import numpy as np
import pytest

from tests.pipeline.bench import at, noise, replayed, series

POINT = '[[points]]\nname = "pit/p"\ncomponents = ["pit/p/e", "pit/p/n", "pit/p/u"]\n'
RULE = '[[alarms]]\nname = "{}"\nmatch = "{}"\nquantity = "{}"\nwarning = {}\n'
DAYS = np.arange(400) / 24


def readings(velocity, start=0.0, sigmas=(0.3, 0.3, 0.6), seed=0):
    moved = np.outer(velocity, np.maximum(DAYS - start, 0))
    return [
        reading
        for k, axis in enumerate("enu")
        for reading in series(f"pit/p/{axis}", moved[k] + sigmas[k] * noise(400, 3 * seed + k), interval=3600)
    ]


def test_displacement_rate_and_direction(open_bench):
    bench = open_bench(POINT + RULE.format("fast", "pit/+", "rate", 5.5))
    bench.send(readings((-3, 4, -5), start=5))
    last, speed = bench.history("pit/p")[-1], np.sqrt(50)
    assert last["displacement"] == pytest.approx(speed * (DAYS[-1] - 5), abs=1.5)
    assert last["rate"] == pytest.approx(speed, abs=3 * last["rate_sigma"])
    assert 0 < last["rate_sigma"] < 0.5
    assert bench.history("pit/p/bearing")["estimate"][-1] == pytest.approx(360 - 36.87, abs=1)
    assert bench.history("pit/p/plunge")["estimate"][-1] == pytest.approx(45, abs=1)
    assert bench.levels("fast") == ["warning"], "no component alone is past the limit"


def test_sigmas_are_those_of_the_components_carried_through(open_bench):
    bench = open_bench(POINT)
    bench.send(readings((-3, 4, -5)))
    parts, chance = np.array([bench.history(f"pit/p/{axis}")[-1] for axis in "enu"]), np.random.default_rng(0)
    first_readings = chance.normal(0, parts["noise"], (20_000, 3))
    east, north, up = (chance.normal(parts["displacement"], parts["sigma"], (20_000, 3)) - first_readings).T
    drawn = {
        "pit/p": np.sqrt(east**2 + north**2 + up**2),
        "pit/p/bearing": np.degrees(np.arctan2(east, north)),
        "pit/p/plunge": np.degrees(np.arctan2(-up, np.hypot(east, north))),
    }
    for channel, figures in drawn.items():
        assert bench.history(channel)["sigma"][-1] == pytest.approx(figures.std(), rel=0.03)


@pytest.mark.parametrize("baseline", ["", 'baseline_over = "9h"', "baseline = 2023-11-17", "baseline = 0"])
def test_a_points_sigma_covers_its_error_with_any_baseline(open_bench, baseline):
    points = ", ".join(f'{{ name = "p{k}", components = ["{k}/e", "{k}/n"] }}' for k in range(60))
    bench = open_bench(f'points = [{points}]\n[[channels]]\nmatch = "+/+"\n{baseline}')
    moved = 30 * (np.arange(200) >= 100)
    for k in range(60):
        east, north = moved + noise(200, 2 * k), noise(200, 2 * k + 1)
        bench.send(
            series(f"{k}/e", east, interval=3600) + series(f"{k}/n", north, interval=3600), settle=False
        )
    bench.settle()
    last = np.array([bench.history(f"p{k}")[-1] for k in range(60)])
    assert 0.5 < np.sqrt(np.mean(((last["displacement"] - 30) / last["sigma"]) ** 2)) < 1.3


def test_only_a_rule_that_names_the_direction_reaches_it(open_bench):
    bench = open_bench(
        POINT
        + RULE.format("far", "pit/#", "estimate", 200)
        + RULE.format("way", "pit/+/bearing", "estimate", 200)
    )
    bench.send(readings((-3, 4, -5)))
    assert (bench.levels("far"), bench.levels("way")[-1]) == ([], "warning")


def test_its_reading_does_not_wait_for_the_filter(open_bench):
    bench = open_bench(POINT)
    bench.send(readings((0, 0, 0)) + series("pit/p/e", [30], 400, 3600) + series("pit/p/n", [40], 400, 3600))
    last = bench.history("pit/p")[-1]
    assert (last["value"], last["estimate"]) == pytest.approx((50, 0), abs=1.5)


def test_any_order_and_batching_give_the_same(open_bench, tmp_path):
    bench, given = open_bench(POINT), [r for r in readings((1, 2, 0)) if r[1] < 1_700_200_000]
    bench.send([given[i] for i in np.random.default_rng(0).permutation(len(given))], size=17)
    assert bench.exported()[0] == replayed(tmp_path / "replay", given, POINT)[0]


def test_a_change_over_a_window_is_that_of_the_vector(open_bench):
    rule = RULE.format("fast", "pit/p", "rate", 15) + 'over = "24h"\n'
    bench, turned = open_bench(POINT + rule), 24 * np.maximum(DAYS - 14, 0)
    path = {"e": np.minimum(10 * DAYS, 120), "n": turned, "u": 0 * DAYS}
    given = [
        series(f"pit/p/{axis}", path[axis] + 0.1 * noise(400, k), interval=3600)
        for k, axis in enumerate("enu")
    ]
    bench.send([reading for axis in given for reading in axis[:330]])
    bench.send(
        [reading for cycle in zip(*(axis[330:360] for axis in given), strict=True) for reading in cycle],
        size=3,
    )
    (raised,) = bench.sent("alarm")
    assert raised["time"] in (at(351, 3600), at(352, 3600)), (
        "15 mm to the north, and 1 mm further from the start"
    )
    bench.act("baseline", channel="pit/p", start=at(340, 3600))
    assert bench.monitor.alarms.standing(bench.store.channels.ids["pit/p"])[0][1] == pytest.approx(
        23, abs=0.5
    )


def test_a_still_point_has_no_direction(open_bench):
    bench = open_bench(POINT)
    bench.send(readings((3, 0, 0), start=14))
    assert bench.history("pit/p/bearing")["time"][0] > bench.history("pit/p")["time"][14 * 24]
    assert bench.history("pit/p/plunge")["time"][0] > bench.history("pit/p")["time"][14 * 24]
