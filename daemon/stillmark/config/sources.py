"""Where readings come from: `[[sources]]` over MQTT, and `[files]`."""

import codecs
import datetime
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, model_validator

from stillmark.config.base import Duration, Name, Pattern, Section

Format = Literal[
    "native", "json", "campbell", "things-stack", "chirpstack", "senml", "influx", "telegraf", "nmea",
    "rtklib", "sparkplug",
]  # fmt: skip
Solutions = Literal["fixed", "float", "any"]
UnixUnit = Literal["s", "ms", "us", "ns"]
DateOrder = Literal["day-first", "month-first", "year-first"]

GPS = "GPS"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
TOPIC_LEVEL = re.compile(r"topic\[(-?\d+)\]")

_PLACEHOLDERS: dict[Format, tuple[str, ...]] = {
    "native": (),
    "campbell": ("station", "table", "serial"),
    "things-stack": ("application", "device", "eui"),
    "chirpstack": ("application", "device", "eui"),
    "senml": ("station",),
    "nmea": (),
    "rtklib": (),
    "sparkplug": ("group", "node", "device"),
}
"""Beyond those of the topic. The formats left out take theirs from the message's own keys."""

_FORMATS_OF_OPTION = {
    "time": ("native", "json", "things-stack", "chirpstack"),
    "readings": ("json",),
    "layout": ("rtklib",),
    "origin": ("nmea", "rtklib"),
    "solutions": ("nmea", "rtklib"),
    "rebirth": ("sparkplug",),
}


@cache
def zone(name: str) -> datetime.tzinfo:
    """The zone that a `timezone` setting names. GPS time has no offset but its leap seconds.

    >>> zone("+05:30").utcoffset(None).seconds
    19800
    """
    if name.upper() in ("UTC", "GMT", "Z", GPS):
        return datetime.UTC
    if found := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name, re.IGNORECASE):
        offset = datetime.timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return datetime.timezone(-offset if found[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"{name!r} is no time zone: write a name such as Europe/Zurich, an offset such as +01:00, or GPS"
        ) from None


def _check_zone(name: str) -> str:
    if name.upper() in (GPS, "GPST"):
        return GPS
    zone(name)
    return name


def _check_template(template: str) -> str:
    if not template or re.search(r"[{}+#]", PLACEHOLDER.sub("", template)):
        raise ValueError(
            f"{template!r} is no channel template: write text and {{placeholders}}, without + or #"
        )
    return template


def _check_encoding(name: str) -> str:
    try:
        b"a".decode(name, "replace")
    except LookupError:
        raise ValueError(f"{name!r} is no encoding: try cp1252 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _conditions(table: object) -> object:
    if not isinstance(table, dict):
        return table
    return tuple((key, allowed if isinstance(allowed, list) else [allowed]) for key, allowed in table.items())


Timezone = Annotated[str, AfterValidator(_check_zone)]
Template = Annotated[str, AfterValidator(_check_template)]
Conditions = Annotated[
    tuple[tuple[str, tuple[bool | int | float | str, ...]], ...], BeforeValidator(_conditions)
]
"""Written as a table of paths, each with the value or the list of values that it may have."""
Column = Annotated[int, Field(ge=1, strict=True)] | Annotated[str, Field(min_length=1)]
Position = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=360)], float]


class JsonReading(Section):
    """Where a JSON message holds readings. All but `path` are sought beside the value, then further out."""

    path: str = Field(min_length=1)
    """The keys down to [the value](stations.md#any-json), joined by dots."""
    channel: Template | None = None
    """Replaces the source's template."""
    where: Conditions = ()
    """Takes only the values with these neighbours, such as `{ readingType = "laser" }`."""
    valid: Conditions = ()
    """Rejects a value unless it has these neighbours, such as `{ Description = "valid" }`."""
    sigma: str | None = None
    """The path of the reading's standard deviation."""
    unit: str | None = None
    """The path of the reading's unit."""


