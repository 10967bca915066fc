"""Tracks a channel with its covariates' effect taken out.

Two trackers run. One follows the readings less the effect, and normally speaks. The other follows the readings
as they come, and speaks while the effect cannot be known: at the start, and when a covariate is missing.
"""

from dataclasses import replace

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.config.models import ModelSettings
from stillmark.engine.covariate_feeds import Feeds
from stillmark.engine.events import Event, Jump, JumpSuspected, JumpWithdrawn, Stuck
from stillmark.engine.records import Flag
from stillmark.engine.stage import Run, Stage
from stillmark.estimation.covariates import shortfall
from stillmark.estimation.covariates.separator import SEPARATION, Separator
from stillmark.estimation.covariates.shortfall import share_of_effect
from stillmark.times import DAY, micros

(
    COUNT,
    DRIFT,
    EXPECTED,
    EFFECT,
    MEAN,
    VARIANCE,
    STRIDE,
    LAPSE_START,
    LAPSE_END,
    TOLD,
    TOLD_PLAIN,
    SUSPECTED,
) = range(12)
"""The stage's own state. MEAN, VARIANCE and STRIDE (the largest change between readings) are the effect's."""
RATE, RATE_SIGMA, ACCELERATION, ACCELERATION_SIGMA, NOISE = range(SUSPECTED + 1, SUSPECTED + 6)
"""The corrected tracker's last numbers."""
SHORTFALL = NOISE + 1
_OWN = np.array(
    [0.0, np.nan, np.nan, 0.0, 0.0, 0.0, 0.0] + [-np.inf] * 5 + [np.nan] * 5 + [0.0] * shortfall.SIZE
)
_STRIDES = 3.0
"""With a covariate missing, a step is a jump only if it is this many times what the effect has ever made."""
_LEARNING_SIGMAS = 40.0
"""Over the root of the count of readings: the largest step that errors in the coefficients make."""
_LAPSE_SIGMAS = 3.0
"""The moving means come out of a lapse wrong by up to this much."""
_JUMP_FLAGS = np.uint32(Flag.JUMP | Flag.JUMP_SUSPECTED)
_WARMING_UP, _STUCK = np.uint32(Flag.WARMING_UP), np.uint32(Flag.STUCK)
_MISSING, _EXTRAPOLATED = np.uint32(Flag.COVARIATE_MISSING), np.uint32(Flag.EXTRAPOLATED)


class Covariates(Stage):
    def __init__(self, settings: ModelSettings, tracking: Stage) -> None:
        self._tracking, self._feeds = tracking, Feeds(settings)
        self._separator = Separator(
            self._feeds.terms,
            preset=settings.preset is not None,
            age=micros(settings.covariate_age) if settings.covariate_age else np.nan,
            freeze_at=float(micros(settings.freeze_at)) if settings.freeze_at else np.inf,
        )
        self.inputs = tuple(covariate.channel for covariate in settings.covariates)
        self.initial = np.concatenate([_OWN, tracking.initial, tracking.initial, self._separator.initial])
        first, size = len(_OWN), len(tracking.initial)
        self._plain, self._corrected = slice(first, first + size), slice(first + size, first + 2 * size)

    def run(self, states: Floats, run: Run) -> None:
        plain = replace(run, events=[])
        self._track(states[:, self._plain], plain)
        parts = self._separate(states[:, self._corrected.stop :], run)
        separated = ~np.isnan(parts["corrected"])
        corrected = replace(run, events=[])
        corrected.keep(separated)
        corrected.rows["value"], corrected.rows["flags"] = parts["corrected"][separated], 0
        self._track(states[:, self._corrected], corrected)
        context = np.empty((len(run.rows), 3))
        _combine(states, run.slots, run.rows, parts, corrected.rows, context)
        if plain.events or corrected.events:
            _report(states, run, plain.events, corrected.events, parts, context)

    def _track(self, states: Floats, run: Run) -> None:
        """On a contiguous copy of the states, for which the tracker is already compiled."""
        if len(run.rows):
            used, slots = np.unique(run.slots, return_inverse=True)
            copied = np.ascontiguousarray(states[used])
            self._tracking.run(copied, replace(run, slots=slots))
            states[used] = copied

    def _separate(self, states: Floats, run: Run) -> Rows:
        rows, parts = run.rows, np.empty(len(run.rows), SEPARATION)
        plausible = (rows["weight"] >= 0.5) & (rows["flags"] & _WARMING_UP == 0)
        # A stuck sensor would teach that the loads have no effect.
        values = np.where(rows["flags"] & _STUCK, np.nan, rows["value"])
        fetch = self._feeds.reader(run.history)
        order = np.argsort(run.slots, kind="stable")
        for these in np.split(order, np.flatnonzero(np.diff(run.slots[order])) + 1):
            state, times = self._separator.unpack(states[run.slots[these[0]]]), rows["time"][these]
            samples, ends = fetch(state.cursor, int(times[0]), int(times[-1]))
            readings = times.astype(np.float64), values[these], plausible[these]
            parts[these] = self._separator.separate(state, *readings, samples, ends)
        return parts


