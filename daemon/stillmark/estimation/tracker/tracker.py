"""The tracker as a Python object."""

from datetime import datetime

import numpy as np

from stillmark.estimation.tracker.model import Model
from stillmark.estimation.tracker.results import FLAG_NAMES, Estimate
from stillmark.times import SECOND, micros


class Tracker:
    def __init__(self) -> None:
        self._model = Model(1e6, (), "auto")
        self._states = self._model.initial[None].copy()

    def update(self, time: datetime | float, value: float, sigma: float | None = None) -> Estimate:
        now = micros(time) if isinstance(time, datetime) else round(time * SECOND)
        numbers, flags, found = self._model.advance(
            self._states, np.zeros(1, np.int64), np.array([now]), np.array([float(value)]), np.array([np.nan])
        )
        names = tuple(name for bit, name in enumerate(FLAG_NAMES) if flags[0] >> bit & 1)
        return Estimate._make((*numbers[0].tolist(), names, tuple(f.event(now) for f in found)))
