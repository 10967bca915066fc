"""Brings every channel's estimates up to its readings.

A reading that follows on from its channel's state is run at once. Every other case is one case: the channel
is *behind*, and catches up from the store in slices, between the live work. That serves a restart, a late
reading, changed settings, an operator's edit, an import, a replay and the wait for a covariate.
"""

from collections.abc import Callable, Iterator, Mapping
from math import inf

import numpy as np

from stillmark.arrays import Bools, Rows, joined, runs
from stillmark.engine.stage import Run
from stillmark.pipeline.graph.listener import EngineError, Listener
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.tracking.back_fill import BackFill
from stillmark.pipeline.tracking.deriver import Deriver
from stillmark.readings import READING
from stillmark.store.store import Store
from stillmark.times import END

LIVE_SLICE = 4096
"""Readings that one queue may run in one turn: a few tens of milliseconds."""
_VISIT = 16
"""What fetching a channel's readings costs, in readings."""
COVARIATE_WAIT = 2.0
FIRST_HELPING, TURN_SECONDS = 256, 0.05
"""A reading of a failing slope can cost 30 times the usual. So a turn takes its readings in helpings, and is timed."""
Stopwatch = Callable[[], float]


class Runner:
    def __init__(self, store: Store, nodes: Nodes, listener: Listener, stopwatch: Stopwatch | None) -> None:
        """With no `stopwatch`, nobody waits for an alarm, and a turn takes as long as it needs."""
        self._store, self._nodes, self._listener, self._stopwatch = store, nodes, listener, stopwatch
        self._states, self._scheduler = nodes.states, nodes.scheduler
        self.back_fill = BackFill(store)
        self._deriver = Deriver(store, nodes, listener)

    def take(self, rows: Rows, late: Bools, *, live: bool) -> None:
        """Readings that were just stored. Those that are not live are history, and nothing is published of them."""
        if live and late.any():
            earlier, rows = rows.compress(late), rows.compress(~late)
            for channel, start, stop in runs(earlier["channel"]):
                if not self.back_fill.postpones(channel, earlier["time"][start:stop]):
                    self._nodes.back_fill(channel, earlier["time"][start:stop].tolist())
        direct = self._nodes.direct[rows["channel"]] & live
        done = self._run_at_once(rows if direct.all() else rows.compress(direct))
        direct[np.flatnonzero(direct)[done:]] = False
        behind = np.flatnonzero(~direct)
        for channel, start, _ in runs(rows["channel"][behind]):
            first = int(rows["time"][behind[start]])
            if live:
                self._store.channels.change_pending(channel).add([first], 0)
            self._nodes.rewind(channel, first, "back_fill" if live else "recomputed")

    def work(self, now: float, size: int) -> None:
        """Give each queue one turn. `now` is on a steady clock; at infinity, nothing waits for its inputs."""
        for node in self._scheduler.overdue(now):
            self._nodes.queue(node)
        for turn in self._scheduler.turns():
            left = size
            for helping in self._helpings(size):
                taken = self._serve(turn, min(helping, left), now, size)
                if not taken or (left := left - taken) <= 0:
                    break
        if self.back_fill.waiting and now < inf:
            due = self.back_fill.take_due(now, idle=not self._scheduler.has_long_work)
            if due:
                self._nodes.back_fill(*due)
        self._store.rewound.tidy(wholly=True)
        self._store.readings.tidy()
        self._store.derived.tidy()
        for channel in self._store.estimates.tidy():
            self._states.checkpoint(channel)

    def _helpings(self, most: int) -> Iterator[int]:
        """Numbers of readings, each to be run before the next is asked for. They double until the time is up."""
        if not self._stopwatch:
            yield most
            return
        began, helping = self._stopwatch(), FIRST_HELPING
        yield helping
        while 2 * (self._stopwatch() - began) < TURN_SECONDS:  # the next takes as long as all before it
            yield (helping := 2 * helping)

    def _run_at_once(self, readings: Rows) -> int:
        """Returns how many were run. The others must catch up from the store."""
        done = 0
        for helping in self._helpings(len(readings)):
            try:
                results = self._states.run(readings[done : done + helping])
            except EngineError:
                break
            for run in results:
                self._record(run, live=True)
                self._listener.ran(run)
            if (done := done + helping) >= len(readings):
                break
        return done

    def _serve(self, turn: Iterator[int], helping: int, now: float, size: int) -> int:
        """Advance the next nodes by a slice each, until that makes a helping. Returns the readings that it cost."""
        slices: dict[int, Rows] = {}
        taken = 0
        for node in turn:
            self._nodes.check_recipe(node)
            if self._store.is_derivation(node):
                taken += self._deriver.advance(node, now, size) + _VISIT
            else:
                slices[node] = self._next_slice(node, now, size)
                taken += len(slices[node]) + _VISIT
            if taken >= helping:
                break
        self._catch_up(slices, now, size)
        return taken

    def _next_slice(self, channel: int, now: float, size: int) -> Rows:
        source = self._nodes.source(channel)
        _, until = self._nodes.horizon(channel, int(source.latest["time"][channel]), now)
        return source.read(channel, self._states.cursor(channel) + 1, until, size)

    def _catch_up(self, slices: Mapping[int, Rows], now: float, size: int) -> None:
        try:
            done = self._states.run(joined(list(slices.values()), READING))
        except EngineError as error:
            for channel in slices:
                if len(slices) == 1:
                    self._nodes.give_up(channel, error)
                else:
                    self._catch_up({channel: self._next_slice(channel, now, size)}, now, size)
            return
        for run in done:
            # After a restart, the readings since the checkpoint are run again for the state's sake alone.
            new = run.rows["time"] > self._store.estimates.latest["time"][run.rows["channel"]]
            if not new.all():
                run.keep(new)
            self._record(run, live=False)
            self._listener.caught_up_on(run)
        for channel, rows in slices.items():
            newest = int(self._nodes.source(channel).latest["time"][channel])
            cursor = self._states.cursor(channel)
            if cursor < newest and len(rows) == size:
                self._scheduler.long.add(channel)
                self._nodes.queue(channel)
                self._listener.reached(channel, cursor, finished=False)
            else:
                self._scheduler.long.discard(channel)
                wait = COVARIATE_WAIT + (self._nodes.lag(channel, newest) if cursor < newest else 0.0)
                self._nodes.rest(channel, cursor, newest, now, wait, finished=cursor >= newest)

    def _record(self, run: Run, *, live: bool) -> None:
        """Store the results, and pass them on to the nodes that read them."""
        store, rows = self._store, run.rows
        store.estimates.append(rows)
        if run.events:
            store.events.add((store.channels.ids[event.channel], event) for event in run.events)
        feeding = np.flatnonzero(self._nodes.feeds[rows["channel"]])
        for channel, start, stop in runs(rows["channel"][feeding]):
            first, last = rows["time"][feeding[[start, stop - 1]]].tolist()
            pending = store.channels.pending.get(channel)
            fresh = first if live else max(first, pending.fresh) if pending else END
            for dependent in self._nodes.dependents(channel):
                if fresh <= last and store.is_derivation(dependent):
                    store.channels.change_pending(dependent).add([fresh], 0)
            self._nodes.input_changed(channel, first, "back_fill" if live or pending else "recomputed")
