"""Takes the covariates' effect out of a channel's readings, one at a time, while learning it.

The result is fit to hand to a tracker. As β changes, an offset in the effect keeps the corrected readings level,
and the part of a miss that β's own uncertainty explains is left out (a recursive residual). So learning looks
like neither a step nor noise.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stillmark.arrays import Bools, Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.estimation.covariates import drift
from stillmark.estimation.covariates.coefficients import FIRST_GUESS, FREE, solve
from stillmark.estimation.covariates.doubts import settle_dispute, unknown_effect
from stillmark.estimation.covariates.loads import (
    CLEANED,
    DISPUTED,
    FACTS,
    HIGH,
    LEARNED,
    LOW,
    SCALE,
    is_ready,
    is_stale,
    new_load,
    note_use,
    remember,
)  # fmt: skip
from stillmark.estimation.covariates.state import (
    BLUNDER,
    COUNT,
    DUE,
    FACT_COUNT,
    FALL,
    FROZEN,
    INTERVAL,
    KIND,
    LAST_MISS,
    MISSES,
    NOISE,
    OFFSET,
    RISE,
    SCATTER,
    START,
    TIME,
    TRUSTING,
    ZERO,
    State,
    effect_of,
    miss_of,
    spread_of,
)  # fmt: skip
from stillmark.estimation.covariates.terms import FAMILY, LoadTerms, list_terms, term_scales
from stillmark.estimation.covariates.trial import admits

SEPARATION = np.dtype([
    ("corrected", "f8"),  # the reading less the effect; NaN if they cannot be separated
    ("effect", "f8"),
    ("level", "f8"),  # of the drift, without the movement that comes back
    ("variance", "f8"),  # that β's uncertainty adds to the estimate
    ("rate_variance", "f8"),  # and to the drift's rate, per microsecond squared
    ("vague", "?"),  # the reading is as expected, but its covariates are too unsure for it to say more
    ("missing", "?"),
    ("extrapolated", "?"),
    ("frozen", "?"),
], align=True)  # fmt: skip

_LEAST_TO_FREEZE = 50
_SLACK, _SMALL_STEP = 0.75, 8.0
"""Of the cumulative sums that find steps too small to be taken for blunders."""


class Separator:
    def __init__(self, loads: Sequence[LoadTerms], *, preset: bool, age: float, freeze_at: float) -> None:
        """Times are microseconds. `age` is NaN to follow each covariate's own interval."""
        self._terms, self._preset, self._freeze_at = list_terms(loads, preset=preset), preset, freeze_at
        size = len(self._terms)
        priors = np.where(np.arange(size) < len(loads), FREE, FIRST_GUESS)
        memories = np.array([new_load(load.means, age) for load in loads])
        parts = [np.zeros(FACT_COUNT), np.zeros(size), np.zeros((size, size)), priors]
        parts[0][TIME] = np.nan
        parts += drift.new_bank(size + 1)
        self._model_size = sum(part.size for part in parts) - COUNT
        parts = [memories, np.zeros(self._model_size), *parts]
        ends = np.cumsum([part.size for part in parts]).tolist()
        self._layout = [
            (slice(end - part.size, end), part.shape) for part, end in zip(parts, ends, strict=True)
        ]
        self.initial = np.concatenate(parts, axis=None)

    def unpack(self, row: Floats) -> State:
        loads, saved, facts, coefficients, covariance, priors, *bank = (
            row[at].reshape(shape) for at, shape in self._layout
        )
        model = row[-self._model_size :]
        return State(loads, saved, facts, coefficients, covariance, priors, drift.Bank(*bank), model)

    def separate(
        self, state: State, times: Floats, values: Floats, plausible: Bools, samples: Floats, ends: Ints
    ) -> Rows:
        """One SEPARATION for each value, which may be NaN. `plausible` ones are safe to start learning from.

        `samples` holds each load's readings since its cursor, one load after another, up to its row in `ends`.
        """
        out, places, index = np.zeros(len(times), SEPARATION), np.append(0, ends[:-1]), 0
        fixed = (state, self._terms, self._freeze_at, times, values, plausible, samples, places, ends, out)
        while (index := _separate(*fixed, index)) < len(times):
            self._refit(state)
        return out

    def _refit(self, state: State) -> None:
        facts, ranges, count = state.facts, state.loads[:, LEARNED], int(state.facts[COUNT])
        ranges[:, SCALE] = ranges[:, HIGH] - ranges[:, LOW]
        scales = term_scales(self._terms, state.loads, facts[TIME] - facts[START], preset=self._preset)
        solution = solve(state.bank, count, scales, state.priors, self._terms[:, FAMILY], len(ranges))
        filtered = state.bank.states[solution.kind, :, :-1]
        level = filtered[drift.LEVEL] + filtered[drift.SWAY]
        facts[OFFSET] += level @ (solution.coefficients - state.coefficients)
        facts[KIND], state.coefficients[:], state.covariance[:], state.priors[:] = solution
        facts[DUE] = count + min(max(count // 12, 3), 1000)


@piece
def _widen(state: State) -> bool:
    """Stretch each load's range to its value. True if one lay outside."""
    outside = False
    for j in range(len(state.loads)):
        ranges, value = state.loads[j, LEARNED], state.loads[j, CLEANED, 0]
        outside |= not ranges[LOW] <= value <= ranges[HIGH]
        if not state.facts[FROZEN]:
            ranges[LOW], ranges[HIGH] = min(ranges[LOW], value), max(ranges[HIGH], value)
            if ranges[HIGH] - ranges[LOW] > 1.5 * ranges[SCALE]:
                state.facts[DUE] = 0
    return outside


@piece
def _judge(state: State, miss: float, variance: float, clean: bool) -> tuple[bool, bool]:
    """Whether the miss is an ordinary one, and whether the level has stepped. A clean one has sure covariates."""
    facts = state.facts
    if facts[COUNT] < TRUSTING or facts[NOISE] == 0:
        facts[NOISE] += (miss * miss / variance - facts[NOISE]) * clean / min(facts[COUNT] + 1, 4)
        return True, False
    u = miss / np.sqrt(variance * facts[NOISE])
    facts[NOISE] *= 1 + clean * (min(u * u, 9.0) - 1) / min(facts[COUNT] / 2, 100)
    if abs(u) > BLUNDER:
        repeated = facts[MISSES] > 0 and abs(u - facts[LAST_MISS]) < BLUNDER + abs(u) / 10
        facts[MISSES], facts[LAST_MISS] = facts[MISSES] + 1, u
        stepped = repeated or facts[MISSES] >= 3
    else:
        facts[MISSES] = 0
        if clean:
            facts[RISE], facts[FALL] = max(facts[RISE] + u - _SLACK, 0.0), max(facts[FALL] - u - _SLACK, 0.0)
        stepped = max(facts[RISE], facts[FALL]) > _SMALL_STEP
    if stepped:
        facts[MISSES] = facts[RISE] = facts[FALL] = 0
        drift.loosen(state.bank, max(abs(u), 1.0) * np.sqrt(variance))
    return facts[MISSES] == 0, stepped


@piece
def _learn(state: State, miss: float, variance: float, work: Floats) -> None:
    """The step of recursive least squares that keeps β current between refits."""
    row, innovations, spread = work[0], work[1], work[2]
    for i in range(len(state.coefficients)):
        gain = spread[i] / variance
        state.coefficients[i] += gain * miss
        state.facts[OFFSET] += gain * miss * (row[i] - innovations[i])
        for j in range(len(state.coefficients)):
            state.covariance[i, j] -= gain * spread[j]
    state.facts[COUNT] += 1


@piece
def _take(
    state: State, terms: Ints, time: float, value: float, doubted: float, work: Floats, out: Any
) -> None:
    facts, noise = state.facts, max(state.facts[NOISE], 1e-300)
    miss, variance, leverage = miss_of(state, terms, time, -1, work)
    doubted /= noise
    clean = doubted < variance / 4
    if clean and not admits(state, miss, variance, leverage):
        return
    usable, stepped = _judge(state, miss, variance + leverage + doubted, clean)
    if stepped:
        miss, variance, leverage = miss_of(state, terms, time, -1, work)
    elif usable and not clean:
        out["vague"] = True
        return
    whole, learning = variance + leverage, usable and not facts[FROZEN]
    share = variance / whole if learning else 1.0
    if learning:
        _learn(state, miss, whole, work)
    if usable:
        drift.update(state.bank, work[0], work[1], learning)
        # It rises slowly, since a gap or a step makes one prediction poor.
        facts[SCATTER] = min(facts[NOISE] * variance, 1.1 * facts[SCATTER] + facts[NOISE] / 10)
    out["effect"] = effect_of(state, work[0]) - facts[OFFSET]
    if facts[COUNT] >= TRUSTING + 2 * len(state.loads):
        out["corrected"] = value - out["effect"] + (np.sqrt(share) - share) * miss
    out["variance"] = noise * (leverage / (variance * whole) if learning else leverage + doubted)
    filtered = state.bank.states[int(facts[KIND])]
    levels, slopes = filtered[drift.LEVEL], filtered[drift.SLOPE]
    out["level"] = facts[ZERO] + levels[-1] - effect_of(state, levels) + facts[OFFSET]
    out["rate_variance"] = noise * spread_of(state.covariance, slopes, work[2, :-1]) / facts[INTERVAL] ** 2


@piece
def _move_to(state: State, time: float) -> None:
    facts, gap = state.facts, time - state.facts[TIME]
    if facts[COUNT] > 0 and gap > 0:
        usual = facts[INTERVAL] if facts[INTERVAL] > 0 else gap
        facts[INTERVAL] = usual + (min(gap, 10 * usual) - usual) / min(facts[COUNT], 200)
        drift.predict(state.bank, gap / facts[INTERVAL])
    facts[TIME] = time


@piece
def _catch_up(loads: Floats, time: float, samples: Floats, places: Ints, ends: Ints) -> bool:
    """Take in the loads' readings up to `time`. True if every load has had enough to start on."""
    ready = True
    for j in range(len(loads)):
        while places[j] < ends[j] and samples[places[j], 0] <= time:
            remember(loads[j], samples[places[j]])
            places[j] += 1
        ready &= is_ready(loads[j])
    return ready


@kernel
def _separate(
    state: State,
    terms: Ints,
    freeze_at: float,
    times: Floats,
    values: Floats,
    plausible: Bools,
    samples: Floats,
    places: Ints,
    ends: Ints,
    out: Rows,
    start: int,
) -> int:
    """Returns the index of the first reading that needs a refit. Taking that reading up again does no harm."""
    facts, work = state.facts, np.zeros((3, len(terms) + 1))
    for i in range(start, len(times)):
        time, result = times[i], out[i]
        ready = _catch_up(state.loads, time, samples, places, ends)
        if time >= freeze_at and facts[COUNT] >= _LEAST_TO_FREEZE:
            facts[FROZEN] = 1
        if facts[COUNT] == 0:
            facts[ZERO], facts[START] = values[i], time
        _move_to(state, time)
        work[0, -1] = values[i] - facts[ZERO]
        stale = False
        for j in range(len(state.loads)):
            if state.loads[j, FACTS, DISPUTED] and not np.isnan(values[i]):
                settle_dispute(state, terms, j, time, work)
            stale |= is_stale(state.loads[j], time)
        lost, doubted = unknown_effect(state, terms, time) if ready else (0.0, 0.0)
        blind = lost > facts[SCATTER] / 2 or (stale and facts[COUNT] < _LEAST_TO_FREEZE)
        result["corrected"], result["missing"], result["frozen"] = np.nan, stale or blind, facts[FROZEN]
        if blind or not ready or np.isnan(values[i]) or (facts[COUNT] < TRUSTING and not plausible[i]):
            continue
        result["extrapolated"] |= _widen(state)
        if facts[COUNT] >= facts[DUE] and not facts[FROZEN]:
            return i
        _take(state, terms, time, values[i], doubted, work, result)
        if facts[DUE] == 0 and not facts[FROZEN]:
            return i
        for j in range(len(state.loads)):
            note_use(state.loads[j], time, min(facts[COUNT] + 1, 50))
    return len(times)
