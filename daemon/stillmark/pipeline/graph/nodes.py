"""The plan laid over the store: which channels and derivations are behind, and what a change takes back."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf, isnan

import numpy as np

from stillmark.arrays import Bools, grown
from stillmark.engine.edits import Edits
from stillmark.estimation.epochs import REACH, joins
from stillmark.pipeline.graph.listener import Cause, EngineError, Listener
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.graph.scheduler import Scheduler
from stillmark.pipeline.graph.states import States
from stillmark.store.series import Series
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END, SECOND


class Nodes:
    def __init__(self, store: Store, plan: Plan, edits: Mapping[str, Edits], listener: Listener) -> None:
        self._store, self.plan, self._edits, self._listener = store, plan, edits, listener
        self._names, self._ids = store.channels.names, store.channels.ids
        self.states, self.scheduler = States(store), Scheduler()
        self.direct: Bools = np.zeros(0, bool)
        """Loaded, caught up, and in need of no other channel."""
        self.feeds: Bools = np.zeros(0, bool)
        """Read by another node."""
        self.failed: set[int] = set()
        self._settle_in(range(len(self._names)))
        self._relink()

    def add_channels(self, names: Sequence[str]) -> None:
        """New ones, and those that only earlier settings had named or made."""
        relinked = self.plan.meet(names)
        self.register([name for name in names if name not in self._ids])
        for channel in map(self._ids.__getitem__, names):
            if not self.states.profile(channel).inputs and channel not in self.scheduler.behind:
                self.check_recipe(channel)
                self.states.cursor(channel)
                self.direct[channel] = True
        if relinked:
            self._relink()

    def register(self, names: Sequence[str]) -> None:
        """Nodes that the plan knows already."""
        first = len(self._names)
        self._store.add_channels(names)
        self._settle_in(range(first, len(self._names)))

    def edited(self, channel: int, time: int) -> None:
        self._settle_in([channel])
        self.rewind(channel, time, "action")

    def queue(self, node: int, *, rebuilding: bool = False) -> None:
        self.direct[node] = False
        if node not in self.failed:
            depth = self.plan.depth.get(self._names[node], 0)
            self.scheduler.add(node, depth, live=node in self._store.channels.pending)
            if rebuilding:
                self.scheduler.rebuilding.add(node)

    def rest(self, node: int, cursor: int, newest: int, now: float, wait: float, *, finished: bool) -> None:
        """The node has used all that it can for now. It is not finished while a source is being rebuilt."""
        scheduler, is_channel = self.scheduler, not self._store.is_derivation(node)
        sources = self.plan.sources(self._names[node]) if scheduler.rebuilding else ()
        if any(self._ids.get(name) in scheduler.rebuilding for name in sources):
            scheduler.rebuilding.add(node)
            finished, newest = False, END
        elif finished or scheduler.is_overdue(node, now):
            self._end_rebuild(node)
            if is_channel:
                self._listener.up_to_date(node, cursor)
        if finished:
            scheduler.finish(node)
            self.direct[node] = is_channel and not self.states.profile(node).inputs
        else:
            scheduler.hold(node, newest, now, wait)
        self._listener.reached(node, cursor, finished=finished)

    def rewind(self, node: int, time: int, cause: Cause = "recomputed") -> None:
        """Void what the node has said from `time` on, and all that was made from that; then queue it."""
        store = self._store
        if voids := time == BEGINNING or time <= self._done(node):
            self.failed.discard(node)
            if store.is_derivation(node):
                self._rewind_derivation(node, time, cause)
            else:
                if store.estimates.latest["time"][node] > store.rewound.latest["time"][node]:
                    store.rewound.append(store.estimates.latest[node : node + 1].copy())
                store.estimates.delete(node, time)
                store.events.void(node, max(time, store.pruned(node)))
                self.states.forget_from(node, time)
                self._listener.rewound(node, time, cause)
                self.input_changed(node, time, cause)
        self.queue(node, rebuilding=voids)

    def input_changed(self, channel: int, time: int, cause: Cause) -> None:
        """Rewind the nodes that read the channel. A stage's reading may be earlier in the epoch than its input."""
        store, other_before = self._store, None
        for node in self.dependents(channel):
            start = time
            if not store.is_derivation(node) and self._done(node) >= time - REACH > BEGINNING:
                if other_before is None:
                    other_before = int(
                        store.estimates.read_back(channel, time - 1, 1)["time"].max(initial=BEGINNING)
                    )
                if 2 * self._done(node) > time + other_before:
                    own = self.source(node).read(node, time - 3 * REACH, time - 1)["time"].astype(np.float64)
                    joined = joins(
                        np.append(-np.inf, own[:-1]), own, np.float64(other_before), np.float64(time)
                    )
                    start = int(own[joined].min(initial=time))
            self.rewind(node, start, cause)

    def back_fill(self, channel: int, times: Sequence[int]) -> None:
        """Take in live readings that came late. The times are in order."""
        channels, name = self._store.channels, self._names[channel]
        channels.change_pending(channel).add(list(times), len(times))
        self.rewind(channel, times[0], "back_fill")
        for node in (self._ids.get(made) for made in (name, *self.plan.made_from([name]))):
            if node in channels.pending:
                start, end = channels.pending[node].filled or (END, BEGINNING)
                channels.change_pending(node).filled = min(start, times[0]), max(end, times[-1])

    def give_up(self, node: int, error: EngineError) -> None:
        self.failed.add(node)
        self.scheduler.finish(node)
        self._listener.failed(node, error)

    def is_outdated(self, node: int) -> bool:
        """Other settings, or another release, made what it has."""
        return self._store.channels.recipes[node] not in ("", self.plan.recipe(self._names[node]))

    def check_recipe(self, node: int) -> None:
        """Start the node over if it is outdated."""
        saved, recipe = self._store.channels.recipes[node], self.plan.recipe(self._names[node])
        if saved != recipe:
            if saved:
                self.rewind(node, BEGINNING)
            self._store.channels.set_recipe(node, recipe)

    def source(self, channel: int) -> Series:
        return self._store.derived if self._names[channel] in self.plan.maker else self._store.readings

    def dependents(self, channel: int) -> list[int]:
        names = self.plan.dependents.get(self._names[channel], ())
        return [self._ids[name] for name in names if name in self._ids]

    def horizon(self, node: int, newest: int, now: float) -> tuple[int, int]:
        """The time up to which the node's inputs are settled, and the time up to which no more is expected.

        Results never depend on these, since a change to an input rewinds the node. They only spare it
        publishing an estimate that it would soon take back.
        """
        settled = expected = END
        latest, behind = self._store.estimates.latest, self.scheduler.behind
        times, intervals, strict = latest["time"], latest["interval"], self._store.is_derivation(node)
        for name in self.plan.inputs(self._names[node]):
            source = self._ids.get(name)
            time = BEGINNING if source is None else int(times[source])
            if source in behind or self._ids.get(self.plan.maker.get(name, "")) in behind:
                settled = min(settled, time)
            if source is not None and not strict and not isnan(intervals[source]):
                time += int(intervals[source] * SECOND / 2)
            expected = min(expected, time)
        if now == inf:
            expected = END
        elif self.scheduler.is_overdue(node, now):
            awaited = self.scheduler.waits[node].newest
            expected = max(expected, awaited) if awaited < newest else END
        return settled, min(settled, expected)

    def lag(self, channel: int, time: int) -> float:
        """Seconds after a reading at which the rest of its epoch is due, going by the inputs' usual intervals."""
        latest = self._store.estimates.latest
        sources = latest[
            [self._ids[name] for name in self.plan.inputs(self._names[channel]) if name in self._ids]
        ]
        heard = sources["time"].astype(np.float64)
        due = heard + sources["interval"] * SECOND
        joined = joins(np.float64(latest["time"][channel]), np.float64(time), heard, due)
        return float((due[joined] - time).max(initial=0.0)) / SECOND

    def _settle_in(self, nodes: Iterable[int]) -> None:
        """Give each channel its profile, and queue whatever the store shows to be behind or outdated."""
        store = self._store
        self.direct = grown(self.direct, len(self._names), False)
        self.feeds = grown(self.feeds, len(self._names), False)
        for node in nodes:
            name = self._names[node]
            if store.is_derivation(node):
                self.queue(node, rebuilding=True)
                continue
            self.states.assign(node, self.plan.profile(name, self._edits.get(name)))
            self.direct[node], self.feeds[node] = False, name in self.plan.dependents
            behind = store.readings.latest["time"][node] > store.estimates.latest["time"][node]
            # A derived channel can be level with its readings while its maker is far behind.
            if behind or self.is_outdated(node) or node in store.channels.pending or name in self.plan.maker:
                self.queue(node, rebuilding=True)

    def _end_rebuild(self, node: int) -> None:
        rebuilding = self.scheduler.rebuilding
        if node in rebuilding:
            rebuilding.remove(node)
            self._store.rewound.delete(node)
            for follower in (*self.dependents(node), *self._store.outputs.get(str(node), ())):
                if follower in rebuilding:
                    self.queue(follower)

    def _relink(self) -> None:
        self.register([node for node in self.plan.derivations if node not in self._ids])
        for name in self.plan.dependents.keys() & self._ids.keys():
            self.feeds[self._ids[name]] = True
        for name in self.plan.derivations:
            self.queue(self._ids[name])

    def _done(self, node: int) -> int:
        """Readings that a stage turned away leave no estimate, so the state may be the further of the two."""
        stored = int(self._store.estimates.latest["time"][node])
        if self.states.is_loaded(node):
            return max(stored, self.states.cursor(node))
        return max(stored, self._store.checkpoints.latest_time(node))

    def _rewind_derivation(self, node: int, time: int, cause: Cause) -> None:
        store = self._store
        store.checkpoints.delete(node, time, END)
        start = store.checkpoints.latest_time(node) + 1
        store.events.void(node, max(start, store.pruned(node)))
        for output in store.outputs.get(str(node), ()):
            store.derived.delete(output, start)
            self.rewind(output, start, cause)
