"""How often a channel blunders, by how much, and how often it steps: running means, as in online EM."""

from stillmark.compiled import piece
from stillmark.estimation.tracker.state import Record

FIRST_SHARE = 0.01
LEAST_SHARE = 1e-3
SHARE_MEMORY = 1000.0
FIRST_HAZARD = 1e-3
HAZARD_MEMORY = 3000.0


@piece
def start_habits(habits: Record) -> None:
    habits.blunder_share, habits.blunder_width, habits.step_hazard = FIRST_SHARE, 8.0, FIRST_HAZARD
    habits.fallback_age = habits.recent_misses = 0.0


@piece
def learn_habits(bank: Record, habits: Record, work: Record) -> None:
    leader = int(habits.leader)
    doubt = 1 - work.trust[leader]
    share = habits.blunder_share + (doubt - habits.blunder_share) / min(work.number + 50, SHARE_MEMORY)
    habits.blunder_share = min(max(share, LEAST_SHARE), 0.3)

    # A Cauchy's width is right when as many blunders lie within it as beyond.
    z2 = work.innovation[leader] ** 2 / work.spread[leader]
    beyond = 1 - 2 / (1 + z2 / habits.blunder_width**2)
    habits.blunder_width = min(max(habits.blunder_width * (1 + 0.1 * doubt * beyond), 2.5), 20.0)

    # A step counts if it is clear once it has stood for a while.
    clear = bank.size[leader] ** 2 > 25 * bank.size_variance[leader]
    stepped = clear and work.number - bank.step_number[leader] == 15
    change = (stepped - habits.step_hazard) / min(work.number + 0.5 / FIRST_HAZARD, HAZARD_MEMORY)
    habits.step_hazard = max(habits.step_hazard + change, FIRST_HAZARD / 10)
