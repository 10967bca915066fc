"""Daily, annual and configured cycles. They are taken off the readings before the bank sees them.

A harmonic is Re(θ·u), with the phasor u = exp(iωt). What is wrong with θ shows in the leader's innovations,
scaled and shifted by the filter's response H at ω. So θ is learned by recursive least squares of the
innovations on H·u. They are white whatever the colour of the noise, so wander does not pass for a cycle.
"""

import math

from stillmark.arrays import Rows
from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.day import forget_oscillation
from stillmark.estimation.tracker.filters import transition
from stillmark.estimation.tracker.harmonic_regression import (
    add_to_regression,
    fit_harmonic,
    forget_regression,
    squared,
)
from stillmark.estimation.tracker.hyperparameters import has_clear_step
from stillmark.estimation.tracker.models import DECAY
from stillmark.estimation.tracker.state import HOURS, HYPOTHESES, KEPT, WINDOWS, Record
from stillmark.times import DAY


@piece
def sum_cycles(harmonics: Rows, options: Record, days: float) -> float:
    """Turn the phasors to this many days after the first reading."""
    total, fundamental = 0.0, 0j
    for k in range(len(harmonics)):
        if k == 0 or options.periods[k] != options.periods[k - 1]:
            turns = days / options.periods[k]
            fundamental = _unit(2 * math.pi * (turns - math.floor(turns)))
        harmonic = harmonics[k]
        harmonic.phasor = fundamental
        for _ in range(int(options.orders[k]) - 1):
            harmonic.phasor *= fundamental
        total += (harmonic.applied * harmonic.phasor).real
    return total


@piece
def learn_cycles(channel: Record, harmonics: Rows, options: Record, work: Record) -> None:
    """Also widens the estimate's sigma by the amplitudes' own."""
    bank, leader, began = channel.bank, int(channel.leader), channel.sensor.first_time
    inlier = work.inlier[leader] * work.informative
    precision = inlier / work.innovation_variance[leader]
    stepped = has_clear_step(bank, leader)
    days, step_days = work.age, (bank.step_time[leader] - began) / DAY if stepped else 0.0
    variance, least = work.sigma**2, p.LEAST_NEWS * precision
    for k in range(len(harmonics)):
        harmonic = harmonics[k]
        regressor = harmonic.response * harmonic.phasor
        news = precision * squared(regressor) / 2
        if news > 0:
            frequency = options.orders[k] / options.periods[k]
            if days * frequency > p.FIRST_TURN:
                residual = (
                    work.innovation[leader] - ((harmonic.amplitude - harmonic.applied) * regressor).real
                )
                score = precision * residual * regressor.conjugate()
                harmonic.information += news
                harmonic.amplitude += score * (1 / max(harmonic.information, max(4 * news, least)))
                harmonic.recent += score
                harmonic.recent_information += news
            value = work.value + (harmonic.applied * harmonic.phasor).real
            add_to_regression(
                harmonic.regression, days * frequency, value, harmonic.phasor, inlier, step_days * frequency
            )
        if harmonic.applied:
            variance += min(
                squared(harmonic.response) / harmonic.information, work.innovation_variance[leader]
            )
    work.sigma = math.sqrt(variance)


@piece
def review_cycles(channel: Record, harmonics: Rows, options: Record, work: Record) -> None:
    """Apply each harmonic as far as the evidence for it goes."""
    bank, sensor, leader = channel.bank, channel.sensor, int(channel.leader)
    days = work.age
    for k in range(len(harmonics)):
        harmonic, period, overtone = harmonics[k], options.periods[k], options.orders[k] > 1
        turn = 2 * math.pi * sensor.tick * options.orders[k] / period
        if turn > (0.9 if overtone else 1.05) * math.pi:  # too fast for these readings
            harmonic.response = 0j
            continue
        harmonic.response = _respond(bank, work, leader, _unit(turn), sensor.tick)[0]
        _reconsider(harmonic, p.REVIEW_EVERY * sensor.tick / period)
        if days < p.RESOLVED * period:
            continue

        share = _share(harmonics, options, k, days)
        change = share * harmonic.amplitude - harmonic.applied
        if squared(change) * harmonic.information > 0.02 or (harmonic.applied and not share):
            harmonic.applied = share * harmonic.amplitude
            _hand_over(channel, work, change * harmonic.phasor, turn)
            if share and squared(change) > 0.1 * squared(harmonic.amplitude):
                # What counted against the stiff models and the other harmonics was this cycle.
                channel.cycle_found = 1
                first = period <= 2 and days < p.WEATHER and not channel.trends.born
                if first and squared(change) > (p.CLIP * work.noise) ** 2:
                    forget_oscillation(channel, work)
                if squared(change) > channel.shifts.scatter**2:
                    channel.shifts.count = min(channel.shifts.count, 5)
                for other in range(len(harmonics)):
                    if (
                        not harmonics[other].applied
                        and squared(change) > bank.noise[leader] * work.usual_variance
                    ):
                        forget_regression(harmonics[other].regression)


