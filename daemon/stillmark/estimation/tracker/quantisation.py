"""A logger's last digit. Where it is coarser than the noise, it sets a floor to the noise and biases the mean.

In digits, with true noise s and a = exp(−2π²s²), readings of a signal μ have, to the first harmonic,

    mean      μ − (a/π) sin 2πμ
    variance  s² + 1/12 − a (4s² + 1/π²) cos 2πμ

(Widrow and Kollár 2008). So the variance that the readings show gives s, and s gives the bias to take off.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import Record


@piece
def note_change(channel: Record, work: Record, change: float) -> None:
    """The digit is the smallest change, once that has been seen a few times among readings that repeat."""
    quantisation, sensor = channel.quantisation, channel.sensor
    if abs(change) < 0.75 * quantisation.smallest or not sensor.changes:
        quantisation.smallest, quantisation.sightings = abs(change), 0
    smallest = quantisation.smallest
    if abs(change) < 1.25 * smallest and (sensor.run > 1 or sensor.usual_run > 1):
        quantisation.sightings += 1
    if quantisation.sightings == p.DIGIT_SIGHTINGS and quantisation.digit != smallest:
        work.found_digit = not quantisation.digit and sensor.changes <= p.FEW_CHANGES
        quantisation.digit, quantisation.dither, quantisation.count = smallest, p.DIGIT_VARIANCE, 5
    if smallest < quantisation.digit and sensor.run == 1 and sensor.usual_run < 1.1:
        quantisation.digit = 0.0  # the readings no longer repeat


@piece
def least_noise(quantisation: Record) -> float:
    """A variance. Equal readings must not count as exact. A wild change sets no such floor."""
    arithmetic = max((p.PRECISION * min(quantisation.smallest, 1e6)) ** 2, 1e-120)
    return max(p.DIGIT_VARIANCE * quantisation.digit**2, arithmetic)


@piece
def undo_rounding(channel: Record, work: Record) -> None:
    """Correct the estimate, and widen its sigma by what may be left of the bias."""
    quantisation, leader = channel.quantisation, int(channel.leader)
    digit = quantisation.digit
    if channel.bank.noise[leader] * work.variance > digit * digit:
        return
    mean = (work.estimate - channel.sensor.value) / digit  # counted from a reading, which is a whole digit
    uncertainty, s2 = channel.bank.p00[leader] / digit**2, quantisation.dither
    a = math.exp(-2 * math.pi**2 * (s2 + uncertainty))
    mu = mean
    for _ in range(3):
        mu = mean + a / math.pi * math.sin(2 * math.pi * mu)
    work.estimate += (mu - mean) * digit

    expected = s2 + 1 / 12 - a * (4 * s2 + 1 / math.pi**2) * math.cos(2 * math.pi * mu) - uncertainty
    quantisation.count = min(quantisation.count + work.weight, p.LONG_MEMORY)
    s2 += work.weight * (min(mean * mean, 9.0) - expected) / quantisation.count
    quantisation.dither = max(s2, p.LEAST_DITHER**2)

    # Where nearly every reading repeats the last, the signal may be anywhere within the digit.
    run = max(channel.sensor.usual_run, channel.sensor.run / 4)
    repeats = (run - 1) / (run + 1)
    work.sigma = math.sqrt(work.sigma**2 + (digit * repeats**9) ** 2 / 12)
