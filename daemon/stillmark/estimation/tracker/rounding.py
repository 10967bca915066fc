"""A logger's last digit. Where it is coarser than the noise, it sets a floor to the noise and biases the mean.

In digits, with true noise s and a = exp(−2π²s²), readings of a signal μ have, to the first harmonic,

    mean      μ − (a/π) sin 2πμ
    variance  s² + 1/12 − a (4s² + 1/π²) cos 2πμ

So the variance that the readings show gives s, and s gives the bias to take off.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.state import LANES, Record

FLICKERS_NEEDED = 2
FLICKER_VARIANCE = 0.2
"""In digits². A reading one digit off must not look like a blunder."""
LEAST_DITHER = 0.27
"""The formulas above hold down to about this s."""


@piece
def note_change(channel: Record, work: Record, change: float) -> None:
    """The digit is the smallest change. It counts once readings have flickered: off by one digit, and back."""
    rounding, sensor = channel.rounding, channel.sensor
    if abs(change) < 0.75 * rounding.smallest_change or not sensor.changes:
        rounding.smallest_change, rounding.flickers, rounding.digit = abs(change), 0, 0.0
    digit = rounding.smallest_change
    if sensor.run <= 4 and abs(change) < 1.25 * digit and abs(change + rounding.last_change) < 1e-3 * digit:
        rounding.flickers += 1
        if rounding.flickers >= FLICKERS_NEEDED and not rounding.digit:
            rounding.digit, rounding.dither, rounding.count = digit, 0.16, 5
            work.found_digit = 1
            for i in range(LANES):  # they took the equal readings so far for exact
                channel.bank.p00[i] += FLICKER_VARIANCE * digit * digit / sensor.count
    rounding.last_change = change


@piece
def undo_rounding(channel: Record, work: Record) -> None:
    """Correct the estimate, and widen its sigma by what may be left of the bias."""
    rounding, leader = channel.rounding, int(channel.habits.leader)
    digit = rounding.digit
    if channel.bank.noise[leader] * work.variance > digit * digit:
        return
    mean = (work.estimate - channel.sensor.value) / digit  # counted from a reading, which is a whole digit
    uncertainty = channel.bank.p00[leader] / digit**2
    a = math.exp(-2 * math.pi**2 * (rounding.dither + uncertainty))
    mu = mean
    for _ in range(3):
        mu = mean + a / math.pi * math.sin(2 * math.pi * mu)
    work.estimate += (mu - mean) * digit

    s2 = rounding.dither
    expected = s2 + 1 / 12 - a * (4 * s2 + 1 / math.pi**2) * math.cos(2 * math.pi * mu) - uncertainty
    rounding.count = min(rounding.count + work.weight, 1000)
    rounding.dither = max(
        s2 + work.weight * (min(mean * mean, 9.0) - expected) / rounding.count, LEAST_DITHER**2
    )

    # Where nearly every reading repeats the last, the signal may be anywhere within the digit.
    run = max(channel.sensor.usual_run, channel.sensor.run / 4)
    repeats = (run - 1) / (run + 1)
    work.sigma = math.sqrt(work.sigma**2 + (digit * repeats**9) ** 2 / 12)
