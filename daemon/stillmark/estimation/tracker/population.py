"""Which lanes live on. A winning challenger becomes its model's resident, and a beaten resident starts anew."""

from stillmark.compiled import piece
from stillmark.estimation.tracker.challengers import copy_lane
from stillmark.estimation.tracker.models import FIRST_CURVE, STILL
from stillmark.estimation.tracker.state import FALLBACK, LANES, RESIDENTS, Record

COMEBACK = 1e-5
"""The weight with which a model that has never led starts anew."""
MERIT_SHARE = 0.01
"""To which is added this share of the weight that it has had of late."""
MERIT_MEMORY = 300.0
BEATEN = 0.01
"""A resident is beaten when it has only this share left of the weight that it would start with."""
ALIKE = 0.2
BLUNDER_MEMORY = 1000.0
STEP_MEMORY = 3000.0
LEAST_BLUNDER_SHARE = 1e-3
USUAL_HAZARD = 1e-3


@piece
def elect(bank: Record, habits: Record, work: Record) -> None:
    """Scale the weights so that the votes sum to one, and name the leader."""
    total, most, leader = 0.0, 0.0, int(habits.leader)
    for i in range(LANES):
        vote = work.vote[i] * bank.weight[i]
        total += vote
        if vote > most:
            most, leader = vote, i
    habits.leader = leader
    for i in range(LANES):
        scaled = bank.weight[i] * (1 / total)
        bank.weight[i] = min(scaled, 1e100) if scaled > 1e-100 else 0.0
        work.vote[i] *= bank.weight[i]


@piece
def learn_habits(bank: Record, habits: Record, work: Record) -> None:
    """How often this channel blunders, by how much, and how often it steps: running means, as in online EM."""
    leader = int(habits.leader)
    doubt = 1 - work.trust[leader]
    share = habits.blunder_share + (doubt - habits.blunder_share) / min(work.number + 50, BLUNDER_MEMORY)
    habits.blunder_share = min(max(share, LEAST_BLUNDER_SHARE), 0.3)
    # A Cauchy's width is right when as many blunders lie within it as beyond.
    z2 = work.innovation[leader] ** 2 / work.spread[leader]
    beyond = 1 - 2 / (1 + z2 / habits.blunder_width**2)
    habits.blunder_width = min(max(habits.blunder_width * (1 + 0.1 * doubt * beyond), 2.5), 20.0)
    stepped = 1.0 if work.number - bank.step_number[leader] == 15 and bank.step_number[leader] else 0.0
    hazard = habits.step_hazard
    hazard += (stepped - hazard) / min(work.number + 0.5 / USUAL_HAZARD, STEP_MEMORY)
    habits.step_hazard = max(hazard, USUAL_HAZARD / 10)


@piece
def renew(bank: Record, habits: Record, work: Record) -> None:
    """Review one challenger, in turn, and restart the beaten residents."""
    lane = RESIDENTS + int(work.number) % (FALLBACK - RESIDENTS)
    resident = int(bank.model[lane])
    if work.vote[lane] and (_alike(bank, lane, resident) or bank.weight[resident] < 0.01 * bank.weight[lane]):
        total = bank.weight[lane] + bank.weight[resident]
        if bank.weight[lane] > bank.weight[resident]:
            copy_lane(bank, lane, resident)
        bank.weight[resident], bank.weight[lane] = total, 0.0
        if habits.leader == lane:
            habits.leader = resident

    leader = int(habits.leader)
    for i in range(RESIDENTS):
        habits.merit[i] *= 1 - 1 / MERIT_MEMORY
    habits.merit[int(bank.model[leader])] += 1 / MERIT_MEMORY
    for i in range(RESIDENTS):
        comeback = COMEBACK + MERIT_SHARE * habits.merit[i]
        if bank.weight[i] < BEATEN * comeback and i != bank.model[leader]:
            _restart(bank, work, i, leader)
            bank.weight[i] = comeback


@piece
def _alike(bank: Record, a: int, b: int) -> bool:
    """Whether two lanes of one model have come to say the same."""
    return (
        (bank.signal[a] - bank.signal[b]) ** 2 <= ALIKE * min(bank.p00[a], bank.p00[b])
        and abs(bank.p00[a] - bank.p00[b]) <= ALIKE * bank.p00[b]
        and abs(bank.p11[a] - bank.p11[b]) <= ALIKE * bank.p11[b]
        and abs(bank.noise[a] - bank.noise[b]) <= ALIKE * bank.noise[b]
    )


@piece
def _restart(bank: Record, work: Record, lane: int, leader: int) -> None:
    """The model takes over from the leader here. It adds the leader's uncertainty to its own."""
    moves = 1.0 if lane != STILL else 0.0
    alike_third = (lane >= FIRST_CURVE and bank.model[leader] >= FIRST_CURVE) or (
        bank.fade[lane] > 0 and bank.fade[leader] > 0
    )
    shared = 1.0 if alike_third else 0.0
    # A stiffer model must put down to noise what the leader puts down to movement.
    stiffer = (work.spread[leader] / bank.noise[leader]) / (work.spread[lane] / bank.noise[lane])
    noise = bank.noise[leader] * min(max(stiffer, 1.0), 100.0)
    own = min(noise / bank.noise[lane], 1.0)

    bank.signal[lane] = bank.signal[leader]
    bank.rate[lane] = moves * bank.rate[leader]
    bank.third[lane] = shared * bank.third[leader]
    bank.p00[lane] = own * bank.p00[lane] + bank.p00[leader]
    bank.p01[lane] = own * bank.p01[lane] + moves * bank.p01[leader]
    bank.p11[lane] = own * bank.p11[lane] + moves * bank.p11[leader]
    bank.p02[lane] = own * bank.p02[lane] + shared * bank.p02[leader]
    bank.p12[lane] = own * bank.p12[lane] + shared * bank.p12[leader]
    bank.p22[lane] = own * bank.p22[lane] + shared * bank.p22[leader]
    bank.noise[lane], bank.noise_count[lane] = noise, min(bank.noise_count[leader], RESTART_COUNT)

    bank.step_number[lane], bank.step_time[lane] = bank.step_number[leader], bank.step_time[leader]
    bank.earlier_step[lane], bank.bend_time[lane] = bank.earlier_step[leader], bank.bend_time[leader]
    bank.size[lane], bank.size_variance[lane] = bank.size[leader], bank.size_variance[leader]
    bank.c0[lane], bank.c1[lane], bank.c2[lane] = (
        bank.c0[leader],
        moves * bank.c1[leader],
        shared * bank.c2[leader],
    )


RESTART_COUNT = 30.0
