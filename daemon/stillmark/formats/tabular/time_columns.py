"""Which columns of a table make the time, and what part of it each one holds."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from stillmark.arrays import Floats
from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.checks import quoted
from stillmark.formats.tabular import serials, zones
from stillmark.formats.tabular.dates import (
    holds_clocks,
    holds_dates,
    is_after_midnight,
    mostly,
)
from stillmark.formats.tabular.numbers import is_numeric, plain_numbers
from stillmark.formats.tabular.sheet import NoSeries, Samples, Sheet
from stillmark.formats.vocabulary import TIME_NAME, plain, unit_in
from stillmark.times import DAY, HOUR, SECOND

Parts = dict[str, str]
"""The column of each part of the time. The parts are the fields of `TimeColumns`, `fraction` of a day,
and the GPS `week` in which `date` counts seconds."""

SUBDIVISIONS = {
    "hour": (HOUR, DAY),
    "minute": (60 * SECOND, HOUR),
    "second": (SECOND, 60 * SECOND),
    "millisecond": (1000, SECOND),
    "microsecond": (1, SECOND),
}
"""The length of each, and of what it divides."""
AM, PM = r"(?i)^(a\.? ?m\.?|上午|午前|오전)$", r"(?i)^(p\.? ?m\.?|下午|午後|오후)$"
GPS_WEEKS = (1024, 4096)
"""From 1999. A smaller number may have rolled over, or be a week of the year."""
ADVICE = "say which columns make the time with `time_columns` under [files]"

_WORDS = {
    "year": "year|yr|yyyy|yy|jahr|annee|ano|anno",
    "month": "month|mon|monat|mois|mes|mese",
    "day": "day|dd|tag|jour|dia|giorno",
    "day_of_year": "doy|dayofyear|yearday|yday|jday|julianday|jultag|ddd",
    "hour": "hour|hr|hh|stunde",
    "minute": "minute",
    "second": "seconds?|sekunde",
    "millisecond": "milli(s|secs?|seconds?|sekunden?)|msecs?",
    "microsecond": "micro(s|secs?|seconds?)|[uμ]secs?",
}
_SHORT_WORDS = {
    "month": "y+ (mm?|mo)|(year|yr) mo",
    "day": "(mm?|mo) dy?",
    "minute": "(hour|hr) (min|mn)|hh (mm|mi|min)",
    "second": ".* secs?|mm ss",
    "millisecond": ".* ms",
}
"""These may as well be readings, so they count only straight after the part of the time that is given with them."""
_STRAY_WORDS = {
    "second": "(time|t)?(ss|secs?)",
    "millisecond": "(time(stamp)?|t)?ms|sub(sec|second)s?",
    "microsecond": "(time(stamp)?|t)?[uμ]s",
}
"""Anywhere else in a table, these leave it open whether they are part of the time."""
_NO_TIME = re.compile("/|[muµμU]S")
"""Only letter case or a slash tells these from parts of a second: m/s, siemens, and upstream."""
_CLOCK_NAME = re.compile(
    r"(utc|local)?(time|timeofday|hour|hhmm(ss)?|hourminute|hrmi?n|zeit|uhrzeit|heure|hora|ora|orario|tijd|tid"
    r"|klokke(slett|slæt)|klockslag|kellonaika|klo|godzina|saat|время|时间|時刻)([a-z]{1,3}t|utc|local)?"
)
_WEEK = re.compile("(gps|gnss)?(week|wk|wn)(no|nr|num|number)?")
_OF_WEEK = re.compile("(gps|gnss)?(sow|tow|(s|secs?|seconds?|time)(of(the)?week)?|weeks(ec(ond)?s?)?)")
HANDLING = re.compile("recei|upload|arriv|ingest|insert|import|export|server|transmi|sent|empfang")
"""Headers of the time when a reading was passed on, and not when it was taken."""
_WITHOUT_COLONS = re.compile(r"\d\d?(\.\d\d\.|h)\d\d")


def stated_parts(sheet: Sheet, samples: Samples, settings: FileSettings) -> Parts:
    stated = settings.time_columns.model_dump(exclude_none=True) if settings.time_columns else {}
    return {part: sheet.column(wanted, samples, "time_columns") for part, wanted in stated.items()}


def find_date(sheet: Sheet, samples: Samples, settings: FileSettings) -> Parts:
    """The column of dates, which may hold the whole time; or else the year's and those that divide it."""
    if settings.time_column:
        return {"date": sheet.column(settings.time_column, samples, "time_column")}
    named = [name for name in samples if TIME_NAME.fullmatch(plain(name))]
    dated = [name for name in dict.fromkeys([*named, *samples]) if holds_dates(samples[name])]
    dated = [name for name in dated if not HANDLING.search(plain(name))] or dated
    # "T" may be a temperature, and "data" anything.
    counted = [name for name in named if is_numeric(samples[name]) and plain(name) not in ("t", "data")]
    if dated and (dated[0] in named or not counted):
        # Of several, the finest is the reading's. The others are its day, or when it was installed.
        unix = [name for name in counted if plain_numbers(samples[name]).min(initial=np.inf) > 3e8]
        timed = [name for name in dated if name in named and any(map(is_after_midnight, samples[name]))]
        timed.sort(key=lambda name: (stated := zones.in_header(name)) is None or stated.zone is None)
        choices = timed or unix or [name for name in dated if name in named]
        return {"date": choices[0] if choices else max(dated, key=lambda name: len(set(samples[name])))}
    if not _calendar(samples) and (gps := _gps_week(sheet, samples, counted)):
        return gps
    # Beside a date in numbers, a `time` such as 1430 is the time of day.
    calendar = _calendar(samples)
    days = [name for name in counted if not _clock_part(name, samples[name])]
    if calendar.keys() & {"day", "day_of_year"}:
        days = [
            name
            for name in days
            if not names_clock(name) or plain_numbers(samples[name]).max(initial=0) > 1e6
        ]
    if days or calendar:
        return {"date": days[0]} if days else calendar
    first = next((name for name in samples if samples[name]), "")
    if counted:
        if any(column_of(part, samples, {}) for part in ("year", "day", "day_of_year")):
            raise InputError(f"{sheet}: {counted[0]!r} holds times of day, and the date is unclear: {ADVICE}")
        return {"date": counted[0]}
    numbers = plain_numbers(samples.get(first, []))
    if len(numbers) and (first in named or settings.time_unit or _could_be_times(numbers)):
        return {"date": first}
    for name, cells in samples.items():
        if (
            all(map(str.isdigit, cells))
            and cells
            and serials.guess_unit("", plain_numbers(cells)) == "compact"
        ):
            return {"date": name}
    if unread := [name for name in named if samples[name] and not is_numeric(samples[name])]:
        return {"date": unread[0]}  # What is wrong with it comes out next.
    raise (NoSeries if sheet.name else InputError)(
        f"{sheet} has no column of times among {', '.join(map(repr, list(samples)[:8]))[:300]}: {ADVICE}, "
        "by header or number, as in { date = 1 } or { year = 2, day_of_year = 3, hhmm = 4 }; "
        "or say where the header is with `header_line`"
    )