class Source(Section):
    """Topics, and the format of their payloads. A message belongs to the first source that matches."""

    topic: Pattern
    """An MQTT filter."""
    format: Format = "native"
    """How the payloads are written."""
    channel: Template | None = None
    """A [template](stations.md#sources) for channel names."""
    timezone: Timezone = "UTC"
    """Of times that state none: `Europe/Zurich`, `+01:00` or `GPS`."""
    time: str | None = None
    """The path of the time in a JSON message."""
    time_unit: UnixUnit | None = None
    """The unit of Unix times. By default their size tells it."""
    readings: tuple[JsonReading, ...] = ()
    """For `json`: where the readings are. By default every number is one."""
    layout: Literal["llh", "dms", "xyz", "enu"] | None = None
    """The coordinates of `rtklib` lines without a header."""
    origin: Position | None = None
    """The latitude, longitude and ellipsoidal height from which [GNSS positions](stations.md#gnss) count."""
    solutions: Solutions = "fixed"
    """The poorest GNSS solution to accept."""
    rebirth: bool = False
    """Stillmark may ask a Sparkplug node for its birth messages."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for option, formats in _FORMATS_OF_OPTION.items():
            if self.format not in formats and getattr(self, option) != Source.model_fields[option].default:
                raise ValueError(f"`{option}` applies to format {' or '.join(formats)}, not {self.format}")
        if self.format == "rtklib" and self.layout and "timezone" not in self.model_fields_set:
            raise ValueError('solutions without a header need `timezone` too: RTKLIB\'s default is "GPS"')
        if self.format == "sparkplug" and not (find_spec("google") and find_spec("google.protobuf")):
            raise ValueError("Sparkplug B needs protobuf: install stillmark[sparkplug]")
        if self.channel and self.format in _PLACEHOLDERS:
            known = ("field", "match", "topic", *_PLACEHOLDERS[self.format])
            for name in PLACEHOLDER.findall(self.channel):
                if name not in known and not TOPIC_LEVEL.fullmatch(name):
                    raise ValueError(
                        f"{{{name}}} is unknown to {self.format}: use {', '.join(known)} or topic[N]"
                    )
        return self


DEFAULT_SOURCE = Source(topic="sensors/#")


class TimeColumns(Section):
    """The columns that make the time, each by its header or its number from 1."""

    date: Column | None = None
    """With or without the time of day."""
    year: Column | None = None
    """Instead of `date`, with `month` and `day` or with `day_of_year`."""
    month: Column | None = None
    """A number or a name."""
    day: Column | None = None
    """The day of the month."""
    day_of_year: Column | None = None
    """From 1."""
    time: Column | None = None
    """The time of day, as in 14:30, 1430 and 143000."""
    hhmm: Column | None = None
    """The time of day, as in 14:30, 1430 and 143000."""
    hhmmss: Column | None = None
    """The time of day, as in 14:30, 1430 and 143000."""
    hour: Column | None = None
    """So many are added."""
    minute: Column | None = None
    """So many are added."""
    second: Column | None = None
    """So many are added."""
    millisecond: Column | None = None
    """So many are added."""
    microsecond: Column | None = None
    """So many are added."""
    am_pm: Column | None = None
    """AM or PM."""
    zone: Column | None = None
    """A zone's name, or an offset in hours."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_dump(exclude_none=True).keys() & {"date", "year", "month", "day", "day_of_year"}
        if given not in ({"date"}, {"year", "month", "day"}, {"year", "month"}, {"year", "day_of_year"}):
            raise ValueError("give `date`; or `year`, `month` and `day`; or `year` and `day_of_year`")
        return self


class FileSettings(Section):
    """What a file cannot say for itself. Most files need none of this."""

    grows: ClassVar[bool] = False
    """Whether rows are yet to come. What a column is for must then not depend on the rows so far."""

    timezone: Timezone | None = None
    """As for a source. If unset, UTC, and not the site's zone."""
    date_order: DateOrder | None = None
    """How to read 01/02/2024, if no other date tells."""
    clock: Literal["24h"] | None = None
    """For times whose hours all lie from 1 to 12."""
    time_column: str | None = None
    """The header of the times."""
    time_columns: TimeColumns | None = None
    """For a time in several columns: the header or number of each."""
    channel_columns: tuple[Column, ...] | None = None
    """Columns that tell sensors apart, by header or number. Their cells begin the channel's name."""
    ignore_columns: tuple[Column, ...] = ()
    """Columns to pass over."""
    header_line: int | None = Field(None, ge=0, le=500)
    """The header's line or row, from 1; or 0 for a table without one."""
    time_unit: UnixUnit | Literal["excel", "mjd", "jd", "matlab", "year"] | None = None
    """What a numeric time counts. By default its size and its header tell it."""
    time_origin: AwareDatetime | None = None
    """What a `time_unit` of seconds or less counts from, with its offset. By default 1970."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if no number tells."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] = "utf-8-sig"
    """Such as `cp1252` or `utf-16`."""
    station: Name | None = None
    """All the files are this station's. It is their channels' prefix."""
    date: datetime.date | None = None
    """The first day, in UTC, of an NMEA log without dates."""
    origin: Position | None = None
    """The latitude, longitude and ellipsoidal height from which [GNSS positions](stations.md#gnss) count."""
    solutions: Solutions | None = None
    """The poorest GNSS solution to accept. If unset, the best in the files."""

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if self.time_origin and self.time_unit not in get_args(UnixUnit):
            raise ValueError('`time_origin` needs a `time_unit` of "s", "ms", "us" or "ns"')
        return self


class Folder(FileSettings):
    """A folder that loggers write to. It takes any key of `[files]`, and has the rest from there."""

    grows: ClassVar[bool] = True
    directory: Path
    """It may come and go, as a network share does. An entry also takes any key of `[files]`."""
    match: str = Field("*", pattern=r"^[^/\x00][^\x00]*$")
    """The files to read: `*.dat`, or `**/*.csv` with subfolders."""
    every: Annotated[Duration, Field(ge=datetime.timedelta(seconds=0.1))] = datetime.timedelta(seconds=5)
    """How often to look for new lines."""
    solutions: Solutions | None = "fixed"
    """The poorest GNSS solution to accept."""

    def over(self, files: FileSettings) -> Self:
        return self.model_copy(
            update={k: getattr(files, k) for k in files.model_fields_set - self.model_fields_set}
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(level in (".", "..") or ("**" in level and level != "**") for level in self.match.split("/")):
            raise ValueError(
                "`match` leads down from the folder, and ** stands for whole levels, as in **/*.csv"
            )
        return self
