"""Daily, annual and configured cycles. They are taken off the readings before the lanes see them.

A harmonic is Re(θ·u), with u = exp(iωt). What is wrong with θ shows in the leader's innovations, scaled and
shifted by the filter's response H at ω. So θ is learned by recursive least squares of the innovations on
H·u. Innovations are white whatever the colour of the noise, so wander does not pass for a cycle.
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker.kalman import transition
from stillmark.estimation.tracker.state import LANES, Record
from stillmark.times import DAY

REVIEW_EVERY = 8
EVIDENCE = 14.0
"""The χ², of two degrees of freedom, at which half of a harmonic is applied."""
OVERTONE_EVIDENCE = 11.0
CYCLES_NEEDED = 0.8
CYCLE_MEMORY = 100.0
RECENT_CYCLES = 1.5
DRIFT_EVIDENCE = 9.0


@piece
def evaluate_cycles(channel: Record, options: Record, work: Record) -> None:
    fundamental = 0j
    for k in range(options.harmonic_count):
        if k == 0 or options.periods[k] != options.periods[k - 1]:
            turns = (work.time - channel.sensor.first_time) / (DAY * options.periods[k])
            angle = 2 * math.pi * (turns - math.floor(turns))
            fundamental = complex(math.cos(angle), math.sin(angle))
        phasor = fundamental
        for _ in range(int(options.orders[k]) - 1):
            phasor *= fundamental
        work.phasors[k] = phasor
        work.cycle += (channel.harmonics[k].applied * phasor).real


@piece
def learn_cycles(channel: Record, options: Record, work: Record) -> None:
    leader = int(channel.habits.leader)
    precision = work.trust[leader] * work.credence / work.spread[leader]
    for k in range(options.harmonic_count):
        harmonic = channel.harmonics[k]
        regressor = harmonic.response * work.phasors[k]
        news = precision * _squared(regressor) / 2
        if news > 0:
            miss = work.innovation[leader] - ((harmonic.amplitude - harmonic.applied) * regressor).real
            score = precision * miss * regressor.conjugate()
            harmonic.information += news
            harmonic.amplitude += score * (1 / max(harmonic.information, 4 * news))
            harmonic.recent += score
            harmonic.recent_information += news
            if harmonic.applied:
                work.cycle_variance += _squared(harmonic.response) / harmonic.information


@piece
def review_cycles(channel: Record, options: Record, work: Record) -> None:
    """Apply each harmonic as far as the evidence for it goes."""
    bank, sensor = channel.bank, channel.sensor
    leader, needed = int(channel.habits.leader), EVIDENCE
    for k in range(options.harmonic_count):
        harmonic, period = channel.harmonics[k], options.periods[k]
        turn = 2 * math.pi * sensor.tick * options.orders[k] / period
        if turn > (1.05 if options.orders[k] == 1 else 0.9) * math.pi:  # too fast for these readings
            harmonic.response = 0j
            continue
        z = complex(math.cos(turn), math.sin(turn))
        harmonic.response = _respond(bank, work, leader, z, sensor.tick)[0]
        if not harmonic.information:
            continue

        # If the last cycles disagree with the earlier ones, the earlier ones count for less.
        cycles = REVIEW_EVERY * sensor.tick / period
        changed = _squared(harmonic.recent) > DRIFT_EVIDENCE * harmonic.recent_information
        keep = 1 / (1 + cycles / (0.25 if changed else CYCLE_MEMORY))
        harmonic.information = max(keep * harmonic.information, harmonic.recent_information)
        keep = 1 / (1 + min(cycles, 0.3) / RECENT_CYCLES)
        harmonic.recent *= keep
        harmonic.recent_information *= keep * keep

        chi2 = _squared(harmonic.amplitude) * harmonic.information
        needed = (
            EVIDENCE if options.orders[k] == 1 or not channel.harmonics[k - 1].applied else OVERTONE_EVIDENCE
        )
        seen = work.time - sensor.first_time > CYCLES_NEEDED * period * DAY
        share = min(max((chi2 - needed) / 8 + 0.5, 0.0), 1.0) if seen else 0.0
        change = share * harmonic.amplitude - harmonic.applied
        if _squared(change) * harmonic.information > 0.02 or (harmonic.applied and not share):
            harmonic.applied = share * harmonic.amplitude
            # Each lane has been following some of that change as signal, and must give it up.
            for i in range(LANES):
                _, signal, rate, third = _respond(bank, work, i, z, sensor.tick)
                bank.signal[i] -= (change * work.phasors[k] * signal).real
                bank.rate[i] -= (change * work.phasors[k] * rate).real
                bank.third[i] -= (change * work.phasors[k] * third).real


@piece
def _respond(
    bank: Record, work: Record, lane: int, z: complex, tick: float
) -> tuple[complex, complex, complex, complex]:
    """A lane's innovation and its three states, for the input zⁿ.

    The states obey (z − F) x = z K e, and the input is e + x₀ − K₀ e. After an update K = P₀ᵀ / R.
    """
    noise = bank.noise[lane] * work.usual_variance
    inverse = 1 / max(noise, bank.p00[lane])
    k0, k1, k2 = bank.p00[lane] * inverse, bank.p01[lane] * inverse, bank.p02[lane] * inverse
    f0, f1, f2 = transition(bank.fade[lane], tick, 1.0)
    summed = _inverse(z - 1)
    third = z * k2 * _inverse(z - f2)
    rate = (z * k1 + f1 * third) * summed
    signal = (z * k0 + tick * rate + f0 * third) * summed
    e = _inverse(1 - k0 + signal)
    return e, signal * e, rate * e, third * e


@piece
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@piece
def _inverse(z: complex) -> complex:
    return z.conjugate() * (1 / (z.real * z.real + z.imag * z.imag + 1e-300))
