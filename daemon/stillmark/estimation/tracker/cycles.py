"""Daily, annual, named and found cycles. They are taken off the readings before the bank sees them.

A harmonic is Re(θ·u), with the phasor u = exp(iωt). What is wrong with θ shows in the leader's innovations,
scaled and shifted by the filter's response H at ω. So θ is learned by recursive least squares of the
innovations on H·u. They are white whatever the colour of the noise, so wander does not pass for a cycle.
"""

import math

import numpy as np

from stillmark.arrays import Rows
from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.filters import transition
from stillmark.estimation.tracker.harmonic_regression import add_to_regression, fit_harmonic, squared
from stillmark.estimation.tracker.hyperparameters import has_clear_step
from stillmark.estimation.tracker.models import DECAY
from stillmark.estimation.tracker.period_search import is_steady, watch_peaks
from stillmark.estimation.tracker.state import HOURS, HYPOTHESES, KEPT, WINDOWS, Record
from stillmark.times import DAY


@piece
def sum_cycles(channel: Record, harmonics: Rows, options: Record, work: Record) -> float:
    """Turn the phasors to the reading in hand. The last harmonic has the period that was found, if any."""
    total, fundamental, frequency, turns, search = 0.0, 0j, 0.0, 0.0, channel.search
    for k in range(len(harmonics)):
        period, days = options.periods[k], work.age
        if k == 0 or period != options.periods[k - 1]:
            if not period and search.count >= p.PEAKS_NEEDED:
                period, days = search.period, days - search.origin
            frequency, turns = (1 / period, days / period) if period else (0.0, 0.0)
            fundamental = _unit(2 * math.pi * (turns - math.floor(turns))) if period else 0j
        phasor, order = fundamental, options.orders[k]
        for _ in range(int(order) - 1):
            phasor *= fundamental
        work.phasor[k], work.frequency[k], work.turns[k] = phasor, order * frequency, order * turns
        total += (harmonics[k].applied * phasor).real
    return total


@piece
def add_season(harmonics: Rows, options: Record, work: Record) -> None:
    """The annual cycle is too slow to be sunshine, and may be a reservoir's drawdown. So it is in the rate."""
    speed = variance = 0.0
    for k in range(options.first_seasonal, len(harmonics) - 1):
        if harmonics[k].applied:
            omega = 2 * math.pi * work.frequency[k]
            speed -= omega * (harmonics[k].applied * work.phasor[k]).imag
            variance += omega * omega / harmonics[k].information
    if speed:
        work.rate, work.rate_sigma = work.rate + speed, math.sqrt(work.rate_sigma**2 + variance)
        # This year may differ, so the season proves no more than the whole rate shows.
        sign = math.copysign(1.0, speed)
        shown = max(sign * work.rate - work.rate_sigma, sign * work.proven_rate, 0.0)
        work.proven_rate = sign * min(sign * (work.proven_rate + speed), shown)


@piece
def learn_cycles(channel: Record, harmonics: Rows, options: Record, work: Record) -> None:
    """Also widens the estimate's sigma by the amplitudes' own."""
    bank, leader = channel.bank, int(channel.leader)
    inlier, largest = work.inlier[leader] * work.informative, work.innovation_variance[leader]
    precision, stepped = inlier / largest, has_clear_step(bank, leader)
    since_step = (work.time - bank.step_time[leader]) / DAY
    variance, least, unexplained = work.sigma**2, p.LEAST_NEWS * precision, work.estimate
    for k in range(len(harmonics)):
        harmonic, phasor = harmonics[k], work.phasor[k]
        regressor = harmonic.response * phasor
        news = precision * squared(regressor) / 2
        if news > 0:
            residual = work.innovation[leader] - ((harmonic.amplitude - harmonic.applied) * regressor).real
            score, turns = precision * residual * regressor.conjugate(), work.turns[k]
            harmonic.information += news
            harmonic.amplitude += score * (1 / max(harmonic.information, max(4 * news, least)))
            harmonic.recent += score
            harmonic.recent_information += news
            value = work.value + (harmonic.applied * phasor).real
            step_turns = max(turns - since_step * work.frequency[k], 0.0) if stepped else 0.0
            add_to_regression(harmonic.regression, turns, value, phasor, inlier, step_turns)
        if harmonic.applied:
            if options.periods[k] and options.orders[k] == 1:
                unexplained -= (harmonic.applied * phasor).real
            variance += min(squared(harmonic.response) / harmonic.information, largest)
    work.sigma = math.sqrt(variance)
    watch_peaks(channel.search, work.age, unexplained, work.noise, harmonics[-1].applied != 0)


