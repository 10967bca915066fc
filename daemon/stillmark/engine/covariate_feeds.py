"""Turns the `covariates` setting into loads, and fetches their readings from the history."""

from collections.abc import Callable
from functools import cache

import numpy as np

from stillmark.arrays import Ints, Rows, joined
from stillmark.config.models import ModelSettings
from stillmark.engine.stage import History
from stillmark.estimation.covariates.loads import SAMPLE
from stillmark.estimation.covariates.terms import LoadTerms
from stillmark.estimation.epochs import REACH
from stillmark.times import DAY, HOUR, SECOND, micros

_RUN_IN = 4096
"""Readings from before the channel's first, to start the moving means from."""
_LOOK_BACK = (HOUR, DAY, 8 * DAY, 64 * DAY, 512 * DAY, 2048 * DAY)


class Feeds:
    """A lag is one more load: the same channel, with its times moved on."""

    def __init__(self, settings: ModelSettings) -> None:
        self.terms: list[LoadTerms] = []
        self._sources: list[tuple[str, int]] = []
        for covariate in settings.covariates:
            is_level = settings.preset is not None and not self.terms
            if covariate.automatic and not is_level:
                self.terms.append(LoadTerms())
            else:
                powers = covariate.powers or (4 if is_level else 1)
                self.terms.append(LoadTerms(powers, [micros(span) for span in covariate.means]))
            self.terms += [LoadTerms(1, []) for _ in covariate.lags]
            self._sources += [(covariate.channel, lag) for lag in (0, *map(micros, covariate.lags))]

    def reader(self, history: History) -> Callable[[int | None, Ints], tuple[Rows, Ints]]:
        """Fetches from a cursor on, for readings at some times. Channels in step share the look-up."""

        @cache
        def between(cursor: int | None, first: int, last: int) -> tuple[Rows, Ints]:
            tables = []
            for channel, lag in self._sources:
                start = _run_in(history, channel, first - lag) if cursor is None else cursor - lag + 1
                rows = history.estimates(channel, start, last - lag + REACH)
                samples = np.empty(len(rows), SAMPLE)
                for name in ("value", "estimate", "sigma", "noise", "weight"):
                    samples[name] = rows[name]
                samples["time"] = rows["time"] + lag
                samples["interval"] = rows["interval"] * SECOND
                tables.append(samples)
            return joined(tables, SAMPLE), np.cumsum([len(table) for table in tables])

        return lambda cursor, times: between(cursor, int(times[0]), int(times[-1]))


def _run_in(history: History, channel: str, first: int) -> int:
    for span in _LOOK_BACK:
        if len(history.estimates(channel, first - span, first)) >= _RUN_IN:
            break
    return first - span
