"""Dates and times of day in the spellings that loggers, spreadsheets and people use."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from stillmark.arrays import Bools, Ints
from stillmark.config.sources import DateOrder
from stillmark.errors import InputError
from stillmark.formats.checks import EARLIEST, LATEST
from stillmark.formats.clocks import from_calendar
from stillmark.formats.tabular.zones import ABBREVIATIONS
from stillmark.times import HOUR, SECOND

_MONTH_NAMES = (
    "january januar jänner janvier januari enero gennaio janeiro ocak январь января",
    "february februar février fevrier februari febrero febbraio fevereiro şubat февраль февраля",
    "march märz maerz mrz mars maart mrt marzo março marts марта",
    "april avril abril aprile nisan апрель апреля",
    "may mai mei maj mayo maggio maio mayıs май мая",
    "june juni juin junio giugno junho haziran июнь июня",
    "july juli juillet julio luglio julho temmuz июль июля",
    "august août aout augustus augusti agosto ağustos августа",
    "september septembre septiembre setiembre settembre setembro eylül сентябрь сентября",
    "october oktober octobre octubre ottobre outubro ekim октябрь октября",
    "november novembre noviembre novembro kasım ноябрь ноября",
    "december dezember desember décembre decembre diciembre dicembre dezembro aralık декабрь декабря",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
"""Names and their abbreviations. A word that only begins like one, as "Marker" does, is no month."""
_ZONES = {name.lower(): round(hours * HOUR) for name, hours in ABBREVIATIONS.items()}

_WORD = r"[a-zäçéûğışüа-я]{3,10}"
_WEEKDAY = (
    r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-zåéöø]{3,7}(?:[dt]ag|di|dì|es|woch|-feira)|dimanche|s[aá]ba[dt]o"
    r"|domingo|domenica|mo|di|mi|do|fr|sa|so|ma|wo|vr|za|zo|lun|mar|mer|mié|jeu|jue|gio|ven|vie|sam|s[aá]b|d[io]m"
)
_ZONE = rf"(?P<zone>{'|'.join(_ZONES)})? ?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?"
_CLOCK = (
    r"(?P<hour>\d{1,2})[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf" ?(?:(?P<half>[ap])\.? ?m\.?|uhr|uur)? ?{_ZONE}"
)
_STAMP = (
    rf"^(?:(?:{_WEEKDAY})\.?,? )?"
    rf"(?P<a>\d{{1,4}}|{_WORD})(?:st|nd|rd|th)?[-/. 年]{{1,2}}(?P<b>\d\d?|{_WORD})(?:st|nd|rd|th)?[-/., 月]{{1,2}}"
    rf"(?P<c>\d{{1,4}})[日.]?(?:(?:[t _,-]+|,? (?:at|@|[uo]m|às?|a las?|alle|klo|kl\.?) ){_CLOCK}|z)?$"
)
_LEADING_CLOCK = r"^(\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?),? "
_RESPELLINGS = {
    r"(\d\d?)[时時] ?(\d\d)分 ?(\d\d)秒": "$1:$2:$3",
    r"(\d\d?)[时時] ?(\d\d)分$": "$1:$2",
    r"(?:上午|午前|오전) ?([\d:.]+)$|([\d:.]+) π\.?μ\.?$": "$1$2 am",
    r"(?:下午|午後|오후) ?([\d:.]+)$|([\d:.]+) μ\.?μ\.?$": "$1$2 pm",
    r" de (\S+) del? ": " $1 ",  # 10 de marzo de 2024
    rf"{_LEADING_CLOCK}(.{{6,}})$": "$2 $1",
    r"^([a-z]{3} [a-z]{3} \d\d?) (\d\d:\d\d\S*(?: \S+)?) (\d{4})$": "$1 $3 $2",  # Sun Mar 10 09:00:00 2024
    r"^(\d\d?)([a-z]{3})(\d{4})(?::| |$)": "$1-$2-$3 ",  # 10Mar2024:09:00
    r"^([12]\d{3})(\d\d)(\d\d)[t _-]?(\d\d):?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^([12]\d{3})(\d\d)(\d\d)[t _-]?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5",
    r"^([12]\d{3})(\d\d)(\d\d)[t _-]?(\d\d)$": "$1-$2-$3 $4",
    r"^([12]\d{3})(\d\d)(\d\d)": "$1-$2-$3",
    r"^(\d{4}-\d\d-\d\d)[t _](\d\d)-(\d\d)-(\d\d)": "$1 $2:$3:$4",
    r"^(\d{4}-\d\d-\d\d[t ]\d\d)$": "$1:00",
    r"^((?:19|20)\d\d-(?:0[1-9]|1[0-2]))$": "$1-01",
    r"(:\d\d:\d\d):(\d{3})$": "$1.$2",
    r"(:\d\d)\[[a-z_/]+\]$": "$1",  # Java names the zone after the offset.
    r"([+-]\d{4}) \([^()]+\)$": "$1",  # So does JavaScript.
}
"""Rarer spellings, in turn, as _STAMP takes them."""
_IS_RARE = re.compile("|".join(_RESPELLINGS))
_EXCEL_NO_DATE = r"^(?:1899[-/]12[-/]3[01]|3[01][-/.]12[-/.]1899|12/3[01]/1899|1904-01-01) "
_ORDINAL = r"^(?P<year>\d{4})-?(?P<day>\d{3})(?P<clock>(?:[T ].+)?)$"
_YEAR_LAST = rf"^(?:(?:{_WEEKDAY})\.?,? )?(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{{4}}|\d\d)(?:\D|$)"


class Stamps(NamedTuple):
    times: Ints
    """In UTC where the cell states its offset, and otherwise as the clock showed. LATEST for a bad cell."""
    zoned: Bools


def _tidy(cell: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().split()).strip(" '")
    if _IS_RARE.search(text):
        for spelling, usual in _RESPELLINGS.items():
            text = re.sub(spelling, usual.replace("$", "\\"), text)
    return text.strip()


def mostly(test: Callable[[str], bool], cells: list[str]) -> bool:
    some = cells[:: len(cells) // 8 + 1]
    return 2 * sum(map(test, some)) > len(some)


def holds_dates(cells: list[str]) -> bool:
    return mostly(looks_like_date, cells) and not holds_clocks(cells)


def holds_clocks(cells: list[str]) -> bool:
    return mostly(lambda cell: looks_like_clock(re.sub(_EXCEL_NO_DATE, "", cell)), cells)


def is_after_midnight(cell: str) -> bool:
    if len(cell) <= len("2024-05-01") or not (found := re.match(_STAMP, _tidy(cell))):
        return False
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    return bool((hour % 12 if found["half"] == "a" else hour) or minute or second)


def has_am_or_pm(cell: str) -> bool:
    return re.search(r"\d ?[ap]\.? ?m\b", _tidy(cell)) is not None


def looks_like_ordinal(cell: str) -> bool:
    """As 2024-051. Since points are numbered so too, it is a date only in a column known to hold the times."""
    return re.match(_ORDINAL, cell) is not None and cell[4] == "-"


def parse_ordinals(column: pl.Series) -> Stamps:
    """ISO 8601's year and day of the year, with any time of day."""
    parts = column.cast(pl.String).str.strip_chars().str.extract_groups(_ORDINAL).struct.unnest()
    dates = (parts["year"] + "-" + parts["day"]).str.to_date("%Y-%j", strict=False)
    return parse_stamps(dates.cast(pl.String) + parts["clock"], None)