@piece
def _share(harmonics: Rows, options: Record, k: int, days: float) -> float:
    for other in range(k):  # until two harmonics can be told apart, the first speaks for both
        apart = abs(options.orders[k] / options.periods[k] - options.orders[other] / options.periods[other])
        if harmonics[other].applied and apart * days < p.RESOLVED:
            return 0.0
    needed = p.OVERTONE_EVIDENCE if options.orders[k] > 1 and harmonics[k - 1].applied else p.CYCLE_EVIDENCE
    # One bend or step can pass for a cycle that has come round only a few times, so it must show in the regression too.
    amplitude, information = fit_harmonic(harmonics[k].regression)
    if (
        squared(amplitude) * information < p.OVERTONE_EVIDENCE
        and days * options.orders[k] < 5 * options.periods[k]
    ):
        return 0.0
    return min(max((squared(harmonics[k].amplitude) * harmonics[k].information - needed) / 4 + 0.5, 0.0), 1.0)


@piece
def _reconsider(harmonic: Record, cycles: float) -> None:
    """Forget slowly, or fast if the last cycles disagree with those before. A clear regression overrules."""
    changed = squared(harmonic.recent) > p.CHANGE_EVIDENCE * harmonic.recent_information
    keep = 1 / (1 + cycles / (0.25 if changed else p.CYCLE_MEMORY))
    harmonic.information = max(keep * harmonic.information, harmonic.recent_information)
    keep = 1 / (1 + min(cycles, 0.3) / p.RECENT_CYCLES)
    harmonic.recent *= keep
    harmonic.recent_information *= keep * keep

    amplitude, information = fit_harmonic(harmonic.regression)
    disagrees = squared(amplitude - harmonic.amplitude) * information > 4
    if squared(amplitude) * information > p.OVERTONE_EVIDENCE and (
        disagrees or information > harmonic.information
    ):
        harmonic.amplitude, harmonic.information = amplitude, information
        harmonic.recent, harmonic.recent_information = 0j, 0.0


@piece
def _hand_over(channel: Record, work: Record, change: complex, turn: float) -> None:
    """More of a harmonic is applied from now on. Whatever has been following it as signal must give it up."""
    bank, kept, day, trends = channel.bank, channel.kept, channel.day, channel.trends
    z, per_day = _unit(turn), turn / channel.sensor.tick
    for k in range(WINDOWS):  # a window's mean is a first-order filter, and its slope the same twice over
        memory = min(p.WINDOW_MEMORIES[k], work.number / 2)
        smoothing = _inverse(1 + memory * (1 - z.conjugate()))
        mean, slope = (
            (change * smoothing).real,
            (change * smoothing * smoothing * (1 - z.conjugate())).real / channel.sensor.tick,
        )
        trends.sums.position[k] -= mean
        trends.saved.position[k] -= mean
        trends.sums.tp[k] -= slope * trends.sums.tt[k]
        trends.saved.tp[k] -= slope * trends.saved.tt[k]
    channel.cleaned.position -= change.real
    trends.saved_position -= change.real
    day.position -= (change * _unit(per_day * (day.time - work.age))).real
    past, back = change * _unit(per_day * (day.hour / 24 - work.age)), _unit(-per_day / 24)
    for age in range(HOURS):
        day.positions[(int(day.hour) - age) % HOURS] -= past.real
        past *= back
    for i in range(HYPOTHESES):
        _, signal, rate, x2 = _respond(bank, work, i, z, channel.sensor.tick)
        bank.signal[i] -= (change * signal).real
        bank.rate[i] -= (change * rate).real
        bank.x2[i] -= (change * x2).real
    for age in range(min(KEPT, int(work.number))):
        kept.values[(int(work.number) - age) % KEPT] -= change.real
        change *= z.conjugate()


@piece
def _respond(
    bank: Record, work: Record, i: int, z: complex, tick: float
) -> tuple[complex, complex, complex, complex]:
    """A hypothesis's innovation and its three states, for the input zⁿ.

    The states obey (z − F) x = z K e, and the input is e + x₀ − K₀ e. After an update K = P₀ᵀ / R.
    """
    inverse = 1 / max(bank.noise[i] * work.usual_variance, bank.p00[i])
    k0, k1, k2 = bank.p00[i] * inverse, bank.p01[i] * inverse, bank.p02[i] * inverse
    f0, f1, f2 = transition(DECAY[int(bank.model[i])], tick, 1.0)
    summed = _inverse(z - 1)
    x2 = z * k2 * _inverse(z - f2)
    rate = (z * k1 + f1 * x2) * summed
    signal = (z * k0 + tick * rate + f0 * x2) * summed
    e = _inverse(1 - k0 + signal)
    return e, signal * e, rate * e, x2 * e


@piece
def _unit(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@piece
def _inverse(z: complex) -> complex:
    return z.conjugate() * (1 / (squared(z) + p.TINY))
