"""The stage that notices accelerating movement, and issues, updates and withdraws forecasts of failure."""

from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.config.models import ModelSettings
from stillmark.engine.events import Forecast, ForecastWithdrawn
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.forecast import ladder, trace
from stillmark.estimation.forecast.fit import Failure, fit_failure
from stillmark.estimation.forecast.ladder import JUMP_SIZE, JUMP_TIME, climb
from stillmark.estimation.forecast.trace import record
from stillmark.times import DAY

TRACE = ladder.SIZE
KEPT, HELD_TIME, HELD_VALUE, DUE, LEASH, SUPPORT, DOUBTS = range(TRACE + trace.SIZE, TRACE + trace.SIZE + 7)
"""After the ladder and the trace: the last value kept, a doubted reading that waits, when the next fit is due,
the movement that makes it due sooner, and how many fits in a row have backed a forecast, or doubted one."""
SAID_AT, FAILURE, EARLIEST, LATEST, FITTED_AT, POSITION, VELOCITY, WHOLE_AT = range(DOUBTS + 1, DOUBTS + 9)
"""The standing forecast, the movement at the last fit that bore it out, and the last such of the whole record."""


class Standard(NamedTuple):
    """The least that a fit must show. All but `speed_up` are log-likelihoods."""

    speed_up: float
    over_change: float
    over_parabola: float
    over_cycle: float

    def met_by(self, fit: Failure) -> bool:
        return all(getattr(fit, name) >= least for name, least in self._asdict().items())


LEAST_GAIN = 7.0
"""The log-likelihood by which the law must beat steady movement to be fitted in full."""
TO_WATCH = Standard(speed_up=1.25, over_change=-4.0, over_parabola=-4.0, over_cycle=-5.0)
TO_ISSUE = (
    Standard(speed_up=2.8, over_change=5.0, over_parabola=2.5, over_cycle=0.0),
    Standard(speed_up=2.3, over_change=5.0, over_parabola=0.0, over_cycle=2.0),
)
"""Either, met by two fits in a row. A record that a cycle explains as well must have sped up further."""
TO_ISSUE_AT_ONCE = Standard(speed_up=2.3, over_change=12.0, over_parabola=6.0, over_cycle=3.0)
TO_STAND = Standard(speed_up=2.0, over_change=-1.0, over_parabola=-4.0, over_cycle=-5.0)
MOST_DOUBTS = 3
"""This many fits that fall short, with the movement no faster than it was, withdraw a forecast."""
REFIT = 0.06
"""Fits that may issue or withdraw a forecast are this share of the time left apart."""
NEWS, PAUSE = 0.02, 0.1
"""An update needs a change, and a wait since the last one, of these shares of the time left."""


class Forecasting(Stage):
    initial = np.array([0.0] * KEPT + [np.nan] * 3 + [np.inf, np.inf, 0.0, 0.0] + [np.nan] * 8)

    def __init__(self, settings: ModelSettings) -> None:
        """Nothing is set: the time scale and the noise are the channel's own."""

    def run(self, states: Floats, run: Run) -> None:
        index, jumps = -1, np.zeros(len(run.rows))
        for i, jump in run.jumps():
            jumps[i] = jump.size
        while (index := _watch(states, run.slots, run.rows, jumps, index + 1)) < len(run.rows):
            _review(states[run.slots[index]], run, index)


