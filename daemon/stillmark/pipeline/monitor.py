"""A site under watch: all that the daemon does, less its sockets and its clocks."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Bools, grown
from stillmark.config.settings import Settings
from stillmark.engine.events import Event
from stillmark.formats.messages import Decoder
from stillmark.pipeline.actions import Actions
from stillmark.pipeline.admission import FUTURE_TOLERANCE, Admitted, set_aside_early
from stillmark.pipeline.announcer import Announcer
from stillmark.pipeline.intake import Intake, make_plan
from stillmark.pipeline.results import note_progress, note_settings
from stillmark.pipeline.retention import Retention
from stillmark.pipeline.runner import LIVE_SLICE
from stillmark.pipeline.silence import Silence
from stillmark.readings import Batch, Message, Reason, Reject
from stillmark.store.store import Store
from stillmark.times import BEGINNING, DAY, micros

_CLOCK_STEP = DAY // 24
_INVALID = (
    Reason.NOT_A_NUMBER,
    Reason.OUT_OF_RANGE,
    Reason.SENTINEL,
    Reason.MARKED_INVALID,
    Reason.MISSING_INPUT,
)


class News(NamedTuple):
    events: list[Event]
    rejects: list[Reject]


class Monitor:
    """Every method is called within one of the store's transactions, and `finish` ends each."""

    def __init__(self, store: Store, settings: Settings, now: int) -> None:
        self.store, self.actions = store, Actions(store.db)
        self.announcer = Announcer(store, self.actions, lambda estimates: self.silence.heard(estimates))
        self.board = self.announcer.board
        self.silence: Silence = Silence(store, self.board, self.announcer.send)
        self.readings = self.repeats = self.late = self._worked_at = 0
        self.rejected: Counter[Reason] = Counter()
        self._rejects: list[Reject] = []
        self._expected: Bools = np.zeros(0, bool)
        self.board.now = now
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """Bad settings raise before anything has changed."""
        store = self.store
        plan, decoder = make_plan(store, settings), Decoder(settings.sources, store.format_memory)
        self.settings, self.plan, self.decoder = settings, plan, decoder
        self._intake = Intake(store, plan, self.actions, self.announcer, settings.max_channels)
        self.nodes = self._intake.nodes
        self.nodes.add_channels([name for name in plan.expected() if name not in store.channels.ids])
        if store.memory.pop("imported", False):
            for channel in np.flatnonzero(store.estimates.latest["time"] > BEGINNING).tolist():
                self.nodes.queue(channel)
        self.announcer.doubt(self.nodes.agenda.behind)
        self._retention = Retention(store, plan, self.actions, self.nodes, settings.retention)
        self._watched, self._named = 0, set(plan.expected())
        self._watch_new_channels()
        note_settings(store, settings.site)

    def receive(self, messages: Sequence[Message], now: int) -> None:
        self._follow_clock(now)
        self.take(set_aside_early(self.store, self.decoder.decode(messages), now))

    def tick(self, now: int, listened: float) -> None:
        """`listened` is how many seconds the broker has been within earshot since the last tick."""
        self._follow_clock(now)
        self.silence.tick(listened, self.nodes.agenda.behind)
        self.board.end_shelves()
        if self.settings.remind_every:
            self.board.remind(micros(self.settings.remind_every))
        self._retention.prune(now)
        self._intake.baselines.tick(now)

    def finish(self, steady_now: float = inf) -> News:
        # Catching up must outrun the readings that keep arriving.
        self._intake.runner.work(steady_now, LIVE_SLICE + 4 * (self.readings - self._worked_at))
        self._worked_at = self.readings
        self._watch_new_channels()
        self.announcer.flush()
        news = News(self.announcer.news, self._rejects + self.announcer.rejects)
        self.announcer.news, self.announcer.rejects, self._rejects = [], [], []
        if news.rejects:
            ids = self.store.channels.ids
            self.store.rejects.add(news.rejects, self.board.now)
            self.rejected.update(reject.reason for reject in news.rejects)
            invalid = {reject.channel for reject in news.rejects if reject.reason in _INVALID}
            self.silence.heard_invalid(ids[name] for name in invalid if name in ids)
        note_progress(self.store, behind=bool(self.nodes.agenda.behind))
        return news

    def listed(self, channels: slice = slice(None)) -> Bools:
        """False for a derivation, and for a channel that only earlier settings named or made."""
        expected = self._expected[: self._watched][channels]
        times = (
            series.latest["time"][: self._watched][channels]
            for series in (self.store.readings, self.store.derived)
        )
        return expected | (np.maximum(*times) > BEGINNING)

    def is_listed(self, channel: int) -> bool:
        return bool(self.listed(slice(channel, channel + 1)).any())

    def watch(self, channel: int) -> None:
        retired = self.actions.in_force(self.store.channels.names[channel], "retire")
        watched = self.is_listed(channel) and not retired
        self.silence.watch(channel, self.nodes.states.profile(channel).recipe if watched else None)

    def _follow_clock(self, now: int) -> None:
        memory, self.board.now = self.store.memory, now
        if abs(now - (before := memory.get("clock", now))) > _CLOCK_STEP // 2 or "clock" not in memory:
            memory["clock"] = now
        if now - before > _CLOCK_STEP:
            # Where the leap explains a reading's lead, it was our clock that was wrong and not the station's.
            early = self.store.rejects.take_early(now - before + FUTURE_TOLERANCE, now + FUTURE_TOLERANCE)
            self.take(Batch.of(early))

    def take(self, batch: Batch, *, live: bool = True) -> Admitted:
        """Readings that are not live are history: nothing is published of them but the alarms that then stand."""
        woken = self._intake.dormant.intersection(batch.names) if self._intake.dormant else ()
        admitted = self._intake.receive(batch, self.board.now, live=live, is_raised=self._is_displaced)
        for name in woken:
            self.watch(self.store.channels.ids[name])
        self.readings += len(admitted.rows)
        self.late += int(admitted.late.sum())
        self.repeats += admitted.repeats
        self._rejects += admitted.rejects
        return admitted

    def _is_displaced(self, name: str) -> bool:
        states = self.board.alarms.get(name, {}).values()
        return any(state.level != "normal" and state.change.quantity == "displacement" for state in states)

    def _watch_new_channels(self) -> None:
        first, names = self._watched, self.store.channels.names
        self._expected = grown(self._expected, len(names), False)
        self._watched = len(names)
        for channel in range(first, len(names)):
            self._expected[channel] = names[channel] in self._named
            self.watch(channel)
