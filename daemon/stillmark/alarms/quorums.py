"""Rules with `at_least`: one alarm, at the level that so many of its channels hold at one time.

Loggers upload at different times, so the members' recent changes are kept, and compared by the readings' own times.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from stillmark.alarms.limits import Finding
from stillmark.alarms.rules import limit_of
from stillmark.alarms.state import severity
from stillmark.config.alarms import LEVELS, AlarmRule
from stillmark.engine.events import Alarm
from stillmark.store.memory import Memory

KEPT = 64
"""Changes of each member."""


def _level(levels: Mapping[int, int], at_least: int) -> int:
    return sorted(levels.values())[-at_least] if at_least <= len(levels) else 0


def _rewind(levels: dict[int, int], kept: Mapping[int, list[Finding]], time: int) -> list[Finding]:
    """Sets the members' levels to those just before the time, and returns their changes since."""
    since = sorted((old for own in kept.values() for old in own if old.time >= time), key=attrgetter("time"))
    levels.update((old.channel, old.previous) for old in reversed(since))
    return since


class Quorums:
    def __init__(self, names: Sequence[str], saved: Memory) -> None:
        self._names, self._saved = names, saved
        self._levels: dict[str, dict[int, int]] = {}
        """By rule and member, for those that have left normal."""
        self._changes: dict[str, dict[int, list[Finding]]] = {}
        """Likewise, in time order."""

    def join(self, rule: AlarmRule, channel: int, level: int) -> None:
        """Its saved changes count again, if this same rule found them."""
        definition, saved = self._saved.get(f"{channel}/{rule.name}", ("", ()))
        if definition == rule.definition:
            changes = [Finding(channel, time, rule, *rest) for time, *rest in saved]
            self._changes.setdefault(rule.name, {})[channel] = changes
            self._levels.setdefault(rule.name, {})[channel] = changes[-1].level
        self._hold(rule.name, channel, level)

    def drop_unused(self) -> None:
        """Once all members have joined."""
        used = {f"{channel}/{name}" for name, members in self._changes.items() for channel in members}
        for key in self._saved.keys() - used:
            del self._saved[key]

    def leave(self, channel: int) -> list[str]:
        """Returns the rules whose level it helped to hold."""
        for name in self._changes:
            self._forget(name, channel)
        return [name for name, levels in self._levels.items() if levels.pop(channel, None)]

    def level(self, name: str, at_least: int) -> int:
        return _level(self._levels.get(name, {}), at_least)

    def members(self, name: str, level: int) -> list[str]:
        return self._holding(self._levels.get(name, {}), level)

    def count(self, findings: Iterable[Finding]) -> Iterator[Alarm]:
        """The level after each moment at which members changed theirs."""
        in_order = sorted(findings, key=lambda finding: (finding.rule.name, finding.time, finding.channel))
        for (name, is_read), group in groupby(
            in_order, lambda finding: (finding.rule.name, not finding.cause)
        ):
            if is_read:
                yield from self._follow(name, list(group))
                continue
            for _, together in groupby(group, attrgetter("time")):
                for finding in (changes := list(together)):
                    self._hold(name, finding.channel, finding.level)
                yield self._alarm(changes, self._levels[name])

    def worst_with(self, late: Sequence[Finding], end: int) -> Alarm:
        """The highest level up to `end`, had one member's changes been those that its late readings show."""
        name, member = late[0].rule.name, late[0].channel
        levels = dict(self._levels.get(name, {}))
        others = [
            old for old in _rewind(levels, self._changes.get(name, {}), late[0].time) if old.channel != member
        ]
        alarms = []
        for _, together in groupby(sorted([*others, *late], key=attrgetter("time")), attrgetter("time")):
            changes = list(together)
            levels.update((change.channel, change.level) for change in changes)
            alarms.append(self._alarm(changes, levels))
        return max((alarm for alarm in alarms if alarm.time <= max(end, late[-1].time)), key=severity)

    def _hold(self, name: str, channel: int, level: int) -> None:
        """A level that no reading decided: it is taken to have held all along."""
        if self._levels.setdefault(name, {}).get(channel, 0) != level:
            self._levels[name][channel] = level
            self._forget(name, channel)

    def _forget(self, name: str, channel: int) -> None:
        self._changes.get(name, {}).pop(channel, None)
        self._saved.pop(f"{channel}/{name}", None)

    def _keep(self, name: str, news: list[Finding]) -> None:
        kept = self._changes[name]
        for finding in news:
            kept[finding.channel].append(finding)
        for channel in {finding.channel for finding in news}:
            changes = kept[channel] = kept[channel][-KEPT:]
            rows = [(change.time, change.level, change.previous, change.value) for change in changes]
            self._saved[f"{channel}/{name}"] = changes[-1].rule.definition, rows

    def _follow(self, name: str, news: list[Finding]) -> Iterator[Alarm]:
        """Of the time that was judged before, only a level that the news reveals is announced."""
        levels, kept = self._levels.setdefault(name, {}), self._changes.setdefault(name, {})
        at_least, first = news[-1].rule.at_least or 1, news[0].time
        for finding in news:  # a member's news supersedes whatever a clock ahead had shown
            kept[finding.channel] = [old for old in kept.get(finding.channel, ()) if old.time <= finding.time]
        standing, known = _level(levels, at_least), _rewind(levels, kept, first)
        judged = known[-1].time if known else first
        without_news, were_known = dict(levels), set(map(id, known))
        for time, together in groupby(sorted(known + news, key=attrgetter("time")), attrgetter("time")):
            changes = list(together)
            levels.update((change.channel, change.level) for change in changes)
            without_news.update((old.channel, old.level) for old in changes if id(old) in were_known)
            if time >= judged:
                yield self._alarm(changes, levels)
            elif _level(levels, at_least) > max(standing, _level(without_news, at_least)):
                standing = _level(levels, at_least)
                yield replace(
                    self._alarm(changes, levels), time=judged, cause="back_fill", start=time, end=judged
                )
        self._keep(name, news)

    def _holding(self, levels: Mapping[int, int], level: int) -> list[str]:
        return sorted(self._names[channel] for channel, held in levels.items() if held >= level > 0)

    def _alarm(self, changes: Sequence[Finding], levels: Mapping[int, int]) -> Alarm:
        rule = changes[0].rule
        level = _level(levels, rule.at_least or 1)
        decisive = min(changes, key=lambda finding: abs(finding.level - level))
        return Alarm(
            rule.name,
            decisive.time,
            name=rule.name,
            level=LEVELS[level],
            previous="",
            quantity=rule.quantity,
            value=decisive.value,
            limit=limit_of(decisive.rule, level or decisive.previous or 1, decisive.value),
            cause=decisive.cause,
            members=self._holding(levels, level),
        )
