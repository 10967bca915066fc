"""Straight lines through the cleaned readings at many time scales, each held against its own past scatter.

The bank's sigmas are only as good as its models, and real noise fits none. These lines need no model. Each is a
least-squares fit in a window of exponential weights. Its scatter is the running mean square of its slope less
that of a window four times as long, much as in the Allan variance, so steady movement adds nothing to it.
"""

import math

import numpy as np

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import SUMS_ROWS, WINDOWS, Record

_TINY = 1e-40
_SIGMAS = np.sqrt(2 * np.log(p.READINGS_PER_FALSE_RATE / p.WINDOW_MEMORIES))


@piece
def longer(k: int) -> int:
    """The window that window k is compared with."""
    return min(k + p.WINDOW_STRIDE, WINDOWS - 1)


@piece
def traced_rate(trends: Record, k: int) -> float:
    """The bank's rate, averaged as window k averages."""
    return float(trends.sums.t_path[k] / trends.sums.tt[k])


@piece
def _copy(source: Record, target: Record) -> None:
    for row in range(SUMS_ROWS):
        for k in range(WINDOWS):
            target.table[row, k] = source.table[row, k]


@piece
def save_trends(trends: Record, position: float) -> None:
    _copy(trends.sums, trends.saved)
    trends.saved_position, trends.saved_path = position, trends.path


@piece
def take_out_jump(trends: Record, position: float) -> None:
    """Go back to before the jump, and carry on from this position as if no time had passed."""
    _copy(trends.saved, trends.sums)
    trends.path, trends.jumped = trends.saved_path, 0
    for k in range(WINDOWS):
        trends.sums.position[k] += position - trends.saved_position


@piece
def extend_trends(trends: Record, work: Record, now: float, position: float) -> None:
    """A reading's weight is that of its stated sigma."""
    sums, days, weight = trends.sums, now - trends.time, work.usual_variance / work.stated_variance
    if work.number <= p.FIRST_ONSET:  # the readings so far may hide a blunder
        sums.table[:], trends.path = 0.0, 0.0
    else:
        trends.path += work.rate * days
    if days > p.LONGEST_GAP * work.days / work.ticks:
        trends.outage_until = max(trends.outage_until, now + days)
    trends.time, path = now, trends.path
    for k in range(WINDOWS):  # West's (1979) update of weighted means and sums of products
        keep = 1 - 1 / (p.WINDOW_MEMORIES[k] + 1)
        count = keep * sums.count[k] + weight
        new = weight / count
        t, x, y = sums.lag[k] + days, position - sums.position[k], path - sums.path[k]
        lag = t * keep * sums.count[k] / count
        sums.count[k], sums.lag[k] = count, lag
        sums.position[k] += new * x
        sums.path[k] += new * y
        sums.tt[k] = keep * sums.tt[k] + weight * lag * t + _TINY
        sums.tp[k] = keep * sums.tp[k] + weight * lag * x
        sums.t_path[k] = keep * sums.t_path[k] + weight * lag * y


@piece
def measure_trends(channel: Record, work: Record, learn: bool) -> int:
    """Each slope, its standard error, and the bar that it must pass. Returns how many windows are old enough.

    The scatter is of slope · √Σt², which for white noise is a quarter of its variance however readings are spaced.
    """
    trends, sums, leader = channel.trends, channel.trends.sums, int(channel.leader)
    white, step = channel.bank.noise[leader] * work.usual_variance / 4, work.innovation_variance[leader]
    frequent = 2 * math.log(max(p.DAYS_PER_FALSE_RATE / channel.sensor.tick / p.READINGS_PER_FALSE_RATE, 1.0))
    usable = 0
    for k in range(WINDOWS):
        work.slope[k] = sums.tp[k] / sums.tt[k]
    # The main loop vectorises only if it reads no other window, and no single field.
    for k in range(WINDOWS):
        work.change[k] = work.slope[k] - work.slope[longer(k)]
    age, digit = work.number - p.FIRST_ONSET, channel.quantisation.digit
    oscillation, usual_oscillation = channel.day.oscillation, channel.day.usual_oscillation
    widest = p.WIDEST_WANDER * math.sqrt(4 * white) + p.OSCILLATION_MARGIN * oscillation
    for k in range(WINDOWS):
        memory, tt, lag = p.WINDOW_MEMORIES[k], sums.tt[k], sums.lag[k] + _TINY
        # About the number of windows that the scatter rests on.
        seen = age / memory - 2
        # A surge leaves a large scatter. But no noise has more than a random walk of the present innovations.
        scatter = max(min(trends.scatter[k], step * (1 + memory * memory)), white)
        change = work.change[k]
        few = 1 + p.FEW_WINDOWS / max(seen, 1e-9)
        # Noise bends a trend both ways, and an acceleration only one: the other way's scatter is the noise's.
        against = 2 * (trends.scatter[k] - trends.rising[k] if change > 0 else trends.rising[k])
        curving = math.sqrt(max(min(against, scatter), white) / tt) * few * few
        square = min(change * change * tt, p.CLIP**2 * scatter)
        count = min(max(seen * memory, 1.0), max(p.LONG_MEMORY, p.SHORT_MEMORY * memory))
        share = 1 / count if learn or seen < 1 else 0.0
        trends.scatter[k] += share * (square - trends.scatter[k])
        trends.rising[k] += share * (square * (change > 0) - trends.rising[k])
        work.error[k] = error = math.sqrt(scatter / tt) * few
        # The most that a daily oscillation can add: as a step if the window is short, and as a sine if it is long.
        sunshine = p.OSCILLATION_MARGIN / lag * min(1 / math.e, 1 / (4 * math.pi * lag))
        # Past movement is in the scatter too. But no noise moves a window by more than `widest`, however usual.
        work.far[k] = far = widest * few / (2 * lag)
        work.reach[k] = p.AGREEMENT * max(min(_SIGMAS[k] * error, far), sunshine * usual_oscillation)
        # One tick of a coarse last digit is a step too.
        least = max(sunshine * oscillation, digit / (2 * lag))
        sigmas = math.sqrt(_SIGMAS[k] ** 2 + frequent)
        work.bar[k] = max(sigmas * error, least)
        work.curve_bar[k] = max(sigmas * curving, least)
        usable += seen > 3
    return usable


@piece
def count_current(work: Record, usable: int) -> int:
    """How many trends agree with every shorter one (Lepski 1991). Longer ones describe the past."""
    low, high, count = -math.inf, math.inf, 0
    while count < usable and low <= work.slope[count] <= high:
        reach = work.reach[count]
        low, high = max(low, work.slope[count] - reach), min(high, work.slope[count] + reach)
        count += 1
    return count
