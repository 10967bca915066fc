"""Which lanes live on. A winning challenger becomes its model's resident, and a beaten resident starts anew."""

from stillmark.compiled import piece
from stillmark.estimation.tracker.challengers import copy_lane
from stillmark.estimation.tracker.kalman import slope_variance
from stillmark.estimation.tracker.models import ALPHA, FADE, FIRST_CURVE, LINE, SIGNAL_DRIVE, THIRD_DRIVE
from stillmark.estimation.tracker.state import FALLBACK, LANES, RESIDENTS, Record

# The weight with which a beaten model starts anew: the chance that the channel has just turned to it.
COMEBACK = 1.2e-4
SLOW_COMEBACK = 5e-4
STIFF_COMEBACK = 2e-3
"""A model hardly suppler than the leader, or stiffer, gains slowly even when it is right. So it starts nearer."""
AMNESTY = 0.05
"""Nearer still when a cycle has just been taken off."""
MERIT_SHARE = 0.003
MERIT_MEMORY = 300.0
"""A model adds this share of the time that it has led in about so many readings."""
BEATEN = 0.1
"""A resident is beaten when it has only this share left of the weight that it would start with."""
DEPOSED = 0.002
"""A challenger has won when its resident has only this share of its weight."""
ALIKE = 0.1
STEP_NEWS = 5
"""For this many readings, a step that the leader took is passed on to the residents."""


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
def renew(bank: Record, habits: Record, work: Record) -> None:
    _review_challenger(bank, habits, work)
    leader = int(habits.leader)
    model, step = int(bank.model[leader]), bank.step_number[leader]
    just_stepped = step > 0 and work.number - step <= STEP_NEWS
    calm = not just_stepped and work.trust[leader] > 0.9
    for i in range(RESIDENTS):
        habits.merit[i] += ((i == model) - habits.merit[i]) * (1 / MERIT_MEMORY)
        if calm:  # the odds to restore after a step
            habits.standing[i] = bank.weight[i] * (1 / bank.weight[leader])
        if i == model:
            continue
        # How much of what the leader puts down to movement this model would put down to noise.
        stiffer = work.spread[leader] * bank.noise[i] / (work.spread[i] * bank.noise[leader])
        comeback = _comeback(habits, i, stiffer)
        due = min(habits.standing[i], 1.0) * bank.weight[leader]
        if just_stepped and bank.step_number[i] != step and bank.weight[i] < 0.01 * due:
            _follow_step(bank, i, leader)
            bank.weight[i] = due
        elif bank.weight[i] < BEATEN * comeback:
            _restart(bank, work, i, leader, stiffer)
            bank.weight[i] = comeback
    habits.amnesty = 0


@piece
def _comeback(habits: Record, model: int, stiffer: float) -> float:
    if stiffer > 1 and habits.amnesty:
        return AMNESTY
    earned = MERIT_SHARE * habits.merit[model]
    if stiffer > 1 and model <= LINE and not SIGNAL_DRIVE[model]:  # a rigid model cannot mend a wrong start
        return SLOW_COMEBACK + earned
    if stiffer > 1 or ALPHA[model]:
        return STIFF_COMEBACK + earned
    return (SLOW_COMEBACK if stiffer > 0.95 and model != LINE else COMEBACK) + earned


@piece
def _review_challenger(bank: Record, habits: Record, work: Record) -> None:
    """One to a reading, in turn. If it has won, or says what its resident says, the two become one."""
    lane = RESIDENTS + int(work.number) % (FALLBACK - RESIDENTS)
    resident = int(bank.model[lane])
    alike = (
        (bank.signal[lane] - bank.signal[resident]) ** 2 <= ALIKE * bank.p00[resident]
        and abs(bank.p00[lane] - bank.p00[resident]) <= ALIKE * bank.p00[resident]
        and abs(bank.p11[lane] - bank.p11[resident]) <= ALIKE * bank.p11[resident]
        and abs(bank.noise[lane] - bank.noise[resident]) <= ALIKE * bank.noise[resident]
    )
    if work.vote[lane] and (alike or bank.weight[resident] < DEPOSED * bank.weight[lane]):
        total = bank.weight[lane] + bank.weight[resident]
        if bank.weight[lane] > bank.weight[resident]:
            copy_lane(bank, lane, resident)
            work.spread[resident], work.trust[resident] = work.spread[lane], work.trust[lane]
            work.innovation[resident] = work.innovation[lane]
        bank.weight[resident], bank.weight[lane] = total, 0.0
        if habits.leader == lane:
            habits.leader = resident


@piece
def _follow_step(bank: Record, lane: int, leader: int) -> None:
    """A step tells nothing of which model is right. So each takes the new level, and keeps all else."""
    bank.signal[lane], bank.p00[lane] = bank.signal[leader], bank.p00[leader]
    bank.p01[lane] = bank.p02[lane] = bank.c1[lane] = bank.c2[lane] = 0.0
    bank.step_number[lane], bank.step_time[lane] = bank.step_number[leader], bank.step_time[leader]
    bank.earlier_step[lane], bank.c0[lane] = bank.earlier_step[leader], bank.c0[leader]
    bank.size[lane], bank.size_variance[lane] = bank.size[leader], bank.size_variance[leader]


@piece
def _restart(bank: Record, work: Record, lane: int, leader: int, stiffer: float) -> None:
    """The model takes over the states that it shares with the leader, and keeps some of its own uncertainty."""
    led, tick = int(bank.model[leader]), work.days / work.ticks
    moves = 0.0 if lane < LINE else 1.0
    shared = 1.0 if min(lane, led) >= FIRST_CURVE or min(FADE[lane], FADE[led]) > 0 else 0.0
    noise = bank.noise[leader] * min(max(stiffer, 1.0), 100.0) ** 0.5
    own = 0.4 * min(noise / bank.noise[lane], 1.0)
    p00, p01, p02 = own * bank.p00[lane], own * bank.p01[lane], own * bank.p02[lane]

    _follow_step(bank, lane, leader)
    bank.rate[lane], bank.c1[lane] = moves * bank.rate[leader], moves * bank.c1[leader]
    bank.third[lane], bank.c2[lane] = shared * bank.third[leader], shared * bank.c2[leader]
    bank.p00[lane] = p00 + bank.p00[leader]
    bank.p01[lane] = p01 + moves * bank.p01[leader]
    bank.p02[lane] = p02 + shared * bank.p02[leader]
    bank.p11[lane] = own * bank.p11[lane] + moves * bank.p11[leader]
    bank.p12[lane] = own * bank.p12[lane] + shared * bank.p12[leader]
    bank.p22[lane] = own * bank.p22[lane] + shared * bank.p22[leader]
    if moves and led < LINE:  # it is no surer of the rate than a line through all the readings would be
        bank.p11[lane] = max(bank.p11[lane], slope_variance(work, bank.p00[leader], noise))
    if lane >= FIRST_CURVE and not shared:
        usual = noise * work.usual_variance * THIRD_DRIVE[lane] ** (5 / 6) / tick**4
        creeping = (
            (bank.rate[leader] ** 2 + bank.p11[leader]) / (1000 * max(tick, work.days)) ** 2
            if ALPHA[lane]
            else 0.0
        )
        bank.p22[lane] = max(bank.p22[lane], usual, creeping)
    bank.noise[lane], bank.noise_count[lane] = noise, min(bank.noise_count[leader], 30.0)
    bank.tuning[lane], bank.bend_time[lane] = 1.0, bank.bend_time[leader]
