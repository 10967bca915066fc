"""Silence as an alarm, measured on a clock that runs only while the daemon can hear the broker."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from stillmark.alarms.state import AlarmStates
from stillmark.arrays import Ints, Rows, grown
from stillmark.config.alarms import STALE
from stillmark.engine.cadence import CADENCE, learn_waits, set_limit, stale_limits
from stillmark.engine.events import Alarm, Event, Stale
from stillmark.engine.profile import Recipe
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import BEGINNING, SECOND

FIRST_LIMIT, FIRST_LIMIT_BY_HAND = 25 * 3600.0, 100 * 86400.0
"""Seconds allowed to a channel whose limit is neither set nor learned yet."""
ARRIVALS = np.dtype([("heard", "<f8"), ("wait", "<f8"), ("invalid", "<f8")])
"""When a reading last arrived, the usual wait for one, and when an invalid one last did. Part of the store's format."""
_ALLOWED = np.dtype([("chosen", "f8"), ("at_first", "f8")])
"""Seconds of silence: the set limit, or NaN; and the limit until one is learned. Infinite if it does not matter."""
_CADENCES_SAVED_EVERY = 600.0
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
    chosen = set_limit(recipe.settings, silence_matters=recipe.silence_matters)
    (limit,) = stale_limits(np.array([last["interval"]]), np.array([chosen]))
    if not (end - last["time"]) / SECOND > limit:
        return []
    stale, alarm = stale_events(channel, int(last["time"]), int(last["time"]) + round(limit * SECOND))
    return [stale, alarm, *[heard_again(alarm, end)] * heard]


def _allowed(recipe: Recipe | None) -> tuple[float, float]:
    if recipe is None:
        return np.inf, np.inf
    settings = recipe.settings
    at_first = FIRST_LIMIT_BY_HAND if settings.by_hand else np.inf if settings.summed else FIRST_LIMIT
    return set_limit(settings, silence_matters=recipe.silence_matters), at_first


def _saved_arrivals(memory: Memory) -> tuple[float, Rows]:
    if "silence" in memory:  # as store format 1 has it, with six more columns
        clock, saved = memory.pop("silence")
        memory["arrivals"] = clock, np.frombuffer(saved).reshape(-1, 9)[:, :3].tobytes()
    clock, saved = memory.get("arrivals", (0.0, b""))
    return clock, np.frombuffer(saved, ARRIVALS).copy()


class Silence:
    def __init__(self, store: Store, states: AlarmStates, send: Callable[[Event], bool]) -> None:
        self._store, self._states, self._send = store, states, send
        self.clock, self._arrivals = _saved_arrivals(store.memory)
        self._cadences: Rows = np.frombuffer(store.memory.get("arrival cadences", b""), CADENCE).copy()
        self._known, self._saved_at, self._cadences_saved_at = len(self._arrivals), self.clock, self.clock
        self._allowed: Rows = np.zeros(0, _ALLOWED)
        self._raised = np.zeros(0, bool)

    def watch(self, channel: int, recipe: Recipe | None) -> None:
        """With no recipe, the channel may be as silent as it likes."""
        self._arrivals = grown(self._arrivals, channel + 1, 0.0)
        self._cadences = grown(self._cadences, channel + 1, 0.0)
        self._allowed = grown(self._allowed, channel + 1, np.inf)
        self._raised = grown(self._raised, channel + 1, False)
        if channel >= self._known:
            self._arrivals[self._known : channel + 1] = self.clock, np.nan, -np.inf
            self._known = channel + 1
        self._allowed[channel] = _allowed(recipe)
        self._raised[channel] = self._states.level(self._store.channels.names[channel], STALE) != "normal"

    def heard(self, estimates: Rows) -> None:
        """A logger that uploads once a day is not stale in between, so arrivals have their own usual wait."""
        channels, waits = np.unique(estimates["channel"]).astype(np.int64), self._arrivals["wait"]
        gaps = self.clock - self._arrivals["heard"][channels]
        apart = gaps > np.nan_to_num(self._store.estimates.latest["interval"][channels]) / 2
        if apart.any():
            learned = learn_waits(self._cadences, these := channels[apart], gaps[apart])
            waits[these] = np.where(np.isnan(learned), waits[these], learned)
        self._arrivals["heard"][channels] = self.clock
        self._clear(channels[self._raised[channels]])

    def heard_invalid(self, channels: Iterable[int]) -> None:
        self._arrivals["invalid"][list(channels)] = self.clock

    def missed(self, channels: list[int], seconds: float) -> None:
        """These were listened for in another way while the clock stood still."""
        self._arrivals["heard"][channels] -= seconds

    def tick(self, listened: float, busy: Collection[int]) -> None:
        """`busy` channels have readings that are not yet estimates."""
        self.clock += listened
        count = min(self._known, len(self._allowed))
        arrivals, allowed, raised = self._arrivals[:count], self._allowed[:count], self._raised[:count]
        intervals, chosen = self._store.estimates.latest["interval"][:count], allowed["chosen"].copy()
        limits = stale_limits(np.fmax(intervals, arrivals["wait"]), chosen)
        unlearned = np.isnan(chosen) & ~(intervals > 0)
        silent = self.clock - arrivals["heard"] > np.where(unlearned, allowed["at_first"], limits)
        falling = [channel for channel in np.flatnonzero(silent & ~raised).tolist() if channel not in busy]
        for channel in falling:
            self._raise(channel)
        self._clear(np.flatnonzero(raised & np.isinf(chosen)))
        if falling or self.clock - self._saved_at > max(2.0, count / 500):
            self.save()

    def save(self) -> None:
        self._store.memory["arrivals"] = self.clock, self._arrivals[: self._known].tobytes()
        self._saved_at = self.clock
        # They are fifteen times as large, and a gap that a kill loses only puts off what is learned.
        if self.clock - self._cadences_saved_at >= _CADENCES_SAVED_EVERY:
            self._store.memory["arrival cadences"] = self._cadences[: self._known].tobytes()
            self._cadences_saved_at = self.clock

    def _raise(self, channel: int) -> None:
        last = int(self._store.last_known(channel)["time"])
        invalid = self._arrivals["invalid"][channel] > self._arrivals["heard"][channel]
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
