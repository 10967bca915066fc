"""The time zone, wherever a table states it: in a header, in the lines above it, or in a column."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from stillmark.config.sources import GPS, zone

ABBREVIATIONS = {
    "UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2,
    "EET": 2, "SAST": 2, "EEST": 3, "MSK": 3, "AWST": 8, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "ACST": 9.5,
    "AEST": 10, "ACDT": 10.5, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6,
    "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10,
}  # fmt: skip
"""Hours east of Greenwich. CST, IST and AST each mean several zones."""
_ALSO_WORDS = ("Z", "WET", "WEST", "EST")

_OFFSET = r"[+-] ?\d\d?(?::?\d\d|\.50?|\.75)?(?!\.?\d)h?"
_NAMED = re.compile(
    r"(?:(?i:Africa|America|Antarctica|Asia|Atlantic|Australia|Europe|Indian|Pacific|Canada)|Etc|US)(?:/[\w+-]+)+"
    rf"|(?<![A-Za-z])(?:(?i:UTC|GMT|TU) ?{_OFFSET}|GPST|GPS(?= (?i:time))|{'|'.join(ABBREVIATIONS)})(?![A-Za-z])"
    r"|(?<![^\W_])(?<!:)[+-]\d\d:?[034][05](?![\w.])|(?<=TZ)UTC[+-]\d\d?"
)
_UNNAMED = re.compile(
    r"(?i:local|lokal|ortszeit|北京时间|当地时间|(summer|winter|sommer|standard|daylight|eastern|central|mountain|pacific)"
    r"( saving)? ?(time|zeit))|(?<![A-Za-z])(?!LAST|TEST)[A-Z]{1,2}[SD]T(?![A-Za-z])"
)
"""Says that the times may not be in UTC, and not what they are in."""
_ODD_OFFSET = re.compile(r"(?i)(utc|gmt)[ _]*([+±-] ?\d|plus|minus|[pm]?\d\d?(\)|$))")
_PERHAPS_ZONE = re.compile(
    r"(?:[(\[]|(?<=[a-z] )(?=([A-Z]{2,3}T|WIB|WITA)$))"
    r"(?!(?i:iso|rfc|ts|unix|epoch|m?jd|julian|doy|sec|min|hour|day|month|year|date|time|zeit"
    r"|excel|matlab|serial|start|end|unit|einheit)"
    r"|[YMDHST]+\b)([+-]\d\d?h?|[A-Z]{2,5}|[A-Z][a-z]{2,}( [A-Z][a-z]+)*( time)?)([)\]]|$)"
)
"""A name that qualifies a header, as in "Time (Beijing)" or "Waktu WIB"."""
ZONE_LABEL = re.compile(
    r"time[ _-]?zone|\btz(?![a-z])|(utc|gmt)[ _-]?offset|offset[ _](from|to)[ _](utc|gmt)|zeitzone|tijdzone"
    r"|(utc|gmt) ?[+±]$|fuseau( horaire)?|zona horaria|fuso (orario|hor[aá]rio)",
    re.IGNORECASE,
)
_ABOUT_TIMES = re.compile(
    r"(?<!\S)(\S+ )?\S*(?<![a-z])(times?|timestamps?|dates?|clock|zeit(?!reihe)\w*|heures?|horas?)"
    r"(?![a-z]|[ -]series| history).*",
    re.IGNORECASE,
)
"""From the word before. What stands further ahead, as in "WEST wall against time", is about something else."""
_ZONE_IN_SMALL = re.compile(r"(?<=\bin )[a-z]{3,4}\W*$")
_PLACE_TIME = re.compile(r"\b(in|is|are) ([A-Z][a-z]+ )+[Tt]ime\b")
_AS_A_NAME = re.compile(rf"\b({'|'.join(_ALSO_WORDS)}) (?!(?i:time))[A-Za-z]|\b(?!UTC|GMT)[A-Z]{{3,4}}[-_]\d")
"""As in "WEST wall" or "borehole BST-4"."""
_SUMMER_TIME = re.compile(r"(dst|daylight savings?( time)?|summer ?time)\W+(yes|on|true|enabled|1)\b", re.I)
_STAMPED = re.compile(r"\d{4}.*?\d:\d\d ?(?:[:.]\d+)*(?: ?[AP]M)? ?(?P<zone>[+-]\d\d:?\d\d|[A-Z]{2,4}T\b)?")


class Statement(NamedTuple):
    """What a table says of its zone."""

    words: str
    zone: str | None
    """None if the words leave it in doubt."""


def zone_named(text: str) -> str | None:
    """As a `timezone` setting would name it.

    >>> zone_named("cest"), zone_named("Europe/Zurich"), zone_named("-3.5"), zone_named("CST")
    ('+02:00', 'Europe/Zurich', '-03:30', None)
    """
    text = re.sub(r"(?<=[+-]) ", "", text.strip().replace("−", "-"))
    if text.upper() in (GPS, "GPST"):
        return GPS
    text = re.sub(r"(?i)^(?:UTC|GMT|TU) ?([+-][\d:.]+)h?$", r"\1", text)
    hours = ABBREVIATIONS.get(text.upper())
    if re.fullmatch(r"[+-]?(0?\d|1[0-4])(\.(0+|50*|75))?", text):
        hours = float(text)
    if hours is not None:
        return (
            f"{'-' if hours < 0 else '+'}{abs(int(hours)):02}:{abs(hours) % 1 * 60:02.0f}" if hours else "UTC"
        )
    try:
        zone(text)
    except ValueError:
        return None
    return text


def holds_zones(header: str, cells: list[str]) -> bool:
    """WEST may be a wall, and +0100 a reading, so some cells need their header to tell."""
    labels = set(cells)
    if ZONE_LABEL.match(header) or all(re.search("(?i)(standard|daylight|summer) time$", c) for c in labels):
        return True
    if re.fullmatch("(?i)zone|offset", header) and all(
        re.fullmatch(r"[A-Z][SD]T|[+-][01]\d[034][05]", label) for label in labels
    ):
        return True
    return all(map(_NAMED.fullmatch, labels)) and any(
        label not in _ALSO_WORDS and not label[1:].isdigit() for label in labels
    )


def in_header(text: str) -> Statement | None:
    """
    >>> in_header("Time (CET)").zone, in_header("time_utc").zone, in_header("Local time").zone
    ('+01:00', 'UTC', None)
    """
    # A header may be in any letter case, and the Z of a pattern such as hh:mm:ssZ names nothing.
    found = _zones(text) or _zones(text.upper()) - {"Z"}
    if found or _UNNAMED.search(text) or _PERHAPS_ZONE.search(text):
        return Statement(text, _the_one(found, text))
    return None


def beside_readings(header: str) -> Statement | None:
    """A zone in another column's header, as in "Level (CET)", may or may not be that of the times."""
    asides = header if ZONE_LABEL.search(header) else " ".join(re.findall(r"[(\[].*?[)\]]", header))
    found = _zones(_AS_A_NAME.sub("", asides)) - {*_ALSO_WORDS}
    return Statement(header, None) if any(map(_is_not_utc, found)) else None


