"""Decides which readings cannot wait for their estimates, and holds their provisional rows against the limits."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import inf

import numpy as np

from stillmark.alarms.alarms import Alarms
from stillmark.alarms.checks import MISDATED, PROVISIONAL, TRACKED
from stillmark.alarms.rules import needs_motion
from stillmark.arrays import Ints, Rows, runs
from stillmark.engine.events import Jump
from stillmark.pipeline.graph.listener import EngineError, contained
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.tracking.provisional.history import ProvisionalHistory
from stillmark.pipeline.tracking.provisional.misdated import MisdatedRuns
from stillmark.pipeline.tracking.provisional.trackers import ProvisionalTrackers
from stillmark.pipeline.tracking.runner import COVARIATE_WAIT
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END

GRACE = 0.25
"""Seconds that a reading waits for its estimate, unless its channel is known to be far behind."""


class ProvisionalChecker:
    def __init__(self, store: Store, nodes: Nodes, alarms: Alarms, misdated: MisdatedRuns) -> None:
        self._store, self._nodes, self._alarms, self._misdated = store, nodes, alarms, misdated
        self._names, self._ids = store.channels.names, store.channels.ids
        self.history = ProvisionalHistory(store, nodes, misdated)
        self.lineage = self.history.lineage
        self.trackers = ProvisionalTrackers(store, nodes, misdated, self.history)
        self._waiting = {
            channel: (pending.fresh, inf)
            for channel, pending in store.channels.pending.items()
            if pending.fresh < END
            and nodes.source(channel) is store.readings
            and not store.is_derivation(channel)
        }
        """By channel: its first live reading with no estimate, and since when it has waited."""
        self._unchecked: dict[int, tuple[int, bool]] = {}
        """By channel: how many misdated readings are new, and whether they have moved the earlier ones."""
        self._past_limits: dict[int, int] = {}
        """By channel: the first of the readings that are checked once the trackers have had their turn."""
        self._touched: dict[int, int] = {}
        """By channel: the time from which what is derived from it has new inputs."""
        self._open: dict[int, float] = {}
        """Derivations that wait for the rest of a cycle, each with its deadline."""

    def arrived(self, readings: Rows, now: int) -> None:
        """Live readings, each later than any before it."""
        channels, times = readings["channel"], readings["time"]
        misdated, lags = self._misdated.channels, self._misdated.lags
        feeding = readings.compress(self._nodes.feeds[channels])
        reset = set(lags.follow(feeding, now, self._misdated.readings)) if len(feeding) else set()
        ended = misdated & set(channels.tolist()) if misdated else set()
        # What was made of a run of misdated readings still holds, if the run goes on in the record.
        for channel in (reset | ended) - (reset & ended).intersection(lags.set_backs):
            self.forget(channel)
        self._misdated.affects.clear()
        for channel in ended:
            self._end_run(channel, int(times[channels == channel][-1]))
        if self._nodes.scheduler.rebuilding or misdated or lags.set_backs:
            for channel, start, _ in runs(feeding["channel"]):
                set_back = lags.set_backs.get(channel)
                self._touch(channel, int(feeding["time"][start]) + (set_back.by if set_back else 0))
        behind = readings.compress(~self._nodes.direct[channels])
        for channel, start, _ in runs(behind["channel"]):
            self._waiting.setdefault(channel, (int(behind["time"][start]), inf))

    def misdated(self, channel: int, readings: Rows, arrivals: Ints) -> None:
        """In the order in which they came."""
        count, have_moved = self._unchecked.get(channel, (0, False))
        have_moved |= self._misdated.add(channel, readings, arrivals)
        self._unchecked[channel] = count + len(readings), have_moved

    def retire(self, channel: int) -> None:
        """Its clock no longer matters."""
        self._misdated.lags.forget(channel)
        self._misdated.affects.clear()
        if channel in self._misdated.channels:
            self._end_run(channel, END)

    def _end_run(self, channel: int, time: int) -> None:
        """The channel has a reading in the record again, at `time`."""
        self._unchecked.pop(channel, None)
        last = self._misdated.end(channel)
        for follower in self._with_followers(channel):
            set_back = self.lineage.correction(channel, follower)
            if last >= (own := time + (set_back.by if set_back else 0)):
                self._alarms.limits.redate(follower, own)

    def redate(self, channel: int, time: int) -> None:
        """The channel's readings that were checked have been given other times, and now end at `time`."""
        self.forget(channel)
        for follower in self._with_followers(channel):
            self._alarms.limits.redate(follower, time)

    def forget(self, channel: int) -> None:
        """What was worked out from the channel no longer holds."""
        followers = self._with_followers(channel)
        for node in (*followers, *self._makers(followers)):
            self.history.forget(node)
            self.trackers.forget(node)

    def check(self, now: float) -> None:
        """Once the runner has done what it can. `now` is on a steady clock."""
        self.history.forget_settled()
        for channel, first in self._overdue(now):
            self._check_readings(
                channel, first, int(self._store.readings.latest["time"][channel]), PROVISIONAL
            )
        for channel, (count, have_moved) in self._unchecked.items():
            times = self._misdated.readings(channel)["time"]
            old, first = times[:-count], int(times[-count:][0])
            if have_moved:
                self.redate(channel, (int(old.max(initial=first - 1)) + first) // 2)
            self._check_readings(channel, first, END, MISDATED)
        self._unchecked.clear()
        if self._touched or self._open:
            self._check_derived(now)
        for channel, first, jumps in self.trackers.advance():
            self._check(channel, first, MISDATED if self.lineage.is_misdated(channel) else TRACKED, jumps)
            for point in self._points_of(channel):
                self._check(point, first, self._source(point))
        while self._past_limits:
            self._check(*self._past_limits.popitem(), PROVISIONAL)

    def _overdue(self, now: float) -> list[tuple[int, int]]:
        """The channels whose readings have waited long enough, each with the time of the first."""
        scheduler, overdue = self._nodes.scheduler, []
        for channel, (first, since) in list(self._waiting.items()):
            held_up = channel in scheduler.waits and scheduler.waits[channel].deadline > now + COVARIATE_WAIT
            stopped = held_up or channel in scheduler.rebuilding or channel in self._nodes.failed
            queued = channel in scheduler.behind and channel not in scheduler.waits
            del self._waiting[channel]
            if stopped or (queued and now - since > GRACE):
                overdue.append((channel, first))
            elif queued:
                self._waiting[channel] = first, min(since, now)
        return overdue

    def _check_readings(self, channel: int, first: int, last: int, source: int) -> None:
        self._touch(channel, first)
        if not self._is_guarded([channel, *self._points_of(channel)]):
            return
        with suppress(EngineError), contained():
            rows = self._rows(channel, first, last)
            may_track = (
                self.trackers.is_needed(channel) and self._nodes.states.profile(channel).recipe.tracked
            )
            is_past = (
                may_track and self._source(channel) == PROVISIONAL and self._is_past_a_limit(channel, rows)
            )
            if is_past:
                self._past_limits.setdefault(channel, first)
            else:
                self._alarms.check(rows, source)
            if is_past or (may_track and self._needs_motion(channel)):
                moved = np.abs(rows["value"] - self._store.last_known(channel)["estimate"]) / rows["noise"]
                self.trackers.ask(channel, float(np.fmax.reduce(moved, initial=0.0)))

    def _check(self, channel: int, first: int, source: int, jumps: Sequence[Jump] = ()) -> None:
        if self._is_guarded([channel]):
            with suppress(EngineError), contained():
                rows = self._rows(channel, first, END)
                rows = self.trackers.with_estimates(channel, rows) if source == TRACKED else rows
                self._alarms.check(rows, source, jumps)

    def _rows(self, channel: int, first: int, last: int) -> Rows:
        return self.history.estimates(self._names[channel], max(first, self.history.known(channel) + 1), last)

    def _check_derived(self, now: float) -> None:
        plan, history = self._nodes.plan, self.history
        fresh: set[int] = set()
        for channel, first in self._touched.items():
            for node in self._makers(self._with_followers(channel)):
                history.forget(node, first)
                fresh.add(node)
        self._open = {node: now + plan.derivations[self._names[node]].wait for node in fresh} | self._open
        due = fresh | {node for node, deadline in self._open.items() if deadline <= now}
        for node in sorted(due, key=lambda node: plan.depth[self._names[node]]):
            overdue, is_wanted = self._open[node] <= now, self._is_wanted(node)
            if overdue or not is_wanted:
                del self._open[node]
            with suppress(EngineError), contained():
                if is_wanted and history.has_new_datum(node):
                    history.forget(node)
                    for channel in self._store.outputs.get(str(node), ()):
                        self.trackers.forget(channel)
                for channel, first in history.derive(node, overdue=overdue).items() if is_wanted else ():
                    if self.lineage.lacks_results(channel):
                        self._check_readings(channel, first, END, self._source(channel))
        self._touched.clear()

    def _is_wanted(self, node: int) -> bool:
        """The derivation's true results cannot be had, and a rule guards them or what is made of them."""
        plan = self._nodes.plan
        outputs = plan.derivations[self._names[node]].outputs
        if not self.lineage.lacks_results(node):
            rebuilding = self._nodes.scheduler.rebuilding
            if not any(self._ids.get(name) in rebuilding for name in outputs):
                return False
        return any(map(plan.terms, (*outputs, *plan.made_from(outputs))))

    def _needs_motion(self, channel: int) -> bool:
        own, *points = (self._nodes.plan.terms(self._names[c]) for c in (channel, *self._points_of(channel)))
        return any(term.rule.quantity == "jump" for term in own) or any(
            needs_motion(term.rule) for terms in (own, *points) for term in terms
        )

    def _is_past_a_limit(self, channel: int, rows: Rows) -> bool:
        """One that has not raised yet, and that the estimate could raise sooner than the readings."""
        for rule, state in self._alarms.limits.standing(channel, int(rows["time"].max(initial=BEGINNING))):
            if rule.quantity in ("estimate", "displacement", "residual"):
                numbers, level = rows[rule.quantity][:, None], state["level"]
                if ((numbers >= rule.highs[level:]) | (numbers <= rule.lows[level:])).any():
                    return True
        return False

    def _is_guarded(self, channels: Iterable[int]) -> bool:
        return any(self._nodes.plan.terms(self._names[channel]) for channel in channels)

    def _source(self, channel: int) -> int:
        return MISDATED if self.lineage.is_misdated(channel) else PROVISIONAL

    def _touch(self, channel: int, time: int) -> None:
        if self._nodes.feeds[channel]:
            self._touched[channel] = min(time, self._touched.get(channel, END))

    def _with_followers(self, channel: int) -> list[int]:
        made = self._nodes.plan.made_from([self._names[channel]])
        return [channel, *(self._ids[name] for name in made if name in self._ids)]

    def _makers(self, inputs: Iterable[int]) -> set[int]:
        """The derivations that read these channels."""
        dependents = (node for channel in inputs for node in self._nodes.dependents(channel))
        return set(filter(self._store.is_derivation, dependents))

    def _points_of(self, component: int) -> list[int]:
        derivations = self._nodes.plan.derivations
        return [
            self._ids[name]
            for node in self._makers([component])
            for name, output in derivations[self._names[node]].outputs.items()
            if output.components and name in self._ids
        ]