def parse_clocks(column: pl.Series) -> Stamps:
    """Times of day, as on 1 January 1970."""
    clocks = column.cast(pl.String).str.replace(_EXCEL_NO_DATE, "").str.strip_chars()
    return parse_stamps("1970-01-01 " + clocks, None)


def looks_like_date(cell: str) -> bool:
    if len(cell) < 5 or re.fullmatch(r"-?\d*[.,]?\d*([eE][+-]?\d+)?", cell):
        return False
    text = _tidy(cell)
    if found := re.match(_STAMP, text):
        words = [part for part in (found["a"], found["b"]) if not part.isdigit()]
        if words:
            return len(words) == 1 and words[0] in _MONTHS
        # Neither "1 234.5" nor "1.234.567" is a date.
        return bool(re.match(rf"{_YEAR_LAST}|\d{{4}}[-/.年]|\d{{4}} \d\d \d\d", text))
    return False


def looks_like_clock(cell: str) -> bool:
    return ":" in cell and re.fullmatch(_CLOCK, _tidy(cell)) is not None


def needs_order(cell: str) -> bool:
    return re.match(_YEAR_LAST, _tidy(cell)) is not None


def find_order(columns: Iterable[pl.Series], where: str) -> DateOrder:
    """Whether the day or the month comes first. Reads on through the chunks of a column until a date tells."""
    seen: set[tuple[int, str, int, str]] = set()
    for column in columns:
        dates = column.cast(pl.String).str.strip_chars().str.replace(f"(?i){_LEADING_CLOCK}", "")
        starts = dates.str.extract(r"(?:^|^\D+ )(\d.{4,11}?)(?:[ T,]\D*\d\d?[:.h]\d\d|$)")
        found = (re.match(_YEAR_LAST, _tidy(cell)) for cell in starts.drop_nulls().unique())
        seen |= {(int(f[1]), f[2], int(f[3]), f[4]) for f in found if f}
        day_first = sum(12 < a <= 31 and b <= 12 for a, _, b, _ in seen)
        month_first = sum(12 < b <= 31 and a <= 12 for a, _, b, _ in seen)
        # One mistyped date must not decide for the whole file.
        if max(day_first, month_first) > 4 * min(day_first, month_first) + 2:
            break
    example = next(
        (f"{a:02}{s}{b:02}{s}{c}" for a, s, b, c in sorted(seen) if a != b and max(a, b) <= 12), None
    )
    two_digit_years = all(len(date[3]) == 2 for date in seen)
    if (
        two_digit_years
        and len({date[3] for date in seen}) > len({date[0] for date in seen})
        and not month_first
    ):
        raise InputError(f"{where}: the dates may have their year first or last: say which with --date-order")
    if month_first > 4 * day_first:
        return "month-first"
    if day_first > 4 * month_first or example is None or (not month_first and all(d[1] == "." for d in seen)):
        return "day-first"  # No country puts the month first between dots.
    raise InputError(
        f"{where}: {example} could be day-first or month-first: "
        "say which with --date-order, or `date_order` under [files]"
    )


