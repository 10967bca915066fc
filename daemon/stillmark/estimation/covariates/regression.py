"""Takes the covariates' effect out of a channel's readings, one at a time, while learning it.

The corrected readings go to a tracker, which alone decides between blunder, step and movement. A reading that
surprises the regression waits for that decision: a blunder is left out, and movement restarts the drift. Any other
is learned from at once, since no decision would change β by much.

As β changes, an offset in the effect keeps the corrected readings level, and their innovations are scaled to
recursive residuals (Brown, Durbin and Evans 1975). So learning looks like neither a step nor noise.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import in_place, piece
from stillmark.estimation import recursive
from stillmark.estimation.covariates import drift, loads
from stillmark.estimation.covariates import parameters as p
from stillmark.estimation.covariates.coefficients import solve
from stillmark.estimation.covariates.loads import AS_READ, CLEANED, PERSISTENT, Record
from stillmark.estimation.covariates.terms import (
    LOAD,
    LoadTerms,
    effect_errors,
    fill_regressors,
    list_terms,
    term_scales,
)
from stillmark.estimation.statespace import kalman
from stillmark.estimation.statistics import MEAN, PACE_SIZE, note_interval

READING = np.dtype([
    # Given:
    ("time", "f8"),
    ("value", "f8"),  # NaN if it must not be used
    ("plausible", "?"),  # to a tracker that knows nothing of the covariates
    # Found:
    ("corrected", "f8"),  # the value less the effect; NaN if they cannot be separated
    ("effect", "f8"),
    ("level", "f8"),  # of the drift, without the movement that comes back
    ("variance", "f8"),  # that the uncertainty of β and of the covariates adds to the estimate
    ("load_variance", "f8"),  # that the covariates' usual noise and age could give the effect
    ("rate_variance", "f8"),  # and to the drift's rate, per microsecond squared
    ("vague", "?"),  # it is as expected, but its covariates are too unsure for it to say more
    ("missing", "?"),
    ("extrapolated", "?"),
    ("frozen", "?"),
    ("surprising", "?"),
    ("waits", "?"),  # for the tracker's decision
    # The tracker's decision on the corrected value, or until there is one on the plain value:
    ("accepted", "?"),
    ("jump", "?"),
], align=True)  # fmt: skip

_FACTS = np.dtype([("pace", "f8", (PACE_SIZE,)), *((name, "f8") for name in (
    "start", "time",
    "origin", "reach",  # the first value, and the furthest from it that was learned from
    "count", "refit_at",  # readings learned from
    "seen",  # readings separated, learned from or not
    "frozen",
    "model",  # the likeliest model of the drift
    "offset",  # of the effect
    "noise",  # the variance of the white noise
    "scatter",  # that of a usual innovation
    "refused",  # readings in a row that were blunders
    "jumped",  # the tracker has found a jump since it was last heard
))])  # fmt: skip
_ROW, _INNOVATIONS, _SCRATCH = 0, 1, slice(2, 5)


class State(NamedTuple):
    """Views of one row of floats."""

    facts: Record
    loads: Rows
    priors: Floats
    variances: Floats
    """Of β at the last refit."""
    triangle: Floats
    floors: Floats
    coefficients: Floats
    totals: Floats
    """These four are the state of recursive least squares, which keeps β current between refits."""
    bank: drift.Bank

    @property
    def cursor(self) -> int | None:
        """The time up to which all the loads' readings have been taken in."""
        return None if np.isnan(self.facts["time"]) else int(self.facts["time"])


