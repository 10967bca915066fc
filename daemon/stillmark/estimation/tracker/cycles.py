"""Daily, annual and configured cycles. They are taken off the readings before the lanes see them.

A harmonic is Re(θ·u), with the phasor u = exp(iωt). What is wrong with θ shows in the leader's innovations,
scaled and shifted by the filter's response H at ω. So θ is learned by recursive least squares of the
innovations on H·u. They are white whatever the colour of the noise, so wander does not pass for a cycle.
"""

import math

from stillmark.arrays import Rows
from stillmark.compiled import piece
from stillmark.estimation.tracker.kalman import transition
from stillmark.estimation.tracker.models import FADE
from stillmark.estimation.tracker.state import KEPT, LANES, Record
from stillmark.estimation.tracker.swings import fit_swing, forget_swing, note_swing, squared
from stillmark.times import DAY

REVIEW_EVERY = 8
EVIDENCE = 20.0
"""The χ², of two degrees of freedom, at which half of a harmonic is applied."""
OVERTONE_EVIDENCE = 14.0
"""Likewise once the harmonic below it is applied, and for a swing to count."""
CYCLE_MEMORY = 100.0
RECENT_CYCLES = 1.5
CHANGE_EVIDENCE = 9.0
"""Likewise for the last cycles to differ from those before."""
FIRST_TURN = 0.1
"""Turns. Until the phasor has moved this far, any amplitude fits, and a wild one would be remembered."""
LEAST_NEWS = 0.1
"""In readings. Likewise, a filter that hardly lets a harmonic through must not make its amplitude wild."""
RESOLVED = 0.8
"""Turns. A cycle must be seen for this long, and two cycles must drift this far apart."""


@piece
def sum_cycles(harmonics: Rows, options: Record, days: float) -> float:
    """Turn the phasors to this many days after the first reading."""
    total, fundamental = 0.0, 0j
    for k in range(len(harmonics)):
        if k == 0 or options.periods[k] != options.periods[k - 1]:
            turns = days / options.periods[k]
            angle = 2 * math.pi * (turns - math.floor(turns))
            fundamental = complex(math.cos(angle), math.sin(angle))
        harmonic = harmonics[k]
        harmonic.phasor = fundamental
        for _ in range(int(options.orders[k]) - 1):
            harmonic.phasor *= fundamental
        total += (harmonic.applied * harmonic.phasor).real
    return total


@piece
def learn_cycles(channel: Record, harmonics: Rows, options: Record, work: Record) -> None:
    """Also widens the estimate's sigma by the amplitudes' own."""
    bank, leader, began = channel.bank, int(channel.habits.leader), channel.sensor.first_time
    trust = work.trust[leader] * work.credence
    precision = trust / work.spread[leader]
    stepped = bank.size[leader] ** 2 > 25 * bank.size_variance[leader]
    days, step_days = work.age, (bank.step_time[leader] - began) / DAY if stepped else 0.0
    variance, least = work.sigma**2, LEAST_NEWS * precision
    for k in range(len(harmonics)):
        harmonic = harmonics[k]
        regressor = harmonic.response * harmonic.phasor
        news = precision * squared(regressor) / 2
        if news > 0:
            frequency = options.orders[k] / options.periods[k]
            if days * frequency > FIRST_TURN:
                miss = work.innovation[leader] - ((harmonic.amplitude - harmonic.applied) * regressor).real
                score = precision * miss * regressor.conjugate()
                harmonic.information += news
                harmonic.amplitude += score * (1 / max(harmonic.information, max(4 * news, least)))
                harmonic.recent += score
                harmonic.recent_information += news
            value = work.value + (harmonic.applied * harmonic.phasor).real
            note_swing(harmonic.swing, days * frequency, value, harmonic.phasor, trust, step_days * frequency)
        if harmonic.applied:
            variance += min(squared(harmonic.response) / harmonic.information, work.spread[leader])
    work.sigma = math.sqrt(variance)


