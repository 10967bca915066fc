"""Holds readings against the limits when their estimates cannot be had: in a rebuild, or with a wrong time.

A provisional row is the calibrated reading, with the displacement that the channel's last estimate implies. It is
worked out on demand from the stored readings, through derivations too, and is never stored or published.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from stillmark.alarms.alarms import Alarms
from stillmark.alarms.checks import MISDATED, PROVISIONAL
from stillmark.alarms.rules import needs_motion
from stillmark.alarms.windows import as_of
from stillmark.arrays import Rows, joined, runs
from stillmark.engine.displacement import reference_at
from stillmark.engine.events import E
from stillmark.engine.records import ESTIMATE
from stillmark.pipeline.graph.listener import EngineError, contained
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.tracking.interim_tracker import MOTION, InterimTrackers
from stillmark.pipeline.tracking.runner import COVARIATE_WAIT
from stillmark.readings import READING, Batch
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END

GRACE = 0.25
"""Seconds that a reading waits for its estimate, unless its channel is known to be far behind."""
BEFORE = 3
"""Rows from before a span that come with it."""
KEPT_MISDATED = 64


class Provisional:
    def __init__(self, store: Store, nodes: Nodes, alarms: Alarms) -> None:
        self._store, self._nodes, self._alarms = store, nodes, alarms
        self._waiting = {
            channel: (pending.fresh, np.inf)
            for channel, pending in store.channels.pending.items()
            if pending.fresh < END
            and nodes.source(channel) is store.readings
            and not store.is_derivation(channel)
        }
        """By channel: its first live reading with no estimate, and since when it has waited."""
        self._open: dict[int, float] = {}
        """Derivations that wait for the rest of a cycle, each with its deadline."""
        self._misdated: dict[int, Rows] = {}
        """The latest such readings, dated by their arrival, until a true one comes."""
        self._made: dict[int, dict[str, Rows]] = {}
        self._touched: set[int] = set()
        self._stamp, self._interim = BEGINNING, InterimTrackers(store, nodes, self)

    def arrived(self, readings: Rows) -> None:
        """Live readings, each later than any before it."""
        channels = readings["channel"]
        for channel in self._misdated.keys() & set(channels.tolist()) if self._misdated else ():
            del self._misdated[channel]
        if self._nodes.scheduler.rebuilding:
            self._touched.update(channels[self._nodes.feeds[channels]].tolist())
        behind = readings.compress(~self._nodes.direct[channels])
        for channel, start, _ in runs(behind["channel"]):
            self._waiting.setdefault(channel, (int(behind["time"][start]), np.inf))

    def misdated(self, readings: Rows, now: int) -> None:
        """They were taken at about `now`, in the order given for each channel."""
        self._stamp = max(now, self._stamp) + KEPT_MISDATED
        for channel, start, stop in runs(readings["channel"]):
            rows = readings[start:stop][-KEPT_MISDATED:].copy()
            rows["time"] = self._stamp - np.arange(len(rows))[::-1]
            with suppress(EngineError), contained():
                rows = self._converted(channel, rows)
                self._alarms.check(rows, MISDATED)
                kept = self._misdated.get(channel, rows[:0])
                self._misdated[channel] = joined([kept, rows], ESTIMATE)[-KEPT_MISDATED:]
                self._touched.add(channel)

    def check(self, now: float) -> None:
        """Once the runner has done what it can. `now` is on a steady clock."""
        scheduler, estimated = self._nodes.scheduler, self._store.estimates.latest["time"]
        for channel, (first, since) in list(self._waiting.items()):
            held_up = channel in scheduler.waits and scheduler.waits[channel].deadline > now + COVARIATE_WAIT
            stopped = held_up or channel in scheduler.rebuilding or channel in self._nodes.failed
            if stopped or (
                now - since > GRACE and channel in scheduler.behind and channel not in scheduler.waits
            ):
                del self._waiting[channel]
                self._touched.add(channel)
                with suppress(EngineError), contained():
                    self._check_readings(channel, max(first, int(estimated[channel]) + 1))
            elif channel in scheduler.behind and channel not in scheduler.waits:
                self._waiting[channel] = first, min(since, now)
            else:
                del self._waiting[channel]
        for channel, first in self._interim.advance():
            self._touched.add(channel)
            with suppress(EngineError), contained():
                self._alarms.check(
                    self.estimates(self._store.channels.names[channel], first, END), PROVISIONAL
                )
        if self._touched or self._open:
            self._check_derived(now)

    def recent(self, channel: int, start: int, end: int) -> Rows:
        """The channel's rows in a span and a few before it: estimates where it has them, and else provisional."""
        estimates, source = self._store.estimates, self._nodes.source(channel)
        done = int(estimates.latest["time"][channel])
        rows = joined(
            [estimates.read_back(channel, start - 1, BEFORE), estimates.read(channel, start, end)], ESTIMATE
        )
        name = self._store.channels.names[channel]
        if (maker := self._store.channels.ids.get(self._nodes.plan.maker.get(name, ""))) is not None:
            later = self._made.get(maker, {}).get(name, rows[:0])
        else:
            before = source.read_back(channel, start - 1, BEFORE) if done < start else source.latest[:0]
            readings = joined([before, source.read(channel, max(start, done + 1), end)], READING)
            self._interim.fill(channel, later := self._converted(channel, readings))
            later = joined([later, self._misdated.get(channel, rows[:0])], ESTIMATE)
        rows = joined([rows, later[(later["time"] > done) & (later["time"] <= end)]], ESTIMATE)
        return rows[max(0, int(np.searchsorted(rows["time"], start)) - BEFORE) :]

    def estimates(self, channel: str, start: int, end: int) -> Rows:
        """With `events`, this makes it the engine's view of the history."""
        known = self._store.channels.ids.get(channel)
        rows = np.empty(0, ESTIMATE) if known is None else self.recent(known, start, end)
        return rows[rows["time"] >= start]

    def events(self, channel: str, kind: type[E], start: int, end: int) -> list[E]:
        return []

    def _check_readings(self, channel: int, first: int) -> None:
        interim = channel in self._nodes.scheduler.rebuilding and self._motion_matters(channel)
        if interim or self._alarms.limits.has_rules(channel):
            rows = self._converted(channel, self._store.readings.read(channel, first))
            self._alarms.check(rows, PROVISIONAL)
            if interim:
                moved = np.abs(rows["value"] - self._store.last_known(channel)["estimate"]) / rows["noise"]
                self._interim.ask(channel, float(np.fmax.reduce(moved, initial=0.0)))

    def _motion_matters(self, channel: int) -> bool:
        plan, name = self._nodes.plan, self._store.channels.names[channel]
        guarded = (name, *plan.made_from([name]))
        return any(needs_motion(term.rule) for name in guarded for term in plan.terms(name))

    def _converted(self, channel: int, readings: Rows) -> Rows:
        profile, last = self._nodes.states.profile(channel), self._store.last_known(channel).copy()
        if not len(readings):
            return np.empty(0, ESTIMATE)
        names = self._store.channels.names
        if last["time"] == BEGINNING:
            return profile.calibrated(readings, names, self)
        # The last estimate may rest on another calibration: its reading, converted again, shows by how much.
        anchor = self._store.readings.read(channel, int(last["time"]), int(last["time"]))
        rows, anchor = (profile.calibrated(these, names, self) for these in (readings, anchor))
        if turn := profile.recipe.settings.turn:
            rows["value"] -= turn * np.rint((rows["value"] - last["estimate"]) / turn)
        elif len(anchor):
            last["estimate"] += anchor["value"][0] - last["value"]
        return self._placed(channel, rows, last)

    def _placed(self, channel: int, rows: Rows, last: np.void) -> Rows:
        edits, reference = (
            self._nodes.states.profile(channel).recipe.edits,
            last["estimate"] - last["displacement"],
        )
        for column in ("noise", "offset", "interval"):
            rows[column] = last[column]
        rows["estimate"], rows["displacement"] = rows["value"], rows["value"] - reference
        rows["residual"] = rows["value"] - (last["estimate"] - last["residual"])
        if np.isfinite(reference) and (edits.baselines or edits.maintenance):
            last["time"] -= 1  # a baseline at the last reading may be newer than its estimate
            references = np.array([reference_at(last, edits, time) for time in rows["time"].tolist()])
            rows["displacement"], worked_on = rows["value"] - references, np.isnan(references)
            # Until it is tracked, all change since work began is put down to the work.
            rows["offset"][worked_on] += rows["value"][worked_on] - last["value"]
            rows["residual"][worked_on] = np.nan
        return rows

    def _check_derived(self, now: float) -> None:
        plan, names, ids = self._nodes.plan, self._store.channels.names, self._store.channels.ids
        fresh = self._derivations_of(self._touched)
        self._open = {n: now + plan.derivations[names[n]].wait for n in fresh} | self._open
        due = fresh | {node for node, deadline in self._open.items() if deadline <= now}
        for node in sorted(due, key=lambda node: plan.depth[names[node]]):
            overdue, inputs = self._open[node] <= now, plan.inputs(names[node])
            outputs = [ids[name] for name in plan.derivations[names[node]].outputs if name in ids]
            misdated = self._rests_on_misdated(inputs)
            rebuilding = not self._nodes.scheduler.rebuilding.isdisjoint([node, *outputs])
            if misdated or rebuilding or any(map(self._lags, inputs)):
                with suppress(EngineError), contained():
                    self._made[node] = self._derive(node, outputs, overdue=overdue)
                    for name, rows in self._made[node].items():
                        news = rows[rows["time"] > self._store.last_known(ids[name])["time"]]
                        self._alarms.check(news, MISDATED if misdated else PROVISIONAL)
            if overdue or node not in self._made:
                del self._open[node]
        self._touched.clear()
        self._made = {node: made for node, made in self._made.items() if node in self._open}

    def _derivations_of(self, channels: Iterable[int]) -> set[int]:
        """At any remove. A group's results need its whole history, and wait for it."""
        plan, names, ids = self._nodes.plan, self._store.channels.names, self._store.channels.ids
        made = plan.made_from(names[channel] for channel in channels)
        return {ids[plan.maker[name]] for name in made if not plan.is_aside(name)}

    def _lags(self, name: str) -> bool:
        """It has readings that wait their turn to be tracked, or is made of such a channel."""
        plan, scheduler, channel = self._nodes.plan, self._nodes.scheduler, self._store.channels.ids.get(name)
        queued = channel in scheduler.behind and channel not in scheduler.waits
        return queued or any(map(self._lags, plan.inputs(plan.maker.get(name, ""))))

    def _rests_on_misdated(self, names: Iterable[str]) -> bool:
        plan, ids = self._nodes.plan, self._store.channels.ids
        return bool(self._misdated) and any(
            ids.get(name) in self._misdated or self._rests_on_misdated(plan.inputs(plan.maker.get(name, "")))
            for name in names
        )

    def _derive(self, node: int, outputs: list[int], *, overdue: bool) -> dict[str, Rows]:
        """Afresh, from just before the outputs' last estimates, and joined on to those."""
        store, ids = self._store, self._store.channels.ids
        derivation = self._nodes.plan.derivations[store.channels.names[node]]
        known = int(store.last_known(outputs)["time"].max(initial=BEGINNING))
        if known == BEGINNING:
            return {}
        nothing = np.empty(0, ESTIMATE)
        series = {
            name: self.recent(ids[name], known, END) if name in ids else nothing for name in derivation.inputs
        }
        complete = END if overdue else min(int(rows["time"].max(initial=known)) for rows in series.values())
        batch = Batch.of(
            derivation.derive(derivation.initial.copy(), series, self, BEGINNING, complete).readings
        )
        made = {}
        for index, name in enumerate(batch.names):
            if name in ids and (last := store.last_known(ids[name]).copy())["time"] > BEGINNING:
                readings = batch.rows[batch.rows["channel"] == index]
                readings["channel"] = ids[name]
                rows = self._nodes.states.profile(ids[name]).calibrated(readings, store.channels.names, self)
                if len(anchor := rows["value"][rows["time"] == last["time"]]):
                    rows["value"] += last["value"] - anchor[0]
                made[name] = self._placed(ids[name], rows, last)
                self._add_motion(ids[name], rows, readings)
        return made

    def _add_motion(self, point: int, rows: Rows, readings: Rows) -> None:
        """That of its components' vector. A calibration of the point itself scales it."""
        components, ids = self._nodes.states.profile(point).recipe.components, self._store.channels.ids
        parts = [ids[name] for name in components if name in ids]
        if parts and len(rows) == len(readings) > 0:
            latest = np.array([as_of(rows["time"], partial(self.recent, part)) for part in parts])
            length = readings["value"]
            scale = np.divide(rows["value"], length, out=np.ones(len(rows)), where=length > 0)
            # An interim tracker may yet come to a row that it has not reached, and each row is judged only once.
            unreached = np.isnan(latest["rate"]).any(axis=0)
            for column in MOTION:
                rows[column] = np.where(
                    unreached, np.nan, scale * np.hypot.reduce(np.nan_to_num(latest[column]))
                )