def _gps_week(sheet: Sheet, samples: Samples, counted: list[str]) -> Parts:
    """A GPS week and its seconds, unless one of the `counted` times stands by itself."""

    def find(word: re.Pattern[str], low: float, high: float) -> str | None:
        named = ((name, plain_numbers(samples[name])) for name in samples if word.fullmatch(plain(name)))
        return next((name for name, n in named if len(n) and low <= np.quantile(n, 0.9) <= high), None)

    week, seconds = find(_WEEK, *GPS_WEEKS), find(_OF_WEEK, 0, serials.WEEK_SECONDS)
    if week is None or set(counted) - {seconds}:
        return {}
    if seconds is None or (sheet.units.get(seconds) or unit_in(seconds)).lower() not in ("", "s", "sec"):
        raise InputError(f"{sheet}: {week!r} seems a GPS week, but its seconds are unclear: head them `sow`")
    return {"date": seconds, "week": week}


def _calendar(samples: Samples) -> Parts:
    parts: Parts = {}
    for part in ("year", "month", "day", "day_of_year"):
        if name := column_of(part, samples, parts):
            parts[part] = name
    if "year" not in parts or len(parts) == 1:
        return {}
    if "month" in parts and "day" in parts:
        return {part: parts[part] for part in ("year", "month", "day")}
    day = parts.get("day_of_year") or parts.get("day")
    return {"year": parts["year"], "day_of_year": day} if day else parts


def column_of(part: str, samples: Samples, parts: Parts) -> str | None:
    for before, name in pairwise(["", *samples]):
        word = plain(name).removesuffix("rtm")  # Campbell's "real time"
        follows = before in parts.values() and "/" not in name and part in _SHORT_WORDS
        is_short = follows and re.fullmatch(_SHORT_WORDS[part], f"{plain(before)} {word}")
        if samples[name] and name not in parts.values() and (is_short or re.fullmatch(_WORDS[part], word)):
            return name
    return None


