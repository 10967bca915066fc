"""How often a channel blunders, by how much, and how often it steps or lurches, and how often it is rough.

They are running means, as in online EM (Cappé and Moulines 2009).
"""

import math

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.models import FIRST_CURVE, FIRST_ROUGH, LURCH
from stillmark.estimation.tracker.state import Record


@piece
def start_learning(learned: Record) -> None:
    learned.blunder_share, learned.blunder_width = p.FIRST_BLUNDER_SHARE, p.FIRST_BLUNDER_WIDTH
    learned.step_hazard, learned.lurch_hazard, learned.innovations = p.FIRST_STEP_HAZARD, 0.0, 0.0


@piece
def has_clear_step(bank: Record, i: int) -> bool:
    return bank.size[i] ** 2 > p.USUAL_STEP**2 * bank.size_variance[i]


@piece
def learn_hyperparameters(channel: Record, work: Record) -> None:
    """Each first guess counts as half an observation of its own kind."""
    bank, learned, leader = channel.bank, channel.learned, int(channel.leader)
    outlier = 1 - work.inlier[leader]
    count = min(work.number + 0.5 / p.FIRST_BLUNDER_SHARE, p.LONG_MEMORY)
    redeemed = channel.departure.age == 2 and outlier < 0.5  # the reading before was no blunder after all
    share = learned.blunder_share + (outlier - redeemed - learned.blunder_share) / count
    learned.blunder_share = min(max(share, p.FIRST_BLUNDER_SHARE / 10), p.MOST_BLUNDERS)

    # A Cauchy's width is right when as many blunders lie within it as beyond.
    z2 = work.innovation[leader] ** 2 / work.innovation_variance[leader]
    beyond = 1 - 2 / (1 + z2 / learned.blunder_width**2)
    width = learned.blunder_width * (1 + outlier * beyond / 10)
    learned.blunder_width = min(max(width, p.NARROWEST_BLUNDERS), p.WIDEST_BLUNDERS)

    stepped = has_clear_step(bank, leader) and work.number - bank.step_number[leader] == p.LONGEST_DEPARTURE
    count = min(work.number + 0.5 / p.FIRST_STEP_HAZARD, 3 * p.LONG_MEMORY)
    hazard = learned.step_hazard + (stepped - learned.step_hazard) / count
    learned.step_hazard = max(hazard, p.FIRST_STEP_HAZARD / 10)

    rough = FIRST_ROUGH <= bank.model[leader] < FIRST_CURVE
    learned.roughness += (rough - learned.roughness) / min(work.number, p.MEMORY)

    # Signed, for the way of the lurch. Two readings alone may have been blunders.
    learned.lurch_hazard *= 1 - 1 / p.LURCH_MEMORY
    if leader == LURCH and work.lurched and channel.departure.age != 2:
        learned.lurch_hazard = math.copysign(p.LURCH_AGAIN, bank.rate[LURCH])
        learned.lurch_size = abs(bank.rate[LURCH]) * work.days
