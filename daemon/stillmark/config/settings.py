"""All the settings: from flags, then STILLMARK_* variables, then the TOML file."""

import os
import tomllib
from collections import Counter
from collections.abc import Mapping, Set
from contextlib import suppress
from datetime import timedelta
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import BaseModel, Field, ValidationError, create_model, model_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from stillmark.config.alarms import AlarmRule
from stillmark.config.base import Duration, Section
from stillmark.config.channels import ChannelSettings
from stillmark.config.connections import HttpSettings, MqttSettings
from stillmark.config.derived import DerivedChannel
from stillmark.config.groups import Group
from stillmark.config.kinds import KINDS
from stillmark.config.lines import String, Track
from stillmark.config.networks import NetworkSettings
from stillmark.config.outputs import DeclaredIn, OutputSection
from stillmark.config.people import Route, User
from stillmark.config.plan import PlanSettings
from stillmark.config.points import Point
from stillmark.config.sources import DEFAULT_SOURCE, FileSettings, Folder, Source, Timezone, zone
from stillmark.errors import InputError
from stillmark.topics import Patterns

PREFIX = "STILLMARK_"
_PATH_KEYS = ("data", "directory", "instruments", "file")


class SiteSettings(Section):
    """The settings that results depend on. They hold no secret, and the store keeps a copy."""

    timezone: Timezone = "UTC"
    """The zone in which people read and write times, such as `Europe/Zurich`. Readings have their own
    setting."""
    channels: tuple[ChannelSettings, ...] = ()
    derived: tuple[DerivedChannel, ...] = ()
    points: tuple[Point, ...] = ()
    strings: tuple[String, ...] = ()
    tracks: tuple[Track, ...] = ()
    groups: tuple[Group, ...] = ()
    networks: tuple[NetworkSettings, ...] = ()
    alarms: tuple[AlarmRule, ...] = ()
    plan: PlanSettings = PlanSettings()

    def channel(self, name: str) -> ChannelSettings:
        return self.merged(self.entries_for(name))

    def stated_unit(self, name: str) -> str:
        """As far as the settings tell. A pattern meant for the members is not for what is made of them."""
        if self._is_profile(name):
            return "mm"
        made = next((entry.unit for entry in self.derived if entry.name == name), "")
        return made or self.channel(name).unit

    def is_signed(self, name: str, within: tuple[str, ...] = ()) -> bool:
        """`within` are the derived channels that it is a part of."""
        if (stated := self.channel(name).signed) is not None:
            return stated
        parts = () if name in within else self._derived_from.get(name, ())
        return self._is_profile(name) or any(self.is_signed(part, (*within, name)) for part in parts)

    def patterns(self) -> list[str]:
        return [entry.match for entry in self.channels] + [rule.match for rule in self.alarms]

    def entries_for(self, name: str) -> tuple[int, ...]:
        return self._entries.matching(name)

    def rules_for(self, name: str) -> tuple[int, ...]:
        return self._rules.matching(name)

    def merged(self, entries: tuple[int, ...], without: Set[str] = frozenset({"match"})) -> ChannelSettings:
        chosen = [self.entries[i] for i in entries]
        keys = {key: getattr(entry, key) for entry in chosen for key in entry.model_fields_set - without}
        return ChannelSettings().model_copy(update=KINDS.get(keys.get("kind", ""), {}) | keys)

    @cached_property
    def entries(self) -> tuple[ChannelSettings, ...]:
        """Those of `channels`, after the ones that pass a baseline on to where it takes effect.

        A point counts from its components' baselines, and a line's profiles from their own.
        """
        stated = [entry for entry in self.channels if entry.baseline_over or entry.baseline is not None]
        if not stated:
            return self.channels
        patterns = Patterns(entry.match for entry in stated)

        def timing(name: str) -> dict[str, object]:
            return _baseline_in_time([stated[i] for i in patterns.matching(name)])

        heirs = [(name, timing(point.name)) for point in self.points for name in point.components]
        for line in self._lines:
            # A new date for one replaced member must not zero the whole line.
            first, *others = map(timing, line.members)
            if all(other == first for other in others):
                heirs += [(f"{line.name}/{quantity}/+", first) for quantity in line.profiles]
        passed = (ChannelSettings().model_copy(update=keys | {"match": name}) for name, keys in heirs if keys)
        return *passed, *self.channels

    def _is_profile(self, name: str) -> bool:
        return name.startswith(self._profile_prefixes)

    @cached_property
    def _profile_prefixes(self) -> tuple[str, ...]:
        return tuple(f"{line.name}/{quantity}/" for line in self._lines for quantity in line.profiles)

    @cached_property
    def _derived_from(self) -> dict[str, tuple[str, ...]]:
        return {entry.name: entry.parsed.channels for entry in self.derived}

    @property
    def _lines(self) -> tuple[String | Track, ...]:
        return *self.strings, *self.tracks

    @cached_property
    def _entries(self) -> Patterns:
        return Patterns(entry.match for entry in self.entries)

    @cached_property
    def _rules(self) -> Patterns:
        return Patterns(rule.match for rule in self.alarms)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for section in ("derived", "points", "groups", "strings", "tracks", "networks"):
            names = Counter(entry.name for entry in getattr(self, section))
            if repeated := [name for name, count in names.items() if count > 1]:
                raise ValueError(f"two entries of [[{section}]] are named {repeated[0]!r}")
        return self

    @model_validator(mode="after")
    def _check_merged(self) -> Self:
        """What no single entry shows, since a channel's keys may come from several."""
        if not any(entry.kind == "angle" or entry.baseline_over for entry in self.channels):
            return self
        for entry in self.channels:
            settings = self.channel(entry.match)
            if settings.kind == "angle" and not settings.turn:
                raise ValueError(
                    f"{entry.match} is an angle: set its unit to gon, deg or rad, or set full_circle"
                )
            if entry.baseline_over and isinstance(entry.baseline, float):
                raise ValueError(f"{entry.match}: baseline_over needs a date as the baseline, not a value")
        return self


