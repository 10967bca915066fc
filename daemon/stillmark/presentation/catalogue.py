"""What the settings say of each channel for people: its description, its groups and its position."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from stillmark.config.settings import SiteSettings
from stillmark.pipeline.output.views import folded
from stillmark.topics import Patterns


class Position(NamedTuple):
    east: float
    north: float
    height: float | None


class Entry(NamedTuple):
    description: str
    text: str
    """The name and the description, as a search compares them."""
    groups: frozenset[str]
    position: Position | None


class Catalogue:
    """It holds for one set of settings, and reads nothing else."""

    def __init__(self, site: SiteSettings) -> None:
        self.site = site
        self._patterns = Patterns(pattern for group in site.groups for pattern in group.match)
        self._owners = [group.name for group in site.groups for _ in group.match]
        self._points = {name: point for point in site.points for name in (point.name, *point.components)}
        self._stands_at = {
            name: line.members_at(index)
            for line in (*site.strings, *site.tracks)
            for profile in line.profiles.values()
            for index, (_, name) in enumerate(profile)
        }
        self._entries: dict[str, Entry] = {}

    def __getitem__(self, name: str) -> Entry:
        if name not in self._entries:
            description = self._setting(name, "description") or ""
            groups = frozenset(self._owners[i] for i in self._patterns.matching(name))
            self._entries[name] = Entry(
                description, folded(f"{name} {description}"), groups, self._position(name)
            )
        return self._entries[name]

    def positions(self, names: Iterable[str]) -> dict[str, Position]:
        return {name: position for name in names if (position := self[name].position)}

    def _position(self, name: str) -> Position | None:
        """A point and its components stand wherever one of them does, and a line's result at its member."""
        point = self._points.get(name)
        for each in (name, *((point.name, *point.components) if point else self._stands_at.get(name, ()))):
            east, north, height = (self._setting(each, key) for key in Position._fields)
            if east is not None and north is not None:
                return Position(east, north, height)
        return None

    def _setting(self, name: str, key: str) -> Any:
        """Merging all of a channel's settings would take many times as long."""
        entries = (self.site.entries[i] for i in reversed(self.site.entries_for(name)))
        return next((getattr(entry, key) for entry in entries if key in entry.model_fields_set), None)
