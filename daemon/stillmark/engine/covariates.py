"""Tracks a channel with its covariates' effect taken out.

Two trackers run. One follows the readings less the effect, and normally gives the results. The other follows the
plain readings, and takes over while the effect cannot be known: at the start, and when a covariate is missing.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from stillmark.arrays import Floats, Ints, Rows, runs
from stillmark.compiled import in_place, piece
from stillmark.config.models import ModelSettings
from stillmark.engine.cadence import PATIENCE
from stillmark.engine.covariate_feeds import Feeds
from stillmark.engine.events import Event, Jump, JumpSuspected, JumpWithdrawn, Stuck
from stillmark.engine.records import ESTIMATE
from stillmark.engine.stage import Run, Stage, named
from stillmark.estimation.covariates.effect_error import SUMS, error_share
from stillmark.estimation.covariates.loads import Record
from stillmark.estimation.covariates.parameters import (
    LAPSE_SIGMAS,
    LAPSE_STRIDES,
    LEARNING_SIGMAS,
    PLAIN_SIGMAS,
    SURPRISE,
)
from stillmark.estimation.covariates.regression import READING, Regression
from stillmark.flags import Flag
from stillmark.times import DAY, micros

_OWN = np.dtype([
    ("last", ESTIMATE),  # the corrected tracker's last row
    ("effect_error", SUMS),
    *((name, "f8") for name in (
        "count",
        "expected",  # the drift's level when the model was frozen
        "effect", "mean", "variance", "stride",  # the effect's last value, moments and largest recent change
        "lapse_start", "lapse_end",  # of the last time that the plain tracker took over; it ends at infinity
        "told", "told_plain",  # when each tracker's last jump was reported
        "suspected",  # a suspicion was reported, and awaits its follow-up
    )),
])  # fmt: skip
_CONTEXT = np.dtype([(name, "f8") for name in ("least", "noise", "lapse_start", "lapse_end")])
_JUMP, _SUSPECTED, _STUCK = np.uint32(Flag.JUMP), np.uint32(Flag.JUMP_SUSPECTED), np.uint32(Flag.STUCK)
_WARMING_UP, _MISSING = np.uint32(Flag.WARMING_UP), np.uint32(Flag.COVARIATE_MISSING)
_EXTRAPOLATED, _BLUNDER = np.uint32(Flag.EXTRAPOLATED), np.uint32(Flag.BLUNDER)


class Covariates(Stage):
    def __init__(self, settings: ModelSettings, tracking: Stage) -> None:
        self._tracking, self._feeds = tracking, Feeds(settings)
        self._regression = Regression(
            self._feeds.terms,
            preset=settings.preset is not None,
            max_age=micros(settings.covariate_age) if settings.covariate_age else -PATIENCE,
            freeze_at=float(micros(settings.freeze_at)) if settings.freeze_at else np.inf,
        )
        self.inputs = tuple(covariate.channel for covariate in settings.covariates)
        own = np.zeros((), _OWN)
        own[["lapse_start", "lapse_end", "told", "told_plain", "expected"]] = (*[-np.inf] * 4, np.nan)
        self.initial = named(
            own=own, plain=tracking.initial, corrected=tracking.initial, regression=self._regression.initial
        )

    def run(self, states: Rows, run: Run) -> None:
        used, slots = np.unique(run.slots, return_inverse=True)
        small = [states[part] for part in ("own", "plain", "corrected")]
        facts, plain_states, corrected_states = copies = [np.ascontiguousarray(part[used]) for part in small]
        corrected = replace(run, rows=run.rows.copy(), slots=slots, events=[])
        self._tracking.run(plain_states, plain := replace(run, slots=slots, events=[]))
        readings = self._separate(states["regression"], run, corrected_states, corrected)

        context = np.empty(len(readings), _CONTEXT)
        _combine(facts, slots, run.rows, readings, corrected.rows, context)
        found = [(event, True) for event in plain.events] + [(event, False) for event in corrected.events]
        timed = np.isin(run.rows["time"], [event.time for event, _ in found]) if found else ()
        index = {run.at(i): i for i in np.flatnonzero(timed).tolist()}
        for event, is_plain in sorted(found, key=lambda pair: pair[0].time):
            i = index[event.channel, event.time]
            passed_on = _from_plain if is_plain else _from_corrected
            if told := passed_on(event, facts[slots[i]], context[i], readings[i]):
                run.events.append(told)
                run.rows["flags"][i] |= _JUMP * isinstance(told, Jump)
        for part, copy in zip(small, copies, strict=True):
            part[used] = copy

    def _separate(self, states: Floats, plain: Run, tracker_states: Floats, corrected: Run) -> Rows:
        """The regression and the corrected tracker take turns. One call of the tracker serves all channels."""
        order = np.argsort(plain.slots, kind="stable")
        rows, readings = plain.rows.take(order), np.zeros(len(order), READING)
        readings["time"] = rows["time"]
        # A stuck sensor would teach that the loads have no effect.
        readings["value"] = np.where(rows["flags"] & _STUCK, np.nan, rows["value"])
        readings["plausible"] = (rows["weight"] >= 0.5) & (rows["flags"] & _WARMING_UP == 0)
        fetch = self._feeds.reader(plain.history)

        def stretches(slot: int, start: int, stop: int) -> Iterator[Ints]:
            state = self._regression.unpack(states[slot])
            samples = fetch(state.cursor, rows["time"][start:stop])
            for stretch in self._regression.separate(state, readings[start:stop], *samples):
                yield np.arange(start + stretch.start, start + stretch.stop)

        for turn in zip_longest(*(stretches(*own) for own in runs(plain.slots[order])), fillvalue=order[:0]):
            these = np.concatenate(turn)
            these = these[~np.isnan(readings["corrected"][these])]
            if len(at := order[these]):
                tracked = corrected.rows.take(at)
                tracked["value"] = readings["corrected"][these]
                stretch = Run(
                    tracked,
                    corrected.stated_sigma[at],
                    corrected.slots[at],
                    plain.names,
                    plain.history,
                    corrected.events,
                )
                self._tracking.run(tracker_states, stretch)
                _note_decisions(tracked, corrected.rows, at, readings, these)
        return readings.take(np.argsort(order))


@in_place
def _note_decisions(tracked: Rows, rows: Rows, at: Ints, readings: Rows, these: Ints) -> None:
    for k in range(len(tracked)):
        rows[at[k]], row, reading = tracked[k], tracked[k], readings[these[k]]
        reading["accepted"], reading["jump"] = row["weight"] >= 0.5, row["flags"] & _JUMP > 0


@in_place
def _combine(states: Rows, slots: Ints, rows: Rows, readings: Rows, corrected: Rows, context: Rows) -> None:
    """`rows` come with the plain tracker's numbers. `context` is left with what passing on an event needs."""
    for i in range(len(rows)):
        state, row, reading = states[slots[i]], rows[i], readings[i]
        stuck = row["flags"] & _STUCK
        if not np.isnan(reading["corrected"]):
            state["last"] = rows[i] = corrected[i]
            _add_effect(state, row, reading)
            row["flags"] &= ~_STUCK  # Only the plain readings can show that.
        elif reading["vague"] and state["count"]:
            plain = row["channel"], row["time"], row["estimate"], row["sigma"], row["weight"]
            rows[i] = state["last"]
            _let_drift_wait(row, reading, *plain)
        else:
            _guess_effect(state, row)
            row["flags"] = row["flags"] & ~_SUSPECTED | _WARMING_UP * (not reading["missing"] and not stuck)
        if reading["frozen"]:
            row["residual"] = row["drift"] - state["expected"]
        row["flags"] &= ~_JUMP
        row["flags"] |= stuck | _MISSING * reading["missing"] | _EXTRAPOLATED * reading["extrapolated"]
        # The largest step that an error in the effect could make.
        learning = LEARNING_SIGMAS * row["noise"] / np.sqrt(state["count"])
        least = min(LAPSE_STRIDES * state["stride"], learning if state["lapse_end"] < np.inf else np.inf)
        context[i]["least"], context[i]["noise"] = least, row["noise"]
        context[i]["lapse_start"], context[i]["lapse_end"] = state["lapse_start"], state["lapse_end"]