@piece
def review_cycles(channel: Record, harmonics: Rows, options: Record, work: Record) -> None:
    """Apply each harmonic as far as the evidence for it goes."""
    bank, sensor, leader = channel.bank, channel.sensor, int(channel.leader)
    for k in range(len(harmonics)):
        harmonic, order = harmonics[k], options.orders[k]
        turn = 2 * math.pi * sensor.tick * work.frequency[k]
        if not turn and harmonic.information:  # the period that was found has been given up
            harmonics[k : k + 1].view(np.float64)[:] = 0.0
        if not 0 < turn < (0.9 if order > 1 else 1.05) * math.pi:  # or it is too fast for these readings
            harmonic.response = 0j
            continue
        harmonic.response = _respond(bank, work, leader, _unit(turn), sensor.tick)[0]
        _reconsider(harmonic, p.REVIEW_EVERY * sensor.tick * work.frequency[k] / order)
        if work.turns[k] < p.RESOLVED * order:
            continue

        share = _share(channel, harmonics, options, work, k)
        change = share * harmonic.amplitude - harmonic.applied
        if squared(change) * harmonic.information > 0.02 or (harmonic.applied and not share):
            harmonic.applied = share * harmonic.amplitude
            _hand_over(channel, work, change * work.phasor[k], turn)
            if share and squared(change) > 0.1 * squared(harmonic.amplitude):
                # What counted against the stiff models was this cycle.
                channel.cycle_found = 1


@piece
def _share(channel: Record, harmonics: Rows, options: Record, work: Record, k: int) -> float:
    order, is_found = int(options.orders[k]), k == len(harmonics) - 1
    if is_found and not is_steady(channel.search, work.age):
        return 0.0
    # Without the daily cycle itself, its overtones would only chase a tide.
    if order > 1 and options.periods[k + 1 - order] == 1 and not harmonics[k + 1 - order].applied:
        return 0.0
    for other in range(k):  # until two harmonics can be told apart, the first speaks for both
        apart = abs(1 - work.frequency[other] / work.frequency[k])
        if harmonics[other].applied and apart * (p.PEAK_MEMORY if is_found else work.turns[k]) < p.RESOLVED:
            return 0.0
    needed = p.OVERTONE_EVIDENCE if order > 1 and harmonics[k - 1].applied else p.CYCLE_EVIDENCE
    # One bend or step can pass for a cycle that has come round only a few times, so it must show in the regression too.
    amplitude, information = fit_harmonic(harmonics[k].regression)
    if squared(amplitude) * information < p.OVERTONE_EVIDENCE and work.turns[k] < 5:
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
    is_clear = squared(amplitude) * information > p.OVERTONE_EVIDENCE
    if is_clear and (disagrees or information > harmonic.information):
        harmonic.amplitude, harmonic.information = amplitude, information
        harmonic.recent, harmonic.recent_information = 0j, 0.0


@piece
def _hand_over(channel: Record, work: Record, change: complex, turn: float) -> None:
    """More of a harmonic is applied from now on. Whatever has been following it as signal must give it up."""
    bank, kept, day, trends = channel.bank, channel.kept, channel.day, channel.trends
    z, per_day = _unit(turn), turn / channel.sensor.tick
    for k in range(WINDOWS):
        trends.sums.position[k] -= change.real
        trends.saved.position[k] -= change.real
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
