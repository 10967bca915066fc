"""What each node is made of, and so which of them a wrong clock reaches."""

from typing import NamedTuple

import numpy as np

from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.tracking.provisional.lags import SetBack
from stillmark.pipeline.tracking.provisional.misdated import LATEST, MisdatedRuns
from stillmark.store.store import Store
from stillmark.times import END, SECOND


class _Clock(NamedTuple):
    is_misdated: bool = False
    is_out_of_step: bool = False
    set_back: SetBack | None = None
    """Its own, or the one that all its sources share."""


class Lineage:
    def __init__(self, store: Store, nodes: Nodes, misdated: MisdatedRuns) -> None:
        self._store, self._nodes, self._misdated = store, nodes, misdated
        self._names, self._ids, self._set_backs = (
            store.channels.names,
            store.channels.ids,
            misdated.lags.set_backs,
        )

    def maker(self, channel: int) -> int:
        return self._ids.get(self._nodes.plan.maker.get(self._names[channel], ""), -1)

    def made_of(self, node: int) -> list[int]:
        """A derivation's inputs, or a derived channel's maker."""
        if self._store.is_derivation(node):
            return [
                self._ids[name] for name in self._nodes.plan.inputs(self._names[node]) if name in self._ids
            ]
        return [maker] if (maker := self.maker(node)) >= 0 else []

    def is_misdated(self, node: int) -> bool:
        """Its latest readings are, or those of a channel that it is made of."""
        return self._clock(node).is_misdated

    def is_out_of_step(self, node: int) -> bool:
        """It is made of channels whose clocks differ, so its true results wait for the one that is set back."""
        return self._clock(node).is_out_of_step

    def has_wrong_times(self, node: int) -> bool:
        return self.is_misdated(node) or self.is_out_of_step(node)

    def is_behind(self, node: int) -> bool:
        """It has readings that wait their turn to be tracked, or is made of such a channel."""
        scheduler = self._nodes.scheduler
        queued = node in scheduler.rebuilding or (node in scheduler.behind and node not in scheduler.waits)
        return queued or any(map(self.is_behind, self.made_of(node)))

    def lacks_results(self, node: int) -> bool:
        return self.has_wrong_times(node) or self.is_behind(node)

    def overruled_from(self, channel: int) -> int:
        """From then on, its estimates miss a misdated input or pair it wrongly: provisional rows count instead."""
        is_affected = self.is_misdated(channel) and self.maker(channel) >= 0
        return self.wrong_since(channel) if is_affected else END

    def wrong_since(self, node: int) -> int:
        """Of a long run of wrong times, only the latest count."""
        own = int(self._misdated.readings(node)["time"][-LATEST:].min(initial=END))
        if node in self._set_backs:
            last = self._store.last_known(node)
            recent = int(last["time"]) - round(LATEST * np.nan_to_num(last["interval"]) * SECOND)
            own = min(own, max(self._set_backs[node].since, recent))
        return min([own, *map(self.wrong_since, self.made_of(node))])

    def set_back_since(self, node: int) -> int:
        own = self._set_backs[node].since if node in self._set_backs else END
        return min([own, *map(self.set_back_since, self.made_of(node))])

    def correction(self, channel: int, follower: int) -> SetBack | None:
        """What the channel's times need for the follower's sake: nothing, if all that it is made of share a clock."""
        return self._clock(channel).set_back if self.has_wrong_times(follower) else None

    def _clock(self, node: int) -> _Clock:
        if not (self._misdated.channels or self._set_backs):
            return _Clock()
        if node not in (known := self._misdated.affects):
            name, sources = self._names[node], [*map(self._clock, self.made_of(node))]
            # A group does without a member, bar for that member's own result.
            if self._nodes.plan.is_group_output(name):
                member = self._ids.get(name.removesuffix("/local"), node)
                own = self._clock(member) if member != node else _Clock()
                sources = [own, _Clock()] if sources and sources[0].is_out_of_step else [own]
            set_backs = [source.set_back for source in sources] or [self._set_backs.get(node)]
            differ = len({each.by if each else 0 for each in set_backs}) > 1
            known[node] = _Clock(
                node in self._misdated.channels
                or any(source.is_misdated for source in sources)
                or (differ and any(each and each.is_wrong for each in set_backs)),
                differ or any(source.is_out_of_step for source in sources),
                None if differ else set_backs[0],
            )
        clock: _Clock = known[node]
        return clock
