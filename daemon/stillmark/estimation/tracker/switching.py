"""Switching between the base models, in a fixed number of filters.

A change hypothesis that has won takes its base model's place. A base model that has lost starts again from the
leader, with the probability that the channel has just switched to it.
"""

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.filters import slope_variance
from stillmark.estimation.tracker.hypotheses import copy_hypothesis
from stillmark.estimation.tracker.models import ACCELERATES, ALPHA, DECAY, LINE, LURCH, X2_NOISE
from stillmark.estimation.tracker.state import BASE, FALLBACK, HYPOTHESES, Record


@piece
def normalise(channel: Record, work: Record) -> None:
    """Scale the weights so that those with a say sum to one, and name the leader."""
    bank, total, most = channel.bank, 0.0, 0.0
    for i in range(HYPOTHESES):
        posterior = work.posterior[i] * bank.weight[i]
        total += posterior
        if posterior > most:
            most, channel.leader = posterior, i
    for i in range(HYPOTHESES):
        scaled = bank.weight[i] * (1 / total)
        bank.weight[i] = min(scaled, 1e100) if scaled > 1e-100 else 0.0
        work.posterior[i] *= bank.weight[i]


@piece
def switch_models(channel: Record, work: Record) -> None:
    _merge(channel, work)
    bank, leader = channel.bank, int(channel.leader)
    model = int(bank.model[leader])
    for i in range(LURCH):
        if i == model:
            continue
        # How much of what the leader puts down to movement this model would put down to noise.
        stiffer = work.innovation_variance[leader] * bank.noise[i]
        stiffer /= work.innovation_variance[i] * bank.noise[leader]
        switching = p.SWITCH_TO_SUPPLER if stiffer <= 1 and not ALPHA[i] else p.SWITCH_TO_STIFFER
        if stiffer > 1 and channel.cycle_found:
            switching = p.SWITCH_AFTER_CYCLE
        if bank.weight[i] < p.BEATEN * switching:
            _restart(bank, work, i, leader, stiffer)
            bank.weight[i] = switching
    if bank.weight[LURCH] < p.NEGLIGIBLE * p.LURCH_HAZARD**2:
        bank.weight[LURCH] = 0.0
    channel.cycle_found = 0


@piece
def _merge(channel: Record, work: Record) -> None:
    """One change hypothesis to a reading, in turn. If it has won, or says what its base says, the two become one."""
    bank, i = channel.bank, BASE + int(work.number) % (FALLBACK - BASE)
    base = int(bank.model[i])
    alike = (
        (bank.signal[i] - bank.signal[base]) ** 2 <= p.ALIKE * bank.p00[base]
        and abs(bank.p00[i] - bank.p00[base]) <= p.ALIKE * bank.p00[base]
        and abs(bank.p11[i] - bank.p11[base]) <= p.ALIKE * bank.p11[base]
        and abs(bank.noise[i] - bank.noise[base]) <= p.ALIKE * bank.noise[base]
    )
    if work.posterior[i] and (alike or bank.weight[base] < p.DEPOSED * bank.weight[i]):
        total = bank.weight[i] + bank.weight[base]
        if bank.weight[i] > bank.weight[base]:
            copy_hypothesis(bank, i, base)
            work.innovation_variance[base] = work.innovation_variance[i]
        bank.weight[base], bank.weight[i] = total, 0.0
        if channel.leader == i:
            channel.leader = base


@piece
def _restart(bank: Record, work: Record, i: int, leader: int, stiffer: float) -> None:
    """The model takes over the states that it shares with the leader, and keeps some of its own uncertainty."""
    led, tick = int(bank.model[leader]), work.days / work.ticks
    moves = 0.0 if i < LINE else 1.0
    shared = 1.0 if (ACCELERATES[i] and ACCELERATES[led]) or min(DECAY[i], DECAY[led]) > 0 else 0.0
    noise = bank.noise[leader] * (min(max(stiffer, 1.0), 100.0) ** 0.5 if led != LURCH else 1.0)
    own = p.OWN_UNCERTAINTY * min(noise / bank.noise[i], 1.0)
    p00, p01, p02 = own * bank.p00[i], own * bank.p01[i], own * bank.p02[i]
    p11, p12, p22 = own * bank.p11[i], own * bank.p12[i], own * bank.p22[i]

    copy_hypothesis(bank, leader, i)
    bank.model[i], bank.noise[i] = i, noise
    bank.noise_count[i] = min(bank.noise_count[i], p.SETTLING)
    bank.rate[i], bank.c1[i] = moves * bank.rate[i], moves * bank.c1[i]
    bank.x2[i], bank.c2[i] = shared * bank.x2[i], shared * bank.c2[i]
    bank.p00[i], bank.p01[i] = p00 + bank.p00[i], p01 + moves * bank.p01[i]
    bank.p02[i], bank.p11[i] = p02 + shared * bank.p02[i], p11 + moves * bank.p11[i]
    bank.p12[i], bank.p22[i] = p12 + shared * bank.p12[i], p22 + shared * bank.p22[i]
    if moves and led < LINE:  # it is no surer of the rate than a line through all the readings would be
        bank.p11[i] = max(bank.p11[i], slope_variance(work, bank.p00[leader], noise))
    if ACCELERATES[i] and not shared:
        bank.p22[i] = max(bank.p22[i], noise * work.usual_variance * X2_NOISE[i] ** (5 / 6) / tick**4)
