"""Infers a silent member from the few others that move most like it, by the state-space model that EM learns.

A model of the whole group would cost the cube of its size at each epoch, and add little.
"""

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.estimation.batch.gaps.state_space import GroupModel, GroupState, learn_group

PREDICTORS = 5
FEWEST_EPOCHS = 20
_RUN_IN = 30
"""Epochs through which the filter is run before it is asked."""
_DISAGREEMENT = 6.0
"""Sigmas by which a predictor must differ from all the others for its move to be its own."""


def record_type(predictors: int) -> np.dtype[np.void]:
    """The silent member comes first in each vector. Time is counted in its intervals, from the learning."""
    vector, matrix = (predictors + 1,), (predictors + 1, predictors + 1)
    vectors = ("mean", "trend", "noise", "shift", "values")
    return np.dtype(
        [(name, "f8") for name in ("size", "epochs", "persistence", "now", "heard")]
        + [(name, "f8", vector) for name in vectors]
        + [(name, "f8", matrix) for name in ("steps", "covariance")]
    )


def most_correlated(table: Floats) -> Ints:
    """Column 0, and then the columns whose changes, quick and slow, correlate best with its own."""
    likeness = np.zeros(table.shape[1])
    for lag in (1, 8):
        changes = table[lag:] - table[:-lag]
        known = ~np.isnan(changes) & ~np.isnan(changes[:, :1])
        counts = known.sum(axis=0)
        own, other = np.where(known, changes[:, :1], 0), np.where(known, changes, 0)
        own, other = (known * (x - x.sum(axis=0) / np.maximum(counts, 1)) for x in (own, other))
        squares = (own**2).sum(axis=0) * (other**2).sum(axis=0)
        likeness += (own * other).sum(axis=0) ** 2 / (squares + 1e-300) * counts / (counts + FEWEST_EPOCHS)
    enough = np.count_nonzero(~np.isnan(table), axis=0) >= FEWEST_EPOCHS
    order = [j for j in np.argsort(-likeness, kind="stable") if j and enough[j]]
    return np.array([0, *order[: min(PREDICTORS, len(table) // 10)]])


class Imputer:
    """A view of one member's record."""

    def __init__(self, record: np.void) -> None:
        self._record = record

    def learn(self, table: Floats) -> None:
        """The table's rows are evenly spaced, and its last is time 0. Each column's creep is taken out first."""
        record, size, times = self._record, table.shape[1], np.arange(1.0 - len(table), 1)
        seen = ~np.isnan(table)
        trend = np.array(
            [np.polyfit(times[s], y[s] - y[s][0], 1)[0] for y, s in zip(table.T, seen.T, strict=True)]
        )
        model = learn_group(table - np.outer(times, trend), rounds=24)
        record["size"], record["epochs"], record["persistence"] = size, len(table), model.persistence
        record["mean"][:size], record["trend"][:size] = model.mean, trend
        record["noise"][:size], record["steps"][:size, :size] = model.noise_variances, model.step_covariance

    def start(self, table: Floats, now: float) -> None:
        """Catch up on a table that ends at the time `now`, with the member's last reading."""
        record, table = self._record, table[-_RUN_IN:]
        record["shift"], record["now"], record["heard"] = 0.0, now - len(table), now
        self._keep(self._model().start())
        for row in table:
            self.step(row, record["now"] + 1)

    def step(self, row: Floats, now: float) -> tuple[float, float]:
        """What the member would have read at `now`, and the sigma of that."""
        record, model, size = self._record, self._model(), len(row)
        state = GroupState(record["values"][:size], record["covariance"][:size, :size])
        state = model.step(state, np.full(size, np.nan), max(now - record["now"], 0.0))
        row = row - record["trend"][:size] * now
        record["shift"][:size] += _lone_move(state, model, row - record["shift"][:size])
        state = model.step(state, row - record["shift"][:size], 0.0)
        self._keep(state)
        record["now"] = now
        # A short record understates how far a channel strays, and its trend is uncertain. Both tell with time.
        silence = max(now - record["heard"], 0.0) / record["epochs"]
        doubt = 1 + 3 * size / record["epochs"] + 20 * silence / (1 + 10 * silence) + 2 * silence
        variance = (state.sigmas[0] ** 2 + model.noise_variances[0]) * doubt
        return float(state.values[0] + record["trend"][0] * now + record["shift"][0]), float(
            np.sqrt(variance)
        )

    def _model(self) -> GroupModel:
        record, size = self._record, int(self._record["size"])
        steps = record["steps"][:size, :size].copy()
        return GroupModel(
            record["mean"][:size], float(record["persistence"]), steps, record["noise"][:size].copy()
        )

    def _keep(self, state: GroupState) -> None:
        size = len(state.values)
        self._record["values"][:size], self._record["covariance"][:size, :size] = state


def _lone_move(state: GroupState, model: GroupModel, row: Floats) -> Floats:
    """The move of the one channel, if there is one, that alone disagrees with the rest (Baarda's data snooping).

    Its tracker has accepted the move as real, but cannot know whether the others share it.
    """
    steps, seen = np.zeros(len(row)), np.flatnonzero(~np.isnan(row) & (model.noise_variances > 0))
    if len(seen) >= 2:
        precision = np.linalg.inv(state.covariance[np.ix_(seen, seen)] + np.diag(model.noise_variances[seen]))
        misses = (row - state.values)[seen]
        pulls = precision @ misses
        squares = pulls**2 / precision.diagonal()
        j = squares.argmax()
        if squares[j] > _DISAGREEMENT**2 > misses @ pulls - squares[j]:
            steps[seen[j]] = pulls[j] / precision[j, j]
    return steps