@piece
def _add_effect(state: Record, row: Record, reading: Record) -> None:
    """Turn the corrected tracker's row into the channel's."""
    residual = row.weight * (row.value - row.estimate)
    change = reading.effect - state.effect
    most = reading.load_variance / max(row.noise**2, 1e-300)
    share, unseen = error_share(state.effect_error, residual, change * (state.lapse_end < np.inf), most)
    row.value, row.drift, row.effect = reading.value, row.estimate, reading.effect + share * residual
    row.estimate = row.drift + row.effect
    row.sigma = np.sqrt(row.sigma**2 + reading.variance + unseen * row.noise**2)
    row.rate_sigma = np.sqrt(row.rate_sigma**2 + reading.rate_variance * float(DAY) ** 2)

    # Weights that grow with the count let the effect's early, rough values fade.
    state.count += 1
    gain, deviation = 2 / (state.count + 1), row.effect - state.mean
    state.mean += gain * deviation
    state.variance = (1 - gain) * (state.variance + gain * deviation**2)
    state.stride, state.effect = max(state.stride * (1 - gain / 2), abs(change)), reading.effect
    state.lapse_end = min(state.lapse_end, row.time)
    if not reading.frozen or np.isnan(state.expected):
        state.expected = reading.level


@piece
def _let_drift_wait(
    row: Record, reading: Record, channel: int, time: int, estimate: float, sigma: float, weight: float
) -> None:
    """The row is the corrected tracker's last, and the numbers are the plain tracker's. The effect is the rest."""
    # The plain estimate must be clearly better than the reading, or else have a reason to doubt it.
    if sigma > (PLAIN_SIGMAS if weight >= 0.5 else SURPRISE) * row.noise:
        estimate, sigma, weight = reading.value, row.noise, 1.0
    row.channel, row.time, row.value, row.flags = channel, time, reading.value, _BLUNDER * (weight < 0.5)
    row.drift, row.effect = row.estimate, estimate - row.estimate
    row.estimate, row.sigma, row.weight = estimate, sigma, weight


