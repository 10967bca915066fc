"""The first readings. Nothing is known of the noise yet, and the very first may be a blunder.

So at each of them the bank starts afresh from medians, and runs over all the readings so far.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.statistics import small_median
from stillmark.estimation.tracker import models as m
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.hyperparameters import start_learning
from stillmark.estimation.tracker.state import BANK_ROWS, BASE, HYPOTHESES, KEPT, Record
from stillmark.times import DAY


@piece
def start(channel: Record, work: Record) -> None:
    """Leave the bank as it would be one tick before the first reading."""
    level, slope, noise = _first_guess(channel, work)
    _fill_bank(channel, work, level, slope, noise, p.CLIP**2)


@piece
def start_again(channel: Record, work: Record) -> None:
    """Readings that seemed exact have turned out to be rounded. The steps seen in them were only flickers."""
    count = int(channel.sensor.count)
    equal = min(count - channel.jump.last - channel.sensor.changes, KEPT)
    latest = min(count, 2 * p.LATEST + 1)
    for age in range(latest):
        work.sample[age] = channel.kept.values[(count - age) % KEPT]
    _fill_bank(channel, work, small_median(work.sample, latest), 0.0, 0.0, 2 / max(equal, 2.0))


@piece
def _fill_bank(
    channel: Record, work: Record, level: float, slope: float, noise: float, vagueness: float
) -> None:
    """The level's variance is `vagueness` times that of a reading."""
    bank, tick = channel.bank, channel.sensor.tick
    noise = max(noise, work.floor, (p.PRECISION * level) ** 2)
    r = noise * work.usual_variance
    for i in range(HYPOTHESES):
        for field in range(BANK_ROWS):
            bank.table[field, i] = 0.0
        model = i if i < BASE else m.STILL
        bank.model[i], bank.weight[i] = model, m.PRIOR[i] if i < BASE else 0.0
        # The guess came from successive differences, and a rough model puts part of those down to movement.
        moved = m.SIGNAL_NOISE[model] / 2 + m.X2_NOISE[model] * (1 - math.exp(-m.DECAY[model]))
        bank.noise[i], bank.noise_count[i] = noise / (1 + moved), 2 + min(channel.sensor.count, KEPT) / 2
        bank.signal[i], bank.p00[i] = level, vagueness * r
        # A state with process noise starts with about the variance that it would settle at.
        if model >= m.LINE:
            bank.signal[i], bank.rate[i] = level - slope * tick, slope
            settled = p.FIRST_RATE**2 + m.RATE_NOISE[model] ** (3 / 4)
            bank.p11[i] = r * settled / tick**2 + min(slope**2, r / tick**2)
        if m.ACCELERATES[model]:
            settled = p.FIRST_ACCELERATION**2 if m.ALPHA[model] else m.X2_NOISE[model] ** (5 / 6)
            bank.p22[i] = r * settled / tick**4
    channel.leader = m.LINE if slope else m.STILL
    start_learning(channel.learned)
    channel.departure.age = channel.departure.largest = channel.departure.returns[:] = 0.0


@piece
def _first_guess(channel: Record, work: Record) -> tuple[float, float, float]:
    """The level at the first reading, the slope if there clearly is one, and the noise variance."""
    times, values, variances = channel.kept.times, channel.kept.values, channel.kept.variances
    n, stated = int(channel.sensor.count), channel.sensor.first_sigma**2
    if n == 1:
        return values[1], 0.0, stated

    rising = 0
    for i in range(1, n):
        work.sample[i - 1] = (values[i + 1] - values[i]) * DAY / max(times[i + 1] - times[i], 1.0)
        rising += (values[i + 1] > values[i]) - (values[i + 1] < values[i])
    slope = small_median(work.sample, n - 1) if abs(rising) >= max(p.LATEST, p.ONE_WAY * n) else 0.0

    # Successive differences are blind to steps and trends, but for the few that they spoil.
    pairs, least = n - 1 if n != 3 else 3, math.inf  # of three readings, the outer two are a pair too
    least_change = math.inf
    for i in range(1, pairs + 1):
        j = i % n + 1
        difference = values[j] - values[i] - slope * (times[j] - times[i]) / DAY
        work.sample[i - 1] = difference**2 / (variances[i] + variances[j])
        least = min(least, work.sample[i - 1])
        if values[j] != values[i] and i < n:
            least_change = min(least_change, work.sample[i - 1])
    work.sample[pairs] = 0.0  # to give an even number of pairs their lower median
    limit = p.SPOILT * (least if n <= p.FIRST_ONSET and not slope else small_median(work.sample, pairs | 1))
    if not limit and not slope:
        # Most readings are equal. One blunder makes two changes; more than that, of like size, are noise.
        alike = 0
        for i in range(n - 1):
            alike += 0 < work.sample[i] <= p.LIKE_SIZE * least_change
        limit = p.LIKE_SIZE * least_change if alike > 2 else 0.0
    total = count = 0.0
    for i in range(pairs):
        if work.sample[i] <= limit:
            total, count = total + work.sample[i], count + 1
    noise = max(p.GENEROUS * total / count, stated if n <= p.FIRST_ONSET else 0.0)

    for i in range(min(n, p.LATEST)):
        work.sample[i] = values[i + 1] - slope * (times[i + 1] - times[1]) / DAY
    return small_median(work.sample, min(n, p.LATEST)), slope, noise
