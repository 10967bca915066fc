"""Deletes readings for their age, and keeps what a rebuild would otherwise lose with them."""

from collections.abc import Iterator
from datetime import timedelta

from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.graph.plan import Plan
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
            if not self._store.is_derivation(self._next) and self._next not in self._nodes.scheduler.behind:
                self._prune(self._next, now, self._age or 0)

    def _prune(self, channel: int, now: int, age: int) -> None:
        store, name, ids = self._store, self._store.channels.names[channel], self._store.channels.ids
        # The age counts from the channel's last reading too, so a clock that leaps ahead deletes nothing.
        cut = min(now, int(store.estimates.latest["time"][channel])) - age
        first = store.estimates.first_time(channel)
        if first is None or cut - first < max(DAY, age // 10):
            return
        cut = int(store.estimates.read(channel, cut, limit=1)["time"][0])
        if any(
            self._must_wait(n, cut) or self._needs_all_history(n) for n in self._with_followers(name, set())
        ):
            return
        # What is made of the channel loses its first readings too, when it is next rebuilt.
        for node in self._with_followers(name, set()):
            if node == name or node in self._plan.maker:
                self._keep_reference(node, cut)
        self._nodes.states.checkpoint(channel, always=True)
        for series in (store.readings, store.derived, store.estimates):
            series.delete(channel, BEGINNING, cut - 1)
        store.checkpoints.delete(channel, BEGINNING, cut - 1)
        for node in (name, self._plan.maker.get(name, name)):
            store.cuts[str(ids[node])] = cut

    def _with_followers(self, node: str, seen: set[str]) -> Iterator[str]:
        if node not in seen and node in self._store.channels.ids:
            seen.add(node)
            yield node
            made = self._plan.derivations[node].outputs if node in self._plan.derivations else ()
            for follower in (*self._plan.dependents.get(node, ()), *made):
                yield from self._with_followers(follower, seen)

    def _must_wait(self, node: str, cut: int) -> bool:
        works = (action.span for action in self._actions.in_force(node, "maintenance"))
        rebuilding = self._store.channels.ids[node] in self._nodes.scheduler.rebuilding
        return rebuilding or any(work.start <= cut <= work.end for work in works)

    def _needs_all_history(self, node: str) -> bool:
        """A frozen model is learned from the early readings, and a common mode is summed up from the first."""
        if node in self._plan.derivations:
            return False
        recipe = self._plan.profile(node).recipe
        return bool(recipe.settings.freeze_at) or (self._plan.is_group_output(node) and recipe.tracked)

    def _keep_reference(self, name: str, cut: int) -> None:
        store, channel = self._store, self._store.channels.ids[name]
        rows = store.estimates.read(channel, min(cut, int(store.estimates.latest["time"][channel])), limit=1)
        for time, estimate, moved, offset in rows[["time", "estimate", "displacement", "offset"]].tolist():
            if time > store.references.get(name, (BEGINNING,))[0]:
                store.references[name] = time, estimate - moved, offset
