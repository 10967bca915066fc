"""Brings every channel's estimates up to its readings.

A reading that follows on from its channel's state is run at once. Every other case is one case: the channel
is *behind*, and catches up from the store in slices, between the live work. That serves a restart, a late
reading, changed settings, an operator's edit, an import, a replay and the wait for a covariate.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import inf

import numpy as np

from stillmark.arrays import Bools, Rows, grown, joined, runs
from stillmark.engine.records import Edits
from stillmark.engine.stage import Run
from stillmark.pipeline.agenda import Agenda, Wait
from stillmark.pipeline.listener import Listener
from stillmark.pipeline.plan import Plan, recipe_of
from stillmark.pipeline.states import States
from stillmark.readings import READING, Batch
from stillmark.store.series import Series
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END, SECOND

LIVE_SLICE = 4096
"""Readings that one queue may run in one turn: a few tens of milliseconds."""
_VISIT = 16
"""What fetching a channel's readings costs, in readings."""
COVARIATE_WAIT = 2.0


class Runner:
    def __init__(self, store: Store, plan: Plan, edits: Mapping[str, Edits], listener: Listener) -> None:
        self._store, self._plan, self._edits, self._listener = store, plan, edits, listener
        self._names, self._ids = store.channels.names, store.channels.ids
        self.states, self.agenda = States(store), Agenda()
        self._direct: Bools = np.zeros(0, bool)
        """Loaded, caught up, and in need of no other channel."""
        self._feeds: Bools = np.zeros(0, bool)
        self._settle_in(range(len(self._names)))
        self._relink()

    def add_channels(self, names: Sequence[str]) -> None:
        relinked = self._plan.meet(names)
        self._register(names)
        if relinked:
            self._relink()

    def take(self, rows: Rows, late: Bools, *, live: bool) -> None:
        """Readings that were just stored. Those that are not live are history, of which nothing is published."""
        direct = self._direct[rows["channel"]] & live
        if late.any():
            direct &= ~np.isin(rows["channel"], rows["channel"][late])
        if not direct.all():
            behind = np.flatnonzero(~direct)
            for channel, start, stop in runs(rows["channel"][behind]):
                these = behind[start:stop]
                times = rows["time"][these]
                if live:
                    self._store.channels.owe(channel).add(times.tolist(), int(late[these].sum()))
                self.rewind(channel, int(times[0]), live=live)
            rows = rows.compress(direct)
        for run in self.states.run(rows) if len(rows) else ():
            self._record(run, live=True)
            self._listener.ran(run)

    def rewind(self, node: int, time: int, *, live: bool = False) -> None:
        """Void what the node has said from `time` on, and all that was made from that."""
        store, name = self._store, self._names[node]
        if store.is_derivation(node):
            self._rewind_derivation(node, time, live)
        elif time <= self._done(node) or time == BEGINNING:
            store.estimates.delete(node, time)
            store.events.void(node, max(time, store.pruned(node)))
            self.states.forget_from(node, time)
            self._listener.rewound(node, time, live)
            for dependent in self._plan.dependents.get(name, ()):
                if dependent in self._ids:
                    self.rewind(self._ids[dependent], time, live=live)
        self.queue(node)

    def edited(self, channel: int, time: int) -> None:
        self._settle_in([channel])
        self.rewind(channel, time)

    def work(self, now: float = inf, size: int = LIVE_SLICE) -> None:
        """Give each queue one turn. `now` is on a steady clock; at infinity, nothing waits for its inputs."""
        for node in [node for node, wait in self.agenda.waits.items() if wait.deadline <= now]:
            self.queue(node)
        for turn in self.agenda.turns():
            slices: dict[int, Rows] = {}
            left = size
            for node in turn:
                self._check_recipe(node)
                if self._store.is_derivation(node):
                    left -= self._derive(node, now, size) + _VISIT
                else:
                    slices[node] = self._next_slice(node, now, size)
                    left -= len(slices[node]) + _VISIT
                if left <= 0:
                    break
            self._catch_up(slices, now, size)
        self._store.readings.tidy()
        self._store.derived.tidy()
        for channel in self._store.estimates.tidy():
            self.states.checkpoint(channel)

    def checkpoint(self, channels: Iterable[int]) -> None:
        for channel in channels:
            self.states.checkpoint(channel)

    def _register(self, names: Sequence[str]) -> None:
        first = len(self._names)
        self._store.add_channels(names)
        self._settle_in(range(first, len(self._names)))

    def _settle_in(self, nodes: Iterable[int]) -> None:
        """Give each channel its profile, and queue whatever the store shows to be behind or outdated."""
        store = self._store
        self._direct, self._feeds = (
            grown(flags, len(self._names), False) for flags in (self._direct, self._feeds)
        )
        for node in nodes:
            name = self._names[node]
            if store.is_derivation(node):
                self.queue(node)
                continue
            self.states.assign(node, self._plan.profile(name, self._edits.get(name)))
            self._direct[node], self._feeds[node] = False, name in self._plan.dependents
            behind = self._source(node).latest["time"][node] > store.estimates.latest["time"][node]
            outdated = store.channels.recipes[node] not in ("", self._recipe(node))
            if behind or outdated or node in store.channels.owed:
                self.queue(node)

    def _relink(self) -> None:
        self._register([node for node in self._plan.derivations if node not in self._ids])
        for name in self._plan.dependents.keys() & self._ids.keys():
            self._feeds[self._ids[name]] = True
        for name in self._plan.derivations:
            self.queue(self._ids[name])

    def queue(self, node: int) -> None:
        self._direct[node] = False
        depth = self._plan.depth.get(self._names[node], 0)
        self.agenda.add(node, depth, live=node in self._store.channels.owed)

    def _recipe(self, node: int) -> str:
        if not self._store.is_derivation(node):
            return recipe_of(self.states.profile(node).definition)
        derivation = self._plan.derivations.get(self._names[node])
        return recipe_of(f"{derivation.definition} {derivation.inputs}") if derivation else "gone"

    def _check_recipe(self, node: int) -> None:
        saved, recipe = self._store.channels.recipes[node], self._recipe(node)
        if saved != recipe:
            if saved:
                self.rewind(node, BEGINNING)
            self._store.channels.set_recipe(node, recipe)

    def _source(self, channel: int) -> Series:
        return self._store.derived if self._names[channel] in self._plan.maker else self._store.readings

    def _done(self, channel: int) -> int:
        """Readings that a stage turned away leave no estimate, so the state may be the further of the two."""
        stored = int(self._store.estimates.latest["time"][channel])
        if self.states.is_loaded(channel):
            return max(stored, self.states.cursor(channel))
        return max(stored, self._store.checkpoints.latest_time(channel))

    def _horizon(self, node: int, newest: int, now: float) -> tuple[int, int]:
        """The time up to which the node's inputs are settled, and the time up to which none is expected.

        Results never depend on these, since a change to an input rewinds the node. They only spare it
        publishing an estimate that it would soon take back.
        """
        settled = expected = END
        latest, patient = self._store.estimates.latest, self._store.is_derivation(node)
        for name in self._plan.inputs(self._names[node]):
            source, maker = self._ids.get(name), self._ids.get(self._plan.maker.get(name, ""))
            time = BEGINNING if source is None else int(latest["time"][source])
            if source in self.agenda.behind or maker in self.agenda.behind:
                settled = min(settled, time)
            usual = 0.0 if source is None or patient else np.nan_to_num(latest["interval"][source])
            expected = min(expected, time + int(usual * SECOND / 2))
        wait = self.agenda.waits.get(node)
        if now == inf or (wait and wait.deadline <= now):
            expected = max(expected, wait.newest) if wait and wait.newest < newest and now < inf else END
        return settled, min(settled, expected)

    def _hold(self, node: int, newest: int, now: float, seconds: float) -> None:
        wait = self.agenda.waits.get(node)
        if wait is None or wait.deadline <= now:
            self.agenda.waits[node] = Wait(now + seconds, newest)

    def _next_slice(self, channel: int, now: float, size: int) -> Rows:
        source = self._source(channel)
        _, until = self._horizon(channel, int(source.latest["time"][channel]), now)
        return source.read(channel, self.states.cursor(channel) + 1, until, size)

    def _catch_up(self, slices: Mapping[int, Rows], now: float, size: int) -> None:
        readings = joined(list(slices.values()), READING)
        for run in self.states.run(readings) if len(readings) else ():
            # After a restart, the readings since the checkpoint are run again for the state's sake alone.
            run.keep(run.rows["time"] > self._store.estimates.latest["time"][run.rows["channel"]])
            self._record(run, live=False)
            self._listener.caught_up_on(run)
        for channel, rows in slices.items():
            newest, cursor = int(self._source(channel).latest["time"][channel]), self.states.cursor(channel)
            if cursor >= newest:
                self.agenda.finish(channel)
                self._direct[channel] = not self.states.profile(channel).inputs
            elif len(rows) == size:
                self.queue(channel)
            else:
                self._hold(channel, newest, now, COVARIATE_WAIT)
            self._listener.reached(channel, cursor, finished=cursor >= newest)

    def _record(self, run: Run, *, live: bool) -> None:
        store, rows = self._store, run.rows
        store.estimates.append(rows)
        if run.events:
            store.events.add((self._ids[event.channel], event) for event in run.events)
        feeding = np.flatnonzero(self._feeds[rows["channel"]])
        for channel, start, stop in runs(rows["channel"][feeding]):
            first, last = rows["time"][feeding[[start, stop - 1]]].tolist()
            owed = store.channels.owed.get(channel)
            fresh = first if live else max(first, owed.fresh) if owed else END
            for name in self._plan.dependents[self._names[channel]]:
                if (dependent := self._ids.get(name)) is not None:
                    if fresh <= last and store.is_derivation(dependent):
                        store.channels.owe(dependent).add([fresh], 0)
                    self.rewind(dependent, first, live=live or owed is not None)

    def _rewind_derivation(self, node: int, time: int, live: bool) -> None:
        store, key = self._store, f"outputs {self._names[node]}"
        if time > store.checkpoints.latest_time(node) and time != BEGINNING:
            return
        store.checkpoints.delete(node, time, END)
        start = store.checkpoints.latest_time(node) + 1
        store.events.void(node, max(start, store.pruned(node)))
        for output in store.memory.get(key, ()):
            store.derived.delete(output, start)
            self.rewind(output, start, live=live)

    def _derive(self, node: int, now: float, size: int) -> int:
        """Returns how many rows it read."""
        store, derivation = self._store, self._plan.derivations.get(self._names[node])
        after, state = store.checkpoints.latest(node)
        sources = [self._ids[name] for name in derivation.inputs if name in self._ids] if derivation else []
        newest = int(store.estimates.latest["time"][sources].max(initial=BEGINNING))
        if derivation is None or newest <= after:
            self.agenda.finish(node)
            store.channels.paid(node)
            return 0
        settled, complete = self._horizon(node, newest, now)
        share = max(size // len(sources), 256)
        end = min(settled, *(store.estimates.end_of(source, after + 1, share) for source in sources))
        start = max(after + 1 - derivation.lookback - (derivation.lookback > 0), BEGINNING)
        series = {name: self.states.history.estimates(name, start, end) for name in derivation.inputs}
        state = derivation.initial.copy() if state is None else state
        complete = min(complete, end) if end < newest else complete
        made = derivation.derive(state, series, self.states.history, after, complete)
        cursor = newest if made.cursor >= END else made.cursor
        if cursor > after:
            store.checkpoints.save(node, cursor, state)
            store.events.add((node, event) for event in made.events)
            self._take_derived(node, Batch.of(made.readings))
            self._listener.derived(node, made.events)
        if finished := cursor >= newest or complete == END:
            self.agenda.finish(node)
        elif end < min(settled, newest) and cursor > after:
            self.queue(node)
        else:
            self._hold(node, newest, now, derivation.wait)
        self._listener.reached(node, cursor, finished=finished)
        return sum(map(len, series.values()))

    def _take_derived(self, node: int, batch: Batch) -> None:
        store, key = self._store, f"outputs {self._names[node]}"
        if new := [name for name in batch.names if name not in self._ids]:
            self._register(new)
        outputs = [self._ids[name] for name in batch.names]
        if not set(outputs) <= set(known := store.memory.get(key, ())):
            store.memory[key] = sorted({*known, *outputs})
        rows = batch.rows
        rows["channel"] = np.array(outputs, np.int64)[rows["channel"]]
        rows = rows.take(np.lexsort((rows["time"], rows["channel"])))
        store.derived.append(rows)
        fresh = owed.fresh if (owed := store.channels.owed.get(node)) else END
        for channel, start, stop in runs(rows["channel"]):
            first, last = rows["time"][[start, stop - 1]].tolist()
            if last >= fresh:
                store.channels.owe(channel).add([max(first, fresh)], 0)
            self.rewind(channel, first)
