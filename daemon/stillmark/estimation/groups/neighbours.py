"""Carries a quantity along a line over its gaps: a missing value moves as its nearest neighbours do."""

import numpy as np

from stillmark.arrays import Floats

_VALUE, _GUESSED, _DISAGREED, _LIVE = range(4)


def new_bridge(places: int) -> Floats:
    return np.zeros(4 * places)


def bridge(state: Floats, places: Floats, table: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Fill the NaNs of a table with a row for each epoch. Also returns each guess's sigma, and 0 for the rest.

    A guess is the last value, plus the neighbours' change since then, interpolated. It may be wrong by all of
    that change, by half of what the two neighbours disagree, and by the noise of the last value.

    >>> table = np.array([[0.0, 5, 0], [2, np.nan, 4]])
    >>> [part[1].round(2).tolist() for part in bridge(new_bridge(3), np.arange(3), table, 0 * table[[0, 0]])]
    [[2.0, 8.0, 4.0], [0.0, 3.16, 0.0]]
    """
    state, filled, sigmas = state.reshape(4, -1), table.copy(), np.zeros(table.shape)
    for epoch, row in enumerate(filled):
        gaps = np.isnan(row)
        if gaps.all():
            continue
        state[_GUESSED : _DISAGREED + 1, ~gaps] = 0
        if gaps.any():
            # One that has just returned would pass on the error of its own guess.
            guides = np.flatnonzero(~gaps & (state[_LIVE] > 0))
            if len(guides):
                changes, after = (row - state[_VALUE])[guides], np.searchsorted(places[guides], places[gaps])
                step = np.interp(places[gaps], places[guides], changes)
                state[_VALUE : _GUESSED + 1, gaps] += step
                beside = changes[np.clip([after - 1, after], 0, len(guides) - 1)]
                state[_DISAGREED, gaps] += (beside[1] - beside[0]) / 2
            row[gaps] = state[_VALUE, gaps]
            least = np.maximum(np.maximum(noise[epoch], noise[epoch, ~gaps].mean()), 1e-9)
            sigmas[epoch, gaps] = np.hypot.reduce([state[_GUESSED], state[_DISAGREED], least])[gaps]
        state[_VALUE], state[_LIVE] = row, ~gaps
    return filled, sigmas