def _review(state: Floats, run: Run, index: int) -> None:
    now, standing = float(run.rows["time"][index]), not np.isnan(state[FAILURE])
    fit = _fit(state, now, standing=standing)
    support, state[SUPPORT], state[DUE], state[LEASH] = state[SUPPORT], 0, np.inf, np.inf
    if fit:
        wait = PAUSE * (fit.time - now) if standing else _wait(fit, now)
        state[DOUBTS], state[DUE] = 0, now + wait
        state[LEASH] = 2 * abs(fit.velocity) * wait + 6 * run.rows["noise"][index]
        state[FITTED_AT], state[POSITION], state[VELOCITY] = now, state[KEPT], fit.velocity
        state[SUPPORT] = support + 1 if _could_issue(fit) else 0
        if _is_news(state, fit, now) if standing else state[SUPPORT] >= 2 or TO_ISSUE_AT_ONCE.met_by(fit):
            state[SAID_AT], state[FAILURE], state[EARLIEST], state[LATEST] = now, *fit[:3]
            time, earliest, latest, onset = (round(time) for time in fit[:4])
            run.events.append(
                Forecast(*run.at(index), failure_time=time, earliest=earliest, latest=latest, onset=onset)
            )
    elif standing:
        # A lurch forward also spoils the fit, and is no reason to stand down.
        gained = (state[KEPT] - state[POSITION]) / (state[VELOCITY] * (now - state[FITTED_AT]))
        state[DOUBTS] += not gained > 1.1 or now > state[LATEST]
        state[DUE] = now + REFIT * (state[FAILURE] - state[FITTED_AT])
        if gained > 2:
            state[LEASH] = 1.25 * abs(state[KEPT] - state[POSITION]) + 6 * run.rows["noise"][index]
        if state[DOUBTS] >= MOST_DOUBTS:
            run.events.append(ForecastWithdrawn(*run.at(index), failure_time=round(state[FAILURE])))
            state[FAILURE], state[DUE], state[LEASH] = np.nan, np.inf, np.inf


def _could_issue(fit: Failure) -> bool:
    return any(standard.met_by(fit) for standard in TO_ISSUE)


def _fit(state: Floats, now: float, *, standing: bool) -> Failure | None:
    """A fit that is worth following. Under a standing forecast, a new and steeper episode may take over."""
    blocks = trace.blocks(state[TRACE:KEPT])
    fit = fit_failure(blocks, day=DAY, least_gain=LEAST_GAIN)
    if fit and fit.time > now and (TO_STAND if standing else TO_WATCH).met_by(fit):
        state[WHOLE_AT] = now
        return fit
    fit = fit_failure(blocks.since(state[WHOLE_AT]), day=DAY, least_gain=LEAST_GAIN) if standing else None
    return fit if fit and fit.time > now and _could_issue(fit) else None


def _wait(fit: Failure, now: float) -> float:
    """Until the next fit: most of the time in which, by the law, the speed will have grown enough to tell."""
    share = max(REFIT, 0.8 * (1 - fit.speed_up / TO_ISSUE_AT_ONCE.speed_up))
    return min(share * (fit.time - now), (now - fit.onset) / 5)


def _is_news(state: Floats, fit: Failure, now: float) -> bool:
    left = fit.time - now
    if fit.latest < state[EARLIEST] - PAUSE * left or now >= state[FAILURE]:
        return True
    change = max(abs(fit[k] - state[said]) for k, said in enumerate((FAILURE, EARLIEST, LATEST)))
    return change > NEWS * left and now - state[SAID_AT] >= PAUSE * left


@piece
def _keep(state: Floats, time: float, value: float, noise: float) -> None:
    state[KEPT] = value
    record(state[TRACE:KEPT], time, value)
    if climb(state, time, value, noise) and np.isinf(state[DUE]):
        state[DUE] = time


@kernel
def _watch(states: Floats, slots: Ints, rows: Rows, jumps: Floats, start: int) -> int:
    """Take in readings from `start` on, up to the first after which a fit is due. Returns its index."""
    for i in range(start, len(rows)):
        state, row = states[slots[i]], rows[i]
        time, value = float(row["time"]), row["value"] - (0.0 if np.isnan(row["effect"]) else row["effect"])
        if jumps[i]:
            state[JUMP_TIME], state[JUMP_SIZE] = time, jumps[i]
        # A collapse can look like a run of blunders, so a doubted reading counts if the next one goes further.
        held, state[HELD_VALUE] = state[HELD_VALUE], np.nan
        if (held - state[KEPT]) * (value - held) > 0:
            _keep(state, state[HELD_TIME], held, row["noise"])
        if row["weight"] < 0.5 and not abs(value - held) < 4 * row["noise"]:
            state[HELD_TIME], state[HELD_VALUE] = time, value
        else:
            _keep(state, time, value, row["noise"])
        if time >= state[DUE] or abs(state[KEPT] - state[POSITION]) > state[LEASH]:
            return i
    return len(rows)
