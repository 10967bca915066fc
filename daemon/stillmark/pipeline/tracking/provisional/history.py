"""The engine's view of the history, carried on past the last estimates with provisional rows.

Such a row is the calibrated reading, with the displacement that the channel's last estimate implies. It is worked
out on demand, through derivations too.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from stillmark.alarms.windows import as_of
from stillmark.arrays import Floats, Rows, joined
from stillmark.engine.displacement import reference_at
from stillmark.engine.events import E
from stillmark.engine.profile import Profile
from stillmark.engine.records import ESTIMATE
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.tracking.provisional.lineage import Lineage
from stillmark.pipeline.tracking.provisional.misdated import FIRST, MisdatedRuns, first_and_latest
from stillmark.readings import READING, Batch
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END

BEFORE = 3
"""Rows from before a span that come with it."""
MOTION = ("rate", "proven_rate", "acceleration", "proven_acceleration")


@dataclass
class _Made:
    """A derivation, run ahead of the true one."""

    state: Floats
    cursor: int
    readings: dict[int, Rows] = field(default_factory=dict)
    before: tuple[Floats, int] | None = None
    """The state and the cursor before its last step, for an input that comes after the wait for it is over."""
    used: dict[int, tuple[int, float]] = field(default_factory=dict)
    """The time and value of the last row from each input that is itself derived."""


class ProvisionalHistory:
    def __init__(self, store: Store, nodes: Nodes, misdated: MisdatedRuns, since: int = END) -> None:
        """A derivation that is being rebuilt starts afresh: just before its last results, or at `since`."""
        self._store, self._nodes, self._misdated, self._since = store, nodes, misdated, since
        self._names, self._ids = store.channels.names, store.channels.ids
        self.lineage = Lineage(store, nodes, misdated)
        self.motion: dict[int, Rows] = {}
        """By channel: the rows of its provisional tracker."""
        self._made: dict[int, _Made] = {}
        self._origins: dict[int, np.void] = {}

    def recent(self, channel: int, start: int, end: int) -> Rows:
        """The channel's rows in a span and a few before it: estimates where it has them, and else provisional."""
        estimates = self._store.estimates
        done = min(int(estimates.latest["time"][channel]), self.known(channel))
        if channel in self._nodes.scheduler.rebuilding and self._nodes.is_outdated(channel):
            done, parts = BEGINNING, []  # its turn to be rewound has not yet come
        else:
            parts = [
                estimates.read_back(channel, min(start - 1, done), BEFORE),
                estimates.read(channel, start, min(end, done)),
            ]
        if done < end:
            readings = self.readings(channel, max(start, done + 1), end, BEFORE * (done < start))
            parts.append(self._rows(channel, readings[readings["time"] > done]))
        rows = joined(parts, ESTIMATE)
        return rows[max(0, int(np.searchsorted(rows["time"], start)) - BEFORE) :]

    def estimates(self, channel: str, start: int, end: int) -> Rows:
        rows = self.recent(self._ids[channel], start, end) if channel in self._ids else np.empty(0, ESTIMATE)
        return rows[rows["time"] >= start]

    def events(self, channel: str, kind: type[E], start: int, end: int) -> list[E]:
        return []

    def readings(self, channel: int, start: int, end: int, before: int = 0) -> Rows:
        """The stored ones, and then those that are misdated or provisionally derived; with so many `before` them."""
        made = self._made.get(self.lineage.maker(channel))
        source, unstored = self._nodes.source(channel), self._misdated.readings(channel)
        unstored = made.readings.get(channel, unstored) if made else unstored
        until = min(end, int(unstored["time"][0]) - 1) if len(unstored) else end
        earlier = source.read_back(channel, min(start - 1, until), before) if before else unstored[:0]
        first, stop = np.searchsorted(unstored["time"], (start, end + 1))
        parts = [earlier, source.read(channel, start, until), unstored[max(0, first - before) : stop]]
        readings = joined(parts, READING)
        return readings[max(0, int(np.searchsorted(readings["time"], start)) - before) :]

    def known(self, channel: int) -> int:
        """The time of the channel's last estimate that counts."""
        return int(self._last_estimate(channel)["time"])

    def last(self, channel: int) -> np.void:
        """That estimate. If the channel's clock has never been right, the one that its first readings give."""
        last = self._last_estimate(channel)
        if last["time"] > BEGINNING or not self.lineage.is_misdated(channel):
            return last.copy()
        if channel in self._origins:
            return self._origins[channel].copy()
        readings = self.readings(channel, BEGINNING, END)[:FIRST]
        profile = Profile(self._nodes.states.profile(channel).recipe)
        profile.restore(profile.new_slot(), None)
        rows = profile.run(readings, np.zeros(len(readings), np.int64), self._names, self).rows
        if len(readings) == FIRST and len(rows):
            self._origins[channel] = rows[-1]
        return (rows[-1] if len(rows) else last).copy()

    def reference(self, channel: int) -> float:
        """What its displacement counts from."""
        last = self.last(channel)
        return float(last["estimate"] - last["displacement"])

    def derive(self, node: int, *, overdue: bool) -> dict[int, int]:
        """Use its inputs' new rows. Returns the channels that have new readings, each with the time of the first."""
        derivation = self._nodes.plan.derivations[self._names[node]]
        if not (made := self._made.get(node) or self._start(node)):
            return {}
        start = max(made.cursor + 1 - derivation.lookback, BEGINNING)
        series = {name: self._input(node, name, start) for name in derivation.inputs}
        newest = [int(rows["time"].max(initial=made.cursor)) for rows in series.values()]
        state = made.state.copy()
        derived = derivation.derive(state, series, self, made.cursor, END if overdue else min(newest))
        if (cursor := max(newest) if derived.cursor >= END else derived.cursor) > made.cursor:
            made.before, made.state, made.cursor = (made.state, made.cursor), state, cursor
        batch = Batch.of(derived.readings)
        self._made[node], news = made, {}
        for name, rows in series.items():
            if name in self._nodes.plan.maker and len(rows):
                made.used[self._ids[name]] = rows[["time", "value"]][-1].item()
        self._nodes.register([name for name in batch.names if name not in self._ids])
        for index, channel in enumerate(map(self._ids.__getitem__, batch.names)):
            readings = batch.rows[batch.rows["channel"] == index]
            readings["channel"], news[channel] = channel, readings["time"].min()
            kept = first_and_latest(made.readings.get(channel, readings[:0]))
            made.readings[channel] = joined([kept, np.sort(readings, order="time")], READING)
        return news

    def has_new_datum(self, node: int) -> bool:
        """An input is no longer joined on to its old estimates, since its rebuild has passed them."""
        used = self._made[node].used if node in self._made else {}
        return any(
            not np.allclose(self._input(node, self._names[channel], time, time)["value"], value, 1e-12, 0)
            for channel, (time, value) in used.items()
        )

    def derive_all(self, node: int) -> None:
        """All that the node is made of, at any remove."""
        for source in self.lineage.made_of(node):
            self.derive_all(source)
        if self._store.is_derivation(node) and node not in self._made:
            self.derive(node, overdue=True)

    def forget(self, node: int, time: int = BEGINNING) -> None:
        """Take back what the node has made of anything from `time` on."""
        if (made := self._made.get(node)) and made.cursor >= time:
            if made.before and made.before[1] < time:
                (made.state, made.cursor), made.before = made.before, None
                kept = {channel: rows[rows["time"] <= made.cursor] for channel, rows in made.readings.items()}
                made.readings = {channel: rows for channel, rows in kept.items() if len(rows)}
            else:
                del self._made[node]
        if time == BEGINNING:
            self._origins.pop(node, None)

    def forget_settled(self) -> None:
        self._misdated.affects.clear()  # the plan may have changed
        for node in [node for node in self._made if not self.lineage.lacks_results(node)]:
            del self._made[node]

    def _input(self, node: int, name: str, start: int, end: int = END) -> Rows:
        """The rows of a derivation's input, on the same clock as the others."""
        if name not in self._ids or not (set_back := self.lineage.correction(self._ids[name], node)):
            return self.estimates(name, start, end)
        rows = self.estimates(name, max(start - set_back.by, BEGINNING), end)
        rows = set_back.undone(rows, int(self._nodes.source(self._ids[name]).latest["time"][self._ids[name]]))
        return rows[(rows["time"] >= start) & (rows["time"] <= end)]

    def _last_estimate(self, channel: int) -> np.void:
        last: np.void = self._store.last_known(channel)
        made, first = self._made.get(self.lineage.maker(channel)), END
        is_rebuilding = channel in self._nodes.scheduler.rebuilding
        if self.lineage.is_out_of_step(channel) and not self._nodes.is_outdated(channel):
            first = self.lineage.set_back_since(channel)
        elif made and channel in made.readings and self.lineage.is_misdated(channel) and not is_rebuilding:
            first = int(made.readings[channel]["time"][0])
        if first <= self._store.estimates.latest["time"][channel]:
            return next(iter(self._store.estimates.read_back(channel, first - 1, 1)), last)
        return last

    def _start(self, node: int) -> _Made | None:
        """None for a new derivation, which has no results to carry on from."""
        store, derivation = self._store, self._nodes.plan.derivations[self._names[node]]
        cursor, state = store.checkpoints.latest(node, before=(since := self.lineage.wrong_since(node)))
        # Each reading of a clock that is set back rewinds it a little, and that is no reason to start afresh.
        has_passed = store.checkpoints.latest_time(node) >= since and not self._nodes.is_outdated(node)
        if state is not None and (has_passed or node not in self._nodes.scheduler.rebuilding):
            return _Made(state, cursor)
        outputs = [self._ids[name] for name in derivation.outputs if name in self._ids]
        known = int(store.last_known(outputs)["time"].max(initial=BEGINNING))
        inputs = self.lineage.made_of(node)
        if known == BEGINNING and (
            not self.lineage.is_misdated(node) or any(map(self.lineage.is_behind, inputs))
        ):
            return None
        start = min(known, self._since, since)
        firsts = (self.recent(channel, start, start)["time"].min(initial=start) for channel in inputs)
        return _Made(derivation.initial.copy(), max(int(min(firsts)) - 1, BEGINNING))

    def _rows(self, channel: int, readings: Rows) -> Rows:
        if not len(readings):
            return np.empty(0, ESTIMATE)
        profile, last = self._nodes.states.profile(channel), self.last(channel)
        rows = profile.calibrated(readings, self._names, self)
        if last["time"] == BEGINNING:
            return rows
        # The last estimate may rest on another calibration or datum: its reading, made again, shows by how much.
        again = self.readings(channel, int(last["time"]), int(last["time"]))
        change = float((profile.calibrated(again, self._names, self)["value"] - last["value"]).sum())
        if self.lineage.is_out_of_step(channel):  # that may last, and baselines and maintenance go on
            last = self._store.last_known(channel).copy()
        if turn := profile.recipe.settings.turn:
            rows["value"] -= turn * np.rint((rows["value"] - last["estimate"]) / turn)
        elif profile.recipe.output:
            rows["value"] -= change
        else:
            last["estimate"] += change
        self._displace(channel, rows, last)
        if profile.recipe.components and len(rows) == len(readings):
            self._add_motion_of_components(channel, rows, readings["value"])
        elif channel in self.motion:
            _, these, those = np.intersect1d(rows["time"], self.motion[channel]["time"], return_indices=True)
            for column in MOTION:
                rows[column][these] = self.motion[channel][column][those]
        return rows

    def _displace(self, channel: int, rows: Rows, last: np.void) -> None:
        edits = self._nodes.states.profile(channel).recipe.edits
        reference = last["estimate"] - last["displacement"]
        for column in ("noise", "offset", "interval", "baseline_error"):
            rows[column] = last[column]
        rows["estimate"], rows["sigma"], rows["weight"] = rows["value"], last["noise"], 1.0
        rows["displacement"] = rows["value"] - reference
        rows["residual"] = rows["value"] - (last["estimate"] - last["residual"])
        if np.isfinite(reference) and (edits.baselines or edits.maintenance):
            last["time"] -= 1  # a baseline at the last reading may be newer than its estimate
            references = np.array([reference_at(last, edits, time) for time in rows["time"].tolist()])
            rows["displacement"], worked_on = rows["value"] - references, np.isnan(references)
            # Until it is tracked, all change since work began is put down to the work.
            rows["offset"][worked_on] += rows["value"][worked_on] - last["value"]
            rows["residual"][worked_on] = np.nan

    def _add_motion_of_components(self, point: int, rows: Rows, lengths: Floats) -> None:
        """A calibration of the point itself scales it."""
        components = self._nodes.states.profile(point).recipe.components
        parts = [self._ids[name] for name in components if name in self._ids]
        if parts and len(rows):
            latest = np.array([as_of(rows["time"], partial(self.recent, part)) for part in parts])
            scale = np.divide(rows["value"], lengths, out=np.ones(len(rows)), where=lengths > 0)
            # A component's tracker may yet come to a row that it has not reached, and each row is judged only once.
            unreached = np.isnan(latest["rate"]).any(axis=0)
            for column in MOTION:
                length = scale * np.hypot.reduce(np.nan_to_num(latest[column]))
                rows[column] = np.where(unreached, np.nan, length)
