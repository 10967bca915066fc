"""Rules that guard nothing: they match no channel, or can never raise on those that they match."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from stillmark.alarms.rules import why_it_cannot_raise
from stillmark.config.alarms import AlarmRule
from stillmark.pipeline.plan import Plan
from stillmark.topics import Patterns


class IdleRule(NamedTuple):
    rule: AlarmRule
    why: str

    def __str__(self) -> str:
        return f"The alarm {self.rule.name} on {self.rule.match} guards nothing: {self.why}."


def idle_rules(plan: Plan, measured: Collection[str]) -> list[IdleRule]:
    """`measured` are the stations' channels that are known to exist."""
    rules, names = plan.site.alarms, {*measured, *plan.maker}
    matched: set[int] = set()
    hindered: dict[int, str] = {}
    guarding, voters = set[int](), Counter[str]()
    for name in names:
        matched.update(id(rules[i]) for i in plan.site.rules_for(name))
        terms = plan.terms(name)
        for term in terms:
            if why := why_it_cannot_raise(term.rule, plan.profile(name).recipe):
                hindered[id(term.rule)] = why
            else:
                guarding.add(id(term.rule))
        voters.update({term.rule.name for term in terms if id(term.rule) in guarding})
    unmatched = [rule for rule in rules if id(rule) not in matched]
    in_any_case = Patterns(rule.match.casefold() for rule in unmatched)
    near = {id(unmatched[i]): name for name in sorted(names) for i in in_any_case.matching(name.casefold())}

    def why_idle(rule: AlarmRule) -> str | None:
        if id(rule) not in matched:
            hint = f" (letter case counts: there is {near[id(rule)]})" if id(rule) in near else ""
            return f"it matches no channel known so far{hint}"
        if id(rule) not in guarding:
            return hindered.get(
                id(rule), "a later rule of its name replaces it, or it matches only a group's results"
            )
        if voters[rule.name] < (rule.at_least or 0):
            return f"it needs {rule.at_least} channels, and matches {voters[rule.name]}"
        return None

    return [IdleRule(rule, why) for rule in rules if (why := why_idle(rule))]