def _baseline_in_time(entries: list[ChannelSettings]) -> dict[str, object]:
    """The date and the period that they set. A value is right for one channel only."""
    wanted = {"baseline", "baseline_over"}
    keys = {key: getattr(entry, key) for entry in entries for key in entry.model_fields_set & wanted}
    return {key: value for key, value in keys.items() if not isinstance(value, float)}


class Settings(SiteSettings):
    data: Path = Path("stillmark-data")
    """The folder of the daemon's store."""
    instruments: Path | None = None
    """The [instrument table](site.md#the-instrument-table), as CSV or xlsx."""
    retention: Annotated[Duration, Field(ge=timedelta(days=1))] | None = None
    """Older readings are [deleted](operations.md#history-and-retention). If unset, all are kept."""
    remind_every: Annotated[Duration, Field(ge=timedelta(seconds=1))] | None = None
    """How often an unacknowledged alarm sends a `reminder`."""
    max_channels: Annotated[int, Field(ge=1)] = 200_000
    """Readings of further channels are rejected."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """Logs are readable on a terminal, and JSON otherwise."""
    mqtt: MqttSettings = MqttSettings()
    http: HttpSettings = HttpSettings()
    users: tuple[User, ...] = ()
    webhook: Annotated[OutputSection | None, DeclaredIn("stillmark.service.sinks.webhook:Webhook")] = None
    notify: tuple[Route, ...] = ()
    sources: tuple[Source, ...] = (DEFAULT_SOURCE,)
    files: FileSettings = FileSettings()
    folders: tuple[Folder, ...] = ()

    @property
    def watched(self) -> list[Folder]:
        return [folder.over(self.files) for folder in self.folders]

    @property
    def site(self) -> SiteSettings:
        assert self.instruments is None, "the instrument table has not been read in"
        return SiteSettings(
            **{key: getattr(self, key) for key in self.model_fields_set & {*SiteSettings.model_fields}}
        )

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        """Nothing converts units here, and a limit in mm would never raise on a length in m."""
        for point in self.points:
            units = {self.stated_unit(name) for name in point.components}
            own = [i for i in self.entries_for(point.name) if self.entries[i].match == point.name]
            if not (settings := self.merged(tuple(own))).calibrations:
                units.add(settings.unit)
            if len({unit.casefold() for unit in units} - {""}) > 1:
                raise ValueError(
                    f"the point {point.name} and its components are in {' and '.join(sorted(units - {''}))}:"
                    " give them one unit, or give the point a calibration, such as a factor of 1000"
                )
        return self

    def extended(self, sections: Mapping[str, tuple[BaseModel, ...]]) -> "Settings":
        """With the entries of the instrument table in the place of its path."""
        keys = {key: getattr(self, key) for key in self.model_fields_set - {"instruments"}}
        keys |= {key: (*getattr(self, key), *entries) for key, entries in sections.items()}
        return _validated(keys, self.instruments)


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags are named as variables are, as in `mqtt__url`; one that is None was not given."""
    config = config or (Path(named) if (named := os.environ.get(f"{PREFIX}CONFIG")) else None)
    keys = _overlay(_from_file(config) if config else {}, _from_environment())
    for flag, value in flags.items():
        if value is not None:
            section, _, key = flag.partition("__")
            keys = _overlay(keys, {section: {key: value} if key else value})
            if section == "files" and isinstance(folders := keys.get("folders"), list):
                keys["folders"] = [
                    entry | {key: value} if isinstance(entry, dict) else entry for entry in folders
                ]
    return _validated(keys, config)


