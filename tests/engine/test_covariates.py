from datetime import timedelta

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.signal import lfilter

from stillmark.config.models import ModelSettings
from stillmark.flags import Flag
from stillmark.readings import READING
from stillmark.times import DAY, SECOND, iso, to_datetime
from tests.benchmarks.arch_dam import MODELS, PENDULUMS, Dam, rms
from tests.engine.live_site import HOUR, Site, every
from tests.engine.slopes import markov, measured

COUNT = 1500
TICKS, TIMES = np.arange(COUNT), every(HOUR, COUNT)
AIR = 10 + 6 * np.sin(TICKS * np.pi / 12) + markov(np.random.default_rng(0), COUNT, 0.99, 5)
DRIFT = 0.004 * TICKS + 6 * (TICKS >= 1100)
LAPSE = (TICKS >= 700) & (TICKS < 850)


def track(load, truth, *, times=TIMES, scale=1.0, splits=(), **settings):
    site = Site()
    site.feed("air", times, load)
    values = scale * measured(np.random.default_rng(1), truth, blunders=0.01)
    return site.feed("crest", times, values, splits, **{"covariates": ["air"], **settings}), site


def onsets(site):
    return [event.fields["onset"] for event in site.events("crest", "jump")]


def error(estimates, truth):
    """After the learning, and away from the step, whose first reading looks like a blunder."""
    return (estimates - truth)[(TICKS > 400) & (abs(TICKS - 1101) > 4)]


