"""Changes of rate and of noise. Each is held against its last settled value."""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.events import report
from stillmark.estimation.tracker.results import NOISE_CHANGED, RATE_CHANGED
from stillmark.estimation.tracker.state import Record
from stillmark.times import DAY


@piece
def watch_rate(channel: Record, work: Record) -> None:
    """A change must be significant, and a fair part of the rate: a slope that speeds up reports now and then."""
    watch, rate = channel.rate_watch, work.rate
    change, sigma = rate - watch.reference, math.hypot(work.rate_sigma, watch.sigma)
    if work.number <= p.SETTLING or (abs(change) < 2 * sigma and work.rate_sigma < watch.sigma):
        watch.reference, watch.sigma = rate, work.rate_sigma
    if work.number <= p.SETTLING or abs(change) < sigma or not watch.onset:
        watch.onset = work.time
    # The evidence adds up, as in a CUSUM. A large change that is also proven needs two readings.
    watch.streak = max(watch.streak + (1 if abs(change) > p.RATE_SIGMAS * sigma else -1), 0)
    proven = (work.proven_rate - watch.reference) * math.copysign(1.0, change)
    speed = max(abs(rate), abs(watch.reference))
    urgent = p.FAR_OUT * work.noise / (p.RATE_PROOF * channel.sensor.tick)  # too fast to wait for
    if min(abs(change), proven) > p.PROVEN_RATE_SHARE * speed and abs(change) > max(2 * sigma, urgent):
        watch.streak += p.RATE_PROOF / 2 + 1
    may_be_a_step = channel.jump.number and work.age < channel.trends.outage_until
    if abs(change) <= p.RATE_SHARE * speed or work.number <= p.SETTLING or may_be_a_step:
        watch.streak = 0
    if watch.streak >= p.RATE_PROOF:
        # A bend in the leader's past dates the change better than the moment when the rate began to stray.
        bend = channel.bank.bend_time[int(channel.leader)]
        recent = bend != 0 and bend > max(watch.onset - p.MEMORY * channel.sensor.tick * DAY, watch.reported)
        report(work, RATE_CHANGED, bend if recent else watch.onset, watch.reference, rate, sigma, 0.0)
        watch.reference, watch.sigma, watch.streak = rate, max(work.rate_sigma, p.RATE_SHARE * abs(change)), 0
        watch.onset = watch.reported = work.time + 1


@piece
def watch_noise(channel: Record, work: Record) -> None:
    """Stated sigmas are not news, so it is the noise of a usual reading that is watched.

    Noise that depends on the hour or on the wind is no news either: a change must pass the usual ones.
    """
    watch = channel.noise_watch
    noise = work.noise * math.sqrt(work.usual_variance / work.stated_variance)
    reach = abs(work.estimate) + abs(work.rate) * work.age
    if work.number <= p.SETTLING:
        watch.reference, watch.reported = noise, work.number
        return
    if channel.sensor.run > 2 or max(noise, watch.reference) < 30 * p.PRECISION * reach:  # none to speak of
        return
    change = math.log(noise / watch.reference)
    bar = max(math.log(p.NOISE_FACTOR), p.CLIP * watch.sigma)
    count = min(work.number + 2 * p.SHORT_MEMORY, 3 * p.LONG_MEMORY)
    watch.sigma = math.sqrt(watch.sigma**2 + (min(abs(change), 2 * bar) ** 2 - watch.sigma**2) / count)
    if abs(change) < bar:
        watch.streak = max(watch.streak - 2, 0)
        memory = min(work.number - watch.reported + p.SETTLING / 2, p.LONG_MEMORY)
        watch.reference *= math.exp(change / memory)
    else:
        if not watch.streak:
            watch.onset = work.time
        watch.streak += 1
        if watch.streak == p.NOISE_PROOF:
            report(work, NOISE_CHANGED, watch.onset, watch.reference, noise, 0.0, 0.0)
            channel.shifts.scatter *= min(noise / watch.reference, 1.0)  # it grows soon enough by itself
            channel.shifts.count = p.NOISE_PROOF
            watch.reference, watch.streak, watch.reported = noise, 0, work.number
