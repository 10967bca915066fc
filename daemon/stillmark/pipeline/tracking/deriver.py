"""Feeds a derivation the estimates that it has not yet used, and stores the readings that it makes."""

from math import inf

import numpy as np

from stillmark.arrays import runs
from stillmark.pipeline.graph.listener import EngineError, Listener, contained
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.readings import Batch
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END

_LEAST_SHARE = 256
"""Rows of each input in one slice, however many inputs there are."""


class Deriver:
    def __init__(self, store: Store, nodes: Nodes, listener: Listener) -> None:
        self._store, self._nodes, self._listener = store, nodes, listener

    def advance(self, node: int, now: float, size: int) -> int:
        """One slice. Returns how many rows it read."""
        store, nodes, ids = self._store, self._nodes, self._store.channels.ids
        derivation, history = nodes.plan.derivations.get(store.channels.names[node]), nodes.states.history
        after, state = store.checkpoints.latest(node)
        sources = [ids[name] for name in derivation.inputs if name in ids] if derivation else []
        newest = int(store.estimates.latest["time"][sources].max(initial=BEGINNING))
        if derivation is None or newest <= after:
            nodes.rest(node, after, newest, now, derivation.wait if derivation else 0.0, finished=True)
            return 0

        settled, complete = nodes.horizon(node, newest, now)
        share = max(size // len(sources), _LEAST_SHARE)
        end = min(settled, *(store.estimates.end_of(source, after + 1, share) for source in sources))
        if (most := derivation.epochs_at_once) and now < inf:
            firsts = (store.estimates.read(source, after + 1, limit=most)["time"] for source in sources)
            end = min([end, *(int(times[-1]) for times in firsts if len(times) == most)])
        complete = min(complete, end) if end < newest else complete
        start = max(after - derivation.lookback, BEGINNING) if derivation.lookback else after + 1
        series = {name: history.estimates(name, start, end) for name in derivation.inputs}
        state = derivation.initial.copy() if state is None else state
        try:
            with contained():
                made = derivation.derive(state, series, history, after, complete)
        except EngineError as error:
            nodes.give_up(node, error)
            return 0

        cursor = newest if made.cursor >= END else made.cursor
        if cursor > after:
            store.checkpoints.save(node, cursor, state)
            store.events.add((node, event) for event in made.events)
            self._store_readings(node, Batch.of(made.readings))
            self._listener.derived(node, made.events)
        if after < cursor and end < min(settled, newest):
            nodes.queue(node)
            self._listener.reached(node, cursor, finished=False)
        else:
            wait = derivation.wait + made.wait
            nodes.rest(node, cursor, newest, now, wait, finished=cursor >= newest or complete == END)
        return sum(map(len, series.values()))

    def _store_readings(self, node: int, batch: Batch) -> None:
        store, ids = self._store, self._store.channels.ids
        if new := [name for name in batch.names if name not in ids]:
            self._nodes.register(new)
        outputs = [ids[name] for name in batch.names]
        if not set(outputs) <= set(known := store.outputs.get(str(node), ())):
            store.outputs[str(node)] = sorted({*known, *outputs})
        rows = batch.rows
        rows["channel"] = np.array(outputs, np.int64)[rows["channel"]]
        rows = rows.take(np.lexsort((rows["time"], rows["channel"])))
        store.derived.append(rows)
        fresh = pending.fresh if (pending := store.channels.pending.get(node)) else END
        for channel, start, stop in runs(rows["channel"]):
            first, last = rows["time"][[start, stop - 1]].tolist()
            if last >= fresh:
                store.channels.change_pending(channel).add([max(first, fresh)], 0)
            self._nodes.rewind(channel, first)