@piece
def _tell_motion(state: Floats, row: np.void) -> None:
    row["rate"], row["rate_sigma"], row["noise"] = state[RATE], state[RATE_SIGMA], state[NOISE]
    row["acceleration"], row["acceleration_sigma"] = state[ACCELERATION], state[ACCELERATION_SIGMA]


@piece
def _speak_vaguely(state: Floats, row: np.void) -> None:
    """Between a slow covariate's readings the drift waits, and the effect is what remains of the estimate."""
    if row["sigma"] > 3 * state[NOISE]:
        row["estimate"], row["sigma"], row["weight"] = row["value"], state[NOISE], 1.0
        row["flags"] &= _STUCK
    row["drift"], row["effect"] = state[DRIFT], row["estimate"] - state[DRIFT]
    row["flags"] &= ~_JUMP_FLAGS
    _tell_motion(state, row)


@piece
def _speak_corrected(state: Floats, row: np.void, part: np.void, tracked: np.void) -> None:
    residual = tracked["weight"] * (tracked["value"] - tracked["estimate"])
    stride = part["effect"] - state[EFFECT] if state[LAPSE_END] < np.inf else 0.0
    share = share_of_effect(state[SHORTFALL:], residual, stride)
    row["effect"], row["drift"] = part["effect"] + share * residual, tracked["estimate"]
    # Were the share exact, share·(1 − share) of the noise would remain, which is a quarter at most.
    unseen = min(share, 0.3) * tracked["noise"] ** 2
    row["estimate"] = row["drift"] + row["effect"]
    row["sigma"] = np.sqrt(tracked["sigma"] ** 2 + part["variance"] + unseen)
    row["weight"], state[NOISE], state[RATE] = tracked["weight"], tracked["noise"], tracked["rate"]
    state[RATE_SIGMA] = np.sqrt(tracked["rate_sigma"] ** 2 + part["rate_variance"] * float(DAY) ** 2)
    state[ACCELERATION], state[ACCELERATION_SIGMA] = tracked["acceleration"], tracked["acceleration_sigma"]
    _tell_motion(state, row)
    # Only the readings as they come can show that the sensor is stuck.
    row["flags"] = row["flags"] & _STUCK | tracked["flags"] & ~_STUCK & ~np.uint32(Flag.JUMP.value)

    # Weights that grow with the count let the effect's early, rough values fade.
    state[COUNT] += 1
    gain, change = 2 / (state[COUNT] + 1), row["effect"] - state[MEAN]
    state[MEAN] += gain * change
    state[VARIANCE] = (1 - gain) * (state[VARIANCE] + gain * change * change)
    state[STRIDE] = max(state[STRIDE] * (1 - gain / 2), abs(part["effect"] - state[EFFECT]))
    state[EFFECT], state[DRIFT] = part["effect"], row["drift"]
    if state[LAPSE_END] == np.inf:
        state[LAPSE_END] = row["time"]
    if not part["frozen"] or np.isnan(state[EXPECTED]):
        state[EXPECTED] = part["level"]