def seems_half_swapped(column: pl.Series) -> bool:
    """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest as text."""
    cells = column.cast(pl.String)
    swapped = cells.str.replace(r"^(\d{4})-(\d\d)-(\d\d)", "$1-$3-$2")
    times, back = (parse_stamps(dates, None).times for dates in (cells, swapped))
    read = times < LATEST
    if (back[read] >= LATEST).any():
        return False
    return _reversals(back[read]) < _reversals(times[read])


def _reversals(times: Ints) -> int:
    """How often the rows go against their main direction in time."""
    steps = np.diff(times)
    return int(min((steps > 0).sum(), (steps < 0).sum()))


def parse_stamps(column: pl.Series, order: DateOrder | None) -> Stamps:
    """Without an order, a date that needs one is a bad cell."""
    if isinstance(column.dtype, pl.Datetime):
        return Stamps(_micros(column), np.full(len(column), column.dtype.time_zone is not None))
    column = column.cast(pl.String)
    times, zoned = np.full(len(column), LATEST), np.zeros(len(column), bool)
    left = np.flatnonzero(column.is_not_null().to_numpy()) if column.has_nulls() else np.arange(len(column))
    # A fixed pattern is fifty times faster than the general expression, so the common spellings go first.
    for _ in range(3):
        cells = column if len(left) == len(column) else column.gather(left)
        if not len(left) or not (pattern := _pattern(cells[len(cells) // 2], order)):
            break
        times[left] = found = _micros(
            cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        )
        zoned[left] = pattern.endswith(("Z", "%+"))
        left = left[(found < EARLIEST) | (found >= LATEST)]
    if len(left):
        times[left], zoned[left] = _parse_any(column.gather(left), order)
    return Stamps(times, zoned)


def _micros(moments: pl.Series) -> Ints:
    return moments.dt.epoch("us").fill_null(LATEST).to_numpy(writable=True)


def _pattern(cell: str, order: DateOrder | None) -> str | None:
    shape = re.sub("[0-9]", "0", cell[:60])
    if re.fullmatch(r"0000-00-00[T ]00:00:00(\.0+Z|(\.0+)?[+-]00:?00)", shape):
        return "%+"
    found = re.fullmatch(r"(0000|00?)([-/.])00?\2(0000|00?)(?:([T ])00?:00(:00)?(\.0+)?(Z)?)?", shape)
    if not found:
        return None
    first, mark, last, gap, seconds, fraction, utc = found.groups("")
    fields = "Ymd" if len(first) == 4 else {"day-first": "dmY", "month-first": "mdY"}.get(order or "")
    if not fields or (len(first) == 4) == (len(last) == 4):
        return None
    clock = f"{gap}%H:%M{':%S' * bool(seconds)}{'%.f' * bool(fraction)}{utc}" if gap else ""
    return mark.join(f"%{field}" for field in fields) + clock


def _parse_any(cells: pl.Series, order: DateOrder | None) -> Stamps:
    text = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(" '")
    if not text.str.contains(_STAMP).all():
        for spelling, usual in _RESPELLINGS.items():
            text = text.str.replace(spelling, usual)
        text = text.str.strip_chars()
    parts = text.str.extract_groups(_STAMP).struct.unnest()

    def number(name: str) -> Ints:
        return parts[name].cast(pl.Int64, strict=False).fill_null(0).to_numpy()

    def equals(name: str, wanted: str) -> Bools:
        return (parts[name] == wanted).fill_null(False).to_numpy()

    midnight = from_calendar(*_year_month_day(parts, order))
    hour, minute, second, afternoon = number("hour"), number("minute"), number("second"), equals("half", "p")
    twelve = afternoon | equals("half", "a")
    real = (minute < 60) & (second <= 60) & np.where(twelve, hour <= 12, hour * 60 + minute <= 24 * 60)
    hour = np.where(twelve, hour % 12 + 12 * afternoon, hour)
    fraction = parts["fraction"].str.slice(0, 6).str.pad_end(6, "0").cast(pl.Int64, strict=False).fill_null(0)
    offset = np.where(equals("sign", "-"), -1, 1) * (number("hours") * 60 + number("minutes")) * 60 * SECOND
    offset += parts["zone"].replace_strict(_ZONES, default=0, return_dtype=pl.Int64).fill_null(0).to_numpy()
    times = midnight + ((hour * 60 + minute) * 60 + second) * SECOND + fraction.to_numpy() - offset
    zoned = (parts["zone"].is_not_null() | parts["sign"].is_not_null()).to_numpy()
    return Stamps(np.where(real & (midnight < LATEST) & (np.abs(offset) < 24 * HOUR), times, LATEST), zoned)


def month_numbers(names: pl.Series) -> Ints:
    """From names in lower case. 0 for anything else."""
    return names.str.strip_suffix(".").replace_strict(_MONTHS, default=0).fill_null(0).to_numpy()


def _year_month_day(parts: pl.DataFrame, order: DateOrder | None) -> tuple[Ints, Ints, Ints]:
    a, b, c = (parts[name].cast(pl.Int64, strict=False).fill_null(0).to_numpy() for name in "abc")
    named_a, named_b = month_numbers(parts["a"]), month_numbers(parts["b"])
    digits_a, digits_c = (parts[name].str.len_chars().fill_null(0).to_numpy() for name in "ac")
    year_first = (named_a == 0) & ((digits_a == 4) | ((order == "year-first") & (digits_c <= 2)))
    month_first = (named_a > 0) | ((named_b == 0) & ((order == "month-first") if order else b > 12))
    year, digits = np.where(year_first, a, c), np.where(year_first, digits_a, digits_c)
    year = np.where(digits == 2, year + np.where(year < 69, 2000, 1900), year)
    month = np.where(month_first & ~year_first, a + named_a, b + named_b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    if order not in ("day-first", "month-first"):
        month[~year_first & (named_a + named_b == 0) & (a != b) & (np.maximum(a, b) <= 12)] = 0
    return year, month, day