@piece
def review_cycles(channel: Record, harmonics: Rows, options: Record, work: Record) -> None:
    """Apply each harmonic as far as the evidence for it goes."""
    bank, sensor, leader = channel.bank, channel.sensor, int(channel.habits.leader)
    days = work.age
    for k in range(len(harmonics)):
        harmonic, period, overtone = harmonics[k], options.periods[k], options.orders[k] > 1
        turn = 2 * math.pi * sensor.tick * options.orders[k] / period
        if turn > (0.9 if overtone else 1.05) * math.pi:  # too fast for these readings
            harmonic.response = 0j
            continue
        z = complex(math.cos(turn), math.sin(turn))
        harmonic.response = _respond(bank, work, leader, z, sensor.tick)[0]
        _reconsider(harmonic, REVIEW_EVERY * sensor.tick / period)
        if days < RESOLVED * period:
            continue

        share = _share(harmonics, options, k, days)
        change = share * harmonic.amplitude - harmonic.applied
        if squared(change) * harmonic.information > 0.02 or (harmonic.applied and not share):
            harmonic.applied = share * harmonic.amplitude
            _hand_over(channel, work, change * harmonic.phasor, z)
            if share and squared(change) > 0.1 * squared(harmonic.amplitude):
                # What counted against the stiff models and the other harmonics was this cycle.
                channel.habits.amnesty = 1
                if squared(change) > channel.shifts.scatter**2:
                    channel.shifts.count = min(channel.shifts.count, 5)
                for other in range(len(harmonics)):
                    if (
                        not harmonics[other].applied
                        and squared(change) > bank.noise[leader] * work.usual_variance
                    ):
                        forget_swing(harmonics[other].swing)


@piece
def _share(harmonics: Rows, options: Record, k: int, days: float) -> float:
    for other in range(k):  # until two harmonics can be told apart, the first speaks for both
        apart = abs(options.orders[k] / options.periods[k] - options.orders[other] / options.periods[other])
        if harmonics[other].applied and apart * days < RESOLVED:
            return 0.0
    needed = OVERTONE_EVIDENCE if options.orders[k] > 1 and harmonics[k - 1].applied else EVIDENCE
    # One bend or step can pass for a cycle that has come round only a few times, so it must show as a swing too.
    amplitude, information = fit_swing(harmonics[k].swing)
    if (
        squared(amplitude) * information < OVERTONE_EVIDENCE
        and days * options.orders[k] < 5 * options.periods[k]
    ):
        return 0.0
    return min(max((squared(harmonics[k].amplitude) * harmonics[k].information - needed) / 4 + 0.5, 0.0), 1.0)


@piece
def _reconsider(harmonic: Record, cycles: float) -> None:
    """Forget slowly, or fast if the last cycles disagree with those before. A clear swing overrules."""
    changed = squared(harmonic.recent) > CHANGE_EVIDENCE * harmonic.recent_information
    keep = 1 / (1 + cycles / (0.25 if changed else CYCLE_MEMORY))
    harmonic.information = max(keep * harmonic.information, harmonic.recent_information)
    keep = 1 / (1 + min(cycles, 0.3) / RECENT_CYCLES)
    harmonic.recent *= keep
    harmonic.recent_information *= keep * keep

    amplitude, information = fit_swing(harmonic.swing)
    disagrees = squared(amplitude - harmonic.amplitude) * information > 4
    if squared(amplitude) * information > OVERTONE_EVIDENCE and (
        disagrees or information > harmonic.information
    ):
        harmonic.amplitude, harmonic.information = amplitude, information
        harmonic.recent, harmonic.recent_information = 0j, 0.0


@piece
def _hand_over(channel: Record, work: Record, change: complex, z: complex) -> None:
    """More of a harmonic is applied from now on. Whatever has been following it as signal must give it up."""
    bank, kept = channel.bank, channel.kept
    for i in range(LANES):
        _, signal, rate, third = _respond(bank, work, i, z, channel.sensor.tick)
        bank.signal[i] -= (change * signal).real
        bank.rate[i] -= (change * rate).real
        bank.third[i] -= (change * third).real
    for age in range(min(KEPT, int(work.number))):
        kept.values[(int(work.number) - age) % KEPT] -= change.real
        change *= z.conjugate()


@piece
def _respond(
    bank: Record, work: Record, lane: int, z: complex, tick: float
) -> tuple[complex, complex, complex, complex]:
    """A lane's innovation and its three states, for the input zⁿ.

    The states obey (z − F) x = z K e, and the input is e + x₀ − K₀ e. After an update K = P₀ᵀ / R.
    """
    inverse = 1 / max(bank.noise[lane] * work.usual_variance, bank.p00[lane])
    k0, k1, k2 = bank.p00[lane] * inverse, bank.p01[lane] * inverse, bank.p02[lane] * inverse
    f0, f1, f2 = transition(FADE[int(bank.model[lane])], tick, 1.0)
    summed = _inverse(z - 1)
    third = z * k2 * _inverse(z - f2)
    rate = (z * k1 + f1 * third) * summed
    signal = (z * k0 + tick * rate + f0 * third) * summed
    e = _inverse(1 - k0 + signal)
    return e, signal * e, rate * e, third * e


@piece
def _inverse(z: complex) -> complex:
    return z.conjugate() * (1 / (squared(z) + 1e-300))
