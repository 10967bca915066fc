"""Turns rows into alarms. The daemon and a replay use it alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from stillmark.alarms.checks import ESTIMATED, EXCEEDANCE, MISDATED
from stillmark.alarms.clock import TOLERANCE
from stillmark.alarms.limits import Finding, Limits
from stillmark.alarms.rules import Term, limit_of
from stillmark.alarms.state import AlarmStates
from stillmark.alarms.votes import Votes
from stillmark.arrays import Bools, Rows, grown, runs
from stillmark.config.alarms import BUILT_IN, LEVELS, STUCK, AlarmRule
from stillmark.engine.events import Alarm, Event, Exceedance, Jump
from stillmark.engine.profile import Recipe
from stillmark.engine.records import Flag
from stillmark.store.memory import Memory
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END

SETTLED_A_COMMIT = 50


class Subject(NamedTuple):
    """What the alarms need to know of a channel."""

    terms: Sequence[Term]
    recipe: Recipe
    retired: bool = False


class Alarms:
    def __init__(
        self,
        store: Store,
        states: AlarmStates,
        send: Callable[[Event], bool],
        describe: Callable[[int], Subject | None],
        recent: Callable[[int, int, int], Rows],
    ) -> None:
        self._store, self._states, self._send, self._describe = store, states, send, describe
        self._met = 0
        self._names = store.channels.names
        self.limits, self._votes = Limits(store, recent), Votes(self._names)
        self._ballots: list[Finding] = []
        self._at_least: dict[str, int] = {}
        self._stuck: Bools = np.zeros(0, bool)
        self._may_stick: Bools = np.zeros(0, bool)
        """Only a sensor can: a derived channel may rightly stay the same."""
        self.unsettled = Memory(store.db, "unsettled")
        """The channels whose latest readings must be judged again, each with the cause, or None for late readings."""

    @property
    def now(self) -> int:
        return self._states.now

    def configure(self, rules: Collection[AlarmRule], cause: str) -> None:
        """Take up the site's rules, which apply from now on. `cause` is given for the changes that follow."""
        self.limits.forget_rules()
        self._votes, self._at_least, self._met = Votes(self._names), {}, 0
        self.meet_new_channels(cause)
        kept = {rule.name for rule in rules if rule.at_least}
        for _, name, state in self._states:
            if state.change.members is not None:
                self._recount(name, "limits_changed" if name in kept else "rule_removed")

    def meet_new_channels(self, cause: str | None = None) -> None:
        """With no `cause`, they are new to the store too, and have no history."""
        first, self._met = self._met, len(self._names)
        self._stuck = grown(self._stuck, self._met, False)
        self._may_stick = grown(self._may_stick, self._met, False)
        for channel in range(first, self._met):
            self.watch(channel, cause)

    def watch(self, channel: int, cause: str | None = "action") -> None:
        """Again whenever people have acted on the channel."""
        if (subject := self._describe(channel)) is None:
            return
        (terms, recipe, retired), name, states = subject, self._names[channel], self._states
        last = int(self._store.last_known(channel)["time"]) if cause else BEGINNING
        terms = () if retired else terms
        named = {term.rule.name for term in terms if not term.rule.at_least}
        for alarm in list(states.alarms.get(name, ())):
            if retired:
                states.set(name, alarm, "normal", cause="retired", retired=True)
            elif alarm not in (*named, *BUILT_IN) and states.alarms[name][alarm].change.members is None:
                states.set(name, alarm, "normal", cause="rule_removed")
        changed = self.limits.watch(
            channel, terms, recipe, last, lambda alarm: LEVELS.index(states.level(name, alarm))
        )
        if changed and last > BEGINNING:
            self.unsettle(channel, cause)
        self._stuck[channel] = states.level(name, STUCK) != "normal"
        self._may_stick[channel] = recipe.output is None and not retired
        left = self._votes.leave(channel) if retired else ()
        for rule, state in self.limits.standing(channel, last):
            if rule.at_least:
                self._votes.hold(rule.name, channel, int(state["level"]))
                self._at_least[rule.name] = rule.at_least
        for vote in left:
            self._recount(vote, "retired")

    def check(self, rows: Rows, source: int = ESTIMATED, jumps: Sequence[Jump] = ()) -> None:
        """Rows that are news, by channel and then time. Provisional rows bring their `jumps`, which are not stored."""
        self.meet_new_channels()
        if len(rows):
            if source == ESTIMATED:
                self._check_stuck(rows)
            for finding in self.limits.check(rows, source, jumps):
                if finding.level < finding.previous and not finding.cause:
                    finding = finding._replace(cause=self.unsettled.get(str(finding.channel)))
                if source == MISDATED:
                    finding = finding._replace(cause="misdated", time=self.now)
                self._announce(finding)

    def review(self, channel: int, start: int, end: int, fresh: int) -> None:
        """Late readings have filled this span. If they show a level that nobody was told of, raise it.

        Readings from `fresh` on have yet to be checked as news, and are left to that.
        """
        found = self.limits.try_out(channel, start, end)[0]
        changes = [finding for finding in found if finding.previous != EXCEEDANCE and finding.time < fresh]
        last = int(self._store.last_known(channel)["time"])
        for rule, state in self.limits.standing(channel, last):
            own = [finding for finding in changes if finding.rule.name == rule.name]
            worst = max(own, key=lambda finding: finding.level, default=None)
            if rule.at_least or not worst or worst.level <= state["level"]:
                continue
            over = next((f for f in own if f.time > worst.time and f.level < worst.level), None)
            until, name = over.time if over else max(end, worst.time), self._names[channel]
            # What the late readings begin may run on into later ones, which have raised the alarm already.
            lasts = over.time if over else max(until, self.limits.context_after(channel, end))
            if worst.level <= self._states.worst_told(name, rule.name, worst.time, lasts):
                continue
            self._announce_late(worst, worst.time, until)
            # The latest reading may be a little ahead of its time, and these the true present.
            if max(abs(state["reached"]), abs(state["misdated_reached"])) >= worst.level or (
                not over and (fresh < END or self.now - until < TOLERANCE)
            ):
                state["level"], state["calm"], state["unsaved"] = worst.level, 0, 1
            else:
                value = over.value if over else None
                back = worst._replace(
                    time=until, level=int(state["level"]), previous=worst.level, value=value
                )
                self._announce_late(back, worst.time, until)

    def unsettle(self, channel: int, cause: str | None) -> None:
        """Have the channel's latest readings judged again, once its estimates reach the present."""
        matters = self.limits.has_rules(channel) or self._names[channel] in self._states.alarms
        if matters and (str(channel) not in self.unsettled or (cause and not self.unsettled[str(channel)])):
            self.unsettled[str(channel)] = cause

    def settle(self, is_ready: Callable[[int], bool]) -> bool:
        """A few of the unsettled channels, of those whose estimates are ready. True if more are ready."""
        ready = (channel for channel in map(int, self.unsettled) if is_ready(channel))
        channels = list(islice(ready, SETTLED_A_COMMIT + 1))
        for channel in channels[:SETTLED_A_COMMIT]:
            cause, name = self.unsettled.pop(str(channel)), self._names[channel]
            findings = list(self.limits.settle(channel, cause))
            for finding in findings:
                self._announce(finding._replace(time=self.now) if cause else finding)
            if cause:
                for alarm in self._states.alarms.get(name, {}).keys() - {f.rule.name for f in findings}:
                    if alarm not in (*BUILT_IN, name):
                        self._states.set(name, alarm, "normal", cause="rule_removed")
                flags = self._store.estimates.latest["flags"][channel]
                self._stuck[channel] = stuck = bool(flags & Flag.STUCK and self._may_stick[channel])
                self._states.set(name, STUCK, "warning" if stuck else "normal", cause=cause)
        return len(channels) > SETTLED_A_COMMIT

    def count_votes(self) -> None:
        """Once all channels have been checked up to the same time."""
        for event in self._votes.count(self._ballots):
            self._states.change(event)
        self._ballots.clear()

    def standing(self, channel: int) -> list[tuple[AlarmRule, float]]:
        """The rules in force on the channel, each with its quantity at the latest estimate."""
        last = self._store.last_known(channel)
        return [
            (rule, float(state["value"] if rule.over or rule.quantity == "jump" else last[rule.quantity]))
            for rule, state in self.limits.standing(channel, max(self.now, int(last["time"])))
        ]

    def _recount(self, vote: str, cause: str) -> None:
        level = self._votes.level(vote, self._at_least.get(vote, 1))
        self._states.set(vote, vote, LEVELS[level], cause=cause, members=self._votes.members(vote, level))

    def _check_stuck(self, rows: Rows) -> None:
        stuck = (rows["flags"] & Flag.STUCK.value != 0) & self._may_stick[rows["channel"]]
        differs = stuck != self._stuck[rows["channel"]]
        for channel, start, stop in runs(rows["channel"]) if differs.any() else ():
            if differs[start:stop].any():
                for i in start + np.flatnonzero(np.diff(stuck[start:stop], prepend=self._stuck[channel])):
                    level, time = "warning" if stuck[i] else "normal", int(rows["time"][i])
                    self._states.change(
                        Alarm(self._names[channel], time, name=STUCK, level=level, previous="")
                    )
                self._stuck[channel] = stuck[stop - 1]

    def _announce(self, finding: Finding) -> None:
        rule, channel = finding.rule, self._names[finding.channel]
        if finding.previous != EXCEEDANCE:
            if rule.at_least:
                self._ballots.append(finding)
                self._at_least[rule.name] = rule.at_least
            else:
                self._states.change(_alarm(channel, finding))
        elif not rule.at_least and not self._states.is_shelved(channel, rule.name):
            facts = _alarm(channel, finding).fields
            del facts["previous"]
            self._send(Exceedance(channel, finding.time, next_due_in=finding.next_due_in, **facts))

    def _announce_late(self, finding: Finding, start: int, end: int) -> None:
        """Dated by its readings, unless that would put it before a change that was announced."""
        event = _alarm(self._names[finding.channel], finding._replace(cause="back_fill"))
        state = self._states.alarms.get(event.channel, {}).get(event.name)
        time = self.now if state and state.change.time > event.time else event.time
        self._states.change(replace(event, time=time, start=start, end=end))


def _alarm(channel: str, finding: Finding) -> Alarm:
    rule, value = finding.rule, finding.value
    return Alarm(
        channel,
        finding.time,
        name=rule.name,
        level=LEVELS[finding.level],
        previous="",
        quantity=rule.quantity,
        over=rule.over.total_seconds() if rule.over else None,
        value=value,
        limit=limit_of(rule, finding.level or finding.previous or 1, value),
        cause=finding.cause,
    )
