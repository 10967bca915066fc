"""Which channels a person has asked for, and the counts that lead to others. None of it needs the store's thread."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from stillmark.pipeline.output.views import ORDINARY, STATES, Condition, folded, natural
from stillmark.presentation.catalogue import Catalogue

MOST_CHOICES = 24


class Filters(NamedTuple):
    search: str = ""
    level: str = ""
    """One of `STATES`."""
    alarm: str = ""
    group: str = ""
    """A `[[groups]]` entry, or the start of a name up to a slash."""


@dataclass
class Selection:
    names: list[str]
    conditions: Mapping[str, Condition]
    catalogue: Catalogue
    filters: Filters

    def __post_init__(self) -> None:
        for word in folded(self.filters.search).split():
            self.names = [name for name in self.names if word in self.catalogue[name].text]

    def chosen(self, but_for: str = "") -> list[str]:
        """`but_for` names a filter to leave out."""
        _, level, alarm, group = self.filters
        tests: dict[str, Callable[[str], bool]] = {
            "level": lambda name: level in self._states(name),
            "alarm": lambda name: alarm in self.conditions.get(name, ORDINARY).alarms,
            "group": lambda name: f"{name}/".startswith(f"{group}/") or group in self.catalogue[name].groups,
        }
        found = self.names
        for key, test in tests.items():
            if key != but_for and getattr(self.filters, key):
                found = list(filter(test, found))
        return found

    def others(self) -> list[str]:
        """The chosen names with alarms, even if they are no channels, as that of a rule with `at_least` is not."""
        return replace(self, names=list(self.conditions)).chosen()

    def counts(self) -> dict[str, list[tuple[str, int]]]:
        """For each filter, the channels that each choice would give, with the other filters as they are."""
        states = Counter(state for name in self.chosen("level") for state in self._states(name))
        raised = (self.conditions[name].alarms for name in self.chosen("alarm") if name in self.conditions)
        return {
            "level": [(state, states[state]) for state in STATES if states[state]],
            "alarm": Counter(alarm for alarms in raised for alarm in alarms).most_common(MOST_CHOICES),
            "group": self._groups(),
        }

    def _states(self, name: str) -> list[str]:
        return self.conditions[name].states if name in self.conditions else ["normal"]

    def _groups(self) -> list[tuple[str, int]]:
        """The declared groups, and the folders one level below the chosen one."""
        group, names, declared = self.filters.group, self.chosen(), self.catalogue.site.groups
        start = len(group) + 1 if group and any(name.startswith(f"{group}/") for name in names) else 0
        folders = Counter(name[:end] for name in names if (end := name.find("/", start)) > 0)
        folders.update(folders.keys() & names)  # a point is in the folder of its components
        members = Counter(
            each for name in (names if declared else ()) for each in self.catalogue[name].groups
        )
        counts = folders | members
        del counts[group]
        return sorted(counts.most_common(MOST_CHOICES), key=lambda choice: natural(choice[0]))