class Regression:
    def __init__(self, terms: Sequence[LoadTerms], *, preset: bool, max_age: float, freeze_at: float) -> None:
        """Times are microseconds. A negative `max_age` counts each covariate's own intervals."""
        self._terms, self._preset, self._freeze_at = list_terms(terms, preset=preset), preset, freeze_at
        size, facts = len(self._terms), np.zeros(1, _FACTS)
        facts["time"] = np.nan
        parts = [
            facts,
            np.array([loads.new_load(load.means, max_age) for load in terms]),
            np.where(np.arange(size) < len(terms), p.DIFFUSE_PRIOR, p.FIRST_PRIOR),
            np.zeros(size),
            *recursive.new_state(size),
            *drift.new_bank(size + 1),
        ]
        starts = np.cumsum([0, *(part.nbytes for part in parts)]).tolist()
        self._layout = [(part.shape, part.dtype, start) for part, start in zip(parts, starts, strict=False)]
        self.initial = np.concatenate([part.view(np.float64) for part in parts], axis=None)

    def unpack(self, row: Floats) -> State:
        facts, *parts = (np.ndarray(shape, dtype, row.data, start) for shape, dtype, start in self._layout)
        return State._make((facts[0], *parts[:-4], drift.Bank(*parts[-4:])))

    def separate(self, state: State, readings: Rows, samples: Rows, ends: Ints) -> Iterator[slice]:
        """Fill in the readings, a stretch at a time. The caller adds the tracker's decisions before the next.

        `samples` holds each load's readings since the cursor, one load after another, up to its row in `ends`.
        """
        places, work = np.append(0, ends[:-1]), np.zeros((_SCRATCH.stop, len(self._terms) + 3))
        start = stop = 0
        while start < len(readings):
            fixed = (state, self._terms, self._freeze_at, readings, samples, places, ends, work)
            stop, refit = _separate(*fixed, stop)
            if refit:
                self._refit(state)
            else:
                yield slice(start, stop)
                last = readings[stop - 1]
                state.facts["jumped"] += readings["jump"][start:stop].any()
                if last["waits"]:
                    _hear(state, self._terms, last, work)
                start = stop

    def _refit(self, state: State) -> None:
        facts, count = state.facts, int(state.facts["count"])
        state.loads["scale"] = state.loads["high"] - state.loads["low"]
        scales = term_scales(self._terms, state.loads, facts["time"] - facts["start"], preset=self._preset)
        reach = facts["reach"] ** 2 / (facts["noise"] + 1e-200)
        solution = solve(state.bank, count, self._terms, scales, state.priors, reach)
        filtered = drift.DESIGN @ state.bank.states[solution.model, :, :-1]
        facts["offset"] += filtered @ (solution.coefficients - state.coefficients)
        facts["model"], state.coefficients[:], state.triangle[:], state.variances[:], state.priors[:] = (
            solution
        )
        facts["refit_at"] = count + min(max(count // p.REFIT_SHARE, 3), p.LONGEST_UNFITTED)


@in_place
def _separate(
    state: State, terms: Ints, freeze_at: float, readings: Rows, samples: Rows, places: Ints, ends: Ints,
    work: Floats, start: int,
) -> tuple[int, bool]:  # fmt: skip
    """Returns where to go on, and whether a refit must come first. Taking a reading up again does no harm."""
    facts = state.facts
    for i in range(start, len(readings)):
        reading, time = readings[i], readings[i].time
        facts.frozen = time >= freeze_at and facts.count >= p.MATURE
        if facts.count == 0:
            facts.origin, facts.start = reading.value, time
        elif time > facts.time:
            note_interval(facts.pace, time - facts.time)
            drift.predict(state.bank, (time - facts.time) / facts.pace[MEAN], work[_SCRATCH])
        ready = loads.catch_up(state.loads, np.fmax(facts.time, -np.inf), time, samples, places, ends)
        facts.time, stale = time, False
        for j in range(len(state.loads)):
            if state.loads[j].dispute and not np.isnan(reading.value):
                _settle_dispute(state, terms, j, reading, work)
            stale |= loads.is_stale(state.loads[j], time)

        lost, doubted = 0.0, 0.0
        if ready:
            lost, doubted, reading.load_variance = effect_errors(
                terms, state.loads, state.coefficients, state.variances, facts.noise, time
            )
        blind = lost > facts.scatter / 2 or (stale and facts.count < p.MATURE)
        reading.corrected, reading.missing, reading.frozen = np.nan, stale or blind, facts.frozen > 0
        if blind or not ready or np.isnan(reading.value):
            continue
        if facts.count < p.FIRST_READINGS and not reading.plausible:
            continue
        reading.extrapolated |= _widen(state)
        if facts.count >= facts.refit_at and not facts.frozen:
            return i, True
        _take(state, terms, reading, doubted / max(facts.noise, 1e-300), work)
        for j in range(len(state.loads)):
            loads.note_use(state.loads[j], time, facts.count)
        if reading.waits:
            return i + 1, False
    return len(readings), False


@piece
def _take(state: State, terms: Ints, reading: Record, doubted: float, work: Floats) -> None:
    """Separate one reading, and learn from it unless it waits. Variances are in units of the noise's."""
    facts = state.facts
    miss, variance, leverage = _innovate(state, terms, reading, -1, work)
    sure, known = doubted < variance / 4, facts.count >= p.FIRST_READINGS and facts.noise > 0
    # Where the effect is unknown, β would take any blunder for it.
    unknown = known and leverage > p.UNKNOWN_LEVERAGE * variance and not facts.frozen
    if unknown and not reading.plausible and facts.refused < p.FIRST_READINGS:
        facts.refused += 1
        return
    square = miss * miss / (variance + leverage + doubted)
    surprising, share = known and square > p.SURPRISE**2 * facts.noise, 1.0
    if sure and known:
        clipped = min(square, p.NOISE_CLIP**2 * facts.noise)
        facts.noise += (clipped - facts.noise) / min(facts.count / 2, p.NOISE_MEMORY)
    elif sure:
        facts.noise += (square - facts.noise) / min(facts.count + 1, 4)
    elif known and not surprising:
        reading.vague = True
        return
    if not surprising:
        share = 1.0 if facts.frozen else variance / (variance + leverage)
        _learn(state, variance, work)

    filtered = state.bank.states[int(facts.model)]
    levels, slopes = filtered[drift.LEVEL], filtered[drift.SLOPE]
    reading.effect = _effect(state, work[_ROW]) - facts.offset
    reading.level = facts.origin + levels[-1] - _effect(state, levels) + facts.offset
    reading.variance = facts.noise * (leverage + doubted if share == 1 else leverage * share / variance**2)
    slope_leverage = recursive.leverage(state.triangle, slopes, work[_SCRATCH][0])
    reading.rate_variance = facts.noise * slope_leverage / facts.pace[MEAN] ** 2
    if facts.count >= p.FIRST_READINGS + 2 * len(state.loads):
        reading.corrected = reading.value - reading.effect + (np.sqrt(share) - share) * miss
        facts.seen += 1
        reading.waits = facts.seen % p.HEARING_EVERY == 0
    reading.surprising, reading.accepted = surprising, reading.plausible
    reading.waits |= surprising


@in_place
def _hear(state: State, terms: Ints, reading: Record, work: Floats) -> None:
    """Act on the tracker's decisions."""
    facts = state.facts
    if facts.jumped:
        drift.restart(state.bank, p.STEP_VARIANCE)
        facts.jumped = 0
    facts.refused += reading.surprising
    if reading.surprising and reading.accepted:
        # With this much more variance the miss is no surprise, so its pull on β falls as it grows.
        miss, _, _ = _innovate(state, terms, reading, -1, work)
        drift.restart(state.bank, (miss / p.SURPRISE) ** 2 / facts.noise)
        _, variance, _ = _innovate(state, terms, reading, -1, work)
        _learn(state, variance, work)


@piece
def _innovate(
    state: State, terms: Ints, reading: Record, as_read: int, work: Floats
) -> tuple[float, float, float]:
    """The prediction's error, its variance F were β known, and what β adds to that."""
    facts, size, model = state.facts, len(terms), int(state.facts.model)
    row, innovations, scratch = work[_ROW], work[_INNOVATIONS], work[_SCRATCH][0]
    fill_regressors(row, terms, state.loads, reading.time, as_read)
    row[size] = reading.value - facts.origin
    x, covariance = state.bank.states[model], state.bank.covariances[model]
    variance = kalman.innovate(x, covariance, drift.DESIGN, 1.0, row, innovations, scratch)
    change, leverage = _effect(state, innovations), recursive.leverage(state.triangle, innovations, scratch)
    return innovations[size] - change, variance, leverage


@piece
def _learn(state: State, variance: float, work: Floats) -> None:
    """Take in the reading that `_innovate` left in `work`."""
    facts, size = state.facts, len(state.coefficients)
    row, innovations, scratch = work[_ROW], work[_INNOVATIONS], work[_SCRATCH]
    if not facts.frozen:
        filtered, regressors = scratch[0], scratch[1, :size]
        for i in range(size):
            filtered[i], regressors[i] = row[i] - innovations[i], innovations[i]
        before = _effect(state, filtered)
        rls = (state.triangle, state.floors, state.coefficients, state.totals)
        recursive.add_row(regressors, innovations[size], 1 / variance, 1.0, *rls)
        facts.offset += _effect(state, filtered) - before
        facts.count, facts.reach = facts.count + 1, max(facts.reach, abs(row[size]))
    drift.update(state.bank, row[: size + 1], not facts.frozen, scratch)
    # It rises slowly, since a gap or a step makes one prediction poor.
    facts.scatter, facts.refused = min(facts.noise * variance, 1.1 * facts.scatter + facts.noise / 10), 0


@piece
def _effect(state: State, row: Floats) -> float:
    total = 0.0
    for i in range(len(state.coefficients)):
        total += state.coefficients[i] * row[i]
    return total


@piece
def _widen(state: State) -> bool:
    """Stretch each load's range to its value. True if one lay outside."""
    outside = False
    for j in range(len(state.loads)):
        load, value = state.loads[j], state.loads[j].memory[CLEANED, 0]
        outside |= not load.low <= value <= load.high
        if not state.facts.frozen:
            load.low, load.high = min(load.low, value), max(load.high, value)
            if load.high - load.low > 1.5 * load.scale:
                state.facts.refit_at = 0
    return outside


@piece
def _settle_dispute(state: State, terms: Ints, j: int, reading: Record, work: Floats) -> None:
    """Believe that memory of load j which the structure's reading bears out, by their posterior odds."""
    facts, load = state.facts, state.loads[j]
    believed = load.dispute == PERSISTENT
    if facts.count >= p.FIRST_READINGS:
        odds = with_it = without = 0.0
        for as_read in (j, -1):
            miss, variance, leverage = _innovate(state, terms, reading, as_read, work)
            with_it, without = without, miss * miss / (variance * facts.noise)
            # Student's t, since the structure's reading may be a blunder too.
            tail = np.log1p(without * variance / (variance + leverage) / p.STUDENT_FREEDOM)
            odds = (np.log(variance + leverage) + (p.STUDENT_FREEDOM + 1) * tail) / 2 - odds
        if load.high <= load.low:
            believed |= without > p.SURPRISE**2
        elif min(with_it, without) > p.SURPRISE**2 and odds < p.SURPRISE and not facts.refused:
            return  # The reading fits neither, so the next must tell.
        elif not believed or _has_effect(state, terms, j):
            # Far out of range the model is unsure enough to excuse anything, so it must also predict as well.
            odds = odds if with_it < without + p.SURPRISE**2 else -np.inf
            believed = odds + load.prior_odds > 0
            if abs(odds) > 2:
                load.prior_odds += (p.LARGEST_PRIOR_ODDS * np.sign(odds) - load.prior_odds) / 5
    loads.settle(load, AS_READ if believed else CLEANED)


@piece
def _has_effect(state: State, terms: Ints, j: int) -> bool:
    for i in range(len(terms)):
        if (
            terms[i, LOAD] == j
            and state.coefficients[i] ** 2 > p.SURPRISE**2 * state.variances[i] * state.facts.noise
        ):
            return True
    return False