GATES, WHITE = 5.0 * (TICKS // 97 % 2), np.random.default_rng(2).normal(size=COUNT)
EFFECTS = {
    "linear": (AIR, 2 * AIR),
    "none": (AIR, 0 * AIR),
    "huge": (AIR, 2000 * AIR),
    "curved": (AIR, 0.2 * (AIR - 5) ** 2),
    "inert": (AIR, 3 * lfilter([0.1], [1, -0.9], AIR - AIR[0])),
    "switched": (GATES, 8 * GATES),
    "white": (WHITE, 10 * WHITE),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_the_effect_is_separated_and_only_the_real_step_is_a_jump(name):
    load, effect = EFFECTS[name]
    rows, site = track(load, effect + DRIFT)
    assert rms(error(rows["estimate"], effect + DRIFT)) < 0.4
    assert error(rows["drift"], DRIFT).std() < 0.6
    assert rows["effect"] + rows["drift"] == pytest.approx(rows["estimate"])
    assert np.mean(abs(rows["rate"] - 0.004 * 24)[600:] < 2 * rows["rate_sigma"][600:]) > 0.8
    assert np.isnan(rows["residual"]).all()
    assert onsets(site) == [iso(TIMES[1100])]
    (jump,) = site.events("crest", "jump")
    assert jump.fields["size"] == pytest.approx(6, abs=1.5)
    assert rows["time"][rows["flags"] & Flag.JUMP > 0].tolist() == [jump.time]


def test_the_rate_is_the_drifts():
    rows, _ = track(AIR, 2 * AIR + DRIFT)
    assert np.median(rows["rate"][600:]) == pytest.approx(0.004 * 24, abs=0.02)


@pytest.mark.parametrize(("interval", "scale"), [(SECOND, 1e-9), (7 * DAY, 1e6)])
def test_any_unit_offset_and_interval(interval, scale):
    times = every(interval, COUNT)
    rows, site = track(1e5 + AIR / 1000, 2 * AIR + DRIFT + 1e6, times=times, scale=scale)
    assert rms(error(rows["estimate"] / scale, 2 * AIR + DRIFT + 1e6)) < 0.4
    assert onsets(site) == [iso(times[1100])]


def test_stated_powers_lags_and_means():
    effect = (
        0.1 * AIR**2
        + 2 * np.append(np.zeros(5), AIR[:-5])
        + lfilter([0.1], [1, -np.exp(-1 / 20)], AIR - AIR[0])
    )
    terms = {"channel": "air", "powers": 2, "lags": ["5h"], "means": ["20h"]}
    rows, _ = track(AIR, effect + DRIFT, covariates=[terms])
    assert error(rows["drift"], DRIFT).std() < 0.3


def test_the_preset_learns_the_level_and_the_seasons():
    level = 200 + markov(np.random.default_rng(3), COUNT, 0.98, 8)
    effect = 30 * ((level - 170) / 50) ** 4 + 8 * np.cos(2 * np.pi * (TICKS / 365.25 + 0.2))
    rows, site = track(level, effect + DRIFT, times=every(DAY, COUNT), preset="hydrostatic-season-time")
    assert (rows["drift"] - DRIFT)[1120:].std() < 0.5
    assert len(onsets(site)) == 1


def test_a_covariate_that_is_read_less_often_than_the_channel():
    level = 20 * np.sin(TICKS / 40) + 10 * np.sin(TICKS / 17)
    rows, site = track(np.where(TICKS % 6 == 0, level, np.nan), 2 * level + DRIFT)
    assert rms(error(rows["estimate"], 2 * level + DRIFT)) < 1
    assert (rows["drift"] - DRIFT)[400:1100].std() < 1
    assert not (rows["flags"][10:] & Flag.COVARIATE_MISSING).any()
    assert len(onsets(site)) == 1


def test_a_frozen_model_does_not_learn_damage():
    softening = np.where(TICKS >= 1000, AIR, 0)
    rows, _ = track(AIR, 2 * AIR + softening, freeze_at=to_datetime(TIMES[600]))
    assert np.isnan(rows["residual"][:600]).all()
    assert abs(rows["residual"][600:1000]).max() < 0.6
    assert rms((rows["residual"] - softening)[1200:]) < 1.2


@pytest.mark.parametrize("fault", [np.nan, -9999, 85 + WHITE])
def test_a_missing_or_faulty_covariate_is_flagged_and_raises_no_jump(fault):
    rows, site = track(np.where(LAPSE, fault, AIR), 2 * AIR + DRIFT)
    missing = rows["flags"] & Flag.COVARIATE_MISSING > 0
    assert missing[705:850].all()
    assert not missing[:700].any()
    assert not missing[870:].any()
    assert rms((rows["estimate"] - 2 * AIR - DRIFT)[LAPSE]) < 2
    assert onsets(site) == [iso(TIMES[1100])]


def test_a_great_step_during_a_lapse_is_told_once_and_at_once():
    _, site = track(np.where(LAPSE, np.nan, AIR), 2 * AIR + 80 * (TICKS >= 780))
    assert onsets(site) == [iso(TIMES[780])]


def test_a_small_step_during_a_lapse_is_told_when_it_ends():
    _, site = track(np.where(LAPSE, np.nan, AIR), 2 * AIR + 8 * (TICKS >= 780))
    assert [round(event.fields["size"] / 4) for event in site.events("crest", "jump")] == [2]


def test_a_covariate_that_never_reports_leaves_the_plain_tracker():
    (rows, site), (plain, _) = track(AIR, DRIFT, covariates=["typo"]), track(AIR, DRIFT, covariates=[])
    assert (rows["flags"] & Flag.COVARIATE_MISSING).all()
    assert (rows["estimate"] == plain["estimate"]).all()
    assert onsets(site) == [iso(TIMES[1100])]


def test_the_age_can_be_set():
    rows, _ = track(np.where(LAPSE, np.nan, AIR), DRIFT, covariate_age=timedelta(hours=100))
    assert np.flatnonzero(rows["flags"] & Flag.COVARIATE_MISSING)[0] == 800


def test_blunders_in_the_covariate_do_not_move_the_estimate():
    wrong = (TICKS % 50 == 7) * np.resize([-9999, 25, -15], COUNT)
    rows, site = track(AIR + wrong, 2 * AIR + DRIFT)
    assert abs(error(rows["estimate"], 2 * AIR + DRIFT)).max() < 3
    assert len(onsets(site)) == 1


def test_a_load_beyond_those_learned_from_is_flagged():
    load = AIR + 40 * (TICKS >= 1000)
    rows, site = track(load, 2 * load, freeze_at=to_datetime(TIMES[900]))
    extrapolated = rows["flags"] & Flag.EXTRAPOLATED > 0
    assert extrapolated[1002:].all()
    assert extrapolated[400:1000].mean() < 0.05
    assert not onsets(site)


def test_no_wind_up_while_a_covariate_is_constant():
    load = np.append(np.full(100_000, AIR[0]), AIR)
    rows, site = track(load, 2 * load, times=every(HOUR, len(load)))
    assert np.isfinite(rows["estimate"]).all()
    assert rms((rows["estimate"] - 2 * load)[-1000:]) < 0.3
    assert not onsets(site)


@pytest.mark.parametrize("later", [0, 1, 2])
@pytest.mark.parametrize(("gain", "blunder"), [(0.3, 30), (2, -10)])
@pytest.mark.parametrize("varying", [AIR - AIR[0], 10 * np.sin(TICKS / 40), 5.0 * ((TICKS + 96) // 97 % 2)])
def test_a_blunder_as_a_covariate_starts_to_vary_is_unlearned(varying, gain, blunder, later):
    site, load = Site(), np.append(np.zeros(300), varying[1:301])
    site.feed("air", TIMES[:600], load)
    values = gain * load + WHITE[:600] + blunder * (TICKS[:600] == 300 + later)
    rows = site.feed("crest", TIMES[:600], values, covariates=["air"])
    assert rms((rows["estimate"] - gain * load)[306:380]) < 1
    assert not onsets(site)


def test_a_covariate_that_is_read_a_little_earlier():
    site, truth = Site(), 4 * AIR + DRIFT
    site.feed("air", TIMES - HOUR // 2, np.interp(TICKS - 0.5, TICKS, AIR))
    rows = site.feed("crest", TIMES, truth + WHITE, covariates=["air"])
    errors = error(rows["estimate"], truth)
    assert rms(errors) < 1
    assert np.mean(abs(errors) < 2 * error(rows["sigma"], 0)) > 0.9


SMOOTH = 10 + 6 * np.sin(TICKS * np.pi / 12) * (1 + 0.3 * np.sin(TICKS / 70)) + 5 * np.sin(TICKS / 90)


@pytest.mark.parametrize("load", [AIR, SMOOTH], ids=["rough", "smooth"])
@pytest.mark.parametrize(("noise", "early"), [(0.1, 0), (0.25, 0), (0.5, 0), (1, 0), (0, 0.1), (0.3, 0.3)])
def test_sigma_allows_for_a_noisy_or_offset_covariate(load, noise, early):
    site, truth, rng = Site(), 2 * load + DRIFT, np.random.default_rng(4)
    site.feed(
        "air", TIMES - int(early * HOUR), np.interp(TICKS - early, TICKS, load) + rng.normal(0, noise, COUNT)
    )
    rows = site.feed("crest", TIMES, truth + WHITE, covariates=["air"])
    sigmas = error(rows["sigma"], 0)
    assert np.mean(abs(error(rows["estimate"], truth)) < 2 * sigmas) > 0.9
    assert rms(sigmas) < 1.2


@pytest.mark.parametrize("record_load", [0, 40])
@pytest.mark.parametrize(
    "moves", [[10, 30, 110, 550], np.random.default_rng(5).lognormal(1.5, 1, 60)], ids=["collapse", "surge"]
)
def test_lurching_ground_stays_in_the_drift_and_leaves_the_effect_alone(moves, record_load):
    load = AIR + np.interp(TICKS, [980, 1000 + len(moves), 1150], [0, record_load, 0])
    moved = np.cumsum(np.pad(moves, (1000, COUNT - 1000 - len(moves))))
    site = Site()
    site.feed("air", TIMES, load)
    rows = site.feed("crest", TIMES, 2 * load + moved + WHITE, covariates=["air"])
    alone = site.feed("alone", TIMES, moved + WHITE)
    end, lost = 1003 + len(moves), rows["drift"] - rows["drift"][990] - alone["estimate"]
    assert abs(lost[end:]).max() < 0.1 * moved[-1]
    assert rows["rate"][1000:end].max() >= 0.5 * alone["rate"][1000:end].max()
    assert lost[1250:].std() < 1


def test_a_stuck_sensor_is_told_and_not_learned_from():
    site, values = Site(), 2 * AIR + WHITE
    site.feed("air", TIMES, AIR)
    rows = site.feed("crest", TIMES, np.where(LAPSE, values[699], values), covariates=["air"])
    assert len(site.events("crest", "stuck")) == 1
    assert rms((rows["estimate"] - 2 * AIR)[900:]) < 0.4


def test_exact_readings():
    site = Site()
    site.feed("air", TIMES, AIR)
    for name, values in (("flat", np.full(COUNT, 3.0)), ("exact", 2 * AIR)):
        rows = site.feed(name, TIMES, values, covariates=["air"])
        assert rows["estimate"][100:] == pytest.approx(values[100:], abs=1e-3)
        assert not site.events(name, "jump")


def test_batches_neighbours_and_later_covariates_change_nothing():
    load, truth = (
        np.where(LAPSE, np.nan, AIR + 30 * (TICKS % 200 == 0)),
        2 * AIR + DRIFT + 80 * (TICKS >= 780),
    )
    settings = {"covariates": ["air"], "freeze_at": to_datetime(TIMES[1000])}
    (rows, whole), live = track(load, truth, **settings), Site()
    for part in np.array_split(TICKS, 400):
        live.feed("air", TIMES[part], load[part])
        live.feed("crest", TIMES[part], rows["value"][part], **settings)
    assert live.rows["crest"].tobytes() == rows.tobytes()
    assert sorted(event.id for event in live.said) == sorted(event.id for event in whole.said)

    profile, readings = whole.profiles["crest"], np.zeros(2 * COUNT, READING)
    for slot in (0, profile.new_slot()):
        profile.restore(slot, None)
    readings["channel"], readings["time"], readings["sigma"] = np.tile([0, 1], COUNT), TIMES.repeat(2), np.nan
    readings["value"] = np.column_stack([rows["value"], -rows["value"]]).ravel()
    assert (
        profile.run(readings, readings["channel"].copy(), ["a", "b"], whole).rows[::2].tobytes()
        == rows.tobytes()
    )


def test_the_arch_dam_is_predicted_about_twice_as_well_as_by_the_classical_regression():
    dam = Dam()
    for name in PENDULUMS:
        errors, _, followed = dam.live_errors(name, MODELS["Level and both air temperatures"])
        assert rms(errors) < 0.55 * rms(dam.classical_errors(name))
        assert not followed, "a lone reading of a metre was taken for movement"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"covariates": ["air", {"channel": "air", "powers": 2}]}, "twice"),
        ({"covariates": ["dam/#"]}, "wildcards"),
        ({"preset": "hydrostatic-season-time"}, "needs covariates"),
        ({"rate_bound": 1}, "needs error_bound"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValidationError, match=message):
        ModelSettings(**settings)
