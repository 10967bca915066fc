"""A second tracker for a channel with provisional rows, so that limits on its estimate, rate and jumps still hold.

It carries on from a copy of the channel's state. In a rebuild there is none, and it starts from the latest readings
alone: that serves alike after an edit, a kill and a new release.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from stillmark.arrays import Rows, joined
from stillmark.engine.events import Jump
from stillmark.engine.profile import Profile
from stillmark.engine.records import ESTIMATE
from stillmark.flags import Flag
from stillmark.pipeline.graph.listener import EngineError, contained
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.tracking.provisional.history import ProvisionalHistory
from stillmark.pipeline.tracking.provisional.misdated import LATEST, MisdatedRuns
from stillmark.pipeline.tracking.runner import LIVE_SLICE
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END, SECOND

RUN_UP = 1024
"""Readings from which a tracker that starts afresh learns the channel's noise and cycle."""
_VISIT = 64
"""What a tracker's turn costs, in readings."""


@dataclass
class _Tracker:
    profile: Profile
    cursor: int
    shift: float = 0.0
    """Joins the new readings on to those of the run-up: a derivation that starts afresh has a datum of its own."""


class ProvisionalTrackers:
    def __init__(
        self, store: Store, nodes: Nodes, misdated: MisdatedRuns, history: ProvisionalHistory
    ) -> None:
        self._store, self._nodes, self._misdated, self._history = store, nodes, misdated, history
        self._running: dict[int, _Tracker] = {}
        self._due: dict[int, float] = {}
        self._run_ups: dict[str, ProvisionalHistory] = {}
        """By derivation, while trackers wait to start: its outputs share one."""

    def ask(self, channel: int, surprise: float) -> None:
        """The channel has new readings. Of those that wait for a turn, the most surprising gets the first."""
        self._due[channel] = max(surprise, self._due.get(channel, 0.0))

    def advance(self) -> Iterator[tuple[int, int, list[Jump]]]:
        """Do one commit's share. Yields each channel that has moved on, the time from which, and its new jumps."""
        for channel in [channel for channel in (*self._running, *self._due) if not self.is_needed(channel)]:
            self.forget(channel)
            self._due.pop(channel, None)
        if not self._due:
            self._run_ups.clear()
        left = LIVE_SLICE
        for channel in sorted(self._due, key=self._due.__getitem__, reverse=True):
            if left <= 0:
                return
            left -= _VISIT if channel in self._running else RUN_UP
            del self._due[channel]
            with suppress(EngineError):
                with contained():
                    first, jumps = self._follow(channel)
                yield channel, first, jumps

    @property
    def has_work(self) -> bool:
        return bool(self._due)

    def is_needed(self, channel: int) -> bool:
        return channel in self._nodes.scheduler.rebuilding or self._history.lineage.has_wrong_times(channel)

    def with_estimates(self, channel: int, rows: Rows) -> Rows:
        """Provisional rows, with what its tracker made of them. One that it has not seen counts as a blunder."""
        rows, tracked = rows.copy(), self._history.motion[channel]
        _, these, those = np.intersect1d(rows["time"], tracked["time"], return_indices=True)
        estimates, doubts = rows["estimate"].copy(), np.full(len(rows), Flag.BLUNDER, np.uint32)
        estimates[these] = tracked["estimate"][those] + (rows["value"][these] - tracked["value"][those])
        doubts[these] &= tracked["flags"][those]
        for column in ("displacement", "residual"):
            rows[column] += estimates - rows["estimate"]
        rows["estimate"], rows["flags"] = estimates, rows["flags"] | doubts
        return rows

    def forget(self, channel: int) -> None:
        self._running.pop(channel, None)
        self._history.motion.pop(channel, None)
        self._run_ups.pop(self._nodes.plan.maker.get(self._store.channels.names[channel], ""), None)

    def _follow(self, channel: int) -> tuple[int, list[Jump]]:
        history = self._history
        tracker = self._running.pop(channel, None) or self._start(channel)
        known = max(history.known(channel), tracker.cursor)
        readings = history.readings(channel, tracker.cursor + 1, END)
        readings["value"] += tracker.shift
        rows, jumps = self._run(tracker, readings, history)
        kept = history.motion.get(channel, rows[:0])
        history.motion[channel] = joined([kept, rows[rows["time"] > known]], ESTIMATE)[-LATEST:]
        self._running[channel] = tracker
        return known + 1, [jump for jump in jumps if jump.time > known]

    def _start(self, channel: int) -> _Tracker:
        states, scheduler = self._nodes.states, self._nodes.scheduler
        recipe = states.profile(channel).recipe
        self._history.motion.pop(channel, None)
        if channel not in scheduler.rebuilding and channel not in scheduler.long:
            tracker = _Tracker(profile := Profile(recipe), states.cursor(channel))
            profile.restore(profile.new_slot(), states.copy(channel))
            return tracker
        profile = Profile(replace(recipe, settings=recipe.settings.model_copy(update={"forecast": False})))
        profile.restore(profile.new_slot(), None)
        tracker = _Tracker(profile, BEGINNING)
        readings, history = self._run_up(channel)
        self._run(tracker, readings, history)
        for again in self._history.readings(channel, tracker.cursor, tracker.cursor):
            tracker.shift = readings["value"][-1] - again["value"]
        return tracker

    def _run_up(self, channel: int) -> tuple[Rows, ProvisionalHistory]:
        """The readings up to the channel's last estimate, and a history that reaches back as far."""
        plan, name, last = self._nodes.plan, self._store.channels.names[channel], self._history.last(channel)
        known, count = int(last["time"]), RUN_UP
        if maker := plan.derivations.get(plan.maker.get(name, "")):
            count = maker.epochs_at_once or min(RUN_UP, LIVE_SLICE // len(maker.inputs))
        if known == BEGINNING:
            known = int(self._nodes.source(channel).latest["time"][channel])
        elif self._history.lineage.is_out_of_step(channel):
            known = max(known, self._history.lineage.wrong_since(channel) - 1)
        since = known - round(count * np.nan_to_num(last["interval"]) * SECOND)
        history = ProvisionalHistory(self._store, self._nodes, self._misdated, since)
        if maker:
            history = self._run_ups.setdefault(plan.maker[name], history)
        for source in (name, *plan.inputs(name)):
            if source in self._store.channels.ids:
                history.derive_all(self._store.channels.ids[source])
        return history.readings(channel, known + 1, known, count), history

    def _run(self, tracker: _Tracker, readings: Rows, history: ProvisionalHistory) -> tuple[Rows, list[Jump]]:
        tracker.cursor = int(readings["time"].max(initial=tracker.cursor))
        slots = np.zeros(len(readings), np.int64)
        run = tracker.profile.run(readings, slots, self._store.channels.names, history)
        return run.rows, [event for event in run.events if isinstance(event, Jump)]