@piece
def _guess_effect(state: Record, row: Record) -> None:
    """The drift stands still, unless the plain estimate goes beyond all that the covariates have done."""
    reach, unexplained = 2.5 * np.sqrt(state.variance), row.estimate - state.last.estimate
    row.effect = min(max(unexplained, state.mean - reach), state.mean + reach)
    row.drift = row.estimate - row.effect
    if state.lapse_end < np.inf:
        state.lapse_start, state.lapse_end = row.time, np.inf


def _from_plain(event: Event, state: Record, context: Record, reading: Record) -> Event | None:
    """While a covariate is missing, a jump counts if the effect has never made one nearly as large."""
    in_lapse = reading["missing"] and context["lapse_end"] == np.inf
    if (
        isinstance(event, Jump)
        and in_lapse
        and abs(event.size) > context["least"]
        and state["told"] < event.onset
    ):
        state["told_plain"] = event.time
        return event
    return event if isinstance(event, Stuck) else None


def _from_corrected(event: Event, state: Record, context: Record, reading: Record) -> Event | None:
    """A step during a lapse shows here only when the lapse ends, and the plain tracker may have told it."""
    if not isinstance(event, JumpSuspected | Jump | JumpWithdrawn):
        return None if isinstance(event, Stuck) else event
    after_lapse, suspected = event.onset <= context["lapse_end"] <= event.time, state["suspected"]
    since = min(context["lapse_start"], event.onset) if after_lapse else event.onset
    least = max(context["least"], after_lapse * LAPSE_SIGMAS * context["noise"])
    news = state["told_plain"] < since and abs(event.size) > least
    state["suspected"] = isinstance(event, JumpSuspected) and (news or suspected)
    if isinstance(event, JumpSuspected):
        return event if news else None
    if isinstance(event, Jump) and news:
        state["told"], effect = event.time, float(reading["effect"])
        return replace(event, before=event.before + effect, after=event.after + effect)
    return JumpWithdrawn(event.channel, event.time, onset=event.onset, size=event.size) if suspected else None
