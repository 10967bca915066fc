"""Silence as an alarm, measured on a clock that runs only while the daemon can hear the broker."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from stillmark.alarms.state import AlarmStates
from stillmark.arrays import Ints, Rows, grown
from stillmark.config.alarms import STALE
from stillmark.engine.cadence import (
    PACE_SIZE,
    learn_paces,
    set_limit,
    stale_limits,
)
from stillmark.engine.events import Alarm, Event, Stale
from stillmark.engine.profile import Recipe
from stillmark.store.store import Store
from stillmark.times import BEGINNING, SECOND

FIRST_LIMIT = 25 * 3600.0
"""Seconds allowed to a channel whose interval is neither set nor learned yet."""
_HEARD, _USUAL, _INVALID, _PACE = 0, 1, 2, slice(3, None)
"""Columns: when a reading last arrived, the usual time between arrivals, when an invalid one last did."""
STALE_LEVEL = "warning"


def stale_events(channel: str, last: int | None, time: int, cause: str = "silent") -> tuple[Stale, Alarm]:
    """Keyed by the last reading, so that a silence met live has the ids of the hole that it leaves."""
    alarm = Alarm(
        channel, time, name=STALE, level=STALE_LEVEL, previous="normal", cause=cause, last_reading=last
    )
    return (
        Stale(channel, time, key=f"after {last}", cause=cause, last_reading=last),
        replace(alarm, key=f"{STALE} {STALE_LEVEL} after {last}"),
    )


def heard_again(raised: Alarm, time: int) -> Alarm:
    key = f"{STALE} normal after {raised.id}"
    return Alarm(raised.channel, time, key=key, name=STALE, level="normal", previous=STALE_LEVEL)


def holes_as_alarms(channel: str, last: np.void, recipe: Recipe, end: int, *, heard: bool) -> list[Event]:
    """For a replay, which has only the readings' own times: the silence from a row until `end`, if it is long."""
    chosen = set_limit(recipe.settings.stale_after) if recipe.silence_matters else np.inf
    (limit,) = stale_limits(np.array([last["interval"]]), np.array([chosen]))
    if not (end - last["time"]) / SECOND > limit:
        return []
    stale, alarm = stale_events(channel, int(last["time"]), int(last["time"]) + round(limit * SECOND))
    return [stale, alarm, *[heard_again(alarm, end)] * heard]


class Silence:
    def __init__(self, store: Store, states: AlarmStates, send: Callable[[Event], bool]) -> None:
        self._store, self._states, self._send = store, states, send
        self.clock, saved = store.memory.get("silence", (0.0, b""))
        self._table = np.frombuffer(saved).reshape(-1, 3 + PACE_SIZE).copy()
        self._known, self._saved_at = len(self._table), self.clock
        self._chosen = np.zeros(0)
        """Each channel's set limit: NaN if it is learned, and infinite if its silence does not matter."""
        self._raised = np.zeros(0, bool)

    def watch(self, channel: int, recipe: Recipe | None) -> None:
        """With no recipe, the channel may be as silent as it likes."""
        self._table = grown(self._table, channel + 1, 0.0)
        self._chosen = grown(self._chosen, channel + 1, np.inf)
        self._raised = grown(self._raised, channel + 1, False)
        if channel >= self._known:
            self._table[self._known : channel + 1, :3] = self.clock, np.nan, -np.inf
            self._known = channel + 1
        matters = recipe is not None and recipe.silence_matters
        self._chosen[channel] = set_limit(recipe.settings.stale_after) if recipe and matters else np.inf
        self._raised[channel] = self._states.level(self._store.channels.names[channel], STALE) != "normal"

    def heard(self, estimates: Rows) -> None:
        """A logger that uploads once a day is not stale in between, so arrivals have their own usual interval."""
        channels = np.unique(estimates["channel"]).astype(np.int64)
        gaps = self.clock - self._table[channels, _HEARD]
        visits = gaps > np.nan_to_num(self._store.estimates.latest["interval"][channels]) / 2
        if visits.any():
            usual = np.empty(np.count_nonzero(visits))
            learn_paces(self._table[:, _PACE], channels[visits], gaps[visits], usual)
            self._table[channels[visits], _USUAL] = usual
        self._table[channels, _HEARD] = self.clock
        self._clear(channels[self._raised[channels]])

    def heard_invalid(self, channels: Iterable[int]) -> None:
        self._table[list(channels), _INVALID] = self.clock

    def missed(self, channels: list[int], seconds: float) -> None:
        """These were listened for in another way while the clock stood still."""
        self._table[channels, _HEARD] -= seconds

    def tick(self, listened: float, busy: Collection[int]) -> None:
        """`busy` channels have readings that are not yet estimates."""
        self.clock += listened
        count = min(self._known, len(self._chosen))
        table, chosen, raised = self._table[:count], self._chosen[:count], self._raised[:count]
        intervals = self._store.estimates.latest["interval"][:count]
        limits = stale_limits(np.fmax(intervals, table[:, _USUAL]), chosen)
        unlearned = np.isnan(chosen) & ~(intervals > 0)
        silent = self.clock - table[:, _HEARD] > np.where(unlearned, FIRST_LIMIT, limits)
        falling = [channel for channel in np.flatnonzero(silent & ~raised).tolist() if channel not in busy]
        for channel in falling:
            self._raise(channel)
        self._clear(np.flatnonzero(raised & np.isinf(chosen)))
        if falling or self.clock - self._saved_at > max(2.0, count / 500):
            self.save()

    def save(self) -> None:
        self._store.memory["silence"] = self.clock, self._table[: self._known].tobytes()
        self._saved_at = self.clock

    def _raise(self, channel: int) -> None:
        last = int(self._store.last_known(channel)["time"])
        invalid = self._table[channel, _INVALID] > self._table[channel, _HEARD]
        cause = "invalid" if invalid else "never_seen" if last == BEGINNING else "silent"
        name, now = self._store.channels.names[channel], self._states.now
        stale, alarm = stale_events(name, None if last == BEGINNING else last, now, cause)
        if not self._send(stale):
            # It fell silent after this same reading once before: it has since sent only late ones.
            stale, alarm = (
                replace(stale, key=f"{stale.key} at {now}"),
                replace(alarm, key=f"{alarm.key} at {now}"),
            )
            self._send(stale)
        self._states.change(alarm)
        self._raised[channel] = True

    def _clear(self, channels: Ints) -> None:
        for channel in channels.tolist():
            name = self._store.channels.names[channel]
            self._states.change(heard_again(self._states.alarms[name][STALE].change, self._states.now))
            self._raised[channel] = False
        if len(channels):
            self.save()
