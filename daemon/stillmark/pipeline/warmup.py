"""Compiles the kernels that a site needs, so that its first readings do not wait for that."""

import numpy as np

from stillmark.arrays import Rows
from stillmark.config.settings import SiteSettings
from stillmark.engine.cadence import PACE_SIZE, learn_paces, stale_limits
from stillmark.engine.records import ESTIMATE, Event
from stillmark.pipeline.plan import Plan
from stillmark.readings import Batch


class _NoHistory:
    def estimates(self, channel: str, start: int, end: int) -> Rows:
        return np.empty(0, ESTIMATE)

    def events(self, channel: str, kind: str, start: int, end: int) -> list[Event]:
        return []


def warm_up(site: SiteSettings) -> None:
    plan = Plan(site)
    patterns = ["#", *site.patterns()]
    profiles = {plan.profile(pattern.replace("+", "any").replace("#", "any")) for pattern in patterns}
    batch = Batch.of([("any", time, 1.0, np.nan) for time in (0, 1)])
    for profile in profiles:
        profile.restore(slot := profile.new_slot(), None)
        profile.run(batch.rows, np.full(2, slot), batch.names, _NoHistory())
    stale_limits(np.ones(2), np.ones(2))
    learn_paces(np.zeros((2, PACE_SIZE + 1))[:, 1:], np.arange(2), np.ones(2), np.empty(2))
