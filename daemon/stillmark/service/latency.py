"""The time from a message's arrival to its commit, as a histogram."""

from collections.abc import Sequence

import numpy as np

from stillmark.readings import Message
from stillmark.times import SECOND

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, float("inf"))


class Latency:
    """Filled a batch at a time, which prometheus-client's own histogram cannot be."""

    def __init__(self) -> None:
        self.counts, self.total = np.zeros(len(BOUNDS), np.int64), 0.0

    def observe(self, messages: Sequence[Message], now: int) -> None:
        if messages:
            seconds = (now - np.array([message.arrival for message in messages])).clip(min=0) / SECOND
            self.counts += np.bincount(np.searchsorted(BOUNDS, seconds), minlength=len(BOUNDS))
            self.total += float(seconds.sum())
