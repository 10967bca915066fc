"""Keeps a default baseline where it is, once it is in use, when earlier readings turn up.

A new channel's history may arrive in any order, so at first its baseline gives way to whatever is earliest.
"""

from collections.abc import Callable

import numpy as np

from stillmark.arrays import Bools, Rows, grown, runs
from stillmark.pipeline.audit.actions import Actions, Details
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.store.store import Store
from stillmark.times import BEGINNING, SECOND

SETTLING = 600 * SECOND
"""A baseline that a running daemon has kept for this long, or twice as long at the most, is in use."""
FEWEST = 3
"""With fewer readings, a channel has no baseline to speak of."""
NEARER = 0.9
"""However new, a baseline stays if a raised alarm would be left with less than this share of its displacement."""
COMMENT = "Earlier readings arrived. Displacement counts on from where it did; undo this to count from them."
MENDED = "The clock was mended under an alarm. Displacement counts on from where it did; undo this to count from now."
_KEY = "baselines in use"


class DefaultBaselines:
    def __init__(self, store: Store, nodes: Nodes, actions: Actions) -> None:
        self._store, self._nodes, self._actions = store, nodes, actions
        if _KEY not in store.memory:  # the store is new, or a release has watched its channels already
            store.memory[_KEY] = (store.estimates.latest["time"] > BEGINNING).tobytes()
        self._in_use: Bools = np.frombuffer(store.memory[_KEY], bool).copy()
        self._settling: Bools = np.zeros(0, bool)
        self._looked = BEGINNING

    def tick(self, now: int) -> None:
        if abs(now - self._looked) >= SETTLING:
            self._make_room()
            if (self._settling & ~self._in_use).any():
                self._in_use |= self._settling
                self._store.memory[_KEY] = self._in_use.tobytes()
            begun = np.flatnonzero(self._store.estimates.latest["time"] > BEGINNING)
            self._settling[begun], self._looked = True, now

    def hold(self, late: Rows, now: int, is_raised: Callable[[str], bool]) -> None:
        """`late` readings are stored, and not yet tracked. The entry in the audit log makes the baseline a fact."""
        self._make_room()
        parts: dict[str, Details] = {}
        for channel, start, stop in runs(late["channel"]):
            firsts = self._to_hold(channel, late[start:stop], is_raised)
            parts |= {name: part for name, time in firsts.items() if (part := self._as_it_stands(name, time))}
        self._log(parts, now, COMMENT, afresh=True)

    def keep(self, references: dict[str, float], start: int, now: int) -> None:
        """The first true readings are about to be stored. An alarm on misdated ones has counted from these values."""
        parts: dict[str, Details] = {
            name: {"channel": name, "start": start, "value": value}
            for name, value in references.items()
            if np.isfinite(value) and self._as_it_stands(name, start)
        }
        self._log(parts, now, MENDED, afresh=False)

    def _log(self, parts: dict[str, Details], now: int, comment: str, *, afresh: bool) -> None:
        if parts:
            whole = (
                next(iter(parts.values()))
                if len(parts) == 1
                else {"channel": "#", "parts": tuple(parts.values())}
            )
            self._actions.add(
                kind="baseline", at=now, author="stillmark", comment=comment, afresh=afresh, **whole
            )
        for name, part in parts.items():
            self._nodes.edited(self._store.channels.ids[name], part["start"])

    def _to_hold(self, channel: int, late: Rows, is_raised: Callable[[str], bool]) -> dict[str, int]:
        """The channel and those made of it, with the times that they began at; or none, if it may give way."""
        store, name = self._store, self._store.channels.names[channel]
        stored = store.readings.read(channel, limit=len(late) + FEWEST)
        before = stored[~np.isin(stored["time"], late["time"])]
        if late["time"][0] > before["time"][0]:
            return {}
        followers = {
            follower: time
            for follower in sorted(self._nodes.plan.made_from([name]) & store.channels.ids.keys())
            if (time := store.derived.first_time(store.channels.ids[follower])) is not None
        }
        present = store.readings.latest["value"][channel]
        lessens = abs(present - late["value"][0]) < NEARER * abs(present - before["value"][0])
        in_use = self._in_use[channel] and len(before) >= FEWEST
        if in_use or (lessens and any(map(is_raised, (name, *followers)))):
            return {name: int(before["time"][0])} | followers
        self._settling[channel] = False
        return {}

    def _as_it_stands(self, name: str, first: int) -> Details | None:
        """None unless the channel's displacement counts from its first readings."""
        channel = self._store.channels.ids[name]
        recipe, latest = (
            self._nodes.states.profile(channel).recipe,
            self._nodes.source(channel).latest["time"][channel],
        )
        begun = [baseline for baseline in recipe.baselines if baseline.start <= latest]
        if any(b.start > BEGINNING or b.is_stated for b in begun) or self._store.pruned(channel) > BEGINNING:
            return None
        if recipe.settings.summed or self._nodes.plan.is_aside(name):
            return None
        period = begun[0].period if begun else None
        return {"channel": name, "start": first, "end": first + period - 1 if period else None}

    def _make_room(self) -> None:
        count = max(len(self._store.channels), len(self._in_use), len(self._settling))
        self._in_use, self._settling = (
            grown(mask, count, False)[:count] for mask in (self._in_use, self._settling)
        )
