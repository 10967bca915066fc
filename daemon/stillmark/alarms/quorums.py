"""Rules with `at_least`: one alarm, at the level that so many of its channels hold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from stillmark.alarms.limits import Finding
from stillmark.alarms.rules import limit_of
from stillmark.config.alarms import LEVELS
from stillmark.engine.events import Alarm


class Quorums:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._levels: dict[str, dict[int, int]] = {}
        """By rule, the channels that are not normal."""

    def hold(self, name: str, channel: int, level: int) -> None:
        levels = self._levels.setdefault(name, {})
        levels.pop(channel, None)
        if level:
            levels[channel] = level

    def leave(self, channel: int) -> list[str]:
        """Returns the rules whose level it helped to hold."""
        return [name for name, levels in self._levels.items() if levels.pop(channel, None)]

    def level(self, name: str, at_least: int) -> int:
        levels = sorted(self._levels.get(name, {}).values(), reverse=True)
        return levels[at_least - 1] if len(levels) >= at_least else 0

    def members(self, name: str, level: int) -> list[str]:
        holding = (channel for channel, held in self._levels.get(name, {}).items() if held >= level > 0)
        return sorted(self._names[channel] for channel in holding)

    def count(self, findings: Iterable[Finding]) -> Iterator[Alarm]:
        """The level after each moment at which members changed theirs."""
        in_order = sorted(findings, key=lambda finding: (finding.time, finding.rule.name, finding.channel))
        for (time, name), together in groupby(in_order, lambda finding: (finding.time, finding.rule.name)):
            changes = list(together)
            for finding in changes:
                self.hold(name, finding.channel, finding.level)
            rule = changes[0].rule
            level = self.level(name, rule.at_least or 1)
            decisive = min(changes, key=lambda finding: abs(finding.level - level))
            yield Alarm(
                name,
                time,
                name=name,
                level=LEVELS[level],
                previous="",
                quantity=rule.quantity,
                value=decisive.value,
                limit=limit_of(decisive.rule, level or decisive.previous or 1, decisive.value),
                cause=decisive.cause,
                members=self.members(name, level),
            )