def find_clock(
    sheet: Sheet, samples: Samples, parts: Parts, settings: FileSettings, *, strict: bool
) -> Parts:
    """The time of day in one column. If `strict`, one that cannot be read is an error."""
    others = {name: cells for name, cells in samples.items() if cells and name not in parts.values()}
    dates = list(zip(*(samples[name] for name in parts.values()), strict=False))
    # A logger also notes when each maximum came.
    for name in sorted(others, key=lambda name: not names_clock(name)):
        if holds_clocks(others[name]):
            return {"time": name}
    for name, cells in others.items():
        if part := _clock_part(name, cells):
            if settings.grows and part != "time" and part != plain(name):
                raise InputError(
                    f"{sheet}: a new file's first rows cannot tell how {name!r} counts: {ADVICE}"
                )
            return {part: name}
        is_spare = holds_dates(cells) or (len(set(dates)) == len(dates) and runs_on(cells))
        if strict and names_clock(name) and not is_spare:
            raise InputError(
                f"{sheet}: {quoted(cells[-1])} in column {name!r} is no time of day: write 14:30, or {ADVICE}"
            )
    return {}


def names_clock(header: str) -> bool:
    return _CLOCK_NAME.fullmatch(plain(header).removesuffix("rtm")) is not None


def runs_on(cells: list[str]) -> bool:
    """Whether it counts the time over again from some start."""
    steps = np.diff(plain_numbers(cells))
    return len(steps) == len(cells) - 1 and bool((steps > 0).all() or (steps < 0).all())


def _clock_part(name: str, cells: list[str]) -> str | None:
    if not names_clock(name):
        return None
    if mostly(lambda cell: _WITHOUT_COLONS.fullmatch(cell) is not None, cells):
        return "time"
    if not len(numbers := plain_numbers(cells)) or numbers.min() < 0:
        return None
    if spelt := re.search("hhmm(ss)?", re.sub(r"\W", "", name.lower().replace("hour_minute", "hhmm"))):
        return spelt[0]
    if plain(name) == "hour" and numbers.max() <= 24:
        return "hour"
    if numbers.max() < 1:
        return "fraction"
    if (
        (length := max(len(re.split("[.,]", cell)[0]) for cell in cells)) <= 2
        and numbers.max() <= 24
        and not (numbers % 1).any()
    ):
        return "hour"
    part = "hhmm" if length <= 4 else "hhmmss"
    return part if not (numbers % 1).any() and np.isfinite(unpacked(numbers, part)).all() else None


def unpacked(numbers: Floats, part: str) -> Floats:
    """Seconds since midnight, from `hhmm` or `hhmmss`. NaN where no clock shows the number."""
    with np.errstate(invalid="ignore", over="ignore"):
        rest, second = np.divmod(numbers * (100 if part == "hhmm" else 1), 100)
        hour, minute = np.divmod(rest, 100)
        seconds = (hour * 60 + minute) * 60 + second
        return np.where(
            (minute < 60) & (second <= 60) & (seconds >= 0) & (seconds <= 86_400), seconds, np.nan
        )


def find_subdivision(part: str, samples: Samples, parts: Parts) -> Parts:
    """A column of hours, minutes, seconds or milliseconds. "HR" may be a humidity, and "Min" stand beside "Max"."""
    name = column_of(part, samples, parts)
    if name is None or (plain(name) == "min" and "max" in map(plain, samples)):
        return {}
    numbers, (length, whole) = plain_numbers(samples[name]), SUBDIVISIONS[part]
    if (
        not len(numbers)
        or np.quantile(numbers, 0.9) >= whole / length + (part == "hour")
        or numbers.min() < 0
    ):
        return {}
    return {} if whole == SECOND and (numbers % 1).any() else {part: name}


def stray_subdivisions(samples: Samples, parts: Parts) -> Iterator[tuple[str, str]]:
    """Columns that are not in use, and whose header and numbers fit a part of the time; each after that part."""
    for name in samples:
        if name in parts.values() or _NO_TIME.search(name):
            continue
        word = plain(name) + unit_in(name) * names_clock(name)
        for part, words in _STRAY_WORDS.items():
            if (is_spelt := re.fullmatch(_WORDS[part], word)) or re.fullmatch(words, word):
                numbers, (length, whole) = plain_numbers(samples[name]), SUBDIVISIONS[part]
                fits = numbers.any() and numbers.min() >= 0 and numbers.max() < whole / length
                if fits and (is_spelt or not (numbers % 1).any()):
                    yield part, name


def find_qualifiers(samples: Samples, parts: Parts) -> Parts:
    """AM or PM, and the zone. Their cells give them away, whatever the header."""
    found: Parts = {}
    for name, cells in samples.items():
        if not cells or name in parts.values():
            continue
        if plain(name) == "ampm" or mostly(
            lambda cell: bool(re.match(AM, cell) or re.match(PM, cell)), cells
        ):
            found.setdefault("am_pm", name)
        elif zones.holds_zones(name, cells):
            found.setdefault("zone", name)
    return found


def _could_be_times(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    is_sorted = len(steps) > 0 and max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9
    return bool(is_sorted and (serials.guess_unit("", numbers) != "unix" or numbers.min() > 3e8))
