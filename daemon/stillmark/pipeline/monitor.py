"""A site under watch: all that the daemon does, less its sockets and its clocks."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from stillmark.alarms.alarms import Alarms, Subject
from stillmark.alarms.clock import TOLERANCE, Clocks
from stillmark.alarms.silence import Silence
from stillmark.alarms.state import AlarmStates
from stillmark.arrays import Bools, Rows, grown
from stillmark.config.settings import Settings
from stillmark.engine.events import Event
from stillmark.formats.messages import Decoder
from stillmark.pipeline.admission.amendments import Amendments
from stillmark.pipeline.admission.dating import Dating
from stillmark.pipeline.admission.intake import Intake, make_plan
from stillmark.pipeline.admission.repeats import Admitted
from stillmark.pipeline.admission.retention import Retention
from stillmark.pipeline.admission.wrong_clocks import WrongClocks, is_displaced
from stillmark.pipeline.announcing.announcer import Announcer
from stillmark.pipeline.announcing.idle_rules import IdleRule, IdleRules
from stillmark.pipeline.announcing.suspensions import changes, suspended
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.audit.settings_log import log_settings
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.results import note_progress, note_settings
from stillmark.pipeline.tracking.provisional.checker import ProvisionalChecker
from stillmark.pipeline.tracking.provisional.lags import Lags
from stillmark.pipeline.tracking.provisional.misdated import MisdatedRuns
from stillmark.pipeline.tracking.runner import LIVE_SLICE, Stopwatch
from stillmark.readings import Batch, Message, Reason, Reject
from stillmark.store.store import Store
from stillmark.times import BEGINNING, micros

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

    def __init__(
        self, store: Store, settings: Settings, now: int, stopwatch: Stopwatch | None = None
    ) -> None:
        self.store, self.actions, self._stopwatch = store, Actions(store.db), stopwatch
        self.announcer = Announcer(store, self.actions)
        send = self.announcer.send
        self.alarm_states = AlarmStates(store, self.actions, send, now)
        self.announcer.alarms = self.alarms = Alarms(
            store, self.alarm_states, send, self._describe, self._recent
        )
        self.silence, self._clocks = Silence(store, self.alarm_states, send), Clocks(store, self.alarm_states)
        lags = Lags(store, self._clocks)
        self._dating = Dating(store, self._clocks, lags)
        retired = self.actions.retired()
        self._misdated = MisdatedRuns(
            store, lags, [c for c in self._clocks.raised if store.channels.names[c] not in retired]
        )
        self.readings = self.repeats = self.late = self._worked_at = 0
        self.rejected: Counter[Reason] = Counter()
        self._rejects: list[Reject] = []
        self._expected: Bools = np.zeros(0, bool)
        self._more_to_settle = False
        self.configure(settings)

    def configure(self, settings: Settings, plan: Plan | None = None) -> None:
        """Bad settings raise before anything has changed. Their plan may have been made on another thread."""
        store = self.store
        plan, decoder = make_plan(store, settings, plan), Decoder(settings.sources, store.format_memory)
        self.settings, self.plan, self.decoder = settings, plan, decoder
        self._intake = Intake(
            store, plan, self.actions, self.announcer, settings.max_channels, self._stopwatch
        )
        self.nodes = self._intake.nodes
        self.nodes.add_channels([name for name in plan.expected() if name not in store.channels.ids])
        self._provisional = ProvisionalChecker(store, self.nodes, self.alarms, self._misdated)
        self.announcer.overruled_from = self._provisional.lineage.overruled_from
        self._amendments = Amendments(store, self.nodes, self._provisional.redate)
        self._wrong_clocks = WrongClocks(
            store, plan, self.actions, self.alarm_states, self._clocks, self._provisional
        )
        tracked = store.estimates.latest["time"] > BEGINNING
        imported = np.flatnonzero(tracked).tolist() if store.memory.pop("imported", False) else []
        for channel in imported:
            self.nodes.queue(channel)
        self.announcer.doubt(self.nodes.scheduler.behind)
        self._retention = Retention(store, plan, self.actions, self.nodes, settings.retention)
        self._watched, self._named = 0, set(plan.expected())
        edited = log_settings(store, self.actions, settings, self.alarm_states.now)
        self.alarms.configure(settings.alarms, "limits_changed" if edited else "recomputed")
        self._watch_new_channels()
        for channel in imported:
            self.alarms.unsettle(channel, "recomputed")
        self._idle = IdleRules(plan)
        note_settings(store, settings.site)

    def receive(self, messages: Sequence[Message], now: int, steady_now: float | None = None) -> None:
        """`steady_now` is in seconds, on a clock that is never set."""
        self._follow_clock(now, steady_now)
        # If our clock was set back while they waited, those from before must be in the record first.
        is_set_back = messages and messages[-1].arrival < messages[0].arrival
        split = sum(message.arrival > messages[-1].arrival for message in messages) if is_set_back else 0
        for part in (messages[:split], messages[split:]) if split else (messages,):
            self.take_dated(self.decoder.decode(part), part)

    def take_dated(self, batch: Batch, messages: Sequence[Message] = ()) -> Admitted:
        """Live readings that a station has dated, perhaps wrongly."""
        batch = self._intake.in_own_terms(batch)
        batch, misdated = self._dating.sort(batch, messages, self.alarm_states.now, self._amendments)
        self._wrong_clocks.keep_baselines(batch, self._intake.baselines)
        admitted = self.take(batch)
        self._wrong_clocks.follow(misdated, admitted)
        return admitted

    def take(self, batch: Batch, *, live: bool = True) -> Admitted:
        """Readings that are not live are history: nothing is published of them but the alarms that then stand."""
        woken = self._intake.dormant.intersection(batch.names) if self._intake.dormant else ()
        admitted = self._intake.receive(
            batch, self.alarm_states.now, live=live, is_raised=partial(is_displaced, self.alarm_states)
        )
        self._watch_new_channels()
        for name in woken:
            self.watch(self.store.channels.ids[name])
        fresh = admitted.rows.compress(~admitted.late) if admitted.late.any() else admitted.rows
        if live:
            self._provisional.arrived(fresh, self.alarm_states.now)
            if in_doubt := self._clocks.in_doubt:
                for channel in set(fresh["channel"].tolist()).intersection(in_doubt):
                    self._clocks.moved_on(channel, int(self.store.readings.latest["time"][channel]))
        self.readings += len(admitted.rows)
        self.late += len(admitted.rows) - len(fresh)
        self.repeats += admitted.repeats
        self._rejects += admitted.rejects
        return admitted

    def tick(self, now: int, listened: float, steady_now: float | None = None) -> None:
        """`listened` is how many seconds the broker has been within earshot since the last tick."""
        self._follow_clock(now, steady_now)
        if listened:
            self._dating.stamps.listened(now, listened)
        self.silence.tick(listened, self.nodes.scheduler.behind)
        self.alarm_states.end_shelves()
        if self.settings.remind_every:
            self.alarm_states.remind(micros(self.settings.remind_every))
        self._retention.prune(now)
        self._intake.baselines.tick(now)
        for event in changes(self.alarm_states.suspended, suspended(self.plan, self.actions, now), now):
            self.announcer.send(event)
            for alarm in self.alarm_states.alarms.get(event.channel, ()):
                self.alarm_states.refresh(event.channel, alarm)

    def finish(self, steady_now: float = inf) -> News:
        # Catching up must outrun the readings that keep arriving.
        self._intake.runner.work(steady_now, LIVE_SLICE + 4 * (self.readings - self._worked_at))
        self._worked_at = self.readings
        self._watch_new_channels()
        self._provisional.check(steady_now)
        self._more_to_settle = self.alarms.settle(self._is_level)
        self.alarms.count_quorums()
        self.alarms.limits.states.save()
        if len(estimates := self.announcer.flush(self.alarm_states.now - TOLERANCE)):
            self.silence.heard(estimates)
        news = News(self.announcer.news, self._rejects + self.announcer.rejects)
        self.announcer.news, self.announcer.rejects, self._rejects = [], [], []
        if news.rejects:
            ids = self.store.channels.ids
            self.store.rejects.add(news.rejects, self.alarm_states.now)
            self.rejected.update(reject.reason for reject in news.rejects)
            invalid = {reject.channel for reject in news.rejects if reject.reason in _INVALID}
            self.silence.heard_invalid(ids[name] for name in invalid if name in ids)
        note_progress(self.store, behind=self.is_behind)
        return news

    @property
    def is_behind(self) -> bool:
        return bool(
            self.nodes.scheduler.behind or self._intake.runner.back_fill.waiting or self._more_to_settle
        )

    @property
    def has_work(self) -> bool:
        """Another commit should follow at once."""
        return self.nodes.scheduler.has_work or self._more_to_settle or self._provisional.trackers.has_work

    def idle_rules(self) -> list[IdleRule]:
        return self._idle.among(self.store.measured())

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
        self.alarms.watch(channel)
        self._provisional.forget(channel)
        if self.actions.in_force(self.store.channels.names[channel], "retire"):
            self._provisional.retire(channel)
        self._watch_silence(channel)

    def _watch_silence(self, channel: int) -> None:
        retired = self.actions.in_force(self.store.channels.names[channel], "retire")
        watched = self.is_listed(channel) and not retired
        self.silence.watch(channel, self.nodes.states.profile(channel).recipe if watched else None)

    def _describe(self, channel: int) -> Subject | None:
        name = self.store.channels.names[channel]
        if self.store.is_derivation(channel):
            return None
        retired = bool(self.actions.in_force(name, "retire"))
        return Subject(self.plan.terms(name), self.nodes.states.profile(channel).recipe, retired)

    def _follow_clock(self, now: int, steady_now: float | None) -> None:
        self.alarm_states.now = now
        if redeemed := self._dating.follow_clock(now, steady_now):
            self.take(Batch.of(redeemed))

    def _recent(self, channel: int, start: int, end: int) -> Rows:
        return self._provisional.history.recent(channel, start, end)

    def _is_level(self, channel: int) -> bool:
        """Its estimates reach the present, bar a brief wait for an input."""
        scheduler, latest = self.nodes.scheduler, self.store.estimates.latest["time"][channel]
        if latest >= self.announcer.overruled_from(channel) and not self.alarms.unsettled[str(channel)]:
            return False  # they pair the wrong readings, and nobody has asked for them to be judged
        return channel not in scheduler.rebuilding and (
            channel in scheduler.waits or channel not in scheduler.behind
        )

    def _watch_new_channels(self) -> None:
        self.alarms.meet_new_channels()
        first, names = self._watched, self.store.channels.names
        self._expected = grown(self._expected, len(names), False)
        self._watched = len(names)
        for channel in range(first, len(names)):
            self._expected[channel] = names[channel] in self._named
            self._watch_silence(channel)