def _validated(keys: dict[str, Any], config: Path | None) -> Settings:
    context = {}
    with suppress(ValueError):  # The validation names a bad zone.
        context["zone"] = zone(str(keys.get("timezone", "UTC")))
    try:
        return Settings.model_validate(keys, context=context)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem) for problem in _causes(error.errors()))
        raise InputError(f"bad settings{f' ({config})' if config else ''}: {'; '.join(problems)}") from None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        return _anchor_paths(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.absolute().parent)
    except OSError as error:
        raise InputError(f"cannot read the config file {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path} nests its arrays or tables too deeply") from None


def _anchor_paths(node: Any, folder: Path, key: str = "") -> Any:
    """A relative path in the file counts from the file's folder."""
    if isinstance(node, dict):
        return {key: _anchor_paths(value, folder, key) for key, value in node.items()}
    if isinstance(node, list):
        return [_anchor_paths(item, folder) for item in node]
    if isinstance(node, int) and node.bit_length() > 63:
        raise ValueError(f"{key or 'an array'} holds an integer of more than 64 bits")
    if isinstance(node, str) and "\0" in node:
        raise ValueError(f"{key or 'an array'} holds a NUL character")
    return folder / node if isinstance(node, str) and key.rpartition("_")[2] in _PATH_KEYS else node


def _from_environment() -> dict[str, Any]:
    # Unknown sections are left alone: Kubernetes sets such variables for a service named stillmark.
    for name in (name for name in os.environ if name.startswith(PREFIX)):
        if "__" in name and not section_model(Settings, name.removeprefix(PREFIX).lower().partition("__")[0]):
            raise InputError(f"{name} is no setting: the sections are MQTT, HTTP, WEBHOOK and FILES")
        section, _, key = name.removeprefix(PREFIX).lower().partition("_")
        model = section_model(Settings, section)
        if model and key in model.model_fields:
            raise InputError(f"{name} is no setting: write {PREFIX}{section.upper()}__{key.upper()}")
    # pydantic-settings reads them, as in STILLMARK_MQTT__URL. It must be shown the outputs' own keys.
    named = {
        name.removeprefix(PREFIX).lower().partition("__")[0] for name in os.environ if name.startswith(PREFIX)
    }
    if not named:
        return {}
    outputs: dict[str, Any] = {
        key: (found.model, None) for key in named if (found := _declaration(Settings, key))
    }
    environment = cast(
        type[BaseSettings], create_model("Environment", __base__=(Settings, BaseSettings), **outputs)
    )
    try:
        return EnvSettingsSource(environment, env_prefix=PREFIX, env_nested_delimiter="__")()
    except SettingsError as error:
        raise InputError(f"bad {PREFIX}* variable: {error}; a whole section is written as JSON") from None


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    tables = {key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)}
    return under | over | {key: under[key] | over[key] for key in tables}


def section_model(parent: type[BaseModel], key: str) -> type[BaseModel] | None:
    """The model of a table, or of an array of tables, within another."""
    if declared := _declaration(parent, key):
        return declared.model
    waiting: list[Any] = [parent.model_fields[key].annotation] if key in parent.model_fields else []
    while waiting:
        if isinstance(annotation := waiting.pop(0), type) and issubclass(annotation, BaseModel):
            return annotation
        waiting += get_args(annotation)
    return None


def _declaration(parent: type[BaseModel], key: str) -> DeclaredIn | None:
    notes = parent.model_fields[key].metadata if key in parent.model_fields else []
    return next((note for note in notes if isinstance(note, DeclaredIn)), None)


def _causes(problems: list[ErrorDetails]) -> list[ErrorDetails]:
    """A misspelt key comes first, since it is often why another is missing."""
    return sorted(problems, key=lambda problem: problem["type"] != "extra_forbidden")[:5]


def _explain(problem: ErrorDetails) -> str:
    """The value itself is never quoted here: it may be a secret."""
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if problem["type"] == "tuple_type" and len(problem["loc"]) == 1:
        return f"write each entry of {place} under [[{place}]], with double brackets"
    if problem["type"] != "extra_forbidden":
        return f"{place}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    *tables, key = (part for part in problem["loc"] if isinstance(part, str))
    model: type[BaseModel] = Settings
    for table in tables:
        model = section_model(model, table) or model
    near = get_close_matches(key.lower(), model.model_fields, n=1)
    return f"unknown key {place}" + (f" (did you mean {near[0]}?)" if near else "")
