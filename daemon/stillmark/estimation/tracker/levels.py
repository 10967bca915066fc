"""A second opinion on steps that needs no model: the median after an onset less the median before it.

Real steps often take two or three readings, and the bank may follow them with a supple model. And real noise
has excursions that no Gaussian model expects. So a shift is held against the scatter of the channel's own.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.models import PRECISION, SIGNAL_DRIVE
from stillmark.estimation.tracker.state import KEPT, Record
from stillmark.times import DAY

WINDOW = 10
WHITE_SCATTER = 0.52
"""Of the shift between two windows of white noise, in its sigmas."""
SCATTER_MEMORY = 350
DRIFT_MEMORY = 100.0
ABRUPT = 0.06
"""By how much of the shift two levels must fit a reading better than a ramp does. A clean step has 0.25."""
STRAYS = 0.16
"""The share of readings that may lie on the wrong side of a step."""
LONGEST_SPAN = 4.0
"""Across a gap of more windows than this, the drift is too uncertain."""


@piece
def median(work: Record, n: int) -> float:
    """Of the first n numbers in `work.sample`. Counting ranks has no branches, and beats sorting here."""
    low, high = math.inf, math.inf
    for i in range(n):
        rank = 0
        for j in range(n):
            rank += work.sample[j] <= work.sample[i]
        low = min(low, work.sample[i] if 2 * rank >= n else math.inf)
        high = min(high, work.sample[i] if 2 * rank > n else math.inf)
    return (low + high) / 2


@piece
def _kept(channel: Record, number: int) -> float:
    """A reading less the cycles, carried to the present along the drift."""
    kept, at = channel.kept, number % KEPT
    return kept.values[at] + channel.shifts.drift * (channel.sensor.time - kept.times[at]) * (1 / DAY)


@piece
def level(channel: Record, work: Record, first: int, end: int) -> float:
    for number in range(first, end):
        work.sample[number - first] = _kept(channel, number)
    return median(work, end - first)


@piece
def _span(channel: Record, first: int, end: int) -> float:
    """In days."""
    return max(channel.kept.times[(end - 1) % KEPT] - channel.kept.times[first % KEPT], 1.0) / DAY


@piece
def learn_scatter(channel: Record, work: Record) -> None:
    """The drift and the scatter are running means of the shift and of its size, with large shifts clipped."""
    shifts, end = channel.shifts, int(work.number) + 1
    first = end - 2 * WINDOW
    white = WHITE_SCATTER * math.sqrt(channel.bank.noise[int(channel.habits.leader)] * work.usual_variance)
    if first < 1:
        # A random walk's means over two windows differ by the variance of ⅔ of a window's steps.
        walk = SIGNAL_DRIVE[int(channel.bank.model[int(channel.habits.leader)])] * WINDOW * 2 / 3
        shifts.scatter = white * math.sqrt(1 + walk / WHITE_SCATTER**2)
        shifts.drift, shifts.count = work.rate, WINDOW
    elif end % 2 and first >= max(channel.jump.last, channel.jump.number) and not channel.sensor.stuck:
        span = _span(channel, first, end) / 2
        if span < LONGEST_SPAN * WINDOW * channel.sensor.tick:
            shift = level(channel, work, end - WINDOW, end) - level(channel, work, first, end - WINDOW)
            limit = 2.5 * max(shifts.scatter, white)
            shift = min(max(shift, -limit), limit)
            shifts.count = min(shifts.count + 1, SCATTER_MEMORY / 2)
            shifts.drift += (
                shift / max(span, WINDOW * channel.sensor.tick) / min(shifts.count, DRIFT_MEMORY / 2)
            )
            shifts.scatter += (
                1.27 * abs(shift) - shifts.scatter
            ) / shifts.count  # E|clipped normal| = σ / 1.27


@piece
def measure(channel: Record, work: Record, onset: int, end: int) -> tuple[float, float]:
    """The shift at an onset, from the readings before `end`; and its sigma, infinite unless it is a step."""
    first = max(onset - WINDOW, int(channel.jump.last), int(work.number) + 1 - KEPT, 1)
    if onset - first < 3 or end - onset < 3:
        return 0.0, math.inf
    before, after = level(channel, work, first, onset), level(channel, work, onset, end)
    shift = after - before
    if (
        abs(shift) <= channel.shifts.scatter * 3
        or _span(channel, first, end) > LONGEST_SPAN * 2 * WINDOW * channel.sensor.tick
    ):
        return shift, math.inf

    # Two levels must fit better than a ramp through them, and the latest readings must not have gone back.
    strays, advantage = 0, 0.0
    for number in range(first, end):
        height = min(max((_kept(channel, number) - before) / shift, -0.5), 1.5)
        ramp = (2 * number + 1 - first - onset) / (end - first)
        miss = abs(height - (number >= onset))
        strays += (height > 0.5) != (number >= onset)
        advantage += abs(height - ramp) - miss
    lasting = (level(channel, work, end - 3, end) - before) / shift
    if strays > STRAYS * (end - first) or advantage < ABRUPT * (end - first) or lasting < 0.5:
        return shift, math.inf

    # The noise may have grown since the scatter was learned.
    for number in range(first, end):
        work.sample[number - first] = abs(_kept(channel, number) - (after if number >= onset else before))
    local = 1.48 * WHITE_SCATTER * median(work, end - first)
    least = max(channel.rounding.digit / 4, PRECISION * abs(before), PRECISION * abs(after))
    short = math.sqrt(WINDOW / 2 * (1 / (onset - first) + 1 / (end - onset)))
    return shift, short * max(channel.shifts.scatter, local, least)


@piece
def edge(channel: Record, onset: int, least: float) -> float:
    """The move from the reading before, if that is the main one nearby and the level has moved too; or 0."""
    c, d = _kept(channel, onset - 1), _kept(channel, onset)
    if abs(d - c) <= least:
        return 0.0
    a, b = _kept(channel, max(onset - 3, 1)), _kept(channel, onset - 2)
    e, f = _kept(channel, onset + 1), _kept(channel, onset + 2)
    main = abs(d - c) >= 0.7 * max(abs(c - b), abs(e - d))
    return d - c if main and abs(_middle(d, e, f) - _middle(a, b, c)) > 1.5 * least else 0.0


@piece
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
