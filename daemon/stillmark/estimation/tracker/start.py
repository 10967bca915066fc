"""The first readings. Nothing is known of the noise yet, and the very first may be a blunder.

So at each of them the bank starts afresh from medians, and runs over all the readings so far.
"""

from stillmark.compiled import piece
from stillmark.estimation.tracker.models import (
    FADE,
    FIRST_CURVE,
    PRIOR,
    RATE_DRIVE,
    SIGNAL_DRIVE,
    STILL,
    THIRD_DRIVE,
)
from stillmark.estimation.tracker.population import USUAL_HAZARD
from stillmark.estimation.tracker.state import LANE_FIELDS, LANES, RESIDENTS, Record
from stillmark.times import DAY

FIRST_RATE = 0.05
"""Sigmas in a tick."""
FIRST_SHARE = 0.01


@piece
def start(channel: Record, work: Record) -> None:
    """Leave the bank as it would be one tick before the first reading."""
    bank, habits, sensor = channel.bank, channel.habits, channel.sensor
    tick = sensor.tick if sensor.count > 1 else 1.0
    level, slope, noise = _first_guess(channel, work)
    noise = max(noise, work.floor)
    r = noise * work.usual_variance
    for i in range(LANES):
        for field in range(LANE_FIELDS):
            bank.table[field, i] = 0.0
        model = i if i < RESIDENTS else STILL
        bank.model[i], bank.weight[i] = model, PRIOR[i] if i < RESIDENTS else 0.0
        bank.signal_drive[i], bank.rate_drive[i] = SIGNAL_DRIVE[model], RATE_DRIVE[model]
        bank.third_drive[i], bank.fade[i] = THIRD_DRIVE[model], FADE[model]
        bank.noise[i], bank.noise_count[i] = noise, 2 + sensor.count / 2
        bank.signal[i], bank.p00[i] = level, 9 * r
        if model != STILL:
            bank.signal[i], bank.rate[i] = level - slope * tick, slope
            bank.p11[i] = r * (FIRST_RATE**2 + RATE_DRIVE[model] ** 0.75) / tick**2 + min(
                slope**2, r / tick**2
            )
        if model >= FIRST_CURVE:
            bank.p22[i] = 3 * r * THIRD_DRIVE[model] ** (5 / 6) / tick**4
        elif FADE[model]:
            bank.p22[i] = bank.p02[i] = r * THIRD_DRIVE[model]
            bank.p00[i] += bank.p22[i]
    habits.leader, habits.fallback_age, habits.recent_misses = STILL if not slope else STILL + 1, 0, 0
    habits.blunder_share, habits.blunder_width, habits.step_hazard = FIRST_SHARE, 8.0, USUAL_HAZARD


@piece
def _first_guess(channel: Record, work: Record) -> tuple[float, float, float]:
    """The level at the first reading, the slope if there clearly is one, and the noise variance."""
    times, values, variances = channel.first_times, channel.first_values, channel.first_variances
    n = int(channel.sensor.count)
    if n == 1:
        return values[0], 0.0, channel.sensor.first_sigma**2

    rising = 0
    for i in range(n - 1):
        work.sorted[i] = (values[i + 1] - values[i]) * DAY / max(times[i + 1] - times[i], 1.0)
        rising += (work.sorted[i] > 0) - (work.sorted[i] < 0)
    slope = _median(work, n - 1) if abs(rising) >= max(3, 0.6 * n) else 0.0

    # Successive differences are blind to steps and trends, but for the few that they spoil.
    for i in range(n - 1):
        difference = values[i + 1] - values[i] - slope * (times[i + 1] - times[i]) / DAY
        work.sorted[i] = difference**2 / (variances[i] + variances[i + 1])
    _median(work, n - 1)
    limit = 40 * work.sorted[(n - 2) // 2 if n > 4 else 0]
    total = count = 0.0
    for i in range(n - 1):
        if work.sorted[i] <= limit:
            total, count = total + work.sorted[i], count + 1
    noise = total / count
    if channel.sensor.first_sigma and n < 5:
        noise = max(noise, channel.sensor.first_sigma**2)

    first = min(n, 3)
    for i in range(first):
        work.sorted[i] = values[i] - slope * (times[i] - times[0]) / DAY
    return _median(work, first), slope, noise


@piece
def _median(work: Record, n: int) -> float:
    """Of the first n numbers of `work.sorted`, which it sorts."""
    numbers = work.sorted
    for end in range(1, n):
        i = end
        while i and numbers[i] < numbers[i - 1]:
            numbers[i], numbers[i - 1] = numbers[i - 1], numbers[i]
            i -= 1
    return (numbers[(n - 1) // 2] + numbers[n // 2]) / 2
