"""Watches a group of channels: steps that they take together, their common mode, and silent members."""

from collections.abc import Iterator
from math import ceil, nan

import numpy as np

from stillmark.arrays import Floats, Ints, Record, Rows
from stillmark.config.groups import Group
from stillmark.engine.epochs import ByEpoch, Epochs
from stillmark.engine.events import Event, GroupJump, Jump
from stillmark.engine.forecast_agreement import Agreement
from stillmark.engine.inference import Inference
from stillmark.engine.stage import History, Output, named
from stillmark.estimation.groups.common_mode import follow_common_mode, new_places
from stillmark.flags import Flag
from stillmark.readings import Reading

_NO_JUMP = named(onset=nan, size=nan, told=0.0)
"""A member's latest jump. It is told once it is part of a `group_jump`."""
_TOGETHER = 3.5
"""Onsets this many intervals apart are one step: a small step's onset is not known more closely."""


class GroupWatch(ByEpoch):
    def __init__(self, group: Group, members: tuple[str, ...]) -> None:
        self._group = group
        self.name, self.definition = f"group {group.name}", group.model_dump_json()
        self._inference = Inference(members) if group.infer and len(members) > 1 else None
        inferred = [f"{member}/inferred" for member in members if self._inference]
        outputs = dict.fromkeys(inferred, Output(tracked=False, flags=Flag.INFERRED))
        if group.remove_common_mode:
            outputs |= dict.fromkeys(
                [f"{group.name}/common", *(f"{member}/local" for member in members)], Output()
            )
        self.outputs = outputs

        self._agreement = Agreement(group.name, members)
        super().__init__(
            members,
            places=new_places(len(members)),
            jumps=_NO_JUMP.repeat(len(members)),
            forecasts=self._agreement.initial,
            models=self._inference.initial if self._inference else (),
        )

    def use(self, state: Record, epochs: Epochs, history: History) -> tuple[list[Reading], list[Event]]:
        readings: list[Reading] = []
        if self._group.remove_common_mode:
            readings += self._split(state["places"], epochs.members, epochs.rows, epochs.stops)
        if self._inference:
            ends = epochs.times.tolist()
            for epoch, member in np.argwhere(~np.isnan(epochs.missed + epochs.intervals)).tolist():
                if inferred := self._inference.infer(state["models"], member, epochs, epoch, history):
                    readings.append((f"{self.inputs[member]}/inferred", ends[epoch], *inferred))
        steps = self._steps(state["jumps"], epochs, history)
        return readings, [*steps, *self._agreement.follow(state["forecasts"], epochs, history)]

    def _split(self, places: Floats, members: Ints, rows: Rows, stops: Ints) -> Iterator[Reading]:
        common, values = np.empty(len(stops)), rows["value"].copy()
        follow_common_mode(places, members, values, stops, common)
        for time, value in zip(rows["time"][stops - 1].tolist(), common.tolist(), strict=True):
            yield f"{self._group.name}/common", time, value, nan
        names, local = (
            [f"{name}/local" for name in self.inputs],
            values - common.repeat(np.diff(stops, prepend=0)),
        )
        for member, time, value in zip(members.tolist(), rows["time"].tolist(), local.tolist(), strict=True):
            yield names[member], time, value, nan

    def _steps(self, jumps: Rows, epochs: Epochs, history: History) -> Iterator[Event]:
        rows, members = epochs.rows, epochs.members
        jumped = np.flatnonzero(rows["flags"] & Flag.JUMP.value)
        in_epoch = np.searchsorted(epochs.stops, jumped, side="right")
        for epoch in dict.fromkeys(in_epoch.tolist()):
            these, now = jumped[in_epoch == epoch], int(rows["time"][epochs.stops[epoch] - 1])
            for member, time in zip(members[these].tolist(), rows["time"][these].tolist(), strict=True):
                for jump in history.events(self.inputs[member], Jump, time, time):
                    jumps[member] = jump.onset, jump.size, 0
            for member in members[these]:
                if event := self._together(jumps, member, epochs, epoch, now):
                    yield event

    def _together(self, jumps: Rows, member: int, epochs: Epochs, epoch: int, now: int) -> Event | None:
        """The event, if this member's jump makes enough of them. Those that come later join it in silence."""
        onset, intervals = jumps["onset"][member], epochs.intervals[epoch]
        stepped = np.abs(jumps["onset"] - onset) <= _TOGETHER * np.fmax(intervals, intervals[member])
        reporting = int(np.count_nonzero(stepped | (epochs.latest("time", epoch) >= onset - intervals)))
        told = jumps["told"][stepped].any()
        if not told and stepped.sum() < max(2, ceil(self._group.step_share * reporting - 1e-9)):
            return None
        jumps["told"][stepped] = 1
        if told:
            return None
        onsets = np.sort(jumps["onset"][stepped])
        return GroupJump(
            self._group.name,
            now,
            onset=int(onsets[(len(onsets) - 1) // 2]),
            size=float(np.median(jumps["size"][stepped])),
            members={self.inputs[j]: float(jumps["size"][j]) for j in np.flatnonzero(stepped)},
            reporting=reporting,
        )
