"""Choosing channels and dates from a store, as `export` and `report` do."""

from datetime import date, datetime, time
from typing import Annotated

from typer import Option

from stillmark.errors import InputError
from stillmark.times import BEGINNING, END, micros
from stillmark.topics import check_pattern

From = Annotated[
    str | None,
    Option("--from", metavar="TIME", help="ISO 8601; in the site's time zone, unless it has an offset."),
]
To = Annotated[str | None, Option("--to", metavar="TIME", help="Likewise. A date is included to its end.")]


def checked_pattern(pattern: str) -> str:
    try:
        return check_pattern(pattern)
    except ValueError as error:
        raise InputError(f"--match: {error}") from None


def period(start: str | None, end: str | None, timezone: str) -> tuple[int, int]:
    first = _time("--from", start, time.min, timezone) if start else BEGINNING
    last = _time("--to", end, time.max, timezone) if end else END
    if last < first:
        raise InputError(f"--to {end} is before --from {start}")
    return first, last


def _time(flag: str, text: str, time_of_day: time, timezone: str) -> int:
    from stillmark.config.sources import zone

    try:
        moment = datetime.combine(date.fromisoformat(text), time_of_day)
    except ValueError:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise InputError(
                f"{flag} {text!r} is no time: write 2027-01-31, 2027-01-31T06:00 or 2027-01-31T06:00+01:00"
            ) from None
    return micros(moment.replace(tzinfo=moment.tzinfo or zone(timezone)))
