"""What the settings mean for each channel: its recipe, who makes its readings, and who depends on it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter

from stillmark.alarms.rules import Term, terms_of, why_it_cannot_raise
from stillmark.config.alarms import AlarmRule
from stillmark.config.calibration import CalibrationSettings
from stillmark.config.channels import LABELS, ChannelSettings
from stillmark.config.settings import SiteSettings
from stillmark.engine.edits import Edits
from stillmark.engine.points import PointDisplacement
from stillmark.engine.profile import Profile, Recipe
from stillmark.engine.stage import Derivation, Output, signature
from stillmark.errors import InputError
from stillmark.store.channels import DERIVATION
from stillmark.times import END
from stillmark.topics import is_literal, matches


class Plan:
    """Channels and derivations are both *nodes*, known by name; a derivation's name begins with #."""

    def __init__(self, site: SiteSettings, names: Iterable[str] = ()) -> None:
        self.site = site
        self.derivations: dict[str, Derivation] = {}
        self.maker: dict[str, str] = {}
        """For each derived channel, its derivation."""
        self.dependents: dict[str, list[str]] = {}
        """For each channel, the nodes that read its estimates."""
        self.depth: dict[str, int] = {}
        """A node is deeper than all that it depends on. Those not listed are at 0."""
        self._inputs: dict[str, tuple[str, ...]] = {}
        self._members: dict[str, set[str]] = {group.name: set() for group in site.groups}
        self._profiles: dict[tuple[object, ...], Profile] = {}
        self._settings: dict[tuple[int, ...], ChannelSettings] = {}
        self._terms: dict[tuple[tuple[int, ...], bool], tuple[Term, ...]] = {}
        self._untracked: set[str] = set()
        self._recipes: dict[str, str] = {}
        for derivation in _fixed_derivations(site):
            self._install(derivation)
        self.meet([*names, *self.maker, *self.expected()])
        self._link()
        for rule in site.alarms:
            self._check_can_raise(rule)
        quorums = {rule.name for rule in site.alarms if rule.at_least}
        if mixed := [rule.name for rule in site.alarms if rule.name in quorums and not rule.at_least]:
            raise InputError(
                f"some rules named {mixed[0]} have at_least, and some do not: give them two names"
            )

    def meet(self, names: Sequence[str]) -> bool:
        """Take in channels that have appeared. True if that changed who depends on whom.

        If they would close a circle, this raises and the plan is as it was.
        """
        if not self.site.groups and not any(self.profile(name).inputs for name in names):
            return False
        tables = ("derivations", "maker", "_inputs", "_members")
        before = {table: getattr(self, table).copy() for table in tables}
        try:
            return self._meet(names)
        except InputError:
            vars(self).update(before)
            raise

    def _meet(self, names: Sequence[str]) -> bool:
        changed = False
        for group in self.site.groups:
            candidates = (name for name in names if not self.is_aside(name))
            joining = {name for name in candidates if any(matches(pattern, name) for pattern in group.match)}
            if not joining <= self._members[group.name]:
                from stillmark.engine.groups import GroupWatch

                self._members[group.name] = self._members[group.name] | joining
                self._install(GroupWatch(group, tuple(sorted(self._members[group.name]))))
                changed = True
        for name in [*names, *self.maker] if changed else names:
            if name not in self._inputs and (inputs := self.profile(name).inputs):
                self._inputs[name] = inputs
                changed = True
        if changed:
            self._link()
        return changed

    def inputs(self, node: str) -> tuple[str, ...]:
        return self._inputs.get(node, ())

    def sources(self, node: str) -> tuple[str, ...]:
        """Its inputs, and its maker if it has one."""
        return (*self.inputs(node), self.maker[node]) if node in self.maker else self.inputs(node)

    def made_from(self, names: Iterable[str]) -> set[str]:
        """The channels whose readings are made, at any remove, of these channels' readings."""
        made: set[str] = set()
        waiting = list(names)
        while waiting:
            for node in self.dependents.get(waiting.pop(), ()):
                outputs = self.derivations[node].outputs.keys() - made if node in self.derivations else set()
                made |= outputs
                waiting += outputs
        return made

    def recipe(self, node: str) -> str:
        """A digest of the settings and the versions of the code that make the node's results."""
        if node not in self._recipes:
            if not node.startswith(DERIVATION):
                self._recipes[node] = _digest(self.profile(node).definition)
            elif made := self.derivations.get(node):
                self._recipes[node] = _digest(f"{signature(made)} {made.definition} {made.inputs}")
        return self._recipes.get(node, "gone")

    def terms(self, name: str) -> tuple[Term, ...]:
        """The channel's rules, each with the time in which it holds."""
        numbers = self.site.rules_for(name)
        if self.is_aside(name):
            numbers = tuple(i for i in numbers if _names_last_level(self.site.alarms[i].match, name))
        rules = [self.site.alarms[i] for i in numbers]
        signed = any(rule.both_ways is not rule for rule in rules) and self.site.is_signed(name)
        if (numbers, signed) not in self._terms:
            self._terms[numbers, signed] = terms_of(rule.both_ways if signed else rule for rule in rules)
        return self._terms[numbers, signed]

    def rules(self, name: str, time: int = END - 1) -> list[AlarmRule]:
        """Those in force on the channel at a time."""
        return [term.rule for term in self.terms(name) if term.holds_at(time)]

    def profile(self, name: str, edits: Edits | None = None) -> Profile:
        entries = self.site.entries_for(name)
        output = self._output(name)
        if self.is_aside(name):
            # A pattern such as dam/# is meant for the members, and an inferred value must raise nothing.
            entries = tuple(i for i in entries if _names_last_level(self.site.entries[i].match, name))
        if entries not in self._settings:
            # Channels that differ only in their labels share a profile, and so one call of each kernel.
            self._settings[entries] = self.site.merged(entries, without=LABELS)
        settings = self._settings[entries]
        if output and output.vital and self._is_made_by_hand(name):
            settings = settings.model_copy(update={"by_hand": True})
        # A pattern such as dam/# may catch the very channels that it names as covariates.
        is_covariate = any(covariate.channel == name for covariate in settings.covariates)
        own = tuple(i for i in entries if self.site.entries[i].match == name) if output else ()
        key = (settings, own, output, edits, is_covariate, name in self._untracked)
        if key not in self._profiles:
            changes: dict[str, object] = {"track": False} if name in self._untracked else {}
            if output:
                # It is made of calibrated readings, so only an entry that names it in full gives it a new meaning.
                keys, stated = (
                    [*CalibrationSettings.model_fields, *["unit"] * bool(output.unit)],
                    self.site.merged(own),
                )
                changes |= {key: getattr(stated, key) for key in keys}
            if is_covariate:
                changes |= {"covariates": (), "preset": None, "freeze_at": None}
            self._profiles[key] = Profile(
                Recipe(settings.model_copy(update=changes), output, edits or Edits(), name in self._untracked)
            )
        return self._profiles[key]

    def _is_made_by_hand(self, name: str) -> bool:
        maker = self.derivations[self.maker[name]]
        return maker.tracks_inputs and any(self.site.channel(part).by_hand for part in maker.inputs)

    def _output(self, name: str) -> Output | None:
        if name not in self.maker:
            return None
        maker = self.derivations[self.maker[name]]
        if not self.is_group_output(name):
            return maker.outputs[name]
        member = name.rpartition("/")[0] if not name.endswith("/common") else maker.inputs[0]
        return maker.outputs[name]._replace(unit=self.site.channel(member).unit)

    def is_aside(self, name: str) -> bool:
        made = self.derivations[self.maker[name]].outputs[name] if name in self.maker else None
        return self.is_group_output(name) or bool(made and made.aside)

    def is_group_output(self, name: str) -> bool:
        return self.maker.get(name, "").startswith(f"{DERIVATION}group ")

    def expected(self, *, by_rules: bool = True) -> list[str]:
        """The channels that the settings name in full, and that must not stay silent."""
        entries = self.site.channels
        named = self.site.patterns() if by_rules else [entry.match for entry in entries]
        named += [covariate.channel for entry in entries for covariate in entry.covariates]
        named += [name for made in self.derivations.values() if made.tracks_inputs for name in made.inputs]
        vital = [name for name, node in self.maker.items() if self.derivations[node].outputs[name].vital]
        return [name for name in dict.fromkeys(named) if is_literal(name) and name not in self.maker] + vital

    def families(self, names: Iterable[str]) -> list[list[str]]:
        """The nodes, split into sets that need nothing from each other, all in one fixed order.

        An alarm with `at_least` is among them, by its name.
        """
        needs = {node: list(self.sources(node)) for node in (*names, *self.depth)}
        for name in list(needs) if any(rule.at_least for rule in self.site.alarms) else ():
            for term in self.terms(name):
                if term.rule.at_least and not name.startswith(DERIVATION):
                    needs.setdefault(term.rule.name, []).append(name)
        family = {name: [name] for name in needs}
        for node, sources in needs.items():
            for source in sources:
                if (smaller := family[source]) is not (larger := family[node]):
                    smaller, larger = sorted((smaller, larger), key=len)
                    larger += smaller
                    family.update(dict.fromkeys(smaller, larger))
        return sorted(
            sorted(members) for members in {id(members): members for members in family.values()}.values()
        )

    def _check_can_raise(self, rule: AlarmRule) -> None:
        """An alarm on a quantity that its channel lacks would stay silent for ever."""
        if is_literal(rule.match) and (why := why_it_cannot_raise(rule, self.profile(rule.match).recipe)):
            raise InputError(f"the alarm {rule.name} could never raise on {rule.match}: {why}")

    def _install(self, derivation: Derivation) -> None:
        node = DERIVATION + derivation.name
        self._recipes.clear()
        self.derivations[node], self._inputs[node] = derivation, derivation.inputs
        for name in derivation.outputs:
            if self.maker.setdefault(name, node) != node:
                raise InputError(f"{self.maker[name][1:]} and {derivation.name} both make the channel {name}")
        if not derivation.tracks_inputs:
            self._untracked.update(derivation.inputs)

    def _link(self) -> None:
        graph = {node: self.sources(node) for node in (*self._inputs, *self.maker)}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            circle = " needs ".join(node.removeprefix(DERIVATION) for node in reversed(error.args[1]))
            raise InputError(f"the settings go in a circle: {circle}. Narrow one of their patterns") from None
        self.depth, dependents = {}, defaultdict(list)
        for node in order:
            self.depth[node] = max((self.depth[source] + 1 for source in graph.get(node, ())), default=0)
            for name in self.inputs(node):
                dependents[name].append(node)
        self.dependents = dict(dependents)


@cache
def _digest(definition: str) -> str:
    return hashlib.sha256(definition.encode()).hexdigest()[:16]


def _names_last_level(pattern: str, name: str) -> bool:
    return pattern.rpartition("/")[2] == name.rpartition("/")[2]


def _fixed_derivations(site: SiteSettings) -> list[Derivation]:
    made: list[Derivation] = [
        PointDisplacement(point, site.channel(point.components[0]).unit) for point in site.points
    ]
    if site.derived:
        from stillmark.engine.derived import DerivedChannelRule

        made += map(DerivedChannelRule, site.derived)
    if site.strings or site.tracks:
        from stillmark.engine.lines import StringProfiles, TrackProfiles

        made += [*map(StringProfiles, site.strings), *map(TrackProfiles, site.tracks)]
    if site.networks:
        from stillmark.engine.networks.derivation import NetworkEpochs
        from stillmark.formats.networks import read_network

        made += [NetworkEpochs(network, read_network(network.file)) for network in site.networks]
    return made
