"""Deletes readings for their age, and keeps what a rebuild would otherwise lose with them."""

from datetime import timedelta

from stillmark.pipeline.actions import Actions
from stillmark.pipeline.nodes import Nodes
from stillmark.pipeline.plan import Plan
from stillmark.store.store import Store
from stillmark.times import BEGINNING, DAY, micros

_CHANNELS_A_TICK = 50


class Retention:
    def __init__(
        self, store: Store, plan: Plan, actions: Actions, nodes: Nodes, age: timedelta | None
    ) -> None:
        self._store, self._plan, self._actions, self._nodes = store, plan, actions, nodes
        self._age = micros(age) if age else None
        self._next = 0

    def prune(self, now: int) -> None:
        """A few channels at each call, in turn."""
        count = len(self._store.channels)
        for _ in range(min(count, _CHANNELS_A_TICK) if self._age else 0):
            self._next = (self._next + 1) % count
            if not self._store.is_derivation(self._next) and self._next not in self._nodes.agenda.behind:
                self._prune(self._next, now, self._age or 0)

    def _prune(self, channel: int, now: int, age: int) -> None:
        store, name = self._store, self._store.channels.names[channel]
        # The age counts from the channel's last reading too, so a clock that leaps ahead deletes nothing.
        cut = min(now, int(store.estimates.latest["time"][channel])) - age
        first = store.estimates.first_time(channel)
        if first is None or cut - first < max(DAY, age // 10) or self._teaches_a_frozen_model(name):
            return
        (kept,) = store.estimates.read(channel, cut, limit=1)
        cut = int(kept["time"])
        if any(
            work.span.start <= cut <= work.span.end for work in self._actions.in_force(name, "maintenance")
        ):
            return
        store.references[name] = cut, float(kept["estimate"] - kept["displacement"])
        self._nodes.states.checkpoint(channel)
        for series in (store.readings, store.derived, store.estimates):
            series.delete(channel, BEGINNING, cut - 1)
        store.checkpoints.delete(channel, BEGINNING, cut - 1)
        for node in (name, self._plan.maker.get(name, name)):
            store.cuts[str(store.channels.ids[node])] = cut

    def _teaches_a_frozen_model(self, name: str) -> bool:
        """Its coefficients can only be learned again from the readings before it was frozen."""
        if name not in self._plan.derivations and self._plan.profile(name).recipe.settings.freeze_at:
            return True
        made = self._plan.derivations[name].outputs if name in self._plan.derivations else ()
        return any(map(self._teaches_a_frozen_model, (*self._plan.dependents.get(name, ()), *made)))
