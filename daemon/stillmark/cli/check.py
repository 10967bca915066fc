"""`stillmark check`: validate the settings, and try a message on them."""

import sys
from contextlib import nullcontext
from datetime import tzinfo
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stillmark.cli import options
from stillmark.cli.terminal import printable
from stillmark.errors import InputError

if TYPE_CHECKING:
    from stillmark.config.alarms import AlarmRule
    from stillmark.config.lines import Line
    from stillmark.config.settings import Settings


def check(
    config: options.Config = None,
    topic: Annotated[str | None, typer.Option(help="The topic of a message to try.")] = None,
    payload: Annotated[
        list[Path] | None,
        typer.Option(help="A file with its payload, or - for standard input. Repeat it for several in turn."),
    ] = None,
    prepare: Annotated[
        bool, typer.Option("--compile", help="Compile now what the daemon would compile at its next start.")
    ] = False,
) -> None:
    """Validate the settings; with --topic and --payload, show a message's readings or why it gives none."""
    from stillmark.cli.trial import try_messages

    if (topic is None) != (not payload):
        raise InputError("give --topic and --payload together")
    settings = options.load_site(config)
    if prepare:
        from stillmark.pipeline.tracking.warmup import warm_up

        warm_up(settings)
    if topic is None:
        typer.echo("\n".join(_summary(settings)))
        return
    lines, count = try_messages(settings, topic, [_read(path) for path in payload or ()])
    typer.echo("\n".join(lines))
    if not count:
        raise InputError("the message gives no reading")


def _read(path: Path) -> bytes:
    from stillmark.formats.incoming import MAX_PAYLOAD

    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            return file.read(MAX_PAYLOAD + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _summary(settings: "Settings") -> list[str]:
    from stillmark.config.sources import zone
    from stillmark.formats.messages import FORMATS
    from stillmark.service.sinks.dispatcher import make_sinks

    rows = [("broker", settings.mqtt.address), ("data", str(settings.data))]
    rows += [
        (
            "source",
            f"{s.topic}: {s.format}, times in {s.timezone}, channels {s.channel or FORMATS[s.format][1]}",
        )
        for s in settings.sources
    ]
    rows += [
        ("channels", f"{c.match}: {', '.join(sorted(c.model_fields_set - {'match'}))}")
        for c in settings.channels
        if c.model_fields_set - {"match"}
    ]
    rows += [("files", f"times in {settings.files.timezone or 'UTC'}, unless they state a zone")]
    for folder in settings.watched:
        absent = "" if folder.directory.is_dir() else ", which is not there now"
        rows += [
            ("folder", f"{folder.directory / folder.match}{absent}: times in {folder.timezone or 'UTC'}")
        ]
    rows += [("tell", sink.name) for sink in make_sinks(settings)]
    rows += [("user", f"{user.name}: {user.role}") for user in settings.users if user.read_token()]
    rows += [("derived", f"{entry.name} = {entry.expression}") for entry in settings.derived]
    rows += [("point", f"{point.name}: {', '.join(point.components)}") for point in settings.points]
    rows += [("group", group.name) for group in settings.groups]
    rows += [("string", _channels_of(string)) for string in settings.strings]
    rows += [("track", _channels_of(track)) for track in settings.tracks]
    rows += [("network", network.name) for network in settings.networks]
    rules = (rule.both_ways if settings.is_signed(rule.match) else rule for rule in settings.alarms)
    rows += [("alarm", _in_words(rule, zone(settings.timezone))) for rule in rules]
    return [
        *(f"{label:<9} {text}" for label, text in rows),
        *_idle_rules(settings),
        "The settings are valid.",
    ]


def _channels_of(line: "Line") -> str:
    """The names that its limits need."""
    ends = (f"{along[0][1]} to {along[-1][0]:g}" for along in line.profiles.values() if along)
    return f"{line.name}: gives {', '.join(ends)}"


def _in_words(rule: "AlarmRule", local: tzinfo) -> str:
    """With the side on which each limit holds, so that the plan can be read back against its source."""
    parts = [f"{rule.name}: {rule.measure} of {rule.match}"]
    for level, low, high in zip(("watch", "warning", "critical"), rule.lows, rule.highs, strict=True):
        sides = [
            f"{side} {limit:.12g}" for side, limit in (("below", low), ("above", high)) if isfinite(limit)
        ]
        parts += [f"{level} {' or '.join(sides)}"] if sides else []
    parts += [f"on at least {rule.at_least}"] if rule.at_least else []
    parts += [f"since {rule.start_in(local)}"] if rule.since else []
    return ", ".join(parts)


def _idle_rules(settings: "Settings") -> list[str]:
    """Among the channels that the store holds and the settings name. A circle in the settings raises here."""
    from stillmark.pipeline.announcing.idle_rules import IdleRules
    from stillmark.pipeline.graph.plan import Plan
    from stillmark.store.database import FILE_NAME
    from stillmark.store.store import Store

    known = Plan(settings.site).expected(by_rules=False)
    if (settings.data / FILE_NAME).exists():
        with Store.reading(settings.data) as store:
            known += store.measured()
    return [printable(idle) for idle in IdleRules(Plan(settings.site, known)).among(known)]
