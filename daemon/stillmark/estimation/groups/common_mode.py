"""The movement that most members of a group share, as when their reference or their instrument moves."""

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import kernel, piece
from stillmark.estimation.statistics import mad_sigma, median, small_median

FEWEST = 3
"""With fewer members in an epoch, one member's own movement cannot be told from the group's."""
_MEMORY = 100.0
"""Epochs over which a member's place among the others is averaged."""
_REACH = 4.685
"""Tukey's constant."""
PLACE, COUNT, RECENT = range(3)
COMMON, EPOCHS, SCATTER = range(3)
"""Columns of a member's row of the state, and of the group's, which is the last."""
_WINDOW = 5
COLUMNS = RECENT + _WINDOW


def new_places(members: int) -> Floats:
    return np.zeros((members + 1, COLUMNS))


@piece
def _centre(group: Floats, moves: Floats, count: int) -> float:
    """One step of Tukey's biweight from the median."""
    middle, total, weights = median(moves, count), 0.0, 0.0
    for k in range(count):
        weight = max(1 - ((moves[k] - middle) / (_REACH * group[SCATTER] + 1e-300)) ** 2, 0.0) ** 2
        total, weights = total + weight * (moves[k] - middle), weights + weight
    group[EPOCHS] += 1
    # The median member's own deviation is zero, which shrinks the median deviation of a small group.
    scatter = mad_sigma(moves, count, middle, moves) * count / (count - 1)
    group[SCATTER] += (scatter - group[SCATTER]) / min(group[EPOCHS], _MEMORY)
    return middle + total / weights if weights > 0 else middle


@piece
def _follow(member: Floats, deviation: float, reach: float) -> None:
    """A clipped running mean, kept within reach of a running median. It need not know a blunder from a step."""
    member[RECENT + int(member[COUNT]) % _WINDOW] = deviation
    member[COUNT] += 1
    middle = small_median(member[RECENT:], min(int(member[COUNT]), _WINDOW))
    if member[COUNT] <= _WINDOW:
        member[PLACE] = middle
    else:
        place = member[PLACE] + min(max(deviation - member[PLACE], -reach), reach) / min(
            member[COUNT], _MEMORY
        )
        member[PLACE] = min(max(place, middle - reach), middle + reach)


@kernel
def follow_common_mode(places: Floats, members: Ints, values: Floats, stops: Ints, common: Floats) -> None:
    """Fill in each epoch's common mode. Members may come, go and step without disturbing it."""
    group, moves, start = places[-1], np.empty(len(places)), 0
    for epoch in range(len(stops)):
        count = 0
        for i in range(start, stops[epoch]):
            if places[members[i], COUNT]:
                moves[count] = values[i] - places[members[i], PLACE]
                count += 1
        if count >= FEWEST:
            group[COMMON] = _centre(group, moves, count)
        for i in range(start, stops[epoch]):
            if count >= FEWEST or not places[members[i], COUNT]:
                _follow(places[members[i]], values[i] - group[COMMON], _REACH * group[SCATTER])
        common[epoch], start = group[COMMON], stops[epoch]