def in_preamble(lines: Sequence[str]) -> Statement | None:
    """A line about the zone or the times settles it. A zone beside another date, such as the export's, is a doubt."""
    statements, doubts = [], []
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        if label := ZONE_LABEL.search(line):
            rest = re.sub(r"^\W*[(\[](h|hrs?|hours)[)\]]", "", line[label.end() :]).strip(" :=\t")
            # The value may stand under its label.
            under = _zones(below) - {*_ALSO_WORDS} | {below} & {*_ALSO_WORDS}
            found = _zones(rest) or under or set(re.findall(r"^(?:[+-]\d\d?(?:\.\d+)?|0)$", rest))
            if found or rest:
                statements.append(Statement(line, _the_one(found, line)))
        elif stamp := _STAMPED.search(line):
            if any(map(_is_not_utc, {*_zones(line[stamp.end() :]), stamp["zone"] or "UTC"})):
                doubts.append(line)
        elif (about := _ABOUT_TIMES.search(line)) and (
            (found := _zones(_ZONE_IN_SMALL.sub(lambda word: word[0].upper(), about[0])) - {"Z"})
            or _UNNAMED.search(about[0])
            or _PLACE_TIME.search(line)
        ):
            statements.append(Statement(line, None if _AS_A_NAME.search(about[0]) else _the_one(found, line)))
        elif any(map(_is_not_utc, _zones(_AS_A_NAME.sub("", line)) - {*_ALSO_WORDS})):
            doubts.append(line)
    zones = {statement.zone for statement in statements} - {None}
    if not any("/" in (name or "") for name in zones) and (summer := [*filter(_SUMMER_TIME.search, lines)]):
        return Statement(summer[0], None)
    if len(zones) == 1:
        return next(statement for statement in statements if statement.zone)
    return next((Statement(line, None) for line in [*(s.words for s in statements), *doubts]), None)


def is_known_as(name: str, words: str) -> bool:
    """Whether the words abbreviate this zone. Europe/Zurich is called CET, even in summer."""
    seasons = {datetime(2020, month, 1, tzinfo=zone(name)).utcoffset() for month in (1, 7)}
    return "/" in name and any(
        ABBREVIATIONS[found] * 3600 in {offset.total_seconds() for offset in seasons if offset is not None}
        for found in _zones(words.upper()) & ABBREVIATIONS.keys() - {"UTC", "GMT", "Z"}
    )


def _zones(text: str) -> set[str]:
    return set(_NAMED.findall(text.replace("−", "-")))


def _is_not_utc(text: str) -> bool:
    return zone_named(text) not in ("UTC", "+00:00", "+0000")


def _the_one(found: set[str], text: str) -> str | None:
    """A place settles it, or else one offset. "(UTC+01:00) Berlin" is a place that we cannot look up."""
    places = {name for name in found if "/" in name}
    if not places and re.search(rf"\((UTC|GMT){_OFFSET}\) [A-Z][a-z]", text):
        return None
    if found <= {"UTC", "GMT"} and _ODD_OFFSET.search(text):
        return None
    if len(found) > 1:
        found = found - {"UTC", "GMT"}  # as in "UTC offset +01:00"
    zones = {zone_named(name) for name in places or found}
    meanings = {name if name in (None, GPS, *places) else zone(name or "").utcoffset(None) for name in zones}
    return zones.pop() if len(meanings) == 1 else None
