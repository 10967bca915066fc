"""The guaranteed interval of a channel with a stated error bound, and word of readings that contradict it."""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel
from stillmark.config.models import ModelSettings
from stillmark.engine.events import BoundViolated
from stillmark.engine.stage import Run, Stage, named
from stillmark.estimation import envelope
from stillmark.times import DAY

LEAST_PATIENCE = 8.0
"""A contradiction is news after this many readings without one. Each event doubles that."""
FORGIVEN = 1000
"""After this many readings without a contradiction, the doubling starts again."""


class Bounds(Stage):
    initial = named(envelope=envelope.INITIAL, contradictions=0.0, calm=np.inf, patience=LEAST_PATIENCE)

    def __init__(self, settings: ModelSettings) -> None:
        assert settings.error_bound is not None
        self._error_bound = settings.error_bound
        self._rate_bound = np.inf if settings.rate_bound is None else settings.rate_bound / DAY
        self._stated = settings.model_dump(include={"error_bound", "rate_bound"})

    def run(self, states: Rows, run: Run) -> None:
        news = np.zeros((len(run.rows), 2))
        _bound(states, run.slots, run.rows, self._error_bound, self._rate_bound, news)
        for i in np.flatnonzero(news[:, 0]).tolist():
            excess, count = float(news[i, 0]), int(news[i, 1])
            run.events.append(BoundViolated(*run.at(i), excess=excess, count=count, **self._stated))


@kernel
def _bound(
    states: Rows, slots: Ints, rows: Rows, error_bound: float, rate_bound: float, news: Floats
) -> None:
    for i in range(len(rows)):
        state, row = states[slots[i]], rows[i]
        excess = envelope.narrow(state.envelope, float(row["time"]), row["value"], error_bound, rate_bound)
        row["lower"], row["upper"] = state.envelope[envelope.LOWER], state.envelope[envelope.UPPER]
        if np.isinf(rate_bound):
            # A load that comes and goes moves the structure out and back, with no error at all.
            unloaded = row["value"] - (0.0 if np.isnan(row["effect"]) else row["effect"])
            excess = envelope.spike(state.envelope, unloaded, error_bound)
        if not excess > 0:
            state.calm += 1
            continue
        state.contradictions += 1
        if state.calm >= FORGIVEN:
            state.patience = LEAST_PATIENCE / 2
        if state.calm >= state.patience:
            news[i, 0], news[i, 1] = excess, state.contradictions
            state.patience *= 2
        state.calm = 0
