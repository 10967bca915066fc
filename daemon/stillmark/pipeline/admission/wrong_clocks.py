"""What follows once readings are found to be misdated: `clock` is raised, and the limits still hold."""

import numpy as np

from stillmark.alarms.checks import READINGS_TO_RAISE
from stillmark.alarms.clock import LONG_BEFORE, Clocks
from stillmark.alarms.state import AlarmStates
from stillmark.arrays import runs
from stillmark.pipeline.admission.baselines import DefaultBaselines
from stillmark.pipeline.admission.dating import Misdated
from stillmark.pipeline.admission.repeats import Admitted
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.tracking.provisional.checker import ProvisionalChecker
from stillmark.readings import READING, Batch
from stillmark.store.store import Store
from stillmark.times import BEGINNING


def is_displaced(states: AlarmStates, name: str) -> bool:
    """A displacement alarm is raised on the channel."""
    own = states.alarms.get(name, {}).values()
    return any(state.level != "normal" and state.change.quantity == "displacement" for state in own)


class WrongClocks:
    def __init__(
        self,
        store: Store,
        plan: Plan,
        actions: Actions,
        states: AlarmStates,
        clocks: Clocks,
        checker: ProvisionalChecker,
    ) -> None:
        self._store, self._plan, self._actions = store, plan, actions
        self._states, self._clocks, self._checker = states, clocks, checker
        self._names, self._ids = store.channels.names, store.channels.ids

    def keep_baselines(self, batch: Batch, baselines: DefaultBaselines) -> None:
        """Before the batch is stored. Mending a clock that has never been right must not clear a displacement alarm."""
        latest, now = self._store.readings.latest["time"], self._states.now
        unbegun = {self._names[channel] for channel in self._clocks.raised if latest[channel] == BEGINNING}
        references: dict[str, float] = {}
        for index, name in enumerate(batch.names) if unbegun else ():
            if name in unbegun and len(times := batch.rows["time"][batch.rows["channel"] == index]):
                family = sorted({name, *self._plan.made_from([name])} & self._ids.keys())
                if times.min() > now - LONG_BEFORE and any(is_displaced(self._states, own) for own in family):
                    references |= {own: self._checker.history.reference(self._ids[own]) for own in family}
        if references:
            baselines.keep(references, int(batch.rows["time"].min()), now)

    def follow(self, misdated: Misdated, admitted: Admitted) -> None:
        """Once the rest of the batch is stored."""
        late = admitted.rows[admitted.late] if admitted.late.any() else admitted.rows[:0]
        for channel, start, stop in runs(late["channel"]):
            self._clocks.stored_late(channel, late["time"][start:stop])
        if misdated.readings or len(admitted.conflicts):
            self._hold_against_limits(misdated, admitted)

    def _hold_against_limits(self, misdated: Misdated, admitted: Admitted) -> None:
        """A new value for an old time counts too, unless its channel has also sent a fresh reading."""
        ids, retired, conflicts = self._ids, self._actions.retired(), admitted.conflicts
        heeded = {name for name in misdated.causes if name in ids} - retired - self._plan.maker.keys()
        for name in sorted(heeded):
            self._clocks.misdated(ids[name], misdated.causes[name])
        arrived = [((ids[name], *rest), at) for (name, *rest), at in misdated.readings if name in heeded]
        conflicts = conflicts[~np.isin(conflicts["channel"], admitted.rows["channel"][~admitted.late])]
        for channel, start, stop in runs(conflicts["channel"]):
            if (name := self._names[channel]) not in retired and name not in heeded:
                self._clocks.conflicts(channel, stop - start)
                arrived += [
                    (row, self._states.now) for row in conflicts[start:stop][-READINGS_TO_RAISE:].tolist()
                ]
        arrived.sort(key=lambda pair: pair[0][0])
        readings, arrivals = (
            np.array([row for row, _ in arrived], READING),
            np.array([at for _, at in arrived]),
        )
        for channel, start, stop in runs(readings["channel"]):
            self._checker.misdated(channel, readings[start:stop], arrivals[start:stop])
