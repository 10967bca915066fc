"""Turns rows into alarms. The daemon and a replay use it alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from stillmark.alarms.checks import ESTIMATED, EXCEEDANCE, MISDATED
from stillmark.alarms.clock import TOLERANCE
from stillmark.alarms.limits import CONTEXT, Finding, Limits
from stillmark.alarms.quorums import Quorums
from stillmark.alarms.rules import Term, limit_of
from stillmark.alarms.state import AlarmStates, severity
from stillmark.alarms.stuck import StuckSensors
from stillmark.arrays import Rows
from stillmark.config.alarms import BUILT_IN, LEVELS, AlarmRule
from stillmark.engine.events import Alarm, Event, Exceedance, Jump
from stillmark.engine.profile import Recipe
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
        self.limits, self._saved_quorums = Limits(store, recent), Memory(store.db, "quorums")
        self._quorums = Quorums(self._names, self._saved_quorums)
        self._member_changes: list[Finding] = []
        self._revealed: set[str] = set()
        """Quorums at a level that late readings showed. It may be over, once the members have been judged."""
        self._at_least: dict[str, int] = {}
        self._stuck = StuckSensors(self._names, states)
        self.unsettled = Memory(store.db, "unsettled")
        """The channels whose latest readings must be judged again, each with the cause, or None for late readings."""

    @property
    def now(self) -> int:
        return self._states.now

    def configure(self, rules: Collection[AlarmRule], cause: str) -> None:
        """Take up the site's rules, which apply from now on. `cause` is given for the changes that follow."""
        self.limits.forget_rules()
        self._quorums, self._at_least, self._met = Quorums(self._names, self._saved_quorums), {}, 0
        self.meet_new_channels(cause)
        self._quorums.drop_unused()
        kept = {rule.name for rule in rules if rule.at_least}
        for _, name, state in self._states:
            if state.change.members is not None:
                self._recount(name, "limits_changed" if name in kept else "rule_removed")

    def meet_new_channels(self, cause: str | None = None) -> None:
        """With no `cause`, they are new to the store too, and have no history."""
        first, self._met = self._met, len(self._names)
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
        self._stuck.watch(channel, is_sensor=recipe.output is None and not retired)
        left = self._quorums.leave(channel) if retired else ()
        for rule, state in self.limits.standing(channel, last):
            if rule.at_least:
                self._quorums.join(rule, channel, int(state["level"]))
                self._at_least[rule.name] = rule.at_least
        for quorum in left:
            self._recount(quorum, "retired")

    def hand_over(self, source: int, target: int, rules: Collection[str]) -> None:
        """The channel has a new name, with rules of these names. `configure` follows."""
        self.limits.states.hand_over(source, target)
        self._states.hand_over(self._names[source], self._names[target], rules)

    def check(self, rows: Rows, source: int = ESTIMATED, jumps: Sequence[Jump] = ()) -> None:
        """Rows that are news, by channel and then time. Provisional rows bring their `jumps`, which are not stored."""
        self.meet_new_channels()
        if len(rows):
            if source == ESTIMATED:
                self._stuck.check(rows)
            for finding in self.limits.check(rows, source, jumps):
                if finding.level < finding.previous and not finding.cause:
                    finding = finding._replace(cause=self._cause_of_drop(finding))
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
            if rule.at_least and own:
                self._review_quorum(own, end)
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
            findings = list(self.limits.settle(channel, cause, self._zeroed(channel)))
            for finding in findings:
                self._announce(finding._replace(time=self.now) if cause else finding)
            if cause:
                for alarm in self._states.alarms.get(name, {}).keys() - {f.rule.name for f in findings}:
                    if alarm not in (*BUILT_IN, name):
                        self._states.set(name, alarm, "normal", cause="rule_removed")
                self._stuck.settle(channel, int(self._store.estimates.latest["flags"][channel]), cause)
        return len(channels) > SETTLED_A_COMMIT

    def count_quorums(self) -> None:
        """Once all channels have been checked up to the same time."""
        for event in self._quorums.count(self._member_changes):
            self._states.change(event)
        self._member_changes.clear()
        while self._revealed:
            self._recount(self._revealed.pop(), "back_fill")

    def standing(self, channel: int) -> list[tuple[AlarmRule, float]]:
        """The rules in force on the channel, each with its quantity at the latest estimate."""
        last = self._store.last_known(channel)
        return [
            (rule, float(state["value"] if rule.over or rule.quantity == "jump" else last[rule.quantity]))
            for rule, state in self.limits.standing(channel, max(self.now, int(last["time"])))
        ]

    def _review_quorum(self, late: Sequence[Finding], end: int) -> None:
        worst, end = self._quorums.worst_with(late, end), max(end, late[-1].time)
        name, standing = worst.name, LEVELS.index(self._states.level(worst.name, worst.name))
        if severity(worst) > max(standing, self._states.worst_told(name, name, worst.time, end)):
            self._states.change(replace(worst, time=self.now, cause="back_fill", start=worst.time, end=end))
            self._revealed.add(name)

    def _zeroed(self, channel: int) -> int:
        """When the baseline of its latest displacement began. A point's is that of its components."""
        subject, ids = self._describe(channel), self._store.channels.ids
        parts = (
            [self._describe(ids[name]) for name in subject.recipe.components if name in ids]
            if subject
            else []
        )
        starts = (baseline.start for each in (subject, *parts) if each for baseline in each.recipe.baselines)
        last = self._store.estimates.latest["time"][channel]
        return max((start for start in starts if start <= last), default=BEGINNING)

    def _recount(self, name: str, cause: str) -> None:
        level = self._quorums.level(name, self._at_least.get(name, 1))
        self._states.set(name, name, LEVELS[level], cause=cause, members=self._quorums.members(name, level))

    def _cause_of_drop(self, drop: Finding) -> str | None:
        """That of the rebuild in hand; unless the new estimates showed the old level too, and the ground recovered."""
        if not (cause := self.unsettled.get(str(drop.channel))):
            return None
        before = self._store.estimates.read_back(drop.channel, drop.time, CONTEXT)["time"]
        found = self.limits.try_out(drop.channel, int(before.min(initial=drop.time)), drop.time)[0]
        earlier = (f for f in found if f.rule.name == drop.rule.name and f.time < drop.time)
        return None if any(f.level >= drop.previous and f.previous != EXCEEDANCE for f in earlier) else cause

    def _announce(self, finding: Finding) -> None:
        rule, channel = finding.rule, self._names[finding.channel]
        if finding.previous != EXCEEDANCE:
            if rule.at_least:
                self._member_changes.append(finding)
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