@piece
def _speak_plain(state: Floats, row: np.void, part: np.void) -> None:
    """The drift stands still, unless the estimate goes beyond all that the covariates have done."""
    reach = 2.5 * np.sqrt(state[VARIANCE])
    unexplained = row["estimate"] - state[DRIFT] if state[COUNT] else 0.0
    row["effect"] = min(max(unexplained, state[MEAN] - reach), state[MEAN] + reach)
    row["drift"] = row["estimate"] - row["effect"]
    row["flags"] = row["flags"] & ~_JUMP_FLAGS | (
        np.uint32(0) if part["missing"] or row["flags"] & _STUCK else _WARMING_UP
    )
    if state[LAPSE_END] < np.inf:
        state[LAPSE_START], state[LAPSE_END] = row["time"], np.inf


@kernel
def _combine(states: Floats, slots: Ints, rows: Rows, parts: Rows, tracked: Rows, context: Floats) -> None:
    """`rows` come with the plain tracker's numbers. `context` is left with what judging an event needs."""
    k = 0
    for i in range(len(rows)):
        state, row, part = states[slots[i]], rows[i], parts[i]
        if part["vague"] and state[COUNT]:
            _speak_vaguely(state, row)
        elif np.isnan(part["corrected"]):
            _speak_plain(state, row, part)
        else:
            _speak_corrected(state, row, part, tracked[k])
            k += 1
        if part["frozen"]:
            row["residual"] = row["drift"] - state[EXPECTED]
        if part["missing"]:
            row["flags"] |= _MISSING
        if part["extrapolated"]:
            row["flags"] |= _EXTRAPOLATED
        context[i, 0] = _STRIDES * state[STRIDE]
        if not np.isnan(part["corrected"]):
            context[i, 0] = min(context[i, 0], _LEARNING_SIGMAS * row["noise"] / np.sqrt(state[COUNT]))
            context[i, 0] = max(context[i, 0], 3 * np.sqrt(part["variance"]))
        context[i, 1], context[i, 2] = state[LAPSE_START], state[LAPSE_END]


def _report(
    states: Floats, run: Run, plain: list[Event], corrected: list[Event], parts: Rows, context: Floats
) -> None:
    """Pass on the events of whichever tracker was speaking. Both may see one step, which is told once."""
    rows = run.rows
    times = [event.time for event in (*plain, *corrected)]
    at = {
        (run.names[rows["channel"][i]], rows["time"][i]): int(i)
        for i in np.flatnonzero(np.isin(rows["time"], times))
    }
    found = [(event, True) for event in plain] + [(event, False) for event in corrected]
    for event, is_plain in sorted(found, key=lambda pair: pair[0].time):
        i = at[event.channel, event.time]
        state = states[run.slots[i]]
        if is_plain:
            told = _judge_plain(state, event, context[i], missing=parts["missing"][i])
        else:
            told = _judge_corrected(state, event, context[i], rows["noise"][i])
        if isinstance(told, Jump):
            state[TOLD_PLAIN if is_plain else TOLD] = told.time
            rows["flags"][i] |= Flag.JUMP
            shift = 0.0 if is_plain else float(parts["effect"][i])
            told = replace(told, before=told.before + shift, after=told.after + shift)
        if told:
            run.events.append(told)


def _judge_plain(state: Floats, event: Event, context: Floats, *, missing: bool) -> Event | None:
    """The event to pass on, if any."""
    least_size, _, lapse_end = context
    if isinstance(event, Jump) and missing and lapse_end == np.inf:
        return event if abs(event.size) > least_size and state[TOLD] < event.onset else None
    return event if isinstance(event, Stuck) else None


def _judge_corrected(state: Floats, event: Event, context: Floats, noise: float) -> Event | None:
    least_size, lapse_start, lapse_end = context
    if not isinstance(event, JumpSuspected | Jump | JumpWithdrawn):
        return None if isinstance(event, Stuck) else event
    onset, suspected = event.onset, state[SUSPECTED] > 0
    # A step during a lapse shows here only when the lapse ends.
    since = onset
    if onset <= lapse_end <= event.time:
        since, least_size = min(lapse_start, onset), max(least_size, _LAPSE_SIGMAS * noise)
    credible = abs(event.size) > least_size and state[TOLD_PLAIN] < since
    state[SUSPECTED] = isinstance(event, JumpSuspected) and (credible or suspected)
    if credible and not isinstance(event, JumpWithdrawn):
        return event
    if suspected and not isinstance(event, JumpSuspected):
        return JumpWithdrawn(event.channel, event.time, onset=onset, size=event.size)
    return None
