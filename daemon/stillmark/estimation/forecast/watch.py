"""What the fits decide: that the ground accelerates, when it may fail, and that it has slowed again."""

import numpy as np

from stillmark.arrays import Ints, Record
from stillmark.compiled import allocating, piece
from stillmark.estimation.forecast import constants as c
from stillmark.estimation.forecast import models
from stillmark.estimation.forecast.history import SPAN, speeds, thin
from stillmark.estimation.forecast.likelihood import open_window
from stillmark.estimation.forecast.trigger import FINEST, NOVEL, SCALES, TRIGGER, look

CALM, ACCELERATING, FAILING = range(3)
_Z95 = 1.96
_ONE, _CHANGES = np.int64(1), np.int64(c.CHANGES)

WATCH = np.dtype(
    [
        *((name, "i8") for name in ("phase", "readings", "time")),
        ("due", "f8"),  # the next fit, or 0
        *((name, "f8") for name in ("onset", "speed_up", "speed")),  # as the acceleration was first found
        *((name, "f8") for name in ("peak", "peak_time")),  # the greatest speed since
        *((name, "f8") for name in ("said_at", "failure", "earliest", "latest")),
        ("trigger", TRIGGER),
    ]
)
"""Times are microseconds."""


@piece
def watch(state: Record, history: Record, window: Record, now: int, noise: float) -> bool:
    """Call it after each reading has joined the history. True if the phase or the forecast has changed."""
    state.readings += 1
    noise = noise * min(state.readings / c.SETTLED, 1.0) if noise > 0 else 0.0
    before, state.time = state.time, now
    if not (look(state.trigger, history, before, now, noise) or 0 < state.due <= now):
        return False
    phase, said_at, state.due = state.phase, state.said_at, 0.0
    thin(history, SPAN)
    if phase != CALM and _has_slowed(state, history, noise):
        state.phase, state.peak = CALM, 0.0
        return True
    if phase != FAILING:
        _detect(state, history, window, noise)
    if state.phase == FAILING:
        _forecast(state, history, window, noise, phase != FAILING)
    if state.phase != CALM:
        _fit_within(state, now - state.onset)
    return bool(state.phase != phase or state.said_at != said_at)


@piece
def _fit_within(state: Record, left: float) -> None:
    due = state.time + c.REFIT * left
    state.due = min(state.due, due) if state.due else due


@piece
def _firing(state: Record, shortest: float, longest: float) -> float:
    """The most that a scale with a span in this range has found."""
    most = 0.0
    for k in range(SCALES):
        if shortest < 2.0 ** (FINEST + k) < longest:
            most = max(most, state.trigger.fired[k])
    return most


@piece
def _has_slowed(state: Record, history: Record, noise: float) -> bool:
    """Or has got no faster for as long as it had accelerated."""
    now = float(state.time)
    speed, _, _, sigma = speeds(history, max((now - state.onset) / 8, now - history.time[history.used - 4]))
    speed, margin = speed * np.sign(state.speed), sigma * noise
    if speed - margin > c.FASTER * state.peak:
        state.peak, state.peak_time = speed - margin, now
    if _firing(state, (now - state.onset) / 2, now - state.onset):
        return False  # At most a lurch has ended, within a longer acceleration.
    return bool(
        speed + margin < c.SLOWED * state.peak or now - state.peak_time > state.peak_time - state.onset
    )


