"""Changes of rate and of noise. Each is held against its last settled value, and reported if it stays away."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.models import PRECISION
from stillmark.estimation.tracker.results import NOISE_CHANGED, RATE_CHANGED
from stillmark.estimation.tracker.state import Record
from stillmark.times import DAY

SETTLING = 40
"""Readings before anything counts as settled."""
RATE_SIGMAS = 4.5
RATE_PROOF = 10
NOISE_FACTOR = 1.7
NOISE_PROOF = 50


@piece
def watch_rate(channel: Record, work: Record) -> None:
    """A change must be significant, and a fair part of the rate: a slope that speeds up reports now and then."""
    watch = channel.rate_watch
    change = work.rate - watch.reference
    sigma = math.sqrt(work.rate_sigma**2 + watch.sigma**2)
    if work.number <= SETTLING or (abs(change) < 2 * sigma and work.rate_sigma < watch.sigma):
        watch.reference, watch.sigma = work.rate, work.rate_sigma
    if work.number <= SETTLING or abs(change) < sigma or not watch.onset:
        watch.onset = work.time
    clear = abs(change) > max(RATE_SIGMAS * sigma, 0.25 * max(abs(work.rate), abs(watch.reference)))
    watch.streak = watch.streak + 1 if clear and work.number > SETTLING else 0
    if watch.streak == RATE_PROOF:
        # A bend in the leader's past dates the change better than the moment when the rate began to stray.
        bend = channel.bank.bend_time[int(channel.habits.leader)]
        recent = bend and bend > max(watch.onset - 300 * channel.sensor.tick * DAY, watch.reported)
        onset = bend if recent else watch.onset
        report(work, RATE_CHANGED, onset, watch.reference, work.rate, sigma, 0.0)
        watch.reference, watch.sigma, watch.streak = work.rate, work.rate_sigma, 0
        watch.onset = watch.reported = work.time


@piece
def watch_noise(channel: Record, work: Record) -> None:
    """Stated sigmas are not news, so it is the noise of a usual reading that is watched."""
    watch = channel.noise_watch
    noise = work.noise * math.sqrt(work.usual_variance / work.stated_variance)
    reach = abs(work.estimate) + abs(work.rate) * work.age
    if work.number <= SETTLING:
        watch.reference, watch.reported = noise, work.number
    elif (
        channel.sensor.run > 2 or max(noise, watch.reference) < 30 * PRECISION * reach
    ):  # no noise to speak of
        return
    elif watch.reference / NOISE_FACTOR < noise < watch.reference * NOISE_FACTOR:
        watch.streak = max(watch.streak - 2, 0)
        watch.reference += (noise - watch.reference) / (work.number - watch.reported + SETTLING / 2)
    else:
        if not watch.streak:
            watch.onset = work.time
        watch.streak += 1
        if watch.streak == NOISE_PROOF:
            report(work, NOISE_CHANGED, watch.onset, watch.reference, noise, 0.0, 0.0)
            channel.shifts.scatter *= min(noise / watch.reference, 1.0)  # it grows soon enough by itself
            channel.shifts.count = NOISE_PROOF
            watch.reference, watch.streak, watch.reported = noise, 0, work.number
