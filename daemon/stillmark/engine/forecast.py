"""The stage that notices accelerating movement, and issues, updates and withdraws forecasts of failure."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.config.models import ModelSettings
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.forecast import ladder
from stillmark.estimation.forecast.fit import Failure, fit_failure
from stillmark.estimation.forecast.ladder import climb
from stillmark.times import DAY, iso

KEPT, HELD_TIME, HELD_VALUE, DUE, SUPPORT, DOUBTS = range(ladder.SIZE, ladder.SIZE + 6)
"""After the ladder: the last value kept, a doubted reading that waits, when the next fit is due, and how many
fits in a row have backed a first forecast, or doubted a standing one."""
SAID_AT, FAILURE, EARLIEST, LATEST, FITTED_AT, POSITION, VELOCITY = range(DOUBTS + 1, DOUBTS + 8)
"""The standing forecast, and the movement at the last fit that bore it out."""


class Standard(NamedTuple):
    """The least that a fit must show. All but `speed_up` are log-likelihoods."""

    gain: float
    speed_up: float
    evidence: float
    over_curve: float

    def met_by(self, fit: Failure) -> bool:
        return (
            fit.speed_up >= self.speed_up
            and fit.evidence >= self.evidence
            and fit.over_curve >= self.over_curve
        )


TO_WATCH = Standard(gain=12.0, speed_up=1.8, evidence=1.0, over_curve=-1.0)
TO_ISSUE = Standard(gain=12.0, speed_up=2.3, evidence=5.0, over_curve=1.0)
"""Met by two fits in a row."""
TO_ISSUE_AT_ONCE = Standard(gain=12.0, speed_up=2.3, evidence=14.0, over_curve=6.0)
TO_STAND = Standard(gain=10.0, speed_up=2.0, evidence=-1.0, over_curve=-4.0)
MOST_DOUBTS = 3
"""This many fits that fall short, with the movement no faster than it was, withdraw a forecast."""
REFIT = 0.06
"""Fits are this share of the time left apart."""
NEWS, PAUSE = 0.02, 0.1
"""An update needs a change, and a wait since the last one, of these shares of the time left."""


class Forecasting(Stage):
    initial = np.array([0.0] * ladder.SIZE + [np.nan] * 3 + [np.inf, 0.0, 0.0] + [np.nan] * 7)

    def __init__(self, settings: ModelSettings) -> None:
        """Nothing is set: the time scale and the noise are the channel's own."""

    def run(self, states: Floats, run: Run) -> None:
        index = -1
        while (index := _watch(states, run.slots, run.rows, index + 1)) < len(run.rows):
            _review(states[run.slots[index]], run, index)


def _review(state: Floats, run: Run, index: int) -> None:
    now, standing = float(run.rows["time"][index]), not np.isnan(state[FAILURE])
    standard = TO_STAND if standing else TO_WATCH
    fit = fit_failure(*ladder.blocks(state), day=DAY, least_gain=standard.gain)
    support, state[SUPPORT], state[DUE] = state[SUPPORT], 0, np.inf
    if fit and standard.met_by(fit) and fit.time > now:
        state[DOUBTS], state[DUE] = 0, now + REFIT * (fit.time - now)
        state[FITTED_AT], state[POSITION], state[VELOCITY] = now, state[KEPT], fit.velocity
        state[SUPPORT] = support + 1 if TO_ISSUE.met_by(fit) else 0
        if _is_news(state, fit, now) if standing else state[SUPPORT] >= 2 or TO_ISSUE_AT_ONCE.met_by(fit):
            state[SAID_AT], state[FAILURE], state[EARLIEST], state[LATEST] = now, *fit[:3]
            time, earliest, latest, onset = (iso(round(time)) for time in fit[:4])
            run.emit(index, "forecast", failure_time=time, earliest=earliest, latest=latest, onset=onset)
    elif standing:
        # A lurch forward also spoils the fit, and is no reason to stand down.
        gained = (state[KEPT] - state[POSITION]) / (state[VELOCITY] * (now - state[FITTED_AT]))
        state[DOUBTS] += not gained > 1.1 or now > state[LATEST]
        state[DUE] = now + REFIT * (state[FAILURE] - state[FITTED_AT])
        if state[DOUBTS] >= MOST_DOUBTS:
            run.emit(index, "forecast_withdrawn", failure_time=iso(round(state[FAILURE])))
            state[FAILURE], state[DUE] = np.nan, np.inf


def _is_news(state: Floats, fit: Failure, now: float) -> bool:
    left = fit.time - now
    if fit.latest < state[EARLIEST] - PAUSE * left or now >= state[FAILURE]:
        return True
    change = max(abs(fit[k] - state[said]) for k, said in enumerate((FAILURE, EARLIEST, LATEST)))
    return change > NEWS * left and now - state[SAID_AT] > PAUSE * left


@piece
def _keep(state: Floats, time: float, value: float, noise: float) -> None:
    state[KEPT] = value
    if climb(state, time, value, noise) and np.isinf(state[DUE]):
        state[DUE] = time


@kernel
def _watch(states: Floats, slots: Ints, rows: Rows, start: int) -> int:
    """Take in readings from `start` on, up to the first after which a fit is due. Returns its index."""
    for i in range(start, len(rows)):
        state, row = states[slots[i]], rows[i]
        time, value = float(row["time"]), row["value"] - (0.0 if np.isnan(row["effect"]) else row["effect"])
        # A collapse can look like a run of blunders, so a doubted reading counts if the next one goes further.
        held, state[HELD_VALUE] = state[HELD_VALUE], np.nan
        if (held - state[KEPT]) * (value - held) > 0:
            _keep(state, state[HELD_TIME], held, row["noise"])
        if row["weight"] < 0.5 and not abs(value - held) < 4 * row["noise"]:
            state[HELD_TIME], state[HELD_VALUE] = time, value
        else:
            _keep(state, time, value, row["noise"])
        if time >= state[DUE]:
            return i
    return len(rows)
