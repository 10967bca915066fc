"""Rules that guard nothing: they match no channel, or can never raise on those that they match."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from stillmark.alarms.rules import why_it_cannot_raise
from stillmark.config.alarms import AlarmRule
from stillmark.pipeline.graph.plan import Plan
from stillmark.topics import Patterns

_UNMATCHED = "it matches no channel known so far"
_REPLACED = "a later rule of its name replaces it, or it matches only channels that a wildcard leaves out"


class IdleRule(NamedTuple):
    rule: AlarmRule
    why: str

    def __str__(self) -> str:
        return f"The alarm {self.rule.name} on {self.rule.match} guards nothing: {self.why}."


class IdleRules:
    """Each channel is looked at once, however often it is asked about."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._rules, self._seen = plan, plan.site.alarms, set[str]()
        self._in_any_case = Patterns(rule.match.casefold() for rule in self._rules)
        self._why: dict[int, str | None] = dict.fromkeys(range(len(self._rules)), _UNMATCHED)
        """By the rule's index; None once it guards a channel."""
        self._members = Counter[str]()

    def among(self, measured: Iterable[str]) -> list[IdleRule]:
        """`measured` are the stations' channels that are known to exist."""
        for name in sorted({*measured, *self._plan.maker} - self._seen) if self._rules else ():
            self._meet(name)
        idle = []
        for index, rule in enumerate(self._rules):
            why, members = self._why[index], self._members[rule.name]
            if why or members < (rule.at_least or 0):
                idle.append(
                    IdleRule(rule, why or f"it needs {rule.at_least} channels, and matches {members}")
                )
        return idle

    def _meet(self, name: str) -> None:
        self._seen.add(name)
        plan, matching, guarding = self._plan, self._plan.site.rules_for(name), set[str]()
        for index in self._in_any_case.matching(name.casefold()):
            rule = self._rules[index]
            if index not in matching:
                if self._why[index] == _UNMATCHED:
                    self._why[index] = f"{_UNMATCHED} (letter case counts: there is {name})"
            elif self._why[index] or rule.at_least:
                why = why_it_cannot_raise(rule, plan.profile(name).recipe)
                holds = any(term.rule is rule or term.rule is rule.both_ways for term in plan.terms(name))
                why = why if holds else _REPLACED
                self._why[index] = self._why[index] and why
                guarding |= set() if why else {rule.name}
        self._members.update(guarding)
