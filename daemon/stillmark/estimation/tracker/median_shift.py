"""The median shift test, which needs no model: the median after an onset less the median before it.

Real steps often take two or three readings, and the bank may follow them with a supple model. And real noise
has excursions that no Gaussian model expects. So a shift is held against the scatter of the channel's own.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.statistics import MAD_TO_SIGMA, small_median
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.models import SIGNAL_NOISE
from stillmark.estimation.tracker.state import KEPT, Record
from stillmark.times import DAY


@piece
def _kept(channel: Record, number: int) -> float:
    """A reading less the cycles, carried to the present along the drift."""
    kept, at = channel.kept, number % KEPT
    return kept.values[at] + channel.shifts.drift * (channel.sensor.time - kept.times[at]) * (1 / DAY)


@piece
def level(channel: Record, work: Record, first: int, end: int) -> float:
    for number in range(first, end):
        work.sample[number - first] = _kept(channel, number)
    return small_median(work.sample, end - first)


@piece
def _span(channel: Record, first: int, end: int) -> float:
    """In days."""
    return max(channel.kept.times[(end - 1) % KEPT] - channel.kept.times[first % KEPT], 1.0) / DAY


@piece
def learn_scatter(channel: Record, work: Record) -> None:
    """The drift and the scatter are running means of the shift and of its size, with large shifts clipped."""
    shifts, end = channel.shifts, int(work.number) + 1
    first = end - 2 * p.SHIFT_WINDOW
    white = p.WHITE_SCATTER * math.sqrt(channel.bank.noise[int(channel.leader)] * work.usual_variance)
    if first < 1:
        # A random walk's means over two windows differ by the variance of ⅔ of a window's steps.
        walk = SIGNAL_NOISE[int(channel.bank.model[int(channel.leader)])] * p.SHIFT_WINDOW * 2 / 3
        shifts.scatter = white * math.sqrt(1 + walk / p.WHITE_SCATTER**2)
        shifts.drift, shifts.count = work.rate, p.SHIFT_WINDOW
    elif end % 2 and first >= max(channel.jump.last, channel.jump.number) and not channel.sensor.stuck:
        span, usual_span = _span(channel, first, end) / 2, p.SHIFT_WINDOW * channel.sensor.tick
        if span < p.LONGEST_SPAN * usual_span:
            middle = end - p.SHIFT_WINDOW
            shift = level(channel, work, middle, end) - level(channel, work, first, middle)
            # The peak is a high expectile of the shift's size (Newey and Powell 1987).
            excess = min(abs(shift), p.CLIP * max(shifts.peak, shifts.scatter, white)) - shifts.peak
            shifts.peak += max(excess, 0.0) * (2 / p.SHIFT_WINDOW) - shifts.peak * (2 / p.LONG_MEMORY)
            limit = p.SHIFT_CLIP * max(shifts.scatter, white)
            shift = min(max(shift, -limit), limit)
            shifts.count = min(shifts.count + 1, p.MEMORY / 2)
            shifts.drift += shift / max(span, usual_span) / min(shifts.count, p.SHORT_MEMORY / 2)
            shifts.scatter += (p.CLIPPED_TO_SIGMA * abs(shift) - shifts.scatter) / shifts.count


@piece
def measure(channel: Record, work: Record, onset: int, end: int) -> tuple[float, float]:
    """The shift at an onset, from the readings before `end`; and its sigma, infinite unless it is a step."""
    first = max(onset - p.SHIFT_WINDOW, int(channel.jump.last), int(work.number) + 1 - KEPT, 1)
    if min(onset - first, end - onset) < p.LATEST:
        return 0.0, math.inf
    before, after = level(channel, work, first, onset), level(channel, work, onset, end)
    shift, longest = after - before, p.LONGEST_SPAN * 2 * p.SHIFT_WINDOW * channel.sensor.tick
    if abs(shift) <= p.CLIP * channel.shifts.scatter or _span(channel, first, end) > longest:
        return shift, math.inf

    # Two levels must fit better than a ramp through them, and the latest readings must not have gone back.
    strays, advantage = 0, 0.0
    for number in range(first, end):
        height = min(max((_kept(channel, number) - before) / shift, -0.5), 1.5)
        ramp = (2 * number + 1 - first - onset) / (end - first)
        residual = abs(height - (number >= onset))
        strays += (height > 0.5) != (number >= onset)
        advantage += abs(height - ramp) - residual
    lasting = (level(channel, work, end - p.LATEST, end) - before) / shift
    if strays > p.STRAYS * (end - first) or advantage < p.ABRUPT * (end - first) or lasting < 0.5:
        return shift, math.inf

    # The noise may have grown since the scatter was learned.
    for number in range(first, end):
        work.sample[number - first] = abs(_kept(channel, number) - (after if number >= onset else before))
    local = MAD_TO_SIGMA * p.WHITE_SCATTER * small_median(work.sample, end - first)
    least = max(channel.quantisation.digit / 4, p.PRECISION * abs(before), p.PRECISION * abs(after))
    short = math.sqrt(p.SHIFT_WINDOW / 2 * (1 / (onset - first) + 1 / (end - onset)))
    return shift, short * max(channel.shifts.scatter, local, least)


@piece
def edge(channel: Record, work: Record, onset: int, least: float) -> float:
    """The move from the reading before, if that is the main one nearby and the level has moved too; or 0."""
    c, d = _kept(channel, onset - 1), _kept(channel, onset)
    if abs(d - c) <= least:
        return 0.0
    b, e = _kept(channel, onset - 2), _kept(channel, onset + 1)
    main = abs(d - c) >= p.MAIN_MOVE * max(abs(c - b), abs(e - d))
    before = level(channel, work, max(onset - p.LATEST, 1), onset)
    moved = abs(level(channel, work, onset, onset + p.LATEST) - before) > p.LEVEL_MOVE * least
    return d - c if main and moved else 0.0