@piece
def _windows(state: Record, history: Record) -> Ints:
    """The number of increments in each window that is worth a fit. Their lengths go up by factors of √2.

    They are those of the scales that have fired, and those near to the age of a known acceleration.
    """
    age = state.time - state.onset if state.phase != CALM else 0.0
    sizes, count, size = np.empty(2 * SCALES, np.int64), 0, c.FEWEST
    for half in range(2 * SCALES if history.used > size else 0):
        length = 2.0 ** (FINEST + 2.5 + half / 2)
        if state.trigger.fired[half // 2] or age / 4 < length < age * np.sqrt(2):
            while size + 1 < history.used and state.time - history.time[history.used - size - 2] <= length:
                size += 1
            if not count or size > sizes[count - 1]:
                sizes[count], count = size, count + 1
    return sizes[:count]


@piece
def _speed_up(window: Record, law: models.Law) -> float:
    """By the inverse-velocity line, if that clearly beats steady movement."""
    return 1 + np.exp(-law.log_left) if law.score > models.steady(window) + c.OVER_STEADY else 1.0


@allocating
def _detect(state: Record, history: Record, window: Record, noise: float) -> None:
    """Go on to the furthest phase that a window shows. The onset is that of the window that shows it best."""
    phase, most = state.phase, -np.inf
    has_grown = phase != CALM and state.peak > c.GROWN * abs(state.speed)
    for size in _windows(state, history):
        open_window(window, history, size, noise)
        line = models.fit_law(window, 1.0)
        speed_up = _speed_up(window, line)
        if speed_up < c.SPEED_UP or window.widest > c.WIDEST_GAP or line.score < models.changes(window, _ONE):
            continue
        _fit_within(state, window.length * np.exp(line.log_left))
        is_novel = phase != CALM or _firing(state, window.length / 10, window.length / 4) == NOVEL
        evidence, fails = _evidence(history, window, line.score, is_novel)
        fails &= speed_up > c.FORECAST_SPEED_UP
        if fails and evidence < c.BEYOND_DOUBT:
            fails = is_novel and size > c.FEW and evidence > (0 if has_grown else c.OVER_CHANGES)
        found = FAILING if fails else ACCELERATING if is_novel and evidence > c.OVER_CHANGES else CALM
        if found > state.phase or (found == state.phase > phase and evidence > most):
            state.phase, most, state.onset = found, evidence, state.time - window.length
            state.peak = 0.0  # Its span goes by the onset.
            if phase == CALM:
                state.speed, _, _, _ = speeds(history, window.length / 16)
                state.speed_up, state.peak_time = speed_up, state.time


@piece
def _evidence(history: Record, window: Record, score: float, is_novel: bool) -> tuple[float, bool]:
    """That of a smooth acceleration against steps and changes of rate; and whether it has the shape of a failure."""
    for exponent in c.OTHER_EXPONENTS:
        score = max(score, models.fit_law(window, exponent).score)
    parabola = models.parabola(window)
    over_cycle = c.OVER_CYCLE_AFTER_CREEP if is_novel and _follows_creep(history, window) else c.OVER_CYCLE
    fails = score > parabola + c.OVER_PARABOLA and score > models.cycle(window) + over_cycle
    return max(score, parabola) - models.changes(window, _CHANGES), fails


@piece
def _follows_creep(history: Record, window: Record) -> bool:
    """Slow movement the same way, for half the window's length before it. A cycle would have been fast then."""
    start = earlier = history.used - 1 - window.size
    while earlier and history.time[start] - history.time[earlier] < 0.6 * window.length:
        earlier -= 1
    elapsed = history.time[start] - history.time[earlier]
    speed, _, _, _ = speeds(history, window.length / 16)
    share = (history.value[start] - history.value[earlier]) / (elapsed * speed)
    return bool(elapsed > window.length / 2 and 0 < share < c.CREEP)


@allocating
def _forecast(state: Record, history: Record, window: Record, noise: float, first: bool) -> None:
    """The date is that of the inverse-velocity lines of the recent windows, weighed by their precision.

    `earliest` goes by the most recent line alone, and by the exponent that the longest window shows.
    """
    sizes, weights, mean, recent = _windows(state, history), 0.0, 0.0, 0.0
    for size in sizes:
        open_window(window, history, size, noise)
        line = models.fit_law(window, 1.0)
        speed_up, log_left = _speed_up(window, line), line.log_left + np.log(window.length)
        if speed_up > c.SPEED_UP or (not weights and size == sizes[-1]):
            recent = recent if weights else log_left
            weights += 1 / line.variance
            mean += (log_left - mean) / (line.variance * weights)
        if speed_up > c.LONG:
            break
    if not weights:
        return
    mass = log_exponent = 0.0
    best = line.score + c.OVER_LINE
    for exponent, prior in c.EXPONENTS:
        law = line if exponent == 1 else models.fit_law(window, exponent)
        weight = prior * np.exp(min(law.score - line.score, 500.0))
        mass, log_exponent = mass + weight, log_exponent + weight * np.log(exponent)
        if exponent < 1 and law.score > best:
            best, mean = law.score, law.log_left + np.log(window.length)
    exponent = np.exp(log_exponent / mass)
    mean += c.FLATTENING * max(np.log(exponent), 0.0)
    now, left, reach = float(state.time), np.exp(mean), _Z95 * np.sqrt(c.LAW_ERROR**2 + 1 / weights)
    if first or now + left < (now + state.failure) / 2 or now >= _next_update(state):
        state.said_at, state.failure, state.latest = now, now + left, now + left * np.exp(reach)
        grown = np.log(state.speed_up * max(state.peak / abs(state.speed), 1.0)) / np.log(c.PROVEN)
        soonest = exponent * np.exp(recent - reach) * np.sqrt(min(grown, 1.0))
        state.earliest = now + min(soonest, left / 2)
    _fit_within(state, (_next_update(state) - now) / c.REFIT)


@piece
def _next_update(state: Record) -> float:
    return float(
        state.said_at + min(c.UPDATE * (state.failure - state.said_at), (state.earliest - state.said_at) / 2)
    )
